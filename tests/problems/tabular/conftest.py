import numpy as np
import pandas as pd
import pytest

from moo_nas import start
from moo_nas.core.problem import Problem
from moo_nas.problems.tabular.rates import OBJECTIVES


@pytest.fixture(scope="session")
def patients():
    """Every kind of column, with names that would be code, a keyword or a LaTeX command if they were not quoted."""
    random, rows = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "a b": random.normal(50, 10, rows).round(1),
            "lambda": random.gamma(2, 1, rows).round(2),
            "x); import os": random.normal(size=rows).round(2),
            r"\input{50%}'\"": random.choice(["lima", "oslo", "it's"], rows),
            "smoker": random.random(rows) < 0.3,
            "seen": pd.Timestamp("2024-01-13") + pd.to_timedelta(random.integers(0, 300, rows), "D"),
        }
    )
    risk = (frame["a b"] - 50) / 10 + frame["lambda"] + frame["x); import os"] + 2 * (frame.iloc[:, 3] == "lima")
    frame["outcome"] = np.where(risk + frame.smoker + random.normal(0, 0.5, rows) > 4.7, "sick", "well")
    frame.loc[random.random(rows) < 0.1, "lambda"] = np.nan
    return frame


@pytest.fixture(scope="session")
def csv(patients, tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "patients.csv"
    patients.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def random_formulas():
    """New genomes of a representation, as formulas."""

    def draw(space, count, representation="tree", **settings):
        problem = Problem()
        problem.space, problem.objectives = space, OBJECTIVES
        return start(problem, "nsga2", representation, pop_size=count, settings=settings).ask()

    return draw
