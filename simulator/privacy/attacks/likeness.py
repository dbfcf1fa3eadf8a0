"""Whether two rows of item scores show the same client."""

import numpy as np

from simulator.common.arrays import Floats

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
        traits: Floats = np.maximum(scores, floor)
        traits -= floor
        traits *= self._weights
        traits -= (traits @ self._typical)[..., None] * self._typical
        traits /= np.sqrt(np.einsum("...i,...i->...", traits, traits))[..., None] + 1e-12
        return traits
