import json
import os
import random
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from moo_nas import (
    Algorithm,
    FunctionProblem,
    Plan,
    Problem,
    Scores,
    UserError,
    get_algorithm,
    get_problem,
    get_representation,
    optimize,
    registry,
    start,
)
from moo_nas.loop import checkpoint

LINE = FunctionProblem(lambda x: (x[0], 1 - x[0] + x[1]), bounds=[(0, 1)] * 2, objectives=2)


@pytest.mark.parametrize(
    ("name", "budget", "expected"),
    [
        ("nsga2", {"evaluations": 50}, 50),
        ("nsga2", {"evaluations": 7}, 7),
        ("paes", {"generations": 2}, 60),
        ("nsga2", {"steps": 3}, 60),
        ("moead", {"steps": 3}, 60),
        ("smsemoa", {"steps": 3}, 22),
        ("paes", {"steps": 3}, 3),
    ],
)
def test_budgets(name, budget, expected):
    assert optimize(LINE, name, pop_size=20, **budget).evaluations == expected


@pytest.mark.parametrize("seed", range(6))
def test_nan_fails_alone_in_any_order(seed):
    run = start(FunctionProblem(bounds=[(0, 1)]), "nsga2", pop_size=4, evaluations=4)
    assert np.array_equal(run.ask(), run.ask())
    run.tell(np.random.default_rng(seed).permutation([(np.nan, np.nan), (0, 1), (1, 0), (2, 2)]))
    assert (run.result().F.tolist(), run.result().failures, run.ask()) == ([[0, 1], [1, 0]], 1, [])


def test_huge_penalties_and_tiny_violations_keep_their_order():
    run = start(FunctionProblem(bounds=[(0, 1)]), "nsga2", pop_size=3, evaluations=3)
    run.ask()
    run.tell([(1e99, 1e99), (0, 0), (0, 0)], violation=[0, 1e-300, 5])
    assert run.result().F.tolist() == [[1e99, 1e99]]


def test_a_value_past_the_limit_fails_with_a_message(caplog):
    result = optimize(
        FunctionProblem(lambda x: (x[0], 1e200 if x[0] < 0.5 else -x[0]), bounds=[(0, 1)]), "nsga2", evaluations=200
    )
    assert result.F[:, 0].min() >= 0.5 and "beyond the limit of 1e+99" in caplog.text
    with pytest.raises(UserError, match=r"all failed.*beyond the limit"):
        optimize(FunctionProblem(lambda x: 1e200 * (1 + x), bounds=[(0, 1)] * 2))


def test_a_function_that_changes_its_argument_changes_no_solution():
    def careless(x):
        x *= 0.5
        return x

    result = optimize(
        FunctionProblem(careless, bounds=[(1, 2)] * 2, constraints=lambda x: 1 - x.min()), "nsga2", evaluations=300
    )
    assert np.array_equal(result.F * 2, result.solutions)


def test_vectorized_functions_and_workers_change_nothing():
    def rows(x):
        if (x[:, 1] > 0.95).any():
            raise ValueError("too high")
        return np.column_stack([x[:, 0], 1 - x[:, 0] + x[:, 1]])

    plain = FunctionProblem(lambda x: rows(x[None])[0], bounds=[(0, 1)] * 2)
    results = [
        optimize(plain, "nsga2", evaluations=400),
        optimize(plain, "nsga2", evaluations=400, workers=2),
        optimize(FunctionProblem(rows, bounds=[(0, 1)] * 2, vectorized=True), "nsga2", evaluations=400),
    ]
    assert results[0].failures > 0
    assert all((each.F.tolist(), each.failures) == (results[0].F.tolist(), results[0].failures) for each in results)


def test_an_expensive_front_holds_every_measured_candidate_and_no_prediction():
    class Predicting(FunctionProblem):
        expensive = True

        def evaluate(self, phenotypes, semantics=False):
            values = np.array([(x[0], 1 - x[0]) for x in phenotypes])
            measured.extend(values[::2].tolist())
            values[1::2] -= 5
            return Scores(values, measured=np.arange(len(values)) % 2 == 0)

    measured, problem = [], Predicting(bounds=[(0, 1)])
    assert (
        optimize(problem, "nsga2", pop_size=6, evaluations=1500, cache=False).F.tolist()
        == np.unique(measured, axis=0).tolist()
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: optimize("zdt1", popsize=5), "Did you mean 'pop_size'"),
        (lambda: get_algorithm("nsga2", popsize=5), "Did you mean 'pop_size'"),
        (lambda: start("zdt1", "moead", settings={"moead.neighbors": 5}), "Did you mean 'neighbours'"),
        (lambda: start("zdt1", settings={"moeda.theta": 5}), "Did you mean 'moead'"),
        (lambda: start("zdt1", "nsga4"), "Did you mean 'nsga2'"),
        (lambda: start("zdt9"), "Unknown problem"),
        (lambda: start("missing.csv"), "no file or folder missing.csv"),
        (lambda: start("pymoo:nothing"), "pymoo cannot build"),
        (lambda: start("zdt1", "nsga2", "tree"), "works with: real"),
        (lambda: start("zdt1", pop_size=10**7), "between 1 and 20,000"),
        (lambda: start("zdt1", pop_size=2.5), "whole number"),
        (lambda: start("dtlz2", "moead", pop_size=2), "at least 3"),
        (lambda: start("zdt1", "nsga2", evaluations=5, steps=5), "one budget"),
        (lambda: start("zdt1", preset="best"), "Unknown preset"),
        (lambda: start("zdt1", surrogate="kpls"), "trains nothing"),
        (lambda: start(get_problem("wine"), preset="paper"), "Pass preset='paper' to get_problem"),
        (lambda: start("zdt1", settings={"surrogate.promote": 0.5}), "no effect without a surrogate"),
        (lambda: start(FunctionProblem(bounds=[(0, 1)], objectives=["cost", "cost"])), "Two objectives are called"),
        (lambda: FunctionProblem(bounds=[(0, 1)], reference=np.nan), "reference of f1 must be a finite"),
        (lambda: FunctionProblem(bounds=[(0, 1)], objectives=2.5), "whole number"),
        (lambda: FunctionProblem(bounds=[(0, 1)], constraints=[sum]), "constraints must be a function"),
        (
            lambda: optimize(FunctionProblem(lambda x: ((1, 2), [3]), bounds=[(0, 1)])),
            "If some are constraints, name them",
        ),
        (lambda: start("zdt1", timeout=0), "timeout must be between"),
        (lambda: start(LINE, checkpoint="run.npz"), "an option of optimize"),
        (lambda: optimize(LINE, progress=True), "must be a function"),
        (lambda: start(LINE, Algorithm), r"Write Algorithm\(\)"),
        (lambda: start(Problem()), "needs a space"),
        (lambda: start(LINE).tell([[0, 0]]), "Call ask"),
        (lambda: FunctionProblem(sum, bounds=[(1, 0)]), "low <= high"),
        (lambda: optimize(FunctionProblem(sum, bounds=[(0, 1)])), "2 objectives but returned 1"),
    ],
)
def test_mistakes_name_the_cause(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("NSGA-II", "nsga2"), ("sms-emoa", "smsemoa"), ("MOEA/D+SNO", "moead+sno"), ("eps-moea", "emoea")],
)
def test_usual_spellings(spelling, name):
    assert get_algorithm(spelling).label == name


def test_what_the_user_gives_beats_the_preset():
    run = start("wine", get_algorithm("moead+sno", pop_size=100, theta=5), preset="paper", settings={"ubss": 0.25})
    engine = run.algorithm.engine
    assert (engine.pop_size, engine.theta, engine.archive_size, run.algorithm.ubss, run.budget) == (
        100,
        5,
        5000,
        0.25,
        5100,
    )
    assert start("wine", "moead+sno", preset="paper").algorithm.pop_size == 500


def test_entry_points_add_plugins(tmp_path, monkeypatch):
    (info := tmp_path / "outside-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: outside\nVersion: 1")
    (info / "entry_points.txt").write_text("[moo_nas.representations]\nOutside-GP = moo_nas.representations.tree:Tree")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry.representations, "targets", dict(registry.representations.targets))
    assert get_representation("outside_gp", max_depth=3).max_depth == 3


def test_a_table_run_ignores_the_hash_seed_and_never_imports_tensorflow():
    code = (
        "import sys, moo_nas; print(moo_nas.optimize('wine', 'nsga2', 'ge', pop_size=20, evaluations=300).texts);"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    seeds = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    first, second = (subprocess.check_output([sys.executable, "-c", code], env=env) for env in seeds)
    assert first == second


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
@pytest.mark.parametrize("name", ["nsga2", "pesa2", "smsemoa", "moead+sno"])
def test_table_runs_resume_at_every_step(name, representation, tmp_path):
    problem, options = get_problem("wine", preset="paper"), {"pop_size": 8}
    for spent in range(1, 41):
        resumed = optimize(problem, name, representation, evaluations=spent, checkpoint=tmp_path / "run.npz", **options)
    assert resumed.texts == optimize(problem, name, representation, evaluations=40, **options).texts


def test_a_checkpoint_refuses_other_settings_and_newer_formats(tmp_path, monkeypatch):
    path = tmp_path / "run.npz"
    optimize(LINE, "nsga2", evaluations=150, checkpoint=path)
    before = path.read_bytes()
    for options, message in [({"seed": 2}, "seed=1, not 2"), ({"evaluations": 100}, "already made 150")]:
        with pytest.raises(UserError, match=message):
            optimize(LINE, "nsga2", checkpoint=path, **options)
    monkeypatch.setattr(checkpoint, "VERSION", 0)
    with pytest.raises(UserError, match="newer moo-nas"):
        optimize(LINE, checkpoint=path)
    assert path.read_bytes() == before


def test_a_failed_save_leaves_the_previous_checkpoint(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "run.npz"
    optimize(LINE, "nsga2", evaluations=150, checkpoint=path)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full_disk)
        optimize(LINE, "nsga2", evaluations=300, checkpoint=path)
    run = start(LINE)
    run.load(path)
    assert (run.evaluations, list(tmp_path.iterdir())) == (150, [path])


def test_damaged_checkpoints_give_a_message_or_the_right_result(tmp_path):
    path, chance, refused = tmp_path / "run.npz", random.Random(0), 0
    expected = optimize(LINE, "nsga2", pop_size=5, evaluations=30).texts
    optimize(LINE, "nsga2", pop_size=5, evaluations=12, checkpoint=path)
    sound = path.read_bytes()
    for trial in range(400):
        at = chance.randrange(len(sound))
        path.write_bytes(sound[:at] + (chance.randbytes(2) + sound[at + chance.randint(1, 3) :]) * (trial % 5 > 0))
        try:
            assert optimize(LINE, "nsga2", pop_size=5, evaluations=30, checkpoint=path).texts == expected
        except UserError as error:
            refused += "Cannot open the checkpoint" in str(error)
    assert refused > 300


def test_an_edited_checkpoint_never_reaches_a_kernel(tmp_path):
    path = tmp_path / "run.npz"
    optimize(LINE, "nsga2", evaluations=150, checkpoint=path)
    arrays = dict(np.load(path))
    arrays[json.loads(arrays["header"].tobytes())["state"]["engine"]["members"]["$array"]] += 10**9
    np.savez(path, **arrays)
    with pytest.raises(UserError, match="Cannot open the checkpoint"):
        optimize(LINE, checkpoint=path)


def test_an_interrupt_leaves_the_fused_loop_and_the_run_can_go_on():
    calls = []

    def interrupted(x):
        calls.append(x)
        if len(calls) == 3000:
            raise KeyboardInterrupt
        return LINE.score(x)

    run = start(FunctionProblem(interrupted, bounds=[(0, 1)] * 2), "paes", evaluations=5000)
    with pytest.raises(KeyboardInterrupt):
        run.finish()
    assert run.finish().texts == optimize(LINE, "paes", evaluations=5000).texts


def test_an_outside_tuple_is_never_compiled_into_the_loop():
    class Newest(NamedTuple):
        slot: np.ndarray

        def select(self, population, parents, random):
            parents[:, 0] = self.slot[0]

        def survive(self, population, children, random):
            self.slot[0] = children[-1]

        def kept(self):
            return self.slot

    class Walk(Algorithm):
        def start(self, setup):
            return Plan(Newest(np.zeros(1, int)), initial=1, brood=1, capacity=1)

    assert optimize("zdt1", Walk(), evaluations=5000).evaluations == 5000


def test_scores_and_vectors_of_the_wrong_shape_are_refused():
    class Narrow(Problem):
        space, objectives = LINE.space, LINE.objectives

        def evaluate(self, phenotypes, semantics=False):
            return Scores(np.zeros((len(phenotypes), 1)))

    with pytest.raises(UserError, match="100 rows of 2 values"):
        optimize(Narrow())
    with pytest.raises(UserError, match="12 variables"):
        get_problem("dtlz2").evaluate([[0.5]])


def test_a_vectorized_function_of_one_objective_is_called_once():
    sizes = []
    problem = FunctionProblem(lambda x: sizes.append(len(x)) or x[:, 0], bounds=[(0, 1)], objectives=1, vectorized=True)
    optimize(problem, "nsga2", pop_size=4, evaluations=4)
    assert sizes == [4]


def test_a_checkpoint_replaces_no_other_file_and_its_place_is_checked_first(tmp_path):
    (table := tmp_path / "data.csv").write_text("a,b")
    with pytest.raises(UserError, match="not a checkpoint"):
        start(LINE).save(table)
    with pytest.raises(UserError, match="Cannot save a checkpoint"):
        optimize(FunctionProblem(pytest.fail, bounds=[(0, 1)]), checkpoint=table / "run.npz")
    assert table.read_text() == "a,b"
