"""The built-in questions: which items a client has, who took part, and what depends on whom."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.sparse import vstack

from simulator.common.arrays import Floats, Ints
from simulator.common.errors import warn
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.scoring.dependence import distance_correlation
from simulator.privacy.scoring.guess import Guess, Score, checked, paired
from simulator.privacy.scoring.metrics import (
    best_match,
    membership_metrics,
    r_precisions,
    ranks,
    reconstruction_metrics,
)
from simulator.privacy.scoring.truth import Trial, Truth


class Reconstruction(Guess):
    """Rankings of the items. A profile of c items is looked for among the top c."""

    question = "reconstruction"
    metrics: ClassVar = {"r_precision": "R-precision", "success_rate": "success rate"}


@dataclass(frozen=True)
class ItemScores(Reconstruction):
    """One ranking of the items, scored against each member."""

    target = "updates"
    scores: Floats
    """A number for each item, higher for those more likely to be in a member's profile."""

    def evaluate(self, trial: Trial) -> list[Score]:
        return _of_rankings(checked(self.scores, len(trial.item_shuffle))[None], trial)


@dataclass(frozen=True)
class Profiles(Reconstruction):
    """Rankings without owners, scored by their best one-to-one match to the members."""

    target = "updates"
    scores: Floats
    """Guesses x items, each row as in `ItemScores`."""
    fallback: Floats | None = None
    """The ranking for members who are left without a guess. Without it they score as by chance."""

    def evaluate(self, trial: Trial) -> list[Score]:
        items = len(trial.item_shuffle)
        rankings = checked(self.scores, "guesses", items)
        fallback = np.zeros(items) if self.fallback is None else checked(self.fallback, items)
        return [
            score._replace(attribution="unattributed", components=float(len(rankings)))
            for score in _of_rankings(np.vstack([rankings, fallback]), trial)
        ]


@dataclass(frozen=True)
class VictimScores(Reconstruction):
    """A ranking for each followed victim, scored against that victim alone."""

    target = "clients"
    scores: Floats
    """Victims x items, in the order of `Knowledge.victims`, each row as in `ItemScores`."""
    sightings: Ints | None = None
    """For each victim, the number of views that the attack drew on."""
    chances: Floats | None = None
    """Victims x items: the chance that each has the item. `attribute` and `community` use them."""

    @classmethod
    def of_log_odds(cls, odds: Floats, sightings: Ints) -> "VictimScores":
        return cls(odds, sightings, (1 + np.tanh(odds / 2)) / 2)

    @classmethod
    def baseline(cls, knowledge: Knowledge) -> "VictimScores":
        victims = len(knowledge.victims)
        return VictimScores(np.tile(knowledge.popularity, (victims, 1)), np.zeros(victims, int))

    def evaluate(self, trial: Trial) -> list[Score]:
        rankings = checked(self.scores, len(trial.victims), len(trial.item_shuffle))
        if self.sightings is not None:
            checked(self.sightings, len(rankings))
        scores = []
        for ranking, own in zip(rankings, trial.victims, strict=True):
            victim = int(own.members.clients[0])
            own = replace(own, were_profiles_given=trial.were_profiles_given)
            scores += [one._replace(victim=victim) for one in _of_rankings(ranking[None], own)]
        return scores


@dataclass(frozen=True)
class ClientScores(Guess):
    """Who trained an update. It is not scored if every candidate did."""

    question = "membership"
    metrics: ClassVar = {"auc": "AUC", "precision": "precision", "tpr_at_1pct_fpr": "TPR at 1% FPR"}
    target = "updates"
    scores: Floats
    """A number for each row of `Knowledge.known_profiles`, higher for likelier members."""

    def evaluate(self, trial: Trial) -> list[Score]:
        members, outsiders = trial.member_places, trial.outsider_places
        shuffle = trial.client_shuffle
        places = ranks(checked(self.scores, len(shuffle)), shuffle)
        if len(outsiders) == 0:
            return []
        # For the control the members move to random places, and the outsiders keep their order.
        # Members left on top would put it below chance, and dropping them would change chance.
        hidden = shuffle.copy()
        hidden[outsiders[np.argsort(places[outsiders])]] = np.sort(shuffle[outsiders])
        strangers, others = np.split(hidden[np.concatenate([outsiders, members])], [len(members)])
        values = membership_metrics(places[members], places[outsiders])
        return paired(values, membership_metrics(strangers, others))


@dataclass(frozen=True)
class ItemVectors(Guess):
    """A vector for each item, scored by its dependence on each member's profile."""

    question = "dependence"
    metrics: ClassVar = {"dcor": "distance correlation", "dcor_unbiased": "bias-corrected dCor²"}
    leading = "dcor_unbiased"
    target = "updates"
    vectors: Floats
    """Items x any number of columns."""

    def evaluate(self, trial: Trial) -> list[Score]:
        vectors = checked(self.vectors, len(trial.item_shuffle), "columns")
        members, strangers = trial.sides()
        count = len(members.clients)
        if not (count and len(strangers.clients)):
            return _unscored(trial)
        both = distance_correlation(
            vectors, vstack([members.profiles, strangers.profiles]), np.float32
        )
        return [
            Score(metric, float(values[:count].mean()), float(values[count:].mean()))
            for metric, values in both._asdict().items()
        ]


def _of_rankings(rankings: Floats, trial: Trial) -> list[Score]:
    """Each ranking but the last goes to one profile, and the last to all that remain."""
    places = ranks(rankings, trial.item_shuffle)

    def metrics(truth: Truth) -> dict[str, float]:
        if not len(truth.clients):
            return {}
        given = truth.known if trial.were_profiles_given else None
        precisions = r_precisions(places, truth.profiles, given)
        return reconstruction_metrics(best_match(precisions[:-1], precisions[-1]))

    members, strangers = trial.sides()
    return paired(metrics(members), metrics(strangers)) or _unscored(trial)


def _unscored(trial: Trial) -> list[Score]:
    if trial.were_profiles_given:
        warn(
            "An attack that knows known_profiles gets no credit for the items in them. Profiles "
            "that it was given whole are not scored: lower attacker.known_fraction."
        )
    return []
