import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from simulator import InputError, InputWarning
from simulator.data.dataset import HeldOut
from simulator.learning.evaluation import hit_ratio, model_scores, ndcg, rankable, seen_items
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import Learner
from tests.runs import CLIENTS, ITEMS, row, wired


@pytest.fixture(scope="module")
def simulation():
    return wired(data__validation=True)


def random_model(seed):
    rng = np.random.default_rng(seed)
    users = rng.standard_normal((CLIENTS, 8), np.float32)
    return users, rng.standard_normal((ITEMS, 8), np.float32)


def scores_of(users, items):
    return lambda chosen, wanted: np.take_along_axis((users @ items.T)[chosen], wanted, axis=1)


def test_negatives_are_99_distinct_items_that_the_user_has_never_seen(simulation):
    data = simulation.dataset
    for user, (held_out, *negatives) in enumerate(simulation.evaluation.test.candidates):
        seen = set(data.items[data.users == user])
        assert held_out in seen
        assert len(set(negatives) - seen) == len(negatives) == 99


def test_sampled_metrics_agree_with_scikit_learn(simulation):
    users, items = random_model(0)
    scores = np.take_along_axis(users @ items.T, simulation.evaluation.test.candidates, axis=1)
    relevant = np.eye(1, 100).repeat(CLIENTS, axis=0)
    ranks = simulation.evaluation.test.sampled(scores_of(users, items))
    assert ndcg(ranks, 10) == pytest.approx(ndcg_score(relevant, scores, k=10))
    assert hit_ratio(ranks, 10) == (np.argsort(-scores)[:, :10] == 0).any(axis=1).mean() > 0


def test_full_ranking_masks_training_and_validation_items(simulation):
    users, items = random_model(1)
    split, scores = simulation.split, users @ items.T
    scores[split.train.toarray() != 0] = -1e9
    scores[split.validation.users, split.validation.items] = -1e9
    expected = ndcg_score(np.eye(ITEMS)[split.test.items], scores, k=10)
    ranks = simulation.evaluation.test.full(scores_of(users, items))
    assert ndcg(ranks, 10) == pytest.approx(expected)
    assert expected > 0


@pytest.mark.parametrize("value", [0.0, 0.37, np.nan])
def test_a_constant_model_scores_nothing(simulation, value):
    test, model = simulation.evaluation.test, ItemFactors(np.full((ITEMS, 8), value))
    score = model_scores(simulation.world.learner, model)
    assert min(test.sampled(score)) == 99 <= min(test.full(score))


def test_matrix_factorisation_scores_by_dot_products(simulation):
    test, learner, (_, items) = (
        simulation.evaluation.test,
        simulation.world.learner,
        random_model(2),
    )
    score, plain = model_scores(learner, ItemFactors(items)), scores_of(learner.user_factors, items)
    assert test.sampled(score).tolist() == test.sampled(plain).tolist()
    assert test.full(score).tolist() == test.full(plain).tolist()


def test_each_client_is_ranked_with_its_own_model(simulation):
    test, learner = simulation.evaluation.test, simulation.world.learner
    pairs = zip(simulation.split.test.items, learner.user_factors, strict=True)
    score = model_scores(
        learner, [ItemFactors(np.outer(np.eye(ITEMS)[item], user)) for item, user in pairs]
    )
    assert max(test.sampled(score)) == max(test.full(score)) == 0


@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize("lists", [1, 3])
def test_scores_under_own_models_are_those_of_one_user_at_a_time(biases, lists):
    learner = wired(model__biases=biases).world.learner
    models = [learner.train(client, learner.initial) for client in range(CLIENTS)]
    cases = np.array([7, 0, 7]), np.random.default_rng(0).integers(ITEMS, size=(lists, 30))
    expected = Learner.own_scores(learner, models, *cases)
    assert learner.own_scores(models, *cases) == pytest.approx(expected, abs=1e-6)


def test_training_negatives_include_the_held_out_item():
    """Avoiding it would let the model tell it from the items that it is ranked against."""
    simulation = wired(model__local_epochs=60)
    learner, held_out = simulation.world.learner, simulation.split.test.items[0]
    assert held_out in learner.train(0, learner.initial).rows_changed_from(learner.initial)


def test_popularity_ranks_by_training_counts():
    simulation = wired()
    counts = (simulation.split.train.toarray() != 0).sum(axis=0)[
        simulation.evaluation.test.candidates
    ]
    assert row()["popularity_hr10"] == ((counts[:, 1:] >= counts[:, :1]).sum(axis=1) < 10).mean()


def test_users_with_too_few_unseen_items_are_left_out_with_a_warning(simulation):
    seen = seen_items(simulation.split).tolil()
    seen[0, :60] = True
    with pytest.warns(InputWarning, match="not evaluated: 1 of 40"):
        cases = rankable(HeldOut(np.array([0, 1]), np.array([3, 4])), seen.tocsr())
    assert cases.users.tolist() == [1]


@pytest.mark.filterwarnings("ignore::simulator.InputWarning")
def test_a_catalogue_under_100_items_is_refused_with_the_reason():
    with pytest.raises(InputError, match="with 80 items in the data no user has that many"):
        wired(data__items=80)
