"""The ranks of held-out items, and measures of them. A tie counts against the held-out item."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from simulator.common.arrays import Floats, Ints
from simulator.common.errors import InputError, warn
from simulator.data.dataset import HeldOut
from simulator.data.split import Split
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import Learner
from simulator.learning.sampling import draw_unseen

NEGATIVES = 99
_BLOCK_SCORES = 250_000

Models: TypeAlias = ItemFactors | Sequence[ItemFactors]
"""One model for all clients, or each client's own."""
Score: TypeAlias = Callable[[Ints, Ints], Floats]
"""Gives a row of scores for each user, of its own row of items or of one row for all."""


def hit_ratio(ranks: Ints, cutoff: int) -> float:
    """A rank is the number of items ahead of a held-out one."""
    return float((ranks < cutoff).mean())


def ndcg(ranks: Ints, cutoff: int) -> float:
    return float(_gains(ranks, cutoff).mean())


class UserLists:
    """One ranked list for each user, in which all its held-out items compete. Means are by user."""

    def __init__(self, users: Ints, ranks: Ints) -> None:
        """`users` is sorted, and `ranks` count only the items that are not held out."""
        _, self._starts, self._sizes = np.unique(users, return_index=True, return_counts=True)
        self._ideal = np.arange(len(users)) - np.repeat(self._starts, self._sizes)
        self._places = ranks[np.lexsort((ranks, users))] + self._ideal

    def recall(self, cutoff: int) -> float:
        return float((self._sums(self._places < cutoff) / self._sizes).mean())

    def ndcg(self, cutoff: int) -> float:
        found, ideal = (self._sums(_gains(one, cutoff)) for one in (self._places, self._ideal))
        return float((found / ideal).mean())

    def _sums(self, values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values.astype(np.float64), self._starts)


def _gains(ranks: Ints, cutoff: int) -> Floats:
    gains: Floats = (ranks < cutoff) / np.log2(ranks + 2)
    return gains


def seen_items(split: Split, with_test: bool = True) -> csr_array:
    """Every pair that is in the data, held out or not."""
    train = split.train
    seen = csr_array((np.ones(train.nnz, np.bool_), train.indices, train.indptr), train.shape)
    for cases in (split.test if with_test else None, split.validation):
        if cases is not None:
            marks = np.ones(len(cases.users), np.bool_)
            seen = seen + csr_array((marks, (cases.users, cases.items)), train.shape)
    return seen


def rankable(cases: HeldOut, seen: csr_array) -> HeldOut:
    """The cases whose user has enough unseen items to be ranked against."""
    if not len(cases.users):
        raise InputError(
            "No user has enough interactions to hold one out, so nothing can be evaluated. "
            "A user needs two, or three with data.validation."
        )
    if cases.negatives is not None:
        return cases
    enough = seen.shape[1] - np.diff(seen.indptr)[cases.users] >= NEGATIVES
    if not enough.any():
        raise InputError(
            f"HitRatio@10 ranks each held-out item against {NEGATIVES} items that its user has not "
            f"seen, and with {seen.shape[1]} items in the data no user has that many. Use data "
            "with more items, or looser filters."
        )
    if not enough.all():
        warn(
            f"Users with fewer than {NEGATIVES} unseen items to rank against train, but are not "
            f"evaluated: {len(np.unique(cases.users[~enough]))} of {seen.shape[0]}."
        )
    return cases.select(enough)


class Evaluator:
    """Ranks held-out items, against negatives that are given, or drawn once for the whole run."""

    def __init__(self, cases: HeldOut, seen: csr_array, rng: np.random.Generator) -> None:
        self.cases = cases = rankable(cases, seen)
        self._seen, negatives = seen, cases.negatives
        if negatives is None:
            negatives = np.empty((len(cases), NEGATIVES), np.int32)
            state = rng.integers(2**64, dtype=np.uint64)
            taken_in = np.full(seen.shape[1], -1, np.int32)
            draw_unseen(cases.users, seen.indptr, seen.indices, taken_in, state, negatives)
        self.candidates = np.column_stack([cases.items, negatives])
        self.users, starts = np.unique(cases.users, return_index=True)
        self.bounds = np.append(starts, len(cases))
        """Where the cases of each of `users` start, and where the last ends."""

    def sampled(self, score: Score) -> Ints:
        """The rank of each case among its negatives."""
        scores = score(self.cases.users, self.candidates)
        ranks: Ints = (~(scores[:, 1:] < scores[:, :1])).sum(axis=1)
        return ranks

    def full(self, score: Score) -> Ints:
        """The rank of each case among all items that its user has not seen."""
        everything = np.arange(self._seen.shape[1], dtype=self.candidates.dtype)[None]
        step, ranks = max(1, _BLOCK_SCORES // everything.size), []
        for start in range(0, len(self.users), step):
            users, bounds = self.users[start : start + step], self.bounds[start : start + step + 1]
            scores, rows = score(users, everything), np.repeat(range(len(users)), np.diff(bounds))
            targets = scores[rows, self.cases.items[bounds[0] : bounds[-1]], None]
            scores[self._seen[users].nonzero()] = -np.inf
            ranks.append(np.count_nonzero(~(scores[rows] < targets), axis=1))
        return np.concatenate(ranks)

    def rmse(self, score: Score) -> float:
        """Of the scores as they stand, against the ratings that the cases must have."""
        assert self.cases.ratings is not None
        predicted = score(self.cases.users, self.candidates[:, :1].copy())[:, 0]
        return float(np.sqrt(np.square(predicted.astype(np.float64) - self.cases.ratings).mean()))


def model_scores(learner: Learner, models: Models) -> Score:
    if isinstance(models, ItemFactors):
        return partial(learner.scores, models)
    return partial(learner.own_scores, models)


def popularity_scores(train: csr_array) -> Score:
    """The baseline: each item's count in the training data."""
    counts = np.bincount(train.indices, minlength=train.shape[1]).astype(np.float32)
    return lambda users, items: np.array(
        np.broadcast_to(counts[items], (len(users), items.shape[1]))
    )
