"""Reads files that give one user a line."""

import re
from array import array
from collections.abc import Iterator

from simulator.data.dataset import counted
from simulator.data.reading.delimited import prepare
from simulator.data.reading.heading import names_columns
from simulator.data.reading.names import USER
from simulator.data.reading.records import BLANKS, is_remark, records, with_delimiter
from simulator.data.reading.separators import describe_separator
from simulator.data.reading.table import Source, Table, shown, text_columns


def read_lists(data: bytes, source: Source) -> Table:
    """A line is a user and its items; in counted lists, a count and the next user's items."""
    is_counted = source.config.format == "counted-lists"
    data, separator = prepare(data, source)
    if source.config.separator is None:
        data, separator = _one_separator(data, separator)
    lines = array("q")
    notes: list[str] = []

    def pairs() -> Iterator[tuple[str, str]]:
        users = without_items = 0
        expects_header = source.config.header != "absent"
        for line, cells in records(with_delimiter(data, separator), separator, source, strict=True):
            if not "".join(cells).strip() or is_remark(cells[0]):
                continue
            first, *rest = (cell.strip() for cell in cells)
            if expects_header:
                expects_header = False
                is_named = USER.match(first) or names_columns(cells, source)
                if is_named or source.config.header == "present":
                    notes.append(f"passed over the header on line {line}")
                    continue
            items = [item for item in rest if item]
            if is_counted and first != str(len(items)):
                raise source.error(
                    f"the line starts with {shown(first)}, but lists {len(items)} items. If it "
                    'starts with its user, set data.format = "lists".',
                    f"line {line}",
                )
            user = str(users) if is_counted else first.removesuffix(":")
            users += 1
            without_items += not items
            lines.extend([line] * len(items))
            yield from ((user, item) for item in items)
        if without_items:
            notes.append(f"passed over {counted(without_items, 'user')} with no item")

    values = text_columns(pairs(), 2)
    form = ("one user a line", describe_separator(separator))
    names = ["user", "item"]
    return Table(source, values, names, lambda row: f"line {lines[row]}", form, tuple(notes))


def _one_separator(data: bytes, separator: str) -> tuple[bytes, str]:
    """Lists such as `7<tab>1,2,3` or `7: [1, 2, 3]` mix separators, which numbers never hold."""
    if not re.search(rb'[^\d\s,;:|\[\]"]', data[data.find(b"\n") + 1 :]):
        return data.translate(bytes.maketrans(b',;:|[]"', b" " * 7)), BLANKS
    if separator != BLANKS and re.match(rb"\s*[^\t,\n]+\t[^\t\n]*,", data):
        return data.replace(b"\t", b","), ","
    return data, separator
