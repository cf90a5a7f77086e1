import numpy as np
import pandas as pd
import pytest

from moo_nas.data.tables.encoder import Encoder
from moo_nas.formulas.ranges import ranges_of, warn_if_unlike


def table(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "creatinine": random.lognormal(0, 0.45, rows),
            "height": random.normal(170, 9, rows).round(),
            "lactate": np.where(random.random(rows) < 0.15, np.nan, random.gamma(2, 1, rows)),
            "smoker": random.random(rows) < 0.15,
            "ward": random.choice(["icu", "cardio", "general"], rows),
        }
    )


def warned(caplog, new, rows=300):
    caplog.clear()
    encoder = Encoder.fit(training := table(rows, 0))
    warn_if_unlike(ranges_of(encoder, training), encoder, new)
    return [message.split("'")[1] for message in caplog.messages]


@pytest.mark.parametrize("trained", [40, 600])
@pytest.mark.parametrize("rows", [1, 30, 20_000])
def test_rows_like_the_training_rows_pass_in_silence(caplog, trained, rows):
    assert not any(warned(caplog, table(rows, seed), trained) for seed in (1, 2, 3))


@pytest.mark.parametrize(
    ("column", "change", "rows"),
    [
        ("creatinine", lambda cells: cells * 88.4, 1),
        ("creatinine", lambda cells: cells / 88.4, 1),
        ("creatinine", lambda cells: cells * 2, 200),
        ("creatinine", lambda cells: cells.where(cells.index != 7, 9999), 5000),
        ("height", lambda cells: cells / 100, 1),
        ("height", lambda cells: cells.where(cells.index % 10 > 0, cells / 2.54), 200),
        ("lactate", lambda cells: cells * np.nan, 30),
        ("smoker", lambda cells: cells + 1, 500),
        ("ward", lambda cells: cells.replace("icu", "intensive care"), 30),
    ],
)
def test_a_changed_column_is_named(caplog, column, change, rows):
    new = table(rows, 1)
    assert warned(caplog, new.assign(**{column: change(new[column])})) == [column]
