"""Reads the profiles off the columns that a crafting server has given to its victims."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.privacy.attacks.base import TrackingAttack
from simulator.privacy.attacks.prior import prior_chances
from simulator.privacy.attacks.visitors import visitors_of
from simulator.privacy.behaviours.craft import stage_of
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.questions import VictimScores

_NINTH_DECILE = 1.28  # of a standard Gaussian
_LEAST_NOISE = 0.01  # of the largest entry
_MOST_NOISE = 5.0  # standard deviations


class CraftedColumns(TrackingAttack):
    name = "craft"
    knows = ("popularity",)

    @classmethod
    def why_not(cls, settings: Mapping[str, Any]) -> str | None:
        is_crafting = settings["attacker.behaviour"] == "craft"
        return None if is_crafting else 'attacker.behaviour is not "craft"'

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        self._places = {victim: place for place, victim in enumerate(knowledge.victims.tolist())}
        self._popularity = np.asarray(knowledge.popularity, float)
        # A mark has either sign. With the right one, a column leans this way.
        negatives = knowledge.settings.get("model.negatives", 0)
        self._typical = np.full_like(self._popularity, 1 - negatives)
        if negatives == 1:
            self._typical = self._popularity - self._popularity.mean()
        self._counts: dict[frozenset[int], tuple[int, Floats]] = {}
        """By the other members of a victim's group."""
        self._sums = np.zeros((len(self._places), len(self._popularity)))
        self._sightings = np.zeros(len(self._places), np.int64)

    def observe(self, view: View) -> None:
        if not (visitors := visitors_of(view, self.knowledge)):
            return
        columns, is_marking = stage_of(view.round, self.knowledge)
        victims = columns.keys() & visitors.trainers
        if self.knowledge.design.checks_model and self.knowledge.settings["model.kind"] != "mf":
            self._subtract_counts(view, frozenset(visitors.trainers), victims)
        elif victims and not is_marking:
            update = view.update()
            for victim in victims:
                self._add(victim, update[:, columns[victim]])

    def _subtract_counts(self, view: View, group: frozenset[int], victims: set[int]) -> None:
        counts = view.update()[:, -1] * len(group)
        for victim in victims:
            self._counts[group - {victim}] = victim, counts
        if group in self._counts:
            victim, with_victim = self._counts.pop(group)
            self._add(victim, with_victim - counts)

    def _add(self, victim: int, column: Floats) -> None:
        self._sums[self._places[victim]] += column * np.sign(column @ self._typical)
        self._sightings[self._places[victim]] += 1

    def conclude(self, rng: np.random.Generator) -> VictimScores:
        prior = prior_chances(self._popularity)
        odds = np.log(prior / (1 - prior)) + [_evidence(one, prior) for one in self._sums]
        return VictimScores.of_log_odds(odds, self._sightings.copy())


def _evidence(column: Floats, prior: Floats) -> Floats:
    """The victim's items are lifted alike. In noise, the slope on popularity tells how far."""
    # Among the rarest items, what lies above zero is noise.
    rare, leaning = column[prior <= np.quantile(prior, 0.25)], prior - prior.mean()
    noise = max(np.quantile(rare, 0.9) / _NINTH_DECILE, _LEAST_NOISE * column.max())
    slope = column @ leaning / (leaning @ leaning or 1)
    lift = min(max(slope, column.max() - _MOST_NOISE * noise), column.max())
    if lift <= 0:
        return np.zeros(len(column))
    evidence: Floats = lift * (column - lift / 2) / noise**2
    return evidence
