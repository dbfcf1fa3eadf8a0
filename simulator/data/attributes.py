"""Reads one attribute of the users, such as their gender."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simulator.common.arrays import Ints
from simulator.common.errors import suggest, warn
from simulator.data.interactions import Ids
from simulator.data.reading.cells import is_number
from simulator.data.reading.formats import read_table
from simulator.data.reading.ids import positions_in, read_ids
from simulator.data.reading.layout import by_name, data_columns
from simulator.data.reading.names import CLIENT, USER, Role, plain
from simulator.data.reading.numbers import read_numbers
from simulator.data.reading.table import CellTable, Column, DataFile, shown

_WANTED = "data.attributes needs a header and a row for each user, as in user,gender and 7,F."
# The MovieLens files have no header.
_HEADERS = {
    "u.user": ["user", "age", "gender", "occupation", "zip"],
    "users.dat": ["user", "gender", "age", "occupation", "zip"],
}
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "unknown", "?", "-", r"\n"]
_MOST_VALUES = 25


def read_attribute(path: str, name: str, user_ids: Ids) -> Ints:
    """Each user's value, numbered from 0, or -1. Numbers with many values are split in halves."""
    roles = (USER, CLIENT, Role("attribute", (plain(name),)))
    user, column = _find_columns(
        read_table(DataFile(path, roles, _WANTED, users=set(user_ids))), name
    )
    ids, codes = read_ids(user)
    clients = positions_in(user_ids, ids)[codes]
    texts = np.array([column.text(row).casefold() for row in range(len(clients))])
    rows = np.flatnonzero((clients >= 0) & ~np.isin(texts, _MISSING))
    if not len(rows):
        raise column.source.error(
            f"no user of the data has a {column.label} in it. It has ids such as {shown(ids[0])}, "
            f"and the data has {shown(user_ids[0])}."
        )
    column = replace(
        column, values=column.values.take(rows), place=lambda row: user.place(int(rows[row]))
    )
    values = read_numbers(column) if column.mostly(is_number) else texts[rows]
    if values.dtype.kind == "f" and len(np.unique(values)) > _MOST_VALUES:
        middle = np.median(values)
        values = values > middle if middle < values.max() else values == middle
    distinct, numbers = np.unique(values, return_inverse=True)
    if not 2 <= len(distinct) <= _MOST_VALUES:
        raise column.source.error(
            f"{column.label} must have from 2 to {_MOST_VALUES} values, or be a number, but it has "
            f"{len(distinct):,}. Group them, or set attacker.attribute to another column."
        )
    attribute = np.full(len(user_ids), -1)
    attribute[clients[rows]] = numbers
    column.refuse(attribute[clients[rows]] != numbers, "but a later row gives this user another.")
    if lacking := int((attribute < 0).sum()):
        warn(f"{path}: {lacking:,} of the users have no {column.label}, and are left out.")
    return attribute


def _find_columns(table: CellTable, name: str) -> tuple[Column, Column]:
    source = table.source
    if not table.has_header:
        if len(header := _HEADERS.get(Path(source.label).name, [])) != len(table.values):
            raise source.error(f"it has no header. {_WANTED}")
        table = replace(table, names=header)
    columns = data_columns(table)
    named = [one for one in columns if plain(one.name) == plain(name)]
    if not named:
        advice = suggest(name, [one.name for one in columns])
        raise source.error(f"it has no column {shown(name)} for attacker.attribute. {advice}")
    others = [one for one in columns if one is not named[0]]
    users = by_name(others, USER) or by_name(others, CLIENT) or others
    if len(named) > 1 or len(users) != 1:
        raise source.error(
            f"it is not clear which column is the user, and which {shown(name)}. {_WANTED}"
        )
    return users[0], named[0]
