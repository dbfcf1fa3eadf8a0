import numpy as np
import pytest
from sklearn import decomposition

from simulator.privacy.attacks import pca_scores, touched_scores, unmix, unmix_scores
from simulator.privacy.attacks.separation import fastica, steered
from simulator.privacy.attacks.spectrum import Spectrum
from tests.attacks.updates import mean_scores, random_profiles, scorer_for, walks

PROFILES = random_profiles()
POPULARITY = PROFILES.sum(axis=0)
WITH_PRIOR = ["pca-prior", "unmix-prior", "touched-prior"]


@pytest.fixture(scope="module")
def alone():
    return walks(PROFILES, 1, 20)


@pytest.fixture(scope="module")
def in_fives():
    return walks(PROFILES, 5, 10)


def r_precision(attacks, observations, change=lambda update: update):
    changed = [(change(update), members) for update, members in observations]
    return mean_scores(scorer_for(PROFILES, attacks), changed).xs("r_precision", level="metric")


def noisy(deviation):
    rng = np.random.default_rng(1)
    return lambda update: update + rng.normal(0, deviation, update.shape)


def through(encode):
    """The update as seen between two encoded models."""
    before = np.random.default_rng(1).normal(0, 0.1, (PROFILES.shape[1], 16))
    return lambda update: encode(before + update) - encode(before * 1.001) / 1.001


def int8(model):
    step = np.abs(model).max() / 127
    return np.round(model / step) * step


def test_pca_is_the_published_algorithm_step_for_step(alone, in_fives):
    for update, _ in alone[:3] + in_fives[:3]:
        non_zero = update[update.any(axis=1)]
        eigenvector = np.linalg.eigh(np.cov(non_zero, rowvar=False))[1][:, -1]
        expected = update @ eigenvector
        if (expected > 0).sum() > (expected < 0).sum():
            expected = -expected
        np.testing.assert_allclose(pca_scores(update), expected, atol=1e-9)


def test_a_lone_client_is_recovered(alone):
    scores = r_precision(["pca", "unmix", "pca-prior", "unmix-prior"], alone)
    assert (scores.value > 0.98).all()
    assert (scores.control < 0.4).all()


def test_a_walk_hides_profiles_from_pca_but_not_from_unmix(in_fives):
    scores = r_precision(["pca", "unmix"], in_fives)
    assert scores.value["pca"] < 0.5
    assert scores.value["unmix"] > 0.9
    assert scores.control["unmix"] < 0.3


def test_a_drifting_user_factor_does_not_split_its_owner(monkeypatch):
    drifting = walks(PROFILES, 2, 10, user_scale=0.1)
    rejoined = r_precision(["unmix"], drifting).value["unmix"]
    monkeypatch.setattr(unmix, "_PARALLEL", np.inf)
    assert rejoined > r_precision(["unmix"], drifting).value["unmix"] + 0.1


def unmixed_correlations(members, noise, seed, *start):
    """For each source of an exact mixture, its best correlation with what unmix finds."""
    rng = np.random.default_rng(seed)
    sampled = ~PROFILES[:members] & (rng.random((members, len(POPULARITY))) < 0.2)
    sources = PROFILES[:members] - 0.5 * sampled
    mixture = sources.T @ np.linalg.qr(rng.normal(size=(16, members)))[0].T
    found = unmix_scores(noisy(noise)(mixture), POPULARITY, *start)
    assert len(found) == members
    return np.corrcoef(sources, found)[:members, members:].max(axis=1)


@pytest.mark.parametrize("members", [1, 3, 7, 12])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_unmix_counts_the_sources_of_an_exact_mixture(members, noise):
    assert unmixed_correlations(members, noise, members).min() > 0.95
    # Other starts can end in a local optimum.
    correlations = [unmixed_correlations(members, noise, seed, seed) for seed in range(20)]
    assert np.mean(correlations) > 0.92
    assert np.median(correlations) > 0.95


@pytest.mark.parametrize(
    "change",
    [noisy(0.001), through(int8), through(lambda model: model.astype(np.float16).astype(float))],
    ids=["noise", "int8", "float16"],
)
def test_attacks_do_not_need_exact_zeros(alone, change):
    assert change(alone[0][0]).any(axis=1).all()
    attacks = ["pca", "unmix", "touched", *WITH_PRIOR]
    clean, changed = r_precision(attacks, alone), r_precision(attacks, alone, change)
    assert (changed.value > clean.value - 0.05).all()


def test_a_merge_that_changes_every_row_does_not_hide_a_client(alone):
    rng = np.random.default_rng(2)
    other_model = rng.normal(0, 0.001, (len(POPULARITY), 16)) @ rng.normal(0, 0.4, (16, 16))
    scores = r_precision(["pca", "unmix"], alone, lambda update: update + other_model)
    assert (scores.value > 0.95).all()


def test_sharing_half_of_the_rows_gives_away_that_half(alone):
    shared = np.random.default_rng(2).random((len(POPULARITY), 1)) < 0.5
    for update, [member] in alone:
        found = pca_scores(update * shared) > 0
        assert (found == (PROFILES[member] & shared[:, 0])).all()


def test_touched_rows_are_found_exactly_without_noise_and_well_with_it(alone):
    for update, _ in alone[:5]:
        touched = update.any(axis=1)
        assert (touched_scores(update) == touched).all()
        assert ((touched_scores(noisy(0.002)(update)) > 0.5) == touched).mean() > 0.98


@pytest.mark.parametrize("noise", [0, 0.01, 0.03, 0.1])
def test_the_prior_forms_do_not_fall_below_popularity(alone, in_fives, noise):
    for observations in (alone, in_fives):
        value = r_precision(["popularity", *WITH_PRIOR], observations, noisy(noise)).value
        assert (value[WITH_PRIOR] > value["popularity"] - 0.015).all()


def test_evidence_and_popularity_together_beat_either(alone):
    value = r_precision(["popularity", "unmix", "unmix-prior"], alone, noisy(0.015)).value
    assert value["unmix-prior"] > max(value["popularity"], value["unmix"]) + 0.03


def test_without_signal_the_prior_forms_are_popularity(in_fives):
    value = r_precision(["popularity", *WITH_PRIOR], in_fives, np.zeros_like).value
    np.testing.assert_allclose(value, value["popularity"])


@pytest.mark.parametrize("noise", [0.003, 0.03, 3.0])
def test_the_noise_floor_is_measured_from_the_update(in_fives, noise):
    for update, _ in in_fives[:3]:
        assert Spectrum.of(noisy(noise)(update)).noise ** 0.5 == pytest.approx(noise, rel=0.05)


def test_reliability_is_the_share_of_an_axis_that_is_signal():
    rng = np.random.default_rng(0)
    source = rng.normal(size=40_000)
    update = rng.normal(size=(40_000, 32)) + 0.5 * np.outer(source, np.eye(32)[0])
    spectrum = Spectrum.of(update)
    true_share = np.corrcoef(source, update @ spectrum.axes[:, 0])[0, 1] ** 2
    assert spectrum.reliabilities[0] == pytest.approx(true_share, abs=0.03)
    assert not spectrum.reliabilities[1:].any()


def test_steering_agrees_with_its_plain_twin():
    mixed = np.random.default_rng(0).laplace(size=(4, 300)).astype(np.float32)
    expected = mixed.astype(np.float64)
    for _ in range(3):
        expected /= np.abs(expected).mean(axis=1, keepdims=True)
        weights = 1 / (expected**2 + 0.1)
        before = expected.copy()
        for pivot in range(4):
            slopes = (weights * before) @ before[pivot] / (weights @ before[pivot] ** 2)
            slopes[pivot] = 0
            expected -= 1.5 * np.outer(slopes, before[pivot])
    unmixing = steered(mixed, np.eye(4, dtype=np.float32), 3, overshoot=1.5)
    np.testing.assert_allclose(unmixing @ mixed, expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore:FastICA did not converge")
def test_fastica_agrees_with_scikit_learn():
    white, start = np.random.default_rng(0).laplace(size=(4, 300)) / 2**0.5, np.eye(4)
    expected = decomposition.fastica(white.T, whiten=False, w_init=start, max_iter=5, tol=0)[1]
    np.testing.assert_allclose(fastica(white, start, 5), expected, atol=1e-6)


def test_unmixing_survives_a_separation_that_returns_one_source_twice(monkeypatch):
    degenerate = np.eye(3, dtype=np.float32)[[0, 0, 2]]
    monkeypatch.setattr("simulator.privacy.attacks.separation.fastica", lambda *_: degenerate)
    update = np.zeros((60, 8), np.float32)
    update[:3] = np.random.default_rng(0).normal(size=(3, 8))
    scores = unmix_scores(update, np.arange(60))
    assert np.isfinite(scores).all()
    assert scores[:, :3].any()
