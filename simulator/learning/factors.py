"""The item factors Q, as an immutable value that is cheap to change in a few rows."""

from __future__ import annotations

import numpy as np

from simulator.arrays import Floats, Ints
from simulator.compiled import compiled


class _Journal:
    """Rewritten rows, appended in order. Each version of a model reads a prefix of them."""

    __slots__ = ("items", "used", "values")

    def __init__(self, capacity: int, factors: int) -> None:
        self.items: Ints = np.empty(capacity, np.int32)
        self.values: Floats = np.empty((capacity, factors), np.float32)
        self.used = 0


class ItemFactors:
    """An items x factors matrix that never changes, so that any number of holders can share it.

    It is a dense base plus a journal of the rows rewritten since. A training appends the rows that
    it touches and copies nothing else, however large the catalogue.
    """

    __slots__ = ("_base", "_journal", "_length", "_slots", "precision")

    def __init__(self, matrix: Floats, precision: str = "float32") -> None:
        """Take over `matrix`, which the caller must not change afterwards."""
        self._base: Floats = np.ascontiguousarray(matrix, np.float32)
        self._journal = _Journal(0, matrix.shape[1])
        self._length = 0
        # Scratch space for finding an item in the journal, shared by all versions of this base.
        self._slots: Ints = np.zeros(len(matrix), np.int32)
        self.precision = precision

    @property
    def shape(self) -> tuple[int, ...]:
        return self._base.shape

    def dense(self) -> Floats:
        """The whole matrix. It may be shared, so copy it before writing."""
        if not self._length:
            return self._base
        matrix = self._base.copy()
        _replay(matrix, self._journal.items, self._journal.values, self._length)
        return matrix

    def flattened(self) -> ItemFactors:
        """The same values without a journal, for a holder that keeps them for long."""
        return ItemFactors(self.dense()) if self._length else self

    def averaged_with(self, other: ItemFactors) -> ItemFactors:
        return self if other is self else ItemFactors(_average(self.dense(), other.dense()))

    def edit(self, items: Ints) -> tuple[ItemFactors, Floats, Ints]:
        """Begin a new version in which the rows of `items` (a flat array) may be rewritten.

        Returns that version, a table of rows, and where each of `items` is in the table. The caller
        writes to those rows, and only before anybody else holds the version.
        """
        journal = self._journal_with_room(min(len(items), len(self._base)))
        positions, journal.used = _append(
            self._base, journal.items, journal.values, journal.used, self._slots, items
        )
        version = object.__new__(ItemFactors)
        version._base, version._slots, version.precision = self._base, self._slots, "float32"
        version._journal, version._length = journal, journal.used
        return version, journal.values, positions

    def take(self, items: Ints) -> Floats:
        """A copy of the rows of `items`."""
        journal = self._journal
        return _take(self._base, journal.items, journal.values, self._length, self._slots, items)

    def plus(self, items: Ints, changes: Floats) -> ItemFactors:
        """A version with `changes` added to the rows of `items`, which are sorted and distinct."""
        if len(items) == len(self._base):
            return ItemFactors(self.dense() + changes)
        version, table, positions = self.edit(items)
        table[positions] += changes
        return version

    def rows_changed_from(self, earlier: ItemFactors) -> Ints:
        """The items whose rows differ from `earlier`'s, sorted."""
        if earlier._base is not self._base:
            return np.flatnonzero((self.dense() != earlier.dense()).any(axis=1))
        items = np.union1d(self._rewritten(), earlier._rewritten())
        return items[(self.take(items) != earlier.take(items)).any(axis=1)]

    def add_difference(self, earlier: ItemFactors, total: Floats) -> None:
        """`total += self - earlier`, in place."""
        if earlier._base is self._base and not earlier._length:
            journal = self._journal
            _add_changes(
                self._base, journal.items, journal.values, self._length, self._slots, total
            )
        else:
            total += self.dense() - earlier.dense()

    def _rewritten(self) -> Ints:
        return self._journal.items[: self._length]

    def _journal_with_room(self, rows: int) -> _Journal:
        journal = self._journal
        if journal.used == self._length and self._length + rows <= len(journal.items):
            return journal
        # The journal is full, or another version has grown from this one. A model that is trained
        # a second time is on a walk, so leave room for more.
        capacity = 3 * (min(self._length, len(self._base)) + rows) if self._length else rows
        fresh = _Journal(capacity, self._base.shape[1])
        if self._length:
            fresh.used = _compact(
                journal.items, journal.values, self._length, self._slots, fresh.items, fresh.values
            )
        return fresh


@compiled
def _index(items: Ints, length: int, slots: Ints) -> None:
    """Point each journalled item's slot at its latest row.

    Other slots keep stale values. `_is_journalled` sees through them, so nothing is ever cleared.
    """
    for position in range(length):
        slots[items[position]] = position


@compiled
def _is_journalled(item: int, slot: int, items: Ints, length: int) -> bool:
    return slot < length and bool(items[slot] == item)


@compiled
def _append(
    base: Floats, items: Ints, values: Floats, length: int, slots: Ints, wanted: Ints
) -> tuple[Ints, int]:
    _index(items, length, slots)
    positions = np.empty(len(wanted), np.int32)
    end = length
    for sample, item in enumerate(wanted):
        slot = slots[item]
        journalled = _is_journalled(item, slot, items, end)
        if not journalled or slot < length:
            for factor in range(base.shape[1]):
                values[end, factor] = values[slot, factor] if journalled else base[item, factor]
            items[end] = item
            slots[item] = slot = end
            end += 1
        positions[sample] = slot
    return positions, end


@compiled
def _take(
    base: Floats, items: Ints, values: Floats, length: int, slots: Ints, wanted: Ints
) -> Floats:
    _index(items, length, slots)
    rows = np.empty((len(wanted), base.shape[1]), np.float32)
    for row, item in enumerate(wanted):
        slot = slots[item]
        journalled = _is_journalled(item, slot, items, length)
        for factor in range(base.shape[1]):
            rows[row, factor] = values[slot, factor] if journalled else base[item, factor]
    return rows


@compiled
def _compact(
    items: Ints, values: Floats, length: int, slots: Ints, new_items: Ints, new_values: Floats
) -> int:
    _index(items, length, slots)
    end = 0
    for position in range(length):
        if slots[items[position]] == position:
            new_items[end] = items[position]
            for factor in range(values.shape[1]):
                new_values[end, factor] = values[position, factor]
            end += 1
    return end


@compiled
def _replay(matrix: Floats, items: Ints, values: Floats, length: int) -> None:
    for position in range(length):
        item = items[position]
        for factor in range(values.shape[1]):
            matrix[item, factor] = values[position, factor]


@compiled
def _add_changes(
    base: Floats, items: Ints, values: Floats, length: int, slots: Ints, total: Floats
) -> None:
    _index(items, length, slots)
    for position in range(length):
        item = items[position]
        if slots[item] == position:
            for factor in range(values.shape[1]):
                total[item, factor] += values[position, factor] - base[item, factor]


@compiled
def _average(first: Floats, second: Floats) -> Floats:
    return (first + second) * np.float32(0.5)
