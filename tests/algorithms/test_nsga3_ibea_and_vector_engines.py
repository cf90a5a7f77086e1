"""The steps of NSGA-III, IBEA, GDE3, SMPSO and MO-CMA-ES, against slow and obvious versions."""

import moocore
import numpy as np
import pytest

from moo_nas import (
    Box,
    Choice,
    FunctionProblem,
    Objective,
    Real,
    UserError,
    get_algorithm,
    get_problem,
    optimize,
    start,
)
from moo_nas.algorithms import ibea, mocma, nsga3
from moo_nas.algorithms.kernels.contributions import EstimatedVolumes
from moo_nas.algorithms.kernels.truncation import REMOVED, last_front, prune_by_crowding, prune_by_hypervolume
from moo_nas.core.algorithm import Setup
from moo_nas.core.population import BARRIER, Genomes, Population
from moo_nas.core.random import Random

FOR_VECTORS = ["gde3", "smpso", "mocma"]


def front(objectives, seed, count=40):
    """Sorted, non-dominated points, a row each."""
    points = np.random.default_rng(seed).random((count, objectives))
    return np.unique(points / np.linalg.norm(points, axis=1, keepdims=True), axis=0)


def scaled(points):
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


def removing(count, room, worth):
    """Those left once the one of least worth among the rest has been removed, again and again."""
    left = list(range(count))
    while len(left) > room:
        del left[np.argmin(worth(left))]
    return left


def crowding(points):
    distances = np.zeros(len(points))
    for values in points.T:
        order = values.argsort()
        distances[order] += np.r_[np.inf, values[order[2:]] - values[order[:-2]], np.inf]
    return distances


@pytest.mark.parametrize(("size", "last", "room"), [(1, [1, 3], 1), (2, [1, 3], 2), (3, [0, 4], 1), (9, [2], 5)])
def test_the_last_front(size, last, room):
    found = last_front(np.array([1, 0, 2, 0, 1]), size)
    assert (found[0].tolist(), found[1]) == (last, room)


@pytest.mark.parametrize("objectives", [2, 3, 5])
def test_pruning_by_crowding(objectives):
    points = front(objectives, 0) * np.arange(1, objectives + 1)
    left = removing(40, 15, lambda rows: crowding(scaled(points)[rows]))
    distances = prune_by_crowding(points.T.copy(), np.arange(40), 15)
    assert np.flatnonzero(distances != REMOVED).tolist() == left
    assert distances[left] == pytest.approx(crowding(scaled(points)[left]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("objectives", "digits"), [(2, 15), (3, 15), (3, 1)])
def test_pruning_by_hypervolume(objectives, digits, seed):
    """With one digit, many points share a coordinate, and contributions tie."""
    points = moocore.filter_dominated(np.unique(front(objectives, seed).round(digits), axis=0))
    count, estimates, before = len(points), EstimatedVolumes.of(objectives), np.ones(len(points), bool)
    for room in range(count - 1, 2, -1):
        after = prune_by_hypervolume(points.T.copy(), np.arange(count), room, estimates) != REMOVED
        contributions = moocore.hv_contributions(1e3 * scaled(points)[before], ref=2e3)
        assert contributions[~after[before]] == pytest.approx([contributions.min()])
        before = after


@pytest.mark.parametrize("by_volume", [True, False])
def test_ibeas_environmental_selection(by_volume):
    points = scaled(np.random.default_rng(0).random((30, 3)))

    def indicator(a, b):
        if not by_volume:
            return (a - b).max()
        return moocore.hypervolume([b] if (a <= b).all() else [a, b], ref=2) - moocore.hypervolume([a], ref=2)

    values = np.array([[indicator(a, b) for b in points] for a in points])
    terms = -np.exp(-values / (np.abs(values).max() * 0.05))
    left = removing(30, 10, lambda rows: terms[np.ix_(rows, rows)].sum(axis=0))
    losses = ibea.environmental_selection(points.T.copy(), 10, by_volume, 0.05)
    assert np.flatnonzero(np.isfinite(losses)).tolist() == left
    assert losses[left] == pytest.approx(-terms[np.ix_(left, left)].sum(axis=0), rel=1e-6)


def test_nsga3_scales_to_the_plane_through_the_extreme_points():
    plane = np.array([[0.8, 0.1, 0.1], [0.3, 0.3, 0.4], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.9, 0.9, 0.9]])
    points, ideal = (plane * [1, 1e4, 1e-4] + 7).T.copy(), np.full(3, 7.0)
    nsga3.normalise(points, np.array([0, 0, 0, 0, 1]), ideal, np.full((3, 3), BARRIER))
    assert pytest.approx(plane) == points.T


def test_nsga3_associates_each_point_with_its_nearest_line():
    points, lines = np.random.default_rng(0).random((50, 3)), front(3, 1)
    squares = (points**2).sum(axis=1, keepdims=True) - (points @ lines.T) ** 2
    niches, found = nsga3.associate(points.T.copy(), lines)
    assert niches.tolist() == squares.argmin(axis=1).tolist() and found == pytest.approx(squares.min(axis=1))


def test_nsga3_gives_an_empty_niche_its_nearest_point_and_other_turns_by_chance():
    ranks, niches, distances = (
        np.array([0, 1, 1, 1, 1, 1]),
        np.array([0, 0, 0, 1, 1, 1]),
        np.array([0, 1.0, 2, 5, 3, 4]),
    )
    turns = {
        tuple(nsga3.niching(ranks, np.arange(1, 6), niches, distances, 2, Random.seeded(seed))) for seed in range(40)
    }
    assert turns == {(0, a, 3 - a, b, 0, 3 - b) for a in (1, 2) for b in (1, 2)}


def test_nsga3_crosses_as_in_its_paper_unless_told_otherwise():
    runs = [start("zdt1", "nsga3", settings=each) for each in ({}, {"real.crossover_index": 5})]
    assert [run.representation.crossover_index for run in runs] == [30, 5]


class Trial:
    """An engine on the unit square that has taken in the first `size` of some vectors. A vector's slot is its row."""

    def __init__(self, name, size, vectors, points, mothers, **settings):
        setup = Setup([Objective("a"), Objective("b")], bounds=Box([(0, 1)] * 2))
        self.engine, self.random = get_algorithm(name, pop_size=size, **settings).start(setup).engine, Random.seeded(1)
        self.population = Population.empty(len(points), 2)
        self.population.objectives[:] = points
        parents = np.array([(mother, -1) for mother in [-1] * size + mothers])
        self.genomes = Genomes(np.array(vectors, float), np.full(len(points), 2), parents)
        self.tell(*range(size))

    def tell(self, *slots):
        self.engine.update(self.population, self.genomes, np.array(slots), self.random)
        return self.engine

    def propose(self, count):
        brood = Genomes(np.zeros((count, 2)), np.full(count, 2), np.full((count, 2), -1))
        self.engine.propose(self.population, self.genomes, brood, self.random)
        return brood


def test_gde3_drops_the_loser_of_each_pair_even_if_it_beats_other_members():
    points = [[0, 0], [5, 5], [6, 6], [7, 7], [1, 1], [5, 5], [2, 9], [8, 8]]
    engine = Trial("gde3", 4, np.zeros((8, 2)), points, [0, 1, 2, 3]).tell(4, 5, 6, 7)
    assert set(engine.kept().tolist()) == {0, 5, 2, 6}


def test_gde3_adds_a_difference_of_two_others_to_a_third():
    values = np.array([0.4, 0.45, 0.52, 0.61])
    brood = Trial("gde3", 4, np.c_[values, values], np.eye(4, 2), [], crossover_rate=0).propose(400)
    for target in range(4):
        trials, others = brood.vectors[brood.parents[:, 0] == target], np.delete(values, target)
        mutants = {round(a + 0.5 * (b - c), 9) for a in others for b in others for c in others if len({a, b, c}) == 3}
        assert ((trials == values[target]).sum(axis=1) == 1).all() and len(trials) == 100
        assert set(trials[trials != values[target]].round(9).tolist()) == mutants


def test_smpso_takes_a_velocity_from_each_step_and_remembers_the_better_place():
    vectors, points = [[0.5, 0.5], [0.2, 0.2], [0.6, 1], [0.1, 0.3]], [[1, 1], [3, 0], [2, 2], [0, 3]]
    engine = Trial("smpso", 2, vectors, points, [0, 1]).tell(3, 2)
    assert engine.swarm.velocities == pytest.approx(np.array([[0.1, -0.5], [-0.1, 0.1]]))
    assert (engine.swarm.positions.tolist(), engine.swarm.bests.tolist()) == ([2, 3], [0, 3])
    assert set(engine.leaders.tolist()) == {1, 3}


def test_mocma_updates_a_child_as_in_the_paper_and_draws_from_what_it_learnt():
    trial = Trial("mocma", 1, [[0.5, 0.5], [0.51, 0.52], [0.5, 0.5]], [[1, 1], [0, 0], [2, 2]], [0, 1], sigma=0.02)
    trial.tell(1)
    rate = mocma.P_TARGET + mocma.C_P * (1 - mocma.P_TARGET)
    path = np.sqrt(0.5 * 1.5) * np.array([0.5, 1])
    covariance = (0.02 * np.exp(mocma.C_P / 2)) ** 2 * (0.8 * np.eye(2) + 0.2 * np.outer(path, path))
    assert np.cov(trial.propose(20_000).vectors.T) == pytest.approx(covariance, abs=1.5e-5)
    engine = trial.tell(2)
    strategies, row = engine.strategies, engine.rows[0]
    factor, rate = strategies.sigmas[row] * strategies.factors[row], rate * (1 - mocma.C_P)
    shrinking = np.exp((rate - mocma.P_TARGET) / (2 * (1 - mocma.P_TARGET)))
    assert factor @ factor.T == pytest.approx(shrinking**2 * covariance) and engine.kept().tolist() == [1]


def test_mocma_draws_the_overshoot_of_a_child_on_a_bound_from_the_tail():
    overshoots = []
    for seed in range(400):
        trial = Trial("mocma", 1, [[0.9, 0.0], [1.0, 0.0]], [[1, 1], [0, 0]], [0], sigma=0.1)
        trial.random = Random.seeded(seed)
        engine = trial.tell(1)
        overshoots.append(engine.strategies.overshoots[engine.rows[0]])
    assert np.mean(overshoots, axis=0) == pytest.approx([0.0525, -0.0798], abs=0.008)  # E[z - 1 | z > 1], E[z | z < 0]


@pytest.mark.parametrize("name", ["nsga3", "ibea", *FOR_VECTORS])
@pytest.mark.parametrize(("problem", "share"), [("zdt1", 0.97), ("dtlz2", 0.85)])
def test_it_nears_the_true_front(name, problem, share):
    best = moocore.hypervolume(get_problem(problem).true_front(), ref=1.1)
    settings = {"mocma.sigma": 0.2} if problem == "dtlz2" else {}  # The run is short, to stay out of the fused loop.
    assert optimize(problem, name, evaluations=18_000, settings=settings).hypervolume > share * best


def test_the_fused_loop_proposes_as_the_plain_one_does():
    fused = optimize("zdt1", "gde3", pop_size=20, evaluations=5010)
    run = start("zdt1", "gde3", pop_size=20, evaluations=5010)
    while not run.done:
        run.tell(run.problem.evaluate(run.ask()))
    assert fused.F.tolist() == run.result().F.tolist()


@pytest.mark.parametrize("name", FOR_VECTORS)
def test_named_variables_run_if_they_are_numbers(name):
    def curve(design):
        return design["x"], 1 - design["x"] + (np.log10(design["rate"]) + 5) ** 2

    variables = {"x": Real(0, 1), "rate": Real(1e-8, 1, log=True)}
    known = {"x": 0.25, "rate": 1e-3}
    result = optimize(FunctionProblem(curve, variables=variables), name, pop_size=10, evaluations=600, initial=[known])
    assert result.log.loc[0, list(known)].tolist() == [0.25, 1e-3]
    assert np.median([design["rate"] for design in result.solutions]) == pytest.approx(1e-5, rel=0.3)
    with pytest.raises(UserError, match="moves real vectors"):
        start(FunctionProblem(curve, variables=variables | {"metal": Choice(["tin", "zinc"])}), name)


@pytest.mark.parametrize("name", FOR_VECTORS)
def test_its_children_can_be_screened(name):
    problem = FunctionProblem(lambda x: (x[0], 1 - x[0] + x[1:].sum()), bounds=[(0, 1)] * 4, reference=1.1)
    guided, plain = (optimize(problem, each, pop_size=10, evaluations=50) for each in (f"{name}+guided", name))
    assert guided.hypervolume > plain.hypervolume


def test_mocma_refuses_more_covariances_than_fit():
    with pytest.raises(UserError, match="use gde3 or smpso"):
        start(get_problem("zdt1", variables=5000), "mocma")
