"""A model as a Python module that needs only NumPy, and does the interpreter's arithmetic in the same order."""

from moo_nas.formulas.score import DecisionRule, Score
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, Program

_OPERATORS = {"add": "+", "sub": "-", "mul": "*"}
"""Written in place, which reads better than a call."""

_NESTING = 30
"""Deeper than this a value gets a name, since Python refuses deep brackets."""

_HEADER = '''"""{kind} exported from moo-nas. It needs only NumPy.

{about}
The table is a data frame or a dict of columns, matched by name, or a 2-D array with the training table's columns in
their order.
"""

'''

_PREDICT = '''def predict(table):
    """The predicted number for each row."""
    x = encode(ENCODING, table).T
    with np.errstate(all="ignore"):
        return np.zeros(x.shape[1]) + formula(x)
'''

_ENTRIES = '''def decision_function(table):
    """For two classes (rows,), where 0 or more means CLASSES[1]. For more (rows, classes), where the highest wins."""
    x = encode(ENCODING, table).T
    with np.errstate(all="ignore"):
        margins = np.column_stack([score(x) for score in SCORES])
    return np.nan_to_num(margins[:, 0] if len(SCORES) == 1 else margins, nan=-np.finfo(float).max)


def predict(table):
    """The label of each row."""
    margins = decision_function(table)
    return np.asarray(CLASSES)[(margins >= 0).astype(int) if margins.ndim == 1 else margins.argmax(axis=1)]
'''

_CHANCES = '''

def predict_proba(table):
    """(rows, classes): calibrated chances, with the classes as common as they were in training."""
    margins, (slopes, shifts) = decision_function(table), np.transpose({risks})
    odds = slopes * np.clip(margins, -1e100, 1e100) + shifts
    logs = -np.logaddexp(0, np.column_stack([odds, -odds]) if margins.ndim == 1 else -odds)
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
'''


def source(model: DecisionRule) -> str:
    constants = (
        f"CLASSES = {list(model.classes)!a}\nSCORES = [{', '.join(f'score_{at}' for at in range(len(model.scores)))}]"
    )
    scores = [_score(at, score) for at, score in enumerate(model.scores)]
    entries = _ENTRIES + _CHANCES.format(risks=[[*map(float, risk)] for risk in model.risks]) * bool(model.risks)
    about = "`predict(table)` gives the labels and `decision_function(table)` the scores."
    return _module(model, "A classifier", about, [*scores, constants, entries])


def regression_source(model: DecisionRule) -> str:
    *named, value = _statements(model.scores[0].formulas[0])
    formula = "\n    ".join(["def formula(x):", *named, f"return {value}"])
    return _module(model, "A regression", "`predict(table)` gives a number for each row.", [formula, _PREDICT])


def _module(model: DecisionRule, kind: str, about: str, parts: list[str]) -> str:
    functions = [
        f"def {_function(function.name)}({', '.join(function.parameters)}):\n    return {function.numpy}"
        for function in model.functions
        if function.name not in _OPERATORS
    ]
    features = "".join(f"        {each!a},  # x[{at}]\n" for at, each in enumerate(model.encoder.features))
    encoding = f'ENCODING = {{\n    "inputs": {model.encoder.inputs!a},\n    "features": [\n{features}    ],\n}}'
    header = _HEADER.format(kind=kind, about=about)
    return "\n\n\n".join([header + model.encoder.source().rstrip(), *functions, encoding, *parts])


def _function(name: str) -> str:
    return f"op_{name.rstrip('_')}"


def _score(index: int, score: Score) -> str:
    lines = [f"def score_{index}(x):", "total = np.zeros(x.shape[1])"]
    for weight, formula in zip(score.weights, score.formulas, strict=True):
        *named, value = _statements(formula)
        lines += [*named, f"total += {weight!r} * {value}"]
    return "\n    ".join([*lines, f"return {score.scale!r} * (total - {score.threshold!r})"])


def _statements(formula: Program) -> list[str]:
    """Assignments for the values that are used twice or nested deep, then the formula's own expression."""
    named: list[str] = []

    def name(part: tuple[str, int]) -> tuple[str, int]:
        named.append(f"t{len(named)} = {part[0]}")
        return f"t{len(named) - 1}", 0

    def visit(operation: Operation, inputs: list[tuple[str, int]], values: list[float]) -> tuple[str, int]:
        text = _expression(operation.name, [text for text, _ in inputs], values[0])
        depth = max((depth + 1 for _, depth in inputs), default=0)
        return name((text, depth)) if depth > _NESTING else (text, depth)

    last, _ = formula.fold(visit, name)
    return [*named, last]


def _expression(name: str, arguments: list[str], value: float) -> str:
    if name in (VARIABLE, CONSTANT):
        return f"x[{value:.0f}]" if name == VARIABLE else repr(value)
    if name in _OPERATORS:
        return f"({f' {_OPERATORS[name]} '.join(arguments)})"
    return f"{_function(name)}({', '.join(arguments)})"
