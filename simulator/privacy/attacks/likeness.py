"""Whether two rows of item scores show the same client."""

import math

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.compiled import compiled

_SMOOTHING = 20.0  # added to each item's count


class Traits:
    """What sets a profile apart from a typical one. Their dot product is a correlation."""

    def __init__(self, popularity: Floats) -> None:
        # Sharing a rare item says more than sharing a popular one.
        self._weights = ((popularity + _SMOOTHING) ** -0.5).astype(np.float32)
        typical = popularity * self._weights
        self._typical = (typical / (np.linalg.norm(typical) or 1)).astype(np.float32)

    def of(self, scores: Floats, floor: float) -> Floats:
        """A unit vector for each row of `scores`, made from what lies above `floor`."""
        traits = np.array(scores, np.float32, order="C")
        rows = traits.reshape(math.prod(traits.shape[:-1]), len(self._weights))
        _to_traits(rows, floor, self._weights, self._typical)
        return traits


@compiled
def _to_traits(rows: Floats, floor: float, weights: Floats, typical: Floats) -> None:
    for row in range(len(rows)):
        along = energy = np.float32(0)
        for item in range(len(weights)):
            value = max(rows[row, item] - np.float32(floor), np.float32(0)) * weights[item]
            rows[row, item] = value
            along += value * typical[item]
        for item in range(len(weights)):
            rows[row, item] -= along * typical[item]
            energy += rows[row, item] * rows[row, item]
        length = np.sqrt(energy) + np.float32(1e-12)
        for item in range(len(weights)):
            rows[row, item] /= length
