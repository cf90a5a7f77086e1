import numpy as np
import pandas as pd
import pytest

from moo_nas.core.errors import UserError
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.labelled import load_labelled
from moo_nas.data.tables.options import TableOptions
from moo_nas.data.uci import load_task
from moo_nas.estimator.training import TrainingRows

FEATURES = ["age", "weight", "balance", "city", "smoker", "seen"]


@pytest.fixture
def load(patients, write):
    def load(columns=None, **options):
        return load_labelled(write(patients.assign(**columns or {}).to_csv(index=False)), TableOptions(**options))

    return load


def test_the_rarer_class_is_positive_and_announced(load, caplog):
    table = load(target="OUTCOME ")
    assert (table.classes, table.positive.sum(), list(table.frame), table.groups) == (
        ("well", "sick"),
        10,
        FEATURES,
        None,
    )
    assert "positive class is 'sick', the rarer (10 of 40 rows)" in caplog.text


@pytest.mark.parametrize(
    ("labels", "positive", "classes", "count"),
    [
        (["sick", "well", "well", "well"], "WELL", ("sick", "well"), 30),
        (["1.0", "0", "0.0", "1"], None, ("0", "1"), 20),
        (["+1", "-1", "-1", "-1"], "1.0", ("-1", "1"), 10),
        (["+", "-", "-", "-"], None, ("-", "+"), 10),
        (["None", "stroke", "None", "None"], None, ("None", "stroke"), 10),
        (["a", "b", "c", "c"], "a", ("not a", "a"), 10),
        ([True, False, False, False], "true", ("False", "True"), 10),
    ],
)
def test_labels(load, labels, positive, classes, count):
    table = load({"outcome": labels * 10}, positive=positive)
    assert (table.classes, table.positive.sum(), table.size) == (classes, count, 40)


def test_rows_without_a_label_are_left_out(load, patients, caplog):
    table = load({"outcome": ["a", "b", "", "?", "b"] * 8})
    assert table.frame["age"].tolist()[:3] == patients["age"][[0, 1, 4]].tolist()
    assert "Left out 16 of 40 rows" in caplog.text


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"outcome": "well"}, {}, "only one class, 'well'"),
        ({"outcome": ""}, {}, "no labels"),
        ({"outcome": ["sick"] + ["well"] * 39}, {}, "Only one row .* 'sick'"),
        ({"outcome": ["sick"] + ["well"] * 39}, {"positive": "well"}, "Only one row .* other than 'well'"),
        ({"outcome": ["Yes", "yes", "no", "no"] * 10}, {}, "'Yes' and 'yes' .* letter case"),
        ({}, {"target": "balance", "task": "classification"}, "continuous"),
        ({}, {"target": "age", "task": "classification"}, "continuous"),
        ({"outcome": [4, 9, 9, 14] * 10}, {}, "3 classes .*\n.*--positive"),
        ({"outcome": ["yes", "yes", "no", "no", "unknown"] * 8}, {}, "unknown: 8.*\n.*--positive"),
        ({}, {"target": "outcom"}, "Did you mean 'outcome'"),
        ({}, {"positive": "sic"}, "Did you mean 'sick'"),
        ({"label": 1}, {}, "with --target"),
        ({}, {"groups": "outcome"}, "cannot also be"),
        ({}, {"ignore": FEATURES}, "no column to learn from"),
    ],
)
def test_messages(load, columns, options, message):
    with pytest.raises(UserError, match=message):
        load(columns, **options)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(40) + 1),
        ("record", np.random.default_rng(0).permutation(40)),
        ("PassengerId", np.arange(40) ** 2),
        ("id", [*range(39), "39b"]),
        ("Unnamed: 0", np.arange(40) % 20),
        ("name", [f"person {chr(200 + number)} {number}" for number in range(40)]),
    ],
)
def test_ids_are_not_features(load, name, values):
    assert list(load({name: values}).frame) == FEATURES
    assert name in load({name: values}, keep=name, text=name).frame


def test_measurements_are_not_taken_for_ids(load):
    columns = {"acid": np.arange(40) ** 2, "time": np.arange(40) / 7, "id_ratio": np.arange(40) / 7}
    columns |= {"shop_id": np.arange(40) % 3, "patient_age": np.arange(40) // 2}
    assert list(load(columns).frame) == [*FEATURES, *columns]


def test_groups(load):
    patient = {"patient_id": np.arange(40) // 4 + 10**17}
    assert load(patient).groups.tolist() == (np.arange(40) // 4).tolist()
    assert list(load(patient).frame) == FEATURES
    assert load(patient, groups="off").groups is None
    ward = load({"ward": ["A", "a", "b", "", ""] * 8}, groups="ward")
    assert len(set(ward.groups)) == 2 + 16
    assert list(ward.frame) == FEATURES


def test_an_ignored_column_is_not_even_parsed(load):
    assert list(load({"born": "01/02/2000"}, ignore="born").frame) == FEATURES


@pytest.mark.parametrize(
    ("task", "file", "options"),
    [
        ("glass", "glass.data", {"target": "column11", "positive": "1"}),
        ("yeast2", "yeast.data", {"target": "column10", "positive": "ME3"}),
        ("parkinsons", "parkinsons.data", {"target": "status"}),
        ("climate", "pop_failures.dat", {"ignore": "Study,Run"}),
    ],
)
def test_real_files_equal_their_tasks(shared, task, file, options):
    path = shared / "data" / "uci" / file
    table, known = load_labelled(path, TableOptions(**options)), load_task(task, path)
    assert np.array_equal(table.frame, known.features)
    assert np.array_equal(table.positive, known.positive)


@pytest.mark.parametrize("count", [21, 26])
def test_many_classes_are_classes(write, count):
    file = write("x,class\n" + "".join(f"{row / 7},{chr(65 + row % count)}\n" for row in range(4 * count)))
    with pytest.raises(UserError, match=f"has {count} classes"):
        load_labelled(file)
    assert load_labelled(file, TableOptions(positive="q")).positive.sum() == 4
    assert load_labelled(file, TableOptions(rules=1)).classes[1] == chr(64 + count)


def test_what_a_format_declares_wins(write):
    rows = zip(["none", "?", "half", "full"] * 6, ["bad", "bAd", "bid"] * 8, strict=True)
    head = (
        "@relation r\n@attribute f numeric\n@attribute cover {none,half,full}\n@attribute class {bad,bAd,bid}\n@data\n"
    )
    file = write(head + "".join(f"{at / 7},{cover},{label}\n" for at, (cover, label) in enumerate(rows)), "t.arff")
    for start, label in enumerate(["bad", "bAd", "bid"]):
        table = load_labelled(file, TableOptions(positive=label))
        assert np.flatnonzero(table.positive).tolist() == list(range(start, 24, 3))
    assert table.frame["cover"].isna().sum() == 6
    encoder = Encoder.fit(table.frame)
    for frame in (table.frame, encoder.read(file), encoder.read(write(table.frame.to_csv(index=False)))):
        totals = dict(zip(encoder.names, encoder.transform(frame).sum(axis=0), strict=True))
        assert (totals["cover=none"], totals["cover is missing"]) == (6, 6)


def test_a_number_such_as_20240131_is_a_date(patients, write):
    patients.loc[3, "seen"] = None
    clean = load_labelled(write(patients.to_csv(index=False)))
    file = write(patients.to_csv(index=False, date_format="%Y%m%d"))
    assert load_labelled(file).fingerprint == clean.fingerprint
    assert load_labelled(file, TableOptions(rules=1)).frame["seen"].dtype == float
    encoder = Encoder.fit(load_labelled(file).frame)
    assert (encoder.transform(encoder.read(file)) == encoder.transform(clean.frame)).all()
    frame = pd.read_csv(file, float_precision="round_trip")
    fitted = TrainingRows.of(frame, frame.pop("outcome"), None, None, ()).encoder
    assert fitted.names == encoder.names
    assert (fitted.transform(frame) == encoder.transform(clean.frame)).all()
