"""Draws of the items that a client trains on and is tested against."""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Bools, Ints
from simulator.common.compiled import compiled

NegativeSampling = Literal["uniform", "popularity", "fixed"]


def negatives_pool(train: csr_array, sampling: NegativeSampling) -> Ints:
    """The entries that negatives are drawn from: by popularity, an item's count plus one."""
    pool = np.arange(train.shape[1], dtype=np.uint32)
    if sampling == "popularity":
        return np.concatenate([pool, np.sort(train.indices).astype(np.uint32)])
    return pool


@compiled
def _below(bound: int, state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """A draw from 0 .. bound - 1 and the next state, by SplitMix64 (Steele, Lea and Flood).

    Its whole state is one word, so every client can have a stream of its own.
    """
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32), state


@compiled
def draw_epoch(
    client: int,
    indptr: Ints,
    indices: Ints,
    negatives: int,
    pool: Ints,
    streams: Ints,
    rated: Bools,
    order: Ints,
    items: Ints,
) -> int:
    """Draw one local epoch, and return how many `items` it has.

    `order` gets the places in the client's profile, shuffled, and `items` each of those positives
    followed by its negatives. Negatives are entries of `pool` outside the training profile:
    avoiding the held-out item too would leak it. `streams` has each client's state for the order
    and for the negatives. `rated` is scratch space, all false before and after.
    """
    profile, states = indices[indptr[client] : indptr[client + 1]], streams[client]
    order = order[: len(profile)]
    state = states[0]
    for place in range(len(profile)):
        other, state = _below(place + 1, state)
        order[place] = order[other]
        order[other] = place
    states[0] = state

    for item in profile:
        rated[item] = True
    state = states[1]
    end = 0
    for positive in order:
        items[end] = profile[positive]
        end += 1
        last = end + negatives
        while end < last:
            entry, state = _below(len(pool), state)
            items[end] = pool[entry]
            end += not rated[pool[entry]]  # a branch here would be mispredicted
    states[1] = state
    for item in profile:
        rated[item] = False
    return end


@compiled
def draw_unseen(
    users: Ints, indptr: Ints, indices: Ints, taken_in: Ints, state: np.uint64, drawn: Ints
) -> None:
    """Fill each row of `drawn` with distinct items outside that user's row of the matrix.

    `taken_in` is scratch space, with -1 for each item.
    """
    for case, user in enumerate(users):
        for item in indices[indptr[user] : indptr[user + 1]]:
            taken_in[item] = case
        count = 0
        while count < drawn.shape[1]:
            item, state = _below(len(taken_in), state)
            if taken_in[item] != case:
                taken_in[item] = case
                drawn[case, count] = item
                count += 1
