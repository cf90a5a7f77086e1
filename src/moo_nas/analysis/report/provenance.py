"""The report's account of the study itself: what ran, what went wrong, and how to repeat it."""

import dataclasses
from collections.abc import Mapping, Sequence

from moo_nas.analysis.findings import Findings
from moo_nas.analysis.report.parts import Code, Part, Table, Text
from moo_nas.analysis.results import ProblemResults
from moo_nas.analysis.selection import CORNER
from moo_nas.output.wording import counted, duration, listed

_MOST_REASONS, _MOST_MISSING = 5, 1_000
ENOUGH_RUNS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class Provenance:
    """What the study knows beyond its finished runs."""

    commands: Sequence[str] = ()
    by_hand: Sequence[str] = ()
    """The methods that no command repeats."""
    defaults: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Those of the earlier release that began the study."""
    cautions: Sequence[str] = ()
    versions: Sequence[Mapping[str, str]] = ()
    """One mapping for each set of library versions that has added runs."""
    data: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """By problem: its data and settings, in words."""
    settings: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """By engine or representation: its settings, in words."""
    missing: Sequence[str] = ()
    """The planned runs that have not finished."""
    trained: Mapping[str, float] = dataclasses.field(default_factory=dict)


def cautions(findings: Findings, provenance: Provenance) -> list[str]:
    """What a reader must know before trusting the conclusion."""
    found = list(provenance.cautions)
    if provenance.missing:
        found.append(f"Unfinished: {counted(len(provenance.missing), 'run')} ({listed(provenance.missing, 4)}).")
    if findings.gaps:
        found.append(f"{' '.join(findings.gaps[:3])} The tests use only the seeds that every method has.")
    deciding = [finding.comparison for finding in findings.headlines[:1]]
    for finding in findings.headlines[:1]:
        if finding.comparison.powerless:
            found.append(f"With only {finding.blocks}, no difference could have been significant. Add more.")
    runs = [len(method.rows) for result in findings.results for method in result.methods.values()]
    if len(findings.methods) > 1 and min(runs) < ENOUGH_RUNS and not any(each.powerless for each in deciding):
        found.append(
            f"With {counted(min(runs), 'run')} of a method, only very large differences on one problem can show. "
            "Papers use 30: add --runs 30."
        )
    for result in (result for result in findings.results if result.chooses_corners):
        if findings.lead(result).is_of_choice:
            found.append(f"The conclusion rests on the Borda choice, which on {result.problem.name} is mostly {CORNER}")
    reports = (report for result in findings.results for each in result.methods.values() for report in each.reports)
    if any("refinement_evaluations" in report for report in reports):
        found.append("moo-nas 0.1 added a scorecard to these formulas, which hides most differences between engines.")
    for result in findings.results:
        spent = [row["evaluations"] for method in result.methods.values() for row in method.rows]
        if len(result.methods) > 1 and max(spent) > 1.05 * min(spent):
            found.append(
                f"Budgets on {result.problem.name} are unequal, from {min(spent):,} to {max(spent):,} "
                "evaluations, which can decide a ranking by itself."
            )
    return found


def overview(findings: Findings, provenance: Provenance) -> list[Part]:
    rows = [row for result in findings.results for method in result.methods.values() for row in method.rows]
    problems = [result.problem.name for result in findings.results]
    parts: list[Part] = [Text(finding.sentence) for finding in findings.headlines[1:]]
    if findings.across:
        differing = [finding.problems[0] for finding in findings.within if finding.comparison.significant]
        each = f"differ significantly on {listed(differing, 12)}" if differing else "differ significantly on none"
        each = f" Taking each problem alone, with its seeds as blocks, the methods {each}." * bool(findings.within)
        parts.append(Text(f"Across problems, seeds are averaged first and the problems are the blocks.{each}"))
    if rows:
        size = f"{counted(len(rows), 'run')} of {counted(len(findings.methods), 'method')}"
        work = counted(sum(row["evaluations"] for row in rows), "evaluation")
        spent = duration(sum(row["seconds"] for row in rows))
        parts.append(Text(f"{size} on {listed(problems, 12)}: {work}, and {spent} of search."))
    return parts + [Text(caution, "warning") for caution in cautions(findings, provenance)]


def failures(findings: Findings, provenance: Provenance) -> list[Part]:
    rows = []
    for result in findings.results:
        for method in result.methods.values():
            where, reasons = [result.problem.name, findings.name(method)], method.failures.most_common()
            rows += [[*where, count, Code(reason)] for reason, count in reasons[:_MOST_REASONS]]
            if rest := reasons[_MOST_REASONS:]:
                rows.append([*where, sum(count for _, count in rest), Code(counted(len(rest), "other reason"))])
    caption = "Candidates that failed, over all runs: each counts as an evaluation, and loses to any valid one."
    table = Table("failures", caption, ["problem", "method", "candidates", "reason"], rows, folded=len(rows) > 20)
    parts: list[Part] = [table if rows else Text("No candidate failed.")]
    if provenance.missing:
        missing = [[run] for run in provenance.missing[:_MOST_MISSING]]
        parts.append(
            Table(
                "unfinished",
                f"Runs that have not finished: {len(missing):,} of {len(provenance.missing):,}.",
                ["run"],
                missing,
                folded=True,
            )
        )
    return parts + [Text(gap) for gap in findings.gaps]


def settings(findings: Findings, provenance: Provenance) -> list[Part]:
    def reference(result: ProblemResults) -> str:
        named = zip(result.problem.objectives, result.reference, strict=True)
        derived = " (derived from all runs)" * (result.problem.reference is None)
        return ", ".join(f"{name} {value:g}" for name, value in named) + derived

    methods = [[name, Code(text)] for name, text in provenance.settings.items()]
    problems = [
        [
            result.problem.name,
            reference(result),
            f"{result.whole:.4g} ({result.whole_name})",
            Code(provenance.data.get(result.problem.name) or "none"),
        ]
        for result in findings.results
    ]
    tables = [
        Table(
            "settings", "The settings of the runs, the engines and the representations.", ["of", "settings"], methods
        ),
        Table(
            "problems",
            "Each problem's reference point, the hypervolume that counts as a share of 1, and its data. A box reaches "
            "from the reference point to the best possible values, or else to the best that any run found.",
            ["problem", "reference point", "whole", "data"],
            problems,
        ),
    ]
    return [table for table in tables if table.rows]


def repeating(findings: Findings, provenance: Provenance) -> list[Part]:
    parts: list[Part] = [Text("\n".join(provenance.commands), "code")] * bool(provenance.commands)
    if provenance.by_hand:
        how = "run again the code that called run_study. study.json has every setting, and that code's fingerprints"
        parts.append(Text(f"No command can name the Python objects of {listed(provenance.by_hand)}: {how}."))
    if provenance.defaults:
        former = ", ".join(f"{key}={value}" for key, value in provenance.defaults.items())
        parts.append(
            Text(f"This folder keeps the defaults of moo-nas 0.1. In another, --set those that apply: {former}.")
        )
    notes = dict.fromkeys(note for result in findings.results for note in result.notes)
    parts += [Text(note) for note in list(notes)[:20]]
    for position, versions in enumerate(provenance.versions):
        used = ", ".join(f"{name} {version}" for name, version in versions.items())
        parts.append(Text(f"{'Continued' if position else 'Run'} with {used}."))
    return parts
