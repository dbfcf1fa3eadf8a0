"""Independent component analysis for sparse sources that are somewhat correlated."""

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.compiled import compiled
from simulator.privacy.attacks.spectrum import eigen

_FASTICA_STEPS = 15
_STEERING_STEPS = 40
_OVERSHOOT = 1.2  # with more, a dozen sources can swing for ever and never settle
_PEAK_WIDTH = 0.1  # squared, relative to a source's mean magnitude


def unmixing_matrix(white: Floats, rng: np.random.Generator) -> Floats:
    """The matrix whose product with `white.T` gives the sources. `white` is samples x mixtures.

    FastICA finds them roughly, but keeps them uncorrelated, which profiles that share popular
    items are not. A maximum-likelihood polish then drops that constraint. Nothing is centred,
    since zero is where a source leaves an item alone.
    """
    samples, mixtures = white.shape
    if mixtures == 1:
        return np.ones((1, 1))
    # Scaling a sample scales all its sources alike, and stops crowded items from dominating.
    evened = white / np.sqrt(np.linalg.norm(white, axis=1, keepdims=True) + 1e-9)
    whitening = np.linalg.inv(np.linalg.cholesky(evened.T @ evened / samples))
    evened = (whitening @ evened.T).astype(np.float32)
    start = np.linalg.qr(rng.standard_normal((mixtures, mixtures), np.float32)).Q
    rotation = fastica(evened, start, _FASTICA_STEPS)
    unmixing: Floats = steered(evened, rotation, _STEERING_STEPS) @ whitening
    # With hardly more samples than mixtures, FastICA can return one source twice, and the polish
    # then cancels it. The principal axes are the best that is left.
    is_sound = np.isfinite(unmixing).all() and np.linalg.matrix_rank(unmixing) == mixtures
    return unmixing if is_sound else np.eye(mixtures)


def fastica(white: Floats, rotation: Floats, steps: int) -> Floats:
    """Hyvärinen's symmetric iteration, on log cosh. `white` is mixtures x samples."""
    for _ in range(steps):
        slopes = np.tanh(rotation @ white)
        curvatures = white.shape[1] - np.einsum("ij,ij->i", slopes, slopes)
        rotation = slopes @ white.T - curvatures[:, None] * rotation
        values, vectors = eigen(rotation @ rotation.T)
        roots = np.sqrt(values.clip(1e-7 * values[-1] + 1e-30))
        rotation = vectors / roots @ vectors.T @ rotation
    return rotation


def steered(white: Floats, unmixing: Floats, steps: int, overshoot: float = _OVERSHOOT) -> Floats:
    """An unmixing whose sources are likelier under a Cauchy law.

    This is the iterative source steering of Scheibler and Ono, "Fast and stable blind source
    separation with rank-1 updates". But a step regresses all sources out of each other at once.
    With an `overshoot`, fewer steps are needed.
    """
    unmixing, slopes = unmixing.copy(), np.empty(unmixing.shape, np.float32)
    for _ in range(steps):
        _regress(unmixing @ white, unmixing, slopes)
        unmixing -= overshoot * slopes @ unmixing
    return unmixing


@compiled
def _regress(sources: Floats, unmixing: Floats, slopes: Floats) -> None:
    """Scale each source to a mean magnitude of 1, and fill in its slope on each other source.

    Samples are weighed as a Cauchy law does. For so few rows, loops beat matrix products.
    """
    count, samples = sources.shape
    for row in range(count):
        magnitude = np.float32(0)
        for sample in range(samples):
            magnitude += abs(sources[row, sample])
        scale = np.float32(samples) / magnitude
        for sample in range(samples):
            sources[row, sample] *= scale
        for mixture in range(count):
            unmixing[row, mixture] *= scale
    weights = np.empty(samples, np.float32)
    for row in range(count):
        for sample in range(samples):
            value = sources[row, sample]
            weights[sample] = np.float32(1) / (value * value + np.float32(_PEAK_WIDTH))
        for other in range(count):
            product = square = np.float32(0)
            for sample in range(samples):
                weighted = weights[sample] * sources[other, sample]
                product += weighted * sources[row, sample]
                square += weighted * sources[other, sample]
            slopes[row, other] = product / square
        slopes[row, row] = 0
