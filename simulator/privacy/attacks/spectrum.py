"""Telling the signal in an update from its noise, by the update alone.

Noise of variance v on every entry of an n x f matrix gives a narrow band of squared singular
values, which ends near v (sqrt(n) + sqrt(f))^2. Whatever stands above that band is signal. See
Johnstone, "On the distribution of the largest eigenvalue in principal components analysis".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.common.arrays import Bools, Floats
from simulator.privacy.checks import as_update

_EDGE_MARGIN = 2.0  # in Tracy-Widom units: noise alone passes it once in a hundred times
_QUIET_SHARE = 0.1  # of the rows, assumed to hold little but noise


@dataclass(frozen=True)
class Spectrum:
    """The singular value decomposition of an update, with its noise floor."""

    update: Floats
    changed: Bools
    """The rows that are not all zero."""
    energies: Floats
    """Squared singular values, largest first."""
    axes: Floats
    """Right singular vectors, as columns."""
    noise: float
    """The variance of the noise on each entry of the changed rows. It is 0 for a clean update."""

    @classmethod
    def of(cls, update: Floats) -> "Spectrum":
        changed = np.einsum("ij,ij->i", update, update) > 0
        rows = update.compress(changed, axis=0)
        energies, axes = principal_axes(rows)
        noise = _noise_variance(rows, energies, everywhere=bool(changed.all()))
        return cls(update, changed, energies, axes, noise)

    @cached_property
    def reliabilities(self) -> Floats:
        """For each axis, the share of its item scores' energy that is signal: 0 within the band.

        This is the squared cosine between the true and the observed singular vector in
        Benaych-Georges and Nadakuditi, "The singular values and vectors of low rank perturbations
        of large rectangular random matrices".
        """
        if self.noise == 0:
            return (self.energies > 0).astype(np.float64)
        rows, factors = int(self.changed.sum()), len(self.axes)
        above = self.energies > self.noise * _band_edge(rows, factors)
        excess = self.energies[above] / self.noise - rows - factors
        strength = (excess + np.sqrt(excess**2 - 4 * rows * factors)) / 2
        shares = np.zeros(len(self.energies))
        shares[above] = (1 - rows * factors / strength**2) / (1 + rows / strength)
        return shares


_latest: list[tuple[object, Spectrum]] = []


def spectrum_of(update: ArrayLike) -> Spectrum:
    """Of an update that is yet to be checked. The attacks on one observation share it."""
    for earlier, spectrum in _latest:
        if earlier is update:
            return spectrum
    spectrum = Spectrum.of(as_update(update))
    if isinstance(update, np.ndarray) and update.flags.owndata and not update.flags.writeable:
        _latest[:] = [(update, spectrum)]
    return spectrum


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The squared singular values, largest first, and the right singular vectors as columns."""
    energies, axes = eigen(rows.T @ rows)
    count = min(rows.shape)
    return energies[::-1][:count].clip(0), axes[:, ::-1][:, :count]


def eigen(symmetric: Floats) -> tuple[Floats, Floats]:
    """As `np.linalg.eigh`, which takes twice as long on small matrices of float32."""
    from scipy.linalg import lapack

    solve = lapack.ssyevd if symmetric.dtype == np.float32 else lapack.dsyevd
    values, vectors, _ = solve(symmetric)
    return values, vectors


def _band_edge(rows: Any, factors: Any) -> Any:
    width = rows**0.5 + factors**0.5
    return width**2 + _EDGE_MARGIN * width * (rows**-0.5 + factors**-0.5) ** (1 / 3)


def _noise_variance(rows: Floats, energies: Floats, everywhere: bool) -> float:
    count, factors = len(rows), int(rows.shape[1])
    # Take the strongest axis away until what is left looks like noise alone.
    heights, widths = count - np.arange(len(energies)), factors - np.arange(len(energies))
    variances = energies[::-1].cumsum()[::-1] / (heights * widths)
    if not (is_flat := energies <= variances * _band_edge(heights, widths)).any():
        return 0.0
    variance = float(variances[strong := int(is_flat.argmax())])
    if len(energies) - strong >= max(3, factors // 2):
        return variance
    # Few axes are flat, and those may be signal. Rows that did not change then show that there is
    # no noise, and otherwise the quietest rows bound it.
    if not everywhere:
        return 0.0
    from scipy.special import chdtri

    place = int(_QUIET_SHARE * (count - 1))
    quiet = np.partition(np.einsum("ij,ij->i", rows, rows), place)[place]
    return min(variance, float(quiet / chdtri(factors, 1 - _QUIET_SHARE)))
