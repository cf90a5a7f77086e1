"""Contract tests for plugin authors. Each check raises an `AssertionError` that says which promise was broken.

@pytest.mark.parametrize("check", moo_nas.testing.ALGORITHM_CHECKS)
def test_contract(check):
    check(MyEngine())
"""

import copy
import tempfile
import threading
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from moo_nas.api import optimize, start
from moo_nas.core.algorithm import Algorithm, Plan, Proposer
from moo_nas.core.errors import UserError
from moo_nas.core.population import MEASURED, Genomes, Population
from moo_nas.core.problem import Problem
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY, Representation
from moo_nas.core.spaces import Space
from moo_nas.loop.checkpoint import snapshot
from moo_nas.loop.result import Result
from moo_nas.problems.function import FunctionProblem
from moo_nas.programs.text import TextSpace


def _curve(x: Any) -> tuple[float, float]:
    return x[0], 1 - np.sqrt(x[0]) + x[1]


def _waves(count: int, x: Any) -> Any:
    return np.cos(np.arange(count) + 3 * x[0]) + x[1]


def _box(function: Callable[[Any], Any] = _curve, **options: Any) -> Problem:
    return FunctionProblem(function, bounds=[(0, 1)] * 2, semantics=lambda x: 3 * x, cases=2, **options)


def _words(function: Callable[[str], Any], grammar: str) -> Problem:
    return FunctionProblem(function, grammar=grammar, semantics=lambda text: [len(text)], cases=1)


def _plan(algorithm: Algorithm) -> Plan:
    return start(_box(), algorithm, pop_size=10, evaluations=10).configuration.plan()


def _proposes(algorithm: Algorithm) -> bool:
    """Such an engine moves vectors, so the checks give it a box in place of a grammar."""
    return isinstance(_plan(algorithm).engine, Proposer)


def _outcome(result: Result) -> Any:
    history = [(evaluations, front.tolist()) for evaluations, front in result.history]
    return result.texts, result.evaluations, result.failures, history


def repeats_itself(algorithm: Algorithm) -> None:
    """A run is a function of its settings and seed, even when all candidates tie or are infeasible."""
    for problem in (_box(), _box(lambda x: (1, 1)), _box(constraints=lambda x: 1.0)):
        first, other, again = (
            optimize(problem, algorithm, pop_size=12, evaluations=90, seed=seed) for seed in (1, 2, 1)
        )
        assert _outcome(first) == _outcome(again), "the same seed gave another result"
        assert str(first.least_violating) == str(again.least_violating), "the same seed gave another result"
        assert str((first.texts, first.least_violating)) != str((other.texts, other.least_violating)), (
            "seeds are ignored"
        )


def resumes_exactly(algorithm: Algorithm) -> None:
    """Stopping after every evaluation, and raising the budget from a checkpoint, changes nothing."""
    _check_resume(_box(lambda x: (np.nan, 0) if x[1] > 0.9 else _curve(x)), algorithm, None, stride=1, budget=40)


def _check_resume(problem: Problem, algorithm: Any, representation: Any, stride: int, budget: int) -> None:
    whole = optimize(problem, algorithm, representation, pop_size=6, evaluations=budget)
    with tempfile.TemporaryDirectory() as folder:
        for spent in [*range(3, budget, stride), budget]:
            path = Path(folder) / "run.npz"
            resumed = optimize(problem, algorithm, representation, pop_size=6, evaluations=spent, checkpoint=path)
    assert _outcome(resumed) == _outcome(whole), "a resumed run differs from an uninterrupted one"


def spends_the_budget_exactly(algorithm: Algorithm) -> None:
    """Also with children in flight, and on a problem that cannot be copied."""
    lock, calls = threading.Lock(), list[Any]()

    def counted(x: Any) -> Any:
        with lock:
            calls.append(x)
        return _curve(x)

    for batch in (1, 7):
        calls.clear()
        result = optimize(_box(counted), algorithm, pop_size=20, evaluations=50, batch=batch, cache=False)
        probes = result.report.get("semantic_probes", 0)
        assert result.evaluations == len(calls) - probes == 50, f"a budget of 50 made {len(calls) - probes} evaluations"


def takes_any_size(algorithm: Algorithm) -> None:
    """Tiny populations and one to five objectives run, or are refused before the first evaluation."""
    for pop_size, objectives in [(1, 2), (2, 2), (3, 2), (5, 2), (10, 1), (20, 3), (20, 4), (20, 5)]:
        problem = _box(partial(_waves, objectives), objectives=objectives)
        try:
            run = start(problem, algorithm, pop_size=pop_size, evaluations=60)
        except UserError as error:
            assert pop_size <= 3 or objectives == 1, f"refused {pop_size} members and {objectives} objectives"
            assert "at least" in str(error), "a refusal must name the minimum"
        else:
            assert len(run.finish().F) > 0, "the front is empty"


def ends_in_a_tiny_space(algorithm: Algorithm) -> None:
    """Four candidates, or one, and a budget of 100. NaN and infinity fail alone."""
    scores = {"a": (np.nan, np.nan), "b": (0, 1), "c": (1, 0), "d": (2, 2), "e": (-np.inf, 0)}
    problems = [_words(scores.__getitem__, grammar) for grammar in ("<s> ::= a | b | c | d | e", "<s> ::= b")]
    if _proposes(algorithm):
        problems = [FunctionProblem(lambda x: scores["abcde"[int(x[0])]], bounds=[ends]) for ends in [(0, 4.9), (1, 1)]]
    for problem, front in zip(problems, [[[0, 1], [1, 0]], [[0, 1]]], strict=True):
        # With the cache, the run would end once it had tried every sentence.
        result = optimize(
            problem, algorithm, pop_size=20, evaluations=400, settings={"ge.codon_rate": 0.5}, cache=False
        )
        assert result.F.tolist() == front, f"the front is {result.F.tolist()}"
        assert result.evaluations == 400 and (result.failures > 0) == (len(front) > 1), "failures are miscounted"


def survives_failures(algorithm: Algorithm) -> None:
    """A candidate that raises fails alone, with its reason, even at the start. If all do, the run says why."""

    def fragile(x: Any) -> Any:
        if x[0] < 0.7:
            raise ArithmeticError("too low")
        return _curve(x)

    result = optimize(_box(fragile), algorithm, pop_size=4, evaluations=80, seed=3)
    assert result.failure_reasons == {"ArithmeticError: too low": result.failures}, "the reason is lost"
    assert len(result.F) > 0 and result.F[:, 0].min() >= 0.7, "a failed candidate reached the front"
    try:
        optimize(_box(lambda x: (1 / 0, 0)), algorithm, pop_size=10, evaluations=1000)
    except UserError as error:
        assert "ZeroDivisionError" in str(error), "the first cause is not shown"
    else:
        raise AssertionError("a run in which everything fails must stop")


def takes_constant_objectives(algorithm: Algorithm) -> None:
    """With no division by zero and no warning."""
    with warnings.catch_warnings(action="error"):
        assert optimize(_box(lambda x: (1, 1)), algorithm, pop_size=10, evaluations=100).F.tolist() == [[1, 1]]
        result = optimize(_box(lambda x: (x[0], 5)), algorithm, pop_size=10, evaluations=300)
    assert len(result.F) == 1 and result.F[0, 0] < 0.2, "it did not minimise the objective that varies"


def spreads_over_any_scale(algorithm: Algorithm) -> None:
    """Objectives on scales 1 and 1e7."""
    result = optimize(_box(lambda x: (x[0], 1e7 * (1 - x[0] + x[1]))), algorithm, pop_size=20, evaluations=2000)
    thirds = set(np.minimum(3 * result.F[:, 0], 2).astype(int).tolist())
    assert thirds == {0, 1, 2}, f"the front reaches only thirds {thirds} of its range"


def respects_directions_and_constraints(algorithm: Algorithm) -> None:
    """Maximised objectives under a constraint keep the user's sign; with nothing feasible the front is empty."""
    problem = _box(lambda x: (x[0], x[1]), maximize=True, constraints=lambda x: x[0] + x[1] - 0.5)
    sums = optimize(problem, algorithm, pop_size=20, evaluations=1500).F.sum(axis=1)
    assert sums.max() <= 0.5 and np.median(sums) > 0.4, "the front is not on the constraint's edge"
    result = optimize(_box(constraints=lambda x: 1 + x[0]), algorithm, pop_size=10, evaluations=300)
    assert len(result.F) == 0 and result.least_violating[0][1] < 1.1, "the least violation was not sought"


def lists_a_point_once(algorithm: Algorithm) -> None:
    """Of many programs on one point, the smallest. Of many vectors, one."""
    if _proposes(algorithm):
        assert len(optimize(_box(lambda x: (0, 0)), algorithm, pop_size=10, evaluations=30).F) == 1, "a point repeats"
        return
    seen: list[str] = []

    def level(text: str) -> Any:
        seen.append(text)
        return 0, 0

    result = optimize(_words(level, "<s> ::= a<s> | a<s> | a"), algorithm, pop_size=30, evaluations=30)
    assert len(result.texts) == 1, f"the front lists {result.texts}"
    if "semantic_probes" not in result.report:  # a probe is seen, but is no candidate
        assert result.texts == [min(seen)], f"{result.texts[0]} is not the smallest"


def outlasts_its_slots(algorithm: Algorithm) -> None:
    """Slots are used again after some 800 candidates. What the run then reports must still be true."""
    try:
        result = optimize(_box(), algorithm, pop_size=20, evaluations=2500)
    except UserError as error:  # a bad slot, or too many kept
        raise AssertionError(str(error)) from None
    assert [list(_curve(x)) for x in result.solutions] == result.F.tolist(), "a solution has another's scores"


def keeps_no_view(algorithm: Algorithm) -> None:
    """The arrays that an engine is given are lent for one call. What it keeps, it must copy."""
    plan = _plan(algorithm)
    population, genomes = _scored(plan, broods=1)
    brood, slots, random = _blank_brood(plan), np.arange(len(population.status)), Random.seeded(1)
    first, second = slots[: plan.initial], slots[plan.initial :]
    calls: list[Any] = [("survive", first), ("select", brood.parents), ("survive", second)]
    if isinstance(plan.engine, Proposer):
        calls = [("update", genomes, first), ("propose", genomes, brood), ("update", genomes, second)]
    for method, *arguments in calls:
        getattr(plan.engine, method)(population, *arguments, random)
        for array in _arrays(plan.engine, set()):
            is_view = any(np.shares_memory(array, lent) for lent in (*population, *genomes, *brood, slots))
            assert not is_view, f"after {method}, the engine keeps a view of an array that it was given; copy it"


def proposes_freely(algorithm: Algorithm) -> None:
    """Proposing changes nothing, and `update` takes any child: one that was altered, shares a mother, or has none.

    Screening, repairs and initial solutions rely on that. An engine that selects passes as it is.
    """
    plan = _plan(algorithm)
    if not isinstance(engine := plan.engine, Proposer):
        return
    (population, genomes), random = _scored(plan, broods=6), Random.seeded(1)
    engine.update(population, genomes, np.arange(plan.initial), random)
    for turn, children in enumerate(np.arange(plan.initial, len(population.status)).reshape(-1, plan.brood)):
        brood, before, kept = _blank_brood(plan), copy.deepcopy(snapshot(engine)), np.copy(engine.kept())
        engine.propose(population, genomes, brood, random)
        np.testing.assert_equal(snapshot(engine), before, "propose changed the engine's state; leave that to update")
        assert ((brood.vectors >= 0) & (brood.vectors <= 1)).all(), "a proposed vector is not within the bounds"
        genomes.parents[children] = [brood.parents, brood.parents[0], NOBODY][turn % 3]
        engine.update(population, genomes, children, random)
        assert set(engine.kept()) <= {*kept, *children}, "after children that it did not propose, it keeps a bad slot"
        assert 0 < len(set(engine.kept())) <= plan.capacity, "after such children, it keeps none or too many"


def _scored(plan: Plan, broods: int) -> tuple[Population, Genomes]:
    """Random vectors with random scores, for the initial population and some broods."""
    count, generator = plan.initial + broods * plan.brood, np.random.default_rng(0)
    population = Population.empty(count, 2, plan.criteria, 2 * plan.semantics)
    population.objectives[:, :2] = population.values[:] = generator.random((count, 2))
    population.status[:] = MEASURED
    return population, Genomes(generator.random((count, 2)), np.full(count, 2), np.full((count, 2), NOBODY))


def _blank_brood(plan: Plan) -> Genomes:
    return Genomes(np.full((plan.brood, 2), np.nan), np.full(plan.brood, 2), np.full((plan.brood, 2), NOBODY))


def _arrays(held: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(held, np.ndarray):
        yield held
    elif id(held) not in seen and not callable(held) and not isinstance(held, ModuleType):
        seen.add(id(held))
        named = held if isinstance(held, dict) else getattr(held, "__dict__", {})
        for part in held if isinstance(held, list | tuple | set) else named.values():
            yield from _arrays(part, seen)


def shrugs_off_failures(algorithm: Algorithm) -> None:
    """One candidate in twenty scores NaN, wherever it lies. That must not ruin the front."""

    def flaky(x: Any) -> Any:
        return (np.nan, np.nan) if zlib.crc32(x.tobytes()) % 20 == 0 else _curve(x)

    def hypervolume(function: Callable[[Any], Any]) -> float:
        problem = _box(function, reference=1.1)
        runs = (optimize(problem, algorithm, pop_size=20, evaluations=1000, seed=seed) for seed in (1, 2))
        return sum(result.hypervolume or 0.0 for result in runs) / 2

    sound, hindered = hypervolume(_curve), hypervolume(flaky)
    assert hindered > 0.7 * sound, f"5% of failures took the hypervolume from {sound:.3f} to {hindered:.3f}"


ALGORITHM_CHECKS: list[Callable[[Algorithm], None]] = [
    repeats_itself,
    resumes_exactly,
    spends_the_budget_exactly,
    takes_any_size,
    ends_in_a_tiny_space,
    survives_failures,
    takes_constant_objectives,
    spreads_over_any_scale,
    respects_directions_and_constraints,
    lists_a_point_once,
    outlasts_its_slots,
    keeps_no_view,
    proposes_freely,
    shrugs_off_failures,
]


def check_representation(representation: Representation, space: Space) -> None:
    """Operators repeat with their stream, leave parents alone, vary them, and mostly give phenotypes that print."""
    variation, out = representation.bind(space), space.buffer()

    def made(operator: Callable[..., int], *parents: Any, seed: int) -> Any:
        before, children = [parent.tobytes() for parent in parents], (variation.blank(), variation.blank())
        first, second = (child[: operator(*parents, child, Random.seeded(seed))] for child in children)
        assert first.tobytes() == second.tobytes(), "an operator does not repeat with its random stream"
        assert before == [parent.tobytes() for parent in parents], "an operator changed a parent"
        return first

    genomes = [made(variation.sample, seed=seed) for seed in range(30)]
    genomes += [made(variation.cross, genomes[seed], genomes[seed - 1], seed=100 + seed) for seed in range(30)]
    genomes += [made(variation.mutate, genomes[seed], seed=200 + seed) for seed in range(60)]
    texts = []
    for genome in genomes:
        if (size := variation.decode(genome, out)) >= 0:
            texts.append(space.show(space.unpack(out[:size])))
            again = space.show(space.unpack(out[: variation.decode(genome, out)]))
            assert again == texts[-1], "a genome decodes to two phenotypes"
            if isinstance(space, TextSpace):
                assert space.show(space.parse(texts[-1])) == texts[-1], f"{texts[-1]} does not read back"
    assert len(texts) > len(genomes) / 2, "most genomes are invalid"
    assert set(texts[30:]) - set(texts[:30]), "the operators make nothing new"

    class Lengths(Problem):
        def score(self, phenotype: Any) -> Any:
            return len(space.show(phenotype)), -len(set(space.show(phenotype)))

    problem = Lengths()
    problem.space, problem.objectives = space, _box().objectives
    _check_resume(problem, "nsga2", representation, stride=7, budget=40)


def check_problem(problem: Problem) -> None:
    """Scores have the declared shapes, and depend on the phenotype alone: not on its batch or on earlier calls."""
    run = start(problem, "random", pop_size=8, evaluations=8)
    phenotypes, problem = run.ask(), run.problem
    together = problem.evaluate(phenotypes, semantics=problem.cases > 0)
    assert together.values.shape == (len(phenotypes), len(problem.objectives)), "values have the wrong shape"
    assert len(together.errors) < len(phenotypes), f"every candidate failed: {together.errors}"
    if problem.cases:
        assert together.semantics is not None, "semantics are missing"
        assert together.semantics.shape == (len(phenotypes), problem.cases), "semantics have the wrong shape"
    for row in reversed([row for row in range(len(phenotypes)) if row not in together.errors]):
        alone = problem.evaluate([phenotypes[row]]).values[0]
        assert np.allclose(alone, together.values[row], rtol=1e-9, equal_nan=True), "a score depends on its batch"
    run.tell(together)
    result = run.result()
    assert result.test_F is None or result.test_F.shape == result.F.shape, "test scores have the wrong shape"
    assert run.identity() == start(problem, "random", pop_size=8).identity(), "describe() is not stable"
