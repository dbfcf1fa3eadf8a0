"""The arithmetic of the metrics of reconstruction and membership."""

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Floats, Ints
from simulator.sketching.profiles import items_of

SUCCESS = 0.9  # the R-precision from which a profile counts as recovered


def ranks(scores: Floats, shuffle: Ints) -> Ints:
    """Each entry's place along the last axis, 0 for the highest. `shuffle` decides ties."""
    order = shuffle[np.argsort(-scores.take(shuffle, axis=-1), axis=-1)]
    places = np.empty_like(order)
    for row, own in zip(np.atleast_2d(places), np.atleast_2d(order), strict=True):
        row[own] = np.arange(len(own))
    return places


def r_precisions(places: Ints, profiles: csr_array, given: csr_array | None = None) -> Floats:
    """Rankings x profiles: the share of a profile's c items in the top c. None may be empty.

    The items in a profile's row of `given` are first struck from the ranking.
    """
    sizes, found = np.diff(profiles.indptr), places[:, profiles.indices]
    for row in range(len(sizes)) if given is not None else ():
        struck = np.sort(places[:, items_of(given, row)], axis=1)
        own = found[:, profiles.indptr[row] : profiles.indptr[row + 1]]
        own -= np.array(list(map(np.searchsorted, struck, own)))
    hits = found < np.repeat(sizes, sizes)
    shares: Floats = np.add.reduceat(hits, profiles.indptr[:-1], axis=1, dtype=np.int64) / sizes
    return shares


def best_match(precisions: Floats, unmatched: Floats) -> Floats:
    """Each profile's R-precision under the one-to-one match of guesses with the best total."""
    if not len(precisions):
        return unmatched
    from scipy.optimize import linear_sum_assignment

    guesses, profiles = linear_sum_assignment(precisions - unmatched, maximize=True)
    matched = unmatched.copy()
    matched[profiles] = precisions[guesses, profiles]
    return matched


def reconstruction_metrics(precisions: Floats) -> dict[str, float]:
    return {
        "r_precision": float(precisions.mean()),
        "success_rate": float((precisions >= SUCCESS).mean()),
    }


def membership_metrics(positives: Ints, negatives: Ints) -> dict[str, float]:
    """From the distinct places of two groups in one ranking.

    `precision` is the share of positives among as many of the best placed as there are positives.
    """
    negatives_ahead = np.searchsorted(np.sort(negatives), np.sort(positives))
    in_top = negatives_ahead + np.arange(len(positives)) < len(positives)
    return {
        "auc": 1 - float(negatives_ahead.mean()) / len(negatives),
        "precision": float(in_top.mean()),
        "tpr_at_1pct_fpr": float((negatives_ahead <= len(negatives) // 100).mean()),
    }
