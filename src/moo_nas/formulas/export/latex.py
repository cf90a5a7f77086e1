"""A model as a passage of LaTeX: the formulas, the rule, and what the features and protected functions mean."""

import re
from typing import NamedTuple

from moo_nas.formulas.export.features import meaning
from moo_nas.formulas.operations import FUNCTIONS
from moo_nas.formulas.score import DecisionRule, Score
from moo_nas.output.latex import latex_text
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, Program

_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"add": ("+", _SUM), "sub": ("-", _SUM), "mul": (r"\cdot", _PRODUCT)}
_LINE, _PART = 75, 35
"""Characters on a line, and in a part of a formula before it gets a name and a line of its own."""


class _Typeset(NamedTuple):
    terms: list[str]
    """Those of its outermost sum."""
    binding: int
    """How tightly the whole binds."""
    is_leaf: bool = False


def passage(model: DecisionRule) -> str:
    named: list[str] = []
    several = len(model.scores) > 1
    scores = [
        rf"s{f'_{{{_text(label)}}}' * several} &= {_score(score, named, scaled=several)}"
        for label, score in model.labelled_scores
    ]
    rule = "The class with the highest score wins."
    if not several:
        rule = rf"The class is ${_text(model.classes[1])}$ where $s \ge 0$, and ${_text(model.classes[0])}$ elsewhere."
    return _explained(model, named + scores, rule)


def equation(model: DecisionRule, target: str) -> str:
    """For a regression."""
    named: list[str] = []
    formula = _score(model.scores[0], named, scaled=False)
    return _explained(model, [*named, f"{_text(target)} &= {formula}"])


def _explained(model: DecisionRule, lines: list[str], *rules: str) -> str:
    protection = dict.fromkeys(function.note for function in model.functions if function.note)
    features = [rf"\item ${_text(each['name'])}$ is {latex_text(meaning(each))}." for each in model.encoder.features]
    equations = [r"{\allowdisplaybreaks", r"\begin{align*}", " \\\\\n".join(lines), r"\end{align*}}"]
    return "\n".join([*equations, *rules, *protection, r"\begin{itemize}", *features, r"\end{itemize}"]) + "\n"


def _score(score: Score, named: list[str], *, scaled: bool) -> str:
    if list(score.weights) == [1] and not scaled:
        terms = _formula(score.formulas[0], named).terms
    else:
        terms = [
            rf"{'-' if weight < 0 else '+'} {_number(abs(weight))} \cdot {_bound(_formula(formula, named), _ATOM)}"
            for weight, formula in zip(score.weights, score.formulas, strict=True)
        ]
    terms += [f"{'-' if score.threshold > 0 else '+'} {_number(abs(score.threshold))}"] * bool(score.threshold)
    total = _lines(terms).removeprefix("+ ")
    return rf"{_number(score.scale)} \cdot \bigl({total}\bigr)" if scaled else total


def _lines(terms: list[str]) -> str:
    lines = terms[:1]
    for term in terms[1:]:
        lines[-1:] = [f"{lines[-1]} {term}"] if _width([lines[-1], term]) < _LINE else [lines[-1], term]
    return " \\\\\n&\\quad ".join(lines)


def _width(terms: list[str]) -> int:
    return len(re.sub(r"\\[a-z]+|[{}]", "", " ".join(terms)))


def _formula(formula: Program, named: list[str]) -> _Typeset:
    """Long or shared values are added to `named`."""

    def name(part: _Typeset) -> _Typeset:
        named.append(f"t_{{{len(named) + 1}}} &= {_lines(part.terms)}")
        return _Typeset([f"t_{{{len(named)}}}"], _ATOM, is_leaf=True)

    def short(part: _Typeset) -> _Typeset:
        return part if part.is_leaf or _width(part.terms) <= _PART else name(part)

    def visit(operation: Operation, inputs: list[_Typeset], values: list[float]) -> _Typeset:
        if operation.name == VARIABLE:
            return _Typeset([_text(formula.vocabulary.variables[int(values[0])])], _ATOM, is_leaf=True)
        if operation.name == CONSTANT:
            text = _number(values[0])
            return _Typeset([text], _SUM if text[0] == "-" else _PRODUCT if " " in text else _ATOM, is_leaf=True)
        if operation.name == "pow" and re.fullmatch(r"\d+", exponent := " ".join(inputs[1].terms)):
            base = short(inputs[0])
            return _Typeset([f"{_bound(base, _ATOM + (not base.is_leaf))}^{{{exponent}}}"], _ATOM)
        if operation.name not in _INFIX:
            return _Typeset([_call(operation.name, [" ".join(short(part).terms) for part in inputs])], _ATOM)
        symbol, binding = _INFIX[operation.name]
        left = inputs[0].terms if binding == _SUM else [_bound(short(inputs[0]), binding)]
        terms = [*left, f"{symbol} {_bound(short(inputs[1]), binding + 1)}"]
        return _Typeset(terms if binding == _SUM else [" ".join(terms)], binding)

    return formula.fold(visit, name)


def _call(name: str, arguments: list[str]) -> str:
    if form := FUNCTIONS[name].latex:
        return re.sub(r"#(\d+)", lambda place: arguments[int(place[1]) - 1], form)
    operator = name.rstrip("_").replace("_", r"\_")
    return rf"\operatorname{{{operator}}}\left({', '.join(arguments)}\right)"


def _bound(part: _Typeset, binding: int) -> str:
    text = " ".join(part.terms)
    return text if part.binding >= binding else rf"\left({text}\right)"


def _number(value: float) -> str:
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", repr(value).removesuffix(".0"))


def _text(name: object) -> str:
    return rf"\text{{{latex_text(str(name))}}}"
