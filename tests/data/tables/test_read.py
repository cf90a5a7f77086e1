import csv
import gzip
import itertools

import numpy as np
import pandas as pd
import pytest

from moo_nas.core.errors import UserError
from moo_nas.data.tables import options
from moo_nas.data.tables.formats import read_cells
from moo_nas.data.tables.kinds import interpret
from moo_nas.data.tables.labelled import load_labelled
from moo_nas.data.tables.options import TableOptions

SAVED = {
    "semicolons and decimal commas": {"sep": ";", "decimal": ","},
    "quoted decimal commas": {"decimal": ","},
    "tabs": {"sep": "\t"},
    "bars": {"sep": "|"},
    "all quoted": {"quoting": csv.QUOTE_ALL},
    "saved index": {"index": True},
    "saved index, as R does": {"index": True, "index_label": False},
    "day first": {"date_format": "%d/%m/%Y", "na_rep": "N/A"},
    "month names": {"date_format": "%b %d, %Y", "na_rep": "?"},
}
EDITED = {
    "clean": lambda lines, sep: lines,
    "byte-order mark": lambda lines, sep: ["\ufeff" + lines[0], *lines[1:]],
    "CRLF": lambda lines, sep: [line + "\r" for line in lines],
    "blank rows": lambda lines, sep: ["", *lines[:5], "", "  ", sep * 6, *lines[5:], "", ""],
    "title": lambda lines, sep: ["Clinic visits, 2024; draft", "", *lines],
    "padded title": lambda lines, sep: ["Clinic visits" + sep * 6, sep * 6, *lines],
    "notes": lambda lines, sep: ["# Exported: today", f"Source{sep}clinic", *lines, "# end"],
    "sep line": lambda lines, sep: [f"sep={sep}", *lines],
    "trailing separators": lambda lines, sep: [line + sep for line in lines],
    "padded cells": lambda lines, sep: [
        sep.join(f' "{cell} " ' if sep in cell else f" {cell} " for cell in row)
        for row in csv.reader(lines, delimiter=sep)
    ],
}


def read_table(path, options=None):
    table = read_cells(path, options)
    return interpret(table, options, table.find(*options.text) if options else ())


def same_table(one, other):
    pd.testing.assert_frame_equal(one.frame, other.frame, check_dtype=False, check_exact=True)
    assert one.fingerprint == other.fingerprint


@pytest.mark.parametrize(("saved", "edited"), list(itertools.product(SAVED, EDITED)))
def test_the_same_table_however_it_is_saved(patients, write, saved, edited):
    clean = load_labelled(write(patients.to_csv(index=False)))
    lines = patients.to_csv(**{"index": False} | SAVED[saved]).splitlines()
    same_table(load_labelled(write("\n".join(EDITED[edited](lines, SAVED[saved].get("sep", ","))))), clean)


def test_values_and_types_are_exact(patients, write):
    frame = read_table(write(patients.to_csv(index=False)))
    assert [dtype.kind for dtype in frame.dtypes] == list("fffObMO")
    for name in patients:
        pd.testing.assert_series_equal(frame[name].astype(patients[name].dtype), patients[name], check_exact=True)


def test_a_cell_may_hold_quotes_and_lines(patients, write):
    patients = patients.replace("Lima", 'a "b"\nc')
    assert read_table(write(patients.to_csv(index=False)))["city"].tolist() == patients["city"].tolist()


def test_other_containers(patients, write, tmp_path):
    patients["balance"] = patients["balance"].round(3)
    text = patients.to_csv(index=False)
    clean = load_labelled(write(text))
    patients.set_axis(np.arange(40)[::-1] * 3).to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"Read me": ["notes"]}).to_excel(book, sheet_name="notes")
        patients.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    header, *rows = text.splitlines()
    for file in (
        tmp_path / "table.parquet",
        (tmp_path / "table.xlsx").rename(tmp_path / "TABLE.XLSX"),
        write(text.encode("utf-16"), "wide.csv"),
        write(gzip.compress(text.encode()), "table.csv.gz"),
        write(text.replace("\n", "\r"), "mac.csv"),
        write("\n".join([header, *rows[:9], header, *rows[9:]]), "joined.csv"),
        write(text + "Total,1,2,,,,\n", "totals.csv"),
        write("\n".join([header, *(row + "," for row in rows)]), "trailing.csv"),
    ):
        same_table(load_labelled(file), clean)
    same_table(load_labelled(write(text.encode("cp1252")), TableOptions(encoding="cp1252")), clean)
    with pytest.raises(UserError, match="Did you mean 'data'"):
        read_table(tmp_path / "TABLE.XLSX", TableOptions(sheet="dat"))


ARFF = """% A comment
@RELATION weather
@ATTRIBUTE 'wind speed' REAL
@ATTRIBUTE grade {1, 2, 3}
@ATTRIBUTE day DATE "yyyy-MM-dd"
@ATTRIBUTE note string
@ATTRIBUTE play {yes, no}
@DATA
1.5,1,2024-01-02,'a, b',yes
?,2,2024-01-03,c,no
2.5,3,?,c,no
3.5,1,2024-01-05,c,yes
"""
KEEL = """@relation glass
@attribute RI real[1.5, 3.5]
@attribute Count integer [0,9]
@attribute Class{positive,negative}
@attribute Sex {M, F}
@inputs RI, Count, Sex
@outputs Class
@data
1.5, 1, positive, M
<null>, 2, negative , F
2.5, 2, negative, F
3.5,9,positive,M
"""


def test_arff(write):
    table = load_labelled(write(ARFF, "weather.arff"))
    assert (table.target, table.positive.tolist()) == ("play", [True, False, False, True])
    assert [dtype.kind for dtype in table.frame.dtypes] == list("fOMO")
    assert table.frame.iloc[0].tolist() == [1.5, "1", pd.Timestamp("2024-01-02"), "a, b"]


def test_sparse_arff(write):
    text = "@relation r\n@attribute a numeric\n@attribute b {x,y}\n@data\n{0 2}\n{1 y}\n"
    assert read_table(write(text, "sparse.arff")).to_dict("list") == {"a": [2, 0], "b": ["x", "y"]}


def test_keel(write):
    table = load_labelled(write(KEEL, "glass.dat"))
    assert (table.target, table.classes) == ("Class", ("negative", "positive"))
    assert table.frame.fillna({"RI": 0}).to_dict("list") == {
        "RI": [1.5, 0, 2.5, 3.5],
        "Count": [1, 2, 2, 9],
        "Sex": list("MFFM"),
    }


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1.5,2,a\n2.5,3,b\n3.5,4,a\n", ["column1", "column2", "column3"]),
        ("0,1,2\n2.5,3,1\n3.5,4,0\n", ["0", "1", "2"]),
        ("2019,2020,label\n" + "1,2,a\n3,4,b\n" * 3, ["2019", "2020", "label"]),
        ("  a    b\n  1  2.5\n 10  3.5\n", ["a", "b"]),
        ("About colours\nname,shade\nred,dark\nblue,light\n", ["name", "shade"]),
        ("Who,Values,\nname,a,b\nx,1,2\ny,3,4\n", ["name", "a", "b"]),
        ('"dose\n(mg)",a\n1,5\n2,6\n', ["dose (mg)", "a"]),
        ("#,a\n1,5\n2,6\n", ["#", "a"]),
        ("a,b,c\n1,,x\n", ["a", "b", "c"]),
        ("a,b,c,d\n1,,,\n", ["a", "b", "c", "d"]),
        ("dose in mg\n1.5\n2.5\n", ["dose in mg"]),
        ("a,tags\n1,x;y\n2,y;z\n", ["a", "tags"]),
        (",A,B\niris,0.5,0.6\nwine,0.7,0.8\n", ["Unnamed: 0", "A", "B"]),
    ],
)
def test_headers(write, text, columns):
    assert list(read_table(write(text))) == columns


@pytest.mark.parametrize(
    ("text", "given", "values"),
    [
        ("a;b\n1.234,5;1\n2;2", {}, [1234.5, 2]),
        ("a;b\n1\u00a0234,5;1\n\u22122;2", {}, [1234.5, -2]),
        ('a,b\n"1,234.5",1\n1e3,2', {}, [1234.5, 1000]),
        ("a,b\n1.234,1\n2,2", {}, [1.234, 2]),
        ("a;b\n1.234;0,5\n2;2", {}, [1234, 2]),
        ("a;b\n1,234;1\n2,500;2", {}, [1.234, 2.5]),
        ('a,b\n"1,234",0.5\n2,2', {}, [1234, 2]),
        ("a;b\n1.234;1\n2;2", {"decimal": "comma"}, [1234, 2]),
        ("a,b\n$5,1\n-$2.5,2", {}, [5, -2.5]),
        ("a,b\n5 %,1\n2.5%,2", {}, [5, 2.5]),
        ("a,b\n007,1\n7,2", {"text": "A"}, ["007", "7"]),
        ("a,b\n01/02/2024,1", {"dates": "day-first"}, [pd.Timestamp("2024-02-01")]),
        ("a,b\n1/2/2024 1:30 PM,1", {"dates": "month-first"}, [pd.Timestamp("2024-01-02 13:30")]),
        ("a,b\n01.02.24,1", {}, [pd.Timestamp("2024-02-01")]),
        ("a,b\n2024-01-01T05:30+05:30,1\n2024-01-01,2", {}, [pd.Timestamp("2024-01-01")] * 2),
        ("a,b\nYes,1\nno,2", {}, [True, False]),
        ("a,b\n" + "1,1\n2,1\n3,1\n4,1\n5more,1\n" * 2, {}, ["1", "2", "3", "4", "5more"] * 2),
    ],
)
def test_cells(write, text, given, values):
    assert read_table(write(text), TableOptions(**given))["a"].tolist() == values


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("\n \n\n", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "no rows"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "t.csv", "Line 4 .* 2 cells"),
        ("a,b\n1,2\n1,2\n4,5,6\n", "t.csv", "Line 4 .* 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "t.csv", "Line 3 .* opens a quote"),
        ('a,b\n1,x\n2,"y\n' + "3,z\n" * 50_000, "t.csv", "Line 3 .* opens a quote"),
        ("a;b\n1.234;1\n2;2", "t.csv", "'1.234' .* decimals or thousands"),
        ('a,b\n"1,234",1\n2,2', "t.csv", "decimals or thousands"),
        ("a;b\n1,5;1\n2,5;1\n2.5;2", "t.csv", "'2.5' in data row 3"),
        ("a,b\n1.5,1\n2.5,1\n3.5,1\nabout 4,2", "t.csv", "'about 4' in data row 4"),
        ("a,b\n1.5 kg,1\n2 g,1\n", "t.csv", "not a plain number"),
        ("a,b\n$1.5,1\n€2,1\n", "t.csv", "'€2'"),
        ("a,b\ninf,1\n2,1\n", "t.csv", "infinity"),
        ("a,b\n01/01/2024,1\n01/02/2024,1", "t.csv", "'01/02/2024' .* day or the month"),
        ("a,b\n13/01/2024,1\n14/01/2024,1\n01/13/2024,1", "t.csv", "'01/13/2024' .* not a date"),
        ("a,b\né,1\n".encode("cp1252"), "t.csv", "not UTF-8"),
        (b"a,b\n" + b"e,1\n" * 9000 + b"\xe9,1\n", "t.csv", "not UTF-8"),
        ("a,b\n1,2\n", "t.parquet", "damaged"),
        ("a,b\n1,2\n", "t.xlsx", "damaged"),
        (ARFF + "1,2\n", "t.arff", "Line 13"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_read_names_the_cause(write, content, name, message):
    with pytest.raises(UserError, match=message) as error:
        read_table(write(content, name))
    assert str(error.value).count("\n") <= 1


def test_limits(write, monkeypatch):
    with pytest.raises(UserError, match="the limit is 25,000"):
        read_table(write("1," * 25_000 + "1\n"))
    monkeypatch.setattr(options, "MAX_CELLS", 10)
    for text in ("1,2\n" * 6, "1 2\n" * 6):
        with pytest.raises(UserError, match="limit of 10 cells"):
            read_table(write(text))
    monkeypatch.setattr(options, "MAX_BYTES", 3)
    with pytest.raises(UserError, match="limit for this format"):
        read_table(write("1,2\n"))


def test_single_quotes(write):
    frame = read_table(write("'low','1','yes'\n'mid','2','no'\n'high','3','no'\n" * 8))
    assert (len(frame), frame.iloc[0].tolist()) == (24, ["low", 1, True])


def test_apostrophes_are_no_quotes(write):
    names = ["O'Brien", "'t Hooft", "D'Arcy", "Jones'", "['a']", "Lee"]
    assert read_table(write("name,x\n" + "".join(f"{name},1\n" for name in names)))["name"].tolist() == names


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_the_header_of_numpys_savetxt(tmp_path, delimiter):
    values = np.random.default_rng(0).random((5, 3))
    np.savetxt(tmp_path / "t.txt", values, delimiter=delimiter, header="Made today\n" + delimiter.join("uvy"))
    frame = read_table(tmp_path / "t.txt")
    assert (list(frame), frame.to_numpy().tolist()) == (["u", "v", "y"], values.tolist())


def test_a_repeated_name_is_numbered(write):
    assert read_table(write("score,age,score\n1,2,3\n")).to_dict("list") == {"score": [1], "age": [2], "score.1": [3]}


@pytest.mark.parametrize(
    "notes", [[["Source: the clinic"]], [[], ["Notes"], ["1", "weights are in kg"]], [["Total", 1, 2], [], ["By Ann"]]]
)
def test_notes_under_a_table_are_left_out(patients, write, tmp_path, notes):
    patients["balance"] = patients["balance"].round(3)
    sheet = pd.concat(
        [patients.astype(object), pd.DataFrame([dict(zip(patients, row, strict=False)) for row in notes])]
    )
    sheet.to_excel(tmp_path / "notes.xlsx", index=False)
    clean = load_labelled(write(patients.to_csv(index=False)))
    same_table(load_labelled(tmp_path / "notes.xlsx"), clean)
    same_table(load_labelled(write(sheet.to_csv(index=False))), clean)


@pytest.mark.parametrize("time", ["", " %H:%M", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"])
@pytest.mark.parametrize("year", ["%Y", "%y"])
@pytest.mark.parametrize(
    "day", ["%Y/%m/%d", "%Y-%m-%d", "%d/%m/{}", "%m-%d-{}", "%d.%m.{}", "%d-%b-{}", "%d %B {}", "%b %d, {}", "%B %d {}"]
)
def test_dates_however_they_are_written(write, day, year, time):
    moments = pd.date_range("2021-05-05", periods=30, freq="9001min" if time else "6D")
    text = pd.DataFrame({"a": moments, "b": 1}).to_csv(index=False, date_format=day.format(year) + time)
    assert read_table(write(text))["a"].tolist() == moments.tolist()
