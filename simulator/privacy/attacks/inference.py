"""Who a victim is, from what the attacks with memory have found of its profile."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.errors import warn
from simulator.privacy.attacks.base import TrackingAttack
from simulator.privacy.attacks.prior import prior_chances
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.guess import Guess
from simulator.privacy.scoring.people import MOST_TARGETS, Attribute, Community

_MOST_EXAMPLES = 3000
_RIDGE = 1.0  # for profiles of length 1


class Inference(TrackingAttack):
    needs = ("link", "pool")
    has_checkpoints = False

    def observe(self, view: View) -> None:
        """The attacks that it needs do that."""

    def infer(self, estimates: Sequence[Floats]) -> Guess:
        """Each estimate counts for a victim by how far it has got from the prior."""
        prior = prior_chances(self.knowledge.popularity)
        weights = np.square(np.array(estimates) - prior).sum(axis=2, keepdims=True) + 1e-9
        return self.of_profiles((weights * estimates).sum(axis=0) / weights.sum(axis=0))

    def of_profiles(self, chances: Floats) -> Guess:
        raise NotImplementedError


class AttributeInference(Inference):
    """A ridge classifier, which learns from the true profiles of the users who are not victims."""

    name = "attribute"
    knows = ("popularity", "graph", "other_profiles", "other_attributes")

    @classmethod
    def why_not(cls, settings: Mapping[str, Any]) -> str | None:
        return None if settings["attacker.attribute"] else "attacker.attribute is not set"

    def of_profiles(self, chances: Floats) -> Attribute:
        values = self.knowledge.other_attributes
        known = np.flatnonzero(values >= 0)[:_MOST_EXAMPLES]
        if len(np.unique(values[known])) < 2:
            warn("`attribute` learns from the users who are not victims. Lower attacker.victims.")
            return Attribute(None, chances)
        examples = _unit_rows(self.knowledge.other_profiles[known].toarray())
        examples -= examples.mean(axis=0)
        labels = np.eye(values.max() + 1)[values[known]]
        gram = examples @ examples.T + _RIDGE * np.eye(len(known))
        weights = examples.T @ np.linalg.solve(gram, labels - labels.mean(axis=0))
        return Attribute(lambda profiles: _unit_rows(profiles) @ weights, chances)


class CommunityDetection(Inference):
    """Each user who is not a victim is a target. Compare Belal et al., arXiv 2306.08929."""

    name = "community"
    knows = ("popularity", "graph", "other_profiles")

    def of_profiles(self, chances: Floats) -> Community:
        knowledge = self.knowledge
        return Community(knowledge.other_profiles[:MOST_TARGETS], chances, knowledge.popularity)


def _unit_rows(profiles: Floats) -> Floats:
    unit: Floats = profiles / np.linalg.norm(profiles, axis=1, keepdims=True).clip(1e-12)
    return unit
