"""The attack that uses only which rows were touched."""

import numpy as np

from simulator.arrays import Floats
from simulator.privacy.attacks.base import Attack, ItemScores


class Touched(Attack):
    name = "touched"

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(update.any(axis=1).astype(np.float64))
