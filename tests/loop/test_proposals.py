"""Engines that propose their own children, and wrappers that screen an engine's."""

import runpy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from moo_nas import Algorithm, FunctionProblem, Plan, UserError, get_algorithm, optimize, testing
from moo_nas.core.population import Genomes

FILE = Path(__file__).parents[2] / "examples" / "differential.py"
Evolution = runpy.run_path(str(FILE))["Evolution"]
CURVE = FunctionProblem(lambda x: (x[0], 1 - x[0] + x[1]), bounds=[(0, 1)] * 2)
WORDS = FunctionProblem(lambda text: (len(text), -text.count("ab")), grammar="<w> ::= a<w> | b<w> | b")


def algorithm(engine):
    @dataclass(frozen=True, kw_only=True)
    class Outside(Algorithm):
        def start(self, setup):
            size = self.pop_size
            return Plan(engine(size, 0.5, 0.5, setup.bounds or CURVE.space), initial=size, brood=size, capacity=size)

    return Outside()


class Shortest:
    """Of two children for each row, the one whose genome sums to less."""

    def __init__(self, inner, nursery):
        self._inner, self.heard = inner, 0

    def propose(self, population, genomes, brood, random):
        other = Genomes(*map(np.copy, brood))
        for each in (brood, other):
            self._inner.propose(population, genomes, each, random)
        for row in range(self.heard % 3, len(brood.lengths)):
            if other.vectors[row, : other.lengths[row]].sum() < brood.vectors[row, : brood.lengths[row]].sum():
                for column, chosen in zip(brood, other, strict=True):
                    column[row] = chosen[row]

    def update(self, population, genomes, children, random):
        self.heard += 1
        self._inner.update(population, genomes, children, random)

    def kept(self):
        return self._inner.kept()


def screened(name):
    @dataclass(frozen=True, kw_only=True)
    class Screened(Algorithm):
        def start(self, setup):
            return replace(get_algorithm(name, pop_size=self.pop_size).start(setup), wrapper=Shortest)

    return Screened()


def test_what_is_proposed_is_scored_and_comes_back_with_its_mother():
    class Halving(Evolution):
        def propose(self, population, genomes, brood, random):
            brood.vectors[:], brood.parents[:, 0] = genomes.vectors[self.members] / 2, self.members

        def update(self, population, genomes, children, random):
            mothers = genomes.parents[children, 0]
            assert mothers.tolist() == (self.members.tolist() or [-1] * 5)[: len(children)]
            assert mothers[0] < 0 or (genomes.vectors[children] == genomes.vectors[mothers] / 2).all()
            self.members = children

    vectors = optimize(CURVE, algorithm(Halving), pop_size=5, evaluations=18).log[["x0", "x1"]].to_numpy()
    assert (vectors[5:] == vectors[:-5] / 2).all()


def test_the_contract_catches_an_engine_that_learns_while_it_proposes():
    class Remembering(Evolution):
        def propose(self, population, genomes, brood, random):
            super().propose(population, genomes, brood, random)
            self.velocities = brood.vectors - genomes.vectors[brood.parents[:, 0]]

    with pytest.raises(AssertionError, match="propose changed the engine's state"):
        testing.proposes_freely(algorithm(Remembering))


@pytest.mark.parametrize(("name", "problem"), [("nsga2", WORDS), (f"{FILE}:DE", CURVE)], ids=["selects", "proposes"])
def test_a_wrapper_screens_any_engine_and_is_saved(name, problem, tmp_path):
    whole, plain = (optimize(problem, each, pop_size=6, evaluations=40) for each in (screened(name), name))
    for budget in (4, 9, 20, 24, 40):
        resumed = optimize(problem, screened(name), pop_size=6, evaluations=budget, checkpoint=tmp_path / "run.npz")
    scores = [each.log.drop(columns="seconds") for each in (whole, resumed, plain)]
    assert scores[0].equals(scores[1]) and not scores[0].equals(scores[2])


@pytest.mark.parametrize(
    ("column", "where", "value", "message"),
    [
        ("vectors", (2, 1), 1.5, "gave 1.5 for variable 1 of child 2, which is not between 0 and 1"),
        ("vectors", 3, np.nan, "gave nan for variable 0 of child 3"),
        ("vectors", ..., np.nan, "must fill its argument"),
        ("lengths", 0, 1, "every vector has 2 variables"),
        ("parents", 0, 10**9, "propose names slot 1000000000"),
    ],
)
def test_a_bad_proposal_stops_the_run(column, where, value, message):
    class Faulty(Evolution):
        def propose(self, population, genomes, brood, random):
            super().propose(population, genomes, brood, random)
            getattr(brood, column)[where] = value

    with pytest.raises(UserError, match=message):
        optimize(CURVE, algorithm(Faulty), pop_size=5, evaluations=20)


def test_a_proposer_cannot_change_its_members_vectors():
    class Meddling(Evolution):
        def update(self, population, genomes, children, random):
            super().update(population, genomes, children, random)
            genomes.vectors[:] = 0

    meddled, plain = (optimize(CURVE, algorithm(each), pop_size=5, evaluations=20) for each in (Meddling, Evolution))
    assert meddled.texts == plain.texts


def test_pairings_with_no_meaning_are_refused():
    for engine in (f"{FILE}:DE", algorithm(Evolution)):
        with pytest.raises(UserError, match="moves real vectors"):
            optimize(WORDS, engine, evaluations=10)
    with pytest.raises(UserError, match="never crosses"):
        optimize(CURVE, f"{FILE}:DE+ssc", evaluations=10)
