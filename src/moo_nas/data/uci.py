"""The ten imbalanced UCI tasks of Stapleton's thesis (section 4.2), and Wisconsin breast cancer."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, unknown
from moo_nas.data.download import bundled
from moo_nas.data.files import damaged, published_text, reading
from moo_nas.data.fingerprint import fingerprint


@dataclass(frozen=True, eq=False)
class PublishedTable:
    """A two-class task. `features` is (rows, columns); `classes` names the negative, then the positive."""

    name: str
    features: NDArray[np.float64]
    positive: NDArray[np.bool_]
    feature_names: tuple[str, ...]
    classes: tuple[str, str]
    groups: NDArray[np.intp] | None = None

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.positive)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the features, labels and groups."""
        groups = [] if self.groups is None else [self.groups.astype(np.int64)]
        return fingerprint(self.features, self.positive, *groups)


@dataclass(frozen=True)
class _TaskFile:
    """`columns` names a file's fields: `label` is the class, `-` an id, and `take` a speaker with a counter.

    `only` is the one negative class.
    """

    columns: str
    rows: int
    positive: str
    classes: tuple[str, str]
    header: bool = False
    only: str | None = None
    bundled: str | None = None


def _numbered(prefix: str, count: int) -> str:
    return " ".join(f"{prefix}{number + 1}" for number in range(count))


_YEAST = "- mcg gvh alm mit erl pox vac nuc label"
_ABALONE = "sex length diameter height whole_weight shucked_weight viscera_weight shell_weight label"
_CLIMATE = """- - vconst_corr vconst_2 vconst_3 vconst_4 vconst_5 vconst_7 ah_corr ah_bolus slm_corr
    efficiency_factor tidal_mix_max vertical_decay_scale convect_corr bckgrnd_vdc1 bckgrnd_vdc_ban
    bckgrnd_vdc_eq bckgrnd_vdc_psim Prandtl label"""
_PARKINSONS = """take Fo Fhi Flo Jitter_percent Jitter_abs RAP PPQ DDP Shimmer Shimmer_dB APQ3 APQ5 APQ DDA
    NHR HNR label RPDE DFA spread1 spread2 D2 PPE"""
_WINE = """alcohol malic_acid ash alcalinity_of_ash magnesium total_phenols flavanoids nonflavanoid_phenols
    proanthocyanins color_intensity hue od280_od315 proline label"""
_NUCLEUS = """radius texture perimeter area smoothness compactness concavity concave_points symmetry
    fractal_dimension"""
_CANCER = " ".join(form.format(name) for form in ("mean_{}", "{}_error", "worst_{}") for name in _NUCLEUS.split())
_SEX = {"M": "1", "F": "2", "I": "3"}

TASKS = {
    "ion": _TaskFile(f"{_numbered('a', 34)} label", 351, "b", ("good", "bad")),
    "spect": _TaskFile(f"label {_numbered('F', 22)}", 267, "0", ("abnormal", "normal")),
    "yeast1": _TaskFile(_YEAST, 1484, "MIT", ("other", "MIT")),
    "yeast2": _TaskFile(_YEAST, 1484, "ME3", ("other", "ME3")),
    "abal1": _TaskFile(_ABALONE, 4177, "18", ("9 rings", "18 rings"), only="9"),
    "abal2": _TaskFile(_ABALONE, 4177, "19", ("other", "19 rings")),
    "climate": _TaskFile(_CLIMATE, 540, "0", ("success", "crash"), header=True),
    "glass": _TaskFile("- RI Na Mg Al Si K Ca Ba Fe label", 214, "1", ("other", "float building window")),
    "parkinsons": _TaskFile(_PARKINSONS, 195, "0", ("parkinsons", "healthy"), header=True),
    "wine": _TaskFile(_WINE, 178, "0", ("other", "cultivar 1"), header=True, bundled="wine_data.csv"),
    "breast-cancer": _TaskFile(
        f"{_CANCER} label", 569, "0", ("benign", "malignant"), header=True, bundled="breast_cancer.csv"
    ),
}


def load_task(name: str, data: str | Path | None = None) -> PublishedTable:
    """A task from the file, folder or zip `data`, or else from the cache.

    `wine` and `breast-cancer` always come from scikit-learn, so that one `data` serves a list of tasks.
    """
    if name not in TASKS:
        raise unknown("table", name, TASKS)
    task = TASKS[name]
    columns = task.columns.split()
    texts = {name: bundled(task.bundled).read_text()} if task.bundled else published_text(name, data)
    source, expected = " with ".join(texts), f"the UCI file of {name}"
    files = [[line for line in text.splitlines() if line.strip()] for text in texts.values()]
    rows = [line.replace(",", " ").split() for lines in files for line in lines[task.header :]]
    if any(len(row) != len(columns) for row in rows):
        raise damaged(source, expected)
    if len(rows) != task.rows:
        raise UserError(
            f"{source} has {len(rows):,} rows, not the {task.rows:,} of {name}: it is cut short or changed.\n"
            "Replace it with a complete copy, or run it as your own table with --problem FILE.csv."
        )
    label = columns.index("label")
    kept = [index for index, column in enumerate(columns) if column not in ("label", "-", "take")]
    rows = [row for row in rows if task.only is None or row[label] in (task.only, task.positive)]
    with reading(source, expected):
        features = np.array([[float(_SEX.get(row[index], row[index])) for index in kept] for row in rows])
    positive = np.array([row[label] == task.positive for row in rows])
    if not (positive.any() and np.isfinite(features).all()):
        raise damaged(source, expected)
    speakers = [row[0].rpartition("_")[0] for row in rows]
    groups = np.unique(speakers, return_inverse=True)[1] if columns[0] == "take" else None
    return PublishedTable(name, features, positive, tuple(columns[index] for index in kept), task.classes, groups)
