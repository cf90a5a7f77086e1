"""`list` and `data`: what there is to choose from."""

import dataclasses
import inspect
from typing import Annotated, Any

from typer import Argument

from moo_nas.cli.display import say, show_table


def list_plugins(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this one's settings, for --set")] = None,
) -> None:
    """List the names to choose from, or the settings of one."""
    from moo_nas import registry
    from moo_nas.core.errors import unknown

    kinds = {
        "Engines (--algo)": registry.algorithms,
        "Variants (--algo ENGINE+VARIANT)": registry.variants,
        "Representations (--repr)": registry.representations,
        "Problems (--problem)": registry.problems,
    }
    if name is None:
        import textwrap

        for title, known in kinds.items():
            names = textwrap.wrap(" ".join(known.names()), 76, break_on_hyphens=False)
            say(title, *names, sep="\n  ")
        say("  or a table, a folder of images, an .npz file, pymoo:NAME or FILE.py:NAME")
        say("\nThe default engine, auto, is nsga2+guided for a small budget or a costly problem, and else nsga2.")
        say("For the settings of one: moo-nas list NAME")
        return
    for part in ("nsga2+guided" if name.lower() == "auto" else name).split("+"):
        home = next((known for known in kinds.values() if known.find(part)), None)
        if home is None:
            raise unknown("name", part, [each for known in kinds.values() for each in known.names()])
        _show_settings(home.canonical(part), home[part])


def data(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Data sets to download now")] = None,
) -> None:
    """List the data sets, or download some before going offline."""
    from moo_nas import registry
    from moo_nas.data.download import cache_folder, fetch, listing

    for name in names or ():
        paths = fetch(registry.problems.find(name) or name)
        say(f"{name}:", ", ".join(map(str, paths)) or "built in")
    if not names:
        rows = [[row["name"], row["size"], row["status"], f"{row['about']}. {row['credit']}"] for row in listing()]
        show_table(["name", "size", "status", "contents and credit"], rows)
        say(f"\nDownloads go to {cache_folder()}. MOO_NAS_DATA moves that, and --data reads a copy of yours.")


def _show_settings(name: str, plugin: Any) -> None:
    """A plugin is a dataclass of settings, or names one as its `Settings`."""
    from moo_nas.study.grid import spelt

    if dataclasses.is_dataclass(plugin):
        say(f"{name}:", (inspect.getdoc(plugin) or "").partition("\n\n")[0], end="\n\n")
    settings, prefix = getattr(plugin, "Settings", plugin), getattr(plugin, "section", name)
    rows = [
        [f"{prefix}.{field.name}", spelt(field.default), field.metadata["about"]]
        for field in (dataclasses.fields(settings) if dataclasses.is_dataclass(settings) else ())
        if "about" in field.metadata
    ]
    if rows:
        show_table(["setting", "default", "meaning"], rows)
        say("\nA preset or a problem may change a default.")
