"""A constrained design with mixed variables: a tank that is cheap and holds much.

benchmark --problem examples/design.py:tank --algo nsga2,moead --evaluations 5000
"""

import math

from moo_nas import Binary, Choice, FunctionProblem, Integer, Real, optimize

PRESSURE = 2e6  # Pa
METALS = {"steel": (7850, 1.2, 140e6), "aluminium": (2700, 3.5, 80e6), "titanium": (4500, 25.0, 300e6)}
"""Density in kg/m3, price for a kg, and the allowed stress in Pa."""


def simulate(design):
    density, price, allowed = METALS[design["metal"]]
    radius, length, wall = design["radius"], design["length"], design["wall_mm"] / 1000
    mass = density * wall * 2 * math.pi * radius * (length + 2 * radius)
    weld_strength = 1.0 if design["x_rayed"] else 0.7
    return {
        "cost": mass * price + 150 * length * design["x_rayed"],
        "volume": math.pi * radius**2 * (length + 4 / 3 * radius),
        "overstress": PRESSURE * radius / wall / (allowed * weld_strength) - 1,
        "overweight": mass / 2000 - 1,
    }


tank = FunctionProblem(
    simulate,
    variables={
        "radius": Real(0.2, 1.5),
        "length": Real(0.5, 6),
        "wall_mm": Integer(2, 40),
        "metal": Choice(list(METALS)),
        "x_rayed": Binary(),
    },
    objectives=["cost", "volume"],
    maximize=[False, True],
    constraints=["overstress", "overweight"],
)

if __name__ == "__main__":
    usual = {"radius": 0.5, "length": 2, "wall_mm": 12, "metal": "steel", "x_rayed": False}
    result = optimize(tank, "nsga2", evaluations=4000, initial=[usual])
    print(result.to_frame().drop(columns="solution"))
    print("The best buy of at least 5 m3:", result.select(bounds="volume>=5").solution)
