"""Design problems with named variables, for `variables.py`. Each function returns objectives, then constraints."""

import math

import numpy as np
from sklearn.datasets import load_breast_cancer

from moo_nas import Binary, FunctionProblem, Integer, Permutation, Real


def pressure_vessel():
    """Sandgren's vessel: its cost against its volume. Plates come in sixteenths of an inch."""

    def function(design):
        shell, head, radius, length = design["shell"] / 16, design["head"] / 16, design["radius"], design["length"]
        cost = (
            0.6224 * shell * radius * length + 1.7781 * head * radius**2 + shell**2 * (3.1661 * length + 19.84 * radius)
        )
        volume = math.pi * radius**2 * (length + 4 / 3 * radius)
        return cost, -volume, 0.0193 * radius - shell, 0.00954 * radius - head, 1 - volume / 1_296_000

    variables = {"shell": Integer(1, 99), "head": Integer(1, 99), "radius": Real(10, 200), "length": Real(10, 240)}
    return FunctionProblem(function, variables=variables, constraints=3)


def speed_reducer():
    """Golinski's gearbox: its weight against the stress in its first shaft."""

    def function(design):
        b, m, z, l1, l2, d1, d2 = (design[name] for name in variables)
        weight = 0.7854 * b * m**2 * (10 * z**2 / 3 + 14.933 * z - 43.0934) - 1.508 * b * (d1**2 + d2**2)
        weight += 7.477 * (d1**3 + d2**3) + 0.7854 * (l1 * d1**2 + l2 * d2**2)
        first = math.sqrt((745 * l1 / (m * z)) ** 2 + 1.69e7) / (0.1 * d1**3)
        second = math.sqrt((745 * l2 / (m * z)) ** 2 + 1.575e8) / (0.1 * d2**3)
        ratios = [27 / (b * m**2 * z), 397.5 / (b * m**2 * z**2), m * z / 40, b / m / 12, 5 * m / b]
        ratios += [1.93 * l1**3 / (m * z * d1**4), 1.93 * l2**3 / (m * z * d2**4)]
        ratios += [(1.5 * d1 + 1.9) / l1, (1.1 * d2 + 1.9) / l2, first / 1300, second / 1100]
        return weight, first, *(ratio - 1 for ratio in ratios)

    variables = {"width": Real(2.6, 3.6), "module": Real(0.7, 0.8), "teeth": Integer(17, 28)}
    variables |= {
        "length1": Real(7.3, 8.3),
        "length2": Real(7.3, 8.3),
        "shaft1": Real(2.9, 3.9),
        "shaft2": Real(5, 5.5),
    }
    return FunctionProblem(function, variables=variables, constraints=11)


def feature_selection():
    """The validation error of a nearest-centroid rule on the breast cancer table, against its number of features."""
    rows, labels = load_breast_cancer(return_X_y=True)
    rows = (rows - rows[::2].mean(axis=0)) / rows[::2].std(axis=0)
    centroids = [rows[::2][labels[::2] == label].mean(axis=0) for label in (0, 1)]
    votes, truth = (rows[1::2] - centroids[0]) ** 2 - (rows[1::2] - centroids[1]) ** 2, labels[1::2] == 1

    def function(design):
        used = np.asarray(design["x"], float)
        return np.count_nonzero((votes @ used > 0) != truth) / len(truth), used.sum()

    return FunctionProblem(function, variables={"x": Binary(30)})


def knapsack(items=500, seed=0):
    """Zitzler and Thiele's recipe: two knapsacks, profits and weights from 10 to 100, and room for half the weight."""
    table = np.random.default_rng(seed).integers(10, 101, (4, items)).astype(float)
    table[:2] *= -1
    room = np.array([0, 0, *table[2:].sum(axis=1) / 2])
    return FunctionProblem(lambda design: table @ design["x"] - room, variables={"x": Binary(items)}, constraints=2)


def tour(cities=100, seed=0):
    """One tour's lengths on two maps of random cities."""
    places = np.random.default_rng(seed).random((2, cities, 2))
    distances = np.linalg.norm(places[:, :, None] - places[:, None], axis=3)
    following = np.roll(np.arange(cities), -1)

    def function(design):
        order = np.asarray(design["x"])
        return distances[:, order, order[following]].sum(axis=1)

    return FunctionProblem(function, variables={"x": Permutation(cities)})


def spheres():
    """The squared distances from two points, under x0 = x2."""

    def function(x):
        return x @ x, (x - 1) @ (x - 1), x[0] - x[2]

    return FunctionProblem(function, bounds=[(-2, 2)] * 3, equalities=1)


def curved_surface():
    """After Das and Dennis's example: five variables on a plane and a quadric, inside a ball."""

    def function(x):
        a, b, c, d, e = x.tolist()
        objectives = x @ x, 3 * a + 2 * b - c / 3 + 0.01 * (d - e) ** 3
        return *objectives, x @ x - 10, a + 2 * b - c - 0.5 * d + e - 2, 4 * a - 2 * b + 0.8 * c + 0.6 * d + 0.5 * e**2

    return FunctionProblem(function, bounds=[(-4, 4)] * 5, constraints=1, equalities=2)


def robot_arm():
    """Six links must put their tip on a point, with little bending and a low centre of mass. No polynomial fits it."""

    def function(angles):
        headings = np.cumsum(angles)
        heights = np.cumsum(np.sin(headings))
        return angles @ angles, heights.mean(), np.cos(headings).sum() - 3, heights[-1] - 2

    return FunctionProblem(function, bounds=[(-2, 2)] * 6, equalities=2)
