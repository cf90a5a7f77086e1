"""The space of the `default` preset: a row of stages, cut down until it is within the caps."""

from collections.abc import Sequence
from itertools import product

from moo_nas.problems.cnn import syntax
from moo_nas.problems.cnn.network import Layer, ShapeError, ancestry, work
from moo_nas.problems.cnn.spaces import LayerSpace, without
from moo_nas.problems.cnn.syntax import AUTO, Step
from moo_nas.programs.program import Operation, Program

_WIDTHS = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384)
_POOLS = ("input", "maxpool", "avgpool")
_FAMILY = ((8, 16, 16), (12, 24, 32), (16, 32, 64), (24, 48, 96))
_DESIGNS = ((48, 128, 128), (32, 64, 128), (16, 32, 32), (32, 128, 192), (8, 16, 16), (24, 48, 96))
_LEAN_DESIGNS = ((64, 96, 128), (16, 24, 24), (48, 64, 96), (24, 48, 48), (96, 192, 256), (8, 16, 16))
_WORK_A_FLOP = 1.25
"""A network of large, thin maps is slow for its FLOPs, so its `work` is held to this multiple of their cap."""


class BlockSpace(LayerSpace):
    """Stages get a whitening stem and global max pooling, unless the program has its own stem or head."""

    usual_grammar = "blocks"
    # The blocks, their count and the reduction come at the rates of the grammar.
    drawn = (
        Operation("stage", 1, tuple(product(_WIDTHS, (0, 0, 1, 2, 3), (0, 1, 1, 2), (0, 0, 0, 0, 1, 2, 3))), weight=12),
        Operation("avgpool", 1, ((2,),), weight=0.5),
    )

    minds_params = False

    @property
    def designs(self) -> Sequence[str]:
        """Separable blocks get more from a parameter, and plain ones more from a second."""
        return self._plain(_LEAN_DESIGNS, "separable") if self.minds_params else self._plain(_DESIGNS, "residual")

    @property
    def family(self) -> Sequence[str]:
        """What one would write by hand, in four sizes."""
        return list(dict.fromkeys(self.show(self.parse(text)) for text in self._plain(_FAMILY, "residual")))

    def _plain(self, widths: Sequence[tuple[int, int, int]], block: str) -> list[str]:
        """Three stages of one block, after Jordan's airbench. A small image is not halved at once."""
        reductions = "maxpool" if min(self.shape[:2]) > 8 else "none", "maxpool", "maxpool"
        stage = f"stage({{}}, {block}, 1, {{}})".format
        return [" ".join(map(stage, three, reductions)) for three in widths]

    def misfit(self, program: Program) -> int:
        return -1  # All that is drawn fits.

    def _repaired(self, steps: list[Step]) -> list[Step]:
        names = [step.name for step in steps]
        if "stage" not in names:
            return steps
        try:
            if len([*self._layers(steps)][-1].shape) == 3:
                steps = _inserted(steps, len(steps) - 1, Step("gmp", [], (0, 0, 0, 0)))
            first = names.index("stage")
            if all(name in _POOLS for name in names[:first]):
                steps = _inserted(steps, steps[first].inputs[0], Step("whiten", [], (0, 0, 0, 0)))
            while smaller := self._smaller(steps):
                steps = smaller
        except ShapeError:
            pass  # `network` names the layer.
        return steps

    def _smaller(self, steps: list[Step]) -> list[Step] | None:
        """The next step towards the caps: a narrower stage, or at last fewer stages or a halved image."""
        network, outputs = self._built(steps), [*self._layers(steps)]
        over = self.caps.exceeded(network.params, network.flops, network.activations)
        if not over and network.work <= _WORK_A_FLOP * self.caps.flops:
            return None

        def cost(output: Layer) -> int:
            return sum(layer.params if over == "params" else work(layer) for layer in ancestry(output))

        stages = [at for at, step in enumerate(steps) if step.name == "stage"]
        if wide := [at for at in stages if steps[at].values[0] > _WIDTHS[0]]:
            at = max(wide, key=lambda at: cost(outputs[at]) - cost(outputs[steps[at].inputs[0]]))
            width, *rest = steps[at].values
            narrower = steps[at]._replace(values=(max(each for each in _WIDTHS if each < width), *rest))
            return [*steps[:at], narrower, *steps[at + 1 :]]
        if over == "params":
            return without(steps, stages[-1]) if len(stages) > 1 else None
        if over and max(outputs[steps[stages[0]].inputs[0]].shape[:2]) > 1:
            return _inserted(steps, 0, Step("avgpool", [], (2, AUTO, 0, 0)))
        return None


def _inserted(steps: list[Step], after: int, step: Step) -> list[Step]:
    """The steps with a new one between `after` and all that read it."""
    rest = [each._replace(inputs=[at + (at >= after) for at in each.inputs]) for each in steps[after + 1 :]]
    return syntax.leading_to([*steps[: after + 1], step._replace(inputs=[after]), *rest], len(steps))
