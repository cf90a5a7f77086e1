"""Turning a report's parts into files."""

import base64
import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from moo_nas.analysis.report.parts import Part, Plot, Section, Table
from moo_nas.analysis.style import render
from moo_nas.core.errors import notices
from moo_nas.output.files import Drafts, not_ours, replacing
from moo_nas.output.latex import latex_text
from moo_nas.output.wording import harmless

_PIXELS_AN_INCH = 108
_LEDGER = ".report-files"
_OUR_PAGE = b"color: #1c2430; font: 16px/1.5 system-ui"
"""Every report's style has this."""
_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}"""


@contextlib.contextmanager
def reporting(folder: Path, force: bool = False, needed: Sequence[str] = ()) -> Iterator[Path]:
    """Where to write a report that goes to `folder`. Only `force` replaces a file that we did not write.

    Such a file is left as it is, with a warning, unless it is the page or one of the `needed` files.
    """
    page = folder / "report.html"
    with Drafts(folder, folder / _LEDGER) as drafts:
        yield drafts.path
        # Reports of version 1 had no digests, and a copy of a folder may lack its hidden files.
        is_unlisted = not drafts.earlier and page.is_file() and _OUR_PAGE in page.read_bytes()
        spared = [] if force or is_unlisted else drafts.in_the_way()
        for path in (page, *(folder / name for name in needed)):
            if path in spared:
                raise not_ours(path)
        for path in spared:
            notices.warning(
                "%s is left as it is: moo-nas did not write it, or it was edited. --force replaces it.", path
            )
        drafts.publish(spared, tidy=True)


def write_page(folder: Path, conclusion: str, opening: Sequence[Part], sections: Sequence[Section]) -> Path:
    """Write report.html, each figure as SVG and PDF, and each table as CSV and LaTeX.

    report.tex gathers the page's tables and figures, for a paper to start from.
    """
    files = _Files(folder)
    shown = [
        {"title": section.title, "groups": files.groups(section.parts), "filed": files.filed(section.parts)}
        for section in sections
        if section.parts
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("moo_nas.analysis.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    template = environment.get_template("report.html")
    with replacing(folder / "report.html") as page:
        pieces = template.generate(conclusion=conclusion, opening=files.groups(opening), sections=shown)
        page.writelines(map(harmless, pieces))
    with replacing(folder / "report.tex") as document:
        document.write("\n".join([_PREAMBLE, *files.latex, r"\end{document}", ""]))
    return folder / "report.html"


class _Files:
    """Saves figures and tables under safe, distinct names, and numbers them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers = {"figures": itertools.count(1), "tables": itertools.count(1)}
        self.stems: set[str] = set()
        self.latex: list[str] = []
        """What puts each of the page's tables and figures into a document."""

    def groups(self, parts: Sequence[Part]) -> list[tuple[str, list[dict[str, Any]]]]:
        """Neighbouring parts of one kind, so that figures can stand side by side."""
        shown = (part for part in parts if not part.is_filed)
        return [
            (kind, [self._shown(part) for part in group])
            for kind, group in itertools.groupby(shown, key=lambda part: part.kind)
        ]

    def filed(self, parts: Sequence[Part]) -> list[str]:
        """Save those that the page only links to, and return their files."""
        return [
            self._save_table(part) + ".csv" if isinstance(part, Table) else self._save_plot(part)["stem"] + ".svg"
            for part in parts
            if isinstance(part, Table | Plot) and part.is_filed
        ]

    def _shown(self, part: Part) -> dict[str, Any]:
        if isinstance(part, Plot):
            picture = self._save_plot(part)
            width = rf"{min(picture['width'] / _PIXELS_AN_INCH, 6.5):.1f}in"
            graphic = rf"\includegraphics[width={width},height=0.8\textheight,keepaspectratio]{{{picture['stem']}.pdf}}"
            caption = rf"\caption{{{latex_text(part.caption)}}}"
            self.latex.append(rf"\begin{{figure}}[!htbp]\centering{graphic}{caption}\end{{figure}}")
            return picture | {"part": part, "number": next(self.numbers["figures"])}
        if isinstance(part, Table):
            stem = self._save_table(part)
            self.latex.append(rf"\input{{{stem}.tex}}")
            return {"part": part, "stem": stem, "number": next(self.numbers["tables"])}
        return {"part": part}

    def _save_plot(self, plot: Plot) -> dict[str, Any]:
        stem, figure = self._stem("figures", plot.name), plot.draw()
        images = {kind: render(figure, kind) for kind in ("svg", "pdf")}
        images["svg"] = harmless(images["svg"].decode()).encode()
        for kind, image in images.items():
            with replacing(self.folder / f"{stem}.{kind}", "wb") as file:
                file.write(image)
        width, height = (figure.get_size_inches() * _PIXELS_AN_INCH).round().astype(int)
        return {"stem": stem, "svg": base64.b64encode(images["svg"]).decode(), "width": width, "height": height}

    def _save_table(self, table: Table) -> str:
        stem = self._stem("tables", table.name)
        with replacing(self.folder / f"{stem}.csv") as file:
            table.write_csv(file)
        with replacing(self.folder / f"{stem}.tex") as file:
            file.write(table.latex())
        return stem

    def _stem(self, kind: str, name: str) -> str:
        base = f"{kind}/{re.sub('[^a-z0-9]+', '-', name.lower()).strip('-')[:100]}"
        options = itertools.chain([base], (f"{base}-{copy}" for copy in itertools.count(2)))
        stem = next(option for option in options if option not in self.stems)
        self.stems.add(stem)
        return stem
