"""The report's parts on networks: the hand-written family, confusion matrices and diagrams."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from moo_nas.analysis import indicators, plots
from moo_nas.analysis.findings import Findings
from moo_nas.analysis.records import RunRecord
from moo_nas.analysis.report.methods import drawn
from moo_nas.analysis.report.parts import Code, Part, Plot, Table
from moo_nas.analysis.results import MethodResults, ProblemResults, best_of
from moo_nas.analysis.style import styled
from moo_nas.output.layers import draw_layers


def beside_the_family(findings: Findings) -> list[Part]:
    parts: list[Part] = []
    for result in findings.results:
        problem, reports = result.problem, (each for method in result.methods.values() for each in method.reports)
        if not (family := next((report["family"] for report in reports if "family" in report), None)):
            continue
        methods, which = drawn(findings, result)
        series = {
            name: (index, indicators.merged(method.validated, problem.maximise))
            for name, (index, method) in methods.items()
        }
        series["hand-written family"] = len(findings.methods), np.array([each["values"] for each in family])
        caption = (
            f"Each method's front on {problem.name} beside the hand-written family. "
            f"All trained as finalists, and are scored on the validation images.{which}"
        )
        parts.append(Plot(f"family-{problem.name}", caption, partial(plots.plot_fronts, series, problem.objectives)))
        rows = [[*each["values"], Code(each["solution"])] for each in family]
        caption = f"The hand-written family on {problem.name}: scores on the validation images."
        parts.append(Table(f"family-{problem.name}", caption, [*problem.objectives, "network"], rows, is_filed=True))
    return parts


def confusions(findings: Findings) -> list[Part]:
    parts: list[Part] = []
    for result in findings.results:
        for name, run, matrix in _of_choices(findings, result, "confusions"):
            classes, (true, predicted, images) = matrix["classes"], np.transpose(matrix["cells"])
            counts = np.zeros((len(classes), len(classes)), np.int64)
            counts[true, predicted] = images
            caption = (
                f"Confusion matrix of the network of {name} on {run.problem}, from seed {run.seed}: "
                f"{counts.trace():,} of {counts.sum():,} held-out images are labelled rightly."
            )
            stem = f"confusion-{run.problem}-{name}"
            parts.append(Plot(stem, caption, partial(plots.plot_confusion, counts, classes)))
    return parts


def diagrams(findings: Findings) -> list[Part]:
    """Each method's chosen network; and of a single run, the rest of its front too."""
    parts: list[Part] = []
    for result in findings.results:
        for name, run, diagram in _of_choices(findings, result, "diagrams"):
            caption = f"The network of {name} on {run.problem}, from seed {run.seed}, with each layer's output shape."
            parts.append(Plot(f"network-{run.problem}-{name}", caption, partial(styled()(draw_layers), diagram)))
        if only := result.only_run:
            for point, text in enumerate(only.solutions):
                if point != only.selected and (diagram := only.report.get("diagrams", {}).get(text)):
                    caption = f"Point {point + 1} of the front on {only.problem}: {text}"
                    draw = partial(styled()(draw_layers), diagram)
                    parts.append(Plot(f"network-{only.problem}-point-{point + 1}", caption, draw))
    return parts


def _of_choices(findings: Findings, result: ProblemResults, topic: str) -> Iterator[tuple[str, RunRecord, Any]]:
    """Each method's name and chosen run, with what that run reported of its network on the topic."""
    if not any(topic in report for method in result.methods.values() for report in method.reports):
        return
    for name, (_, method) in drawn(findings, result)[0].items():
        if method.choices:
            run = best_of(method.choices, result.problem)
            if entry := _report_of(method, run.seed).get(topic, {}).get(run.solutions[0]):
                yield name, run, entry


def _report_of(method: MethodResults, seed: int) -> dict[str, Any]:
    """Every run that trains has one."""
    return next((report for row, report in zip(method.rows, method.reports, strict=False) if row["seed"] == seed), {})
