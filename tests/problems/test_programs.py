import functools
import math
import operator
import pickle
from typing import TypeVar

import numpy as np
import pandas as pd
import pytest

from moo_nas import Constant, Ephemeral, Function, ProgramProblem, UserError, optimize

T = TypeVar("T")
ROWS = np.random.default_rng(0).normal(size=(12, 2))
SMALL = {"pop_size": 30, "evaluations": 300}


def median(a, b, c):
    return sorted([a, b, c])[1]


def error(program):
    return float(np.abs(program.outputs - ROWS.prod(axis=1)).mean()), len(program)


def untyped(fitness=error, **others):
    parts = {
        "functions": [operator.add, operator.mul, math.sin, median],
        "inputs": ["a", "b"],
        "constants": [1, Constant(math.pi, name="pi"), Ephemeral(lambda random: random.uniform(-1, 1))],
        "rows": ROWS,
    }
    return ProgramProblem(fitness, **parts | others)


def exactly(value, *kinds):
    assert type(value) in kinds
    return value


def choose(condition: bool, a: T, b: T) -> T:
    return a if exactly(condition, bool) else b


def above(a: float, b: "float") -> bool:
    return exactly(a, float, int) > exactly(b, float, int)


def pick(values: tuple, index: int) -> float:
    return values[exactly(index, int) % len(exactly(values, tuple))]


def pair(a: float, b: float) -> tuple:
    return exactly(a, float, int), exactly(b, float, int)


def typed():
    """No leaf is a bool or a tuple, and each function refuses a wrong type."""
    return ProgramProblem(
        lambda program: (sum(exactly(program(*row), bool) != (row[0] > 1) for row in ROWS.tolist()), len(program)),
        functions=[choose, above, pick, pair, Function(operator.and_, [bool, bool], bool)],
        inputs={"a": float, "b": float},
        constants=[0.5, Ephemeral(lambda random: int(random.integers(3)))],
        returns=bool,
    )


def by_python(program, a, b):
    """Its value, by a walk of its own."""
    known = {"add": operator.add, "mul": operator.mul, "sin": math.sin, "median": median}

    def visit(operation, inputs, values):
        leaves = {"x": lambda: (a, b)[int(values[0])], "const": lambda: values[0], "pi": lambda: math.pi}
        return (known | leaves)[operation.name](*inputs)

    return program.fold(visit)


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
def test_calls_outputs_and_text_agree(representation):
    seen = []
    problem = untyped(lambda program: seen.append(program) or error(program))
    result = optimize(problem, "nsga2", representation, **SMALL)
    assert len(seen) > 100
    for program in seen:
        wanted = [by_python(problem.space.parse(str(program)), *row) for row in ROWS.tolist()]
        assert program.outputs.tolist() == [program(*row) for row in ROWS.tolist()] == wanted
    best = pickle.loads(pickle.dumps(untyped().space.parse(result.texts[0])))  # noqa: S301
    assert best(b=2.0, a=3.0) == best(3.0, b=2.0) == result.solutions[0](3.0, 2.0)


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
def test_no_program_breaks_a_type(representation):
    problem = typed()
    result = optimize(problem, "nsga2", representation, pop_size=50, evaluations=1000)
    assert [reason for reason in result.failure_reasons if "Error" in reason] == []
    assert result.failures <= 300 * (representation == "ge")
    texts = result.log["solution"].dropna()
    assert texts.nunique() > 200
    assert all(name in " ".join(texts) for name in ("choose_bool", "choose_tuple", "pick", "and_"))
    again = optimize(problem, "nsga2", representation, initial=result.texts, evaluations=len(result.texts))
    assert again.F.tolist() == result.F.tolist()


def test_text_of_the_wrong_type_is_refused():
    for text, part in (("pair(a, b)", "bool"), ("above(pick(pair(a, b), 0.5), a)", "0.5 is not of the type int")):
        with pytest.raises(UserError, match=part):
            optimize(typed(), initial=[text])


def test_whole_columns_give_what_rows_do():
    frame = pd.DataFrame({"b": ROWS[:, 1], "other": 0, "a": ROWS[:, 0]})
    columns = untyped(functions=[np.add, np.multiply, np.where], rows=frame, vectorized=True).space
    assert columns.parse("where(a, a * b, 1) + 2").outputs.tolist() == (ROWS.prod(axis=1) + 2).tolist()
    assert columns.parse("pi").outputs.tolist() == [math.pi] * len(ROWS)


def test_shared_parts_are_computed_once():
    calls = []
    space = untyped(functions={"f": lambda a: calls.append(a) or -a, "add": operator.add}).space
    assert space.parse("add(f(a), f(a))").outputs.tolist() == (-2 * ROWS[:, 0]).tolist()
    assert space.parse("add(b, f(a))").outputs.tolist() == (ROWS[:, 1] - ROWS[:, 0]).tolist()
    assert len(calls) == len(ROWS)


def test_constants_keep_their_kind():
    def step():
        return "step"

    constants = [2, 0.5, True, "left", step, 2**60 + 1]
    space = ProgramProblem(functions={"both": lambda a, b: (a, b), "now": step}, constants=constants).space
    program = space.parse(f"both(both(2, 0.5), both(both(True, `'left'`), both(step, both(now, `{2**60 + 1}`))))")
    assert repr(program()) == repr(((2, 0.5), ((True, "left"), (step, ("step", 2**60 + 1)))))


def test_workers_checkpoints_and_semantics_change_nothing(tmp_path):
    whole = optimize(untyped(), "nsga2+sdo", **SMALL)
    optimize(untyped(), "nsga2+sdo", pop_size=30, evaluations=100, checkpoint=tmp_path / "run", isolate=True)
    assert optimize(untyped(), "nsga2+sdo", **SMALL, checkpoint=tmp_path / "run").texts == whole.texts

    def other(a, b, c):
        return a

    edited = [operator.add, operator.mul, math.sin, Function(other, name="median")]
    for change in ({"rows": ROWS + 1}, {"constants": [2]}, {"functions": edited}):
        with pytest.raises(UserError):
            optimize(untyped(**change), "nsga2+sdo", **SMALL, checkpoint=tmp_path / "run")


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ({"functions": [lambda a: a]}, "has no name"),
        ({"functions": [functools.partial(median, 1)]}, "has no name"),
        ({"functions": ["add"]}, "is not a function"),
        ({"functions": median}, "must be a list"),
        ({"functions": []}, "at least one function"),
        ({"functions": [math.log]}, r"Function\(log, 2\)"),
        ({"functions": [np.add, operator.add]}, "add is taken"),
        ({"inputs": 3}, "a row has 2 values"),
        ({"inputs": ["a", "a"]}, "a name of its own"),
        ({"rows": {"a": [1]}}, "no column b"),
        ({"rows": []}, "at least one row"),
        ({"constants": [lambda: 1]}, "Ephemeral"),
        ({"constants": [Ephemeral(lambda: 1)]}, "the generator that it is given"),
        ({"inputs": {"a": float, "b": float}}, "returns=float"),
        ({"returns": float}, "add needs a type"),
        ({"returns": float, "functions": [pick]}, "Nothing gives the type tuple"),
        ({"returns": bool, "functions": [above, pair]}, "No program can use pair"),
    ],
)
def test_mistakes_are_refused_at_once_with_the_fix(mistake, advice):
    with pytest.raises(UserError, match=advice):
        untyped(**mistake)


def test_a_call_with_a_whole_row_says_what_to_write():
    with pytest.raises(UserError, match=r"program\(\*row\)"):
        untyped().space.parse("a + b")(ROWS[0])


def test_sets_give_the_same_problem_in_every_process():
    def described(kind):
        return ProgramProblem(
            functions=kind([operator.add, operator.mul]), inputs=1, constants=kind("abcde")
        ).describe()

    assert described(set) == described(list)
    with pytest.raises(UserError, match="no order"):
        ProgramProblem(functions=[operator.add], inputs={"x", "y"})
