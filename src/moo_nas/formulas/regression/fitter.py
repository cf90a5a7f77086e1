"""Fits a sketch's constants by least squares, and scores it by its leave-one-out error and its size.

The weights of the terms and the intercept are solved exactly. The constants inside the terms take Levenberg-Marquardt
steps on what that leaves, which is variable projection with Kaufman's Jacobian.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from moo_nas.compiling.cache import external, link
from moo_nas.compiling.jit import copy, inner_kernel, kernel
from moo_nas.core.arrays import Array, Floats
from moo_nas.formulas.interpreter import LANES, aligned, apply, link_loops
from moo_nas.formulas.operations import WIDEST
from moo_nas.formulas.regression.tape import (
    COLUMN,
    DIV,
    MAX_SKETCH,
    MAX_STEPS,
    MUL,
    NONE,
    ONE,
    SQUARE,
    SUM,
    TAPE,
    bound,
    clear,
    record,
    scrambled,
)
from moo_nas.programs.program import MAX_NODES

MAX_CONSTANTS = 48
EXACT = 1e-9
"""An error below this, in deviations of the target, is rounding."""
_COLLINEAR = 1e-14
"""A vector adds nothing if no more than this share of its squared length is new."""
_SLACK = 0.3
"""Standard errors that rounding may move a constant."""
_REMEMBERED = 1 << 15

_ONES, _ZEROS, _ROOT_WEIGHTS, _TARGET, _RESIDUAL, _NUDGED, _MOVED, _BASIS = range(8)
_VALUES = _BASIS + MAX_CONSTANTS
_COLUMNS = _VALUES + 2 * MAX_STEPS
"""Rows of the memory. A step that is not a column has two: its values, and the formula's derivative by them."""


_WORK = np.dtype(
    [
        ("tape", TAPE),  # First, so that it has the record's own address.
        ("rows", "i8"),
        ("centre", "f8"),  # The target's mean and deviation.
        ("spread", "f8"),
        ("iterations", "i8"),
        ("node_cost", "f8"),
        ("doubt", "f8"),
        ("steps_of", "i8", (MAX_CONSTANTS,)),  # For each vector of the basis: ONE, the terms, then the inner sums.
        ("weights", "f8", (MAX_CONSTANTS,)),  # Its weight, or its best constant so far.
        ("lengths", "f8", (MAX_CONSTANTS,)),  # Its squared length as it came.
        ("changes", "f8", (MAX_CONSTANTS,)),  # Its constant's next change.
        # R of the basis's QR factors, but with 1 / squared length on the diagonal, or 0 for an idle vector.
        ("triangle", "f8", (MAX_CONSTANTS, MAX_CONSTANTS)),
        ("normal", "f8", (2, MAX_CONSTANTS, MAX_CONSTANTS + 1)),  # The normal equations, and room to solve them.
        ("keys", "u8", (_REMEMBERED,)),  # Some recent sketches, with their scores.
        ("scores", "f8", (_REMEMBERED, 2)),
    ]
)
Work = Any


@dataclass(frozen=True)
class Limits:
    box: Floats
    """(columns, 3): the least and greatest value that each must be safe for, and the factor that it starts with."""
    max_size: int
    iterations: int = 3
    """Levenberg-Marquardt steps for each sketch, besides those that gain much."""
    node_cost: float = 0.0
    """The share that each node adds to the error."""
    doubt: float = 0.0
    """The standard error of the target itself, in its deviations. Constants are not given more exactly."""


class Fitter(NamedTuple):
    """One thread's own."""

    work: Floats
    """The memory of one `_WORK` record."""
    table: Floats
    """Vectors that have a number for each row of the data, and then padding of weight 0."""
    box: Floats
    centre: float
    spread: float
    max_size: int

    @staticmethod
    def over(features: Floats, target: Floats, weights: Floats, limits: Limits) -> "Fitter":
        _link()
        rows, width, shares = len(target), -(-len(target) // LANES) * LANES, weights / weights.sum()
        table = aligned(int(_COLUMNS + features.shape[1]) * width).reshape(-1, width)
        table[_ONES], table[_ROOT_WEIGHTS, :rows], table[_COLUMNS:] = 1, shares**0.5, features[:1].T
        table[_TARGET, :rows], table[_COLUMNS:, :rows] = target * shares**0.5, features.T
        centre = float(shares @ target)
        spread = float(shares @ (target - centre) ** 2) ** 0.5 if np.ptp(target) else abs(centre) or 1.0
        memory = aligned(_WORK.itemsize // 8)
        work = memory.view(_WORK)[0]
        work["rows"], work["centre"], work["spread"] = rows, centre, spread
        work["iterations"], work["node_cost"] = limits.iterations, limits.node_cost
        work["doubt"] = max(limits.doubt, EXACT)
        clear(work["tape"])
        return Fitter(memory, table, np.ascontiguousarray(limits.box), centre, spread, limits.max_size)

    @kernel
    def score(self, phenotype: Array, values: Floats, semantics: NDArray[np.float32]) -> float:
        work, table, box, may_recall = self.work.ctypes, self.table, self.box.ctypes, int(len(semantics) == 0)
        _call_fit(work, phenotype.ctypes, len(phenotype), box, table.ctypes, *table.shape, may_recall, values.ctypes)
        for row in range(len(semantics)):
            fitted = (table[_TARGET, row] - table[_RESIDUAL, row]) / table[_ROOT_WEIGHTS, row]
            semantics[row] = (fitted - self.centre) / self.spread
        return float(max(values[1] - self.max_size, 0))

    def fitted(self, sketch: Array) -> tuple[Array, float]:
        """The tape of its formula, whose last step is the output, and its error."""
        self.score(sketch, values := np.zeros(2), np.zeros(1, np.float32))
        tape = self.work.view(_WORK)[0]["tape"]
        return np.array(tape["steps"][: tape["count"]]), float(values[0])


def _fit(
    memory: Any, nodes: Any, length: int, box: Any, numbers: Any, vectors: int, width: int, may_recall: int, out: Any
) -> None:
    """Write the error, in deviations of the target, and the size. If it is not recalled, the tape has the formula."""
    work, table = numba.carray(memory, 1, _WORK)[0], numba.carray(numbers, (vectors, width))
    tape, terms, total, key = work.tape, 1, MAX_CONSTANTS + 1, np.uint64(0)
    if length < MAX_SKETCH:
        _call_record(memory, nodes, length, box)
        terms, total, key = _lay_out(work, tape.sums[length - 1][: tape.count])
    if total > MAX_CONSTANTS or tape.count + terms >= MAX_STEPS:
        tape.count, out[0], out[1] = 1, 1.0, MAX_NODES + length
        table[_RESIDUAL][:] = 0.0
        return
    place = key % np.uint64(_REMEMBERED)
    if not (may_recall and work.keys[place] == key):
        noise = np.sqrt(_descend(work, table, terms, total) / work.rows)
        error = _left_out_error(work, table, terms, total) / work.spread
        size = _finish(work, terms, total, _SLACK * max(noise, work.doubt * work.spread))
        # To 24 bits, so that two spellings of one formula are one point.
        error = 0.0 if error < 10 * EXACT else np.float32(error * (1 + work.node_cost) ** float(size))
        work.keys[place], work.scores[place, 0], work.scores[place, 1] = key, error, size
    out[0], out[1] = work.scores[place, 0], work.scores[place, 1]


@inner_kernel
def _lay_out(work: Work, weights: Floats) -> tuple[int, int, np.uint64]:
    """Give a row to each step that is used. Return where the basis's terms end, where it ends, and a key."""
    steps, total, row, key = work.tape.steps, 1, _VALUES, np.uint64(1)
    for position in range(1, len(weights)):
        steps[position]["row"] = weights[position] != 0
        if weights[position] != 0:
            work.steps_of[min(total, MAX_CONSTANTS - 1)], total = position, total + 1
    terms = total
    for position in range(len(weights) - 1, 0, -1):
        step = steps[position]
        if not step["row"]:
            continue
        for source in step["inputs"]:
            if source > ONE:
                steps[source]["row"] = 1
        step["row"], row = (_COLUMNS + int(step["value"]), row) if step["op"] == COLUMN else (row, row + 2)
        key = scrambled(key, step["key"] + np.uint64(weights[position] != 0))
        if step["op"] == SUM:
            work.steps_of[min(total, MAX_CONSTANTS - 1)], total = position, total + 1
    return terms, total, key


@inner_kernel
def _descend(work: Work, table: Floats, terms: int, total: int) -> float:
    """Levenberg-Marquardt. It leaves everything as it is at the best constants, and returns the squared error."""
    steps, best, change = work.tape.steps, work.weights, work.changes
    least, damping, left, is_first, is_last = np.inf, 1e-2, work.iterations, True, False
    while True:
        error = _solve_weights(work, table, terms) if _run(work, table, is_first) else np.inf
        if error < least or is_first or is_last:
            if total > terms:
                _differentiate(work, table, terms, total)
            left -= error > 0.6 * least  # Steps that gain this much are free, so an exact formula converges.
            least, damping = error, damping / 10
            for index in range(terms, total):
                best[index] = steps[work.steps_of[index]]["value"]
            if is_last or left <= 0 or not error > (1e-4 * EXACT * work.spread) ** 2:
                return error
            if not _solve_step(work, terms, total, damping) > 0.01 / work.iterations * error:
                return error
        else:
            left, damping = left - 1, max(10 * damping, 1.0)
            is_last = left <= 0
            _solve_step(work, terms, total, damping)
        for index in range(terms, total):
            steps[work.steps_of[index]]["value"] = best[index] + (0.0 if is_last else change[index])
        is_first = False


@inner_kernel
def _run(work: Work, table: Floats, is_first: bool) -> bool:
    """Compute the steps, and after the first time only those that vary. False if one is no longer safe."""
    tape = work.tape
    for position in range(1, tape.count):
        if tape.steps[position]["row"] and tape.steps[position]["varies"] and not (is_first or bound(tape, position)):
            return False
    for position in range(1, tape.count):
        step = tape.steps[position]
        if not step["row"] or step["op"] == COLUMN or not (is_first or step["varies"]):
            continue
        if step["op"] == SUM:
            left, right = _input(work, position, ONE), _input(work, position, ONE + 1)
            _sum(table[step["row"]], table[left], step["value"], table[right])
        else:
            _apply(work, table, position, NONE, step["row"])
    return True


@inner_kernel
def _apply(work: Work, table: Floats, position: int, nudged: int, out: int) -> None:
    """A step's function, of its inputs or with one of them nudged."""
    operands, width = work.tape.operands, table.shape[1]
    for side in range(WIDEST):
        operands[side] = width * (_NUDGED if side == nudged else _input(work, position, side))
    operands[WIDEST] = width * out
    apply(work.tape.steps[position]["op"], table, operands, width)


@inner_kernel
def _solve_weights(work: Work, table: Floats, terms: int) -> float:
    """Linear least squares, by modified Gram-Schmidt. Return the mean squared residual."""
    residual, weights, triangle = table[_RESIDUAL], work.weights, work.triangle
    copy(table[_TARGET], residual)
    for index in range(terms):
        vector, values = table[_BASIS + index], table[work.tape.steps[work.steps_of[index]]["row"]]
        _multiply(vector, values, table[_ROOT_WEIGHTS])
        work.lengths[index] = _dot(vector, vector)
        _orthogonalise(work, table, index, ONE, index)
        weights[index] = _dot(vector, residual) * triangle[index, index]
        _add(residual, -weights[index], vector)
    for index in range(terms - 1, -1, -1):
        for later in range(index + 1, terms):
            weights[index] -= triangle[index, later] * weights[later]
    return float(_dot(residual, residual))


@inner_kernel
def _orthogonalise(work: Work, table: Floats, index: int, start: int, stop: int) -> None:
    """Take from one vector of the basis its parts along some earlier ones."""
    vector, triangle = table[_BASIS + index], work.triangle
    for earlier in range(start, stop):
        triangle[earlier, index] = _dot(vector, table[_BASIS + earlier]) * triangle[earlier, earlier]
        _add(vector, -triangle[earlier, index], table[_BASIS + earlier])
    length = _dot(vector, vector)
    triangle[index, index] = 1 / length if length > _COLLINEAR * work.lengths[index] + 1e-290 else 0.0


@inner_kernel
def _differentiate(work: Work, table: Floats, terms: int, total: int) -> None:
    """By reverse accumulation: the derivative by each inner constant, less what the weights can make up for."""
    steps, normal = work.tape.steps, work.normal[0]
    for position in range(1, work.tape.count):
        if steps[position]["row"] and steps[position]["varies"]:
            table[steps[position]["row"] + 1][:] = 0.0
    for term in range(1, terms):
        if steps[work.steps_of[term]]["varies"]:
            slope = table[steps[work.steps_of[term]]["row"] + 1]
            _add(slope, work.weights[term], table[_ROOT_WEIGHTS])
    for position in range(work.tape.count - 1, 0, -1):
        if steps[position]["row"] and steps[position]["varies"]:
            _pass_back(work, table, position)
    for index in range(terms, total):
        vector, position = table[_BASIS + index], work.steps_of[index]
        _multiply(vector, table[steps[position]["row"] + 1], table[_input(work, position, ONE + 1)])
        work.lengths[index] = _dot(vector, vector)
        _orthogonalise(work, table, index, ONE, terms)
        normal[index, total] = _dot(vector, table[_RESIDUAL])
        for other in range(terms, index + 1):
            normal[other, index] = _dot(vector, table[_BASIS + other])


@inner_kernel
def _pass_back(work: Work, table: Floats, position: int) -> None:
    """The chain rule for one step. Beyond sums and products, a finite difference serves any function."""
    step = work.tape.steps[position]
    slope, values = table[step["row"] + 1], table[step["row"]]
    for side in range(WIDEST):
        source = work.tape.steps[step["inputs"][side]]
        if step["inputs"][side] == NONE or not source["varies"]:
            continue
        out, given = table[source["row"] + 1], table[source["row"]]
        if step["op"] == SUM:
            _add(out, step["value"] if side else 1.0, slope)
        elif step["op"] == MUL:
            other = table[_input(work, position, 1 - side)]
            for row in range(len(out) & -LANES):
                out[row] += slope[row] * other[row]
        else:
            nudged, moved = table[_NUDGED], table[_MOVED]
            least = 1e-3 * (abs(source["low"]) + abs(source["high"])) + 1e-200
            for row in range(len(out) & -LANES):
                nudged[row] = given[row] + 1e-8 * (abs(given[row]) + least)
            _apply(work, table, position, side, _MOVED)
            for row in range(len(out) & -LANES):
                out[row] += slope[row] * (moved[row] - values[row]) / (nudged[row] - given[row])


@inner_kernel
def _solve_step(work: Work, terms: int, total: int, damping: float) -> float:
    """The damped normal equations, by elimination. Return the fall in the squared error that they promise."""
    normal, reduced, change, promise = work.normal[0], work.normal[1], work.changes, 0.0
    for index in range(terms, total):
        for other in range(index, total + 1):
            reduced[index, other] = normal[index, other]
        reduced[index, index] *= 1 + damping
        for earlier in range(terms, index):
            share = reduced[earlier, index] * reduced[earlier, earlier]
            for other in range(index, total + 1):
                reduced[index, other] -= share * reduced[earlier, other]
        is_idle = reduced[index, index] <= _COLLINEAR * work.lengths[index] + 1e-290
        reduced[index, index] = 0.0 if is_idle else 1 / reduced[index, index]
        promise += reduced[index, total] ** 2 * reduced[index, index]
    for index in range(total - 1, terms - 1, -1):
        change[index] = reduced[index, total]
        for later in range(index + 1, total):
            change[index] -= reduced[index, later] * change[later]
        change[index] *= reduced[index, index]
    return promise


@inner_kernel
def _left_out_error(work: Work, table: Floats, terms: int, total: int) -> float:
    """Each residual over 1 - leverage is that of a fit without its row: exactly for the weights, else nearly."""
    leverage, residual = table[_NUDGED], table[_RESIDUAL]
    leverage[:] = 0.0
    for index in range(total):
        if index > terms:
            _orthogonalise(work, table, index, terms, index)
        vector, inverse = table[_BASIS + index], work.triangle[index, index]
        for row in range(len(vector) & -LANES):
            leverage[row] += inverse * vector[row] ** 2
    target, roots, errors = table[_TARGET], table[_ROOT_WEIGHTS], table[_MOVED]
    for row in range(len(errors) & -LANES):  # A row with a constant to itself is predicted no better than by the mean.
        unexplained = target[row] - work.centre * roots[row]
        errors[row] = residual[row] / (1 - leverage[row]) if leverage[row] < 1 - 1e-7 else unexplained
    return float(np.sqrt(_dot(errors, errors)))


@inner_kernel
def _finish(work: Work, terms: int, total: int, tolerance: float) -> int:
    """Add the weighted terms to the tape, positive ones first, and drop each constant that may as well be 1 or 0."""
    tape, steps, last = work.tape, work.tape.steps, NONE
    for index in range(terms, total):
        step, length = steps[work.steps_of[index]], np.sqrt(work.lengths[index])
        left, right = steps[step["inputs"][0]], steps[step["inputs"][1]]
        step["slack"] = min(tolerance / length, 0.01 * abs(step["value"])) if length > 0 else 1e-5 * abs(step["value"])
        part = abs(step["value"]) * max(-right["low"], right["high"])
        if step["inputs"][0] != NONE and part < 1e-7 * (left["high"] - left["low"]):
            step["value"] = 0.0
    for turn in range(1, 2 * terms + 1):
        index = turn % terms
        weight, slack = work.weights[index], tolerance / np.sqrt(work.lengths[index])
        if (weight if turn <= terms else -weight) > slack or (last == NONE and turn == 2 * terms):
            step = steps[tape.count]
            step["inputs"][:] = NONE
            step["op"], step["inputs"][0], step["inputs"][1], step["row"] = SUM, last, work.steps_of[index], 1
            step["value"], step["slack"], last = weight, slack, tape.count
            tape.count += 1
    for position in range(1, tape.count):
        if steps[position]["row"]:
            _count_nodes(steps, position)
    return int(steps[last]["size"])


@inner_kernel
def _count_nodes(steps: Array, position: int) -> None:
    """As `space.written` spells the step."""
    step = steps[position]
    left, right = step["inputs"][0], step["inputs"][1]
    step["size"] = 1
    for source in step["inputs"]:
        step["size"] += 0 if source == NONE else steps[source]["size"]
    if step["op"] == SUM:
        if abs(abs(step["value"]) - 1) <= step["slack"]:
            step["value"] = np.sign(step["value"])
        first = right
        while steps[first]["op"] == DIV:
            first = steps[first]["inputs"][0]
        is_bare = first == ONE or step["value"] == 1 or (step["value"] == -1 and left != NONE)
        step["size"] += 2 * (not is_bare) - (left == NONE)
        if step["value"] == 0 and left != NONE:
            step["size"] = steps[left]["size"]
    elif step["op"] in (SQUARE, MUL) and step["value"]:
        step["size"] = steps[left]["size"] + 2


@inner_kernel
def _input(work: Work, position: int, side: int) -> int:
    """The row that holds one of a step's inputs."""
    source = work.tape.steps[position]["inputs"][side]
    return int(_ZEROS if source == NONE else work.tape.steps[source]["row"])


@register_jitable(fastmath={"reassoc", "contract"}, _nrt=False)  # type: ignore[untyped-decorator]
def _dot(a: Floats, b: Floats) -> Any:
    """It may add in any order, or it would not vectorise."""
    total = 0.0
    for row in range(len(a) & -LANES):
        total += a[row] * b[row]
    return total


@inner_kernel
def _add(out: Floats, factor: float, a: Floats) -> None:
    for row in range(len(out) & -LANES):
        out[row] += factor * a[row]


@inner_kernel
def _sum(out: Floats, a: Floats, factor: float, b: Floats) -> None:
    for row in range(len(out) & -LANES):
        out[row] = a[row] + factor * b[row]


@inner_kernel
def _multiply(out: Floats, a: Floats, b: Floats) -> None:
    for row in range(len(out) & -LANES):
        out[row] = a[row] * b[row]


# Two C functions, which Numba compiles once and not again inside each engine's loop.
_ADDRESS, _NUMBERS = numba.types.voidptr, numba.types.CPointer(numba.float64)
_RECORD = numba.void(_ADDRESS, _ADDRESS, numba.int64, _NUMBERS)
_FIT = numba.void(_ADDRESS, _ADDRESS, numba.int64, _NUMBERS, _NUMBERS, numba.int64, numba.int64, numba.int64, _NUMBERS)
_call_record, _call_fit = external(record, _RECORD), external(_fit, _FIT)


@functools.cache
def _link() -> None:
    link_loops()
    link(record, _RECORD)
    link(_fit, _FIT)
