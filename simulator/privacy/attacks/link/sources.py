"""A quick separation of one update into the profiles of its members.

`unmix` has one update to work with, and takes its time. Here there may be thousands, and a source
that comes out badly once comes out well another time.
"""

import math

import numpy as np

from simulator.common.arrays import Floats
from simulator.privacy.attacks.prior import signs
from simulator.privacy.attacks.separation import fastica, steered
from simulator.privacy.attacks.spectrum import Spectrum

_WEAKEST_AXIS = 3e-5  # of the top axis's energy
_AXES_A_MEMBER = 1.3  # more than one, since a user factor drifts during training
_MOST_AXES = 64
_FASTICA_STEPS = 6
_STEERING_STEPS, _OVERSHOOT = 12, 1.5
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
        white = (filters * len(rows) ** 0.5).astype(np.float32) @ rows.T
        unmixing = fastica(white, np.eye(rank, dtype=np.float32), _FASTICA_STEPS)
        unmixing = steered(white, unmixing, _STEERING_STEPS, _OVERSHOOT)
        filters = unmixing @ filters if np.isfinite(unmixing).all() else filters
    sources = filters.astype(np.float32) @ update.T
    sources *= signs(sources, votes)[:, None]
    positive = np.maximum(sources, 0)
    typical = np.einsum("ij,ij->i", positive, positive) / (positive.sum(axis=1) + 1e-30)
    is_sound = typical > 0
    scaled: Floats = (sources[is_sound] / typical[is_sound, None]).clip(_LEAST_VALUE, 1)
    return scaled
