"""Independent component analysis for sparse sources that are somewhat correlated."""

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.compiled import compiled

_FASTICA_STEPS = 15
_STEERING_STEPS = 15
PEAK_WIDTH = 0.1  # squared, relative to a source's mean magnitude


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
    unmixing: Floats = rotation @ whitening
    steer(rotation @ evened, unmixing, _STEERING_STEPS)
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
        values, vectors = np.linalg.eigh(rotation @ rotation.T)
        roots = np.sqrt(values.clip(1e-7 * values[-1] + 1e-30))
        rotation = vectors / roots @ vectors.T @ rotation
    return rotation


@compiled
def steer(sources: Floats, unmixing: Floats, steps: int) -> None:
    """Make the `sources` likelier under a Cauchy law, in place, and keep `unmixing` in step.

    This is the iterative source steering of Scheibler and Ono, "Fast and stable blind source
    separation with rank-1 updates": each source in turn is regressed out of all the others.
    """
    count, samples = sources.shape
    weights = np.empty_like(sources)
    for _ in range(steps):
        for target in range(count):
            source, weight = sources[target], weights[target]
            magnitude = np.float32(0)
            for sample in range(samples):
                magnitude += abs(source[sample])
            scale = np.float32(samples) / magnitude
            for sample in range(samples):
                source[sample] *= scale
                weight[sample] = np.float32(1) / (source[sample] ** 2 + np.float32(PEAK_WIDTH))
            for column in range(count):
                unmixing[target, column] *= scale
        for pivot in range(count):
            for target in range(count):
                if target == pivot:
                    continue
                other, source, weight = sources[pivot], sources[target], weights[target]
                shared = energy = np.float32(0)
                for sample in range(samples):
                    weighted = weight[sample] * other[sample]
                    shared += weighted * source[sample]
                    energy += weighted * other[sample]
                slope = shared / energy
                for sample in range(samples):
                    source[sample] -= slope * other[sample]
                for column in range(count):
                    unmixing[target, column] -= slope * unmixing[pivot, column]
