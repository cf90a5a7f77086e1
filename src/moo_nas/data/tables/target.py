"""The column to predict: whether it holds numbers or classes, and its positive class."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.data.tables.kinds import are_numbers
from moo_nas.data.tables.layout import RawTable
from moo_nas.data.tables.options import TableOptions
from moo_nas.data.tables.standalone import MISSING, NUMBER

_USUAL_NAMES = ("target", "class", "label", "outcome", "y")
_CLASS_NAME = re.compile(r"(?i)(.*[\W_])?(class|label|category|type|code)(es|s)?")
_MOST_CLASSES = 20
_NO_LABEL = MISSING - {"none", "-"}


def choose_target(table: RawTable, name: str | None) -> str:
    """The named column, or else the one that the format declares, or the only one named like `class`."""
    if name is not None:
        return table.find(name or " ")[0]
    usual = [table.target] if table.target else [one for one in table.columns if one.lower() in _USUAL_NAMES]
    if len(usual) != 1:
        names = list(table.columns)
        shown = ", ".join(names if len(names) <= 30 else [*names[:20], "...", *names[-9:]])
        raise UserError(f"Name the column of {table.source} to predict, with --target.\nChoose from: {shown}.")
    notices.warning(f"Predicting the column {usual[0]!r}; --target names another.")
    return table.find(*usual)[0]


def is_numeric(table: RawTable, target: str, options: TableOptions) -> bool:
    """Whether the task is regression. Unless the user has said, a choice between the two is announced.

    Two values are classes. So are a few whole numbers that each recur, and any in a column with a name like `class`.
    """
    if options.task == "regression" and options.positive is not None:
        raise UserError("--positive names a class, and regression has none. Leave it out, or change the task.")
    if options.task or options.positive is not None or options.rules == 1 or target in table.declared:
        return options.task == "regression"
    cells = table.columns[target]
    cells = cells.take(np.random.default_rng(0).permutation(len(cells))[:5000]).cast(pa.string())
    if target in table.find(*options.text) or not are_numbers(cells):
        return False
    labels, values = read_labels(cells, target, declared=False)
    if len(values) <= 2:
        return False
    recur = np.median(np.bincount(labels[labels >= 0])) >= 3
    are_whole = not any(re.search(r"[.,]\d|e-", value) for value in values)
    if are_whole and recur and (len(values) <= _MOST_CLASSES or _CLASS_NAME.fullmatch(target)):
        notices.warning(
            f"The {len(values)} whole numbers in {target!r} are taken as classes. If they are amounts or grades, add "
            "--set table.task=regression."
        )
        return False
    notices.warning(f"{target!r} is predicted as a number; --set table.task=classification takes it as classes.")
    return True


def read_numbers(column: pd.Series, source: object) -> NDArray[np.float64]:
    """A numeric target, with NaN in its gaps."""
    if column.dtype != np.float64:
        raise UserError(
            f"The target {column.name!r} of {source} does not hold numbers, so it cannot be predicted by regression.\n"
            "Name another --target."
        )
    if not column.count():
        raise UserError(f"The target {column.name!r} of {source} is empty. Name another --target.")
    if column.abs().max() > 1e100:
        raise UserError(f"The target {column.name!r} holds values past 1e+100. Rescale or correct them.")
    return np.asarray(column, np.float64)


def read_labels(cells: pa.ChunkedArray, target: str, *, declared: bool) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's position in the sorted classes, or -1 where it has no label. `declared` classes count as written."""
    encoded = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    labels = [_label(text) for text in encoded.dictionary.to_pylist()]
    classes = sorted(label for label in set(labels) if label.casefold() not in ({""} if declared else _NO_LABEL))
    if len(classes) == 1 and "NA" in labels and not re.fullmatch(NUMBER["."], classes[0]):
        classes = sorted([*classes, "NA"])
    spellings: dict[str, str] = {}
    for label in () if declared else classes:
        if (other := spellings.setdefault(label.casefold().rstrip("."), label)) != label:
            raise UserError(
                f"The labels {other!r} and {label!r} in {target!r} differ only in letter case or a full "
                "stop.\nSpell them alike if they are one class, or rename one if they are two."
            )
    position = {label: index for index, label in enumerate(classes)}
    return np.array([position.get(label, -1) for label in labels])[encoded.indices.to_numpy()], classes


def choose_positive(labels: NDArray[np.intp], classes: list[str], target: str, options: TableOptions) -> int:
    """The position of the class to detect: the wanted one, or else the rarer of two."""
    if len(classes) < 2:
        held = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise UserError(f"The target {target!r} has {held}. Bring rows of both classes, or name another --target.")
    counts = np.bincount(labels, minlength=len(classes))
    wanted, common = options.positive, Counter(dict(zip(classes, counts.tolist(), strict=True))).most_common(12)
    tally = ", ".join(f"{label}: {rows:,}" for label, rows in common) + ", ..." * (len(classes) > len(common))
    if wanted is not None:
        named = [label for label in classes if label.casefold() == _label(wanted).casefold()]
        if len(named) != 1 and _label(wanted) not in named:
            raise unknown(f"class of {target!r}:", wanted, classes)
        positive = classes.index(named[0] if len(named) == 1 else _label(wanted))
    elif len(classes) == 2 or options.rules == 1:
        # Of equally rare classes the last wins, which makes 1, true and yes positive.
        positive = len(classes) - 1 - int(counts[::-1].argmin())
    else:
        refuse_measurements(classes, counts, target)
        raise UserError(
            f"The target {target!r} has {len(classes):,} classes ({tally}).\n"
            "Name the one to detect, against all others, with --positive."
        )
    for side, count in (("", counts[positive]), ("other than ", len(labels) - counts[positive])):
        if count < 2:
            raise UserError(
                f"Only one row of {target!r} has a class {side}{classes[positive]!r}; training and testing "
                f"need at least one each.\nAdd such rows, or check the labels and --positive ({tally})."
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


def refuse_measurements(classes: list[str], counts: NDArray[np.intp], target: str) -> None:
    numeric = all(re.fullmatch(NUMBER["."], label) for label in classes[:1000])
    fractions = numeric and any("." in label for label in classes)
    if fractions or (len(classes) > 20 and np.median(counts) < 2):
        looks = "is continuous" if numeric else "does not look like classes"
        raise UserError(
            f"The target {target!r} {looks}: it has {len(classes):,} different values.\n"
            "Name one value with --positive, or another --target. To predict a number, --set table.task=regression."
        )
