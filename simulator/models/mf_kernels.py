"""The arithmetic of matrix factorisation: gradient descent in place, and scores.

`rows` says where in `table` each sample is: a positive, then its `negatives`, and so on.
"""

from typing import Any, NamedTuple

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.common.compiled import compiled
from simulator.learning.prefetch import ROWS_AHEAD, prefetch_row

LOGISTIC, BPR, SQUARED = range(3)
LOSSES = {"logistic": LOGISTIC, "bpr": BPR, "squared": SQUARED}

# Interpolating between these is within 1e-6 of the sigmoid, and quicker than an exponential.
_REACH, _KNOTS_A_UNIT = 16, 128
_KNOTS = np.linspace(-_REACH, _REACH, 2 * _REACH * _KNOTS_A_UNIT + 1)
_HEIGHTS = (1 / (1 + np.exp(-_KNOTS))).astype(np.float32)
_RISES = np.diff(_HEIGHTS, append=_HEIGHTS[-1])


class Descent(NamedTuple):
    """The settings of a training."""

    epochs: int
    negatives: int
    loss: int
    has_biases: bool
    learning_rate: float
    regularization: float

    @property
    def kernel(self) -> tuple[Any, Any, Any]:
        """The last arguments of `descend`."""
        rates = self.learning_rate, self.regularization
        if self.has_biases:
            return None, None, (self.loss, *rates)
        if self.loss == BPR:
            return None, rates, None
        return (self.loss == LOGISTIC, *rates), None, None


@compiled
def descend(
    user: Floats,
    table: Floats,
    rows: Ints,
    negatives: int,
    targets: Floats,
    pointwise: tuple[bool, float, float] | None,
    pairwise: tuple[float, float] | None,
    with_biases: tuple[int, float, float] | None,
) -> None:
    """Two of the last three are None, and numba then compiles only the other's kernel."""
    if pointwise is not None:
        descend_pointwise(user, table, rows, negatives, targets, *pointwise)
    if pairwise is not None:
        descend_pairwise(user, table, rows, negatives, *pairwise)
    if with_biases is not None:
        descend_with_biases(user, table, rows, negatives, targets, *with_biases)


@compiled
def sigmoid(score: np.float32) -> np.float32:
    if not abs(score) < _REACH:  # NaN too, which must not become an index
        return np.float32(score > 0)
    place = score * np.float32(_KNOTS_A_UNIT) + np.float32(_REACH * _KNOTS_A_UNIT)
    knot = np.uint32(place)
    return np.float32(_HEIGHTS[knot] + (place - np.floor(place)) * _RISES[knot])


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
    """Logistic or squared loss. Positives are fitted to their `targets`, and negatives to 0.

    A step makes the user `keep * user + step * row`, so the next score is the same mix of two dot
    products that do not have to wait for `step`. The processor works on both at once.
    """
    rate, keep = np.float32(learning_rate), np.float32(1 - learning_rate * regularization)
    factors, score, is_score_known = len(user), np.float32(0), False
    # Unsigned places spare numba its test for negative ones, a tenth of this loop's time.
    sample, last = np.uint64(0), np.uint64(len(rows) - 1)
    one, ahead = np.uint64(1), np.uint64(ROWS_AHEAD)
    for row in rows[:ROWS_AHEAD]:
        prefetch_row(table, row)
    for positive in range(len(rows) // (1 + negatives)):
        target = targets[positive]
        for _ in range(1 + negatives):
            row, following = rows[sample], rows[min(sample + one, last)]
            prefetch_row(table, rows[min(sample + ahead, last)])
            if not is_score_known:
                score = np.float32(0)
                for factor in range(factors):
                    score += user[factor] * table[row, factor]
            step = rate * (target - (sigmoid(score) if logistic else score))
            with_user = with_row = np.float32(0)
            for factor in range(factors):
                p, q, upcoming = user[factor], table[row, factor], table[following, factor]
                with_user += p * upcoming
                with_row += q * upcoming
                user[factor] = keep * p + step * q
                table[row, factor] = keep * q + step * p
            score, is_score_known = keep * with_user + step * with_row, following != row
            sample, target = sample + one, np.float32(0)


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
            step = rate * sigmoid(-margin)
            for factor in range(len(user)):
                p, up, down = user[factor], liked[factor], other[factor]
                user[factor] = keep * p + step * (up - down)
                liked[factor] = keep * up + step * p
                other[factor] = keep * down - step * p


@compiled
def descend_with_biases(
    user: Floats,
    table: Floats,
    rows: Ints,
    negatives: int,
    targets: Floats,
    loss: int,
    learning_rate: float,
    regularization: float,
) -> None:
    """Any of the three losses, where the last entry of the user and of each row is its bias."""
    rate, keep = np.float32(learning_rate), np.float32(1 - learning_rate * regularization)
    is_pairwise, is_logistic = loss == BPR, loss == LOGISTIC
    for positive in range(len(rows) // (1 + negatives)):
        first = positive * (1 + negatives)
        for sample in range(first + is_pairwise, first + 1 + negatives):
            if is_pairwise:
                _step_pair(user, table[rows[first]], table[rows[sample]], rate, keep)
            else:
                target = targets[positive] if sample == first else np.float32(0)
                _step_point(user, table[rows[sample]], target, is_logistic, rate, keep)


@compiled
def _step_point(
    user: Floats,
    row: Floats,
    target: np.float32,
    logistic: bool,
    rate: np.float32,
    keep: np.float32,
) -> None:
    bias = len(user) - 1
    score = user[bias] + row[bias]
    for factor in range(bias):
        score += user[factor] * row[factor]
    step = rate * (target - (sigmoid(score) if logistic else score))
    for factor in range(bias):
        p, q = user[factor], row[factor]
        user[factor], row[factor] = keep * p + step * q, keep * q + step * p
    user[bias], row[bias] = keep * user[bias] + step, keep * row[bias] + step


@compiled
def _step_pair(
    user: Floats, liked: Floats, other: Floats, rate: np.float32, keep: np.float32
) -> None:
    """The user's bias cancels out of the margin, so it is left alone."""
    bias = len(user) - 1
    margin = liked[bias] - other[bias]
    for factor in range(bias):
        margin += user[factor] * (liked[factor] - other[factor])
    step = rate * sigmoid(-margin)
    for factor in range(bias):
        p, up, down = user[factor], liked[factor], other[factor]
        user[factor] = keep * p + step * (up - down)
        liked[factor], other[factor] = keep * up + step * p, keep * down - step * p
    liked[bias], other[bias] = keep * liked[bias] + step, keep * other[bias] - step


def dot_products(vectors: Floats, users: Ints, matrix: Floats, items: Ints, biases: bool) -> Floats:
    """Each user's vector times the rows of its `items`, of which there may be one list for all."""
    scores = np.empty((len(users), items.shape[1]), np.float32)
    _write_scores(scores, vectors, users, matrix, items, biases)
    return scores


@compiled
def _write_scores(
    scores: Floats, vectors: Floats, users: Ints, matrix: Floats, lists: Ints, biases: bool
) -> None:
    factors, last = vectors.shape[1] - biases, lists.shape[1] - 1
    for case in range(len(users)):
        vector, items = vectors[users[case]], lists[min(case, len(lists) - 1)]
        for place in range(last + 1):
            prefetch_row(matrix, items[min(place + ROWS_AHEAD, last)])
            item, score = np.uint32(items[place]), np.float32(0)
            for factor in range(factors):
                score += vector[factor] * matrix[item, factor]
            scores[case, place] = score + matrix[item, -1] + vector[-1] if biases else score
