"""The baseline of every reconstruction attack."""

import numpy as np

from simulator.arrays import Floats
from simulator.privacy.attacks.base import Attack, ItemScores


class Popularity(Attack):
    """Guesses the most popular items. It uses `popularity` and ignores the update."""

    name = "popularity"
    metrics = ("r_precision",)

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(self.knowledge.popularity)
