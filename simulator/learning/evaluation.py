"""HitRatio@10 and NDCG@10 of held-out items. A tie always counts against the held-out item."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from simulator.arrays import Floats, Ints
from simulator.compiled import compiled
from simulator.data.split import HeldOut, Split
from simulator.errors import InputError, warn
from simulator.learning.factors import ItemFactors
from simulator.learning.sampling import draw_unseen

NEGATIVES = 99
CUTOFF = 10

Models: TypeAlias = ItemFactors | Sequence[ItemFactors]
"""One model for all clients, or each client's own."""


class Quality(NamedTuple):
    hit_ratio: float
    ndcg: float

    @classmethod
    def of_ranks(cls, ranks: Ints) -> "Quality":
        """From the number of items ranked ahead of each held-out one."""
        hits = ranks < CUTOFF
        return cls(float(hits.mean()), float((hits / np.log2(ranks + 2)).mean()))


def seen_items(split: Split) -> csr_array:
    """Every pair that is in the data, held out or not."""
    train = split.train
    seen = csr_array((np.ones(train.nnz, np.bool_), train.indices, train.indptr), train.shape)
    for cases in (split.test, split.validation):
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
    return HeldOut(cases.users[enough], cases.items[enough])


class Evaluator:
    """Ranks held-out items, against negatives that are drawn once for the whole run."""

    def __init__(self, cases: HeldOut, seen: csr_array, rng: np.random.Generator) -> None:
        cases = rankable(cases, seen)
        self._users, self._seen = cases.users, seen
        negatives = np.empty((len(cases.users), NEGATIVES), np.int32)
        state = rng.integers(2**64, dtype=np.uint64)
        draw_unseen(cases.users, seen.indptr, seen.indices, seen.shape[1], state, negatives)
        self.candidates = np.column_stack([cases.items, negatives])

    def sampled(self, user_factors: Floats, models: Models) -> Quality:
        """Against the sampled negatives."""
        ranks = [
            _rank_sampled(user_factors, matrix, self._users[cases], self.candidates[cases])
            for cases, matrix in self._cases_by_model(models)
        ]
        return Quality.of_ranks(np.concatenate(ranks))

    def full(self, user_factors: Floats, models: Models) -> Quality:
        """Against every item that the user has not seen."""
        indptr, indices, held_out = self._seen.indptr, self._seen.indices, self.candidates[:, 0]
        ranks = [
            _rank_full(
                user_factors, matrix, self._users[cases], held_out[cases].copy(), indptr, indices
            )
            for cases, matrix in self._cases_by_model(models)
        ]
        return Quality.of_ranks(np.concatenate(ranks))

    def _cases_by_model(self, models: Models) -> Iterator[tuple[slice, Floats]]:
        if isinstance(models, ItemFactors):
            yield slice(None), models.dense()
        else:
            for case, user in enumerate(self._users.tolist()):
                yield slice(case, case + 1), models[user].dense()


def popularity_model(train: csr_array) -> tuple[Floats, ItemFactors]:
    """The baseline as a one-factor model, so that the same code ranks it."""
    users, items = train.shape
    counts = np.bincount(train.indices, minlength=items).astype(np.float32)
    return np.ones((users, 1), np.float32), ItemFactors(counts[:, None])


@compiled
def _score(user: Floats, matrix: Floats, items: Ints, scores: Floats) -> None:
    for place in range(len(items)):
        item = np.uint32(items[place])
        score = np.float32(0)
        for factor in range(len(user)):
            score += user[factor] * matrix[item, factor]
        scores[place] = score


@compiled
def _not_beaten(scores: Floats, target: float) -> int:
    count = 0
    for place in range(len(scores)):
        count += not scores[place] < target
    return count


@compiled
def _rank_sampled(user_factors: Floats, matrix: Floats, users: Ints, candidates: Ints) -> Ints:
    ranks = np.empty(len(users), np.int64)
    scores = np.empty(candidates.shape[1], np.float32)
    for case, user in enumerate(users):
        _score(user_factors[user], matrix, candidates[case], scores)
        ranks[case] = _not_beaten(scores[1:], scores[0])
    return ranks


@compiled
def _rank_full(
    user_factors: Floats, matrix: Floats, users: Ints, held_out: Ints, indptr: Ints, indices: Ints
) -> Ints:
    ranks = np.empty(len(users), np.int64)
    scores = np.empty(len(matrix), np.float32)
    everything = np.arange(len(matrix)).astype(np.int32)
    for case, user in enumerate(users):
        _score(user_factors[user], matrix, everything, scores)
        target = scores[held_out[case]]
        for item in indices[indptr[user] : indptr[user + 1]]:
            scores[item] = -np.inf
        ranks[case] = _not_beaten(scores, target)
    return ranks
