"""Sums of updates, and the direction in them along which one client's items stand out.

A client adds nearly the same column of item scores, times nearly the same user factor, whenever it
trains. So its part of a sum grows with the number of updates, and the rest with the root of that.
"""

from typing import NamedTuple

import numpy as np

from simulator.common.arrays import Floats
from simulator.privacy.attacks.likeness import Traits
from simulator.privacy.attacks.pool.mixture import fit_profile
from simulator.privacy.attacks.prior import prior_chances
from simulator.privacy.attacks.spectrum import eigen

_SOFTNESS = 0.3  # of the typical row's length: shorter rows are not scaled up in full
_CLEAR_MAJORITY = 3.0  # standard deviations
_OWN_WEIGHT = 0.7  # of the fitted evidence, since the fit is made on the same scores
_HALF_CONVINCING = 10.0  # the gain in log likelihood that earns half of that weight

_PARTS = 6  # updates are dealt to them in turn
_FIRST_READING = 4  # updates
_ROW_FLOOR = 1.0  # of the mean row's energy, added to each row's
_STARTS = 8
_PURSUIT_STEPS = 6
_FAR_OUT = 2.0  # standard deviations
_MIXED_WEIGHT = 0.3  # of the fitted evidence, since other members leak into the scores
_OTHER_SOURCE = 0.5  # the correlation below which two directions show different clients
_CONTRAST_FLOOR = 10.0
_EVENNESS_POWER = 3
_EVEN = 0.6
# Log odds that the best source is the client's: a constant, and the slopes for the agreement of
# the two halves, the log of its lead over the next source, and its evenness below `_EVEN`.
_TRUST, _BY_AGREEMENT, _BY_LEAD, _BY_UNEVENNESS = -5.0, 7.0, 1.0, -15.0


class _Reading(NamedTuple):
    trust: float
    """The chance that the source which was found is the client's."""
    chances: Floats
    """That the owner of that source has each item."""


class OwnSum:
    """Updates that hold the client's training alone, though noisy, rounded or partly shared."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = 0
        self._total = np.zeros(shape, np.float32)

    def add(self, update: Floats) -> None:
        energies = _row_energies(update)
        typical = energies.sum() / np.count_nonzero(energies)
        # Rows count alike, since an item that the model already predicts well moves little.
        self._total += update / np.sqrt(energies + _SOFTNESS**2 * typical)[:, None]
        self.count += 1

    def evidence(self, popularity: Floats, has_more_negatives: bool) -> Floats:
        """What to add to each item's log odds. It is near 0 if the sum looks like noise."""
        rows = self._total.astype(np.float64)
        energies, axes = np.linalg.eigh(rows.T @ rows)
        noise = float(np.median(energies[:-1])) / len(rows) if len(energies) > 1 else None
        scores = rows @ axes[:, -1]
        sides = _likely_signs(scores, popularity, has_more_negatives)
        fits = (fit_profile(side * scores, popularity, noise) for side in sides)
        fit = max(fits, key=lambda fit: fit.gain)
        gain = max(fit.gain, 0)
        return _OWN_WEIGHT * gain / (gain + _HALF_CONVINCING) * fit.evidence


class TypicalSum:
    """Updates read along the direction of the typical user, which the model gives away.

    That is near most clients' own, and need not be found in the noise. So it yields a little
    evidence on each item where no profile stands out.
    """

    def __init__(self, popularity: Floats) -> None:
        self._prior = prior_chances(popularity)
        self._leaning = (self._prior - self._prior.mean()).astype(np.float32)
        self._scores = np.zeros(len(popularity))
        self._count = self._members = 0

    def add(self, update: Floats, model: Floats, members: int) -> None:
        scores = update @ (self._leaning @ model)
        self._scores += scores / (np.linalg.norm(scores) or 1) / members**0.5
        self._count, self._members = self._count + 1, self._members + members

    def evidence(self) -> Floats:
        """Every member lifts its own items alike, so the slope on popularity tells by how much."""
        slope = self._scores @ self._leaning / (self._leaning @ self._leaning or 1)
        rest = self._scores - self._scores.mean() - slope * self._leaning
        if slope <= 0 or not rest.any():
            return np.zeros(len(rest))
        lift = slope * self._count / self._members
        evidence: Floats = lift * (rest - lift * (0.5 - self._prior)) / rest.var()
        return evidence


class MixedSum:
    """Updates that hold others' training too. Only what is in every part of them has recurred.

    The sum is also read whenever it has doubled, and those readings are kept: late in training a
    client's items move little, so later updates can drown what the first ones showed.
    """

    def __init__(self, shape: tuple[int, ...], popularity: Floats) -> None:
        self.count, self._popularity = 0, popularity
        self._parts = np.zeros((_PARTS, *shape), np.float32)
        self._energies = np.zeros(shape[0])
        self._covariance = np.zeros((shape[1], shape[1]))
        self._readings: list[_Reading] = []
        self._next_reading = _FIRST_READING
        self._latest: _Reading | None = None

    def add(self, update: Floats) -> None:
        if self.count == self._next_reading:
            self._readings.append(self._latest or self._read())
            self._next_reading *= 2
        scaled = update / np.sqrt(np.square(update).mean())
        self._parts[self.count % _PARTS] += scaled
        self._energies += _row_energies(scaled)
        self._covariance += scaled.T @ scaled
        self.count, self._latest = self.count + 1, None

    def chances(self) -> Floats:
        """That the client has each item. They are the prior's unless one source clearly recurs."""
        prior = prior_chances(self._popularity)
        if self.count < 2:
            return prior
        self._latest = self._latest or self._read()
        readings = [*self._readings, self._latest]
        trusts = np.array([reading.trust for reading in readings])
        found = np.average([reading.chances for reading in readings], axis=0, weights=trusts)
        chances: Floats = trusts.max() * found + (1 - trusts.max()) * prior
        return chances

    def _read(self) -> _Reading:
        from scipy.special import expit

        parts = self._whitened()
        halves = np.array([parts[0::2].sum(axis=0), parts[1::2].sum(axis=0)])
        directions, excess = _pursue(*halves)
        updates = np.bincount(np.arange(self.count) % _PARTS)
        evenness = _evenness(
            parts @ directions.T / updates.astype(np.float32)[:, None, None], excess
        )
        contrasts = (excess * excess * excess).sum(axis=1) * evenness**_EVENNESS_POWER
        sources, best = halves @ directions.T, int(contrasts.argmax())

        traits = Traits(self._popularity)
        first, second = traits.of(sources[:, :, best], _FAR_OUT / 2)
        whole = traits.of(sources.sum(axis=0).T, _FAR_OUT)
        runner_up = contrasts[whole @ whole[best] < _OTHER_SOURCE].max(initial=0)
        lead = np.log((contrasts[best] + _CONTRAST_FLOOR) / (runner_up + _CONTRAST_FLOOR))
        odds = _TRUST + _BY_AGREEMENT * (first @ second) + _BY_LEAD * lead
        odds += _BY_UNEVENNESS * max(0, _EVEN - evenness[best])
        fit = fit_profile(sources[:, :, best].sum(axis=0), self._popularity)
        return _Reading(float(expit(odds)), expit(fit.prior + _MIXED_WEIGHT * fit.evidence))

    def _whitened(self) -> Floats:
        """Scaled by the spread that the sum would have if no two updates had a member in common."""
        values, axes = np.linalg.eigh(self._covariance)
        columns = (axes / np.sqrt(values.clip(1e-6 * values[-1]))).astype(np.float32)
        rows = np.sqrt(self._energies + _ROW_FLOOR * self._energies.mean()).astype(np.float32)
        white: Floats = self._parts[: self.count] @ columns / rows[:, None]
        white /= np.sqrt(np.square(white.sum(axis=0)).mean()) or 1
        return white


def _evenness(sources: Floats, excess: Floats) -> Floats:
    """For each direction, its strength in the weaker half of the parts over that in all of them.

    `sources` is parts x items x directions. The client is in every part, which gives about 1. A
    heavy stranger who shared two or three updates with it by chance gives about 0.
    """
    strengths = np.sort(np.einsum("pid,di->pd", sources, np.square(excess)), axis=0)
    weaker = strengths[: len(strengths) // 2].mean(axis=0)
    evenness: Floats = (weaker / (strengths.mean(axis=0) + 1e-30)).clip(0, 1)
    return evenness


def _likely_signs(scores: Floats, popularity: Floats, has_more_negatives: bool) -> list[int]:
    """An axis has no sign. The client's side is the only one, the smaller or the more popular."""
    if scores.min() >= 0 or scores.max() <= 0:
        return [1 if scores.sum() > 0 else -1]
    votes = np.sign(scores) * (-1 if has_more_negatives else popularity - popularity.mean())
    majority = votes.sum() / (np.linalg.norm(votes) or 1)
    return [int(np.sign(majority))] if abs(majority) > _CLEAR_MAJORITY else [1, -1]


def _pursue(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Projection pursuit: climb to directions along which the same rows are far out in both halves.

    Returns those directions, and how far each row lies beyond `_FAR_OUT` along each.
    """
    both = first + second
    products = first.T @ second
    axes = eigen(products + products.T)[1][:, -2:].T
    agreeing = np.argsort(-np.einsum("ij,ij->i", first, second))[:_STARTS]
    directions = np.vstack([both[agreeing], axes, -axes])
    for _ in range(_PURSUIT_STEPS):
        directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30)
        excess = np.maximum(
            2 * np.minimum(directions @ first.T, directions @ second.T) - _FAR_OUT, 0
        )
        # A direction with no row far out stays put.
        directions = np.square(excess) @ both + 1e-6 * directions
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30
    return directions, excess


def _row_energies(update: Floats) -> Floats:
    energies: Floats = np.einsum("ij,ij->i", update, update)
    return energies
