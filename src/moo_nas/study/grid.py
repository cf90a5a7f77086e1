"""What the user asks for. A grid's fields are the flags of `benchmark` and the keys of a study file."""

import dataclasses
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from moo_nas.core.errors import UserError
from moo_nas.core.settings import Settings, setting

VERSION = 1
MOST_RUNS = 1_000_000
BUDGETS = ("evaluations", "generations", "steps")
OF_PROBLEM = ("data", "target", "positive", "objectives", "epochs")
_NOT_SWEPT = {"algo", "repr", "problem", "runs", "seed", "set", "sweep", "timeout", "log", *OF_PROBLEM} - {"epochs"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyGrid(Settings):
    """The product of engines, representations, problems, swept settings and seeds."""

    algo: tuple[Any, ...] = setting(
        ("auto",), "Engines, such as nsga2,spea2+guided,moead+sno, or FILE.py:NAME  [default: auto]"
    )
    repr: tuple[Any, ...] = setting((), "Representations: tree, lgp, ge, real  [default: the problem's]")
    problem: tuple[Any, ...] = setting((), "Problems: names, tables, image folders or FILE.py:NAME")
    pop: int | None = setting(None, "Population size", 1)
    evaluations: int | None = setting(None, "Budget, in candidates", 1)
    generations: int | None = setting(None, "Budget, in populations after the first", 0)
    steps: int | None = setting(None, "Budget, in the engine's own iterations", 1)
    seconds: float | None = setting(None, "Stop each run after so long. With no other budget, this is the budget", 1e-3)
    patience: int | None = setting(None, "Stop a run once its front has not improved in so many evaluations", 1)
    initial: str | None = setting(None, "Solutions to start from: a table, a .txt file with one a line, or one's text")
    timeout: float | None = setting(None, "Seconds after which one candidate fails", 1e-3)
    runs: int = setting(1, "Runs of each method on each problem  [default: 1]", 1, MOST_RUNS)
    seed: int = setting(1, "The first run's seed; the next has seed + 1  [default: 1]", 0, 2**61)
    preset: str | None = setting(None, "default, or paper: the published protocol")
    data: str | None = setting(None, "A local file or folder to read in place of a download")
    target: str | None = setting(None, "A table's column of labels")
    positive: str | None = setting(None, "The label to detect  [default: the rarer one]")
    grammar: str | None = setting(None, "A BNF file, or a built-in grammar's name")
    objectives: tuple[str, ...] = setting((), "Objectives, such as accuracy,params")
    epochs: int | None = setting(None, "Epochs of a full training", 1)
    surrogate: str | None = setting(None, "kpls: predict most networks' scores from a short training")
    preselect: bool = setting(False, "Let the surrogate pick the initial population")
    batch: int | None = setting(None, "Children in flight for a steady-state or guided engine  [default: 1]", 1)
    noisy: bool = setting(False, "Score a repeated candidate again")
    log: bool = setting(False, "Keep each run's log of evaluations, however large its budget")
    set: Mapping[str, Any] = dataclasses.field(
        default_factory=dict, metadata={"about": "Any other setting, such as moead.decomposition=pbi"}
    )
    sweep: Mapping[str, Any] = dataclasses.field(
        default_factory=dict, metadata={"about": "A setting's values to compare, such as ubss=0.25,0.5"}
    )

    def __post_init__(self) -> None:
        if isinstance(self.problem, str) and "," in self.problem and Path(self.problem).exists():
            object.__setattr__(self, "problem", [self.problem])
        super().__post_init__()
        if not self.problem or not self.algo:
            raise UserError("Name a problem and an engine, such as --problem wine --algo nsga2. See: moo-nas list")
        sweep = {key: _choices(key, values) for key, values in _dotted("sweep", self.sweep)}
        object.__setattr__(self, "sweep", sweep)
        object.__setattr__(self, "set", dict(_dotted("set", self.set)))

    @property
    def has_objects(self) -> bool:
        return not all(isinstance(each, str | Path) for each in (*self.algo, *self.repr, *self.problem))

    @property
    def given(self) -> Path | str | None:
        """`initial`, as a path if it ends like a file's name."""
        return Path(self.initial) if self.initial and re.search(r"\.[a-zA-Z]{2,7}$", self.initial) else self.initial

    def at(self, point: Mapping[str, Any]) -> "StudyGrid":
        """This grid with a value for each swept setting."""
        own = {key: value for key, value in point.items() if key in self.names()}
        others = {key: value for key, value in point.items() if key not in own}
        return StudyGrid(**_overridden(self.values() | {"sweep": {}}, own | {"set": others}))

    def command(self) -> str:
        """The same as a command line."""
        words, usual = ["benchmark"], {field.name: field.default for field in dataclasses.fields(self)}
        for name, value in self.values().items():
            if isinstance(value, Mapping):
                words += [word for key in value for word in (f"--{name}", f"{key}={spelt(value[key])}")]
            elif value != usual[name] or name == "algo":
                words += [f"--{name}"] if value is True else [f"--{name}", spelt(value)]
        return shlex.join(words)


def grids_of(file: str | Path | None, flags: Mapping[str, Any]) -> list[StudyGrid]:
    """A study file's grids with `flags` laid over them, or without a file the one grid that `flags` give."""
    if file is None:
        return [StudyGrid.of(flags)]
    path = Path(file)
    try:
        shared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"Cannot read the study file {path}: {error}.\nIt should be TOML.") from None
    if (version := str(shared.pop("version", VERSION))) not in (f"{VERSION}", f"{VERSION}.0"):
        fix = "Upgrade moo-nas" if version.isdecimal() and int(version) > VERSION else f"Write: version = {VERSION}"
        raise UserError(f"{path} has format {version}, and this moo-nas reads format {VERSION}. {fix}.")
    blocks = shared.pop("grid", [{}])
    if not (isinstance(blocks, list) and blocks and all(isinstance(block, dict) for block in blocks)):
        raise UserError(f"In {path}, start each grid with the line [[grid]].")
    return [StudyGrid.of(_overridden(_beside(path, _overridden(shared, block)), flags)) for block in blocks]


def spelt(value: Any) -> str:
    """A setting's value as it is typed."""
    if isinstance(value, list | tuple):
        return ",".join(map(spelt, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _overridden(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A budget replaces any other kind of budget, and a value that is set is no longer swept."""
    merged = {key: value for key, value in base.items() if key not in BUDGETS or over.keys().isdisjoint(BUDGETS)}
    settings = dict(_dotted("set", over.get("set", {})))
    inherited = _dotted("sweep", base.get("sweep", {}))
    sweep = {key: values for key, values in inherited if key not in over and key not in settings}
    return {
        **merged,
        **over,
        "set": dict(_dotted("set", base.get("set", {}))) | settings,
        "sweep": sweep | dict(_dotted("sweep", over.get("sweep", {}))),
    }


def _dotted(name: str, table: Any) -> Iterator[tuple[str, Any]]:
    """TOML reads `moead.theta = 5` as a table within a table."""
    if not isinstance(table, Mapping):
        raise UserError(f"{name} must be a table of settings, such as {name} = {{ moead.theta = 5 }}.")
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", item) for inner, item in _dotted(name, value))
        else:
            yield key, value


def _choices(key: str, values: Any) -> list[Any]:
    if key in _NOT_SWEPT:
        raise UserError(f"{key} cannot be swept. Sweep settings of a method, such as pop or ubss.")
    values = [value.strip() for value in values.split(",")] if isinstance(values, str) else values
    if not isinstance(values, list | tuple | range) or not values:
        raise UserError(f"The sweep of {key} needs a list of values, not {values!r}.")
    return list(values)


def _beside(file: Path, fields: dict[str, Any]) -> dict[str, Any]:
    """A path in a study file is looked for beside that file, and then in the working folder."""

    def located(value: Any, is_path: bool) -> Any:
        if isinstance(value, list):
            return [located(item, is_path) for item in value]
        if isinstance(value, str) and (is_path or "." in value or "/" in value):
            source = value.rpartition(":")[0] if ".py:" in value else value
            return str(file.parent / value) if (file.parent / source).exists() else value
        return value

    return fields | {
        key: located(fields[key], key == "data")
        for key in ("problem", "algo", "repr", "data", "grammar", "initial")
        if key in fields
    }
