"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import typer

from moo_nas.cli import analysis, catalogue, models, running
from moo_nas.cli.shell import application, invoke


def main() -> None:
    """`moo-nas`."""
    app = application()
    app.callback()(_about)
    for command in (
        running.benchmark,
        analysis.report,
        analysis.compare,
        models.select,
        models.export,
        models.predict,
    ):
        app.command()(command)
    app.command("list")(catalogue.list_plugins)
    app.command()(catalogue.data)
    invoke(app, "moo-nas")


def benchmark_main() -> None:
    """`benchmark`, which is short for `moo-nas benchmark`."""
    app = application()
    app.command()(running.benchmark)
    invoke(app, "benchmark")


def _show_version(wanted: bool) -> None:
    from moo_nas import __version__

    if wanted:
        print(f"moo-nas {__version__}")
        raise typer.Exit


def _about(
    version: bool = typer.Option(False, "--version", help="Show the version.", callback=_show_version),
) -> None:
    """Multi-objective evolutionary search over programs, formulas and neural networks.

    Try: benchmark --problem breast-cancer
    """
