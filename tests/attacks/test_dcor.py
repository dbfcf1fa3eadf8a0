import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from simulator.privacy.attacks import distance_correlation
from tests.attacks.updates import random_profiles, walks


def by_definition(first, second):
    def double_centred(distances):
        return distances - distances.mean(0) - distances.mean(1)[:, None] + distances.mean()

    def u_centred(distances):
        n, sums = len(distances), distances.sum(0)
        centred = distances - (sums + sums[:, None]) / (n - 2) + sums.sum() / (n - 1) / (n - 2)
        return centred * (1 - np.eye(n))

    def cosine(centre):
        a, b = centre(cdist(first, first)), centre(cdist(second, second))
        return (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum())

    return np.sqrt(cosine(double_centred)), cosine(u_centred)


@pytest.mark.parametrize("factors", [1, 2, 16])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_both_statistics_follow_their_definition(factors, noise):
    profiles = random_profiles(6, items=700)  # several blocks
    [(update, _)] = walks(profiles, 4, 1, factors=factors)
    update = update + np.random.default_rng(0).normal(0, noise, update.shape)
    expected = [by_definition(profile[:, None], update) for profile in profiles]
    found = distance_correlation(update, csr_array(profiles))
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-7)


ASK_THE_PACKAGE = """
import json, numpy, sys, unittest.mock
sys.modules["numba"] = sys.modules["numba.types"] = unittest.mock.MagicMock()
import dcor
update, profiles = map(numpy.array, json.load(sys.stdin))
both = dcor.distance_correlation, dcor.u_distance_correlation_sqr
print(json.dumps([[statistic(x, update, method="naive") for x in profiles] for statistic in both]))
"""


def test_both_statistics_agree_with_the_dcor_package():
    profiles = random_profiles(3, items=200)
    update = walks(profiles, 2, 1)[0][0]
    # On import the package spends a minute compiling methods for one-dimensional samples. Its
    # general method is plain NumPy, so it runs in a process of its own with numba left out.
    answer = subprocess.check_output(
        [sys.executable, "-c", ASK_THE_PACKAGE],
        input=json.dumps([update.tolist(), profiles.astype(float).tolist()]).encode(),
    )
    np.testing.assert_allclose(
        distance_correlation(update, profiles), json.loads(answer), atol=1e-6
    )


def test_an_update_that_is_the_profile_scores_one():
    [profile] = random_profiles(1)
    np.testing.assert_allclose(distance_correlation(np.outer(profile, [3, -4]), profile), 1)


@pytest.mark.parametrize("constant", [0.0, 0.3])
def test_a_constant_side_scores_zero(constant):
    varied = np.random.default_rng(0).normal(size=(50, 3))
    assert not np.any(distance_correlation(np.full((50, 3), constant), varied[:, 0] > 0))
    assert not np.any(distance_correlation(varied, np.full(50, constant > 0)))


def test_memory_does_not_grow_with_the_square_of_the_items():
    items = 5000
    update, profiles = np.random.default_rng(0).normal(size=(items, 4)), random_profiles(4, items)
    tracemalloc.start()
    distance_correlation(update, profiles)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < items**2 * 8 / 10
