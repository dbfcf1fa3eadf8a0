"""Membership inference by linear regression: which known profiles explain the update?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array

from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.privacy.attacks.base import Attack
from simulator.privacy.attacks.spectrum import Spectrum, spectrum_of
from simulator.privacy.checks import as_profile_rows
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.scoring.questions import ClientScores

_LARGEST_INVERSE = 4000  # rows of the dense matrix that is inverted: 128 MB
_PROBE_BATCHES, _PROBES = 8, 64  # standard errors within about 3%
_WEAKEST_AXIS = 1e-3  # share of the top energy, below which whitening stops amplifying
_BAND_WEIGHT = 0.1  # the noise band still holds a little of each member


def membership_scores(update: ArrayLike, known_profiles: Any, *, whiten: bool = False) -> Floats:
    """A score for each 0/1 row of `known_profiles` (candidates x items), higher for members.

    The update's columns are ridge-regressed on the profiles and a constant. A candidate's score is
    the length of its coefficients over their standard error. With `whiten`, every direction of
    the update above its noise counts the same, so that a few heavy members cannot hide the rest.
    """
    spectrum = spectrum_of(update)
    regression = _Regression(as_profile_rows(known_profiles, len(spectrum.update)))
    return regression.scores(_whitened(spectrum) if whiten else spectrum.update)


def _whitened(spectrum: Spectrum) -> Floats:
    update = spectrum.update
    if not spectrum.energies.any():
        return update
    energies = spectrum.energies + _WEAKEST_AXIS * spectrum.energies[0]
    weights: Floats = np.sqrt((spectrum.reliabilities + _BAND_WEIGHT) / energies)
    return update @ (spectrum.axes * weights)


class _Regression:
    """Ridge regression on fixed profiles, with the items as samples, factorised once.

    It inverts the Gram matrix of the candidates or of the items, whichever is smaller. Where both
    are too large, only the most common items are decorrelated, and the others just rescaled.
    """

    def __init__(self, known: csr_array, precision: DTypeLike = np.float64) -> None:
        self._known = known
        candidates, items = known.shape
        sizes = known.sum(axis=1)
        ridge = max(1.0, known.nnz / max(1, candidates) / 2)
        self._by_candidate = candidates <= min(items, _LARGEST_INVERSE)
        # The constant is fitted by centring each profile, which is done on the Gram matrix.
        if self._by_candidate:
            gram = (known @ known.T).toarray() - np.outer(sizes, sizes / items)
            self._inverse = _inverse(gram, ridge)
            variances = self._inverse.diagonal() - ridge * np.square(self._inverse).sum(axis=1)
        else:
            counts = known.sum(axis=0)
            self._common = np.argsort(-counts, kind="stable")[:_LARGEST_INVERSE]
            shift = sizes @ known / items - sizes @ sizes / items**2 / 2
            self._diagonal = counts - 2 * shift + ridge
            columns = known[:, self._common]
            gram = (columns.T @ columns).toarray()
            gram -= shift[self._common]
            gram -= shift[self._common, None]
            self._inverse = _inverse(gram, ridge)
            variances = self._probed_variances()
        # An empty or a full profile explains nothing that the constant does not.
        self._errors = np.sqrt(np.where((sizes > 0) & (sizes < items), variances, np.inf))
        self._known, self._inverse = known.astype(precision), self._inverse.astype(precision)

    def scores(self, update: Floats) -> Floats:
        scores: Floats = np.linalg.norm(self._coefficients(update), axis=1) / self._errors
        return scores

    def _coefficients(self, update: Floats) -> Any:
        centred = update - update.mean(axis=0)
        if self._by_candidate:
            return self._inverse @ (self._known @ centred)
        weights = centred / self._diagonal[:, None]
        weights[self._common] = self._inverse @ centred[self._common]
        return self._known @ (weights - weights.mean(axis=0))

    def _probed_variances(self) -> Any:
        """The coefficients' variances, measured on fixed noise: the formula is too dear here."""
        rng = np.random.default_rng(0)
        shape = (self._known.shape[1], _PROBES)
        batches = (self._coefficients(rng.standard_normal(shape)) for _ in range(_PROBE_BATCHES))
        return sum(np.square(batch).mean(axis=1) for batch in batches) / _PROBE_BATCHES


def _inverse(gram: Floats, ridge: float) -> Floats:
    gram[np.diag_indices_from(gram)] += ridge
    inverse: Floats = np.linalg.inv(gram)
    return inverse


class Membership(Attack):
    """Who contributed, by `membership_scores`. It uses `known_profiles`."""

    name = "membership"
    knows = ("known_profiles",)
    metrics = ClientScores.metrics

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        self._regression = _Regression(knowledge.known_profiles, np.float32)

    def guess(self, update: Floats, rng: np.random.Generator) -> ClientScores:
        return ClientScores(self._regression.scores(update))


class WhitenedMembership(Membership):
    """The same on the whitened update, which holds up in long walks. It uses `known_profiles`."""

    name = "membership-whitened"
    knows = ("known_profiles",)

    def guess(self, update: Floats, rng: np.random.Generator) -> ClientScores:
        return super().guess(_whitened(spectrum_of(update)).astype(np.float32), rng)
