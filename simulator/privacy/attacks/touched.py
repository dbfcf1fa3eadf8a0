"""The attack that uses only which rows were touched, and not in which direction."""

import numpy as np
from numpy.typing import ArrayLike

from simulator.common.arrays import Floats
from simulator.privacy.attacks.base import Attack
from simulator.privacy.attacks.prior import prior_chances
from simulator.privacy.attacks.spectrum import Spectrum, spectrum_of
from simulator.privacy.checks import as_popularity
from simulator.privacy.scoring.questions import ItemScores

_FITTING_STEPS = 15
_CLEAN_GAIN = 1e9  # finite, so that popularity still orders the untouched rows
_HALF_VISIBLE = 8.0  # the gain at which half of the rated rows are taken to stand out


def touched_scores(update: ArrayLike, popularity: ArrayLike | None = None) -> Floats:
    """The chance that training touched each row: 0 or 1 in a clean update, else by its energy.

    With `popularity`, a count for each item, it is the chance that a member has the item.
    """
    chances, gain = _fit_energies(spectrum_of(update))
    if popularity is None:
        return chances
    prior = prior_chances(as_popularity(popularity, len(chances)))
    # A rated item is always touched, and any other at about the overall rate. But under noise a
    # weak touch looks like none, and then the row says nothing.
    rate = float(chances.mean())
    visible = 1 / (1 + _HALF_VISIBLE / gain)
    odds = prior / (1 - prior) * (visible * chances / (rate or 1) + 1 - visible)
    posterior: Floats = odds / (1 + odds)
    return posterior


def _fit_energies(spectrum: Spectrum) -> tuple[Floats, float]:
    """Fit the rows as a mixture of noise alone and of a variance that is larger by some gain.

    Returns each row's chance of being the latter, and that gain.
    """
    from scipy.special import expit, logit

    update = spectrum.update
    chances, gain = spectrum.changed.astype(np.float64), _CLEAN_GAIN
    if spectrum.noise == 0 or not spectrum.reliabilities.any():
        return chances, gain
    factors = update.shape[1]
    energies = np.square(update[spectrum.changed]).mean(axis=1) / spectrum.noise
    touched = (energies >= np.median(energies)).astype(np.float64)
    for _ in range(_FITTING_STEPS):
        gain = max(1.0, float(energies @ touched / touched.sum()))
        rate = np.clip(touched.mean(), 1e-6, 1 - 1e-6)
        touched = expit(logit(rate) + factors / 2 * (energies * (1 - 1 / gain) - np.log(gain)))
    chances[spectrum.changed] = touched
    return chances, gain


class Touched(Attack):
    """Guesses the items whose rows were touched. It uses no prior knowledge."""

    name = "touched"
    metrics = ItemScores.metrics

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(touched_scores(update))


class TouchedWithPrior(Attack):
    """Guesses the popular ones among the touched items. It uses `popularity`."""

    name = "touched-prior"
    knows = ("popularity",)
    metrics = ItemScores.metrics

    def guess(self, update: Floats, rng: np.random.Generator) -> ItemScores:
        return ItemScores(touched_scores(update, self.knowledge.popularity))
