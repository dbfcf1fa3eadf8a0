"""Compiled loops over a `base` matrix and an overlay: the first `used` of `items` and `values`.

`slots` is scratch space with an entry for each item. Unsigned indices spare numba its test for
negative ones.
"""

import numpy as np

from simulator.common.arrays import Bools, Floats, Ints
from simulator.common.compiled import compiled, compiled_as_written


@compiled
def _index(items: Ints, used: int, slots: Ints) -> None:
    """Point the slot of each item in the overlay at its row.

    Other slots keep stale values, which point at another item or past the end. So nothing is ever
    cleared, and the work does not grow with the catalogue.
    """
    for position in range(used):
        slots[items[position]] = position


@compiled
def cover(base: Floats, items: Ints, values: Floats, used: int, slots: Ints, wanted: Ints) -> int:
    """Bring the wanted items' rows into the overlay, and replace `wanted` by their positions.

    Returns how many rows it then uses, and needs one to spare. Which rows are new cannot be
    predicted, so the first loop finds out without a branch, and the copies then run at full speed.
    """
    for item in wanted:
        slots[item] = len(base)  # past the end
    _index(items, used, slots)
    end = np.uint32(used)
    for sample in range(len(wanted)):
        item = wanted[sample]
        items[end] = item
        slot = min(slots[item], end)
        slots[item] = wanted[sample] = slot
        end = np.uint32(end + (slot == end))
    for position in range(np.uint32(used), end):
        item = items[position]
        for factor in range(base.shape[1]):
            values[position, factor] = base[item, factor]
    return int(end)


@compiled
def take(base: Floats, items: Ints, values: Floats, used: int, slots: Ints, wanted: Ints) -> Floats:
    _index(items, used, slots)
    rows = np.empty((len(wanted), base.shape[1]), np.float32)
    for row, item in enumerate(wanted):
        slot = slots[item]
        source = values[slot] if slot < used and items[slot] == item else base[item]
        for factor in range(base.shape[1]):
            rows[row, factor] = source[factor]
    return rows


@compiled
def write_over(matrix: Floats, items: Ints, values: Floats, used: int) -> None:
    for position in range(used):
        item = items[position]
        for factor in range(values.shape[1]):
            matrix[item, factor] = values[position, factor]


def changed(later: Floats, earlier: Floats) -> Ints:
    """The rows in which two matrices differ."""
    _compare(later, earlier, differs := np.empty(len(later), np.bool_))
    return differs.nonzero()[0]


@compiled_as_written
def _compare(later: Floats, earlier: Floats, differs: Bools) -> None:
    for item in range(len(later)):
        differs[item] = _differ(later, item, earlier, item)


def changed_in_overlay(base: Floats, items: Ints, values: Floats, used: int) -> Ints:
    """The items whose rows in the overlay differ from those of the base, sorted."""
    _compare_overlay(base, items, values, used, differs := np.zeros(len(base), np.bool_))
    return differs.nonzero()[0]


@compiled_as_written
def _compare_overlay(base: Floats, items: Ints, values: Floats, used: int, differs: Bools) -> None:
    for position in range(used):
        differs[items[position]] = _differ(values, position, base, items[position])


@compiled_as_written
def _differ(one: Floats, row: int, other: Floats, other_row: int) -> bool:
    for factor in range(one.shape[1]):  # noqa: SIM110 (numba compiles no generator)
        if one[row, factor] != other[other_row, factor]:
            return True
    return False


@compiled_as_written
def add_changes(base: Floats, items: Ints, values: Floats, used: int, total: Floats) -> None:
    for position in range(used):
        item = items[position]
        for factor in range(values.shape[1]):
            total[item, factor] += values[position, factor] - base[item, factor]


@compiled_as_written
def add_difference(later: Floats, earlier: Floats, total: Floats) -> None:
    """Subtracts first, so that an unchanged row adds exactly nothing, as in `add_changes`."""
    for entry in range(len(total)):
        total[entry] += later[entry] - earlier[entry]
