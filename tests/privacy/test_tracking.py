"""`link` and `pool` in whole runs."""

import pickle

import numpy as np
import pytest

from simulator.privacy.attacks.link import attack as link
from simulator.privacy.attacks.pool.attack import Pool
from simulator.privacy.attacks.visitors import visitors_of
from simulator.privacy.scoring.truth import GroundTruth
from simulator.privacy.targets import clients
from tests.runs import finished, outcome, wired

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::simulator.InputWarning")

BOTH = ["link", "pool"]
WALKS = """
data = { users = 80, items = 400, mean_profile = 20 }
model.factors = 16
graph.degree = 4
protocol = { walk_length = 5, aggregate = "sum", server_lr = 0.1 }
attacker = { attacks = ["link", "pool"], victims = 20, samples = 1 }
stop.rounds = 20
evaluation.every = 100
"""
ALL_LINKS = {"attacker__position": "eavesdropper", "attacker__fraction": 1.0}


def leaks(**keys):
    rows = outcome(WALKS, **keys).attacks.query("metric == 'r_precision' and target == 'clients'")
    return rows.set_index("attack")


def guesses(simulation):
    simulation.run()
    return [one.conclude(None).scores for one in simulation.attackers[0].clients.attacks]


@pytest.mark.parametrize(
    ("attack", "least", "keys"),
    [
        ("link", 0.9, {}),
        ("pool", 0.99, {"protocol__kind": "fl", "model__kind": "spectral", "stop__rounds": 2}),
        ("link", 0.55, {"attacker__position": "peers", "attacker__fraction": 0.2}),
        ("link", 0.7, {"attacker__position": "eavesdropper", "attacker__fraction": 0.3}),
        ("link", 0.8, {"protocol__buffer": 16}),
        ("pool", 0.99, {"protocol__kind": "fl", "stop__rounds": 2}),
        ("pool", 0.9, {"protocol__kind": "fl", "protocol__secure_group": 10, "stop__rounds": 15}),
        ("pool", 0.9, {**ALL_LINKS, "defence__share": 0.2}),
        ("pool", 0.8, {**ALL_LINKS, "defence__clip": 0.5, "defence__noise": 0.008}),
        ("pool", 0.99, {**ALL_LINKS, "protocol__kind": "gl-arw", "stop__rounds": 10}),
        ("pool", 0.99, {**ALL_LINKS, "protocol__kind": "gossip", "stop__rounds": 8}),
    ],
)
def test_profiles_are_recovered_by_name(attack, least, keys):
    rows = leaks(**keys | {"attacker__attacks": attack})
    assert rows["value"][attack] >= least
    assert rows["control"][attack] - 0.03 < rows["value"]["popularity"] < 0.45


def test_by_default_link_is_as_strong_as_with_every_update_until_its_budget_ends(monkeypatch):
    def value(**keys):
        return leaks(attacker__attacks="link", stop__rounds=5, **keys)["value"]["link"]

    default = value()
    assert default == value(attacker__link_every_update=True)
    monkeypatch.setattr(link, "_BUDGET", 1)
    assert value() < default - 0.03
    assert value(attacker__link_every_update=True) == default


def test_relaying_ends_hide_clients_only_from_a_server_without_the_graph():
    keys = {"protocol__relay_ends": True, "attacker__attacks": "link"}
    with_graph, without = leaks(**keys), leaks(attacker__knows_graph=False, **keys)
    assert with_graph["value"]["link"] > 0.8
    assert without["value"]["link"] == without["value"]["popularity"]
    assert "graph" in with_graph["knows"]["link"]
    assert "graph" not in without["knows"]["link"]


@pytest.mark.parametrize(
    ("keys", "tolerance"),
    [
        ({**ALL_LINKS, "network__encrypted": True, "stop__rounds": 3}, 0),
        ({**ALL_LINKS, "defence__clip": 0.01, "defence__noise": 0.1, "stop__rounds": 8}, 0.03),
        ({"defence__clip": 0.01, "defence__noise": 0.1, "stop__rounds": 8}, 0.03),
    ],
)
def test_with_nothing_to_see_they_score_as_popularity(keys, tolerance):
    values = leaks(**keys)["value"]
    assert values[BOTH].tolist() == pytest.approx([values["popularity"]] * 2, abs=tolerance)


def test_the_start_that_a_running_sum_carries_names_no_first_client(monkeypatch):
    seen = []
    monkeypatch.setattr(
        Pool, "observe", lambda self, view: seen.append(visitors_of(view, self.knowledge))
    )
    keys = {"attacker__position": "peers", "attacker__attacks": "pool", "protocol__carry": "sum"}
    finished(protocol__walk_length=60, stop__rounds=5, **keys)
    assert min(client for one in seen if one for client in one.trainers) >= 0


def test_guesses_do_not_depend_on_the_scorers_truth(monkeypatch):
    plain = wired(WALKS, stop__rounds=10)
    expected, of = guesses(plain), GroundTruth._of
    order = np.random.default_rng(0).permutation(80)
    monkeypatch.setattr(
        GroundTruth, "_of", lambda truth, chosen: of(truth, order[chosen])._replace(clients=chosen)
    )
    shuffled = wired(WALKS, stop__rounds=10)
    np.testing.assert_array_equal(guesses(shuffled), expected)
    scores = [run.attackers[0].clients._progress[10][0].value for run in (plain, shuffled)]
    assert scores[0] > 0.6 > 0.3 > scores[1]


@pytest.mark.parametrize("keys", [{}, {**ALL_LINKS, "protocol__kind": "gl-arw"}])
def test_concluding_changes_no_later_guess(keys, monkeypatch):
    often = guesses(wired(WALKS, stop__rounds=4, **keys))
    monkeypatch.setattr(clients, "is_checkpoint", lambda round_: False)
    np.testing.assert_array_equal(guesses(wired(WALKS, stop__rounds=4, **keys)), often)


@pytest.mark.parametrize("kind", ["fl", "fl-arw", "gl-arw", "gossip"])
def test_training_is_the_same_with_and_without_them(kind):
    def payloads(**keys):
        _, messages = finished(protocol__kind=kind, network__loss=0.05, **keys)
        return [(one.sent, one.sender, one.payload.dense().tobytes()) for one in messages]

    assert payloads(attacker__attacks=BOTH, **ALL_LINKS) == payloads()


def test_what_they_hold_does_not_grow_with_the_run():
    def held(rounds):
        simulation = wired(WALKS, stop__rounds=rounds, attacker__victims=3)
        simulation.run()
        states = [vars(attack) for attack in simulation.attackers[0].clients.attacks]
        return len(pickle.dumps([state | {"knowledge": None} for state in states]))

    # `pool` adds a row at each doubling, and `link` remembers the surroundings of some clients.
    assert held(60) == pytest.approx(held(15), rel=0.02)


@pytest.mark.parametrize(
    "keys",
    [
        {"model__factors": 1},
        {"model__negatives": 0, **ALL_LINKS},
        {"model__biases": True, "model__loss": "bpr"},
        {"defence__negatives": "popularity", "defence__share": 0.3, **ALL_LINKS},
        {"protocol__beta": 1.0},
        {"protocol__walk_length": 1},
        {"protocol__length": "geometric", "protocol__relay_ends": True, "graph__kind": "complete"},
        {"network__changed_rows_only": True, "attacker__position": "eavesdropper"},
        {"network__payload": "int8", "protocol__kind": "gossip", **ALL_LINKS},
        {"network__loss": 0.2, "network__retries": 2, "protocol__kind": "gl-arw", **ALL_LINKS},
        {"churn__online": "exponential(1 s)", "churn__offline": "exponential(1 s)"},
    ],
)
def test_they_never_fall_clearly_below_popularity(keys):
    values = leaks(stop__rounds=5, **keys)["value"]
    assert values[BOTH].min() >= values["popularity"] - 0.03
