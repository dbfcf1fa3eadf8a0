"""The questions about who a client is: its attribute, its community, and whether it is a member."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Bools, Floats, Ints
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.scoring.guess import Guess, Score, paired
from simulator.privacy.scoring.truth import Trial, Truth

MOST_TARGETS = 500
_COMMUNITY_SHARE = 0.1  # of the victims, and so the precision of chance
_SHUFFLES = 20  # of the strangers' attributes: the AUC of one alone can be 0.15 from chance


@dataclass(frozen=True)
class Attribute(Guess):
    """With several values, the AUC is the mean of each value's against the rest."""

    question = "attribute"
    metrics: ClassVar = {"auc": "AUC", "auc_true_profiles": "AUC on the true profiles"}
    target = "clients"

    classify: Callable[[Floats], Floats] | None
    """Gives each profile a score for each value. None if there was nobody to learn from."""
    profiles: Floats
    """Victims x items, as the attacker estimates them."""

    def evaluate(self, trial: Trial) -> list[Score]:
        assert trial.attributes is not None
        own, strangers = (trial.attributes[one.clients] for one in trial.sides())
        if self.classify is None or len(set(own) - {-1}) < 2:
            return []
        guessed, best = map(self.classify, (self.profiles, trial.members.profiles.toarray()))

        def metrics(values: Ints) -> dict[str, float]:
            aucs = _mean_auc(guessed, values), _mean_auc(best, values)
            return dict(zip(self.metrics, aucs, strict=True))

        rng = np.random.default_rng(0)
        shuffled = [metrics(rng.permutation(strangers)) for _ in range(_SHUFFLES)]
        controls = {name: float(np.mean([one[name] for one in shuffled])) for name in self.metrics}
        return paired(metrics(own), controls, n=int((own >= 0).sum()))


@dataclass(frozen=True)
class Community(Guess):
    """For each target, the tenth of the victims who are nearest to it, by Jaccard's index."""

    question = "community"
    metrics: ClassVar = {"precision": "precision"}
    target = "clients"
    baseline_knows = ("popularity", "profile_size", "other_profiles")

    targets: csr_array
    profiles: Floats | None
    """Victims x items, as the attacker estimates them. None for the guess from their sizes."""
    popularity: Floats

    @classmethod
    def baseline(cls, knowledge: Knowledge) -> "Community":
        return cls(knowledge.other_profiles[:MOST_TARGETS], None, knowledge.popularity)

    def evaluate(self, trial: Trial) -> list[Score]:
        members, strangers = trial.members, trial.strangers
        if not self.targets.shape[0] or len(members.clients) < 2:
            return []
        profiles = self._from_sizes(members) if self.profiles is None else self.profiles
        size = max(1, round(_COMMUNITY_SHARE * len(profiles)))
        guessed = _among_highest(self._similarities(profiles), size)

        def metrics(truth: Truth) -> dict[str, float]:
            true = _among_highest(self._similarities(truth.profiles.toarray()), size)
            return {"precision": float((guessed * true).sum(axis=1).mean() / size)}

        return paired(metrics(members), metrics(strangers), n=len(profiles))

    def _similarities(self, profiles: Floats) -> Floats:
        shared = self.targets @ profiles.T
        jaccard: Floats = shared / (
            self.targets.sum(axis=1)[:, None] + profiles.sum(axis=1) - shared
        )
        return jaccard

    def _from_sizes(self, truth: Truth) -> Floats:
        """The chances of a user who draws as many items, by their popularity."""
        rates = np.outer(truth.profiles.sum(axis=1), self.popularity / self.popularity.sum())
        chances: Floats = -np.expm1(-rates)
        return chances


@dataclass(frozen=True)
class Members(Guess):
    """Which of the known profiles were trained on, and which are those of `data.non_members`."""

    question = "membership"
    metrics: ClassVar = {
        "member_auc": "AUC over the run",
        "member_tpr": "TPR at 1% FPR over the run",
    }
    target = "clients"

    places: Ints
    """Of the clients who are judged, among the candidates."""
    scores: Floats
    """Higher for likelier members."""

    def evaluate(self, trial: Trial) -> list[Score]:
        assert trial.is_member is not None
        is_member = trial.is_member[self.places]
        if is_member.all() or not is_member.any():
            return []
        # Each client gets the score of the next for the control. They are in a random order.
        values, controls = (
            self._metrics(one, is_member) for one in (self.scores, np.roll(self.scores, 1))
        )
        return paired(values, controls, n=len(self.places))

    def _metrics(self, scores: Floats, is_member: Bools) -> Mapping[str, float]:
        others = np.sort(scores[~is_member])[::-1]
        found = scores[is_member] > others[len(others) // 100]
        return {"member_auc": _auc(scores, is_member), "member_tpr": float(found.mean())}


def _auc(scores: Floats, is_positive: Bools) -> float:
    """A tie counts as a half."""
    others, own = np.sort(scores[~is_positive]), scores[is_positive]
    beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return float(beaten.mean() / 2 / len(others))


def _mean_auc(scores: Floats, values: Ints) -> float:
    scores, values = scores[values >= 0].round(9), values[values >= 0]
    present = [one for one in np.unique(values) if one < scores.shape[1] and (values != one).any()]
    return float(np.mean([_auc(scores[:, one], values == one) for one in present] or np.nan))


def _among_highest(rows: Floats, size: int) -> Floats:
    """1 for the `size` highest of each row. Those who tie for the last places share them."""
    rows = rows.round(9)
    last = np.sort(rows, axis=1)[:, [-size]]
    above, tied = rows > last, rows == last
    places_left = size - above.sum(axis=1, keepdims=True)
    shares: Floats = above + tied * places_left / tied.sum(axis=1, keepdims=True)
    return shares
