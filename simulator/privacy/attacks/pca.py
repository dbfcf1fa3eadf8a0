"""Profile reconstruction by principal component analysis."""

import numpy as np
from numpy.typing import ArrayLike

from simulator.arrays import Floats
from simulator.privacy.attacks.base import Attack, ItemScores
from simulator.privacy.attacks.checks import as_update
from simulator.privacy.attacks.spectrum import principal_axes


def pca_scores(update: ArrayLike) -> Floats:
    """Each item's projection on the principal axis of the touched rows."""
    change = as_update(update)
    rows = change[change.any(axis=1)]
    if len(rows) == 0:
        return np.zeros(len(change))
    scores: Floats = change @ principal_axes(rows - rows.mean(axis=0))[1][:, 0]
    return -scores if np.sign(scores).sum() > 0 else scores


class Pca(Attack):
    name = "pca"

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(pca_scores(update))
