import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles, svd
from scipy.special import expit
from sklearn.preprocessing import normalize

from simulator import InputError, InputWarning, run
from simulator.models.spectral import shrunk_counts
from tests.manual.pages import plugin_examples
from tests.runs import finished, outcome, plugin, row, scenario

SPECTRAL = {"model__kind": "spectral", "protocol__kind": "fl"}


def lifts(counts):
    return (counts / counts.mean() + 0.1) ** -0.25


def parts(simulation):
    """The weights, the axes, and the profiles."""
    shared = simulation.world.learner.layout.unpack(simulation.protocol.models().dense())
    weights = shared["weights"].astype(float)
    axes = shared["items"] * weights[:, None] * len(weights) ** 0.5
    axes[:, 1:] /= lifts(shared["items"][:, 0])[:, None]
    return weights, axes, simulation.profiles().toarray()


def converged(**keys):
    return parts(finished(evaluation__every=100, **SPECTRAL, **keys)[0])


def test_the_first_round_counts_each_profile_at_norm_one():
    weights, axes, profiles = converged(stop__rounds=1)
    counts = normalize(profiles).sum(axis=0)
    assert_allclose(weights, normalize([(counts + 0.3 * counts.mean()) ** -0.5])[0], rtol=1e-5)
    assert_allclose(axes[:, 0], normalize([weights * counts])[0], atol=1e-6)


def test_the_tastes_hold_more_of_the_centred_profiles_than_their_svd_does():
    """Every client counts alike, so it is the sum of the projections' lengths that is largest."""
    weights, axes, profiles = converged(stop__rounds=60, model__factors=4)
    unit, tastes = normalize(profiles * weights), axes[:, 1:]
    centred = unit - np.outer(unit @ axes[:, 0], axes[:, 0])
    assert subspace_angles(tastes, centred.T @ normalize(centred @ tastes)).max() < 0.1
    ours, theirs = (
        np.linalg.norm(centred @ one, axis=1).sum() for one in (tastes, svd(centred)[2][:3].T)
    )
    assert ours > theirs


@pytest.mark.parametrize("factors", [1, 8])
def test_a_clients_scores_are_the_projection_of_its_weighted_profile(factors):
    simulation, _ = finished(model__factors=factors, **SPECTRAL)
    weights, axes, profiles = parts(simulation)
    assert_allclose(axes.T @ axes, np.eye(factors), atol=1e-4)
    model, items = simulation.protocol.models(), np.arange(len(axes))[None]
    scores = simulation.world.learner.scores(model, np.arange(40), items)
    decoder = axes / weights[:, None]
    decoder[:, 1:] *= 1.2 * lifts(decoder[:, 0])[:, None]
    assert_allclose(scores * len(axes), profiles * weights @ axes @ decoder.T, atol=1e-4)


def test_shrunk_counts_are_near_the_posterior_mean_under_the_true_prior():
    rng = np.random.default_rng(0)
    counts = 6.0 * (rng.random(5000) < 0.2)
    noisy = counts + 2 * rng.normal(size=5000)
    posterior = expit(np.log(0.2 / 0.8) + 6 * (noisy - 3) / 4)
    ours, best = (
        np.square(one - counts).mean() for one in (shrunk_counts(noisy, 2), 6 * posterior)
    )
    assert best < ours < 1.15 * best < 2


@pytest.mark.parametrize("keys", [{"protocol__client_fraction": 0.05}, {"defence__noise": 0.01}])
def test_another_lapack_gives_the_same_model(keys, monkeypatch):
    def other_svd(matrix, **options):
        """Another driver, on the rows in reverse, with other signs."""
        vectors, strengths, turn = svd(matrix[::-1], lapack_driver="gesvd", **options)
        signs = (-1) ** np.arange(len(strengths))
        return vectors[::-1] * signs, strengths, turn * signs[:, None]

    usual = converged(**keys)[1]
    monkeypatch.setattr(np.linalg, "svd", other_svd)
    assert_allclose(converged(**keys)[1], usual, atol=2e-3)


def test_the_scale_of_the_servers_step_does_not_matter():
    keys = SPECTRAL | {"defence__epsilon": 30.0}
    mean, total = row(**keys), row(protocol__aggregate="sum", protocol__server_lr=3, **keys)
    assert mean["ndcg10"] == pytest.approx(total["ndcg10"], abs=1e-3)
    assert mean["defence"] == "clip + noise"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"protocol__kind": "fl-arw"}, 'in sequence.*carry = "sum"'),
        ({"protocol__kind": "gossip"}, "has no server"),
        ({"protocol__kind": "central"}, "has no server"),
        ({"protocol__buffer": 5}, "cannot have protocol.buffer"),
        ({"model__factors": 151}, "more than the 150 items"),
        ({"defence__negatives": "popularity"}, "draws no negatives"),
    ],
)
def test_what_cannot_carry_it_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        outcome(**SPECTRAL | keys)


def test_a_plugin_model_has_its_own_server_step_which_is_checked(tmp_path):
    source = plugin_examples()["neural"][0] + "\n    def server_step(self, shared, step):\n"
    frozen = plugin(tmp_path, source + "        return shared\n")
    simulation, _ = finished(model__kind="neural", **frozen)
    assert (simulation.protocol.models().dense() == simulation.world.learner.initial.dense()).all()
    with pytest.warns(InputWarning, match="must return every shared array from server_step"):
        run(scenario(model__kind="neural", **plugin(tmp_path, source + "        return {}\n")))


def test_at_epsilon_8_it_beats_popularity_on_movielens(real_data):
    real_data("ml-100k")
    keys = {"data__source": "ml-100k", "stop__rounds": 6, "protocol__secure_group": "all"}
    keys["model__factors"] = 8
    result = row("defence = { epsilon = 8, adjacency = 'remove' }", **SPECTRAL, **keys)
    assert result["hr10"] > result["popularity_hr10"] + 0.14


def test_a_codec_is_not_taken_for_noise():
    exact, coded = (row(network__codec=name, **SPECTRAL) for name in ("exact", "low-rank"))
    assert coded["bytes"] < exact["bytes"]
