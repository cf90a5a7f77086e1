"""The texts that read as one network, for finding it in a grammar: with `skip`, and with or without defaults."""

from collections.abc import Sequence

from moo_nas.problems.cnn.syntax import LAYERS, MERGES, Step, spelling
from moo_nas.programs.derivation import Either

_SKIPS = Either(*("skip" * count for count in range(8)))


def network_spellings(steps: Sequence[Step]) -> Either:
    """A merge's branches start from the last layer that both must pass through."""
    passed: list[set[int]] = []
    for position, step in enumerate(steps):
        passed.append({position}.union(set.intersection(*(passed[at] for at in step.inputs)) if step.inputs else ()))

    def row(start: int, stop: int) -> list[str | Either]:
        parts: list[str | Either] = [_SKIPS]
        while stop != start:
            step, stop = steps[stop], max(passed[stop] - {stop})
            if step.name in MERGES:
                left, right = (row(stop, source) for source in step.inputs)
                parts[:0] = _SKIPS, Either([f"{step.name}(", *left, ",", *right, ")"])
            else:
                parts[:0] = _SKIPS, _layer(step)
        return parts

    return Either(row(0, len(steps) - 1))


def _layer(step: Step) -> Either:
    shortest = spelling(step.name, step.values)
    words = [parameter.spell(value) for parameter, value in zip(LAYERS[step.name], step.values, strict=False)]
    longer = [f"{step.name}({','.join(words[:count])})" for count in range(shortest.count(",") + 1, len(words) + 1)]
    return Either(shortest, *longer, *[f"{step.name}()"] * (shortest == step.name))
