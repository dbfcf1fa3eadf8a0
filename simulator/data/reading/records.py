"""Splits text into records one at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from simulator.data.reading.cells import is_marked, is_number
from simulator.data.reading.heading import Row, usual_width
from simulator.data.reading.table import Source, shown
from simulator.errors import InputError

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


def head_of(data: bytes) -> bytes:
    return data[: data.rfind(b"\n", 0, _SNIFFED_BYTES) + 1] if len(data) > _SNIFFED_BYTES else data


def _first_rows(found: Iterator[Row]) -> list[Row]:
    rows, wanted = [], SAMPLE_ROWS
    for line, cells in found:
        row = Row(line, [cell.strip() for cell in cells])
        if any(row.cells):
            rows.append(row)
            wanted -= not is_remark(row.cells[0])
        if not wanted:
            break
    return rows


def sample_rows(data: bytes, separator: str, source: Source) -> tuple[list[Row], list[Row]]:
    """The first rows that are not blank, stripped: those of the table, and the comments."""
    head = with_delimiter(head_of(data), separator)
    try:
        rows = _first_rows(records(head, separator, source, strict=separator == "\t"))
    except InputError:
        # The pass over the whole file reports the fault, once the separator is known.
        rows = _first_rows(records(head, separator, source, quoted=False))
    marked = [row for row in rows if is_marked(row.cells[0])]
    unmarked = [row for row in rows if not is_marked(row.cells[0])]
    if not marks_are_comments(unmarked):
        tight = [row for row in marked if not is_remark(row.cells[0])]
        width = usual_width(unmarked + tight) if unmarked or tight else 0
        ids = [row for row in tight if len(row.cells) == width]
        unmarked = sorted(unmarked + ids)
        marked = [row for row in marked if is_remark(row.cells[0]) or len(row.cells) != width]
    return unmarked[:SAMPLE_ROWS], marked


def marks_are_comments(rows: list[Row]) -> bool:
    """Among numbers, `#12` is a row that was commented out. Among names it is a name."""
    return bool(rows) and all(is_number(row.cells[0]) for row in rows[len(rows) // 2 :])
