"""Names for plugins. Nothing is imported until it is asked for.

Outside packages add theirs through the entry-point groups `moo_nas.algorithms`, `moo_nas.representations` and
`moo_nas.problems`.
"""

import pkgutil
import re
from dataclasses import dataclass, field
from typing import Any

from moo_nas.core.errors import unknown


def simplified(name: str) -> str:
    """A name without its letter case and punctuation."""
    return re.sub(r"[\s_/-]", "", name.lower())


@dataclass
class Registry:
    kind: str
    targets: dict[str, Any]
    """By name: the plugin's class, or where it is, as `module:attribute`."""
    aliases: dict[str, str] = field(default_factory=dict)

    def names(self) -> list[str]:
        from importlib.metadata import entry_points

        for entry in entry_points(group=f"moo_nas.{self.kind}s"):
            self.targets.setdefault(entry.name, entry.value)
        return list(self.targets)

    def find(self, name: str) -> str | None:
        """The usual spelling of `name`, if it is known."""
        wanted = simplified(self.aliases.get(simplified(name), name))
        if wanted not in map(simplified, self.targets):
            self.names()
        return next((known for known in self.targets if simplified(known) == wanted), None)

    def canonical(self, name: str) -> str:
        if (known := self.find(name)) is None:
            raise unknown(self.kind, name, self.names())
        return known

    def __getitem__(self, name: str) -> Any:
        target = self.targets[self.canonical(name)]
        return pkgutil.resolve_name(target) if isinstance(target, str) else target

    def __setitem__(self, name: str, target: Any) -> None:
        self.targets[name] = target


algorithms = Registry(
    "algorithm",
    {
        "nsga2": "moo_nas.algorithms.nsga2:NSGA2",
        "spea2": "moo_nas.algorithms.spea2:SPEA2",
        "pesa2": "moo_nas.algorithms.pesa2:PESA2",
        "dbea": "moo_nas.algorithms.dbea:DBEA",
        "smsemoa": "moo_nas.algorithms.smsemoa:SMSEMOA",
        "emoea": "moo_nas.algorithms.emoea:EMOEA",
        "paes": "moo_nas.algorithms.paes:PAES",
        "moead": "moo_nas.algorithms.moead:MOEAD",
        "nsga3": "moo_nas.algorithms.nsga3:NSGA3",
        "ibea": "moo_nas.algorithms.ibea:IBEA",
        "gde3": "moo_nas.algorithms.gde3:GDE3",
        "smpso": "moo_nas.algorithms.smpso:SMPSO",
        "mocma": "moo_nas.algorithms.mocma:MOCMA",
        "ga": "moo_nas.algorithms.baselines:GA",
        "random": "moo_nas.algorithms.baselines:RandomSearch",
        "pymoo:nsga3": "moo_nas.algorithms.pymoo:NSGA3",
        "pymoo:agemoea": "moo_nas.algorithms.pymoo:AGEMOEA",
        "pymoo:rvea": "moo_nas.algorithms.pymoo:RVEA",
    },
    {"nsgaii": "nsga2", "speaii": "spea2", "pesaii": "pesa2", "idbea": "dbea", "sms": "smsemoa"}
    | {"epsmoea": "emoea", "epsilonmoea": "emoea", "εmoea": "emoea"}
    | {"nsgaiii": "nsga3", "mocmaes": "mocma"}
    | {"pymoo:nsgaiii": "pymoo:nsga3", "pymoo:age": "pymoo:agemoea"},
)

variants = Registry(
    "variant",
    {
        "guided": "moo_nas.algorithms.guided.variant:Guided",
        "ssc": "moo_nas.algorithms.semantic.ssc:SSC",
        "sdo": "moo_nas.algorithms.semantic.sdo:SDO",
        "psdo": "moo_nas.algorithms.semantic.sdo:PSDO",
        "sno": "moo_nas.algorithms.semantic.sno:SNO",
    },
)

representations = Registry(
    "representation",
    {
        "tree": "moo_nas.representations.tree:Tree",
        "lgp": "moo_nas.representations.linear:Linear",
        "ge": "moo_nas.representations.grammatical:Grammatical",
        "real": "moo_nas.representations.real:RealVectors",
        "mixed": "moo_nas.representations.mixed:MixedVariables",
    },
    {"gp": "tree", "treegp": "tree", "linear": "lgp", "lineargp": "lgp", "neurolgp": "lgp", "grammar": "ge"},
)

TABLES = "moo_nas.problems.tabular.problem:TableProblem"
SYNTHETIC = "moo_nas.problems.synthetic:Synthetic"
IMAGES = "moo_nas.problems.cnn.problem:CNNProblem"

problems = Registry(
    "problem",
    {
        **dict.fromkeys(["ion", "spect", "yeast1", "yeast2", "abal1", "abal2", "climate", "glass"], TABLES),
        **dict.fromkeys(["parkinsons", "wine", "breast-cancer"], TABLES),
        **dict.fromkeys(["digits", "cifar10", "mnist", "eurosat", "chest-xray", "pneumoniamnist"], IMAGES),
        **dict.fromkeys(["breakhis40", "breakhis100", "breakhis200", "breakhis400"], IMAGES),
        **dict.fromkeys(
            ["ge-cnn-cifar10", "ge-cnn-pathmnist", "nas-bench-macro"], "moo_nas.problems.lookup:LookupProblem"
        ),
        "nas-bench-201": "moo_nas.problems.lookup:NASBench201",
        **{f"zdt{number}": SYNTHETIC for number in (1, 2, 3, 4, 6)},
        **{f"dtlz{number}": SYNTHETIC for number in range(1, 8)},
        **{f"wfg{number}": SYNTHETIC for number in range(1, 10)},
    },
    {"ionosphere": "ion", "parkinson's": "parkinsons"},
)

files = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".data", ".dat", ".arff", ".parquet", ".xlsx"], TABLES),
    **dict.fromkeys([".tab", ".gz", ".pq", ".xls", ".xlsm", ".xlsb", ".ods"], TABLES),
    **dict.fromkeys(["/", ".npz", ".zip", ".tar", ".tgz"], IMAGES),
}
"""The problem that reads a user's file, by its ending; `/` stands for a folder."""

SECTIONS = ("table", "cnn")
"""The prefixes of the built-in problems' settings."""
