"""The report's sections on what each method found: fronts, convergence and chosen models."""

from functools import partial

import numpy as np

from moo_nas.analysis import indicators, plots
from moo_nas.analysis.findings import Findings
from moo_nas.analysis.panels import plot_panels
from moo_nas.analysis.records import Floats
from moo_nas.analysis.report.parts import Code, Part, Plot, Shown, Table, Text, filed
from moo_nas.analysis.results import MethodResults, ProblemResults, best_of
from moo_nas.analysis.selection import CORNER
from moo_nas.analysis.style import line_style
from moo_nas.output.wording import listed

MOST_SERIES = 10
_MOST_POINTS = 150


def fronts(findings: Findings) -> list[Part]:
    """One figure for each problem comes first, and then the further views."""
    views = [_fronts_on(findings, result) for result in _varied(findings.results)]
    further = [plot for _, *others in views for plot in others]
    return [*(first for first, *_ in views), *(further if len(views) < 3 else filed(further))]


def _fronts_on(findings: Findings, result: ProblemResults) -> list[Part]:
    problem = result.problem
    if run := result.only_run:
        draw = partial(plots.plot_front, run.values, problem.objectives, run.selected, run.test_values)
        return [Plot(f"front-{problem.name}", f"The front on {problem.name}, and its Borda choice.", draw)]
    methods, which = drawn(findings, result)
    where = f"{problem.name}{', scored on held-out data' * result.held_out}"
    true_front = None if problem.true_front is None else _thinned(np.array(problem.true_front), 300)
    if len(problem.objectives) != 2:
        panels = {
            name: [({"color": line_style(index)["color"]}, _thinned(method.median_front, _MOST_POINTS))]
            for name, (index, method) in methods.items()
        }
        behind = " The true front is grey." * (true_front is not None)
        caption = f"The front of each method's run of median hypervolume, on {where}.{behind}{which}"
        return [Plot(f"fronts-{problem.name}", caption, partial(plot_panels, panels, problem.objectives, true_front))]
    merged = {
        name: (index, _thinned(indicators.merged(method.fronts, problem.maximise), _MOST_POINTS))
        for name, (index, method) in methods.items()
    }
    draw = partial(plots.plot_fronts, merged, problem.objectives, true_front)
    parts: list[Part] = [Plot(f"fronts-{problem.name}", f"The fronts of all runs merged, on {where}.{which}", draw)]
    if any(len(method.fronts) > 1 for _, method in methods.values()):
        surfaces = {
            name: (index, _inside(indicators.median_attainment(method.fronts, problem.maximise), result))
            for name, (index, method) in methods.items()
        }
        caption = f"Median attainment surfaces on {where}: half of the runs reach each line.{which}"
        draw = partial(plots.plot_attainment, surfaces, problem.objectives, problem.maximise)
        parts.insert(0, Plot(f"attainment-{problem.name}", caption, draw))
    return parts


def convergence(findings: Findings) -> list[Part]:
    parts: list[Part] = []
    for result in _varied(findings.results):
        methods, which = drawn(findings, result)
        shares = [1, *[1 / result.whole] * 3]
        curves = {name: (index, quartiles(method.curves) * shares) for name, (index, method) in methods.items()}
        caption = f"Hypervolume of the whole front during the search on {result.problem.name}: median and quartiles."
        draw = partial(plots.plot_curves, curves, "evaluations", f"share of the {result.whole_name}'s hypervolume")
        parts.append(Plot(f"convergence-{result.problem.name}", caption + which, draw))
    return parts


def _inside(points: Floats, result: ProblemResults) -> Floats:
    """Those within the reference point, if any are. The far ends of a front would dwarf the rest."""
    inside = (np.where(result.problem.maximise, -1, 1) * (points - result.reference) <= 0).all(axis=1)
    return np.asarray(points[inside]) if inside.any() else points


def _varied(results: list[ProblemResults]) -> list[ProblemResults]:
    """The first problem with each number of objectives, then the second with each, and so on."""
    counts = [len(result.problem.objectives) for result in results]
    turns = [counts[:position].count(count) for position, count in enumerate(counts)]
    return [results[position] for position in np.argsort(turns, kind="stable")]


def chosen(findings: Findings) -> list[Part]:
    parts: list[Part] = []
    if corners := [result.problem.name for result in findings.results if result.chooses_corners]:
        parts.append(Text(f"On {listed(corners, 12)}, the Borda choice is mostly {CORNER}"))
    for result in findings.results:
        problem, rows = result.problem, []
        for method in result.methods.values():
            if method.choices:
                run = best_of(method.choices, problem)
                values = [*run.values[0], *(() if run.test_values is None else run.test_values[0])]
                rows.append([findings.name(method), Shown(run.seed, str(run.seed)), *values, Code(run.solutions[0])])
        held_out = [f"test_{name}" for name in problem.objectives] * result.held_out
        caption = f"Each method's model on {problem.name}: the Borda choice among its runs' Borda choices."
        caption += " Held-out scores played no part in it." * result.held_out
        header = ["method", "seed", *problem.objectives, *held_out, "solution"]
        if rows:
            parts.append(Table(f"chosen-{problem.name}", caption, header, rows, is_filed=len(findings.results) > 1))
    return parts


def drawn(findings: Findings, result: ProblemResults) -> tuple[dict[str, tuple[int, MethodResults]], str]:
    """The methods that fit on one chart, each with its style, and a remark if some were left off."""
    lead = findings.lead(result)
    means = findings.scores(result, lead.key).mean().sort_values(ascending=not lead.higher_is_better)
    methods = {
        name: (findings.methods.index(name), method)
        for method in result.methods.values()
        if (name := findings.name(method)) in means.index[:MOST_SERIES]
    }
    return methods, f" The best {MOST_SERIES} of {len(means)} methods are drawn." * (len(means) > MOST_SERIES)


def quartiles(curves: list[Floats]) -> Floats:
    """The columns x, median, lower and upper quartile of curves that hold their value between marks."""
    curves = [curve for curve in curves if curve.size]
    if not curves:
        return np.empty((0, 4))
    marks = np.unique(np.concatenate([curve[0] for curve in curves]))
    marks = _thinned(marks[marks >= max(curve[0, 0] for curve in curves), None], _MOST_POINTS)[:, 0]
    heights = [curve[1, np.searchsorted(curve[0], marks, "right") - 1] for curve in curves]
    return np.column_stack([marks, *np.percentile(heights, [50, 25, 75], axis=0)])


def _thinned(points: Floats, most: int) -> Floats:
    """At most so many points, evenly along the first axis and with both ends."""
    if len(points) <= most:
        return points
    steps = np.linspace(0, len(points) - 1, most).round().astype(int)
    return np.asarray(points[np.argsort(points[:, 0])[steps]])
