"""Benchmarks write their own tables into docs/results/, so that no figure is copied by hand."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "docs" / "results"


def write_table(page: str, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print the rows, and put them in `page`.md between `<!-- name -->` and `<!-- end -->`, or else at its end."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    print(table)
    path, block = RESULTS / f"{page}.md", f"<!-- {name} -->\n\n{table}\n\n<!-- end -->"
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    text, found = re.subn(f"<!-- {re.escape(name)} -->.*?<!-- end -->", lambda _: block, text, flags=re.DOTALL)
    RESULTS.mkdir(exist_ok=True)
    path.write_text(text if found else f"{text}\n{block}\n", encoding="utf-8")
