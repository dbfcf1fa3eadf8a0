"""Holds interactions out of training."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Bools, Ints
from simulator.common.errors import InputError
from simulator.data.dataset import Dataset, HeldOut


@dataclass(frozen=True, eq=False)
class Split:
    train: csr_array
    """Users x items. Entries are ratings, zeros included, or ones where there are no ratings."""
    has_ratings: bool
    test: HeldOut
    validation: HeldOut | None

    def with_training_of(self, is_kept: Bools) -> "Split":
        """The other users have nothing to train on."""
        train, sizes = self.train, np.diff(self.train.indptr)
        entries = np.repeat(is_kept, sizes)
        starts = np.append(0, np.cumsum(sizes * is_kept)).astype(np.int32)
        kept = csr_array((train.data[entries], train.indices[entries], starts), train.shape)
        return replace(self, train=kept)


def split(
    dataset: Dataset, validation: bool, rng: np.random.Generator, test_share: float | None = None
) -> Split:
    """Hold out the latest item or share, or the data's own pairs. All keep an item to train on.

    The test items are drawn first, so asking for validation items does not change them.
    """
    training = np.ones(len(dataset), dtype=bool)
    if test_share:
        test = _hold_out_share(dataset, training, rng, test_share)
    elif dataset.held_out is None:
        test = _hold_out_latest(dataset, training, rng)
    else:
        test = dataset.held_out  # loading has taken these pairs out of the interactions
    if not len(test):
        raise InputError(
            f"No user of {dataset.name} has two items, so none can be held out for testing. "
            "Check with `arwsim data info` that the right columns are read as user and item."
        )
    held_for_tuning = _hold_out_latest(dataset, training, rng) if validation else None
    if held_for_tuning is not None and not len(held_for_tuning):
        raise InputError(
            f"No user of {dataset.name} has an item to spare for validation, beside one to test "
            "on and one to train on. Set data.validation = false."
        )
    return Split(_matrix(dataset, training), dataset.ratings is not None, test, held_for_tuning)


def _hold_out_latest(dataset: Dataset, training: Bools, rng: np.random.Generator) -> HeldOut:
    """Take out of `training` the latest row of each user who has two or more there."""
    dataset.require("time")
    user_count = len(dataset.user_ids)
    sizes = np.bincount(dataset.users[training], minlength=user_count)
    candidates = training & (sizes > 1)[dataset.users]
    if dataset.times is not None:
        latest = np.full(user_count, -np.inf)
        np.maximum.at(latest, dataset.users[candidates], dataset.times[candidates])
        candidates &= dataset.times == latest[dataset.users]
    rows = np.flatnonzero(candidates)
    ties = np.bincount(dataset.users[rows], minlength=user_count)
    ties = ties[ties > 0]
    held: Ints = rows[np.cumsum(ties) - ties + rng.integers(ties)]
    training[held] = False
    return HeldOut(dataset.users[held], dataset.items[held])


def _hold_out_share(
    dataset: Dataset, training: Bools, rng: np.random.Generator, share: float
) -> HeldOut:
    """The same for that share of each user's rows, to the nearest whole number and at least one."""
    dataset.require("time")
    sizes = np.bincount(dataset.users)
    counts = np.minimum(np.maximum(np.floor(share * sizes + 0.5), 1), sizes - 1)
    times = np.zeros(len(dataset)) if dataset.times is None else dataset.times
    latest_first = np.lexsort((rng.random(len(dataset)), -times, dataset.users))
    places = np.arange(len(dataset)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    held = np.sort(latest_first[places < np.repeat(counts, sizes)])
    training[held] = False
    return HeldOut(dataset.users[held], dataset.items[held])


def _matrix(dataset: Dataset, rows: Bools) -> csr_array:
    shape = len(dataset.user_ids), len(dataset.item_ids)
    items = dataset.items[rows]
    values = np.ones(len(items), np.float32) if dataset.ratings is None else dataset.ratings[rows]
    starts = np.zeros(shape[0] + 1, dtype=np.int32)
    starts[1:] = np.cumsum(np.bincount(dataset.users[rows], minlength=shape[0]))
    return csr_array((values, items, starts), shape=shape)
