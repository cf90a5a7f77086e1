"""The report's tables of scores, laid out as papers do: a mean and a deviation, marked against one method."""

from collections import Counter
from typing import Any

import numpy as np

from moo_nas.analysis import indicators
from moo_nas.analysis.findings import Findings
from moo_nas.analysis.report.parts import Marked, Part, Shown, Spread, Table, Text, filed
from moo_nas.analysis.results import Measure, ProblemResults
from moo_nas.output.wording import capitalised, listed

_MOST_COLUMNS = 8


def scores(findings: Findings) -> list[Part]:
    """For one problem, its table. For several, a table for each main measure, and each problem's in the folder."""
    each: list[Part] = [_of_problem(findings, result) for result in findings.results]
    if len(each) < 2:
        return [*_guide(findings), *each]
    leads = {result.problem.name: findings.lead(result) for result in findings.results}
    tables = [_of_measure(findings, "scores", leads)]
    for key in ("test_hypervolume", "hypervolume", "igd_plus"):
        found = {
            result.problem.name: each for result in findings.results for each in result.measures if each.key == key
        }
        is_shadowed = key == "hypervolume" and all(result.held_out for result in findings.results)
        if found and not is_shadowed and not found.items() <= leads.items():
            tables.append(_of_measure(findings, key, found))
    return [*_guide(findings), *tables, _sizes(findings), *filed(each)]


def _guide(findings: Findings) -> list[Part]:
    sentences = ["Hypervolume is given as a share of the true front's or of its box; the table of problems says which."]
    if any(findings.marks(result, findings.lead(result)) for result in findings.results):
        sentences.append(
            f"A + marks a method as significantly better than {findings.baseline}, a - as worse, and = as not clearly "
            f"either (Wilcoxon's rank-sum test at {findings.alpha:g}, with Holm's correction on each problem)."
        )
    if thinned := {name: None for result in findings.results for name in findings.thinned(result)}:
        sentences.append(
            f"More points alone raise a score, so a front of {listed(list(thinned))} that has more than the largest "
            "population is scored on that many, evenly spread."
        )
    return [Text(" ".join(sentences))] * bool(findings.results)


def _cells(findings: Findings, result: ProblemResults, measure: Measure) -> dict[str, Marked]:
    marks, columns = findings.marks(result, measure), findings.scores(result, measure.key)
    return {str(name): Marked(*Spread.of(column), marks.get(name, "")) for name, column in columns.items()}


def _of_measure(findings: Findings, name: str, measures: dict[str, Measure]) -> Table:
    """`measures` has the one to show for each problem."""
    results = [result for result in findings.results if result.problem.name in measures]
    cells = [_cells(findings, result, measures[result.problem.name]) for result in results]
    rows = [[each.get(method, Marked(np.nan, np.nan, "")) for method in findings.methods] for each in cells]
    titles = capitalised(" or ".join(dict.fromkeys(measure.title for measure in measures.values())))
    caption = f"{titles}: mean and standard deviation over the seeds. The best mean on each problem is bold."
    table = _by_problem(findings, name, caption, results, rows)
    for row, measure in enumerate(measures.values()):
        table.embolden_best([(row, column) for column in range(1, len(table.header))], measure.higher_is_better)
    counts = [Counter(cell.mark for cell in column) for column in zip(*rows, strict=True)]
    totals = ["/".join(str(count[mark]) for mark in "+-=") * (set(count) != {""}) for count in counts]
    table.footer = ["+/-/=", *totals] * any(totals)
    return _upright(table)


def _sizes(findings: Findings) -> Table:
    def median(result: ProblemResults, method: str) -> Shown:
        points = findings.scores(result, "points").median().get(method, np.nan)
        return Shown(points, "\N{EN DASH}" if np.isnan(points) else f"{points:,.0f}")

    rows = [[median(result, method) for method in findings.methods] for result in findings.results]
    caption = "Points on a run's front: the median over the seeds."
    return _upright(_by_problem(findings, "front-sizes", caption, findings.results, rows))


def _by_problem(findings: Findings, name: str, caption: str, results: list[ProblemResults], rows: list[Any]) -> Table:
    named = [[result.problem.name, *row] for result, row in zip(results, rows, strict=True)]
    return Table(name, caption, ["problem", *findings.methods], named)


def _upright(table: Table) -> Table:
    """Many methods go down the page instead of across it."""
    return table.transposed("method") if len(table.header) - 1 > max(_MOST_COLUMNS, len(table.rows)) else table


def _of_problem(findings: Findings, result: ProblemResults) -> Table:
    problem, measures = result.problem, findings.tabulated(result)
    columns, rows = [_cells(findings, result, measure) for measure in measures], []
    for method in result.methods.values():
        name, merged = findings.name(method), result.share(indicators.merged(method.fronts, problem.maximise))
        points, evaluations, seconds = (
            np.median([row[key] for row in method.rows]) for key in ("points", "evaluations", "seconds")
        )
        cost = [round(points), round(evaluations), Shown(float(seconds), f"{seconds:,.2f}")]
        rows.append([name, len(method.rows), *(column[name] for column in columns), merged, *cost])
    table = Table(
        f"scores-{problem.name}",
        f"Scores on {problem.name}: mean and standard deviation over the seeds, with the best mean in bold. "
        f"Objectives are those of each run's Borda choice. Merged is the {'held-out ' * result.held_out}"
        "hypervolume of all runs' fronts together. Points, evaluations and seconds are medians.",
        ["method", "runs", *(measure.name for measure in measures), "merged", "points", "evaluations", "seconds"],
        rows,
    )
    for column, higher in enumerate([*(measure.higher_is_better for measure in measures), True], 2):
        table.embolden_best([(row, column) for row in range(len(rows))], higher)
    return table
