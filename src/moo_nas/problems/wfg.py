"""The WFG test functions: Huband, Hingston, Barone and While (2006).

The variables are scaled to [0, 1], as y, and pass through shifts and biases. They are then reduced to m numbers t: a
position on the front from the first k, and a distance from the rest. The shape turns those into objectives.
"""

from typing import NamedTuple

import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Array, Floats

OPTIMUM = 0.35


class Wfg(NamedTuple):
    """One scorer for the nine functions, so that an engine's loop is compiled once for all of them."""

    number: int
    k: int
    y: Floats
    t: Floats

    @kernel
    def score(self, x: Floats, values: Floats, semantics: Array) -> float:
        for i in range(len(x)):
            self.y[i] = x[i] / (2 * (i + 1))
        reduce(self.number, self.y[: transform(self.number, self.y, self.k)], self.k, self.t)
        shape(self.number, self.t, values)
        return 0.0


@kernel
def transform(number: int, y: Floats, k: int) -> int:
    """Every transition but the last, in place. Return how many numbers are left."""
    n = len(y)
    if number in (7, 9):  # a bias by the mean of the later variables
        total = y[-1]
        for i in range(n - 2, -1, -1):
            y[i], total = b_param(y[i], total / (n - 1 - i)) if i < k or number == 9 else y[i], total + y[i]
    if number == 8:  # and by that of the earlier ones
        total = 0.0
        for i in range(n):
            y[i], total = b_param(y[i], total / i) if i >= k else y[i], total + y[i]
    for i in range(n):
        if number == 4:
            y[i] = s_multi(y[i], 10.0)
        elif number == 5 or (number == 9 and i < k):
            y[i] = s_decept(y[i])
        elif i >= k:
            y[i] = s_multi(y[i], 95.0) if number == 9 else s_linear(y[i])
        if number == 1:
            y[i] = (b_flat(y[i]) if i >= k else y[i]) ** 0.02  # b_poly
    if number in (2, 3):
        for pair in range((n - k) // 2):
            y[k + pair] = r_nonsep(y[k + 2 * pair : k + 2 * pair + 2])
        return k + (n - k) // 2
    return n


@kernel
def reduce(number: int, y: Floats, k: int, t: Floats) -> None:
    """The last transition: the position variables in m - 1 equal groups, and then the distance variables."""
    width = k // (len(t) - 1)
    for group in range(len(t)):
        start, stop = group * width, (group + 1) * width if group < len(t) - 1 else len(y)
        total = weights = 0.0
        for i in range(start, stop):  # r_sum
            weight = i + 1 if number == 1 else 1
            total, weights = total + weight * y[i], weights + weight
        t[group] = r_nonsep(y[start:stop]) if number in (6, 9) else total / weights


@kernel
def shape(number: int, t: Floats, f: Floats) -> None:
    """Convex for WFG1 and WFG2, with a mixed or a disconnected last objective; a line for WFG3; or else concave."""
    distance, product = t[-1], 1.0
    for i in range(len(t) - 1):
        x = distance * (t[i] - 0.5) + 0.5 if number == 3 and i > 0 else t[i]
        sin, cos = np.sin(x * np.pi / 2), np.cos(x * np.pi / 2)
        onward, last = (1 - cos, 1 - sin) if number <= 2 else (x, 1 - x) if number == 3 else (sin, cos)
        f[-1 - i], product = product * last, product * onward
    f[0] = product
    if number == 1:
        f[-1] = 1 - t[0] - np.cos(10 * np.pi * t[0] + np.pi / 2) / (10 * np.pi)
    if number == 2:
        f[-1] = 1 - t[0] * np.cos(5 * np.pi * t[0]) ** 2
    for objective in range(len(f)):
        f[objective] = distance + 2 * (objective + 1) * _unit(f[objective])


@kernel
def s_linear(y: float) -> float:
    return _unit(abs(y - OPTIMUM) / abs(np.floor(OPTIMUM - y) + OPTIMUM))


@kernel
def s_decept(y: float) -> float:
    """A narrow optimum, and a deceptive one at each end."""
    a, b, c = OPTIMUM, 0.001, 0.05
    left = np.floor(y - a + b) * (1 - c + (a - b) / b) / (a - b)
    right = np.floor(a + b - y) * (1 - c + (1 - a - b) / b) / (1 - a - b)
    return _unit(1 + (abs(y - a) - b) * (left + right + 1 / b))


@kernel
def s_multi(y: float, hills: float) -> float:
    """30 local optima on each side, with hills of this size between them."""
    gap = abs(y - OPTIMUM) / (2 * (np.floor(OPTIMUM - y) + OPTIMUM))
    return _unit((1 + np.cos((4 * 30 + 2) * np.pi * (0.5 - gap)) + 4 * hills * gap**2) / (hills + 2))


@kernel
def b_flat(y: float) -> float:
    """0.8 all the way from 0.75 to 0.85."""
    return 0.8 * y / 0.75 if y < 0.75 else 0.8 + 0.2 * max(y - 0.85, 0.0) / 0.15


@kernel
def b_param(y: float, mean: float) -> float:
    """A power from 0.02 to 50, which the mean of other variables decides."""
    a = 0.98 / 49.98
    return _unit(y ** (0.02 + 49.98 * (a - (1 - 2 * mean) * abs(np.floor(0.5 - mean) + a))))


@kernel
def r_nonsep(y: Floats) -> float:
    """A mean in which every pair of variables interacts."""
    total, half = 0.0, (len(y) + 1) // 2
    for i in range(len(y)):
        total += y[i]
        for j in range(i):
            total += 2 * abs(y[i] - y[j])
    return _unit(total / (half * (1 + 2 * len(y) - 2 * half)))


@kernel
def _unit(value: float) -> float:
    """Rounding may take a value just outside [0, 1]."""
    return float(min(max(value, 0.0), 1.0))
