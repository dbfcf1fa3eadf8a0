"""The compiled call that plays the recorded trainings of one matrix factorisation model."""

import numpy as np

from simulator.common.arrays import Bools, Floats, Ints
from simulator.common.compiled import compiled
from simulator.learning.perturbation import perturb
from simulator.learning.rows import add_changes, cover
from simulator.learning.sampling import draw_epoch
from simulator.models.mf_kernels import SQUARED, descend


@compiled
def train_in_turn(
    clients: Ints,
    base: Floats,
    overlay_items: Ints,
    table: Floats,
    used: int,
    total: Floats,
    slots: Ints,
    users: Floats,
    ratings: Floats,
    indptr: Ints,
    indices: Ints,
    pool: Ints,
    states: Ints,
    rated: Bools,
    has_fixed_negatives: bool,
    descent: tuple[int, int, int],
    pointwise: tuple[bool, float, float] | None,
    pairwise: tuple[float, float] | None,
    with_biases: tuple[int, float, float] | None,
    perturbation: tuple[float, float, float] | None,
    keys: Ints,
) -> int:
    """One training of one model by each of `clients`. Returns the rows that the overlay then uses.

    With no room in `overlay_items`, `table` is the whole model. `indptr`, `indices` and `ratings`
    are the training matrix, and `pool`, `states` and `rated` are as for `draw_epoch`.

    If `total` has rows, each client starts from `base` instead, and its update is added there.
    """
    epochs, wanted_negatives, loss = descent
    for client in clients:
        first, size = indptr[client], indptr[client + 1] - indptr[client]
        negatives = wanted_negatives if size < len(base) else 0  # it may have every item
        order, rows = np.empty(size, np.uint32), np.empty(size * (1 + negatives), np.uint32)
        user, targets, negatives_state = (
            users[client],
            np.empty(size, np.float32),
            states[client, 1],
        )
        trained = table
        if perturbation is not None:  # the update is first made apart, in an overlay of its own
            room = min(epochs * len(rows), len(base)) + 1
            own_rows, own_used = np.empty(room, np.uint32), 0
            trained = np.empty((room, base.shape[1]), np.float32)
        for _ in range(epochs):
            draw_epoch(client, indptr, indices, negatives, pool, states, rated, order, rows)
            if len(overlay_items):
                used = cover(base, overlay_items, table, used, slots, rows)
            if perturbation is not None:
                own_used = cover(table, own_rows, trained, own_used, slots, rows)
            for place in range(size):
                targets[place] = ratings[first + order[place]] if loss == SQUARED else 1
            descend(user, trained, rows, negatives, targets, pointwise, pairwise, with_biases)
        if perturbation is not None:
            perturb(table, own_rows[:own_used], trained, perturbation, keys, client)
        if has_fixed_negatives:
            states[client, 1] = negatives_state
        if len(total):
            add_changes(base, overlay_items, table, used, total)
            used = 0
    return used


@compiled
def count_next_rows(
    client: int,
    epochs: int,
    wanted_negatives: int,
    indptr: Ints,
    indices: Ints,
    pool: Ints,
    states: Ints,
    rated: Bools,
) -> int:
    """How many distinct items the client's next training will draw. Its streams do not move."""
    size = indptr[client + 1] - indptr[client]
    negatives = wanted_negatives if size < len(rated) else 0
    order, drawn = np.empty(size, np.uint32), np.empty((epochs, size * (1 + negatives)), np.uint32)
    order_state, negatives_state = states[client, 0], states[client, 1]
    for items in drawn:
        draw_epoch(client, indptr, indices, negatives, pool, states, rated, order, items)
    states[client, 0], states[client, 1] = order_state, negatives_state
    count = 0
    for item in drawn.ravel():
        count += not rated[item]
        rated[item] = True
    for item in drawn.ravel():
        rated[item] = False
    return count
