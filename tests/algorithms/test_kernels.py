"""Each fast kernel against a slow, obvious version, on points full of ties and repeats."""

import moocore
import numpy as np
import pytest

from moo_nas import Objective, get_algorithm
from moo_nas.algorithms import spea2
from moo_nas.algorithms.kernels import contributions, neighbours, ranking, selection
from moo_nas.algorithms.kernels.corners import Corners
from moo_nas.algorithms.kernels.directions import directions
from moo_nas.algorithms.kernels.grid import GridArchive
from moo_nas.algorithms.semantic.pivot import choose_pivot
from moo_nas.core.algorithm import Setup
from moo_nas.core.population import Population
from moo_nas.core.random import Random

CASES = [(seed, objectives) for seed in range(8) for objectives in (1, 2, 3, 5)]


def cloud(seed, objectives, count=40):
    random = np.random.default_rng(seed)
    return (
        random.integers(6, size=(count, objectives)).astype(float) if seed % 2 else random.random((count, objectives))
    )


def population_of(points, criteria=0, cases=0):
    population = Population.empty(len(points), points.shape[1], criteria, cases)
    population.objectives[:, : points.shape[1]] = population.values[:] = points
    return population


def engine_for(name, objectives=2, **settings):
    setup = Setup([Objective(f"f{each}", unit=1.0) for each in range(objectives)])
    return get_algorithm(name, **settings).start(setup).engine


def dominates(a, b):
    return (a <= b).all() and (a < b).any()


def slow_ranks(points):
    ranks, left = np.zeros(len(points), int), set(range(len(points)))
    while left:
        left = {a for a in left if any(dominates(points[b], points[a]) for b in left)}
        ranks[list(left)] += 1
    return ranks


@pytest.mark.parametrize(("seed", "objectives"), CASES)
def test_sorting_ranks_and_crowding(seed, objectives):
    points = cloud(seed, objectives)
    assert ranking.lexical_order(points.T.copy()).tolist() == np.lexsort(points.T[::-1]).tolist()
    combined = selection.combine(population_of(points), np.arange(10), np.arange(10, len(points)))
    distinct, (unique, counts) = combined.points, np.unique(points, axis=0, return_counts=True)
    assert distinct.T.tolist() == unique.tolist()
    assert sorted(combined.slots) == list(range(len(points)))
    assert points[combined.slots].tolist() == unique[combined.point_of].tolist()
    assert combined.copies.tolist() == counts.tolist()
    assert combined.repeat.tolist() == [repeat for count in counts for repeat in range(count)]
    ranks = ranking.non_dominated_ranks(distinct)
    assert ranks.tolist() == slow_ranks(unique).tolist()

    expected = np.zeros(len(unique))
    for rank in set(ranks):
        front = np.flatnonzero(ranks == rank)
        for values in unique.T:
            order = front[np.argsort(values[front], kind="stable")]
            if len(front) == 1 or np.ptp(values[front]) > 0:
                expected[order[1:-1]] += (values[order[2:]] - values[order[:-2]]) / (np.ptp(values[front]) or 1)
                expected[order[[0, -1]]] = np.inf
    assert ranking.crowding_distances(distinct, ranks) == pytest.approx(expected)


def test_nsga2_gives_repeats_no_crowding_credit():
    points = np.array([[0, 4], [0, 4], [4, 0], [4, 0], [2, 2], [2.1, 1.9]])
    engine = engine_for("nsga2", pop_size=4)
    engine.survive(population_of(points), np.arange(6), Random.seeded(1))
    assert len(np.unique(points[engine.kept()], axis=0)) == 4


@pytest.mark.parametrize(("seed", "objectives"), CASES)
def test_spea2_fitness_density_and_truncation(seed, objectives):
    points = cloud(seed, objectives, 25)
    unique, owner, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    packed = unique.T.copy()
    strength = [sum(dominates(a, b) for b in points) for a in points]
    raw = [sum(s for s, b in zip(strength, points, strict=True) if dominates(b, a)) for a in unique]
    assert spea2.raw_fitness(packed, copies).tolist() == raw
    for k in (1, 4):
        nearest = [np.sort(np.linalg.norm(points - a, axis=1))[k] for a in unique]
        assert neighbours.kth_distances(packed, copies, k) == pytest.approx(nearest)

    left = sorted(owner.tolist())
    while len(left) > 7:
        left.remove(min(left, key=lambda a: sorted(((unique[left] - unique[a]) ** 2).sum(axis=1))))
    spea2.truncate(packed, copies, 7)
    assert np.repeat(np.arange(len(unique)), copies).tolist() == left


@pytest.mark.parametrize("seed", range(8))
def test_spea2_drops_the_lexicographically_least(seed):
    t = np.random.default_rng(seed).permutation([0.0, 1, 3, 10])
    engine = engine_for("spea2", pop_size=3)
    engine.survive(population_of(np.column_stack([t, 10 - t])), np.arange(4), Random.seeded(seed))
    assert sorted(t[engine.kept()]) == [0, 3, 10]


@pytest.mark.parametrize(("seed", "objectives"), CASES)
def test_smsemoa_keeps_true_ranks(seed, objectives):
    points, engine = cloud(seed, objectives, 60), engine_for("smsemoa", objectives, pop_size=15)
    for child in range(len(points)):
        engine.survive(population_of(points), np.array([child]), Random.seeded(child))
        kept = engine.kept()
        assert len(kept) == min(child + 1, 15)
        assert engine.fronts.ranks[: len(kept)].tolist() == slow_ranks(points[kept]).tolist()


def sphere(seed, objectives, count=20):
    points = np.abs(np.random.default_rng(seed).normal(size=(count, objectives)))
    points = np.unique(points / np.linalg.norm(points, axis=1, keepdims=True), axis=0)
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


@pytest.mark.parametrize("objectives", [2, 3, 4, 5])
def test_least_contributor(objectives):
    places = []
    for seed in range(20):
        points = sphere(seed, objectives)
        lost = [-moocore.hypervolume(np.delete(points, row, 0), ref=2) for row in range(len(points))]
        scaled = points * np.logspace(0, 7, objectives)
        least = contributions.contributions_for(objectives).least(scaled, Random.seeded(seed))
        places.append(np.argsort(lost).tolist().index(least))
    assert max(places) == 0 if objectives <= contributions.MOST_EXACT else np.mean(places) < 1.5


@pytest.mark.parametrize(("seed", "objectives"), CASES)
def test_grid_archive(seed, objectives):
    points = np.random.default_rng(seed).permutation(
        np.vstack([sphere(seed, 5, 60)[:, :objectives], cloud(seed, objectives)])
    )
    small, large = GridArchive.empty(8, objectives, bisections=2), GridArchive.empty(200, objectives)
    for slot in range(len(points)):
        large.add(population_of(points), slot, Random.seeded(slot))
        assert small.add(population_of(points), slot, Random.seeded(slot)) == (slot in small.kept())
        small.refit()
        held = points[small.kept()]
        cells = np.minimum(3, (held - held.min(axis=0)) / np.maximum(np.ptp(held, axis=0), 1e-300) * 4).astype(int)
        assert len(held) <= 8
        assert small.crowd[: len(held)].tolist() == [(cells == cell).all(axis=1).sum() for cell in cells]
    assert sorted(points[large.kept()].tolist()) == np.unique(points[slow_ranks(points) == 0], axis=0).tolist()


def test_pesa2_picks_cells_not_members():
    t = np.array([0.0, 0.01, 0.02, 1.0])
    population, engine = population_of(np.column_stack([t, 1 - t])), engine_for("pesa2", pop_size=4, bisections=1)
    engine.survive(population, np.arange(4), Random.seeded(1))
    parents = np.zeros((4000, 2), np.int64)
    engine.select(population, parents, Random.seeded(2))
    assert (parents == 3).mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_emoea_keeps_the_point_nearest_the_corner_of_each_undominated_box(seed):
    points, engine = sphere(seed, 2, 300) + cloud(2 * seed, 2, 300) / 20, engine_for("emoea", pop_size=10, epsilon=0.1)
    for children in [np.arange(10), *np.arange(10, 300)[:, None]]:
        engine.survive(population_of(points), children, Random.seeded(1))
    boxes = np.floor(points / 0.1)
    distance = np.linalg.norm(points / 0.1 - boxes, axis=1)
    unique = np.unique(boxes, axis=0)
    inside = [np.flatnonzero((boxes == box).all(axis=1)) for box in unique[slow_ranks(unique) == 0]]
    assert sorted(engine.boxes.kept()) == sorted(each[distance[each].argmin()] for each in inside)


@pytest.mark.parametrize(("settings", "replaced"), [({}, 2), ({"replacements": 99}, 5)])
def test_moead_caps_replacements(settings, replaced):
    population = population_of(np.vstack([np.ones((10, 2)), [0, 0]]))
    engine = engine_for("moead", pop_size=10, neighbours=5, **settings)
    engine.survive(population, np.arange(11), Random.seeded(1))
    assert (engine.members[:5] == 10).sum() == (engine.members == 10).sum() == replaced


@pytest.mark.parametrize("decomposition", ["tchebycheff", "weighted-sum", "pbi"])
def test_moead_costs(decomposition):
    points, engine = cloud(0, 3, 10), engine_for("moead", 3, pop_size=10, decomposition=decomposition)
    engine.survive(population_of(points), np.arange(10), Random.seeded(1))
    for subproblem, weights in enumerate(directions("moead", 10, 3)):
        offset, unit = points[3] - points.min(axis=0), weights / np.linalg.norm(weights)
        pbi = offset @ unit + 5 * np.linalg.norm(offset - (offset @ unit) * unit)
        expected = {"tchebycheff": max(weights * offset), "weighted-sum": weights @ offset, "pbi": pbi}[decomposition]
        assert engine.decomposition.cost(points[3], subproblem) == pytest.approx(expected, abs=2e-3)


def test_dbea_finds_the_intercepts_of_a_plane():
    points = np.vstack([np.random.default_rng(0).dirichlet([1] * 3, 30), np.eye(3)]) * [2, 30, 400] + [1, -5, 7]
    corners = Corners.empty(3)
    for point in points:
        corners.offer(point)
        corners.fit(points.max(axis=0) + 1)
    assert corners.ideal == pytest.approx([1, -5, 7])
    assert corners.intercepts == pytest.approx([2, 30, 400])


@pytest.mark.parametrize(("size", "objectives", "count"), [(50, 2, 50), (100, 3, 91), (100, 10, 65), (3, 3, 3)])
def test_directions(size, objectives, count):
    weights = directions("moead", size, objectives)
    assert len(np.unique(weights, axis=0)) == count
    assert weights.sum(axis=1) == pytest.approx(1)


def test_the_pivot_has_the_largest_finite_crowding_distance():
    t = np.array([0.0, 1, 2, 6, 6, 10])
    population = population_of(np.vstack([np.column_stack([t, 10 - t]), [20, 20]]))
    assert choose_pivot(population, np.arange(3), np.arange(3, 7), Random.seeded(1)) == 3


@pytest.mark.parametrize(
    ("name", "settings", "distances"),
    [
        ("sdo", {}, [3, 0, 1]),
        ("sdo", {"lbss": 0.1}, [1, 0, 2]),
        ("psdo", {}, [1, 4, 3]),
        ("psdo", {"lbss": 0.1}, [3, 4, 2]),
    ],
)
def test_semantic_distances(name, settings, distances):
    population = population_of(np.array([[0.0, 2], [1, 1], [2, 0]]), criteria=1, cases=4)
    population.semantics[:] = [[1, -1, 0.6, 0.2], [0, 0, 0, 0], [0.3, -0.3, 0.01, 9]]
    engine_for(f"nsga2+{name}", pop_size=3, **settings).survive(population, np.arange(3), Random.seeded(1))
    assert (-4 * population.objectives[:, 2]).tolist() == distances


def test_sno_replaces_only_the_least_similar_beaten_neighbour():
    population = population_of(np.array([[1.0, 5], [2, 2], [5, 1], [6, 6], [0, 0]]), criteria=1, cases=3)
    population.semantics[:] = [[1, 0, 0], [0, 0, 0], [1, 1, 1], [1, 1, 0], [0, 0, 0]]
    engine = engine_for("moead+sno", pop_size=4)
    for children in (np.arange(4), np.array([4])):
        engine.survive(population, children, Random.seeded(1))
    assert engine.engine.members.tolist() == [0, 1, 4, 3]


@pytest.mark.parametrize("name", ["nsga2+psdo", "spea2+psdo"])
def test_clones_of_the_pivot_do_not_crowd_out_the_front(name):
    points = np.array([[0.0, 2], [2, 0], *[[1, 1]] * 4])
    population = population_of(points, criteria=1, cases=1)
    population.semantics[:, 0] = [5, -5, 0, 0, 0, 0]
    engine = engine_for(name, pop_size=3, lbss=4, ubss=4.5)
    engine.survive(population, np.arange(6), Random.seeded(1))
    assert len(np.unique(points[engine.engine.members], axis=0)) == 3
