"""Finds the separator that makes the best table of a text's first rows."""

import re
from typing import NamedTuple

from simulator.data.reading.cells import is_number, is_value
from simulator.data.reading.heading import names_columns, usual_width
from simulator.data.reading.records import (
    BLANKS,
    delimiter_of,
    head_of,
    sample_rows,
    with_delimiter,
)
from simulator.data.reading.table import Source, shown

# In order of preference, where two fit equally.
_NAMES = {"::": "'::'", "\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
_TOP_ROWS = 40


class _Fit(NamedTuple):
    """Compared field by field."""

    divides_most_rows: bool = False
    finds_header: bool = False
    respects_quotes: bool = False
    gives_only_numbers: bool = False
    share_of_one_width: float = 0.0
    values: int = 0


def find_separator(data: bytes, source: Source) -> str:
    fits = {separator: _fit(data, separator, source) for separator in (*_NAMES, BLANKS)}
    best = max(_NAMES, key=lambda separator: fits[separator])
    # Names, titles and dates hold blanks too, so regular width alone does not speak for them.
    return BLANKS if fits[BLANKS][:4] > fits[best][:4] or fits[best] == _Fit() else best


def describe_separator(separator: str) -> str:
    name = "space" if separator == BLANKS else _NAMES.get(separator, shown(separator))
    return f"{name}-separated"


def _fit(data: bytes, separator: str, source: Source) -> _Fit:
    rows, _ = sample_rows(data, separator, source)
    divided = [row for row in rows if len(row.cells) > 1]
    if not divided:
        return _Fit()
    width = usual_width(divided)
    regular = [row.cells for row in divided if len(row.cells) == width]
    others = set(_NAMES) - {separator}
    return _Fit(
        divides_most_rows=2 * len(divided) >= len(rows),
        finds_header=any(
            names_columns(cells, source)
            and abs(len(cells) - width) <= (separator != BLANKS)
            and not any(other in cell for other in others for cell in cells[:2])
            for _, cells in divided[:_TOP_ROWS]
        ),
        respects_quotes=separator == "\t" or _respects_quotes(data, separator),
        gives_only_numbers=2 * sum(all(map(_is_bare_number, r)) for r in regular) > len(regular),
        share_of_one_width=max(0.01, round(len(regular) / len(rows), 1)),
        values=sum(is_value(cell) for cells in regular[:_TOP_ROWS] for cell in cells[:10]),
    )


def _respects_quotes(data: bytes, separator: str) -> bool:
    """Whether in most lines each quoted text is a whole field."""
    mark = re.escape(delimiter_of(separator).encode())
    quoted = re.compile(rb'(?:^|(?<=%b)) ?"(?:[^"]|"")*+" ?(?=%b|$)' % (mark, mark))
    lines = with_delimiter(head_of(data), separator).split(b"\n", _TOP_ROWS)[:_TOP_ROWS]
    lines = [line for line in lines if line]
    return 2 * sum(b'"' in quoted.sub(b"", line) for line in lines) <= len(lines)


def _is_bare_number(cell: str) -> bool:
    return is_number(cell) and not re.search(r"\s|^,|,$", cell)
