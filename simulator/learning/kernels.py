"""Stochastic gradient descent on one user's vector and a table of item rows, in place.

`rows` says where in `table` each sample is: a positive, then its `negatives`, and so on.
"""

import numpy as np

from simulator.arrays import Floats, Ints
from simulator.compiled import compiled


@compiled
def _sigmoid(score: np.float32) -> np.float32:
    return np.float32(np.float32(1) / (np.float32(1) + np.exp(-score)))


@compiled
def descend_pointwise(
    user: Floats,
    table: Floats,
    rows: Ints,
    negatives: int,
    targets: Floats,
    logistic: bool,
    learning_rate: float,
    regularization: float,
) -> None:
    """Logistic or squared loss. Positives are fitted to their `targets`, and negatives to 0."""
    rate, keep = np.float32(learning_rate), np.float32(1 - learning_rate * regularization)
    for positive in range(len(targets)):
        target = targets[positive]
        for sample in range(positive * (1 + negatives), (positive + 1) * (1 + negatives)):
            row = rows[sample]
            score = np.float32(0)
            for factor in range(len(user)):
                score += user[factor] * table[row, factor]
            step = rate * (target - (_sigmoid(score) if logistic else score))
            for factor in range(len(user)):
                p, q = user[factor], table[row, factor]
                user[factor] = keep * p + step * q
                table[row, factor] = keep * q + step * p
            target = np.float32(0)


@compiled
def descend_pairwise(
    user: Floats,
    table: Floats,
    rows: Ints,
    negatives: int,
    learning_rate: float,
    regularization: float,
) -> None:
    """Bayesian personalised ranking (Rendle et al., 2009): one step for each negative."""
    rate, keep = np.float32(learning_rate), np.float32(1 - learning_rate * regularization)
    for first in range(0, len(rows), 1 + negatives):
        liked = table[rows[first]]
        for sample in range(first + 1, first + 1 + negatives):
            other = table[rows[sample]]
            margin = np.float32(0)
            for factor in range(len(user)):
                margin += user[factor] * (liked[factor] - other[factor])
            step = rate * _sigmoid(-margin)
            for factor in range(len(user)):
                p, up, down = user[factor], liked[factor], other[factor]
                user[factor] = keep * p + step * (up - down)
                liked[factor] = keep * up + step * p
                other[factor] = keep * down - step * p
