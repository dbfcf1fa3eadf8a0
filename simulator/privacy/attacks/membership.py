"""Membership inference by linear regression."""

import numpy as np

from simulator.arrays import Floats
from simulator.config import Config
from simulator.privacy.attacks.base import Attack, ClientScores, Knowledge


class Membership(Attack):
    name = "membership"

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        known = knowledge.known_profiles
        sizes = known.sum(axis=1)
        gram = (known @ known.T).toarray() - np.outer(sizes, sizes) / known.shape[1]
        self._inverse = np.linalg.inv(gram + 10 * np.eye(len(gram)))

    def guess(self, update: Floats, rng: np.random.Generator) -> ClientScores:
        sums = self.knowledge.known_profiles @ (update - update.mean(axis=0))
        return ClientScores(np.linalg.norm(self._inverse @ sums, axis=1))
