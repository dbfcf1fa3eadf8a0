"""A quick separation of one update into the profiles of its members.

`unmix` has one update to work with, and takes its time. Here there may be thousands, and a source
that comes out badly once comes out well another time.
"""

import math

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.compiled import compiled
from simulator.privacy.attacks.prior import signs
from simulator.privacy.attacks.separation import PEAK_WIDTH, fastica
from simulator.privacy.attacks.spectrum import Spectrum

_WEAKEST_AXIS = 3e-5  # of the top axis's energy
_AXES_A_MEMBER = 1.3  # more than one, since a user factor drifts during training
_MOST_AXES = 64
_FASTICA_STEPS = 6
_STEERING_STEPS = 12
_OVERSHOOT = 1.5  # of a steering step, which then needs fewer
_LEAST_VALUE = -0.3  # a sampled negative speaks against an item, but its size says little


def separate(update: Floats, members: int, votes: Floats) -> Floats:
    """Sources x items, each near 1 on one member's items and at most 0 elsewhere.

    There are none if nothing stands out from the noise. `votes` only decide their signs.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", update, update))
    # Scaling a row scales all its sources alike, and keeps heavy members from taking every axis.
    rows = update.compress(lengths > 0, axis=0) / np.sqrt(lengths[lengths > 0])[:, None]
    if len(rows) == 0:
        return np.empty((0, len(update)), np.float32)
    spectrum = Spectrum.of(rows)
    energies = spectrum.energies
    is_signal = (spectrum.reliabilities > 0) & (energies > _WEAKEST_AXIS * energies[0])
    rank = min(int(is_signal.sum()), math.floor(_AXES_A_MEMBER * members), _MOST_AXES)
    filters = (spectrum.axes[:, :rank] / np.sqrt(energies[:rank])).T
    if rank > 1:
        filters = _unmixing(filters @ rows.T) @ filters
    sources = filters.astype(np.float32) @ update.T
    sources *= signs(sources, votes)[:, None]
    positive = np.maximum(sources, 0)
    typical = np.einsum("ij,ij->i", positive, positive) / (positive.sum(axis=1) + 1e-30)
    is_sound = typical > 0
    scaled: Floats = (sources[is_sound] / typical[is_sound, None]).clip(_LEAST_VALUE, 1)
    return scaled


def _unmixing(white: Floats) -> Floats:
    """A few steps of FastICA on `white`, whose rows are orthonormal, then of source steering.

    Unlike `separation.steer`, a step regresses all sources out of each other at once, which takes
    two matrix products.
    """
    mixtures, samples = white.shape
    white = (white * samples**0.5).astype(np.float32)
    unmixing = fastica(white, np.eye(mixtures, dtype=np.float32), _FASTICA_STEPS)
    squares, weights, weighted = np.empty((3, mixtures, samples), np.float32)
    for _ in range(_STEERING_STEPS):
        sources = unmixing @ white
        unmixing *= _weigh(sources, squares, weights, weighted)[:, None]
        slopes = (weighted @ sources.T) / (weights @ squares.T)
        np.fill_diagonal(slopes, 0)
        unmixing -= _OVERSHOOT * slopes @ unmixing
    return unmixing if np.isfinite(unmixing).all() else np.eye(mixtures)


@compiled
def _weigh(sources: Floats, squares: Floats, weights: Floats, weighted: Floats) -> Floats:
    """Scale each source to a mean magnitude of 1, and weigh its samples as a Cauchy law does.

    Fills the other three arrays, and returns the scales.
    """
    count, samples = sources.shape
    scales = np.empty(count, np.float32)
    for row in range(count):
        magnitude = np.float32(0)
        for sample in range(samples):
            magnitude += abs(sources[row, sample])
        scale = scales[row] = np.float32(samples) / magnitude
        for sample in range(samples):
            sources[row, sample] *= scale
            squares[row, sample] = sources[row, sample] * sources[row, sample]
        for sample in range(samples):
            weight = np.float32(1) / (squares[row, sample] + np.float32(PEAK_WIDTH))
            weights[row, sample], weighted[row, sample] = weight, weight * sources[row, sample]
    return scales
