"""The problems of benchmarks/guided.py. Those in REPORTED had no part in choosing the defaults.

A function takes a list of values, and returns its objectives and constraints. A variable is a pair of floats, a pair
of whole numbers, or a list of choices.
"""

from collections.abc import Callable
from math import cos, exp, pi, sin, sqrt
from typing import NamedTuple


class Function(NamedTuple):
    call: Callable
    variables: list
    objectives: int
    constraints: int = 0


def zdt1(x):
    g = 1 + 9 * sum(x[1:]) / (len(x) - 1)
    return x[0], g - sqrt(x[0] * g)


def dtlz2(x):
    radius, a, b = 1 + sum((each - 0.5) ** 2 for each in x[2:]), x[0] * pi / 2, x[1] * pi / 2
    return radius * cos(a) * cos(b), radius * cos(a) * sin(b), radius * sin(a)


def welded_beam(x):
    weld, length, height, width = x
    radius = sqrt((length**2 + (weld + height) ** 2) / 4)
    inertia = 2 * sqrt(0.5) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    direct, torsion = 6000 / (sqrt(2) * weld * length), 6000 * (14 + length / 2) * radius / inertia
    shear = sqrt(direct**2 + torsion**2 + direct * torsion * length / radius)
    buckling = 64746.022 * (1 - 0.0282346 * height) * height * width**3
    cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)
    limits = shear / 13600 - 1, 504000 / (width * height**2) / 30000 - 1, (weld - width) / 4.875, 1 - buckling / 6000
    return cost, 2.1952 / (width * height**3), *limits


def disc_brake(x):
    inner, outer, force, surfaces = x
    area, cube = outer**2 - inner**2 or 1e-9, outer**3 - inner**3 or 1e-9
    mass, time = 4.9e-5 * area * (surfaces - 1), 9.82e6 * area / (force * surfaces * cube)
    pressure, heat = force / (3.14 * area) - 0.4, 2.22e-3 * force * cube / area**2 - 1
    torque = 900 - 2.66e-2 * force * surfaces * cube / area
    return mass, time, 20 - outer + inner, 2.5 * (surfaces + 1) - 30, pressure, heat, torque


def car_crash(x):
    a, b, c, d, e = x
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    shock = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d + 0.0861 * a * e
    shock += 0.3628 * b * d - 0.1106 * a**2 - 0.3437 * c**2 + 0.1764 * d**2
    intrusion = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c - 0.0118 * b * d
    intrusion += -0.0204 * c * d - 0.008 * c * e - 0.0241 * b**2 + 0.0109 * d**2
    return mass, shock, intrusion


METALS = {
    "steel": (7850, 200e9, 250e6, 1.0),
    "aluminium": (2700, 69e9, 200e6, 3.5),
    "titanium": (4500, 114e9, 800e6, 20),
}


def cantilever(x):
    """Made up for this benchmark: a hollow beam of 2 m under 5 kN, whose ribs keep its walls from buckling."""
    height, width, wall, ribs, metal, section = x
    density, modulus, strength, price = METALS[metal]
    wall, (share, stiffness, work) = wall / 1000, {"box": (1, 1 / 12, 15), "oval": (pi / 4, pi / 64, 5)}[section]
    inside = height - 2 * wall, width - 2 * wall
    inertia = stiffness * (width * height**3 - inside[1] * inside[0] ** 3)
    mass = density * share * (2 * (height * width - inside[0] * inside[1]) + ribs * 0.004 * inside[0] * inside[1])
    stress, buckling = 10_000 * height / 2 / inertia, 0.5 * modulus * (wall / height) ** 2 * (1 + ribs)
    limits = stress / strength - 1, stress / buckling - 1
    return mass, 5000 * 8 / (3 * modulus * inertia), price * mass + work + 2 * ribs, *limits


def four_bars(x):
    volume = 200 * (2 * x[0] + sqrt(2) * x[1] + sqrt(x[2]) + x[3])
    return volume, 0.01 * (2 / x[0] + 2 * sqrt(2) / x[1] - 2 * sqrt(2) / x[2] + 2 / x[3])


def branin_currin(x):
    """Made mixed for this benchmark: a whole number and two choices add to both."""
    a, b, count, kind, grade = x
    u, v, best = 15 * a - 5, 15 * b, {"p": 2, "q": 9, "r": 5}[kind]
    branin = (v - 5.1 * u**2 / (4 * pi**2) + 5 * u / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(u) + 10
    ratio = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    extra = (count - best) ** 2 / 20 + {"p": 0.5, "q": 0.0, "r": 0.2}[kind] + [0.3, 0.6, 0.0, 0.9][grade]
    return branin + 5 * extra, (1 - exp(-1 / (2 * b + 1e-12))) * ratio + extra


def zdt3(x):
    g = 1 + 9 * sum(x[1:]) / (len(x) - 1)
    return x[0], g - sqrt(x[0] * g) - x[0] * sin(10 * pi * x[0])


def shifted_zdt2(x):
    g = 1 + 9 * sum((each - 0.1 * place - 0.15) ** 2 for place, each in enumerate(x[1:])) / (len(x) - 1)
    return x[0], g - x[0] ** 2 / g


def kursawe(x):
    first = sum(-10 * exp(-0.2 * sqrt(a * a + b * b)) for a, b in zip(x, x[1:], strict=False))  # noqa: RUF007
    return first, sum(abs(each) ** 0.8 + 5 * sin(each**3) for each in x)


def osyczka(x):
    a, b, c, d, e, f = x
    first = -(25 * (a - 2) ** 2 + (b - 2) ** 2 + (c - 1) ** 2 + (d - 4) ** 2 + (e - 1) ** 2)
    limits = 2 - a - b, a + b - 6, b - a - 2, a - 3 * b - 2, (c - 3) ** 2 + d - 4, 4 - (e - 3) ** 2 - f
    return first, sum(each**2 for each in x), *limits


def truss(x):
    left, right, height = x[0] + 1e-9, x[1] + 1e-9, x[2]
    long, short = sqrt(16 + height**2), sqrt(1 + height**2)
    stress = max(20 * long / (height * left), 80 * short / (height * right))
    return left * long + right * short, stress, stress - 1e5


def dtlz7(x):
    g = 2 + 9 * sum(x[2:]) / (len(x) - 2)
    return x[0], x[1], 3 * g - sum(each * (1 + sin(3 * pi * each)) for each in x[:2])


def mixed_sphere(x):
    a, b, c, steps, kind, shape = x
    centre, penalty = {"p": (0.2, 0.3), "q": (0.7, 0.0), "r": (0.5, 0.15), "s": (0.9, 0.5)}[kind]
    radius = (
        1 + penalty + (c - centre) ** 2 + (steps - 7) ** 2 / 100 + {"u": 0.2, "v": 0.2 * a, "w": 0.2 - 0.2 * a}[shape]
    )
    a, b = a * pi / 2, b * pi / 2
    return radius * cos(a) * cos(b), radius * cos(a) * sin(b), radius * sin(a)


UNIT = (0.0, 1.0)

REPORTED = {
    "ZDT1": Function(zdt1, [UNIT] * 10, 2),
    "DTLZ2": Function(dtlz2, [UNIT] * 6, 3),
    "Welded beam": Function(welded_beam, [(0.125, 5.0), (0.1, 10.0), (0.1, 10.0), (0.125, 5.0)], 2, 4),
    "Disc brake": Function(disc_brake, [(55.0, 80.0), (75.0, 110.0), (1000.0, 3000.0), (2, 20)], 2, 5),
    "Four bars": Function(four_bars, [(1.0, 3.0), (sqrt(2), 3.0), (sqrt(2), 3.0), (1.0, 3.0)], 2),
    "Branin-Currin": Function(branin_currin, [UNIT, UNIT, (0, 12), [*"pqr"], [0, 1, 2, 3]], 2),
    "Car crash": Function(car_crash, [(1.0, 3.0)] * 5, 3),
    "Cantilever": Function(cantilever, [(0.05, 0.3), (0.05, 0.2), (1, 12), (0, 8), [*METALS], ["box", "oval"]], 3, 2),
}
TUNING = {
    "ZDT3": Function(zdt3, [UNIT] * 8, 2),
    "Shifted ZDT2": Function(shifted_zdt2, [UNIT] * 8, 2),
    "Kursawe": Function(kursawe, [(-5.0, 5.0)] * 3, 2),
    "Osyczka": Function(osyczka, [(0.0, 10.0), (0.0, 10.0), (1.0, 5.0), (0.0, 6.0), (1.0, 5.0), (0.0, 10.0)], 2, 6),
    "Truss": Function(truss, [(0.0, 0.01), (0.0, 0.01), (1.0, 3.0)], 2, 1),
    "DTLZ7": Function(dtlz7, [UNIT] * 6, 3),
    "Mixed sphere": Function(mixed_sphere, [UNIT, UNIT, UNIT, (0, 10), [*"pqrs"], [*"uvw"]], 3),
}
FUNCTIONS = REPORTED | TUNING

DATA_SETS = ("cifar10", "cifar100", "imagenet16-120")
REPORTED_TABLES = {
    f"{data_set}, {cost}": ("nas-bench-201", {"dataset": data_set, "objectives": ("accuracy", cost)})
    for cost in ("params", "latency")
    for data_set in DATA_SETS
}
TUNING_TABLES = {
    f"{data_set}, {device}": (
        "nas-bench-201",
        {"dataset": data_set, "device": device, "objectives": ("accuracy", "latency")},
    )
    for data_set, device in zip(DATA_SETS, ("gpu", "raspi4", "pixel3"), strict=True)
}
TUNING_TABLES["cifar100, flops"] = "nas-bench-201", {"dataset": "cifar100", "objectives": ("accuracy", "flops")}
TABLES = REPORTED_TABLES | TUNING_TABLES
