"""Telling the signal in an update from its noise."""

import numpy as np

from simulator.arrays import Floats


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The squared singular values, largest first, and the right singular vectors as columns."""
    energies, axes = np.linalg.eigh(rows.T @ rows)
    return energies[::-1].clip(0), axes[:, ::-1]
