"""Distance correlation between profiles and an update, with the items as samples.

The plain statistic is that of Székely, Rizzo and Bakirov, "Measuring and testing dependence by
correlation of distances". The bias-corrected one is that of Székely and Rizzo, "Partial distance
correlation with methods for dissimilarities".
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array

from simulator.common.arrays import Floats
from simulator.privacy.checks import as_profile_rows, as_update

_BLOCK_ENTRIES = 2**17  # a block of distances stays in the processor's cache
_LEAST_BLOCK_ROWS = 64
_FEW_PROFILES = 128  # up to here a dense product is quicker
_ROUNDING = 1e-12  # a variance this far below its own terms is zero


class DistanceCorrelation(NamedTuple):
    """A value for each profile. Both are 0 where the profile or the update is constant."""

    dcor: Floats
    """From 0 to 1, and well above 0 even for independent samples."""
    dcor_unbiased: Floats
    """The bias-corrected square: about 0 for independent samples, and possibly negative."""


def distance_correlation(
    update: ArrayLike, profiles: Any, precision: DTypeLike = np.float64
) -> DistanceCorrelation:
    """Both statistics for each 0/1 row of `profiles` (clients x items, dense or sparse).

    They are exact but for the `precision` of each distance between two rows. One pass over those,
    a block at a time, serves every profile, so memory does not grow with the square of the items.
    """
    points = as_update(update)
    count = len(points)
    rated = as_profile_rows(profiles, count)
    totals, within = _distance_sums(points, rated, precision)

    # Each statistic needs only sum(a * b), sum(rowsum(a) * rowsum(b)) and sum(a) * sum(b) of two
    # distance matrices. A profile's distance is 1 between a rated and an unrated item, else 0.
    size = np.diff(rated.indptr).astype(np.float64)
    rest = count - size
    apart, total, from_rated = 2 * size * rest, totals.sum(), rated @ totals
    squares = 2 * count * np.square(points - points.mean(axis=0)).sum()
    cross = (
        2 * (from_rated - within),
        rest * from_rated + size * (total - from_rated),
        apart * total,
    )
    of_profile = apart, size * rest * count, apart**2
    of_update = squares, totals @ totals, total**2

    def correlation(row_divisor: int, total_divisor: int) -> Floats:
        def centred(sums: tuple[Any, Any, Any]) -> Any:
            return sums[0] - 2 * sums[1] / row_divisor + sums[2] / total_divisor

        first, second = centred(of_profile), centred(of_update)
        varies = (first > _ROUNDING * apart) & (second > _ROUNDING * squares)
        return np.where(varies, centred(cross), 0) / np.sqrt(np.where(varies, first * second, 1))

    plain = np.sqrt(correlation(count, count**2).clip(0, 1))
    if count < 4:  # the correction is defined from four samples on
        return DistanceCorrelation(plain, np.zeros_like(plain))
    return DistanceCorrelation(plain, correlation(count - 2, (count - 1) * (count - 2)))


def _distance_sums(points: Floats, rated: csr_array, precision: DTypeLike) -> tuple[Floats, Floats]:
    """Each row's total distance to all rows, and each profile's total within its own rows."""
    # Untouched rows all lie at the origin, so only the distances among the others need a pass.
    touched = points.any(axis=1)
    lengths = np.linalg.norm(points, axis=1)
    totals = np.where(touched, lengths * np.count_nonzero(~touched), lengths.sum())
    within = 2 * (rated @ lengths) * (rated @ (~touched).astype(np.float64))
    if not touched.any():
        return totals, within

    rows = points[touched] - points[touched].mean(axis=0)
    energy, ones = np.square(rows).sum(axis=1), np.ones(len(rows))
    left, right = np.column_stack([rows, energy, ones]), np.column_stack([-2 * rows, ones, energy])
    left, right, ones = (one.astype(precision) for one in (left, right, ones))
    by_item = csr_array(rated[:, np.flatnonzero(touched)].T, dtype=precision)
    if rated.shape[0] <= _FEW_PROFILES:
        by_item = by_item.toarray()
    sums = np.zeros(len(rows))
    height = max(_LEAST_BLOCK_ROWS, _BLOCK_ENTRIES // len(rows))
    for start in range(0, len(rows), height):
        stop = min(start + height, len(rows))
        block = left[start:] @ right[start:stop].T
        np.sqrt(np.abs(block, out=block), out=block)
        block[: stop - start] *= np.tri(stop - start, k=-1)  # each pair once
        sums[start:] += block @ ones[start:stop]
        sums[start:stop] += ones[start:] @ block
        within += 2 * (by_item[start:stop].T * (by_item[start:].T @ block)).sum(axis=1)
    totals[touched] += sums
    return totals, within
