"""A model's shared values, as an immutable matrix that is cheap to change in a few rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simulator.common.arrays import Floats, Ints, read_only
from simulator.learning import rows
from simulator.learning.holders import other_holders
from simulator.learning.perturbation import Perturbation, perturb
from simulator.learning.provenance import Provenance
from simulator.learning.storage import Storage, scratch_slots
from simulator.learning.tape import Change, Operation, Tape, Values


class ItemFactors:
    """A matrix that never changes, so that any number of holders can share it.

    It has a row for each item, and below them any other arrays that the model shares. A training
    costs the rows that it touches, however large the catalogue, and is computed when first read.

    Every method that derives a version passes on `provenance`, the record of who trained it.
    """

    __slots__ = ("__weakref__", "_values", "precision", "provenance", "shape")

    def __init__(self, matrix: Floats, precision: str = "float32") -> None:
        """Take over `matrix`, which must not be changed afterwards. Who trained it is unknown."""
        matrix = np.require(matrix, np.float32, ["C", "W"])
        self._values: Values = Storage(matrix)
        self.precision = precision
        self.provenance = Provenance()
        self.shape: tuple[int, ...] = matrix.shape

    def dense(self) -> Floats:
        """The whole matrix, read-only."""
        return read_only(self._values.settled().matrix())

    def take(self, items: Ints) -> Floats:
        """A copy of the rows of `items`."""
        storage, wanted = self._values.settled(), self._checked(items)
        if (overlay := storage.overlay) is None:
            return storage.base.take(wanted, axis=0)
        slots = scratch_slots(self.shape[0])
        return rows.take(storage.base, overlay.items, overlay.values, overlay.used, slots, wanted)

    def rows_changed_from(self, earlier: ItemFactors) -> Ints:
        """The items whose rows differ from `earlier`'s, sorted."""
        mine, theirs = self._values.settled(), earlier._values.settled()
        if mine.base is theirs.base and mine.overlay and not theirs.overlay:
            overlay = mine.overlay
            return rows.changed_in_overlay(mine.base, overlay.items, overlay.values, overlay.used)
        self._check_alike(earlier)
        return rows.changed(mine.matrix(), theirs.matrix())

    def count_rows_changed_from(self, earlier: ItemFactors) -> int:
        """One training that is still on the tape is counted without being computed."""
        step = self._values
        if isinstance(step, Operation) and step.tape.is_next_training_of(
            step, earlier._values.settled()
        ):
            count = step.tape.trainer.count_next_rows(step.argument)
            if count is not None:
                return count
        return len(self.rows_changed_from(earlier))

    def changes_from(self, earlier: ItemFactors) -> tuple[Ints, Floats]:
        """Those items, and `self - earlier` in their rows."""
        mine, theirs = self._values.settled(), earlier._values.settled()
        if mine.base is not theirs.base:
            self._check_alike(earlier)
            items, after, before = np.arange(self.shape[0]), mine.matrix(), theirs.matrix()
        else:
            items = np.sort(np.concatenate([_rewritten(mine), _rewritten(theirs)])).astype(np.int64)
            items = items[np.diff(items, prepend=-1) > 0]  # several times faster than np.unique
            after, before = self.take(items), earlier.take(items)
        differs = (after != before).any(axis=1)
        return items[differs], after[differs] - before[differs]

    def add_difference(self, earlier: ItemFactors, total: Floats) -> None:
        """`total += self - earlier`, in place."""
        mine, theirs = self._values.settled(), earlier._values.settled()
        if mine.base is not theirs.base or theirs.overlay:
            self._check_alike(earlier)
            rows.add_difference(mine.matrix().ravel(), theirs.matrix().ravel(), total.ravel())
        elif overlay := mine.overlay:
            rows.add_changes(mine.base, overlay.items, overlay.values, overlay.used, total)

    @property
    def is_computed(self) -> bool:
        return not isinstance(self._values, Operation) or self._values.result is not None

    def is_one_training_from(self, start: ItemFactors) -> bool:
        """Whether it is `start` plus one training that `start.add_updates_of` can compute."""
        if other_holders(self, "_values") > 1:  # the one is the tape
            return False
        step = self._values
        return isinstance(step, Operation) and step.tape.is_next_training_of(
            step, start._values.settled()
        )

    def add_updates_of(self, models: Sequence[ItemFactors], total: Floats) -> None:
        """`total += model - self` for each such model, which nobody may read afterwards."""
        steps: list[Any] = [model._values for model in models]
        steps[0].tape.add_updates(steps, self._values.settled(), total)

    def with_values(self, matrix: Floats, precision: str = "float32") -> ItemFactors:
        """Other values that hold the same clients' updates, such as these rounded or pruned."""
        version = ItemFactors(np.array(matrix, np.float32), precision)  # the caller may reuse it
        self._check_alike(version)
        version.provenance = self.provenance
        return version

    def with_provenance(self, provenance: Provenance) -> ItemFactors:
        """The same values in the same memory."""
        version = self._version(self._values)
        version.precision, version.provenance = self.precision, provenance
        return version

    @staticmethod
    def weighted_sum(models: Sequence[ItemFactors], weights: Sequence[float]) -> ItemFactors:
        """The sum of `weights[k] * models[k]`, which holds the updates of them all."""
        terms = [(float(weight), model) for weight, model in zip(weights, models, strict=True)]
        total = np.zeros(models[0].shape, np.float32)
        for weight, model in terms:
            models[0]._check_alike(model)
            total += weight * model.dense()
        version = models[0]._version(Storage(total))
        version.provenance = Provenance.of_sum((weight, one.provenance) for weight, one in terms)
        return version

    def averaged_with(self, other: ItemFactors) -> ItemFactors:
        """The mean of the two. It takes the memory of `other`, if nobody holds that any more."""
        self._check_alike(other)
        if other is self:
            return self
        tape = self._values.tape or other._values.tape
        version = other._changed(tape, Storage.average_with, self._values)
        version.provenance = Provenance.of_sum(((0.5, self.provenance), (0.5, other.provenance)))
        return version

    def rounded(self, round_in_place: Callable[[Floats], None], precision: str) -> ItemFactors:
        version = self._changed(self._values.tape, Storage.rewrite, round_in_place)
        version.precision = precision
        return version

    def plus(self, items: Ints, changes: Floats) -> ItemFactors:
        """A version with `changes` added to the rows of `items`, which are sorted and distinct."""
        if len(items) == self.shape[0]:
            return self._version(Storage(np.require(self.dense() + changes, np.float32, "C")))
        positions, storage = self._checked(items), self._values.settled().shared()
        table = storage.edit(positions)
        table[positions] += changes
        return self._version(storage)

    def with_rows(self, items: Ints, values: Floats) -> ItemFactors:
        """For a learner, which has checked them: a version that takes over these rows."""
        if len(items) == self.shape[0]:
            return self._version(Storage(values))
        positions, storage = items.astype(np.uint32), self._values.settled().shared()
        table = storage.edit(positions)
        table[positions] = values
        return self._version(storage)

    def perturbed(
        self, start: ItemFactors, perturbation: Perturbation, keys: Ints, client: int
    ) -> ItemFactors:
        """`start`, plus the perturbed form of the update that led from there to this version."""
        items = self.rows_changed_from(start)
        positions, storage = items.astype(np.uint32), start._values.settled().shared()
        table = storage.own_base() if perturbation.noise > 0 else storage.edit(positions)
        perturb(table, positions, self.take(items), (*perturbation,), keys, client)
        return self._version(storage)

    def trained_on(self, tape: Tape, client: int) -> ItemFactors:
        """For a learner: the version after `client` has trained it, which `tape` will compute."""
        return self._version(tape.record(self._values, None, client))

    def flattened(self) -> ItemFactors:
        """The same values without an overlay, for a holder that keeps them for long."""
        storage = self._values.settled()
        return self._version(Storage(storage.matrix())) if storage.overlay else self

    def for_walk(self, samples: int) -> ItemFactors:
        """The same values, for a holder that will train them on about this many samples."""
        version, storage = self.alias(), self._values.settled()
        version._values = Storage(storage.base, storage.overlay, samples)
        return version

    def alias(self) -> ItemFactors:
        """Another handle on the same memory."""
        return self.with_provenance(self.provenance)

    # Compiled code trusts its indices and shapes, and plugins can reach these methods.
    def _checked(self, items: Ints) -> Ints:
        if len(items) and not 0 <= items.min() <= items.max() < self.shape[0]:
            raise IndexError(f"Items go from 0 to {self.shape[0] - 1}.")
        return items.astype(np.uint32)

    def _check_alike(self, other: ItemFactors) -> None:
        if other.shape != self.shape:
            raise ValueError(f"Models of the shapes {self.shape} and {other.shape} do not mix.")

    def _changed(self, tape: Tape | None, change: Change, argument: Any) -> ItemFactors:
        if tape:
            return self._version(tape.record(self._values, change, argument))
        change(storage := self._values.settled().shared(), argument)
        return self._version(storage)

    def _version(self, values: Values) -> ItemFactors:
        version = object.__new__(ItemFactors)
        version._values, version.precision = values, "float32"
        version.provenance, version.shape = self.provenance, self.shape
        return version


def _rewritten(storage: Storage) -> Ints:
    overlay = storage.overlay
    return overlay.items[: overlay.used] if overlay else np.empty(0, np.uint32)
