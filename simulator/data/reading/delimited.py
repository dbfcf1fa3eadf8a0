"""Parses delimited text: a table with Arrow, and lists of items a line at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simulator.data.dataset import counted
from simulator.data.reading.cells import is_date, is_number
from simulator.data.reading.dialect import BLANKS, Dialect, find_dialect, from_line
from simulator.data.reading.heading import Row, find_heading, known_names, usual_width
from simulator.data.reading.names import USER
from simulator.data.reading.table import CellTable, DataFile, shown

MAX_COLUMNS = 2000
_BLOCK_BYTES = 2**22
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


def read_delimited(data: bytes, source: DataFile) -> CellTable:
    data, dialect, comments = find_dialect(data, source)
    data = dialect.standardise(data)
    if not (sample := dialect.sample(data, source)):
        raise source.error("there are no rows in it.")
    if not 2 <= (width := usual_width(sample)) <= MAX_COLUMNS:
        raise source.error(
            f"it has {counted(width, 'column')}, and a table needs from 2 to {MAX_COLUMNS:,}. "
            f"{source.wanted} {source.advice('For an unusual separator, set data.separator.')}"
        )
    names, first_line, width, notes = find_heading(sample, source)
    if names is None and source.config.header != "absent":
        names = _commented_header(comments, dialect, width, source)
    data = from_line(data, first_line)
    values = _parse(data, dialect, width, source)

    def place(row: int) -> str:
        lines = (line for line, cells in dialect.rows(data, source) if len(cells) == width)
        return f"line {next(islice(lines, row, None), '?')}"

    notes += passed_over(len(comments), "comment")
    form = (str(dialect),)
    return _tidied(CellTable(source, values, names, place, form, notes, dialect.separator))


def read_lists(data: bytes, source: DataFile) -> CellTable:
    """A line is a user and its items; in counted lists, a count and the next user's items."""
    is_counted = source.config.format == "counted-lists"
    rows = list(list_rows(data, source))
    notes = []
    is_named = rows and (USER.match(rows[0].cells[0]) or known_names(rows[0].cells, source) >= 2)
    if rows and {"auto": is_named, "present": True, "absent": False}[source.config.header]:
        notes.append(f"passed over the header on line {rows.pop(0).line}")
    miscounted = [row for row in rows if row.cells[0] != str(len(row.cells) - 1)]
    if is_counted and miscounted:
        line, (count, *rest) = miscounted[0]
        problem = f"the line starts with {shown(count)}, but lists {len(rest)} items."
        raise source.error(f"{problem} Check data.format.", f"line {line}")
    if not is_counted and not miscounted and len(rows) > 3:
        problem = "each line starts with the number of its items, and not with a user."
        raise source.error(f'{problem} Set data.format = "counted-lists".')
    users: list[str] = []
    items: list[str] = []
    lines: list[int] = []
    for index, (line, (first, *rest)) in enumerate(rows):
        if rest and is_date(rest[-1]):
            problem = f"{shown(rest[-1])} is a date, and not an item. Check data.format."
            raise source.error(problem, f"line {line}")
        users += [str(index) if is_counted else first] * len(rest)
        items += rest
        lines.extend([line] * len(rest))
    notes += passed_over(sum(len(row.cells) == 1 for row in rows), "empty list")
    values = [pa.chunked_array([cells], pa.string()) for cells in (users, items)]
    form = ("one user a line",)
    return CellTable(source, values, ["user", "item"], lambda r: f"line {lines[r]}", form, notes)


def list_rows(data: bytes, source: DataFile) -> Iterator[Row]:
    """Each line's first cell, followed by those of its others that are filled."""
    data, dialect, _ = find_dialect(data, source)
    # Lists such as `7<tab>1,2,3` or `7: [1, 2, 3]` mix separators, which numbers never hold.
    if source.config.separator is None:
        if not re.search(rb'[^\d\s,;:|\[\]"]', data.partition(b"\n")[2]):
            data = data.translate(bytes.maketrans(b',;:|[]"', b" " * 7))
            dialect = Dialect(BLANKS, has_quotes=False)
        elif dialect.separator != BLANKS and re.match(rb"\s*[^\t,\n]+\t[^\t\n]*,", data):
            data, dialect = data.replace(b"\t", b","), Dialect(",", dialect.has_quotes)
    for line, cells in dialect.rows(dialect.standardise(data), source):
        if any(cells):
            yield Row(line, [cells[0].removesuffix(":"), *filter(None, cells[1:])])


def passed_over(count: int, noun: str) -> list[str]:
    return [f"passed over {counted(count, noun)}"] if count else []


def _commented_header(
    comments: list[bytes], dialect: Dialect, width: int, source: DataFile
) -> list[str] | None:
    """NumPy and SNAP write the header as a comment."""
    for comment in reversed(comments[:100]):
        text = comment.decode().lstrip("#%/ \t")
        names = text.split() if dialect.separator == BLANKS else text.split(dialect.separator)
        if len(names) == width and known_names(names, source) >= 2:
            return [name.strip() for name in names]
    return None


def _parse(data: bytes, dialect: Dialect, width: int, source: DataFile) -> list[pa.ChunkedArray]:
    """The columns, as text."""
    names = [str(position) for position in range(width)]
    blanks = f" \t\xa0\x1a\0{dialect.delimiter}"
    try:
        values = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.has_quotes else False,
                newlines_in_values=dialect.has_quotes,
                invalid_row_handler=lambda row: "error" if row.text.strip(blanks) else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ).columns
    except pa.ArrowException as error:
        _check_rows(data, dialect, width, source)
        raise source.error(f"its rows cannot be parsed ({shown(str(error))}).") from error
    if dialect.has_quotes and any(pc.any(pc.match_substring(v, "\n")).as_py() for v in values):
        _check_rows(data, dialect, width, source)
    if dialect.has_quotes and dialect.delimiter != dialect.separator:
        return [pc.replace_substring(v, dialect.delimiter, dialect.separator) for v in values]
    return list(values)


def _check_rows(data: bytes, dialect: Dialect, width: int, source: DataFile) -> None:
    """Raise for the first row that has another width, or a quote that is not closed."""
    for line, cells in dialect.rows(data, source):
        if len(cells) != width and any(cells):
            raise source.error(
                f"the lines differ in length. {shown(dialect.separator.join(cells))} has "
                f"{counted(len(cells), 'field')}, where others have {width} ({dialect}). "
                f"{source.wanted}",
                f"line {line}",
            )


def _tidied(table: CellTable) -> CellTable:
    """Without the rows that fit the table but are no data: blanks, repeated headers and totals."""
    names = table.names or [""] * len(table.values)
    first = table.values[0]
    is_suspect = pc.or_(pc.invert(pc.ascii_is_alnum(first)), pc.equal(first, names[0]))
    suspects = np.flatnonzero(is_suspect.to_numpy())
    is_blank, is_header = np.ones((2, len(suspects)), dtype=bool)
    for name, values in zip(names, table.values, strict=True):
        cells = pc.utf8_trim(values.filter(is_suspect), " \t\xa0\ufeff")
        is_blank &= pc.equal(cells, "").to_numpy()
        is_header &= pc.equal(cells, name).to_numpy()
    notes = passed_over(int((is_header & ~is_blank).sum()), "repeated header")
    is_kept = np.ones(len(table), dtype=bool)
    is_kept[suspects[is_blank | is_header]] = False
    user, item = table.columns[:2]
    for last in np.flatnonzero(is_kept)[-1:].tolist():
        if _TOTAL.fullmatch(user.text(last)) and (user.mostly(is_number) or not item.text(last)):
            is_kept[last] = False
            notes.append("passed over a row of totals")
    if is_kept.all():
        return table
    return replace(
        table,
        values=[values.filter(is_kept) for values in table.values],
        place=lambda row: table.place(int(np.flatnonzero(is_kept)[row])),
        notes=(*table.notes, *notes),
    )
