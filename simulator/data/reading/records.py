"""Splits text into records one at a time, and finds the separator that does it best."""

import contextlib
import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from simulator.data.reading.cells import COMMENT_MARKS, is_number, is_value, mostly
from simulator.data.reading.heading import Row, names_columns, usual_width
from simulator.data.reading.table import Source, shown
from simulator.errors import InputError

SEPARATOR_NAMES = {"::": "'::'", "\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
BLANKS = " "
STAND_IN = "\x1f"  # For separators that the parsers, which take one character, cannot use.
SAMPLE_ROWS = 300
REMARK = r"(#+|%+|//)(\s|$)|```"

_SNIFFED_BYTES = 2**19


def delimiter_of(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else STAND_IN


def with_delimiter(data: bytes, separator: str) -> bytes:
    """The text with one character between fields."""
    if separator == BLANKS:
        data = data.replace(b"\t", b" ")
        written_time = re.compile(rb"(\d[-/.]\d\d) (\d\d?:\d\d)")
        if written_time.search(data[:_SNIFFED_BYTES]):
            return written_time.sub(rb"\1T\2", data)
        return data
    if delimiter_of(separator) == STAND_IN:
        return data.replace(separator.encode(), STAND_IN.encode())
    return data


def records(
    data: bytes, separator: str, source: Source, *, quoted: bool = True, strict: bool = False
) -> Iterator[Row]:
    """Each record with the line that it starts on. Quotes in a comment mean nothing."""
    lines = (line.decode(errors="replace") for line in io.BytesIO(data))
    delimiter = delimiter_of(separator)
    number = 0
    for line in lines:
        number += 1
        line = line.strip() if separator == BLANKS else line.removesuffix("\n")
        if not quoted or '"' not in line:
            cells = line.split(delimiter)
            yield Row(number, [cell for cell in cells if cell] if separator == BLANKS else cells)
        elif is_remark(line):
            yield Row(number, [line])
        else:
            parser = csv.reader(
                chain([line + "\n"], lines), delimiter=delimiter, skipinitialspace=True
            )
            try:
                cells = next(parser)
            except csv.Error:
                cells = None
            if cells is None or (strict and _is_unclosed(cells, parser.line_num, delimiter)):
                raise source.error(
                    f"a quote in {shown(line)} is not closed. Close it, or remove it.",
                    f"line {number}",
                )
            yield Row(number, cells)
            number += parser.line_num - 1


def _is_unclosed(cells: list[str], lines: int, delimiter: str) -> bool:
    """Whether a stray quote has swallowed the end of the file, or whole rows."""
    breaks = sum(cell.count("\n") for cell in cells)
    swallowed = max(cell.count(delimiter) if "\n" in cell else 0 for cell in cells)
    return breaks >= lines or (lines > 1 and swallowed >= (lines - 1) * (len(cells) - 1))


def is_remark(text: str) -> bool:
    """Whether a line is a comment whatever follows: `# note` is one, but `#tag` may be an id."""
    return bool(re.match(REMARK, text.lstrip()))


def sample_rows(data: bytes, separator: str, source: Source) -> tuple[list[Row], list[Row]]:
    """The first rows that are not blank, stripped: those of the table, and the comments."""
    head = data[: data.rfind(b"\n", 0, _SNIFFED_BYTES) + 1] if len(data) > _SNIFFED_BYTES else data
    rows: list[Row] = []
    # A fault is reported by the pass over the whole file, with the right separator.
    with contextlib.suppress(InputError):
        found = records(with_delimiter(head, separator), separator, source)
        stripped = (Row(line, [cell.strip() for cell in cells]) for line, cells in found)
        for row in islice((row for row in stripped if any(row.cells)), 4 * SAMPLE_ROWS):
            rows.append(row)
    marked = [row for row in rows if row.cells[0].startswith(COMMENT_MARKS)]
    unmarked = [row for row in rows if not row.cells[0].startswith(COMMENT_MARKS)]
    if not marks_are_comments(unmarked):
        tight = [row for row in marked if not is_remark(row.cells[0])]
        width = usual_width(unmarked + tight) if unmarked or tight else 0
        ids = [row for row in tight if len(row.cells) == width]
        unmarked = sorted(unmarked + ids)
        marked = [row for row in marked if row not in ids]
    return unmarked[:SAMPLE_ROWS], marked


def marks_are_comments(rows: list[Row]) -> bool:
    """Among numbers, `#12` is a row that was commented out. Among names it is a name."""
    return mostly(is_number, [row.cells[0] for row in rows])


def find_separator(data: bytes, source: Source) -> str:
    scores = {sep: _score(data, sep, source) for sep in (*SEPARATOR_NAMES, BLANKS)}
    best = max(SEPARATOR_NAMES, key=lambda separator: scores[separator])
    # Names, titles and dates hold blanks too, so blanks must win clearly.
    blanks_win = scores[BLANKS][:3] > scores[best][:3] or scores[best].share == 0
    return BLANKS if blanks_win else best


class _Score(NamedTuple):
    is_regular: bool = False
    is_named: bool = False
    is_numeric: bool = False
    share: float = 0.0
    values: float = 0.0


def _score(data: bytes, separator: str, source: Source) -> _Score:
    rows, _ = sample_rows(data, separator, source)
    divided = [row for row in rows if len(row.cells) > 1]
    if not divided:
        return _Score()
    width = usual_width(divided)
    regular = [row.cells for row in divided if len(row.cells) == width]
    pattern = is_number if separator != BLANKS else _is_number_among_blanks
    numeric = sum(all(pattern(cell) and " " not in cell for cell in cells) for cells in regular)
    others = set(SEPARATOR_NAMES) - {separator}
    return _Score(
        is_regular=2 * len(divided) >= len(rows),
        is_named=any(
            names_columns(row.cells, source)
            and abs(len(row.cells) - width) <= (separator != BLANKS)
            and not any(other in cell for other in others for cell in row.cells[:2])
            for row in divided[:40]
        ),
        is_numeric=2 * numeric > len(regular),
        share=round(len(regular) / len(rows), 1) or 0.01,
        values=sum(is_value(cell) for cells in regular[:40] for cell in cells[:10]),
    )


def _is_number_among_blanks(cell: str) -> bool:
    return is_number(cell) and not cell.endswith(",") and not cell.startswith(",")
