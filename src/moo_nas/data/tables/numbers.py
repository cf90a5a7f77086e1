"""Columns of text that hold numbers, with either decimal mark."""

import pyarrow as pa
import pyarrow.compute as pc

from moo_nas.data.tables.standalone import NUMBER, SYMBOL

_WITH_UNIT = r"^\(?[-+<>~]?[$€£¥]? ?[.,]?\d[\d., ']*([eE][-+]?\d+)?(-|\)| ?[%$€£¥]| ?[\pL°/]{1,4}[23]?)?$"


def readings(cells: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The column's numbers under each decimal mark that fits every cell.

    Both fit whole numbers, and then the key is empty. Both also fit 1.234, and then there are two readings.
    """
    try:
        # Arrow is slow to fail on a whole column, so a few cells go first.
        cells[:20].cast(pa.float64())
        plain = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells, plain = _without_symbols(cells), None
    if plain is not None and not any(pc.any(pc.match_substring(part, ".")).as_py() for part in (cells[:20], cells)):
        return {"": plain}
    found = {mark: _read(cells, mark) for mark in NUMBER if (plain is None or mark == ",") and _fits(cells, mark)}
    if plain is not None:
        found["."] = plain
    return {"": found["."]} if len(found) == 2 and found["."].equals(found[","]) else found


def odd_cell(cells: pa.ChunkedArray) -> int | None:
    """In a column that is plainly meant to be measurements but is not all numbers, the first row at fault."""
    present = cells.drop_null()
    sample = present[:: 1 + len(present) // 5000]
    values = sample.filter(pc.match_substring_regex(_normal(sample), _WITH_UNIT))
    count, distinct = len(values), len(values.unique())
    if count < 0.75 * len(sample) or not count:
        return None
    fractions = pc.any(pc.match_substring_regex(values, r"\d[.,]\d")).as_py()
    if distinct <= 10 and not fractions and distinct < 0.75 * count:
        return None
    matches = [_matches(_without_symbols(cells), mark) for mark in NUMBER]
    return int(pc.index(max(matches, key=lambda fit: pc.sum(fit).as_py()), False).as_py())


def _normal(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pc.all(pc.string_is_ascii(cells)).as_py():
        return cells
    return pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")


def _without_symbols(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """One currency sign or percent sign may run through a column; two different ones are a fault."""
    cells = _normal(cells)
    first = pc.extract_regex(cells[:1000], f"(?P<symbol>{SYMBOL})").drop_null()
    return pc.replace_substring_regex(cells, f" ?[{first[0]['symbol'].as_py()}] ?", "") if len(first) else cells


def _matches(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^({NUMBER[mark]})$")


def _fits(cells: pa.ChunkedArray, mark: str) -> bool:
    return all(pc.all(_matches(part, mark), min_count=0).as_py() for part in (cells[:20], cells))


def _read(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    for thousands in " '.,".replace(mark, ""):
        cells = pc.replace_substring(cells, thousands, "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())
