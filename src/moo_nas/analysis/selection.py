"""Choosing one point from a front: Borda count, knee point or weights, within optional bounds."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from moo_nas.core.errors import UserError, unknown

METHODS = ("borda", "knee", "weights")

CORNER = (
    "a corner of the front, among the worst in one objective. Ranks favour corners on a curved front; "
    "for a compromise, choose by the knee or with bounds."
)

REGRESSION = ["nrmse", "size"]
"""The objectives of a formula for a number. The first already charges for the size, so ties go to its least."""

_RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_BOUND = re.compile(r"(.+?)(>=|<=|>|<)([^<>]+)")
_DECIMALS = 12
_RATES = {"tpr": "recall", "sensitivity": "recall", "tnr": "specificity", "ppv": "precision"}
_OBJECTIVES = {"recall": "tpr", "specificity": "tnr", "precision": None}

Floats = NDArray[np.float64]
Weights = Mapping[str, float] | Sequence[float] | str
"""By name or in order; as text, "tpr=3,tnr=1" or "3,1"."""


class UnmetBoundError(UserError):
    """No point of the front lies within the bounds."""


@runtime_checkable
class Thresholded(Protocol):
    """A problem whose solutions flag rows. A rate on its training rows says little of new rows."""

    def training_auc(self, solutions: Sequence[Any]) -> Floats:
        """How well each ranks the training rows, whatever its threshold."""

    def moved(self, solution: Any, **rates: float) -> Any:
        """The solution with its threshold set, on held-out rows, for a `recall`, `specificity` or `precision`."""

    def export(self, solution: Any, path: Any, **rates: float) -> list[Any]: ...


def wanted_rates(bounds: str | Iterable[str] | None) -> tuple[list[str], dict[str, float]]:
    """For a `Thresholded` problem: the bounds that choose from its front, and the least rates that they ask for."""
    on_front, rates = [], dict[str, float]()
    for bound in _each(bounds):
        name, relation, limit = _parse(bound)
        rate = _RATES.get(name.lower(), name.lower())
        if rate in _OBJECTIVES and ">" in relation:
            rates[rate] = max(limit, rates.get(rate, 0))
        if rate != "precision" or "<" in relation:
            on_front.append(f"{_OBJECTIVES.get(rate) or name}{relation}{limit:.12g}")
    return on_front, rates


def best_ranking(
    problem: Thresholded, solutions: Sequence[Any], values: Floats, sizes: ArrayLike, bounds: Sequence[str]
) -> int:
    """Of the points within the bounds, the one whose threshold is best moved. Others may be flat away from theirs."""
    rows = np.flatnonzero(_within(bounds, {"size": np.asarray(sizes, float), "tpr": values[:, 0], "tnr": values[:, 1]}))
    return int(rows[problem.training_auc([solutions[row] for row in rows.tolist()]).argmax()])


def choose(
    values: ArrayLike,
    names: Sequence[str],
    maximise: Sequence[bool],
    sizes: ArrayLike | None = None,
    method: str = "borda",
    weights: Weights | None = None,
    bounds: str | Iterable[str] | None = (),
) -> int:
    """The row of `values` (points x objectives, in the user's sign) that `method` prefers.

    Every objective is first scaled to the front's range. Ties go to the point nearest the ideal one, then
    to the smallest. `bounds` such as "tpr>=0.9" or "size<=25" rule points out without changing the scale,
    so a bound that the free choice already meets changes nothing. Giving `weights` implies that method.
    """
    points = np.asarray(values, dtype=float).reshape(-1, len(names))
    if not len(points):
        raise UserError("The front is empty, so there is nothing to choose from.")
    size = np.zeros(len(points)) if sizes is None else np.asarray(sizes, dtype=float)
    losses = _scaled(np.where(maximise, -points, points))

    method = str(method).lower()
    if method not in METHODS:
        raise unknown("selection method", method, METHODS)
    if method == "knee" and weights is not None:
        raise UserError("The knee point takes no weights. Give one or the other.")
    if method == "weights" or weights is not None:
        score = losses @ _shares(weights, names)
    else:
        score = _borda(losses) if method == "borda" else _knee(losses)

    columns = {"size": size} | dict(zip(names, points.T, strict=True))
    allowed = _within(_each(bounds), columns)
    distance = losses[:, 0] if list(names) == REGRESSION else np.linalg.norm(losses, axis=1)
    return int(np.lexsort((size, distance.round(_DECIMALS), score.round(_DECIMALS), ~allowed))[0])


def is_corner(values: Floats, maximise: Sequence[bool], index: int) -> bool:
    """Whether a point lies in the worst tenth of the front's range in some objective. A few points have no corners."""
    return len(values) >= 10 and bool(_scaled(np.where(maximise, -values, values))[index].max() >= 0.9)


def _scaled(losses: Floats) -> Floats:
    """0 at each objective's best value and 1 at its worst; a constant objective is 0 throughout."""
    span = np.ptp(losses, axis=0)
    return np.asarray((losses - losses.min(axis=0)) / np.where(span > 0, span, 1))


def _borda(losses: Floats) -> Floats:
    """Twice each point's rank sum, where equal values share their mean rank."""
    total = np.zeros(len(losses))
    for column in losses.round(_DECIMALS).T:
        ordered = np.sort(column)
        total += np.searchsorted(ordered, column, "left") + np.searchsorted(ordered, column, "right")
    return total


def _knee(losses: Floats) -> Floats:
    """Lowest where the front bulges furthest past its ends. Without a bulge, every point ties."""
    height = losses.sum(axis=1)
    return np.asarray(np.minimum(height, height[losses.argmin(axis=0)].min()))


def _shares(weights: Any, names: Sequence[str]) -> Floats:
    if isinstance(weights, str):
        items = [item.rpartition("=") for item in weights.split(",")]
        weights = {name.strip(): weight for name, _, weight in items} if "=" in weights else weights.split(",")
    if hasattr(weights, "items") and all(isinstance(name, str) for name, _ in weights.items()):
        given = {_named(str(name), names): weight for name, weight in weights.items()}
        weights = [given.get(name, 0.0) for name in names]
    try:
        shares = np.asarray([] if weights is None else weights, dtype=float)
    except (TypeError, ValueError):
        raise UserError(f"Each weight must be a number, as in 3,1 or {names[0]}=3, not {weights!r}.") from None
    if shares.shape != (len(names),) or not (np.isfinite(shares) & (shares >= 0)).all() or not shares.any():
        raise UserError(f"Give one weight for each of {', '.join(names)}: none negative, and not all zero.")
    return np.asarray(shares / shares.sum())


def _each(bounds: str | Iterable[str] | None) -> list[str]:
    """A text may hold several, with commas between them."""
    is_one = isinstance(bounds, str) or not isinstance(bounds, Iterable)
    texts: Any = [] if bounds is None else [bounds] if is_one else bounds
    return [bound for text in texts for bound in re.split(r"(?<=[\d.])\s*,", str(text))]


def _within(bounds: Sequence[str], columns: Mapping[str, Floats]) -> NDArray[np.bool_]:
    allowed = np.ones(len(columns["size"]), dtype=bool)
    for position, bound in enumerate(bounds):
        name, relation, limit = _parse(bound)
        column = columns[_named(name, list(columns))]
        met = allowed & _RELATIONS[relation](column.round(_DECIMALS), round(limit, _DECIMALS))
        if not met.any():
            nearest = column[allowed].max() if ">" in relation else column[allowed].min()
            wanted = " and ".join(bounds[: position + 1])
            raise UnmetBoundError(f"No point of the front has {wanted}. The nearest has {name} = {nearest:.6g}.")
        allowed = met
    return allowed


def _parse(bound: str) -> tuple[str, str, float]:
    match = _BOUND.fullmatch(bound)
    try:
        name, relation, limit = match.groups() if match else ("", "", "")
        return name.strip(), relation, float(limit)
    except ValueError:
        raise UserError(f"Cannot read the bound {bound!r}. Write it like 'tpr>=0.9'.") from None


def _named(name: str, names: Sequence[str]) -> str:
    """The one of `names` that the user means, in any letter case."""
    for known in (name, *names):
        if known in names and known.lower() == name.lower():
            return known
    if name.lower().removeprefix("test_") in map(str.lower, names):
        raise UserError(f"Choosing by {name} would spoil the held-out score. Use {name[len('test_') :]}.")
    raise unknown("objective", name, names)
