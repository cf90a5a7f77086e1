"""Tree GP (Koza 1992). A genome is the tree's primitives in postfix order, so a subtree is a slice."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moo_nas.compiling.jit import ZERO, copy, kernel
from moo_nas.core.arrays import Array, Ints
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.random import Random
from moo_nas.core.representation import Representation, Variation
from moo_nas.core.settings import setting
from moo_nas.programs.program import MAX_NODES, Program
from moo_nas.programs.types import Types
from moo_nas.programs.vocabulary import Primitives, Vocabulary

ATTEMPTS = 50
"""Tries at a child within the limits, before it is a copy of its mother."""


@dataclass(frozen=True, kw_only=True)
class Tree(Representation):
    """Ramped half-and-half, then subtree crossover or subtree mutation. The root has depth 0."""

    spaces = (Vocabulary,)

    crossover: float = setting(0.6, "Share of children that are crossed", 0, 1)
    mutation: float = setting(0.4, "Share of children that are mutated", 0, 1)
    min_depth: int = setting(1, "Least depth of a new tree's leaves", 0, MAX_NODES)
    initial_depth: int = setting(5, "Greatest depth of a new tree or a mutation's subtree", 0, MAX_NODES)
    max_depth: int = setting(8, "Greatest depth of any tree", 0, MAX_NODES)
    max_nodes: int = setting(800, "Most nodes in a tree", 1, MAX_NODES)
    inner_points: float = setting(0.9, "Share of cut points that are inner nodes", 0, 1)

    def bind(self, space: Vocabulary) -> Variation:
        if self.min_depth > self.max_depth:
            raise UserError(f"min_depth ({self.min_depth}) must not exceed max_depth ({self.max_depth}).")
        if self.initial_depth > max(self.max_depth, Tree.initial_depth):
            warn_once(f"New trees stop at max_depth ({self.max_depth}), short of initial_depth. Raise max_depth too.")
        widest, types = int(space.primitives.arity.max()), space.types
        least = self.min_depth if types is None else max(self.min_depth, int(types.lowest[0]))
        if least > self.max_depth:
            raise UserError(f"With these types every tree has depth {least} or more. Raise max_depth.")
        if sum(widest**level for level in range(least + 1)) > self.max_nodes:
            raise UserError(f"A tree of min_depth {least} needs over max_nodes ({self.max_nodes}). Change one.")
        fan = space.primitives.widest
        width = min(self.max_nodes, (fan ** (self.max_depth + 1) - 1) // (fan - 1))
        depths = self.min_depth, min(max(self.initial_depth, self.min_depth), self.max_depth), self.max_depth
        stack, graft = np.zeros(width + space.node["inputs"].shape[0], np.int64), np.zeros(width, np.int32)
        trees = TreeVariation(space.primitives, *depths, self.inner_points, stack, graft)
        return trees if types is None else TypedTreeVariation(trees, types, np.zeros_like(stack))

    def encode(self, space: Vocabulary, phenotype: Program, sample: Array) -> Array:
        """A node that feeds several others is written out for each."""
        trees: list[list[int]] = []
        depths: list[int] = []
        for primitive, inputs in space.genes(phenotype):
            trees.append([*(each for source in inputs for each in trees[source]), primitive])
            depths.append(max((depths[source] + 1 for source in inputs), default=0))
            if len(trees[-1]) > self.max_nodes:
                raise UserError(
                    f"As a tree, {str(phenotype)[:80]!r} has over {self.max_nodes} nodes. Raise tree.max_nodes."
                )
        if depths[-1] > self.max_depth:
            raise UserError(
                f"{str(phenotype)[:80]!r} is deeper than {self.max_depth}. Raise tree.max_depth to {depths[-1]}."
            )
        return np.array(trees[-1], np.int32)


class TreeVariation(NamedTuple):
    primitives: Primitives
    min_depth: int
    initial_depth: int
    max_depth: int
    inner_points: float
    stack: Ints
    graft: Array

    def blank(self) -> Array:
        return np.zeros_like(self.graft)

    @kernel
    def sample(self, child: Array, random: Random) -> int:
        deepest = self.min_depth + random.below(self.initial_depth - self.min_depth + 1)
        return self.grow(deepest if random.below(2) else self.min_depth, deepest, child, random)

    @kernel
    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        for _ in range(ATTEMPTS):
            start, stop = self.subtree(father, random)
            length = self.splice(mother, father[start:stop], child, random)
            if length:
                return length
        return copy(mother, child)

    @kernel
    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        for _ in range(ATTEMPTS):
            deepest = random.below(self.initial_depth + 1)
            size = self.grow(min(1, deepest), deepest, self.graft, random)
            length = self.splice(parent, self.graft[:size], child, random)
            if length:
                return length
        return copy(parent, child)

    @kernel
    def decode(self, genome: Array, out: Array) -> int:
        stack, top = self.stack, 0
        for position, primitive in enumerate(genome):
            top -= self.primitives.arity[primitive]
            self.primitives.write(primitive, stack, top, out, position)
            stack[top], top = position, top + 1
        return len(genome)

    @kernel
    def grow(self, shallowest: int, deepest: int, tree: Array, random: Random) -> int:
        """A tree with its leaves between two depths, as far as there is room. Reversed, prefix order is postfix."""
        open_depths, top, size = self.stack, 1, 0
        open_depths[0] = 0
        while top:
            top -= 1
            depth = open_depths[top]
            branches = depth < deepest and size + top + self.primitives.widest < len(tree)
            tree[size] = self.primitives.draw(depth >= shallowest or not branches, branches, random)
            for _ in range(self.primitives.arity[tree[size]]):
                open_depths[top], top = depth + 1, top + 1
            size += 1
        return _reverse(tree[:size])

    @kernel
    def subtree(self, tree: Array, random: Random) -> tuple[int, int]:
        """The slice of a random subtree."""
        arity, inner = self.primitives.arity, len(tree) > 1 and random.uniform() < self.inner_points
        root = random.below(len(tree))
        while (arity[tree[root]] > 0) != inner:
            root = random.below(len(tree))
        start, missing = root, arity[tree[root]]
        while missing:
            start -= 1
            missing += arity[tree[start]] - 1
        return start, root + 1

    @kernel
    def splice(self, host: Array, graft: Array, child: Array, random: Random) -> int:
        """`host` with `graft` for a random subtree. The length is 0 if that is too large or too deep."""
        start, stop = self.subtree(host, random)
        length = len(host) - (stop - start) + len(graft)
        ancestors = later = 0  # `later` counts the whole subtrees that lie between the graft and a primitive
        for primitive in host[stop:]:
            later -= self.primitives.arity[primitive]
            ancestors, later = ancestors + (later < 0), (later + 1) * (later >= 0)
        if length > len(child) or ancestors + self.depth(graft) > self.max_depth:
            return 0
        copy(host[:start], child)
        copy(graft, child[start:])
        copy(host[stop:], child[start + len(graft) :])
        return length

    @kernel
    def depth(self, tree: Array) -> int:
        heights, top = self.stack, 0
        for primitive in tree:
            arity = self.primitives.arity[primitive]
            top -= arity
            height = max((heights[top] + 1) * (arity > 0), (heights[top + 1] + 1) * (arity > 1))
            for side in range(2, arity):  # the first two need no branch
                height = max(height, heights[top + side] + 1)
            heights[top], top = height, top + 1
        return int(heights[0])


class TypedTreeVariation(NamedTuple):
    """Strongly typed GP (Montana 1995). Trees grow to fit their types, and a child that breaks one is bred again."""

    trees: TreeVariation
    types: Types
    kinds: Ints
    """A stack of types."""

    def blank(self) -> Array:
        return self.trees.blank()

    @kernel
    def sample(self, child: Array, random: Random) -> int:
        trees, size = self.trees, 0
        deepest = trees.min_depth + random.below(trees.initial_depth - trees.min_depth + 1)
        while size == 0:
            size = self.grow_typed(ZERO, deepest if random.below(2) else trees.min_depth, deepest, child, random)
            deepest -= 1
        return size

    @kernel
    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        for _ in range(ATTEMPTS):
            length = self.trees.cross(mother, father, child, random)
            if self.is_well_typed(child[:length]):
                return length
        return copy(mother, child)

    @kernel
    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        trees = self.trees
        for _ in range(ATTEMPTS):
            kind = self.types.gives[parent[trees.subtree(parent, random)[1] - 1]]
            deepest = random.below(trees.initial_depth + 1)
            size = self.grow_typed(kind, min(1, deepest), deepest, trees.graft, random)
            length = trees.splice(parent, trees.graft[:size], child, random) if size else 0
            if length and self.is_well_typed(child[:length]):
                return length
        return copy(parent, child)

    @kernel
    def decode(self, genome: Array, out: Array) -> int:
        return self.trees.decode(genome, out)

    @kernel
    def grow_typed(self, kind: int, shallowest: int, deepest: int, tree: Array, random: Random) -> int:
        """As `grow`, but leaves lie outside the two depths where the types demand it. 0 if there is no room."""
        primitives, types, open_depths, open_kinds = self.trees.primitives, self.types, self.trees.stack, self.kinds
        open_depths[0], open_kinds[0], top, size = 0, kind, 1, 0
        while top:
            top -= 1
            depth, wanted = open_depths[top], open_kinds[top]
            room = max((deepest - depth) * (size + top + primitives.widest < len(tree)), types.lowest[wanted])
            branches = types.lowest_call[wanted] <= room
            while True:
                primitive = primitives.draw(depth >= shallowest or not branches, branches, random)
                if types.fitting[types.gives[primitive], wanted] and types.heights[primitive] <= room:
                    break
            if size + top + primitives.arity[primitive] >= len(tree):
                return 0
            for side in range(primitives.arity[primitive]):
                open_depths[top], open_kinds[top], top = depth + 1, types.takes[primitive, side], top + 1
            tree[size], size = primitive, size + 1
        return _reverse(tree[:size])

    @kernel
    def is_well_typed(self, tree: Array) -> bool:
        types, kinds, top = self.types, self.kinds, 0
        for primitive in tree:
            arity = self.trees.primitives.arity[primitive]
            top -= arity
            for side in range(arity):
                if not types.fitting[kinds[top + side], types.takes[primitive, side]]:
                    return False
            kinds[top], top = types.gives[primitive], top + 1
        return bool(types.fitting[kinds[0], 0])


@kernel
def _reverse(tree: Array) -> int:
    """In place. Return the length."""
    for position in range(len(tree) // 2):
        tree[position], tree[-1 - position] = tree[-1 - position], tree[position]
    return len(tree)
