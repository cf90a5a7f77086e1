"""The report's section on significance: diagrams, test statistics, pairs and payoff tables."""

import dataclasses
from collections.abc import Sequence

import pandas as pd

from moo_nas.analysis.comparison import Comparison, payoff
from moo_nas.analysis.findings import Finding, Findings
from moo_nas.analysis.report.parts import Part, Plot, Shown, Spread, Table, Text, filed
from moo_nas.output.wording import capitalised, listed, p_value


def of_study(findings: Findings) -> list[Part]:
    every = findings.across + findings.within
    if not every:
        return []
    main = findings.across or every
    parts: list[Part] = [_guide(findings.alpha), *map(_diagram, main), *filed([*map(_diagram, every[len(main) :])])]
    parts.append(_tests("tests", main))
    pairs: list[Part] = [
        _pairs(f"wilcoxon-{_name(each)}", each.comparison, f" of {each.measure.title} over {each.blocks}")
        for each in every
    ]
    if rest := every[len(main) :]:
        parts += filed([_tests("tests-by-problem", rest)])
    return parts + pairs + _payoffs(findings)


def _tests(name: str, found: Sequence[Finding]) -> Table:
    labels = [[finding.blocks, finding.measure.name] for finding in found]
    table = _statistics(["blocks", "measure"], labels, [finding.comparison for finding in found])
    return dataclasses.replace(table, name=name)


def of_table(comparison: Comparison) -> list[Part]:
    ranks = Table(
        "ranks",
        "Mean score with its standard deviation, and mean rank.",
        ["method", "score", "mean rank"],
        [[str(name), Spread.of(comparison.scores[name]), comparison.mean_ranks.loc[name]] for name in comparison.order],
    )
    return [
        _guide(comparison.alpha),
        Plot("critical-difference", comparison.conclusion(), comparison.plot),
        ranks,
        _statistics([], [[]], [comparison]),
        _pairs("wilcoxon", comparison, ""),
    ]


def _guide(alpha: float) -> Text:
    return Text(
        "In each diagram rank 1 is best, and a bar joins methods that cannot be told apart at the "
        f"{alpha:g} level. Friedman's test decides whether the methods differ at all, and Nemenyi's critical "
        "difference (CD) which of them do. Two methods alone are judged by Wilcoxon's signed-rank test."
    )


def _diagram(finding: Finding) -> Plot:
    blocks = f"the problems {listed(finding.problems, 12)}, each averaged over its seeds"
    caption = f"{capitalised(finding.measure.title)}. The blocks are "
    caption += f"{blocks if len(finding.problems) > 1 else finding.blocks}."
    return Plot(f"cd-{_name(finding)}", caption, finding.comparison.plot)


def _statistics(header: list[str], labels: Sequence[list[str]], comparisons: Sequence[Comparison]) -> Table:
    rows = []
    for label, comparison in zip(labels, comparisons, strict=True):
        row: list[object] = [*label, comparison.scores.shape[1]]
        for outcome in (comparison.friedman, comparison.iman_davenport, comparison.aligned_ranks):
            row += [_three(outcome.statistic), _p(outcome.pvalue)]
        rows.append([*row, _three(comparison.friedman_uncorrected.statistic), _three(comparison.critical_difference)])
    tests = ["Friedman", "Iman-Davenport", "aligned ranks"]
    return Table(
        "tests",
        "Tests of whether the methods differ at all. Friedman's chi-square is corrected for ties, and is "
        "also given without that correction, as most papers print it.",
        [
            *header,
            "methods",
            *(name + end for name in tests for end in ("", " p")),
            "uncorrected",
            "CD",
        ],
        rows,
    )


def _pairs(name: str, comparison: Comparison, scope: str) -> Table:
    pairs = comparison.wilcoxon
    return Table(
        name,
        f"Wilcoxon signed-rank tests{scope}: bold pairs differ after Holm's correction.",
        ["ahead", "behind", "p", "Holm p"],
        [[str(row.ahead), str(row.behind), _p(row.pvalue), _p(row.holm)] for row in pairs.itertuples()],
        bold={(int(row), 3) for row in pairs.index[pairs["holm"] < comparison.alpha]},
        folded=True,
    )


def _payoffs(findings: Findings) -> list[Part]:
    variants = {
        findings.name(method): (findings.family(method), method.swept)
        for result in findings.results
        for method in result.methods.values()
    }
    wins = {
        finding.problems[0]: payoff(finding.comparison.scores, lead.higher_is_better, findings.alpha, variants)
        for finding in findings.within
        if finding.measure == (lead := findings.measures[finding.problems[0]][0])
    }
    tables = {name: table for name, table in wins.items() if len(table) > 1}
    parts: list[Part] = [_payoff(f"payoff-{name}", f"on {name}", table) for name, table in tables.items()]
    if len(tables) > 1:
        total = pd.concat(tables.values()).groupby(level=0, sort=False).sum(min_count=1)
        parts.insert(0, _payoff("payoff", "summed over the problems", total[total.index]))
    return parts


def _payoff(name: str, where: str, wins: pd.DataFrame) -> Table:
    """A method does not meet itself, nor one that ran on other problems."""
    unmet = Shown(float("nan"), "\N{EN DASH}")
    rows = [
        [
            method,
            *(unmet if other == method or pd.isna(count) else int(count) for other, count in row.items()),
            int(row.sum()),
        ]
        for method, row in wins.iterrows()
    ]
    caption = (
        f"Payoff table {where}: how often the row is significantly better than the column, with a "
        "contest for each swept setting (Wilcoxon rank-sum, with Bonferroni's correction on each problem)."
    )
    return Table(name, caption, ["method", *wins.columns, "wins"], rows)


def _name(finding: Finding) -> str:
    return f"{finding.problems[0] if len(finding.problems) == 1 else 'all'}-{finding.measure.name}"


def _three(value: float) -> Shown:
    return Shown(value, f"{value:.3f}")


def _p(pvalue: float) -> Shown:
    return Shown(pvalue, p_value(pvalue))
