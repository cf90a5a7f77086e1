"""A classifier or a regression that has left the search: its preprocessing, its formulas, and its JSON file."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.data.files import damaged, existing, reading
from moo_nas.data.tables.encoder import Encoder
from moo_nas.formulas.algebra import weighted_sum
from moo_nas.formulas.export import latex, python
from moo_nas.formulas.operations import OP, vocabulary
from moo_nas.formulas.ranges import Range, Ranges, warn_if_unlike
from moo_nas.formulas.score import DecisionRule, Label, Risk, Score
from moo_nas.output.files import replacing
from moo_nas.programs.program import VARIABLE, Program
from moo_nas.programs.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "moo-nas model", 2
MAX_BYTES = 50_000_000
MAX_FORMULAS = 200_000


@dataclass(frozen=True, repr=False)
class Model(DecisionRule):
    """A decision rule that labels tables, and that can be saved and exported."""

    ranges: Ranges = field(default_factory=dict)
    promise: str = ""
    """In words: what its threshold was set for, and what that rests on."""

    @staticmethod
    def of(
        encoder: Encoder, classes: Sequence[Label], scores: Sequence[Score], ranges: Ranges | None = None
    ) -> "Model":
        """A model that asks only for the columns that its formulas read."""
        read = [each.nodes for score in scores for each in score.formulas]
        columns = np.concatenate([nodes["values"][nodes["op"] == OP[VARIABLE], 0] for nodes in read])
        used = np.unique(columns) if len(columns) else np.zeros(1)
        encoder = Encoder(encoder.inputs, [encoder.features[int(column)] for column in used])
        space = vocabulary(encoder.names)

        def renumbered(formula: Program) -> Program:
            nodes = formula.nodes.copy()
            leaves = nodes["op"] == OP[VARIABLE]
            nodes["values"][leaves, 0] = np.searchsorted(used, nodes["values"][leaves, 0])
            return Program(nodes, space)

        scores = [replace(each, formulas=[*map(renumbered, each.formulas)]) for each in scores]
        kept = {name: ranges[name] for name in encoder.columns if ranges and name in ranges}
        return Model(encoder, classes, scores, kept)

    @staticmethod
    def load(path: str | Path) -> "Model":
        """Read a JSON model. Its formulas are parsed, never executed."""
        file, expected = existing(path), "a moo-nas model"
        if file.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a model. Check the path.")
        with reading(path, expected):
            try:
                return _from_data(json.loads(file.read_text(encoding="utf-8-sig")))
            except UserError as error:
                raise UserError(f"{path}: {error}") from None
            except (TypeError, OverflowError, RecursionError):
                raise damaged(path, expected) from None

    def __repr__(self) -> str:
        count = sum(len(score.formulas) for score in self.scores)
        return f"<Model of {count:,} formula{'s' * (count > 1)} over {len(self.encoder.columns):,} columns>"

    def __str__(self) -> str:
        """The rule for each class, a line to each weighted formula."""
        rules = []
        for label, score in self.labelled_scores:
            terms = [weighted_sum([weight], [each]) for weight, each in zip(score.weights, score.formulas, strict=True)]
            total = "\n  + ".join(map(str, terms))
            several = f"{label}: {score.scale!r} * ({total} - {score.threshold!r})"
            rules.append(f"{label} if {total} >= {score.threshold!r}" if len(self.scores) == 1 else several)
        return "\n".join(rules)

    def decision_function(self, table: Any, source: str = "The table") -> Floats:
        """(rows,) for two classes, else (rows, classes). A frame is matched by name, and an array by position.

        A warning names the `source` if it is unlike the training data.
        """
        features = self.encoder.transform(table)
        warn_if_unlike(self.ranges, self.encoder, table, source)
        return self.margins(features)

    def margins(self, features: Floats) -> Floats:
        """The same for rows that are already encoded."""
        margins = np.column_stack([score(features) for score in self.scores])
        # A formula that overflowed to NaN does not speak for its class.
        return np.nan_to_num(margins[:, 0] if len(self.scores) == 1 else margins, nan=-np.finfo(float).max)

    def predict(self, table: Any) -> Array:
        return np.asarray(self.classes)[winners(self.decision_function(table))]

    def predict_proba(self, table: Any) -> Floats:
        """(rows, classes): calibrated chances, with the classes as common as they were in training."""
        return self.chances(self.decision_function(table))

    def chances(self, margins: Floats) -> Floats:
        """The same from the rows' margins."""
        if not self.risks:
            raise UserError("This model is from moo-nas 0.1, and has no calibrated risk. Fit or export it again.")
        slopes, shifts = np.transpose(self.risks)
        odds = slopes * np.clip(margins, -1e100, 1e100) + shifts
        logs = -np.logaddexp(0, np.column_stack([odds, -odds]) if margins.ndim == 1 else -odds)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def export(self, path: str | Path) -> Path:
        """Write the form that the ending names: .json (also without an ending), .py, .sympy or .tex."""
        path = Path(path) if Path(path).suffix else Path(path).with_suffix(".json")
        forms = {
            ".json": self.to_json,
            ".py": self.to_numpy,
            ".sympy": self._sympy_text,
            ".tex": self.to_latex,
        }
        if path.suffix.lower() not in forms:
            raise UserError(f"A formula cannot be written as {path.suffix}. Use one of {', '.join(forms)}.")
        text = forms[path.suffix.lower()]()
        with replacing(path) as file:
            file.write(text)
        return path

    def to_json(self) -> str:
        numbered = _numbered(len(self.encoder.features))
        scores = [
            {
                "threshold": score.threshold,
                "scale": score.scale,
                "risk": score.risk and score.risk._asdict(),
                "terms": [
                    {"weight": weight, "formula": numbered.show(formula)}
                    for weight, formula in zip(score.weights, score.formulas, strict=True)
                ],
            }
            for score in self.scores
        ]
        head = {"format": FORMAT, "version": VERSION, "classes": list(self.classes), "promise": self.promise}
        columns = {"encoding": self.encoder.to_data(), "ranges": self.ranges}
        return json.dumps(head | columns | {"scores": scores}, indent=1, default=vars) + "\n"

    def to_numpy(self) -> str:
        """The source of a module that needs only NumPy, with `predict`, `predict_proba` and `decision_function`."""
        return python.source(self)

    def to_sympy(self) -> Any:
        """The score as a SymPy expression in symbols named as `encoder.names`; a list of them for several classes."""
        from moo_nas.formulas.export import symbolic

        return symbolic.expressions(self)

    def to_latex(self) -> str:
        """A passage that needs the amsmath package."""
        return latex.passage(self)

    def _sympy_text(self) -> str:
        from moo_nas.formulas.export import symbolic

        return symbolic.text(self)


@dataclass(frozen=True, repr=False)
class RegressionModel(Model):
    """One formula that predicts a number. It has no classes, and its one score is the prediction."""

    target: str = "y"

    @staticmethod
    def predicting(target: str, encoder: Encoder, formula: Program, ranges: Ranges | None = None) -> "RegressionModel":
        model = Model.of(encoder, [], [Score([1.0], [formula])], ranges)
        return RegressionModel(model.encoder, [], model.scores, model.ranges, target=target)

    @property
    def formula(self) -> Program:
        return self.scores[0].formulas[0]

    def __repr__(self) -> str:
        return f"<Model of {self.target!r}, a formula of {len(self.formula):,} nodes>"

    def __str__(self) -> str:
        return str(self.formula)

    def margins(self, features: Floats) -> Floats:
        return self.scores[0](features)

    def predict(self, table: Any) -> Floats:
        return self.decision_function(table)

    def chances(self, margins: Floats) -> Floats:
        raise UserError(f"This model predicts {self.target!r}, a number, so it gives no chances. Call predict.")

    def to_json(self) -> str:
        head = {"format": FORMAT, "version": VERSION, "task": "regression", "target": self.target}
        formula = _numbered(len(self.encoder.features)).show(self.formula)
        columns = {"encoding": self.encoder.to_data(), "ranges": self.ranges}
        return json.dumps(head | {"formula": formula} | columns, indent=1, default=vars) + "\n"

    def to_numpy(self) -> str:
        """The source of a module that needs only NumPy, with `predict`."""
        return python.regression_source(self)

    def to_latex(self) -> str:
        return latex.equation(self, self.target)


def winners(margins: Floats) -> Array:
    """Each row's position among the classes."""
    return (margins >= 0).astype(np.intp) if margins.ndim == 1 else np.asarray(margins.argmax(axis=1))


def predict_table(model: str | Path, inputs: Sequence[str | Path]) -> "pd.DataFrame":
    """For every row of the input tables: `file`, `row` (from 1), `label`, and the winning or positive `score`.

    If the model is calibrated, `risk` is the chance of that same class. A regression has a `prediction` in their place.
    """
    import pandas as pd

    loaded, frames = Model.load(model), []
    for path in inputs:
        margins = loaded.decision_function(loaded.encoder.read(path), str(path))
        columns = {"file": str(path), "row": np.arange(len(margins)) + 1}
        if isinstance(loaded, RegressionModel):
            frames.append(pd.DataFrame(columns | {"prediction": margins}))
            continue
        score = margins if margins.ndim == 1 else margins.max(axis=1)
        frame = pd.DataFrame(columns | {"label": np.asarray(loaded.classes)[winners(margins)], "score": score})
        if loaded.risks:
            frame["risk"] = loaded.chances(margins)[frame.index, 1 if margins.ndim == 1 else winners(margins)]
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _numbered(count: int) -> Vocabulary:
    """Files spell features as x0, x1 and so on, so that no name can change how a formula reads."""
    return vocabulary([f"x{index}" for index in range(count)])


def _from_data(data: Any) -> Model:
    """Raises a built-in error for anything of the wrong shape."""
    if data["format"] != FORMAT or data["version"] < 1:
        raise ValueError("format")
    if data["version"] > VERSION:
        raise UserError(f"The model has version {data['version']}, and this moo-nas reads up to {VERSION}. Upgrade it.")
    json.dumps(data, ensure_ascii=False).encode()  # JSON can spell halves of a character, which are not text.
    encoder = Encoder.from_data(data["encoding"])
    ranges = {name: Range.from_data(each) for name, each in dict.items(data.get("ranges", {}))}
    if data.get("task") == "regression" and encoder.features:
        formula = _numbered(len(encoder.features)).parse(str.strip(data["formula"]))
        return RegressionModel.predicting(str.strip(data["target"]), encoder, formula, ranges)
    classes, saved = data["classes"], data["scores"]
    labels = isinstance(classes, list) and all(isinstance(label, Label) for label in classes)
    labels = labels and not any(isinstance(label, int) and abs(label) >= 2**64 for label in classes)
    if not labels or len(set(classes)) < max(len(classes), 2) or not encoder.features:
        raise ValueError("classes")
    if len(saved) != (len(classes) if len(classes) > 2 else 1) or not all(score["terms"] for score in saved):
        raise ValueError("scores")
    if sum(len(score["terms"]) for score in saved) > MAX_FORMULAS:
        raise UserError(f"The model is over the limit of {MAX_FORMULAS:,} formulas.")
    numbered = _numbered(len(encoder.features))
    updated = numbered.updated if data["version"] == 1 else str
    scores = [
        Score(
            [_finite(term["weight"]) for term in score["terms"]],
            [numbered.parse(updated(str.strip(term["formula"]))) for term in score["terms"]],
            _finite(score["threshold"]),
            _finite(score["scale"]),
            Risk(*(_finite(score["risk"][name]) for name in Risk._fields)) if score.get("risk") else None,
        )
        for score in saved
    ]
    if len({score.risk is None for score in scores}) > 1:
        raise ValueError("risks")
    return replace(Model.of(encoder, classes, scores, ranges), promise=str.strip(data.get("promise", "")))


def _finite(number: Any) -> float:
    if not math.isfinite(number):
        raise ValueError("not finite")
    return float(number)
