"""The column to predict, and its positive class."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.data.tables.grid import Grid
from moo_nas.data.tables.read import find_columns
from moo_nas.data.tables.standalone import MISSING, NUMBER

MAX_CLASSES = 20
"""Among which the rarest is taken to be the positive one."""

_USUAL_NAMES = ("target", "class", "label", "outcome", "y")
_NO_LABEL = MISSING - {"none", "-"}


def choose_target(grid: Grid, name: str | None) -> str:
    """The named column, or else the one that the format declares, or the only one named like `class`."""
    if name is not None:
        return find_columns(grid, [name or " "])[0]
    usual = [grid.target] if grid.target else [one for one in grid.columns if one.lower() in _USUAL_NAMES]
    if len(usual) != 1:
        names = list(grid.columns)
        shown = ", ".join(names if len(names) <= 30 else [*names[:20], "...", *names[-9:]])
        raise UserError(f"Name the column of {grid.source} to predict, with --target.\nChoose from: {shown}.")
    notices.warning(f"Predicting the column {usual[0]!r}; --target names another.")
    return find_columns(grid, usual)[0]


def read_labels(cells: pa.ChunkedArray, target: str) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's position in the sorted classes, or -1 where it has no label."""
    encoded = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    labels = [_label(text) for text in encoded.dictionary.to_pylist()]
    classes = sorted(label for label in set(labels) if label.casefold() not in _NO_LABEL)
    if len(classes) == 1 and "NA" in labels and not re.fullmatch(NUMBER["."], classes[0]):
        classes = sorted([*classes, "NA"])
    spellings: dict[str, str] = {}
    for label in classes:
        if (other := spellings.setdefault(label.casefold().rstrip("."), label)) != label:
            raise UserError(
                f"The labels {other!r} and {label!r} in {target!r} differ only in letter case or a full "
                "stop.\nSpell them alike if they are one class, or rename one if they are two."
            )
    position = {label: index for index, label in enumerate(classes)}
    return np.array([position.get(label, -1) for label in labels])[encoded.indices.to_numpy()], classes


def choose_positive(labels: NDArray[np.intp], classes: list[str], target: str, wanted: str | None) -> int:
    """The position of the class to detect: the wanted one, or else the rarest."""
    if len(classes) < 2:
        held = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise UserError(f"The target {target!r} has {held}. Bring rows of both classes, or name another --target.")
    counts = np.bincount(labels, minlength=len(classes))
    folded = [label.casefold() for label in classes]
    if wanted is not None and _label(wanted).casefold() in folded:
        positive = folded.index(_label(wanted).casefold())
    else:
        _refuse_measurements(classes, target)
        if wanted is not None:
            raise unknown(f"class of {target!r}:", wanted, classes)
        # Of equally rare classes the last wins, which makes 1, true and yes positive.
        positive = len(classes) - 1 - int(counts[::-1].argmin())
    for side, count in (("", counts[positive]), ("other than ", len(labels) - counts[positive])):
        if count < 2:
            tally = Counter(dict(zip(classes, counts.tolist(), strict=True))).most_common(5)
            raise UserError(
                f"Only one row of {target!r} has a class {side}{classes[positive]!r}; training and testing "
                f"need at least one each.\nAdd such rows, or check the labels and --positive "
                f"({', '.join(f'{label}: {rows:,}' for label, rows in tally)})."
            )
    if wanted is None:
        notices.warning(
            f"The positive class is {classes[positive]!r}, the {'rarer' if len(classes) == 2 else 'rarest'} "
            f"({counts[positive]:,} of {len(labels):,} rows); --positive names another."
        )
    return positive


def _label(text: str) -> str:
    """Letter case is kept, and 1.0 is 1."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?[eE][+-]?\d{2}|[+-]?\d+[.,]\d+|\+\d+", text):
        return repr(float(text.replace(",", "."))).removesuffix(".0")
    return text


def _refuse_measurements(classes: list[str], target: str) -> None:
    numeric = all(re.fullmatch(NUMBER["."], label) for label in classes[:1000])
    fractions = numeric and any("." in label for label in classes)
    if len(classes) > (2 if fractions else MAX_CLASSES):
        looks = "is continuous" if numeric else "does not look like classes"
        raise UserError(
            f"The target {target!r} {looks}: it has {len(classes):,} different values.\n"
            "Cut it into two classes, name another --target, or name one value with --positive."
        )
