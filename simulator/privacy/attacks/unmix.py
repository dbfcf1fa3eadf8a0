"""Every member's profile from one update, by independent component analysis."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from simulator.arrays import Floats
from simulator.privacy.attacks.base import Attack, Profiles
from simulator.privacy.attacks.checks import as_popularity, as_update
from simulator.privacy.attacks.spectrum import principal_axes


def unmix_scores(update: ArrayLike, popularity: ArrayLike, rng: np.random.Generator) -> Floats:
    from sklearn.decomposition import fastica

    change = as_update(update)
    counts = as_popularity(popularity, len(change))
    touched = change.any(axis=1)
    energies, axes = principal_axes(change)
    rank = int((energies > 1e-3 * energies[0]).sum())
    if rank == 0:
        return np.zeros((1, len(change)))
    white = change @ axes[:, :rank] * np.sqrt(touched.sum() / energies[:rank])
    with warnings.catch_warnings(action="ignore"):
        start = rng.standard_normal((rank, rank))
        rotation = fastica(white[touched], whiten=False, w_init=start, max_iter=40)[1]
    sources: Floats = rotation @ white.T
    rare = counts <= np.median(counts)
    return np.where(sources[:, rare].sum(axis=1, keepdims=True) > 0, -sources, sources)


class Unmix(Attack):
    name = "unmix"

    def guess(self, update: Floats, rng: np.random.Generator) -> Profiles:
        return Profiles(unmix_scores(update, self.knowledge.popularity, rng))
