"""From a file or a table in memory to interactions, with an account of the reading."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simulator.arrays import Floats
from simulator.data.config import NO_COLUMN, DataConfig
from simulator.data.dataset import counted
from simulator.data.interactions import Interactions
from simulator.data.reading.frames import from_memory
from simulator.data.reading.ids import read_ids
from simulator.data.reading.layout import Layout, find_layout, listed
from simulator.data.reading.names import INTERACTION_ROLES, plain
from simulator.data.reading.numbers import read_numbers
from simulator.data.reading.reader import read_table
from simulator.data.reading.table import Column, Source, Table
from simulator.data.reading.times import read_times

_FIRST_ROWS = 5


@dataclass(frozen=True)
class Reading:
    pairs: Interactions
    rows: int
    form: str
    columns: dict[str, str]
    """From each role to the column that has it."""
    positions: dict[str, int]
    first_rows: list[dict[str, str]]
    notes: tuple[str, ...]
    separator: str | None = None


def read_file(path: Path, config: DataConfig) -> Reading:
    return _interpret(read_table(path, Source(str(path), INTERACTION_ROLES, config)))


def read_memory(content: object, config: DataConfig) -> Reading:
    table = from_memory(content, Source("The table", INTERACTION_ROLES, config))
    if not len(table):
        raise table.source.error("there are no rows of data in it.")
    return _interpret(table)


def read_held_out(path: Path, config: DataConfig, training: Reading | None) -> Reading:
    """A test file may have fewer columns than the training file, or no header of its own."""
    table = read_table(path, Source(str(path), INTERACTION_ROLES, config))
    keys: dict[str, str | int | None] = {"time_column": NO_COLUMN}
    names = [plain(name) for name in table.names or ()]
    for role in ("user", "item", "rating"):
        key = getattr(config, f"{role}_column")
        if table.names is None and training is not None and training.separator is not None:
            key = training.positions.get(role, key)
            # Bare pairs keep the order of the two ids, wherever the training file has them.
            if len(table.values) == 2 and role != "rating":
                key = 1 + (key == max(training.positions["user"], training.positions["item"]))
        is_there = key <= len(table.values) if isinstance(key, int) else plain(key or "") in names
        keys[f"{role}_column"] = key if is_there or key == NO_COLUMN else None
    if config.min_rating is None:
        keys["rating_column"] = NO_COLUMN
    source = replace(table.source, config=config.model_copy(update=keys))
    return _interpret(replace(table, source=source))


def _interpret(table: Table) -> Reading:
    layout = find_layout(table)
    (user_ids, users), (item_ids, items) = read_ids(layout.user), read_ids(layout.item)
    used = _used(layout)
    columns = {role: column.label for role, column in used.items()}
    ratings = None if layout.rating is None else _read_ratings(layout.rating)
    seconds = None
    if layout.time is not None:
        times = read_times(layout.time, 'To do without times, set data.time_column = "none".')
        seconds = times.seconds
        columns["time"] += f" ({times.form})"
    pairs = Interactions(user_ids, item_ids, users, items, ratings, seconds).distinct()

    notes = list(table.notes)
    if layout.unused:
        notes.append(f"not used: {listed(layout.unused)}")
    if repeats := len(table) - len(pairs):
        kept = "latest" if seconds is not None else "highest rating" if layout.rating else "first"
        notes.append(f"merged {counted(repeats, 'repeated pair')}, keeping the {kept}")
    header = ["no header"] if table.names is None else []
    return Reading(
        pairs,
        len(table),
        ", ".join([*table.form, *header]),
        columns,
        {role: column.position + 1 for role, column in used.items()},
        [
            {role: column.text(row) for role, column in used.items()}
            for row in range(min(_FIRST_ROWS, len(table)))
        ],
        tuple(notes),
        table.separator,
    )


def _used(layout: Layout) -> dict[str, Column]:
    roles = {"user": layout.user, "item": layout.item, "rating": layout.rating, "time": layout.time}
    return {role: column for role, column in roles.items() if column is not None}


def _read_ratings(column: Column) -> Floats:
    ratings = read_numbers(column, 'To do without ratings, set data.rating_column = "none".')
    with np.errstate(over="ignore"):
        ratings = ratings.astype(np.float32)
    column.refuse(np.isinf(ratings), "which is too large for a rating.")
    ratings += 0  # Turns -0 into 0, for the checksum.
    return ratings
