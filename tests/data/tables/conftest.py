import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def patients():
    random, rows = np.random.default_rng(0), 40
    return pd.DataFrame(
        {
            "age": random.integers(20, 90, rows),
            "weight": np.where(np.arange(rows) % 9 == 4, np.nan, random.normal(70, 9, rows).round(1)),
            "balance": random.normal(0, 3000, rows),
            "city": random.choice(["São Paulo", "Paris, TX", "Lima"], rows),
            "smoker": random.random(rows) < 0.5,
            "seen": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 400, rows), "D"),
            "outcome": np.where(np.arange(rows) % 4 == 1, "sick", "well"),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
