"""The settings of a search for networks, and the presets that fill them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from moo_nas.core.errors import UserError
from moo_nas.core.settings import setting
from moo_nas.data.images import RULES, ImageSet, load_images
from moo_nas.problems.cnn.scoring import MEASURES
from moo_nas.problems.cnn.trainer import PLAIN, Recipe

Measure = Literal["accuracy", "f1_score", "balanced_accuracy", "recall", "params", "flops", "latency"]

_ONE_TRAINING: dict[str, Any] = {"finalists": 0, "final_epochs": 0, "effort": 1.0, "positive": None}
"""What the papers and version 1 have. A problem's identity names these settings only where they differ from it."""


@dataclass(frozen=True, kw_only=True)
class CNNSettings(Recipe):
    """`cnn.*`. The defaults are those of the `default` preset."""

    data: Path | None = setting(None, "A local file or folder to read in place of a download")
    objectives: tuple[Measure, ...] = setting(
        MEASURES[:2], "Among accuracy, f1_score, balanced_accuracy, recall, params, flops and latency"
    )
    positive: str | None = setting(None, "The class whose recall is the objective; by default the rarest")
    space: Literal["blocks", "default", "chain", "multi-branch"] = setting("blocks", "The layers, repairs and head")
    finalists: int = setting(4, "So many leading networks train again, three times as long, to decide the front", 0)
    family: bool = setting(True, "Train four hand-written networks like finalists, to draw them beside the front")
    final_epochs: int | None = setting(None, "Of the front's final training; 0 for none. Default: by its cost", 0)
    effort: float = setting(
        1.0, "Scales the plan, which takes two cores ten minutes at 1. --seconds sets it", 1e-6, 1e7
    )
    edition: int = setting(2, "1 gives the default preset of release 0.1.0", 1, 2)
    size: int | None = setting(None, "Make the images squares of this side", 1, 4096)
    largest: int = setting(32, "Without a size, shrink the images until no side exceeds this", 1, 4096)
    groups: str | None = setting(None, "A regular expression that finds the patient in a path; or off. Default: found")
    rules: int = setting(RULES, "The version of the rules for reading your own images; 1 is release 0.1.0's", 1, RULES)
    shares: tuple[float, ...] = setting((0.7, 0.15, 0.15), "Of train, validation, (fitness) and test images")
    split_seed: int = setting(0, "Decides the split, which all runs share", 0)
    train_images: int | None = setting(4000, "At most so many images to train on", 2)
    validation_images: int | None = setting(1000, "At most so many images to score candidates on", 1)
    test_images: int | None = setting(2000, "At most so many held-out images", 1)
    learning_rate: float = setting(0.01, "Adam's, for a network that names none. Muon's is 8 times this", 1e-9, 10)
    max_flops: int = setting(48_000_000, "The cap on multiply-adds for one image", 1)
    max_params: int = setting(2_000_000, "The cap on parameters", 1)
    max_activations: int = setting(2_000_000, "The cap on the numbers that all layers put out for one image", 1)
    time_limit: float = setting(3600.0, "Seconds after which a training fails", 0.001, 1e6)
    watts: float = setting(15.0, "Power of one worker and its memory, for the energy estimate", 0)
    store: Path | None = setting(None, "An SQLite file that keeps trainings; a study has its own")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not set(self.objectives) & set(MEASURES) or len(set(self.objectives)) < len(self.objectives):
            raise UserError(f"objectives must include {' or '.join(MEASURES)}, and name each objective once.")
        if len(self.shares) not in (3, 4) or not all(0 < share < float("inf") for share in self.shares):
            raise UserError("shares must be three or four positive numbers, such as 0.7,0.15,0.15.")
        if {"auto", "none"} & set(self.transforms) and len(self.transforms) > 1:
            raise UserError("transforms must be auto, none, or a list such as mirror,shift.")

    def images(self, name: str) -> ImageSet:
        return load_images(name, self.data, self.size, largest=self.largest, groups=self.groups, rules=self.rules)

    def identity(self) -> dict[str, Any]:
        """The settings that decide a result, beside the images' fingerprint."""
        incidental = ["data", "rules", "edition", "store", "watts", "time_limit", "family"]
        incidental += [name for name, value in _ONE_TRAINING.items() if getattr(self, name) == value]
        return {name: value for name, value in super().identity().items() if name not in incidental}

    def recipe(self, **changes: Any) -> Recipe:
        by_class = self.by_class or bool(set(self.objectives) & set(MEASURES[2:]))
        return Recipe.of({name: getattr(self, name) for name in Recipe.names()} | {"by_class": by_class} | changes)


_FIRST_EDITION = {
    **PLAIN,
    **_ONE_TRAINING,
    "space": "default",
    "epochs": 10,
    "batch_size": 32,
    "schedule": "cosine",
    "learning_rate": 0.001,
}
_IN_FULL = {
    **_FIRST_EDITION,
    **dict.fromkeys(["train_images", "validation_images", "test_images"]),
    "largest": 128,
    "schedule": "constant",
    "standardize": False,
    "max_flops": 20_000_000_000,
    "max_params": 50_000_000,
    "max_activations": 30_000_000,
    "time_limit": 86_400,
}
_CHAGAS = {**_IN_FULL, "epochs": 70, "batch_size": 128, "patience": 10}
_THESIS = {
    **_IN_FULL,
    "epochs": 30,
    "oversample": True,
    "augment": True,
    "shares": (0.625, 0.125, 0.125, 0.125),
}
_THESIS_SIDES = {"chain": 64, "multi-branch": 128}
_THESIS_SETS = ("breakhis", "chest-xray")


def preset_settings(name: str, preset: str, representation: str | None, chosen: Mapping[str, Any]) -> CNNSettings:
    """The preset for a data set and a representation (None: the usual one), under the user's choices."""
    given = CNNSettings.of(chosen)
    if preset == "default" and given.edition == 1:
        return CNNSettings.of({**_FIRST_EDITION, "max_flops": 3_000_000 if name == "digits" else 12_000_000, **chosen})
    if preset == "default":
        scaled = _scaled(given.effort, 4_000_000 if name == "digits" else given.max_flops)
        minds_cost = "max_flops" in chosen or bool({"flops", "latency"} & set(given.objectives))
        return CNNSettings.of({**scaled, "mirror_average": not minds_cost, **chosen})
    space = given.space if "space" in chosen else "default"
    from_thesis = name.startswith(_THESIS_SETS)
    if "space" not in chosen and (representation == "lgp" or (representation is None and from_thesis)):
        space = "multi-branch"
    if space not in _THESIS_SIDES:
        return CNNSettings.of({**_CHAGAS, **chosen})
    side = "size" if from_thesis else "largest"
    return CNNSettings.of({**_THESIS, "space": space, side: _THESIS_SIDES[space], **chosen})


def _scaled(effort: float, flops: int) -> dict[str, Any]:
    """More effort goes in equal parts to larger networks, more images, and more candidates and final epochs."""
    growth = effort ** (1 / 3)
    caps = "train_images", "validation_images", "max_params", "max_activations"
    return {
        **{name: round(getattr(CNNSettings, name) * max(growth, 1)) for name in caps},
        "time_limit": min(CNNSettings.time_limit * max(effort, 1), 1e6),
        "max_flops": round(flops * max(growth, 0.1)),
        "epochs": max(round(CNNSettings.epochs * min(growth, 1)), 1),
        "largest": 32 if effort < 25 else 64,
    }


_BLOCKS = {
    **{"tree.min_depth": 2, "tree.initial_depth": 4, "tree.max_depth": 6},
    **{"lgp.registers": 2, "lgp.initial_length": 6, "lgp.max_length": 12, "lgp.mutation": 0.9, "lgp.mutations": 2},
    # A cut between codons seldom falls between stages.
    **{"ge.crossover": 0.2, "ge.codon_rate": 0.15},
}
_TREES = {"tree.min_depth": 3, "tree.initial_depth": 7, "tree.max_depth": 16, "tree.max_nodes": 60}
_LINEAR = {
    "default": {"registers": 3, "initial_length": 18, "max_length": 60, "mutation": 0.9, "mutations": 2},
    # Tables 5.5 and 6.4 of the thesis. What they leave out is linear GP's own default.
    "chain": {"crossover": 0.3, "mutation": 0.9, "mutations": 1, "initial_length": 70, "max_length": 70}
    | {"cut_distance": 5, "segment": 5, "segment_difference": 3},
    "multi-branch": {
        "crossover": 0.8,
        "mutation": 0.5,
        "mutations": 5,
        "within_group": 0.3,
        "initial_length": 30,
    },
}


def preset_search(preset: str, settings: CNNSettings) -> dict[str, Any]:
    """What the preset suggests for the engine, the representation and the budget."""
    space = settings.space
    search: dict[str, Any] = _BLOCKS
    if space != "blocks":
        search = {**_TREES, **{f"lgp.{key}": value for key, value in _LINEAR[space].items()}}
    if preset == "default" and settings.edition > 1:
        growth = settings.effort ** (1 / 3)
        budget = {"pop_size": max(round(8 * min(growth, 1)), 4), "generations": round(3 * growth)}
        # Guided search would otherwise propose one network at a time, and leave cores idle.
        return {"ge.codon_rate": 0.15, **search, **budget, "batch": 4}
    if preset == "default":
        # With so few candidates, the paper's rate would spend most of them on copies of their parents.
        return {**search, "pop_size": 12, "generations": 6, "ge.codon_rate": 0.15}
    if space not in _THESIS_SIDES:
        return {**search, "pop_size": 50, "generations": 30}
    return {
        **search,
        "pop_size": 50 if space == "chain" else 30,
        "generations": 14,
    }  # The thesis counts the first.
