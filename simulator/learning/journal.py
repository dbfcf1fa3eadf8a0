"""A journal of rewritten rows over a base matrix, and the compiled loops that read it.

`slots` is scratch space with an entry for each item. Unsigned indices spare numba its test for
negative ones.
"""

import numpy as np

from simulator.arrays import Floats, Ints
from simulator.compiled import compiled


class Journal:
    """Rows in the order in which they were written. Each version of a model reads a prefix."""

    __slots__ = ("items", "used", "values")

    def __init__(self, capacity: int, factors: int) -> None:
        self.items: Ints = np.empty(capacity, np.uint32)
        self.values: Floats = np.empty((capacity, factors), np.float32)
        self.used = 0


@compiled
def _index(items: Ints, length: int, slots: Ints) -> None:
    """Point each journalled item's slot at its latest row.

    Other slots keep stale values, which point at another item or past the end. So nothing is ever
    cleared, and the work does not grow with the catalogue.
    """
    for position in range(length):
        slots[items[position]] = position


@compiled
def append(
    base: Floats, items: Ints, values: Floats, length: int, slots: Ints, wanted: Ints
) -> int:
    """Append one copy of each wanted item's row, and replace `wanted` by the copies' positions.

    Returns the new length. The journal needs one row to spare. Where a row is cannot be predicted,
    so the first loop only sorts them, without a branch, and the copies then run at full speed.
    """
    _index(items, length, slots)
    from_base = np.empty(len(wanted), np.uint32)
    from_journal = np.empty((len(wanted), 2), np.uint32)
    end, based, journalled = length, 0, 0
    for sample in range(len(wanted)):
        item = wanted[sample]
        slot = min(np.int64(slots[item]), np.int64(end))
        items[end] = item
        found = (items[slot] == item) & (slot < end)
        copied = found & (slot >= length)
        from_base[based] = end
        from_journal[journalled, 0], from_journal[journalled, 1] = slot, end
        slots[item] = wanted[sample] = slot if copied else end
        based += int(not found)
        journalled += int(found & (not copied))
        end += int(not copied)
    for target in from_base[:based]:
        source = items[target]
        for factor in range(base.shape[1]):
            values[target, factor] = base[source, factor]
    for move in range(journalled):
        source, target = from_journal[move, 0], from_journal[move, 1]
        for factor in range(base.shape[1]):
            values[target, factor] = values[source, factor]
    return end


@compiled
def take(
    base: Floats, items: Ints, values: Floats, length: int, slots: Ints, wanted: Ints
) -> Floats:
    _index(items, length, slots)
    rows = np.empty((len(wanted), base.shape[1]), np.float32)
    for row, item in enumerate(wanted):
        slot = slots[item]
        source = values[slot] if slot < length and items[slot] == item else base[item]
        for factor in range(base.shape[1]):
            rows[row, factor] = source[factor]
    return rows


@compiled
def _latest(items: Ints, length: int, slots: Ints) -> Ints:
    """The positions of the rows that no later one replaces."""
    _index(items, length, slots)
    positions = np.empty(length, np.uint32)
    count = 0
    for position in range(length):
        positions[count] = position
        count += int(slots[items[position]] == position)
    return positions[:count]


@compiled
def compact(
    items: Ints, values: Floats, length: int, slots: Ints, new_items: Ints, new_values: Floats
) -> int:
    """Copy each item's latest row to a new journal, and return how many there are."""
    positions = _latest(items, length, slots)
    for row in range(len(positions)):
        position = positions[row]
        new_items[row] = items[position]
        for factor in range(values.shape[1]):
            new_values[row, factor] = values[position, factor]
    return len(positions)


@compiled
def replay(matrix: Floats, items: Ints, values: Floats, length: int) -> None:
    for position in range(length):
        item = items[position]
        for factor in range(values.shape[1]):
            matrix[item, factor] = values[position, factor]


@compiled
def add_changes(
    base: Floats, items: Ints, values: Floats, length: int, slots: Ints, total: Floats
) -> None:
    for position in _latest(items, length, slots):
        item = items[position]
        for factor in range(values.shape[1]):
            total[item, factor] += values[position, factor] - base[item, factor]
