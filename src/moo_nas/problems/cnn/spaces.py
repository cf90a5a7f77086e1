"""The spaces of networks: which layers evolution draws, and how a program becomes a complete classifier."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import product
from typing import ClassVar

from moo_nas.core.errors import UserError
from moo_nas.core.spaces import Features
from moo_nas.problems.cnn import blocks, syntax
from moo_nas.problems.cnn import network as layers
from moo_nas.problems.cnn.network import Layer, Network, Shape, ShapeError
from moo_nas.problems.cnn.spellings import network_spellings
from moo_nas.problems.cnn.syntax import ACTIVATIONS, AUTO, Step
from moo_nas.programs.derivation import Either
from moo_nas.programs.grammar import grammar_text
from moo_nas.programs.program import Operation, Program, nodes_of
from moo_nas.programs.vocabulary import Vocabulary

GRAMMARS = ("a", "b", "small", "blocks", "layers")
_RELU, _TANH = 0, 1
_FIRST_FILTERS = 32


@dataclass(frozen=True)
class Caps:
    """The largest network that may reach training."""

    params: float = math.inf
    flops: float = math.inf
    activations: float = math.inf
    """Numbers that the layers put out for one image, which is what fills the memory in training."""

    def exceeded(self, params: int, flops: int, activations: int) -> str:
        """The name of the first cap that these sizes are over, if any."""
        sizes = {"flops": flops, "params": params, "activations": activations}
        return next((name for name, size in sizes.items() if size > getattr(self, name)), "")


class LayerSpace(Vocabulary):
    """Single layers, as in Chagas et al. They fit any input: `same` padding, and pooling that stops at 1x1."""

    usual_representation = "ge"
    usual_grammar = "a"
    padding = "same"
    drawn: ClassVar[Sequence[Operation]] = (
        Operation("conv", 1, ((16, 3), (32, 3), (64, 3), (16, 5), (32, 5)), weight=4),
        Operation("batchnorm", 1, ((0.9,),), weight=2),
        Operation("maxpool", 1, ((2,),), weight=2, group="pool"),
        Operation("avgpool", 1, ((2,),), weight=0.5, group="pool"),
        Operation("dropout", 1, ((0.1,), (0.25,))),
        Operation("concat", 2, weight=0.5, group="merge"),
        Operation("add", 2, weight=0.5, group="merge"),
    )

    def __init__(self, shape: Shape, classes: int, caps: Caps = Caps(), learning_rate: float = 0.001) -> None:
        self.shape, self.classes, self.caps, self.learning_rate = shape, classes, caps, learning_rate
        arities = {**dict.fromkeys(syntax.LAYERS, 1), **dict.fromkeys(syntax.MERGES, 2)}
        operations = {name: Operation(name, arity, weight=0) for name, arity in arities.items()}
        operations |= {operation.name: operation for operation in self.drawn}
        super().__init__([Operation("input", 0), *operations.values()])

    def network(self, program: Program) -> Network:
        """The classifier, head included. One that is impossible or over a cap is a `UserError`."""
        try:
            network = _network(self, program)
        except ShapeError as error:
            raise UserError(str(error)) from None
        if name := self.caps.exceeded(network.params, network.flops, network.activations):
            raise UserError(f"the network is over the cap cnn.max_{name}={getattr(self.caps, name):,.0f}")
        return network

    def features(self, phenotypes: Sequence[Program]) -> Features:
        """Those of the network that is trained, so they are the same for every representation."""

        def of(program: Program) -> dict[str, float]:
            try:
                return _network(self, program).features
            except ShapeError:
                return {}

        return list(map(of, phenotypes))

    def misfit(self, program: Program) -> int:
        """The first layer that cannot take its input, or that takes the network over a cap."""
        position = params = flops = activations = 0
        try:
            for layer in self._layers(_steps(program)):
                params, flops = params + layer.params, flops + layer.flops
                activations += math.prod(layer.shape)
                if layer.inputs and self.caps.exceeded(params, flops, activations):
                    return position
                position += 1
        except ShapeError:
            return position
        return -1

    def parse(self, text: str) -> Program:
        return self._program(syntax.read(text))

    def show(self, phenotype: Program) -> str:
        return syntax.write(self._program(self._repaired(_steps(phenotype))))

    def drawn_form(self, program: Program) -> Program:
        """Without the stem and head that it would be given anyway."""
        steps, text = _steps(program), self.show(program)
        for position in reversed(range(len(steps))):
            if steps[position].name in ("whiten", "gmp"):
                fewer = without(steps, position)
                steps = fewer if self.show(self._program(fewer)) == text else steps
        return self._program(steps)

    def spellings(self, phenotype: Program) -> Iterator[Either]:
        for program in dict.fromkeys([self.drawn_form(phenotype), phenotype]):
            yield network_spellings(_steps(program))

    def grammar(self, source: str | None) -> str:
        name = str(source or self.usual_grammar).lower()
        if name == "layers":
            return self._grammar_of_layers()
        if name in GRAMMARS:
            return (resources.files(__package__) / "grammars" / f"{name}.bnf").read_text(encoding="utf-8")
        return grammar_text(source or name)

    def _built(self, steps: Sequence[Step]) -> Network:
        *_, output = self._layers(steps)
        head = output if len(output.shape) == 1 else self._head(output)
        rates = [step.values[0] for step in steps if step.name == "lr"]
        return Network(layers.dense(head, self.classes, "linear"), (rates or [self.learning_rate])[-1])

    def _program(self, steps: Sequence[Step]) -> Program:
        return Program(
            nodes_of([(self.index(name), inputs, values) for name, inputs, values in steps], self.node), self
        )

    def _grammar_of_layers(self) -> str:
        """Any arrangement of the layers that trees and linear programs draw, at about their rates."""
        rules = {"network": ["<layer> <layer> <more>"], "more": ["<layer> <more>"] * 4 + ["skip"]}
        rules |= {"branch": ["skip", "<layer>", "<layer> <layer>"], "layer": []}
        for each in self.drawn:
            rules["layer"] += [f"<{each.name}>"] * round(2 * each.weight)
            merge = each.name in syntax.MERGES
            rules[each.name] = [
                f"{each.name}(<layer>, <branch>)" if merge else syntax.spelling(each.name, choice)
                for choice in each.choices
            ]
        return "\n".join(f"<{name}> ::= {' | '.join(alternatives)}" for name, alternatives in rules.items())

    def _repaired(self, steps: list[Step]) -> list[Step]:
        return steps

    def _head(self, output: Layer) -> Layer:
        """What comes before the output layer, where the program ends in a feature map."""
        return layers.flatten(output)

    def _layers(self, steps: Sequence[Step]) -> Iterator[Layer]:
        """What each step puts out."""
        image = layers.image(self.shape)
        built: list[Layer] = []
        convolutions: list[int] = []  # On the longest path to each step.
        for step in steps:
            before = max((convolutions[source] for source in step.inputs), default=0)
            convolutions.append(before + (step.name == "conv"))
            inputs = [built[source] for source in step.inputs]
            built.append(self._layer(step, inputs, before) if inputs else image)
            yield built[-1]

    def _layer(self, step: Step, inputs: list[Layer], convolutions: int) -> Layer:
        source, (first, second, third, fourth) = inputs[0], step.values
        match step.name:
            case "conv":
                filters = _FIRST_FILTERS << (convolutions // 2) if first == AUTO else int(first)
                return layers.conv(source, filters, int(second), ACTIVATIONS[int(third)], fourth, self.padding)
            case "maxpool" | "avgpool":
                size, stride = int(first), int(first if second == AUTO else second)
                if self.padding == "same":
                    return layers.fitted_pool(source, step.name, size, stride)
                return layers.pool(source, step.name, (size, size), (stride, stride))
            case "batchnorm":
                return layers.batchnorm(source, first)
            case "dropout":
                return layers.dropout(source, first)
            case "dense":
                return layers.dense(source, int(first), ACTIVATIONS[int(second)])
            case "flatten":
                return layers.flatten(source)
            case "gap":
                return layers.gap(source)
            case "whiten":
                return blocks.whiten(source)
            case "stage":
                block, reduction = blocks.BLOCKS[int(second)], blocks.REDUCTIONS[int(fourth)]
                return blocks.stage(source, int(first), block, int(third), reduction)
            case "gmp":
                return blocks.gmp(source)
            case "concat":
                return layers.concat(*inputs)
            case "add":
                return layers.add(*inputs)
        return source  # `lr` belongs to the whole network.


class ValidSpace(LayerSpace):
    """What NeuroLGP's spaces share: `valid` padding, so a layer may not fit, and is then left out."""

    usual_representation = "lgp"
    usual_grammar = "layers"
    padding = "valid"

    def _repaired(self, steps: list[Step]) -> list[Step]:
        while True:
            fitting = 0
            try:
                for _ in self._layers(steps):
                    fitting += 1
                return steps
            except ShapeError:
                steps = without(steps, fitting)


_POOLS = tuple((size, stride) for size in (2, 3, 5) for stride in (1, 2, 3) if stride <= size)


class MultiBranchSpace(ValidSpace):
    """NeuroLGP-MB (Stapleton's thesis, 6.2 and Table B.3). Each group of layers is drawn equally often."""

    drawn = (
        Operation("conv", 1, tuple(product((32, 64, 128), (3, 5), (_RELU, _TANH), (0, 0.0001, 0.1)))),
        Operation("batchnorm", 1, tuple(product((0.99, 0.9, 0.75, 0.6, 0.45, 0.3, 0.1, 0.01)))),
        Operation("maxpool", 1, _POOLS, weight=0.5, group="pool"),
        Operation("avgpool", 1, _POOLS, weight=0.5, group="pool"),
        Operation("dropout", 1, tuple(product((0.1, 0.2, 0.3, 0.4, 0.5)))),
        Operation("concat", 2),
    )

    def _head(self, output: Layer) -> Layer:
        return layers.gap(output)


class ChainSpace(ValidSpace):
    """NeuroLGP (Stapleton's thesis, 5.3.3 and Tables 5.3 and B.1)."""

    drawn = (
        Operation("conv", 1, tuple(product((32, 64, 128), (3, 5)))),
        Operation("batchnorm", 1, ((0.99,), (0.9,))),
        Operation("maxpool", 1, ((2,),), weight=0.5, group="pool"),
        Operation("avgpool", 1, ((2,),), weight=0.5, group="pool"),
        Operation("dropout", 1, ((0.1,), (0.2,))),
    )
    _UNITS_BELOW: ClassVar[dict[int, int]] = {25_000: 512, 50_000: 256, 100_000: 128}
    _MOST_FLATTENED = 1_500_000

    def misfit(self, program: Program) -> int:
        return -1  # Gene silencing came with the multi-branch form.

    def _repaired(self, steps: list[Step]) -> list[Step]:
        steps = super()._repaired(steps)
        if len(steps) == 1 or steps[1].name != "conv":
            rest = [step._replace(inputs=[source + 1 for source in step.inputs]) for step in steps[1:]]
            steps = super()._repaired([steps[0], Step("conv", [0], (_FIRST_FILTERS, 3, _RELU, 0.0)), *rest])
        sizes = [math.prod(layer.shape) for layer in self._layers(steps)]
        while len(sizes) > 2 and sizes[-1] > self._MOST_FLATTENED:
            sizes.pop()
        return syntax.leading_to(steps, len(sizes) - 1)

    def _head(self, output: Layer) -> Layer:
        flat = layers.flatten(output)
        units = [units for limit, units in self._UNITS_BELOW.items() if flat.shape[0] < limit]
        return layers.dense(layers.dropout(flat, 0.2), units[0]) if units else flat


@functools.lru_cache(maxsize=1024)
def _network(space: LayerSpace, program: Program) -> Network:
    return space._built(space._repaired(_steps(program)))


def _steps(program: Program) -> list[Step]:
    return [Step(operation.name, inputs, values) for operation, inputs, values in program.steps()]


def without(steps: list[Step], position: int) -> list[Step]:
    """The steps with one replaced by its first input."""

    def bypass(source: int) -> int:
        return steps[position].inputs[0] if source == position else source

    rewired = [step._replace(inputs=[bypass(source) for source in step.inputs]) for step in steps]
    return syntax.leading_to(rewired, bypass(len(steps) - 1))
