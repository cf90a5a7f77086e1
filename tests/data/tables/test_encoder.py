import json
import runpy

import numpy as np
import pandas as pd
import pytest

from moo_nas.core.errors import UserError
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.formats import read_cells
from moo_nas.data.tables.kinds import interpret


@pytest.fixture
def encode(write):
    """The exported function, from its source alone."""
    assert "moo_nas" not in Encoder.source()
    return runpy.run_path(str(write(Encoder.source(), "exported.py")))["encode"]


def test_each_kind_of_column():
    frame = pd.DataFrame(
        {
            "dose": [1.0, None, 3.0, 8.0],
            "sex": ["F", "m", " M", "m"],
            "city": ["a", "b", None, "a"],
            "smoker": ["yes", "no", "no", "no"],
            "seen": ["1970-01-02 06:00", "1970-02-01", "1970-02-01", "1970-02-01"],
            "note": "same",
        }
    )
    encoder = Encoder.fit(frame)
    assert dict(zip(encoder.names, encoder.transform(frame).T.tolist(), strict=True)) == {
        "dose": [1, 3, 3, 8],
        "dose is missing": [0, 1, 0, 0],
        "sex=f": [1, 0, 0, 0],
        "city is missing": [0, 0, 1, 0],
        "city=a": [1, 0, 0, 1],
        "city=b": [0, 1, 0, 0],
        "smoker": [1, 0, 0, 0],
        "seen (month)": [1, 2, 2, 2],
        "seen (weekday)": [4, 6, 6, 6],
        "seen (hour)": [6, 0, 0, 0],
    }
    assert Encoder.fit(frame[["seen"]], trends=["seen"]).transform(frame)[:, 0].tolist() == [1.25, 31, 31, 31]


def test_only_the_training_rows_are_learnt_from():
    frame = pd.DataFrame({"a": [1, 2, 3, 1000, 1000, None], "b": pd.Categorical(list("xyzwww"))})
    encoder = Encoder.fit(frame, np.arange(3))
    assert encoder == Encoder.fit(frame[:3])
    assert encoder.transform(frame, np.array([5])).tolist() == [[2, 0, 0, 0]]


def test_arrays_go_by_position():
    array = np.array([[1.0, 5], [2, 5], [np.nan, 5]])
    encoder = Encoder.fit(array[:2])
    assert encoder.names == ["x0", "x1"]
    assert encoder.transform(array).tolist() == [[1, 5], [2, 5], [2, 5]]
    assert encoder.transform(pd.DataFrame(array)).flags.f_contiguous
    with pytest.raises(UserError, match="takes 2"):
        encoder.transform(array[:, :1])


def test_frames_go_by_name(patients):
    encoder = Encoder.fit(patients)
    changed = patients.iloc[:, ::-1].rename(columns={"age": "AGE "}).assign(extra=1)
    assert np.array_equal(encoder.transform(changed), encoder.transform(patients))
    with pytest.raises(UserError, match="no column 'weight'"):
        encoder.transform(patients.drop(columns="weight"))
    with pytest.raises(UserError, match="'age' holds 'old'"):
        encoder.transform(patients.assign(age="old"))
    with pytest.raises(UserError, match="infinity"):
        encoder.transform(patients.assign(age=np.inf))


def test_every_route_gives_the_same_features(patients, write, encode):
    patients["seen"] += pd.to_timedelta(np.arange(40) * 1234, "s")
    patients.loc[3, ["seen", "city"]] = None
    patients["code"] = ["1", "2", "x", "007"] * 10
    file = write(patients.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M:%S"))
    encoder = Encoder.fit(interpret(read_cells(file)))
    saved = json.loads(json.dumps(encoder.to_data(), allow_nan=False))
    expected = encoder.transform(patients)
    zoned = patients.assign(seen=patients["seen"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    raw = pd.read_csv(file, sep=";", dtype=str)
    for table in (patients, zoned, patients.convert_dtypes(), encoder.read(file), raw, raw.to_numpy()):
        assert np.array_equal(Encoder.from_data(saved).transform(table), expected)
        assert np.array_equal(encode(saved, table), expected)
    assert np.array_equal(encode(saved, raw.to_dict("list")), expected)
    assert np.array_equal(Encoder.fit(patients.convert_dtypes()).transform(patients), expected)


def test_each_row_alone_reads_as_it_did_in_the_table(patients, write):
    patients["code"] = ["1", "2", "x", "007", "yes"] * 8
    patients["balance"] = patients["balance"].abs().round(-1) / 1000 + 1.001
    text = patients.to_csv(index=False, sep=";", decimal=",", date_format="%m/%d/%Y", float_format="%.3f")
    frame = interpret(read_cells(write(text)))
    encoder = Encoder.fit(frame)
    header, *lines = text.splitlines()
    alone = [encoder.transform(encoder.read(write(f"{header}\n{line}"))) for line in lines]
    assert np.array_equal(np.concatenate(alone), encoder.transform(frame))
    with pytest.raises(UserError, match=r"table\.csv: The table has no column 'age'"):
        encoder.read(write(text.replace("age", "years")))


def test_many_categories_are_bounded_and_names_stay_distinct(caplog):
    frame = pd.DataFrame({"a": [f"v{number % 50}" for number in range(200)], "a=v0": 1.0})
    names = Encoder.fit(frame).names
    assert len(set(names)) == len(names) == 21
    assert names[-1] == "a=v0"
    assert "text with 50 values" in caplog.text


@pytest.mark.parametrize("change", [{"take": "sum"}, {"fill": "x"}, {"fill": np.nan}, {"column": "b"}, {"format": "["}])
def test_damaged_data_is_refused(change):
    data = Encoder.fit(np.eye(2)).to_data()
    data["features"][0] |= change
    with pytest.raises(UserError, match="damaged"):
        Encoder.from_data(data)
