"""A server that crafts models, and the remedies."""

import pytest

import analysis
import simulator
from tests.runs import CLIENTS, finished, outcome, plugin, row, scenario

pytestmark = pytest.mark.filterwarnings("ignore:In some runs no")

ONE_GROUP = {"protocol__kind": "fl", "protocol__secure_group": "all"}
CHECKED = ONE_GROUP | {"protocol__check_model": True}
CRAFT = {"attacker__behaviour": "craft", "attacker__victims": 5, "attacker__attacks": "pool"}


def recovered(**keys):
    rows = outcome(**{"stop__rounds": 2} | CRAFT | keys).attacks.query("metric == 'r_precision'")
    return rows.set_index("attack")["value"]


@pytest.mark.parametrize(
    "keys",
    [
        ONE_GROUP,
        ONE_GROUP | {"defence__clip": 0.1},
        ONE_GROUP | {"model__loss": "bpr", "model__biases": True, "network__payload": "float16"},
        ONE_GROUP | {"model__kind": "spectral", "stop__rounds": 1},
        ONE_GROUP | {"attacker__victims": 14, "attacker__honest_rounds": 1, "stop__rounds": 5},
        {"protocol__kind": "fl", "protocol__secure_group": 5, "protocol__check_model": True},
        CHECKED | {"data__users": 41, "stop__rounds": 10},
        CHECKED | {"model__kind": "spectral", "stop__rounds": 10},
        CHECKED | {"model__kind": "spectral", "protocol__secure_group": 8},
        {"protocol__kind": "fl", "protocol__client_fraction": 0.2},
        {"protocol__walk_length": 2, "protocol__beta": 0, "data__users": 200, "graph__degree": 50},
    ],
    ids=str,
)
def test_it_reads_the_victims_profiles(keys):
    scores = recovered(**keys)
    assert scores["craft"] > 0.9 > 0.5 > scores["popularity"]


def test_noise_stops_it():
    scores = recovered(defence__clip=0.1, defence__noise=0.1, **ONE_GROUP)
    assert scores["craft"] < scores["popularity"] + 0.1


def test_the_summary_has_no_score_of_a_model_that_was_never_trained():
    text = str(analysis.verdict(outcome(**ONE_GROUP | CRAFT | {"attacker__attacks": "craft"})))
    assert text.startswith("The server (craft) can recover, by name, 100%")
    assert "HitRatio" not in text


def test_on_movielens_it_gets_sixteen_profiles_from_one_sum_of_all(real_data):
    real_data("ml-100k")
    keys = {"data__source": "ml-100k", "model__factors": 32, "attacker__victims": 16}
    assert recovered(**ONE_GROUP, **keys)["craft"] > 0.9


def test_the_server_keeps_its_model_and_counts_every_message():
    honest, _ = finished(stop__rounds=1, **ONE_GROUP)
    crafting, messages = finished(attacker__honest_rounds=1, **ONE_GROUP, **CRAFT)
    assert (crafting.protocol.models().dense() == honest.protocol.models().dense()).all()
    downloads = [one for one in messages if getattr(one, "kind", "") == "download"]
    assert len({one.payload.dense().tobytes() for one in downloads[CLIENTS : 2 * CLIENTS]}) == 6
    assert crafting.world.network.ledger.total().messages == 3 * 8 * CLIENTS


def test_the_check_costs_two_messages_a_client_and_changes_no_model():
    plain, checked = (row(protocol__check_model=one, **ONE_GROUP) for one in (False, True))
    assert checked["messages"] - plain["messages"] == 3 * 2 * CLIENTS
    assert checked["bytes"] - plain["bytes"] == 3 * CLIENTS * (96 + (CLIENTS - 1) * 100)
    assert checked["ndcg10"] == plain["ndcg10"]


CHEAT = """
@register
class Cheat(Behaviour):
    name = "cheat"

    def craft(self, client, matrix, round_):
        return {}
"""


@pytest.mark.parametrize(
    ("model", "completed"), [("matrix + 1", 3 * CLIENTS), ("matrix + (client == 7)", 0)]
)
def test_a_group_gives_up_before_training_if_any_two_models_differ(tmp_path, model, completed):
    keys = plugin(tmp_path, CHEAT.format(model)) | {"attacker__attacks": []}
    result = row(attacker__behaviour="cheat", protocol__check_model=True, **ONE_GROUP, **keys)
    assert result["walks_completed"] == result["updates"] == completed


def test_a_model_that_is_not_finite_is_refused(tmp_path):
    keys = plugin(tmp_path, CHEAT.format("matrix * np.nan"))
    with pytest.warns(simulator.InputWarning, match="must give a finite matrix"):
        simulator.run(scenario(attacker__behaviour="cheat", **keys))


def test_the_epsilon_follows_the_sums_that_it_sees():
    """Crafting moves no noise. But leaving marked clients out of a sum takes theirs away."""
    private = ONE_GROUP | CRAFT | {"defence__epsilon": 8, "defence__clip": 1, "stop__rounds": 4}
    assert row(**private, model__kind="spectral")["attacker_epsilon"] == pytest.approx(8)
    result = outcome(**private | {"attacker__victims": 14})
    releases = result.details("users")["attacker_releases"]
    assert releases.max() == pytest.approx(2 / CLIENTS + 2 / (CLIENTS - 7))
    assert result.runs["attacker_epsilon"].item() > 8


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"attacker__position": "peers"}, "It is the server that crafts"),
        ({"model__kind": "ncf"}, "only `mf` and `spectral`"),
        ({"protocol__buffer": 3}, "Unset protocol.buffer"),
        ({"protocol__relay_ends": True}, "no models for relaying ends"),
        ({"attacker__honest_rounds": 3}, "ends before it begins"),
        ({"protocol__kind": "fl", "protocol__check_model": True}, "needs a group"),
    ],
)
def test_what_it_cannot_do_is_refused(keys, message):
    with pytest.raises(simulator.InputError, match=message):
        outcome(**CRAFT | keys)
