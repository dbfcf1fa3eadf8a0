"""The item factors Q, as an immutable value that is cheap to change in a few rows."""

from __future__ import annotations

import numpy as np

from simulator.arrays import Floats, Ints
from simulator.learning.journal import Journal, add_changes, append, compact, replay, take


class ItemFactors:
    """An items x factors matrix that never changes, so that any number of holders can share it.

    It is a dense base plus a journal of the rows rewritten since. A training appends the rows that
    it touches and copies nothing else, however large the catalogue.
    """

    __slots__ = ("_base", "_journal", "_length", "_slots", "precision")

    def __init__(self, matrix: Floats, precision: str = "float32") -> None:
        """Take over `matrix`, which the caller must not change afterwards."""
        self._base: Floats = np.ascontiguousarray(matrix, np.float32)
        self._journal = Journal(0, matrix.shape[1])
        self._length = 0
        # Scratch space for finding an item in the journal, shared by all versions of this base.
        self._slots: Ints = np.zeros(len(matrix), np.uint32)
        self.precision = precision

    @property
    def shape(self) -> tuple[int, ...]:
        return self._base.shape

    def dense(self) -> Floats:
        """The whole matrix. It may be shared, so copy it before writing."""
        if not self._length:
            return self._base
        matrix = self._base.copy()
        replay(matrix, self._journal.items, self._journal.values, self._length)
        return matrix

    def flattened(self) -> ItemFactors:
        """The same values without a journal, for a holder that keeps them for long."""
        return ItemFactors(self.dense()) if self._length else self

    def averaged_with(self, other: ItemFactors) -> ItemFactors:
        if other is self:
            return self
        matrix = self.dense() + other.dense()
        matrix *= 0.5
        return ItemFactors(matrix)

    def edit(self, items: Ints) -> tuple[ItemFactors, Floats]:
        """Begin a new version in which the rows of `items` (flat, uint32) may be rewritten.

        Returns that version and a table of rows, and replaces each of `items` by its place in the
        table. The caller writes to those rows, and only before anybody else holds the version.
        """
        journal = self._journal_with_room(min(len(items), len(self._base)) + 1)
        journal.used = append(
            self._base, journal.items, journal.values, journal.used, self._slots, items
        )
        version = object.__new__(ItemFactors)
        version._base, version._slots, version.precision = self._base, self._slots, "float32"
        version._journal, version._length = journal, journal.used
        return version, journal.values

    def take(self, items: Ints) -> Floats:
        """A copy of the rows of `items`."""
        journal, wanted = self._journal, items.astype(np.uint32)
        return take(self._base, journal.items, journal.values, self._length, self._slots, wanted)

    def plus(self, items: Ints, changes: Floats) -> ItemFactors:
        """A version with `changes` added to the rows of `items`, which are sorted and distinct."""
        if len(items) == len(self._base):
            return ItemFactors(self.dense() + changes)
        positions = items.astype(np.uint32)
        version, table = self.edit(positions)
        table[positions] += changes
        return version

    def rows_changed_from(self, earlier: ItemFactors) -> Ints:
        """The items whose rows differ from `earlier`'s, sorted."""
        if earlier._base is not self._base:
            return np.flatnonzero((self.dense() != earlier.dense()).any(axis=1))
        items = np.union1d(self._rewritten(), earlier._rewritten())
        return np.compress((self.take(items) != earlier.take(items)).any(axis=1), items)

    def add_difference(self, earlier: ItemFactors, total: Floats) -> None:
        """`total += self - earlier`, in place."""
        if earlier._base is self._base and not earlier._length:
            journal = self._journal
            add_changes(self._base, journal.items, journal.values, self._length, self._slots, total)
        else:
            total += self.dense() - earlier.dense()

    def _rewritten(self) -> Ints:
        return self._journal.items[: self._length]

    def _journal_with_room(self, rows: int) -> Journal:
        journal = self._journal
        if 0 < self._length == journal.used <= len(journal.items) - rows:
            return journal
        # The journal is full, or another version has grown from this one. A model that is trained
        # a second time is on a walk, so leave room for more.
        capacity = 2 * min(self._length, len(self._base)) + 3 * rows if self._length else rows
        fresh = Journal(capacity, self._base.shape[1])
        if self._length:
            fresh.used = compact(
                journal.items, journal.values, self._length, self._slots, fresh.items, fresh.values
            )
        return fresh
