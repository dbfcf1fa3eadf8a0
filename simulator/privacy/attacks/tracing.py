"""Membership with memory: was this known profile trained on at any time in the run?

The attacker trains a shadow client on each known profile, and looks for the shadow's update in what
it sees. It does not know which clients are the `data.non_members`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.common.randomness import Streams
from simulator.learning.factors import ItemFactors
from simulator.learning.plain import learner_for
from simulator.network.message import SERVER
from simulator.privacy.attacks.base import TrackingAttack
from simulator.privacy.attacks.visitors import visitors_of
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.people import Members

_MOST_JUDGED = 1000
_LEAST_SPREAD = 1e-9
_CLEAR = 3.0  # standard deviations


class Tracing(TrackingAttack):
    knows = ("known_profiles",)
    has_checkpoints = False

    @classmethod
    def why_not(cls, settings: Mapping[str, Any]) -> str | None:
        return None if settings["data.non_members"] else "data.non_members is 0"

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        assert knowledge.model is not None
        order = np.random.default_rng(0).permutation(len(knowledge.candidates))
        self._places = order[:_MOST_JUDGED]
        self._shadow_of = {
            one: k for k, one in enumerate(knowledge.candidates[self._places].tolist())
        }
        known = knowledge.known_profiles[self._places].astype(np.float32)
        self._shadows = learner_for(knowledge.model, known, Streams(0), "uniform")
        self._filters = _ridge_filters(known.toarray())
        self._matches, self._energies = np.zeros((2, len(self._places)))
        self._totals = np.zeros((len(self._places), knowledge.model.layout.width))

    def conclude(self, rng: np.random.Generator) -> Members:
        """For noise, a score is a standard Gaussian."""
        return Members(self._places, self._matches / np.sqrt(self._energies.clip(1e-300)))

    def _match(
        self, shadows: list[int], start: Mapping[int, ItemFactors], seen: Floats, members: int
    ) -> None:
        """`seen` is a change that may hold an update of each of these, made on its `start`."""
        clip = self.knowledge.settings.get("defence.clip")
        # An update of zeros speaks against its client.
        spread = max(float(np.sqrt(np.square(seen, dtype=np.float64).mean())), _LEAST_SPREAD)
        for shadow, found in zip(shadows, self._filters[shadows] @ seen / spread, strict=True):
            model = start[shadow]
            rows, changes = self._shadows.train(shadow, model).changes_from(model)
            scale = min(1, clip / (np.linalg.norm(changes) or 1)) if clip else 1
            is_item = rows < len(seen)
            expected = (
                self._filters[shadow, rows[is_item]] @ changes[is_item] * (scale / members / spread)
            )
            self._matches[shadow] += found @ expected
            self._totals[shadow] += found * np.linalg.norm(expected)
            self._energies[shadow] += expected @ expected


class MembershipByName(Tracing):
    """In every update that a client is known to have had a part in."""

    name = "membership-memory"

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        self._sent: dict[int, ItemFactors] = {}
        """What each member of a secure group got, which a crafting server chooses."""

    def conclude(self, rng: np.random.Generator) -> Members:
        """A client's private state starts at random, so its update may point anywhere."""
        along, model = super().conclude(rng), self.knowledge.model
        if model is None or model.private(rng) is None:
            return along
        width = self._totals.shape[1]
        squares = np.square(self._totals).sum(axis=1) / self._energies.clip(1e-300)
        excess = (squares - width) / (2 * width) ** 0.5 - _CLEAR
        return Members(self._places, along.scores + excess.clip(0))

    def observe(self, view: View) -> None:
        if view.model and view.sender == SERVER and view.receiver in self._shadow_of:
            self._sent[self._shadow_of[view.receiver]] = view.model
        visitors = visitors_of(view, self.knowledge)
        trainers = visitors.trainers if visitors else (view.sender,) * view.is_own_model
        shadows = [self._shadow_of[one] for one in trainers if one in self._shadow_of]
        if shadows and view.earlier and view.earlier.model:
            start = dict.fromkeys(shadows, view.earlier.model) | (self._sent if view.group else {})
            self._match(shadows, start, view.update(), len(view.group or [1]))


class MembershipInModels(Tracing):
    """In the server's models alone, which every client gets: in all that each has learnt so far."""

    name = "membership-public"

    @classmethod
    def why_not(cls, settings: Mapping[str, Any]) -> str | None:
        has_server = "protocol.server_lr" in settings
        return super().why_not(settings) if has_server else "there is no server"

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        self._first: ItemFactors | None = None
        self._round = 0

    def observe(self, view: View) -> None:
        if view.sender != SERVER or view.kind == "group sum" or view.model is None:
            return
        # A round's model is published when the round before it ends.
        if (round_ := view.round + (view.kind == "published")) <= self._round:
            return
        self._first = self._first or (view.earlier or view).model
        self._round, shadows = round_, list(range(len(self._places)))
        assert self._first is not None
        learnt = (view.model.dense() - self._first.dense())[: view.items]
        self._match(shadows, dict.fromkeys(shadows, view.model), learnt, 1)


def _ridge_filters(profiles: Floats) -> Floats:
    """Rows of length 1, each of which picks its own profile out of a sum and cancels the others."""
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    ridge = max(1.0, float(profiles.sum(axis=1).mean()))
    filters = np.linalg.solve(centred @ centred.T + ridge * np.eye(len(centred)), centred)
    filters /= np.linalg.norm(filters, axis=1, keepdims=True).clip(1e-12)
    return filters.astype(np.float32)
