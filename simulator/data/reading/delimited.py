"""Reads delimited text: by Arrow where it is regular, else a record at a time."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simulator.data.dataset import counted
from simulator.data.reading.cells import is_marked
from simulator.data.reading.heading import Heading, Row, find_heading, names_columns
from simulator.data.reading.records import (
    BLANKS,
    STAND_IN,
    delimiter_of,
    marks_are_comments,
    records,
    sample_rows,
    with_delimiter,
)
from simulator.data.reading.separators import describe_separator, find_separator
from simulator.data.reading.table import Source, Table, shown, text_columns
from simulator.data.reading.tidying import passed_over, tidy
from simulator.errors import InputError

SCANNED_FROM_BYTES = 2**26  # Below this, loading the compiled scanner costs more than it saves.
_BLOCK_BYTES = 2**20
_MAX_COLUMNS = 2000
_LISTS_ADVICE = 'If each line lists one user and its items, set data.format = "lists".'


def read_delimited(data: bytes, source: Source) -> Table:
    data, separator = prepare(data, source)
    rows, comments = sample_rows(data, separator, source)
    if not rows:
        for _ in records(with_delimiter(data, separator), separator, source, strict=True):
            pass
        raise source.error("there are no rows in it, or its first line is far too long.")
    heading = _with_commented_header(find_heading(rows, source), comments, source)
    if not 2 <= heading.width <= _MAX_COLUMNS:
        fix = source.advice(f"Set data.separator if it is an unusual one. {_LISTS_ADVICE}")
        raise source.error(
            f"{shown(separator.join(rows[0].cells))} has {counted(heading.width, 'column')}, but a "
            f"table needs two ids side by side, and {_MAX_COLUMNS:,} columns at most. {fix}",
            f"line {rows[0].line}",
        )
    body = _Body(with_delimiter(data, separator), separator, heading, source)
    above = sum(comment.line < heading.first_line for comment in comments)
    if len(data) >= SCANNED_FROM_BYTES and (table := body.scan()):
        return replace(table, notes=(*table.notes, *passed_over(above, "comment")))
    table = body.read_quickly() or body.read_carefully()
    if delimiter_of(separator) == STAND_IN and b'"' in data:
        values = [pc.replace_substring(column, STAND_IN, separator) for column in table.values]
        table = replace(table, values=values)
    return tidy(table, marks_are_comments(rows), above + body.comments)


def prepare(data: bytes, source: Source) -> tuple[bytes, str]:
    """The separator, and the text with its skipped lines left blank so that line numbers hold."""
    skipped = source.config.skip_rows
    separator = source.config.separator
    if declared := re.match(rb'"?sep=([!#-~\t])"?[,;\t]*\n', data, re.IGNORECASE):
        separator, skipped = separator or declared[1].decode(), max(skipped, 1)
    if skipped:
        data = b"\n" * skipped + data[_offset(data, skipped + 1) :]
    return data, separator or find_separator(data, source)


def _offset(data: bytes, line: int) -> int:
    position = 0
    for _ in range(line - 1):
        position = data.find(b"\n", position) + 1
        if not position:
            return len(data)
    return position


def _with_commented_header(heading: Heading, comments: Sequence[Row], source: Source) -> Heading:
    """NumPy and SNAP write the header as the last comment above the data."""
    above = [comment for comment in comments if comment.line < heading.first_line]
    if heading.names is not None or not above or source.config.header == "absent":
        return heading
    first, *rest = above[-1].cells
    first = first.lstrip("#%/ ")
    names = [first, *rest] if first else rest
    if len(names) == heading.width and names_columns(names, source):
        return replace(heading, names=names)
    return heading


@dataclass
class _Body:
    """The rows below the heading."""

    data: bytes
    separator: str
    heading: Heading
    source: Source
    comments: int = 0

    def scan(self) -> Table | None:
        """None unless every cell is a plain number."""
        from simulator.data.reading.scanning import scan_numbers

        if self.source.config.decimal == ",":
            return None
        start = _offset(self.data, self.heading.first_line)
        values = scan_numbers(self.data, start, delimiter_of(self.separator), self.heading.width)
        if values is None:
            return None
        return replace(
            self._table(values, self._find_line),
            as_written=lambda column: (self.read_quickly() or self.read_carefully()).values[column],
        )

    def read_quickly(self) -> Table | None:
        """None where anything is irregular, for the careful reader to accept or explain."""
        delimiter = delimiter_of(self.separator)
        has_quotes = b'"' in self.data
        if has_quotes and self.separator != BLANKS and f'{delimiter} "'.encode() in self.data:
            return None
        names = [str(position) for position in range(self.heading.width)]
        try:
            parsed = pyarrow.csv.read_csv(
                pa.py_buffer(self.data)[_offset(self.data, self.heading.first_line) :],
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=_BLOCK_BYTES
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=self._judge,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowException:
            return None
        for column in parsed.columns:
            if has_quotes and pc.any(pc.match_substring(column, "\n")).as_py():
                return None
            if self.separator == BLANKS and pc.any(pc.equal(column, "")).as_py():
                return None
        if has_quotes and self.data[self.data.rfind(b"\n") + 1 :].count(b'"') % 2:
            return None
        return self._table(parsed.columns, self._find_line)

    def read_carefully(self) -> Table:
        try:
            return self._read_records(quoted=True)
        except InputError as error:
            # Many tab-separated files quote nothing, and hold titles with one quote in them.
            if self.separator != "\t" or any(
                line.startswith(b'"') for line in self.data[:10_000].split(b"\n")
            ):
                raise
            try:
                return self._read_records(quoted=False)
            except InputError:
                raise error from None

    def _judge(self, row: pyarrow.csv.InvalidRow) -> str:
        is_comment = is_marked(row.text) and "\n" not in row.text
        self.comments += is_comment
        is_blank = not row.text.replace(delimiter_of(self.separator), "").strip()
        return "skip" if is_comment or is_blank else "error"

    def _records(self, quoted: bool) -> Iterator[Row]:
        skipped = self.heading.first_line - 1
        data = b"\n" * skipped + self.data[_offset(self.data, skipped + 1) :]
        return records(data, self.separator, self.source, quoted=quoted, strict=True)

    def _find_line(self, row: int) -> str:
        """Counted only when a message needs it."""
        regular = (r for r in self._records(quoted=True) if len(r.cells) == self.heading.width)
        found = next(islice(regular, row, None), None)
        return f"row {row + 1}" if found is None else f"line {found.line}"

    def _read_records(self, quoted: bool) -> Table:
        lines = array("q")
        self.comments = 0

        def fitted() -> Iterator[list[str]]:
            for row in self._records(quoted):
                if (cells := self._fit(row)) is not None:
                    lines.append(row.line)
                    yield cells

        values = text_columns(fitted(), self.heading.width)
        return self._table(values, lambda row: f"line {lines[row]}")

    def _fit(self, row: Row) -> list[str] | None:
        """The row at the table's width, or None if it is blank or a comment."""
        cells, width, names = row.cells, self.heading.width, self.heading.names
        if len(cells) == width:
            return cells
        if not any(cell.strip(" \t\x1a\0") for cell in cells):
            return None
        if is_marked(cells[0]):
            self.comments += 1
            return None
        # A separator at the end of some lines adds or removes nothing.
        if len(cells) > width and not "".join(cells[width:]).strip():
            return cells[:width]
        if len(cells) < width and names is not None and not any(names[len(cells) :]):
            return cells + [""] * (width - len(cells))
        fix = "Mend or remove the line."
        if names is None:
            fix += " " + self.source.advice(_LISTS_ADVICE)
        elif len(cells) > width:
            fix += " A value that holds the separator needs quotes."
        raise self.source.error(
            f"{shown(self.separator.join(cells))} has {counted(len(cells), 'field')}, but the "
            f"{describe_separator(self.separator)} table has {width}. {fix}",
            f"line {row.line}",
        )

    def _table(self, values: list[pa.ChunkedArray], place: Callable[[int], str]) -> Table:
        form = (describe_separator(self.separator),)
        names, notes = self.heading.names, self.heading.notes
        return Table(self.source, values, names, place, form, notes, self.separator)
