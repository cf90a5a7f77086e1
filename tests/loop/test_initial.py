"""The tables that a run or a study writes give the same solutions back as `initial`."""

import math
import operator
import zlib

import pandas as pd
import pytest

from moo_nas import (
    Choice,
    FunctionProblem,
    Integer,
    Permutation,
    ProgramProblem,
    Real,
    UserError,
    get_problem,
    optimize,
)
from moo_nas.core.spaces import Box
from moo_nas.loop.solutions import solutions_in
from moo_nas.output.spreadsheet import write_rows
from moo_nas.variables.space import Variables

SPACE = Variables(
    {
        "cost": Real(0, 1),
        "selected": Integer(0, 9),
        "=x": Choice(["=SUM(A1)", "-O2", "007", "none", "NA"]),
        "mode": Choice([None, "", "None", 1, "1", True, (1, 2), " a"]),
        "a": Integer(1, 3),
        "A": Integer(4, 6),
    }
)


def scattered(design):
    share = zlib.crc32(str(design).encode()) / 2**32
    return share, 1 - share


@pytest.fixture(scope="module")
def result():
    problem = FunctionProblem(scattered, variables=SPACE, objectives=["cost", "rest"])
    return optimize(problem, "nsga2", pop_size=50, evaluations=50)


def texts(given, space=SPACE):
    return list(map(space.show, solutions_in(given, space)))


def saved(frame, folder):
    with (folder / "fronts.csv").open("w") as file:
        write_rows(file, [frame.columns, *frame.itertuples(index=False)])
    return folder / "fronts.csv"


def test_a_variable_is_not_taken_from_another_column_of_its_name(result):
    assert texts(result.to_frame()) == result.texts
    assert sorted(texts(result.log)) == sorted(result.texts)


def test_a_file_gives_every_option_back(result, tmp_path):
    assert texts(saved(result.to_frame(), tmp_path)) == texts(str(tmp_path / "fronts.csv")) == result.texts


def test_an_edited_cell_counts_even_if_another_column_is_lost(result, tmp_path):
    edited = result.to_frame().query("solution.str.contains('True')").assign(a=2, mode="None", **{"=x": "none"})
    designs = solutions_in(saved(edited, tmp_path), SPACE)
    assert {(each["a"], each["mode"], each["=x"]) for each in designs} == {(2, "None", "none")}
    assert {each["a"] for each in solutions_in(edited.drop(columns="A"), SPACE)} == {2}
    with pytest.raises(UserError, match="lacks a"):
        texts(edited.drop(columns=["a", "solution"]))


def test_parts_of_a_result_are_taken(result):
    frame = result.to_frame()
    assert texts(result.select()) == texts([result.select()]) == [result.select().text]
    assert texts(frame.iloc[3]) == result.texts[3:4]
    assert texts(frame["solution"]) == texts(frame[["solution"]]) == texts(iter(result.solutions)) == result.texts


def test_a_program_that_starts_with_a_minus_comes_back(tmp_path):
    space = ProgramProblem(functions=[operator.mul], inputs=["x"], constants=[-2.5]).space
    assert texts(saved(pd.DataFrame({"solution": ["-2.5 * x"]}), tmp_path), space) == ["-2.5 * x"]


def test_an_order_of_functions_comes_back_from_its_text():
    space = Variables({"steps": Permutation([math.sin, math.cos])})
    assert solutions_in("{'steps': ['cos', 'sin']}", space) == [{"steps": [math.cos, math.sin]}]


@pytest.mark.parametrize("space", [Box([(0, 2 / 3)]), Variables({"x0": Real(0, 2 / 3)})])
def test_an_end_that_a_spreadsheet_rounded_is_that_end(space):
    assert str(2 / 3) in texts([[0.666666667]], space)[0]
    with pytest.raises(UserError, match="outside"):
        texts([[0.66667]], space)


def test_a_fitness_named_as_the_problem_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("def simulate(design):\n    return 1, 2\n")
    with pytest.raises(UserError, match="Name a FunctionProblem"):
        get_problem(f"{tmp_path}/mine.py:simulate")
