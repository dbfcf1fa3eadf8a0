"""Adds up the updates that hold a victim's training, and reads its profile off the sums."""

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.learning.factors import ItemFactors
from simulator.privacy.attacks.base import TrackingAttack
from simulator.privacy.attacks.pool.merges import Averages, Merges, MostTrained
from simulator.privacy.attacks.pool.sums import MixedSum, OwnSum, TypicalSum
from simulator.privacy.attacks.prior import prior_chances
from simulator.privacy.attacks.visitors import visitors_of
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.questions import VictimScores

_MERGES: dict[str | None, type[Merges]] = {"average": Averages, "most-trained": MostTrained}
_UNTOUCHED = 0.05  # the share of rows: a merge with an unseen model would have moved them too
_SUREST = 1e-9


class Pool(TrackingAttack):
    """Strongest against noise, partial sharing, merges and large secure groups.

    Each victim has two sums: of the updates that are its alone, and of those that hold others too.
    Without a server, its merges are first undone. What is left counts as its own if the attacker
    reads every link and there are no retries, or if the token was seen on both sides of the victim
    and some rows are unchanged.

    The constants of this package were tuned on seeds from 100, on MovieLens-100K and FilmTrust.
    """

    name = "pool"
    knows = ("popularity",)

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        self._victims, settings = frozenset(knowledge.victims.tolist()), knowledge.settings
        self._popularity = np.asarray(knowledge.popularity, float)
        self._own: dict[int, OwnSum] = {}
        self._mixed: dict[int, MixedSum] = {}
        self._typical = {victim: TypicalSum(self._popularity) for victim in self._victims}
        merges = _MERGES.get(knowledge.design.merge)
        self._merges = {victim: merges() for victim in self._victims} if merges else {}
        self._has_seen_a_model = False
        self._sees_every_merge = (
            "eavesdropper" in settings.get("attacker.position", ())
            and settings.get("attacker.fraction") == 1
            and not settings.get("network.retries")
        )

    def observe(self, view: View) -> None:
        if view.model is None:
            return
        if self._merges:
            self._undo_merges(view, view.model)
            return
        visitors = visitors_of(view, self.knowledge)
        if visitors and (victims := self._victims.intersection(visitors.trainers)):
            assert view.earlier is not None
            assert view.earlier.model is not None
            update, start = view.update(), view.earlier.model.dense()[: view.items]
            for victim in victims:
                self._typical[victim].add(update, start, visitors.size)
                self._add(victim, update, is_own=visitors.size == 1)

    def conclude(self, rng: np.random.Generator) -> VictimScores:
        from scipy.special import logit

        popularity = self._popularity
        has_more_negatives = (self.knowledge.settings.get("model.negatives") or 0) > 1
        scores, sightings = [], []
        for victim in self.knowledge.victims.tolist():
            own, mixed = self._own.get(victim), self._mixed.get(victim)
            chances = mixed.chances() if mixed else prior_chances(popularity)
            evidence = self._typical[victim].evidence()
            if own:
                evidence += own.evidence(popularity, has_more_negatives)
            scores.append(logit(chances.clip(None, 1 - _SUREST)) + evidence)
            sightings.append(sum(one.count for one in (own, mixed) if one))
        return VictimScores.of_log_odds(np.array(scores), np.array(sightings))

    def _undo_merges(self, view: View, model: ItemFactors) -> None:
        if not self._has_seen_a_model and view.is_own_model and view.round == 1:
            for merges in self._merges.values():
                merges.begin(model.dense()[: view.items])
        self._has_seen_a_model = True
        if view.sender in self._merges:
            update = self._merges[view.sender].left(view, model.dense()[: view.items])
            if update is not None:
                self._add(view.sender, update, self._sees_every_merge or self._is_own(view, update))
        if view.receiver in self._merges and view.delivered:
            self._merges[view.receiver].arrived(view, model.dense()[: view.items])

    def _is_own(self, view: View, update: Floats) -> bool:
        """Whether the token was seen on both sides of its sender, and no merge was missed."""
        visitors = visitors_of(view, self.knowledge)
        is_one_visit = visitors is not None and visitors.size == 1
        return is_one_visit and bool(np.mean(~update.any(axis=1)) >= _UNTOUCHED)

    def _add(self, victim: int, update: Floats, is_own: bool) -> None:
        if not 0 < np.vdot(update, update) < np.inf:
            return
        if is_own:
            if victim not in self._own:
                self._own[victim] = OwnSum(update.shape)
            self._own[victim].add(update)
        else:
            if victim not in self._mixed:
                self._mixed[victim] = MixedSum(update.shape, self._popularity)
            self._mixed[victim].add(update)
