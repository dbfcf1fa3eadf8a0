"""What every component must do, ours and the manual's worked examples alike."""

import tomllib
from functools import partial

import pytest

import simulator
from simulator.common.plugins import in_scope
from simulator.common.registry import registered
from simulator.engine.base import Protocol
from simulator.experiment.plan import Plan
from simulator.extend import Aggregator, Attack, Behaviour, Decoder, Defence
from simulator.scenario.schema import schema
from simulator.simulation.life import build
from tests import runs
from tests.manual.pages import plugin_examples
from tests.manual.reference import key_docstrings
from tests.runs import SMALL

EXAMPLES = plugin_examples()
QUOTA = """
from pydantic import Field

from simulator.extend import ServerConfig, ServerProtocol, register

class QuotaConfig(ServerConfig):
    quota: int = Field(5, ge=1)

@register
class QuotaWalks(ServerProtocol):
    name = "quota"
    config: QuotaConfig

    @classmethod
    def walks(cls, config, clients):
        return max(1, clients // config.quota)

    @classmethod
    def messages_per_walk(cls, config):
        return 2 * config.quota + 1

    def walk(self, token, client):
        yield from token.send(client)
        yield token.visit(beta=0.5)
        while token.trainings < self.config.quota:
            yield from token.step()
            yield token.visit(beta=0.5)
        yield from self.return_to_server(token)
"""
DEFENCES_ON = {"share": {"share": 0.5}, "clip": {"clip": 0.01}, "noise": {"noise": 0.01}}
DEFENCES_ON["signs"] = {"sign_step": 0.01}


FILES = []
outcome, row, scenario = (
    partial(call, plugins=FILES) for call in (runs.outcome, runs.row, runs.scenario)
)


@pytest.fixture(scope="module", autouse=True)
def _examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    for name, (source, _) in EXAMPLES.items():
        (folder / f"{name}.py").write_text(source)
    (folder / "quota.py").write_text(QUOTA)
    FILES[:] = sorted(folder.iterdir())


def repeatable(**keys):
    first, again, other = outcome(**keys), outcome(**keys), outcome(seed=1, **keys)
    assert first.runs.equals(again.runs)
    assert first.attacks.equals(again.attacks)
    assert not first.runs.drop(columns=["run_id", "seed"]).equals(
        other.runs.drop(columns=["run_id", "seed"])
    )
    return first


@pytest.mark.filterwarnings("ignore:In some runs no walk")
@pytest.mark.parametrize("name", [*registered(Protocol), "quota", "meeting"])
def test_a_protocol_repeats_ends_under_loss_and_can_be_watched(name):
    keys = {"protocol__kind": name, "sketch__length": 200}
    result = repeatable(network__loss=0.1, **keys).runs.iloc[0]
    assert result["messages"] == result["delivered"] + result["dropped"] + result["in_flight"]
    assert result["messages"] or result["updates"]
    assert row(network__loss=1, **keys)["delivered"] == 0
    for position in scenario(**keys).points[0].settings.protocol_type.positions:
        watching = {"attacker__position": position, "attacker__fraction": 0.5}
        seen = outcome(attacker__attacks="popularity", **watching, **keys).attacks["n"].min()
        is_sent_updates = position != "public" and (name, position) != ("fl", "peers")
        assert (seen > 0) == is_sent_updates


NEEDED = {"craft": {"attacker__behaviour": "craft", "attacker__honest_rounds": 1}}
NEEDED["membership-memory"] = {"data__non_members": 0.5}
NEEDED["membership-public"] = {"data__non_members": 0.5, "stop__rounds": 8}


@pytest.mark.parametrize(  # `attribute` needs a file, and has tests of its own
    ("kind", "name"),
    [("fl", name) for name in [*registered(Attack), "minority", "tally"] if name != "attribute"]
    + [("sketch", name) for name in registered(Decoder)],
)
def test_an_attack_repeats_has_a_control_and_beats_it(kind, name):
    keys = {"attacker__attacks": name, "attacker__samples": 12, "attacker__victims": 12}
    keys |= {"sketch__epsilon": 40, **NEEDED.get(name, {})}
    attacks = repeatable(protocol__kind=kind, sketch__length=1000, **keys).attacks
    needs = ("link", "pool") * (name == "community")
    assert set(attacks["attack"]) | {"popularity"} == {name, *needs, "popularity"}
    assert attacks[["value", "control"]].notna().all(axis=None)
    own = attacks[attacks["attack"] == name].iloc[0]
    assert name == "popularity" or own["value"] > own["control"] + 0.05


@pytest.mark.parametrize("name", [*registered(Defence), "signs"])
def test_a_defence_is_off_by_default_repeats_and_is_named_in_the_results(name):
    keys = {f"defence__{key}": value for key, value in DEFENCES_ON[name].items()}
    defended, plain = repeatable(protocol__server_lr=20, **keys), outcome(protocol__server_lr=20)
    assert (defended.runs["defence"][0], plain.runs["defence"][0]) == (name, "none")
    assert defended.curves["messages"].equals(plain.curves["messages"])
    assert not defended.curves["ndcg10"].equals(plain.curves["ndcg10"])


@pytest.mark.parametrize(
    "kind", [name for name in registered(Protocol) if name != "sketch"] + ["meeting"]
)
@pytest.mark.parametrize("name", ["mf", "neural"])
def test_a_model_repeats_and_learns_under_every_protocol(name, kind):
    keys = {"protocol__aggregate": "sum", "protocol__server_lr": 0.5}
    result = repeatable(model__kind=name, protocol__kind=kind, **keys)
    assert result.runs["model"][0] == name
    assert result.curves["ndcg10"].nunique() > 1


@pytest.mark.parametrize("name", ["ncf", "pfedrec", "fedrap"])
def test_the_fields_models_repeat(name):
    assert repeatable(model__kind=name).runs["model"][0] == name


@pytest.mark.parametrize("buffer", [False, 5])
@pytest.mark.parametrize("name", [*registered(Aggregator), "adam"])
def test_an_aggregator_repeats_moves_the_model_and_leaves_it_alone_at_a_zero_rate(name, buffer):
    keys = {"protocol__aggregate": name, "protocol__buffer": buffer, "protocol__kind": "fl"}
    repeatable(**keys)
    for rate in (0, 0.1):
        (run,) = Plan(loaded := scenario(protocol__server_lr=rate, **keys)).runs.values()
        with in_scope(loaded.plugins):
            (simulation := build([run.settings], run.inputs)).run()
        start, end = simulation.world.learner.initial, simulation.protocol.models()
        assert (start.dense() == end.dense()).all() == (rate == 0)


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "fl-arw") for name in [*registered(Behaviour), "reverse"]]
    + [(name, "gl-arw") for name in [*registered(Behaviour), "reverse"] if name != "craft"],
)
def test_a_behaviour_repeats_and_changes_the_run(name, kind):
    position = "peers" if kind == "gl-arw" else ["server", "peers"]
    keys = {"attacker__position": position, "attacker__attacks": "pca", "attacker__victims": 4}
    keys |= {"protocol__kind": kind, "protocol__server_lr": 20, "network__loss": 0.02}
    acted, plain = repeatable(attacker__behaviour=name, **keys), outcome(**keys)
    result = acted.runs.iloc[0]
    assert result["messages"] == result["delivered"] + result["dropped"] + result["in_flight"]
    assert acted.attacks["n"].all()
    assert acted.attacks["value"].equals(plain.attacks["value"]) == (name == "passive")


def test_the_worked_model_beats_popularity_on_movielens(real_data):
    real_data("ml-100k")
    keys = {"protocol__walk_ratio": 0.01, "stop__rounds": 70, "evaluation__every": 70}
    result = row(EXAMPLES["neural"][1], data__source="ml-100k", **keys)
    assert result["hr10"] > result["popularity_hr10"] + 0.05


def test_every_key_says_what_it_does():
    configs = [config for configs in schema().values() for config in configs]
    ours = [config for config in configs if config.__module__.startswith("simulator.")]
    assert [n for one in ours for n in one.model_fields if n not in key_docstrings(one)] == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_worked_example_is_short_and_runs_with_its_settings(name):
    source, settings = EXAMPLES[name]
    assert len(source.splitlines()) <= 50
    assert tomllib.loads(settings)
    result = outcome(SMALL + settings)
    chosen = scenario(SMALL + settings).points[0].settings.components
    assert name in [component.name for component in chosen]
    assert result.runs["updates"][0] > 0


def test_an_edited_plugin_is_a_new_run_and_its_keys_are_checked(tmp_path):
    source, settings = QUOTA, 'protocol = { kind = "quota", quota = 3 }'
    before = row(SMALL + settings)
    assert before["updates"] == 3 * (40 // 3) * 3
    (tmp_path / "quota.py").write_text(source + "# edited\n")
    assert row(SMALL + settings, plugins=[tmp_path / "quota.py"])["run_id"] != before["run_id"]
    with pytest.raises(simulator.InputError, match=r"protocol\.quota = 0 is not valid"):
        scenario(SMALL + settings, protocol__quota=0)


def test_a_scenario_keeps_the_plugin_that_it_was_loaded_with(tmp_path):
    source, settings = QUOTA, 'protocol = { kind = "quota", quota = 3 }'
    loaded = []
    for text in (source, source.replace("0.5", "0.0").replace("QuotaWalks", "Renamed")):
        (tmp_path / "quota.py").write_text(text)
        loaded.append(scenario(SMALL + settings, plugins=[tmp_path / "quota.py"]))
    old, new = (simulator.run(one, tmp_path / "out").runs.iloc[0] for one in loaded)
    assert old["messages"] > new["messages"] == 3 * (40 // 3) * 4


def test_an_entry_point_registers_its_components(tmp_path, monkeypatch):
    (tmp_path / "installed_idea.py").write_text(QUOTA.replace('"quota"', '"found"'))
    (metadata := tmp_path / "idea-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: idea\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[arwsim.plugins]\nidea = installed_idea\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert row(protocol__kind="found")["updates"] == 3 * 40


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\nimport no_such_module", r"ModuleNotFoundError.*broken.py, line 2"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        (QUOTA.replace('"quota"', '"fl"'), "name 'fl' is taken"),
        (
            QUOTA.replace("Field(5, ", "Field("),
            "'quota' of QuotaWalks needs a default",
        ),
    ],
)
def test_a_broken_plugin_is_bad_input(tmp_path, source, message):
    (tmp_path / "broken.py").write_text(source)
    with pytest.raises(simulator.InputError, match=message):
        scenario(plugins=[tmp_path / "broken.py"])


def test_a_protocol_that_reshapes_the_model_fails_its_run(tmp_path):
    slip = "token.model = type(token.model)(token.model.dense().T)\n        yield from token.send"
    source = QUOTA.replace("yield from token.send", slip)
    (tmp_path / "slip.py").write_text(source.replace('"quota"', '"slip"'))
    with pytest.warns(simulator.InputWarning, match=r"shape \(8, 150\), not \(150, 8\)"):
        simulator.run(scenario(plugins=[tmp_path / "slip.py"], protocol__kind="slip"))


@pytest.mark.parametrize("items", ["update.items + 1000", "update.items * 0", "update.items[1:]"])
def test_a_defence_that_returns_wrong_rows_fails_its_run(tmp_path, items):
    source = EXAMPLES["signs"][0].replace("Update(update.items", f"Update({items}")
    (tmp_path / "bad.py").write_text(source.replace("sign_step", "bad").replace('"signs"', '"bad"'))
    with pytest.warns(simulator.InputWarning, match="'bad' must return distinct items"):
        simulator.run(scenario(plugins=[tmp_path / "bad.py"], defence__bad=1))
