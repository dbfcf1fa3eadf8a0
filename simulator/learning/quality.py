"""The quality of a run's models on held-out items, along the curve and at the end."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from simulator.common.arrays import Bools, Ints
from simulator.common.errors import warn
from simulator.common.parts import Column, Metric, Part, Summary
from simulator.common.randomness import Streams
from simulator.data.dataset import Dataset, HeldOut
from simulator.data.split import Split
from simulator.learning.config import EvaluationConfig
from simulator.learning.evaluation import (
    Evaluator,
    Models,
    Score,
    UserLists,
    hit_ratio,
    model_scores,
    ndcg,
    popularity_scores,
    seen_items,
)
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import Learner, one_by_one
from simulator.learning.model import Model
from simulator.learning.plain import PlainLearner

QUALITY_COLUMNS = ("updates", "hr10", "ndcg10", "val_hr10")

# By the name of a column, with {k} for the cutoff: its label, and its baseline's column.
_RANKING_LABELS = {
    "hr{k}": ("HitRatio@{k} ({negatives} negatives)", "popularity_hr{k}"),
    "ndcg{k}": ("NDCG@{k} ({negatives} negatives)", None),
    "val_hr{k}": ("HitRatio@{k} on validation items", "popularity_val_hr{k}"),
    "hr{k}_full": ("HitRatio@{k} against all items", "popularity_hr{k}_full"),
    "ndcg{k}_full": ("NDCG@{k} against all items", None),
    "val_hr{k}_full": ("HitRatio@{k} on validation items against all items", None),
    "hr{k}_shared": ("HitRatio@{k} with the shared item table", "popularity_hr{k}"),
    "hr{k}_shared_full": (
        "HitRatio@{k} with the shared item table against all items",
        "popularity_hr{k}_full",
    ),
    "user_recall{k}": ("Recall@{k} per user", "popularity_user_recall{k}"),
    "user_ndcg{k}": ("NDCG@{k} per user", "popularity_user_ndcg{k}"),
    "popularity_hr{k}": ("HitRatio@{k} of popularity", None),
    "popularity_val_hr{k}": ("HitRatio@{k} of popularity on validation items", None),
    "popularity_hr{k}_full": ("HitRatio@{k} of popularity against all items", None),
    "popularity_user_recall{k}": ("Recall@{k} per user of popularity", None),
    "popularity_user_ndcg{k}": ("NDCG@{k} per user of popularity", None),
}
_RATING_LABELS = {
    "rmse": Metric("RMSE of ratings", "number", "lower", "learning", control="mean_rating_rmse"),
    "val_rmse": Metric("RMSE on validation items", "number", "lower", "learning"),
    "mean_rating_rmse": Metric("RMSE of the mean rating", "number", None, "learning"),
}


def _choose_users(
    cases: HeldOut, users: int, count: int | None, left_out: Collection[int], streams: Streams
) -> Bools:
    """Among those who have a case."""
    is_chosen = np.zeros(users, np.bool_)
    candidates = np.setdiff1d(cases.users, list(left_out))
    is_chosen[streams.numpy("evaluated users").permutation(candidates)[:count]] = True
    return is_chosen


def _with_ratings(cases: HeldOut, dataset: Dataset) -> HeldOut:
    if cases is dataset.held_out or dataset.ratings is None:
        return cases
    return replace(cases, ratings=dataset.ratings[dataset.rows_of(cases.users, cases.items)])


class Evaluation(Part):
    labels = {"updates": Metric("Local trainings", "count", "lower", "cost")}

    def __init__(
        self,
        config: EvaluationConfig,
        model: Model,
        learner: Learner,
        dataset: Dataset,
        split: Split,
        streams: Streams,
        left_out: Collection[int] = (),
    ) -> None:
        """The users in `left_out` are not evaluated."""
        self._config, self._name, self.learner = config, model.name, learner
        self._train, self._predicts_ratings = split.train, model.predicts_ratings
        self._has_private_rows = model.has_private_rows
        self._has_several = len(np.unique(split.test.users)) < len(split.test)
        clients, seen = split.train.shape[0], seen_items(split)
        is_chosen = _choose_users(split.test, clients, config.users, left_out, streams)
        self.users = np.flatnonzero(is_chosen)

        def evaluator(cases: HeldOut, name: str) -> Evaluator:
            cases = _with_ratings(cases, dataset) if model.predicts_ratings else cases
            chosen = cases.select(is_chosen[cases.users])
            return Evaluator(chosen, seen, streams.numpy(f"{name} negatives"))

        self.test = evaluator(split.test, "test")
        self.validation = None
        if split.validation is not None:
            # So that tuning owes nothing to the test items.
            seen = seen_items(split, with_test=False)
            is_chosen = _choose_users(split.validation, clients, config.users, left_out, streams)
            self.validation = evaluator(split.validation, "validation")
        if model.predicts_ratings and not self._has_ratings(self.test):
            warn("There is no rmse, since no ratings were found for the test pairs.")
        self._latest: Summary = {}
        self.models: Models = learner.initial
        """The last ones, once the run has ended."""

    def measure(self, models: Models) -> Summary:
        """A point of the curve."""
        score = model_scores(self.learner, models)
        self._ranks = self.test.sampled(score)
        point: Summary = self._hits("hr{k}", self._ranks) | self._ndcgs("ndcg{k}", self._ranks)
        if self.validation:
            point |= self._hits("val_hr{k}", self.validation.sampled(score))
        if self._has_private_rows:
            point |= self._hits("hr{k}_shared", self.test.sampled(self._shared_scores(models)))
        if self._config.full:
            point |= self._against_all(self.test.full(score))
        if self._config.full and self.validation:
            point |= self._hits("val_hr{k}_full", self.validation.full(score))
        for name, evaluator in {"rmse": self.test, "val_rmse": self.validation}.items():
            if evaluator and self._has_ratings(evaluator):
                point[name] = evaluator.rmse(score)
        self._latest = point
        return {"updates": self.learner.updates} | point

    def finish(self, models: Models, has_learnt: bool) -> None:
        """Take the last models, which the summary also ranks against all items."""
        self.models, self._has_learnt = models, has_learnt
        if not has_learnt:
            warn("In some runs no training reached the model, so they have no scores.")

    def summary(self) -> Summary:
        scores = self._latest | self._against_all(self._full_ranks) | self._shared_against_all
        return (scores if self._has_learnt else dict.fromkeys(scores)) | self._baselines

    def further_labels(self) -> dict[str, Metric]:
        negatives, labels = self.test.candidates.shape[1] - 1, dict(_RATING_LABELS)
        for k in self._config.cutoffs:
            for name, (label, baseline) in _RANKING_LABELS.items():
                label, baseline = label.format(k=k, negatives=negatives), baseline or ""
                labels[name.format(k=k)] = Metric(
                    label, "score", "higher", "learning", baseline=baseline.format(k=k) or None
                )
        reported = self.summary().keys() | QUALITY_COLUMNS
        return {name: metric for name, metric in labels.items() if name in reported}

    def by_client(self) -> dict[str, Column]:
        """A rank counts from 1, and is that of the user's best test item."""
        test, clients = self.test, self._train.shape[0]
        columns: dict[str, Column] = {"trainings": self.learner.trainings}
        columns["test_items"] = np.bincount(test.cases.users, minlength=clients)
        for name, ranks in {"rank": self._ranks, "rank_full": self._full_ranks}.items():
            best = np.zeros(clients, np.int64)
            best[test.users] = np.minimum.reduceat(ranks, test.bounds[:-1]) + 1
            columns[name] = np.ma.MaskedArray(best, mask=(best == 0) | (not self._has_learnt))
        return columns

    @property
    def last_scores(self) -> Score:
        return model_scores(self.learner, self.models)

    @cached_property
    def _full_ranks(self) -> Ints:
        return self.test.full(self.last_scores)

    @cached_property
    def _shared_against_all(self) -> Summary:
        if not self._has_private_rows:
            return {}
        return self._hits("hr{k}_shared_full", self.test.full(self._shared_scores(self.models)))

    def _shared_scores(self, models: Models) -> Score:
        assert isinstance(self.learner, PlainLearner)
        if isinstance(models, ItemFactors):
            return partial(self.learner.shared_scores, models)
        return partial(one_by_one, self.learner.shared_scores, models)

    @cached_property
    def _baselines(self) -> Summary:
        test, popularity = self.test, popularity_scores(self._train)
        full = test.full(popularity)
        summary = self._hits("popularity_hr{k}", test.sampled(popularity))
        summary |= self._hits("popularity_hr{k}_full", full) | self._by_user("popularity_", full)
        if self.validation:
            summary |= self._hits("popularity_val_hr{k}", self.validation.sampled(popularity))
        if self._has_ratings(test):
            mean = self._train.data.mean(dtype=np.float64)
            summary["mean_rating_rmse"] = test.rmse(lambda _, items: np.full(items.shape, mean))
        return summary | {"model": self._name}

    def _has_ratings(self, evaluator: Evaluator) -> bool:
        return self._predicts_ratings and evaluator.cases.ratings is not None

    def _hits(self, name: str, ranks: Ints) -> Summary:
        return {name.format(k=k): hit_ratio(ranks, k) for k in self._config.cutoffs}

    def _ndcgs(self, name: str, ranks: Ints) -> Summary:
        return {name.format(k=k): ndcg(ranks, k) for k in self._config.cutoffs}

    def _against_all(self, ranks: Ints) -> Summary:
        by_case = self._hits("hr{k}_full", ranks) | self._ndcgs("ndcg{k}_full", ranks)
        return by_case | self._by_user("", ranks)

    def _by_user(self, prefix: str, ranks: Ints) -> Summary:
        """With one test item a user, these would only repeat the means over items."""
        if not self._has_several:
            return {}
        lists, cutoffs = UserLists(self.test.cases.users, ranks), self._config.cutoffs
        recalls = {f"{prefix}user_recall{k}": lists.recall(k) for k in cutoffs}
        return recalls | {f"{prefix}user_ndcg{k}": lists.ndcg(k) for k in cutoffs}
