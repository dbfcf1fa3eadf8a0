import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import expit

from simulator.learning.config import ModelConfig
from simulator.learning.kernels import descend_pairwise, descend_pointwise, sigmoid
from simulator.learning.learner import Learner
from simulator.learning.sampling import draw_training
from simulator.randomness import Streams

RATE, PENALTY, NEGATIVES = 0.05, 0.1, 3


def problem(factors):
    rng = np.random.default_rng(factors)
    user, table = rng.normal(0, 0.3, factors), rng.normal(0, 0.3, (30, factors))
    rows = np.column_stack([rng.integers(10, size=20), rng.integers(10, 30, (20, NEGATIVES))])
    return user, table, rows


@pytest.mark.parametrize("factors", [1, 7, 32])
@pytest.mark.parametrize("logistic", [True, False])
def test_pointwise_kernel_follows_the_gradient(factors, logistic):
    p, q, rows = problem(factors)
    targets = np.ones(len(rows)) if logistic else np.linspace(1, 3, len(rows))
    user, table = p.astype(np.float32), q.astype(np.float32)
    flat, wanted = rows.ravel().astype(np.uint32), targets.astype(np.float32)
    descend_pointwise(user, table, flat, NEGATIVES, wanted, logistic, RATE, PENALTY)

    for target, group in zip(targets, rows, strict=True):
        for label, item in zip([target, *[0] * NEGATIVES], group, strict=True):
            error = label - (expit(p @ q[item]) if logistic else p @ q[item])
            p, q[item] = (
                p + RATE * (error * q[item] - PENALTY * p),
                q[item] + RATE * (error * p - PENALTY * q[item]),
            )
    assert_allclose(user, p, atol=1e-5)
    assert_allclose(table, q, atol=1e-5)


@pytest.mark.parametrize("factors", [1, 7, 32])
def test_pairwise_kernel_follows_the_gradient(factors):
    p, q, rows = problem(factors)
    user, table = p.astype(np.float32), q.astype(np.float32)
    descend_pairwise(user, table, rows.ravel().astype(np.uint32), NEGATIVES, RATE, PENALTY)

    for liked, *others in rows:
        for other in others:
            error = expit(-p @ (q[liked] - q[other]))
            p, q[liked], q[other] = (
                p + RATE * (error * (q[liked] - q[other]) - PENALTY * p),
                q[liked] + RATE * (error * p - PENALTY * q[liked]),
                q[other] + RATE * (-error * p - PENALTY * q[other]),
            )
    assert_allclose(user, p, atol=1e-5)
    assert_allclose(table, q, atol=1e-5)


def test_the_sigmoid_is_within_a_millionth():
    scores = np.linspace(-20, 20, 9973, dtype=np.float32)
    scores = np.append(scores, [np.nextafter(np.float32(16), 0), np.inf, -np.inf]).astype("float32")
    assert_allclose([sigmoid(score) for score in scores], expit(scores), atol=1e-6, rtol=0)


def test_an_epoch_is_a_shuffled_pass_and_negatives_are_even_over_all_other_items():
    profile, epochs = np.array([2, 5, 7], np.uint32), 3000
    order, items = np.empty(3 * epochs, np.uint32), np.empty(3 * epochs * 5, np.uint32)
    pool, states = np.arange(20, dtype=np.uint32), np.array([[1, 2]], np.uint64)
    scratch = np.zeros(20, bool), order, items
    drawn = draw_training(0, np.array([0, 3]), profile, epochs, 4, pool, False, states, *scratch)
    assert drawn == len(items)

    passes = items[::5].reshape(epochs, 3)
    assert (np.sort(passes) == profile).all()
    _, orders = np.unique(passes, axis=0, return_counts=True)
    assert len(orders) == 6
    assert stats.chisquare(orders).pvalue > 0.001
    counts = np.bincount(items.reshape(-1, 5)[:, 1:].ravel(), minlength=20)
    assert not counts[profile].any()
    assert stats.chisquare(np.delete(counts, profile)).pvalue > 0.001


def touched(learner, client):
    return learner.train(client, learner.initial).rows_changed_from(learner.initial).tolist()


def learner_of(profiles, drawn="uniform", **config):
    return Learner(ModelConfig(**config), csr_array(profiles), Streams(0), drawn)


def test_a_client_draws_the_same_whoever_trained_before_it():
    profiles = np.random.default_rng(0).random((3, 200)) < 0.05
    alone, after_others = learner_of(profiles), learner_of(profiles)
    touched(after_others, 0)
    assert touched(alone, 2) == touched(after_others, 2)


def test_fixed_negatives_repeat_and_others_do_not():
    profiles = np.random.default_rng(0).random((1, 200)) < 0.05
    fixed, uniform = learner_of(profiles, "fixed"), learner_of(profiles)
    assert touched(fixed, 0) == touched(fixed, 0)
    assert touched(uniform, 0) != touched(uniform, 0)


def test_popular_negatives_follow_the_count_plus_one():
    profiles = np.zeros((10, 4), bool)
    profiles[0, 0] = profiles[1:, 1] = profiles[1:5, 2] = True
    learner = learner_of(profiles, "popularity", negatives=1)
    counts = np.bincount([touched(learner, 0)[1] for _ in range(1600)])[1:]
    assert stats.chisquare(counts, [1000, 500, 100]).pvalue > 0.001


@pytest.mark.parametrize("loss", ["logistic", "bpr", "squared"])
def test_clients_with_every_item_or_none_train_without_hanging(loss):
    learner = learner_of(np.array([[1.0] * 6, [0.0] * 6]), loss=loss)
    assert len(touched(learner, 0)) == (0 if loss == "bpr" else 6)
    assert touched(learner, 1) == []


def test_squared_loss_fits_the_ratings():
    learner = learner_of(np.array([[5.0, 1.0, 3.0]]), loss="squared", local_epochs=300)
    model = learner.train(0, learner.initial)
    assert_allclose(model.dense() @ learner.user_factors[0], [5, 1, 3], atol=0.05)
