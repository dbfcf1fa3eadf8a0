"""Profile reconstruction by principal component analysis.

This is Algorithm 2 of O'Reilly-Morgan et al., "A hybrid decentralised topology for recommendations
with improved privacy". One client moves every row that it touches along its own user factor,
forwards for its items and backwards for its sampled negatives.
"""

import numpy as np
from numpy.typing import ArrayLike

from simulator.common.arrays import Floats
from simulator.privacy.attacks.base import Attack
from simulator.privacy.attacks.prior import posterior_chances, prior_chances, sign_votes, signs
from simulator.privacy.attacks.spectrum import Spectrum, principal_axes, spectrum_of
from simulator.privacy.checks import as_popularity
from simulator.privacy.scoring.questions import ItemScores

_MEMBER_ENERGY = 1e-3  # of the top axis's energy: a weaker axis is hardly another member
_FAINT = 0.05  # of the scores' standard deviation
_LEAST_TRUST, _MOST_TRUST = 0.08, 0.85


def pca_scores(update: ArrayLike, popularity: ArrayLike | None = None) -> Floats:
    """Each item's projection on the principal axis of the non-zero rows, higher if likely rated.

    With `popularity`, a count for each item, it is the chance that a member has the item.
    """
    spectrum = spectrum_of(update)
    scores = _projection(spectrum.update, spectrum)
    if popularity is None:
        return scores
    counts = as_popularity(popularity, len(scores))
    chances = prior_chances(counts)
    if spectrum.reliabilities.any():
        source = scores[None] * signs(scores, sign_votes(counts))
        [if_owner] = posterior_chances(source, spectrum.reliabilities[:1], counts)
        chances += _trust(spectrum) * (if_owner - chances)
    return chances


def _projection(update: Floats, spectrum: Spectrum) -> Floats:
    rows = update[spectrum.changed]
    if len(rows) == 0:
        return np.zeros(len(update))
    varies = (rows != rows[0]).any()
    axes = principal_axes(rows - rows.mean(axis=0))[1] if varies else spectrum.axes
    scores: Floats = update @ axes[:, 0]
    # An eigenvector has no sign. Negatives outnumber rated items, so those are the smaller side of
    # the touched rows, unless there is only one side.
    sides = np.sign(scores)
    if spectrum.noise > 0:  # rows within the noise barely count
        sides = np.tanh(scores / max(spectrum.noise**0.5, _FAINT * scores.std()))
    one_sided = sides.min() >= 0 or sides.max() <= 0
    return scores if (sides.sum() > 0) == one_sided else -scores


def _trust(spectrum: Spectrum) -> float:
    """The chance that the principal axis speaks for a given member.

    It falls as other axes stand out, and as the noise grows under which more members may hide.
    """
    reliabilities = spectrum.reliabilities
    signal = spectrum.energies * reliabilities
    # Rounding errors can be uneven, and then lift a whole flat band above the noise floor.
    if np.median(reliabilities) > 0:
        signal[1:] *= spectrum.energies[1:] > 2 * np.median(spectrum.energies)
    share = 1 / np.sqrt(signal[signal >= _MEMBER_ENERGY * signal[0]] / signal[0]).sum()
    return float(_LEAST_TRUST + (_MOST_TRUST - _LEAST_TRUST) * share**4 * reliabilities[0] ** 1.5)


class Pca(Attack):
    """One profile from the update's principal axis. It uses no prior knowledge."""

    name = "pca"
    metrics = ItemScores.metrics

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(pca_scores(update))


class PcaWithPrior(Attack):
    """The same axis as evidence on top of `popularity`."""

    name = "pca-prior"
    knows = ("popularity",)
    metrics = ItemScores.metrics

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(pca_scores(update, self.knowledge.popularity))
