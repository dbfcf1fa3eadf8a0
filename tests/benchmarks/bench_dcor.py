"""Twenty profiles against one update, beside the `dcor` package."""

import time

import dcor
import numpy as np
from threadpoolctl import threadpool_limits

from simulator.privacy.attacks import distance_correlation
from tests.attacks.updates import random_profiles

TARGET = 50


def cpu_seconds(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def test_twenty_profiles_against_one_update():
    # The size of MovieLens-100K, and no zero row for our method to skip.
    profiles = random_profiles(20, items=1682).astype(np.float64)
    update = profiles[:10].T @ np.random.default_rng(0).normal(size=(10, 32))
    update += np.random.default_rng(1).normal(0, 0.1, update.shape)

    def ours():
        return distance_correlation(update, profiles)

    def theirs():
        return [dcor.distance_correlation(profile, update) for profile in profiles]

    with threadpool_limits(1):
        dcor.distance_correlation(profiles[0, :50], update[:50])
        ours()
        our_seconds, found = cpu_seconds(ours)
        their_seconds, expected = cpu_seconds(theirs)

    ratio = their_seconds / our_seconds
    print(
        f"\narwsim, both statistics: {our_seconds:.3f} s. "
        f"dcor {dcor.__version__}, the plain one: {their_seconds:.2f} s. Ratio: {ratio:.0f}."
    )
    np.testing.assert_allclose(found.dcor, expected, atol=1e-6)
    assert ratio >= TARGET
