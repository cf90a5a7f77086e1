"""Each engine's steps on a few points, where the right outcome can be worked out by hand."""

import numpy as np
import pytest

from moo_nas import Objective, get_algorithm, get_representation
from moo_nas.algorithms.dbea import is_strictly_dominated
from moo_nas.core.algorithm import Setup
from moo_nas.core.population import BARRIER, Population
from moo_nas.core.random import Random
from moo_nas.core.spaces import Box


class Trial:
    """An engine that has been told of the first `pop_size` of some points. A point's slot is its row."""

    def __init__(self, name, points, sizes=0, semantics=0, unit=1.0, seed=1, **settings):
        settings.setdefault("pop_size", len(points))
        plan = get_algorithm(name, **settings).start(Setup([Objective("a", unit=unit), Objective("b", unit=unit)]))
        self.engine, self.random = plan.engine, Random.seeded(seed)
        self.population = population = Population.empty(len(points), 2, plan.criteria, cases=4)
        population.objectives[:, :2] = population.values[:] = points
        population.size[:], population.semantics[:] = sizes, semantics
        self.tell(*range(plan.initial))

    def tell(self, *slots):
        self.engine.survive(self.population, np.array(slots), self.random)
        return self

    def parents(self, count=3000):
        parents = np.full((count, 2), -1)
        self.engine.select(self.population, parents, self.random)
        return parents

    def shares(self):
        parents = self.parents().ravel()
        return np.bincount(parents, minlength=len(self.population.size)) / len(parents)

    @property
    def kept(self):
        return set(self.engine.kept().tolist())


def line(*positions):
    """Points that do not dominate one another."""
    return [[position, 10.0 - position] for position in positions]


def wins(places, size=2):
    """The chance of winning a tournament, for members in these places from 0, the best."""
    at_best = 1 - np.array(places) / len(places)
    return pytest.approx(at_best**size - (at_best - 1 / len(places)) ** size, abs=0.03)


PLACES = [2, 0, 3, 1]
CHAIN = [[place, place] for place in PLACES]


@pytest.mark.parametrize("name", ["nsga2", "spea2", "smsemoa", "nsga2+sdo", "spea2+sdo"])
def test_the_better_member_wins_a_tournament(name):
    assert Trial(name, CHAIN).shares() == wins(PLACES)


def test_the_best_of_five_wins_in_the_ga():
    assert Trial("ga", CHAIN).shares() == wins(PLACES, size=5)


def test_emoea_mates_a_tournaments_winner_with_a_member_of_the_archive():
    assert 2 * Trial("emoea", CHAIN).shares() - np.equal(PLACES, 0) == wins(PLACES)


def test_the_better_member_wins_in_pymoos_tournament():
    assert np.argsort(-Trial("pymoo:agemoea", CHAIN).shares()).tolist() == np.argsort(PLACES).tolist()


def test_the_lesser_violation_wins_while_pymoo_sees_nobody():
    assert Trial("pymoo:nsga3", BARRIER * (750.0 + np.array(CHAIN))).shares() == wins(PLACES)


@pytest.mark.parametrize("name", ["nsga2", "spea2"])
def test_the_less_crowded_member_of_a_front_wins_a_tournament(name):
    shares = Trial(name, line(0, 3, 3.5, 5.5, 10)).shares()
    assert min(shares[0], shares[4]) > shares[3] > max(shares[1], shares[2])


@pytest.mark.parametrize("name", ["nsga2", "spea2", "smsemoa"])
def test_parents_outlive_worse_children(name):
    assert Trial(name, [*line(0, 5, 10), [0, 11], [6, 6], [11, 0]], pop_size=3).tell(3, 4, 5).kept == {0, 1, 2}


@pytest.mark.parametrize("name", ["nsga2", "spea2", "smsemoa"])
def test_the_most_crowded_point_of_a_front_leaves(name):
    assert Trial(name, line(0, 1, 6, 10), pop_size=3).tell(3).kept == {0, 2, 3}


@pytest.mark.parametrize("name", ["nsga2", "spea2", "smsemoa"])
def test_a_crowded_point_outlives_a_lone_dominated_one(name):
    assert Trial(name, [*line(0, 0.1, 10), [50, 50]], pop_size=3).tell(3).kept == {0, 1, 2}


@pytest.mark.parametrize("name", ["nsga2", "spea2", "smsemoa", "emoea", "paes", "random"])
@pytest.mark.parametrize("sizes", [[3, 5], [5, 3]])
@pytest.mark.parametrize("seed", range(3))
def test_of_two_on_a_point_the_smaller_stays(name, sizes, seed):
    settings = {"distinct": True} if name == "emoea" else {}
    assert Trial(name, line(5, 5), sizes, seed=seed, pop_size=1, **settings).tell(1).kept == {np.argmin(sizes)}


@pytest.mark.parametrize("name", ["spea2", "moead", "emoea", "dbea", "nsga2"])
def test_an_objectives_scale_changes_nothing(name):
    position = np.random.default_rng(0).random(60)
    points = np.column_stack([position, 1 - position**2])
    plain, stretched = (Trial(name, points * [1, scale], unit=None, pop_size=10) for scale in (4, 4096))
    assert plain.tell(*range(10, 60)).kept == stretched.tell(*range(10, 60)).kept


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("engine", ["nsga2", "spea2"])
def test_the_semantic_distance_cuts_the_last_front(engine, seed):
    """The pivot is point 1. The others differ from it in 1, 3 and 2 cases."""
    semantics = [np.arange(4) < count for count in (1, 0, 3, 2)]
    for name, members in {"sdo": [2, 3, 0], "psdo": [1, 0, 3]}.items():
        trial = Trial(f"{engine}+{name}", line(0, 5, 10, 9), semantics=semantics, seed=seed, pop_size=3)
        assert trial.tell(3).engine.engine.members.tolist() == members


def test_the_ga_keeps_its_elite_and_no_other_parent():
    points = [[value, 0] for value in (3, 0, 4, 1, 2, 9, 8, 7)]
    assert Trial("ga", points, pop_size=5, elite=0.4).tell(5, 6, 7).kept == {1, 3, 5, 6, 7}


def test_moead_mates_two_different_neighbours_of_each_subproblem_in_turn():
    trial = Trial("moead", [*line(0, 2, 4, 6, 8), [99, 99]], pop_size=5, neighbours=3).tell(5)
    parents = trial.parents(500).reshape(100, 5, 2)
    assert (parents[..., 0] != parents[..., 1]).all()
    neighbourhoods = [{0, 1, 2}, {1, 2, 3}, {2, 3, 4}, {2, 3, 4}, {0, 1, 2}]  # from subproblem 1 on
    assert [set(parents[:, row].ravel()) for row in range(5)] == neighbourhoods


def test_a_moead_child_replaces_only_neighbours_that_it_beats_on_their_own_weights():
    trial = Trial("moead", [*line(10, 5, 0), [4, 4]], pop_size=3, replacements=3).tell(3)
    assert trial.engine.members.tolist() == [0, 3, 2]


def test_moead_archives_a_child_that_replaces_nobody():
    trial = Trial("moead", line(10, 5, 0, 2), pop_size=3, archive_size=9).tell(3)
    assert trial.engine.members.tolist() == [0, 1, 2]
    assert 3 in trial.kept


@pytest.mark.parametrize("decomposition", ["tchebycheff", "weighted-sum", "pbi"])
def test_moead_costs_an_infeasible_point_by_its_violation_alone(decomposition):
    g = Trial("moead", line(10, 5, 0), decomposition=decomposition).engine.decomposition
    assert [g.cost(np.full(2, 750 * BARRIER), subproblem) for subproblem in range(3)] == [750 * BARRIER] * 3


DIRECTIONS = [[0, 10], [3, 5], [10, 0]]
"""For DBEA: the ends lie on their directions, and the middle lies off the diagonal."""


@pytest.mark.parametrize(
    ("child", "strict", "replaces"),
    [([5, 5], True, True), ([5, 5], False, False), ([6, 6], True, False), ([1, 7], True, False), ([4, 4], True, True)],
)
def test_dbea_takes_a_child_nearer_its_direction_unless_a_member_is_better_everywhere(child, strict, replaces):
    assert Trial("dbea", [*DIRECTIONS, child], pop_size=3, strict=strict).tell(3).kept == {0, 3 if replaces else 1, 2}


def test_dbea_takes_the_nearer_of_two_on_a_direction():
    assert Trial("dbea", [[0, 8], [4, 4], [8, 0], [0, 5]], pop_size=3).tell(3).kept == {3, 1, 2}


def test_a_corner_solution_that_has_left_dbeas_population_still_discards():
    engine = Trial("dbea", DIRECTIONS).engine
    assert not is_strictly_dominated(np.array([1.0, 9]), engine.members, engine.corners)
    engine.corners.offer(np.array([-1.0, 8]))
    assert is_strictly_dominated(np.array([1.0, 9]), engine.members, engine.corners)


def test_dbea_seeks_the_least_violation_before_it_has_corners():
    assert (
        3 in Trial("dbea", BARRIER * np.array([[753.0] * 2, [752] * 2, [751] * 2, [750] * 2]), pop_size=3).tell(3).kept
    )


def test_a_dominated_member_does_not_stretch_dbeas_scale():
    engine = Trial("dbea", [[0, 2], [0, 90], [3, 0]]).engine
    assert engine.largest.tolist() == [3, 2]


def test_dbea_breeds_each_member_in_turn():
    trial = Trial("dbea", [*DIRECTIONS, [99, 99]], pop_size=3).tell(3)
    assert trial.parents(4)[:, 0].tolist() == [1, 2, 0, 1]


@pytest.mark.parametrize(("child", "moves"), [([4, 4], True), ([6, 6], False)])
def test_paes_moves_to_a_child_that_dominates(child, moves):
    assert Trial("paes", [[5, 5], child]).tell(1).parents(1)[0, 0] == moves


@pytest.mark.parametrize(("positions", "parent"), [((0, 10, 1), 1), ((0, 10, 9, 1), 3)])
def test_paes_moves_to_an_incomparable_child_only_in_an_emptier_cell(positions, parent):
    trial = Trial("paes", line(*positions), bisections=1).tell(*range(1, len(positions)))
    assert trial.parents(1)[0, 0] == parent


@pytest.mark.parametrize("seed", range(4))
def test_a_full_archive_drops_from_its_most_crowded_cell(seed):
    trial = Trial("pesa2", line(0, 1, 2, 10, 9), seed=seed, pop_size=4, archive_size=4, bisections=1).tell(4)
    assert {3, 4} < set(trial.engine.archive.kept())


@pytest.mark.parametrize("seed", range(4))
def test_an_emoea_child_replaces_a_member_that_it_dominates_or_else_any_unless_it_is_dominated(seed):
    def members_after(child):
        return set(Trial("emoea", [*line(0, 5, 10), child], seed=seed, pop_size=3).tell(3).engine.members.kept())

    assert members_after([4, 4]) == {0, 3, 2}
    assert members_after([6, 6]) == {0, 1, 2}
    assert 3 in members_after([2, 8])


def children_of(operator, *parents, **settings):
    variation, random = get_representation("real", **settings).bind(Box([(-1e3, 1e3)] * 20_000)), Random.seeded(1)
    child = variation.blank()
    getattr(variation, operator)(*(np.full(20_000, parent) for parent in parents), child, random)
    return child


@pytest.mark.parametrize("index", [2, 15])
def test_sbx_spreads_as_deb_and_agrawal_give(index):
    child = children_of("cross", -1.0, 1.0, crossover_index=index)
    crossed = child[child != -1]
    assert (len(crossed) / len(child), np.mean(crossed > 0)) == pytest.approx((0.5, 0.5), abs=0.03)
    for chance in (0.1, 0.3, 0.5, 0.7, 0.9):
        spread = (2 * chance if chance <= 0.5 else 1 / (2 - 2 * chance)) ** (1 / (index + 1))
        assert np.mean(abs(crossed) <= spread) == pytest.approx(chance, abs=0.03)


def test_polynomial_mutation_steps_as_deb_gives():
    child = children_of("mutate", 0.0, variable_rate=0.5)
    steps = child[child != 0] / 2e3
    assert (len(steps) / len(child), np.mean(steps > 0)) == pytest.approx((0.5, 0.5), abs=0.03)
    for chance in (0.2, 0.5, 0.8):
        assert np.mean(abs(steps) <= 1 - (1 - chance) ** (1 / 21)) == pytest.approx(chance, abs=0.03)
