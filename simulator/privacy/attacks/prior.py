"""What public popularity says about a profile, and how that combines with evidence."""

import numpy as np

from simulator.common.arrays import Floats

# The attacker does not know a profile's size, so these are the same for every member.
_TOP_CHANCE = 0.8  # that a member has the most popular item; the others follow in proportion
_RATED_ENERGY = 0.1  # share of a source's energy on rated items: low, which errs towards the prior
_RATED_SPREAD = 0.75  # standard deviation of the rated items' values over their mean
_BEST_RELIABILITY = 0.9  # other members always leak into a source a little


def prior_chances(popularity: Floats) -> Floats:
    """The chance that a member has each item, knowing only how popular it is."""
    smoothed = popularity + 0.5
    chances: Floats = _TOP_CHANCE * smoothed / smoothed.max()
    return chances


def posterior_chances(sources: Floats, reliabilities: Floats, popularity: Floats) -> Floats:
    """The same chances after seeing each of `sources` (rows of item scores), by Bayes' rule.

    A source is modelled as Gaussian noise, plus a positive amount on its owner's items. Its
    reliability is the share of it that is not noise. Where that is 0 the result is the prior.
    """
    from scipy.special import expit, logit

    prior = prior_chances(popularity)
    signal = np.minimum(reliabilities, _BEST_RELIABILITY)[:, None]
    noise = 1 - signal
    mean = np.sqrt(signal * _RATED_ENERGY / prior.mean())
    rated_variance = noise + (_RATED_SPREAD * mean) ** 2
    values = unit_scale(sources)
    # The wider Gaussian would win again far below zero, where the sampled negatives lie.
    floored = np.maximum(values, -noise / np.maximum(mean * _RATED_SPREAD**2, 1e-12))
    evidence = floored**2 / noise - (floored - mean) ** 2 / rated_variance
    owned = expit(logit(prior) + (evidence - np.log(rated_variance / noise)) / 2)
    return np.where(signal > 0, owned, prior)


def sign_votes(popularity: Floats) -> Floats:
    """Rated items lean to the popular, and sampled negatives fill the less popular half."""
    leaning = (popularity - popularity.mean()) / (popularity.std() or 1)
    votes: Floats = leaning - 2**0.5 * (popularity <= np.median(popularity))
    return votes.astype(np.float32)


def signs(sources: Floats, votes: Floats) -> Floats:
    """For each source, the factor of 1 or -1 that puts its rated items on the positive side.

    Items vote with bounded weight, since late in training popular negatives are the largest values.
    """
    bounded = np.tanh(2 * unit_scale(sources).astype(np.float32, copy=False))
    return np.where(bounded @ votes < 0, np.float32(-1), np.float32(1))


def unit_scale(sources: Floats) -> Floats:
    """Each source over its root mean square."""
    size = np.sqrt(np.einsum("...i,...i->...", sources, sources)[..., None] / sources.shape[-1])
    scaled: Floats = sources / np.where(size > 0, size, 1)
    return scaled
