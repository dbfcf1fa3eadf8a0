"""From a file or a table in memory to interactions, with an account of the reading."""

import re
from dataclasses import dataclass, replace

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.data.config import DataConfig
from simulator.data.dataset import counted
from simulator.data.interactions import Ids, Interactions
from simulator.data.named import NAMED_SETS, fetch
from simulator.data.reading.formats import read_table
from simulator.data.reading.frames import from_memory
from simulator.data.reading.ids import read_ids
from simulator.data.reading.layout import FileColumns, find_layout
from simulator.data.reading.names import INTERACTION_ROLES
from simulator.data.reading.numbers import read_numbers
from simulator.data.reading.table import SAMPLE_ROWS, CellTable, Column, DataFile, shown, some_of
from simulator.data.reading.times import read_times

_WANTED = (
    "Each row needs one user and one item, as in 7,42, and may add a rating and a time. If a line "
    'holds a user and all its items, set data.format = "lists", or "counted-lists" if it starts '
    "with their number."
)
_LIST = re.compile(r"\[.*,.*\]|\d+(([ ;|]|, ?)\d+)+")
_FIRST_ROWS = 5
_HIGHEST_STARS = 10
_MAX_STRAYS = 3


@dataclass(frozen=True)
class Reading:
    pairs: Interactions
    rows: int
    form: str
    columns: dict[str, str]
    """From each role to the column that has it."""
    positions: dict[str, int]
    first_rows: list[dict[str, str]]
    notes: list[str]
    doubts: dict[str, str]
    """The refusal for a run that uses the rating, or the time."""
    separator: str | None
    names: list[str]
    """Of every column, or empty texts where there is no header."""


def interaction_source(label: str, config: DataConfig) -> DataFile:
    return DataFile(label, INTERACTION_ROLES, _WANTED, config, has_keys=True)


def read_source(config: DataConfig, table: object | None) -> Reading:
    """`table` is a DataFrame or sparse matrix in place of data.source."""
    if table is not None:
        return _interpret(from_memory(table, interaction_source("The table", config)))
    path = str(fetch(config.source)) if config.source in NAMED_SETS else config.source
    return _interpret(read_table(interaction_source(path, config)))


def read_ratings(column: Column) -> Floats:
    with np.errstate(over="ignore"):
        ratings = read_numbers(column).astype(np.float32)
    column.refuse(np.isinf(ratings), "which is too large for a rating.")
    ratings += 0  # Turns -0 into 0, for the checksum.
    return ratings


def _interpret(table: CellTable) -> Reading:
    source = table.source
    if not len(table):
        raise source.error("there are no rows of data in it.")
    layout = find_layout(table)
    used, doubts, notes = layout.columns, layout.doubts, list(table.notes)
    (user_ids, users), (item_ids, items) = read_ids(used["user"]), read_ids(used["item"])
    rows = Interactions(user_ids, item_ids, users, items)
    # A column that a key names is not in doubt.
    if source.config.item_column is None:
        _check_no_lists(used["item"], rows)
        _check_no_strays("item", used["item"], item_ids, items)
    if source.config.user_column is None:
        _check_no_strays("user", used["user"], user_ids, users)
    if {"user", "item"} <= layout.by_position:
        _check_positions(layout, rows)
    columns = {role: column.label for role, column in used.items()}
    ratings = read_ratings(used["rating"]) if "rating" in used else None
    if (
        ratings is not None
        and "rating" in layout.by_position
        and abs(ratings).max() > _HIGHEST_STARS
    ):
        doubts["rating"] = (
            f"{columns['rating']} runs from {ratings.min():g} to {ratings.max():g}, so it may not "
            f'be the rating. Set data.rating_column to {used["rating"].position}, or to "none".'
        )
    seconds: Floats | None = None
    if source.config.hold_out == "last-row":
        seconds = np.arange(len(table), dtype=np.float64)
        doubts.pop("time", None)
        used.pop("time", None)
        notes.append("the order of the rows is the time")
    elif "time" in used:
        times = read_times(used["time"])
        if len(table) > 1 and times.seconds.min() == times.seconds.max():
            notes.append(f"{used.pop('time').label} has one value, so there are no times")
        else:
            seconds = times.seconds
            columns["time"] += f" ({times.form})"
    pairs = replace(rows, ratings=ratings, times=seconds).distinct()

    if source.guessed_encoding:
        notes.append(source.encoding_note)
    if unused := [column for column in layout.unused if column.name or not column.is_empty()]:
        notes.append(f"not used: {some_of(unused)}")
    notes += [f"before the {role} is used: {doubt.rstrip('.')}" for role, doubt in doubts.items()]
    if repeats := len(table) - len(pairs):
        kept = "latest" if seconds is not None else "first" if ratings is None else "highest rating"
        notes.append(f"merged {counted(repeats, 'repeated pair')}, keeping the {kept}")
        if "time" in doubts:  # The time decides which rating a repeated pair keeps.
            doubts.setdefault("rating", doubts["time"])
    first_rows = range(min(_FIRST_ROWS, len(table)))
    return Reading(
        pairs=pairs,
        rows=len(table),
        form=", ".join(table.form if table.has_header else [*table.form, "no header"]),
        columns={role: columns[role] for role in used},
        positions={role: column.position for role, column in used.items()},
        first_rows=[{role: used[role].text(row) for role in used} for row in first_rows],
        notes=notes,
        doubts={role: str(source.error(doubt)) for role, doubt in doubts.items()},
        separator=table.separator,
        names=[column.name for column in table.columns],
    )


def _check_positions(layout: FileColumns, rows: Interactions) -> None:
    """Refuse ids that were taken by position and give unlikely data."""
    user, item = layout.columns["user"], layout.columns["item"]
    source, users, items = user.source, len(rows.user_ids), len(rows.item_ids)
    if users == len(rows) > 10 and len(layout.columns) + len(layout.unused) > 2:
        raise source.error(
            f"no value of {user.label} comes twice, so it may number the rows, or start lists. "
            f"{source.wanted} Otherwise set data.user_column and data.item_column."
        )
    # In a small file many items have one user by chance.
    share = float((np.bincount(rows.items) == 1).mean())
    if items > max(50, 2 * users) and share > (0.9 if items < 1000 else 0.65):
        raise source.error(
            f"{share:.0%} of the items have only one user, so the item may come first. If so, set "
            f"data.user_column = {item.position} and data.item_column = {user.position}. If not, "
            f"set data.user_column = {user.position}."
        )


def _check_no_lists(item: Column, rows: Interactions) -> None:
    # `951,526` may have been read as one number. Where no user comes twice, it is two items.
    was_number = all(map(str.isdigit, rows.item_ids[-SAMPLE_ROWS:]))
    if item.mostly(_LIST.fullmatch) and (not was_number or len(rows.user_ids) == len(rows) > 3):
        raise item.source.error(
            f"{item.label} holds lists, such as {shown(max(item.sample, key=len))}. Set "
            f'data.format = "lists". If each is one id, set data.item_column = {item.position}.'
        )


def _check_no_strays(role: str, column: Column, ids: Ids, codes: Ints) -> None:
    """A word or two among numbers is a missing value, or a line that is no data."""
    is_word = np.array([text[0] not in "-0123456789" for text in ids])
    if is_word.sum() <= min(_MAX_STRAYS, len(ids) // 8):
        fix = f"Mend the row. If it is an id, set data.{role}_column = {column.position}."
        column.refuse(is_word, f"but the other ids are numbers. {fix}", codes)
