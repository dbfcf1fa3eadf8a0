"""Every member's profile from one update, by independent component analysis.

Each member adds about one sparse column of item scores times its user factor. While there are
fewer members than factors, the update is therefore a linear mixture that can be undone. Compare
Kariyappa et al., "Cocktail party attack: breaking aggregation-based privacy in federated learning
using independent component analysis".
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simulator.common.arrays import Floats
from simulator.privacy.attacks.base import Attack, Refinement
from simulator.privacy.attacks.prior import (
    posterior_chances,
    prior_chances,
    sign_votes,
    signs,
    unit_scale,
)
from simulator.privacy.attacks.separation import unmixing_matrix
from simulator.privacy.attacks.spectrum import spectrum_of
from simulator.privacy.checks import as_popularity
from simulator.privacy.scoring.guess import Guess
from simulator.privacy.scoring.questions import Profiles

_WEAKEST_AXIS = 3e-5  # of the top axis's energy
_PARALLEL = 0.9  # the cosine from which two sources may be pieces of one member
_JOINING_GAIN = 0.03  # in evenness
_DOMINANT_SHARE = 0.9  # of the energy, from which the top axis may be a lone member


@dataclass(frozen=True)
class _Sources(Profiles):
    reliabilities: Floats = field(kw_only=True)


def unmix_scores(update: ArrayLike, popularity: ArrayLike, seed: int = 0) -> Floats:
    """Guesses x items: a row of item scores for each source found, in no order and with no owner.

    Their number comes from the update's spectrum, and is at least 1. `popularity`, a count for
    each item, only decides each row's sign.
    """
    return _unmix(update, popularity, np.random.default_rng(seed)).scores


def _unmix(update: ArrayLike, popularity: ArrayLike, rng: np.random.Generator) -> _Sources:
    spectrum = spectrum_of(update)
    change, counts = spectrum.update, as_popularity(popularity, len(spectrum.update))
    if not spectrum.energies.any():
        return _Sources(np.zeros((1, len(change))), reliabilities=np.zeros(1))
    energies, reliabilities = spectrum.energies / spectrum.energies[0], spectrum.reliabilities
    rank = max(1, int(((reliabilities > 0) & (energies > _WEAKEST_AXIS)).sum()))
    energies, reliabilities = energies[:rank], reliabilities[:rank]
    white = unit_scale((change @ spectrum.axes[:, :rank]).T)

    # A filter is the row of weights that makes one source out of `white`.
    filters = unmixing_matrix(white.T[spectrum.changed], rng)
    if rank > 1:
        directions = np.linalg.inv(filters).T * np.sqrt(energies)
        # Noisy axes are shrunk, as in a Wiener filter.
        filters = _rejoined(filters * reliabilities, directions, white, counts)
        if len(filters) > 1 and 1 / energies.sum() >= _DOMINANT_SHARE:
            filters = np.vstack([filters, np.eye(1, rank)])
    filters = filters / np.linalg.norm(filters, axis=1, keepdims=True)
    sources = filters @ white
    return _Sources(
        sources * signs(sources, sign_votes(counts))[:, None],
        reliabilities=filters**2 @ reliabilities,
    )


class _Candidate(NamedTuple):
    filter: Floats
    evenness: float


def _rejoined(filters: Floats, directions: Floats, white: Floats, popularity: Floats) -> Floats:
    """Put back together the members that came out in pieces.

    A user factor drifts during training, so one member spans several axes, and the analysis cuts it
    into sources with nearly parallel `directions` in factor space. But members of like taste are
    nearly parallel too. So the closest sources are summed, pair by pair, and a sum replaces its
    parts only if it looks more like one profile than they do.
    """

    votes = sign_votes(popularity)

    def candidate(weights: Floats) -> _Candidate:
        source = weights @ white
        return _Candidate(weights, _evenness(source * signs(source, votes)))

    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    sums, axes = list(filters * lengths), list(directions / lengths)
    best = [[candidate(weights)] for weights in sums]
    while len(sums) > 1:
        cosines = np.triu(np.inner(axes, axes), k=1)
        first, second = divmod(int(np.abs(cosines).argmax()), len(sums))
        if abs(cosines[first, second]) < _PARALLEL:
            break
        pair = np.array([sums[first], sums.pop(second)])
        pair_axes = np.array([axes[first], axes.pop(second)])
        axis = (np.square(pair).sum(axis=1) * [1, np.sign(cosines[first, second])]) @ pair_axes
        axes[first] = axis / np.linalg.norm(axis)
        sums[first] = (pair_axes @ axes[first]) @ pair
        whole, parts = candidate(sums[first]), best[first] + best.pop(second)
        energies = [part.filter @ part.filter for part in parts]
        to_beat = np.average([part.evenness for part in parts], weights=energies) + _JOINING_GAIN
        best[first] = [whole] if whole.evenness > to_beat else parts
    return np.array([part.filter for parts in best for part in parts])


def _evenness(source: Floats) -> float:
    """1 if the positive values are all equal, as one member's nearly are, and else less."""
    positive = source.clip(0)
    squares = np.square(positive)
    return float((squares @ positive) ** 2 / ((squares.sum() * (squares @ squares)) or 1))


class Unmix(Attack):
    """Several profiles without owners. It uses `popularity`, only for the sign of each."""

    name = "unmix"
    knows = ("popularity",)
    metrics = Profiles.metrics

    def guess(self, update: Floats, rng: np.random.Generator) -> Profiles:
        return _unmix(update, self.knowledge.popularity, rng)


class UnmixWithPrior(Refinement):
    """Each of those as evidence on top of `popularity`, which serves the members left over."""

    name = "unmix-prior"
    knows = ("popularity",)
    metrics = Profiles.metrics
    basis = Unmix

    def refine(self, guess: Guess) -> Profiles:
        assert isinstance(guess, _Sources)
        popularity = self.knowledge.popularity
        chances = posterior_chances(guess.scores, guess.reliabilities, popularity)
        return Profiles(chances, fallback=prior_chances(popularity))
