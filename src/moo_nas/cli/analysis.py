"""`report` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moo_nas.cli.display import printable, say, show_table
from moo_nas.cli.running import On
from moo_nas.cli.shell import Force
from moo_nas.core.errors import UserError

StudyFolder = Annotated[Path, Argument(metavar="FOLDER", help="A study's folder")]
Alpha = Annotated[float, Option(metavar="LEVEL", help="The level of significance")]


def report(
    folder: StudyFolder,
    on: On = "",
    alpha: Alpha = 0.05,
    against: Annotated[
        str, Option(metavar="METHOD", help="Mark others +, - or = against it  [default: the first]")
    ] = "",
    all_points: Annotated[bool, Option("--all-points", help="Score whole fronts, however their sizes differ")] = False,
    force: Force = False,
) -> None:
    """Write a study's tables and report again, even while it runs."""
    from moo_nas.cli.summary import show_study
    from moo_nas.study.api import open_study

    study = open_study(folder, on, alpha, against, all_points)
    page = study.report(force)
    show_study(study)
    say(f"\nReport: {page}")


def compare(
    table: Annotated[Path, Argument(metavar="TABLE", help="A row for each data set or seed, a column for each method")],
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="The scores are errors or times")] = False,
    on: Annotated[str | None, Option(metavar="COLUMN", help="For a table with a row for each run: its scores")] = None,
    methods: Annotated[str | None, Option(metavar="COLUMNS", help="In such a table: what names the method")] = None,
    blocks: Annotated[str | None, Option(metavar="COLUMNS", help="What names the data set or seed")] = None,
    alpha: Alpha = 0.05,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Write a report with the CD diagram here")] = None,
    force: Force = False,
) -> None:
    """Test which methods differ, in any table of scores."""
    from moo_nas.analysis import comparison
    from moo_nas.analysis.scoresheet import arranged, read_scores
    from moo_nas.output.wording import listed, p_text

    if out and (out / "study.json").exists():
        raise UserError(f"{out} holds a study, whose report would be lost. Choose another folder.")
    scores = arranged(read_scores(table), on, methods, blocks)
    result = comparison.compare(scores, not lower_is_better, alpha)
    over = f"{len(scores)} blocks ({scores.index.name})" if scores.index.name else ""
    say(printable(result.conclusion(blocks=over)), end="\n\n")
    rows = [[str(name), f"{result.mean_ranks.loc[name]:.3f}", result.scores[name].mean()] for name in result.order]
    show_table(["method", "mean rank", "mean score"], rows)
    tests = {
        "Friedman chi-square": result.friedman,
        "  without the tie correction": result.friedman_uncorrected,
        "Iman-Davenport F": result.iman_davenport,
        "Aligned ranks T": result.aligned_ranks,
    }
    say()
    show_table(
        ["test", "statistic", ""],
        [[name, f"{each.statistic:.3f}", p_text(each.pvalue)] for name, each in tests.items()],
    )
    say(f"\nNemenyi CD = {result.critical_difference:.3f} at the {alpha:g} level.")
    for group in (group for group in result.groups if len(group) > 1):
        say("  Cannot be told apart:", printable(listed([str(name) for name in group], 50)))
    pairs = result.wilcoxon[result.wilcoxon["holm"] < alpha]
    say("Wilcoxon signed-rank with Holm's correction:" + " no pair differs." * pairs.empty)
    for pair in pairs.itertuples():
        say(printable(f"  {pair.ahead} beats {pair.behind} ({p_text(pair.holm)})"))
    if out:
        from moo_nas.analysis.report import reporting, write_comparison

        with reporting(out, force) as drafts:
            write_comparison(result, table.name, drafts)
        say(f"\nReport: {out / 'report.html'}")
