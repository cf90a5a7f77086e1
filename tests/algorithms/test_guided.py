import itertools

import moocore
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from moo_nas import (
    Binary,
    Choice,
    FunctionProblem,
    Integer,
    Permutation,
    Real,
    get_algorithm,
    get_problem,
    optimize,
    start,
    testing,
)
from moo_nas.algorithms.guided.gain import Certain, Gaps, Uncertain
from moo_nas.algorithms.guided.process import Kernel, Process, objective_scales
from moo_nas.core.errors import UserError
from moo_nas.study import run_study

GUIDED = "nsga2+guided"


def bowls(x):
    return x[0], 1 - np.sqrt(x[0]) + 4 * np.sum((x[1:] - 0.3) ** 2)


def curve(function=bowls, **options):
    return FunctionProblem(function, bounds=[(0, 1)] * 4, reference=1.1, **options)


def rows(result):
    return result.log.drop(columns="seconds").to_csv()


@pytest.mark.parametrize("objectives", [1, 2, 3, 4])
def test_a_certain_gain_is_that_of_the_hypervolume(objectives):
    random, reference = np.random.default_rng(objectives), np.full(objectives, 1.1)
    points, new = np.abs(random.normal(size=(14, objectives))), random.random((30, objectives))
    points = moocore.filter_dominated(np.round(points / np.linalg.norm(points, axis=1, keepdims=True), 1))
    gaps, box = Gaps(points, reference), np.prod(reference - points.min(axis=0))
    gaps.fill(extra := np.full(objectives, 0.55))
    before = moocore.hypervolume([*points, extra], reference)
    gains = [moocore.hypervolume([*points, extra, each], reference) - before for each in new]
    assert box * gaps.expected_gain([Certain(column) for column in new.T]) == pytest.approx(gains, abs=1e-12)


def test_an_expected_shortfall_is_the_mean_over_draws():
    draws, levels = np.random.default_rng(0).normal(0.2, 0.5, 400_000), np.array([-np.inf, 0.3, 1, 2.5])
    draws = 1 + 2 * np.where(draws < 0, draws, np.expm1(draws))
    shortfalls = Uncertain(np.array([0.2]), np.array([0.5]), 1, 2).shortfall(levels)[:, 0]
    assert shortfalls == pytest.approx(np.maximum(levels[:, None] - draws, 0).mean(axis=1), abs=3e-3)


def test_a_process_has_the_slopes_of_its_cost_and_believes_as_it_would_learn(monkeypatch):
    monkeypatch.setattr("moo_nas.algorithms.guided.process.NUGGET", 1)
    features, logs = np.random.default_rng(0).random((21, 3)) - 0.5, np.log([0.01, 0.5, 0.3, 1, 2, 3])

    def process(logs, count=19):
        scales = objective_scales(np.sin(5 * features[:count]).sum(axis=1))
        return Process(features[:count], scales, Kernel(np.exp(logs[3:]), np.exp(logs[:3])))

    slopes = [(process(logs + 1e-6 * step).cost - process(logs).cost) / 1e-6 for step in np.eye(6)]
    believer, learner = process(logs), process(logs, 20)
    assert believer.slopes() == pytest.approx(slopes, abs=1e-4)
    believer.believe(features[19:20])
    doubts = [each.predict(features[20:])[1] ** 2 / each.variance for each in (believer, learner)]
    assert doubts[0] == pytest.approx(doubts[1])


def test_it_needs_far_fewer_evaluations():
    guided, plain = optimize(curve(), GUIDED, evaluations=40), optimize(curve(), "nsga2", pop_size=20, evaluations=120)
    assert guided.hypervolume > plain.hypervolume
    assert sorted(guided.F.tolist()) == sorted(moocore.filter_dominated(guided.log[["f1", "f2"]].values).tolist())


@pytest.mark.parametrize("engine", ["spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead", "gde3", "mocma"])
def test_any_engine_can_be_guided(engine):
    assert optimize(curve(), f"{engine}+guided", pop_size=8, evaluations=28).hypervolume > 0.7


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
def test_programs_are_never_repeated_and_resume(representation, tmp_path):
    whole = optimize("wine", GUIDED, representation, pop_size=8, evaluations=20)
    for budget in (13, 20):
        resumed = optimize("wine", GUIDED, representation, pop_size=8, evaluations=budget, checkpoint=tmp_path / "r")
    assert rows(resumed) == rows(whole)
    assert whole.log["solution"].is_unique


@pytest.mark.parametrize("batch", [1, 3])
def test_a_larger_budget_continues_exactly_with_any_threads(batch, tmp_path):
    problem, options = curve(constraints=lambda x: [x[1] - 0.25, 0.1 - x[0]]), {"pop_size": 6, "batch": batch}
    whole = optimize(problem, GUIDED, evaluations=30, **options)
    with threadpool_limits(2):
        for budget in (4, 10, 17, 30):
            resumed = optimize(problem, GUIDED, evaluations=budget, checkpoint=tmp_path / "run.npz", **options)
            assert resumed.evaluations == budget
    assert rows(resumed) == rows(whole)
    assert resumed.F.tolist() == whole.F.tolist()


def test_it_learns_what_fails_and_what_is_infeasible():
    failing = optimize(curve(lambda x: bowls(x) if x[1] > 0.6 else 1 / 0), GUIDED, evaluations=50)
    assert failing.log["f1"][20:].notna().mean() > 0.6
    small = optimize(curve(constraints=lambda x: np.sum((x[1:] - 0.5) ** 2) - 0.01), GUIDED, evaluations=50)
    assert (small.log["violation"][20:] == 0).mean() > 0.6


def test_a_small_space_is_tried_whole_before_anything_repeats():
    problem = FunctionProblem(
        lambda text: (text.count("a"), text.count("b")), grammar="<s> ::= <c><c><c>\n<c> ::= a|b|c"
    )
    solutions = optimize(problem, GUIDED, evaluations=30).log["solution"]
    assert sorted(solutions[:27]) == list(map("".join, itertools.product("abc", repeat=3)))


def test_a_batch_is_diverse():
    run = start(curve(), GUIDED, batch=4, evaluations=24)
    while not run.done:
        run.tell(list(map(bowls, batch := run.ask())))
    assert np.diff(np.sort(np.array(batch)[:, 0])).min() > 0.01


def test_mixed_variables_and_an_initial_design():
    variables = {"rate": Real(1e-3, 1, log=True), "n": Integer(1, 9), "kind": Choice([*"abc"]), "on": Binary(3)}
    problem = FunctionProblem(
        lambda d: (d["n"], abs(np.log10(d["rate"]) + 1) + (d["kind"] != "b") + sum(d["on"]) + d["order"][0] - d["n"]),
        variables=variables | {"order": Permutation(3)},
    )
    best = {"rate": 0.1, "n": 1, "kind": "b", "on": [False] * 3, "order": [0, 1, 2]}
    result = optimize(problem, evaluations=40, initial=[best])
    assert best in result.solutions
    assert (result.F.sum(axis=1) < 0.2).sum() >= 5


def test_free_objectives_steer_and_refuse(caplog):
    def free(x):
        assert x[0] < 0.5
        return {"f1": x[0]}

    assert optimize(curve(free=free), GUIDED, evaluations=25).log["f1"].max() < 0.5
    assert optimize(curve(free=free), GUIDED, evaluations=25, settings={"guided.free": False}).log["f1"].max() > 0.5
    assert optimize(curve(free=lambda x: {"f1": -x[0]}), GUIDED, evaluations=30).hypervolume > 0.7
    optimize(curve(free=lambda x: x[0]), GUIDED, evaluations=12)
    assert "must be a dictionary" in caplog.text


@pytest.mark.parametrize(
    "function",
    [lambda x: (1, 1), lambda x: (1e90 * x[0], 1e-90 * x[1]), lambda x: (1e9 + x[0], 1e30 if x[1] < 0.3 else -x[0])],
)
def test_awkward_scores(function):
    assert optimize(curve(function), GUIDED, evaluations=20).log["x0"].notna().all()


@pytest.mark.parametrize(
    "check", [testing.spends_the_budget_exactly, testing.survives_failures, testing.lists_a_point_once]
)
def test_the_contracts_short_checks(check):
    check(get_algorithm(GUIDED))


def test_slots_are_used_again_and_steps_choose_several(tmp_path, monkeypatch):
    monkeypatch.setattr("moo_nas.loop.assembly.SPARE_SLOTS", 5)
    monkeypatch.setattr("moo_nas.algorithms.guided.screening.STRIDE", 40)
    monkeypatch.setattr("moo_nas.algorithms.guided.model.MAX_LEARNT", 40)
    whole = optimize(curve(), "gde3+guided", pop_size=7, evaluations=90)
    for budget in (33, 62, 90):
        resumed = optimize(curve(), "gde3+guided", pop_size=7, evaluations=budget, checkpoint=tmp_path / "run.npz")
    assert rows(resumed) == rows(whole)
    assert [list(bowls(x)) for x in resumed.solutions] == resumed.F.tolist()
    assert len(resumed.F) == moocore.is_nondominated(whole.log[["f1", "f2"]].to_numpy()).sum()


def test_on_nas_bench_201_it_beats_random_search_with_five_times_the_budget():
    guided, random = optimize("nas-bench-201", evaluations=60), optimize("nas-bench-201", "random", evaluations=300)
    assert guided.hypervolume > random.hypervolume


def test_random_stays_unguided():
    with pytest.raises(UserError, match="random stays unguided"):
        optimize(curve(), "random+guided")


def test_auto_follows_the_problem_and_the_budget():
    costly = curve()
    costly.expensive = True
    runs = [
        start(curve(), evaluations=500),
        start(curve(), generations=1),
        start(costly, evaluations=5000),
        start(curve(), evaluations=501),
        start(get_problem("wine", preset="paper"), evaluations=100),
    ]
    assert [run.algorithm.label for run in runs] == [GUIDED] * 3 + ["nsga2"] * 2
    assert runs[1].budget == 200


def test_auto_keeps_its_engine_when_the_budget_grows(tmp_path, monkeypatch):
    monkeypatch.setattr("moo_nas.algorithms.guided.auto.SMALL_BUDGET", 12)
    for name, first, engine in (("guided", "auto", GUIDED), ("plain", "nsga2", "nsga2")):
        optimize("zdt1", first, evaluations=12, checkpoint=tmp_path / name)
        resumed = optimize("zdt1", evaluations=15, checkpoint=tmp_path / name)
        assert (resumed.algorithm, rows(resumed)) == (engine, rows(optimize("zdt1", engine, evaluations=15)))
    for budget in (12, 15):
        study = run_study(problem="zdt1", evaluations=budget, out=tmp_path / "study", workers=1)
    assert study.runs[["algo", "evaluations"]].to_numpy().tolist() == [[GUIDED, 15]]
