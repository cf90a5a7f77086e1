"""report.html: one page that opens offline, with its figures and tables also saved for a paper."""

from pathlib import Path

from moo_nas.analysis.comparison import Comparison
from moo_nas.analysis.findings import Findings
from moo_nas.analysis.report import costs, methods, networks, scores, significance
from moo_nas.analysis.report.page import reporting, write_page
from moo_nas.analysis.report.parts import Section, Text, filed
from moo_nas.analysis.report.provenance import Provenance, failures, overview, repeating, settings

__all__ = ["Provenance", "reporting", "write_comparison", "write_report"]


def write_report(findings: Findings, provenance: Provenance, folder: Path) -> Path:
    """Write a study's report.html, figures/ and tables/ into `folder`.

    The page shows what a paper would, at most 12 tables and 15 figures. The rest are in the folder.
    """
    trains = any(method.trains for result in findings.results for method in result.methods.values())
    room = 3 if trains else 6
    family = filed(networks.beside_the_family(findings), plots=1)
    sections = [
        Section("Scores", filed(scores.scores(findings), tables=4)),
        Section("Tests", filed(significance.of_study(findings), tables=2, plots=2)),
        Section("Fronts", filed(family + methods.fronts(findings), plots=room)),
        Section("Convergence", filed(methods.convergence(findings), plots=room)),
        Section(
            "Chosen models", filed(methods.chosen(findings), tables=1) + filed(networks.confusions(findings), plots=1)
        ),
        Section("Networks", filed(networks.diagrams(findings), plots=3)),
        Section("Training", costs.training(findings, provenance.trained)),
        Section("Surrogate", filed(costs.surrogate(findings), tables=1, plots=1)),
        Section("Layers", filed(costs.layers(findings), plots=2)),
        Section("Failures", filed(failures(findings, provenance), tables=1)),
        Section("Settings", settings(findings, provenance)),
        Section("Repeat this study", repeating(findings, provenance)),
    ]
    return write_page(folder, findings.conclusion, overview(findings, provenance), sections)


def write_comparison(comparison: Comparison, source: str, folder: Path) -> Path:
    """The same for a comparison of anybody's table, which is named `source`."""
    better = "Higher" if comparison.higher_is_better else "Lower"
    opening = [Text(f"The blocks are the rows of {source}. {better} is better.")]
    return write_page(folder, comparison.conclusion(), opening, [Section("Tests", significance.of_table(comparison))])
