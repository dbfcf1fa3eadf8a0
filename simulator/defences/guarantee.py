"""What clipping and Gaussian noise guarantee. docs/guarantees.md has the proof."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.gaussian import gaussian_epsilon, gaussian_noise_multiplier

Adjacency = Literal["replace", "remove"]

_MARGIN = 1 + 1e-12  # so that rounding cannot put an epsilon above its target


@dataclass(frozen=True)
class UpdateGuarantee:
    """Its unit is the release: one update seen alone, with its own noise.

    Gaussian mechanisms compose exactly: k releases are one, with sqrt(k) times the sensitivity.
    """

    clip: float
    noise: float
    delta: float
    adjacency: Adjacency

    @property
    def sensitivity(self) -> float:
        return self.clip * (2 if self.adjacency == "replace" else 1)

    def epsilon(self, releases: float) -> float:
        shift = self.sensitivity * math.sqrt(releases)
        return gaussian_epsilon(self.noise / shift, self.delta) if shift else 0.0

    def epsilons(self, releases: Floats) -> Floats:
        distinct, places = np.unique(releases, return_inverse=True)
        return np.array([self.epsilon(one) for one in distinct.tolist()])[places]

    def most_auc(self, releases: float, is_empty_zero: bool) -> float:
        """Of any test that tells a profile from an empty one: Phi(shift / noise / sqrt(2))."""
        shift = self.clip * (1 if is_empty_zero else 2) * math.sqrt(releases)
        return (1 + math.erf(shift / self.noise / 2)) / 2

    def noise_for(self, epsilon: float, releases: float) -> float:
        shift = self.sensitivity * math.sqrt(releases)
        return gaussian_noise_multiplier(epsilon, self.delta) * shift * _MARGIN
