"""Matches the ids of an edge list or a trace to the users of the data."""

from collections.abc import Sequence

import numpy as np

from simulator.arrays import Ints
from simulator.data.interactions import Ids
from simulator.data.reading.ids import positions_in, read_ids
from simulator.data.reading.table import Column, shown
from simulator.errors import warn


def match_clients(columns: Sequence[Column], user_ids: Ids, noun: str) -> Ints:
    """The client in each cell, as rows x columns; -1, with a warning, for an id not in the data."""
    source = columns[0].source
    matched = []
    strangers: set[str] = set()
    for column in columns:
        ids, codes = read_ids(column)
        clients = positions_in(user_ids, ids)
        strangers.update(ids[clients < 0])
        matched.append(clients[codes])
    found = np.column_stack(matched)
    lost = int((found < 0).any(axis=1).sum())
    examples = _examples(sorted(strangers))
    if lost == len(found):
        raise source.error(
            f"no {noun} is of users in the data. It has ids such as {examples}, and the data has "
            f"{_examples(list(user_ids[:3]))}. Ids are compared as text, so write them alike."
        )
    if lost:
        warn(
            f"{source.label}: left out {lost:,} of {len(found):,} {noun}s, for ids that are not "
            f"users in the data ({len(strangers):,} in all, such as {examples})."
        )
    return found


def _examples(ids: Sequence[str]) -> str:
    return ", ".join(shown(str(text)) for text in ids[:3])
