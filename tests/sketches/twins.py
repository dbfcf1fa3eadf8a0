"""The joint decoder in plain NumPy, and exact posteriors by enumeration."""

from itertools import combinations

import numpy as np
from scipy.special import softmax

from simulator.privacy.sketches import Blip


def indicator(subset, items):
    return np.bincount(subset, minlength=items)


def log_likelihood(mechanism, sketch, subset):
    """From the mechanism's definition, up to a constant."""
    total = indicator(subset, mechanism.items) @ mechanism.codewords
    if isinstance(mechanism, Blip):
        flip = mechanism.flip_chance
        return np.log(np.where((total > 0) == sketch, 1 - flip, flip)).sum()
    return -((sketch - total) ** 2).sum() / (2 * mechanism.sigma**2)


def enumerate_posterior(mechanism, sketch, size, log_odds):
    """The exact marginals, and the most probable subset."""
    subsets = np.array(list(combinations(range(mechanism.items), size)))
    chances = softmax([log_likelihood(mechanism, sketch, s) + log_odds[s].sum() for s in subsets])
    return chances @ [indicator(s, mechanism.items) for s in subsets], subsets[chances.argmax()]


def plain_joint(mechanism, sketch, size, log_odds, burn_in, sweeps, rng):
    """The marginals of two Gibbs chains. It makes the same draws as the compiled sampler."""
    items, codewords = mechanism.items, mechanism.codewords
    if isinstance(mechanism, Blip):
        hot, cold = max(1, 1 / mechanism.bit_weight), 1 / mechanism.bit_weight
        signs = 2 * sketch.astype(np.float32) - 1
        rows = codewords.toarray()

        def gains(total):
            return codewords @ (signs * (total == 0))
    else:
        hot, cold = mechanism.noise_variance + size / mechanism.length, mechanism.noise_variance
        rows = codewords

        def gains(total):
            return codewords @ (sketch - total) - mechanism.squared_norms / 2

    chances, open_steps = np.zeros(items), np.zeros(items)
    for _ in range(2):
        subset = rng.choice(items, size, replace=False)
        uniforms = rng.random((burn_in + sweeps, size))
        total = rows[subset].sum(axis=0)
        for sweep, temperature in enumerate([*np.linspace(hot, cold, burn_in), *[cold] * sweeps]):
            for slot in range(size):
                total -= rows[subset[slot]]
                logits = gains(total) / temperature + log_odds
                logits[subset[:slot]] = logits[subset[slot + 1 :]] = -np.inf
                weights = np.exp(logits - logits.max())
                weights /= weights.sum()
                subset[slot] = weights.cumsum().searchsorted(uniforms[sweep, slot], side="right")
                total += rows[subset[slot]]
                if sweep >= burn_in:
                    chances += weights
                    open_steps += logits > -np.inf
    chance = chances / open_steps
    return size * chance / (1 + (size - 1) * chance)
