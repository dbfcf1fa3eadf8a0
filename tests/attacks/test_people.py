"""Attributes, communities and membership with memory."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import analysis
import simulator
from simulator.data.attributes import read_attribute
from tests.manual.pages import plugin_examples
from tests.runs import outcome, plugin, row, scenario, wired

TOWN = {"data__users": 200, "data__mean_profile": 20, "protocol__kind": "fl"}
ASKED = {"attacker__attacks": ["attribute", "community"], "attacker__attribute": "taste"}
ASKED |= {"attacker__victims": 100}
BLIND = {"attacker__position": "eavesdropper", "attacker__fraction": 1, "network__encrypted": True}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """The keys of a run whose attribute follows from the profiles, and the truth about it."""
    run = wired(attacker__victims=100, **TOWN)
    profiles, victims = run.profiles().toarray(), run.attackers[0].knowledge.victims
    unit = normalize(profiles)
    taste = np.linalg.svd(unit - unit.mean(axis=0))[0][:, 0] > 0
    coin = np.random.default_rng(0).random(len(taste)) < 0.5
    path = tmp_path_factory.mktemp("town") / "users.csv"
    pd.DataFrame({"user": range(len(taste)), "taste": taste, "coin": coin}).to_csv(
        path, index=False
    )
    return TOWN | ASKED | {"data__attributes": path}, profiles, victims, taste


def scores(result):
    return result.attacks.set_index(["attack", "metric"])["value"]


def test_against_fl_both_find_nearly_all_that_the_profiles_tell(town):
    keys, profiles, victims, taste = town
    found = scores(result := outcome(**keys))
    others = np.setdiff1d(np.arange(len(taste)), victims)
    twin = Ridge(alpha=1).fit(normalize(profiles[others]), taste[others])
    best = roc_auc_score(taste[victims], twin.predict(normalize(profiles[victims])))
    assert found["attribute", "auc_true_profiles"] == pytest.approx(best, abs=1e-3)
    assert found["attribute", "auc"] > best - 0.05 > 0.8
    assert found["community", "precision"] > 0.8 > 0.4 > found["popularity", "precision"]
    controls = result.attacks.query("attack == 'attribute'")["control"]
    assert list(controls) == pytest.approx([0.5, 0.5], abs=0.03)
    assert set(result.attacks["target"]) == {"clients"}
    text = str(analysis.verdict(result))
    assert "best attribute attack" in text
    assert f"the true profiles {best:.3f}" in text
    assert "a guess from profile sizes" in text


def test_a_community_is_the_tenth_with_the_highest_jaccard_index(town):
    keys, profiles, victims, _ = town
    run = wired(**keys)
    target = run.attackers[0].clients
    guessed = profiles[np.roll(victims, 1)] * (np.arange(len(victims)) % 2)[:, None]
    guessed = np.where(guessed.any(axis=1, keepdims=True), guessed, profiles[victims])
    (score,) = target.attacks[-1].of_profiles(guessed).evaluate(target._trial)
    others, rng = np.delete(profiles, victims, axis=0) > 0, np.random.default_rng(0)
    distances = [cdist(others, one > 0, "jaccard") for one in (guessed, profiles[victims])]
    shares = []
    for _ in range(20):  # ties are broken at random
        nearest = [np.argsort(one + 1e-9 * rng.random(one.shape))[:, :10] for one in distances]
        shares += [len(set(one) & set(two)) / 10 for one, two in zip(*nearest, strict=True)]
    assert score.value == pytest.approx(np.mean(shares), abs=0.01)
    assert score.control < 0.2 < score.value


def test_encrypted_links_and_random_labels_leave_chance(town):
    blind = scores(outcome(**town[0], **BLIND))
    assert (blind["attribute", "auc"], blind["community", "precision"]) == pytest.approx((0.5, 0.1))
    coin = scores(outcome(**town[0] | {"attacker__attribute": "coin"}))
    assert coin["attribute", "auc"] == pytest.approx(0.5, abs=0.15)


def test_no_attack_is_given_a_victims_attribute_or_profile(town):
    keys, profiles, victims, taste = town
    knowledge = wired(**keys).attackers[0].knowledge
    assert (knowledge.other_profiles.toarray() == np.delete(profiles, victims, axis=0)).all()
    assert (knowledge.other_attributes == np.delete(taste, victims)).all()


def test_the_auc_of_an_attribute_is_not_taken_for_that_of_membership(town):
    result = outcome(
        **town[0]
        | {
            "attacker__attacks": ["attribute", "membership"],
            "attacker__samples": 3,
            "defence__noise": 0.5,
        }
    )
    assert analysis.best_attacks(result, "auc")["attack"].item() == "membership"
    assert analysis.best_attacks(result, "auc", target="clients")["attack"].item() == "attribute"


def test_an_attack_that_lacks_its_key_is_left_out_with_the_reason():
    with pytest.warns(simulator.InputWarning, match="attacker.attribute is not set"):
        result = outcome(attacker__attacks=["attribute", "pca"], attacker__samples=2)
    assert set(result.attacks["attack"]) == {"pca"}
    with pytest.raises(simulator.InputError, match=r"needs data\.attributes"):
        outcome(attacker__attribute="gender")


def test_movielens_brings_its_own_attributes(real_data):
    real_data("ml-100k")
    run = wired(data__source="ml-100k", attacker__attribute="Gender", attacker__attacks="attribute")
    assert np.bincount(run.inputs.attribute).tolist() == [273, 670]


USERS = np.array([str(number) for number in range(1, 41)], object)


def attribute_of(tmp_path, text, name="gender", file="users.csv"):
    (tmp_path / file).write_text(text)
    return read_attribute(str(tmp_path / file), name, USERS).tolist()


@pytest.mark.parametrize(
    ("header", "line", "file"),
    [
        ("user,gender\n", "{user},{value}\n", "users.csv"),
        ("\ufeffGender;Age;User ID\r\n", " {value} ;30;{user}.0\r\n", "users.csv"),
        ("person_no\tgender\n", "{user}\t{value}\n", "users.tsv"),
        ("", '{{"id": {user}, "gender": "{value}"}}\n', "users.jsonl"),
        ("", "{user}|24|{value}|writer|85711\n", "u.user"),
        ("", "{user}::{value}::1::10::48067\n", "users.dat"),
    ],
)
def test_a_file_of_attributes_is_read_as_it_was_saved(tmp_path, header, line, file):
    lines = [line.format(user=user, value="FMfm"[user % 4]) for user in range(50, 0, -1)]
    assert attribute_of(tmp_path, header + "".join(lines), file=file) == [1, 0] * 20


def test_many_numbers_are_split_at_the_median_and_gaps_are_left_out(tmp_path):
    text = "user,age\n1,\n2,NA\n" + "".join(f"{user},{user}\n" for user in range(3, 41))
    with pytest.warns(simulator.InputWarning, match="2 of the users have no 'age'"):
        assert attribute_of(tmp_path, text, "age") == [-1] * 2 + [0] * 19 + [1] * 19


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,gendre\n1,F\n2,M\n", "no column 'gender'.*Did you mean 'gendre'"),
        ("1,F\n2,M\n", "no header"),
        ("user,gender\n1,F\n2,M\n1,M\n", "line 2.*a later row gives this user another"),
        ("user,gender\nu1,F\nu2,M\n", "no user of the data"),
        ("user,gender\n1,1\n2,2\n3,x\n", "line 4.*a number is needed"),
        ("user,gender\n1,F\n2,F\n", "from 2 to 25 values"),
    ],
)
def test_a_doubtful_file_of_attributes_is_refused(tmp_path, text, message):
    with pytest.raises(simulator.InputError, match=message):
        attribute_of(tmp_path, text)


HALF = TOWN | {"data__non_members": 0.5, "data__items": 400}
HALF |= {"attacker__attacks": ["membership-memory", "membership-public"]}


def test_a_non_member_takes_part_with_an_empty_profile_and_is_not_evaluated():
    result = outcome(**HALF | {"attacker__attacks": ["pca", "pool"], "attacker__samples": 10})
    users = result.details("users")
    is_empty = users["profile_size"] == 0
    assert is_empty.sum() == 100
    assert (users["trainings"] == 3).all()
    assert (users["rank"].isna() == is_empty).all()
    assert set(result.details("victims")["user"]) <= set(users.loc[~is_empty, "user"])
    assert scores(result)["pca", "r_precision"] > 0.9


def test_memory_finds_members_where_one_update_does_not():
    keys = HALF | {"defence__clip": 0.5, "defence__noise": 0.05}
    short, long = (scores(outcome(stop__rounds=one, **keys)) for one in (1, 12))
    name = "membership-memory", "member_auc"
    assert long[name] > max(0.8, short[name] + 0.1)
    assert set(scores(outcome(**HALF, **BLIND)).xs("member_auc", level="metric")) == {0.5}


def test_the_public_has_only_the_models_and_stays_within_the_bound():
    keys = HALF | {"model__kind": "spectral", "protocol__secure_group": "all"}
    public = scores(outcome(attacker__position="public", **keys))
    assert public["membership-memory", "member_auc"] == 0.5
    assert public["membership-public", "member_auc"] > 0.65
    result = outcome(defence__epsilon=8, defence__adjacency="remove", **keys)
    noise, bound = result.runs.iloc[0][["dp_noise", "member_auc_bound"]]
    assert bound == pytest.approx(norm.cdf((3 / 200) ** 0.5 / noise / 2**0.5))
    assert 0.6 < scores(result)["membership-memory", "member_auc"] < bound
    assert f"ε allows at most {bound:.3f}" in str(analysis.verdict(result))
    assert "member_auc_bound" not in row(defence__epsilon=8, defence__clip=1, attacker__attacks=[])


def test_without_a_server_a_clients_own_models_show_whether_it_trains():
    keys = HALF | {"protocol__kind": "gossip", "attacker__position": "eavesdropper"}
    with pytest.warns(simulator.InputWarning, match="there is no server"):
        found = scores(outcome(attacker__fraction=1, **keys))
    assert found["membership-memory", "member_auc"] > 0.55


@pytest.mark.parametrize("keys", [{"model__leaky_negatives": True}, {"model__kind": "ncf"}])
def test_other_learners_take_an_empty_profile(keys):
    assert scores(outcome(**HALF | keys))["membership-memory", "member_auc"] > 0.9


def test_a_ranking_of_items_may_not_know_the_other_profiles(tmp_path):
    source = plugin_examples()["tally"][0].replace(
        '("popularity",)', '("popularity", "other_profiles")'
    )
    with pytest.warns(simulator.InputWarning, match="knows other_profiles"):
        simulator.run(scenario(attacker__attacks="tally", **plugin(tmp_path, source)))
