"""A sketch as a list of steps: simplified, free of poles, and with a constant wherever one can change the fit.

Like terms are collected and like factors cancelled. A factor moves outwards for as long as it can, so `2*a * 3*b`
needs no constant of its own, and `a + b` needs one. Each step knows bounds on its values (interval arithmetic, after
Keijzer 2003), and a function that is not safe within them is left out.
"""

from typing import Any

import numba
import numpy as np

from moo_nas.compiling.jit import copy, inner_kernel
from moo_nas.core.arrays import Array, Floats
from moo_nas.formulas.interpreter import LANES, apply
from moo_nas.formulas.operations import FUNCTIONS, NODE, OP, WIDEST
from moo_nas.programs.program import CONSTANT, VARIABLE

MAX_SKETCH, MAX_STEPS = 256, 160
MAX_POWER = 8
"""A whole power up to this is a product."""
MAX_BOUND, MAX_EXPONENT, MAX_ANGLE = 1e140, 50.0, 50.0
"""The most that a step may give, that `exp` may take, and that the input of `sin` or `cos` may range over."""

NONE, ONE = -1, 0
"""No step, and the first step, which is the number 1."""
COLUMN, NUMBER, SUM, SUB, NEG, MUL, DIV, SQUARE, POW, SQRT, ABS, LOG, EXP, SIN, COS, MIN, MAX = (
    OP[name]
    for name in f"{VARIABLE} {CONSTANT} add sub neg mul div square pow sqrt abs log exp sin cos min max".split()
)
ARITY = np.array([FUNCTIONS[name].arity if name in FUNCTIONS else 0 for name in OP])

STEP = np.dtype(
    [
        ("op", "i8"),
        ("inputs", "i8", (WIDEST,)),
        ("value", "f8"),  # A column's number, the exponent of a power, or the constant of a sum: left + value * right.
        ("key", "u8"),  # Equal for equal steps.
        ("low", "f8"),
        ("high", "f8"),
        ("varies", "i8"),  # Whether it depends on a constant.
        ("row", "i8"),  # The rest are the fitter's.
        ("slack", "f8"),
        ("size", "i8"),
    ]
)

_CORNERS = 3**WIDEST
_GRID = -(-_CORNERS // LANES) * LANES
_PICKS = np.array([np.arange(_GRID) // 3**side % 3 for side in range(WIDEST)], np.float64)
"""Every combination of each input's lower bound (0), upper bound (1) and value nearest to zero (2)."""


TAPE = np.dtype(
    [
        ("sums", "f8", (MAX_SKETCH + 1, MAX_STEPS)),  # Each node of the sketch, as a weighted sum of steps.
        ("powers", "i2", (MAX_STEPS + 1, MAX_STEPS)),  # Each step, as a product of powers of steps.
        ("grid", "f8", ((WIDEST + 1) * _GRID,)),
        ("operands", "u8", (WIDEST + 1,)),
        ("inputs", "i8", (WIDEST,)),
        ("steps", STEP, (MAX_STEPS,)),
        ("count", "i8"),
    ]
)
Tape = Any
"""A record of that type. Kernels pass it on as one pointer, which keeps them small and quick to compile."""


def clear(tape: Tape) -> None:
    """Ready a tape of zeros."""
    tape["steps"][ONE] = (NUMBER, NONE, 1, 0, 1, 1, False, 0, 0, 1)


def record(tapes: Any, nodes: Any, length: int, bounds: Any) -> None:
    """Fill the tape. The steps in the sum of the sketch's last node are the formula's terms. A C function."""
    tape, sketch = numba.carray(tapes, 1, TAPE)[0], numba.carray(nodes, length, NODE)
    tape.count = 1
    for position in range(len(sketch)):
        node, out = sketch[position], tape.sums[position]
        op = node["op"] + 0  # in 64 bits, or each callee would be compiled twice
        a, b = tape.sums[node["inputs"][0]], tape.sums[node["inputs"][1]]
        if op in (SUM, SUB):
            _mix(out, 1.0, a, 1.0 if op == SUM else -1.0, b)
            continue
        step, factor = NONE, -1.0 if op == NEG else 1.0  # With no step, the node is its first input times the factor.
        if op == COLUMN:
            place, new = 3 * int(node["values"][0]), tape.steps[tape.count]
            new["low"], new["high"], factor = bounds[place], bounds[place + 1], bounds[place + 2]
            step = _step(tape, op, NONE, NONE, node["values"][0])
        elif op == NUMBER or ARITY[op] == 0:
            step, factor = ONE, node["values"][0] if op == NUMBER else 1.0
        elif op == MUL and _is_number(tape, a):
            a, factor = b, a[ONE]
        elif op in (MUL, DIV) and _is_number(tape, b):
            factor = b[ONE] if op == MUL or b[ONE] == 0 else 1 / b[ONE]
        elif op in (MUL, DIV):
            step, factor = _product(tape, a, 1, b, 1 if op == MUL else -1)
        elif op == SQUARE or (op == POW and _is_number(tape, b) and b[ONE] % 1 == 0 and 0 < b[ONE] <= MAX_POWER):
            step, factor = _product(tape, a, 2 if op == SQUARE else int(b[ONE]), a, 0)
        elif op in (MIN, MAX):
            step, factor = _extreme(tape, op, a, b)
        elif op != NEG:
            step, factor = _call(tape, op, node["inputs"])
        _mix(out, factor if step == NONE else 0.0, a, 0.0, a)
        if step != NONE:
            out[step] = factor


@inner_kernel
def _mix(out: Floats, first: float, a: Floats, second: float, b: Floats) -> None:
    for step in range(len(out) & -LANES):
        out[step] = first * a[step] + second * b[step] if first else 0.0


@inner_kernel
def _is_number(tape: Tape, weights: Floats) -> bool:
    terms = 0
    for step in range(1, tape.count):
        terms += weights[step] != 0
    return terms == 0


@inner_kernel
def _has_two_values(tape: Tape, weights: Floats) -> bool:
    """Whether a sum varies with one column of zeros and ones at most. Any function of it is then a line."""
    terms = 0
    for position in range(1, tape.count):
        terms += (weights[position] != 0) * (1 if _is_flag(tape, position) else 2)
    return terms < 2


@inner_kernel
def _is_flag(tape: Tape, position: int) -> bool:
    step = tape.steps[position]
    return bool(step["op"] == COLUMN and step["low"] == 0 and step["high"] == 1)


@inner_kernel
def _factored(tape: Tape, weights: Floats) -> tuple[int, float]:
    """A sum as a step and a factor. Its first term needs no constant, and is positive if any is."""
    first, best = ONE, 0
    for step in range(tape.count):
        rank = (weights[step] != 0) * (1 + 2 * (weights[step] > 0) + (step != ONE))
        if rank > best:
            first, best = step, rank
    return _chain(tape, first, weights, weights[first]), weights[first]


@inner_kernel
def _chain(tape: Tape, first: int, weights: Floats, divisor: float) -> int:
    """A step for `first` plus each other term times a constant. The number comes last."""
    total, count = first, tape.count
    for turn in range(1, count + 1):
        step = turn if turn < count else ONE
        if weights[step] != 0 and step != first:
            longer = _step(tape, SUM, total, step, weights[step] / divisor)
            total = total if longer == NONE else longer
    return ONE if total == NONE else total


@inner_kernel
def _product(tape: Tape, a: Floats, a_power: int, b: Floats, b_power: int) -> tuple[int, float]:
    """Each factor once, to its power, and one division at most."""
    left, left_factor = _factored(tape, a)
    right, right_factor = _factored(tape, b)
    powers, count = tape.powers[MAX_STEPS], tape.count
    for step in range(MAX_STEPS):
        powers[step] = a_power * tape.powers[left, step] + b_power * tape.powers[right, step]
    above, below = ONE, ONE
    for base in range(1, count):
        if powers[base] == 0:
            continue
        powers[base] = min(powers[base], 1) if _is_flag(tape, base) else powers[base]
        power, raised = abs(powers[base]), base
        for exponent in range(2, min(power, MAX_POWER) + 1):
            op, other = (SQUARE, NONE) if exponent == 2 else (MUL, raised)
            raised = _step(tape, op, base, other, float(exponent)) if raised != NONE else NONE
        others = above if powers[base] > 0 else below
        whole = raised if others == ONE or raised == NONE else _step(tape, MUL, others, raised, 0.0)
        if whole == NONE or power > MAX_POWER:
            return NONE, 1.0
        above, below = (whole, below) if powers[base] > 0 else (above, whole)
    whole = above if below == ONE else _step(tape, DIV, above, below, 0.0)
    if whole == NONE:
        return NONE, 1.0
    copy(powers, tape.powers[whole])
    return whole, left_factor ** float(a_power) * right_factor ** float(b_power)


@inner_kernel
def _extreme(tape: Tape, op: int, a: Floats, b: Floats) -> tuple[int, float]:
    """`min` or `max`. A threshold that lies outside the bounds would change nothing, so it starts inside them."""
    a, b = (b, a) if _is_number(tape, a) else (a, b)
    left, factor = _factored(tape, a)
    if left == ONE or (_is_number(tape, b) and _has_two_values(tape, a)):
        return NONE, 1.0
    low, high, threshold = tape.steps[left]["low"], tape.steps[left]["high"], b[ONE] / factor
    if _is_number(tape, b):
        inside = threshold if low < threshold < high else low + (high - low) * (0.5 + 0.4 * np.tanh(b[ONE]))
        right = _step(tape, SUM, NONE, ONE, inside)
    else:
        right = _chain(tape, NONE, b, factor)
    step = _step(tape, op if factor > 0 else MIN + MAX - op, left, right, 0.0) if right != NONE else NONE
    return step, 1.0 if step == NONE else factor


@inner_kernel
def _call(tape: Tape, op: int, inputs: Array) -> tuple[int, float]:
    """Any other function. Each input gets a constant factor, unless that could as well stand outside."""
    factor, numbers = 1.0, 0
    for side in range(ARITY[op]):
        numbers += _is_number(tape, tape.sums[inputs[side]])
    if numbers == ARITY[op] or (ARITY[op] == 1 and _has_two_values(tape, tape.sums[inputs[0]])):
        return NONE, 1.0
    if op in (SQRT, ABS, LOG):
        inner, factor = _factored(tape, tape.sums[inputs[0]])
        step = _step(tape, op, inner, NONE, 0.0)
        return step, 1.0 if op == LOG or step == NONE else np.sqrt(abs(factor)) if op == SQRT else abs(factor)
    weights = tape.sums[MAX_SKETCH - 1]
    for side in range(WIDEST):
        tape.inputs[side] = NONE
        if side < ARITY[op]:
            copy(tape.sums[inputs[side]], weights)
            weights[ONE] *= op != EXP  # exp(a + 1) is a multiple of exp(a)
            tape.inputs[side] = _chain(tape, NONE, weights, 1.0)
    for side in range(2, WIDEST):
        tape.steps[tape.count]["inputs"][side] = tape.inputs[side]
    return _step(tape, op, tape.inputs[0], tape.inputs[1], 0.0), 1.0


@inner_kernel
def _step(tape: Tape, op: int, left: int, right: int, value: float) -> int:
    """Add a step, or find its equal. NONE if it is not safe, or if the tape is full."""
    count, steps = tape.count, tape.steps
    new = steps[count]
    new["op"], new["inputs"][0], new["inputs"][1], new["value"], new["varies"] = op, left, right, value, op == SUM
    key = scrambled(np.uint64(op), np.float64(value).view(np.uint64))
    for side in range(WIDEST):
        if side >= max(2, ARITY[op]):
            new["inputs"][side] = NONE
        elif new["inputs"][side] != NONE:
            key = scrambled(key, steps[new["inputs"][side]]["key"])
            new["varies"] |= steps[new["inputs"][side]]["varies"]
    for step in range(count):
        if steps[step]["key"] == key:
            return step
    if count == MAX_STEPS - 1 or not bound(tape, count):
        return NONE
    new["key"], tape.count = key, count + 1
    tape.powers[count][:] = 0
    tape.powers[count, count] = 1
    return int(count)


@inner_kernel
def scrambled(key: np.uint64, more: np.uint64) -> np.uint64:
    mixed = (key ^ (key >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + more
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x94D049BB133111EB) + np.uint64(1)


@inner_kernel
def bound(tape: Tape, position: int) -> bool:
    """Set a step's bounds from those of its inputs. Return whether it is safe within them."""
    step = tape.steps[position]
    op, a, b = step["op"], tape.steps[step["inputs"][0]], tape.steps[step["inputs"][1]]
    low, high, safe = -1.0, 1.0, True
    if op == COLUMN:
        low, high = step["low"], step["high"]
    elif op == SUM:
        ends = step["value"] * b["low"], step["value"] * b["high"]
        low, high = (0.0, 0.0) if step["inputs"][0] == NONE else (a["low"], a["high"])
        low, high = low + min(ends), high + max(ends)
    elif op == MUL:
        corners = a["low"] * b["low"], a["low"] * b["high"], a["high"] * b["low"], a["high"] * b["high"]
        low, high = min(corners), max(corners)
    elif op in (SIN, COS):
        safe = a["high"] - a["low"] < MAX_ANGLE
    else:
        low, high = _extremes(tape, position)
        if op == DIV:
            safe = b["low"] > 0 or b["high"] < 0
        elif op in (LOG, POW):
            safe = a["low"] > 0
        elif op == SQRT:
            safe = a["low"] >= 0
        elif op == EXP:
            safe = a["high"] < MAX_EXPONENT
    step["low"], step["high"] = low, high
    return bool(safe and low > -MAX_BOUND and high < MAX_BOUND)


@inner_kernel
def _extremes(tape: Tape, position: int) -> tuple[float, float]:
    """A function that turns only where an input is zero has its extremes there, or at the inputs' bounds."""
    step, grid = tape.steps[position], tape.grid
    for side in range(ARITY[step["op"]]):
        low, high = tape.steps[step["inputs"][side]]["low"], tape.steps[step["inputs"][side]]["high"]
        for lane in range(_GRID):
            pick = _PICKS[side, lane]
            grid[side * _GRID + lane] = low if pick == 0 else high if pick == 1 else min(max(low, 0.0), high)
    for side in range(WIDEST + 1):
        tape.operands[side] = side * _GRID
    apply(step["op"], grid, tape.operands, _GRID)
    low, high = np.inf, -np.inf
    for lane in range(3 ** ARITY[step["op"]]):
        low, high = min(low, grid[WIDEST * _GRID + lane]), max(high, grid[WIDEST * _GRID + lane])
    return low, high
