import cProfile
import pstats

import pytest
import tomli_w

from simulator import InputError, InputWarning, load_scenario
from simulator.experiment.plan import Plan
from simulator.experiment.preview import derived_settings
from simulator.scenario.source import parse_value, parse_values
from tests.runs import scenario

LAYERS = """
protocol.beta = 0.2
protocol.walk_length = 3

[variants.A]
protocol.beta = 0.3
model.factors = 4

[variants.B]
protocol.walk_length = 5
sweep.model.factors = [6, 7]

[sweep]
"model.factors" = [2]
seed = [0, 1]
"""


def values(loaded, *keys):
    return [(point.variant, *map(point.settings.used.get, keys)) for point in loaded.points]


def test_the_defaults_are_the_documented_interface():
    used = scenario("[attacker]").points[0].settings.used
    expected = {
        **{"seed": 0, "data.users": 943, "data.items": 1682, "model.factors": 32},
        **{"model.learning_rate": 0.05, "model.regularization": 0.01, "model.negatives": 4},
        **{"graph.kind": "regular", "graph.degree": 20, "protocol.kind": "fl-arw"},
        **{"protocol.walk_length": 10, "protocol.beta": 0.1, "protocol.server_lr": "auto"},
        **{"network.latency": "50 ms", "network.bandwidth": "100 Mbit/s", "stop.rounds": 50},
        **{"attacker.position": ["server"], "attacker.samples": 100},
    }
    assert {key: used[key] for key in expected} == expected


def test_later_layers_win():
    keys = "protocol.beta", "protocol.walk_length", "model.factors"
    assert values(scenario(LAYERS, seed=0), *keys) == [
        ("A", 0.3, 3, 2),
        ("B", 0.2, 5, 6),
        ("B", 0.2, 5, 7),
    ]
    loaded = scenario(LAYERS, seed=0, model__factors=9, protocol__beta=0, vary={keys[0]: [0.5]})
    assert values(loaded, *keys) == [("A", 0.5, 3, 9), ("B", 0.5, 5, 9)]
    assert loaded.swept == ["protocol.beta"]


def test_seeds_and_only(tmp_path):
    (tmp_path / "s.toml").write_text(LAYERS)
    loaded = load_scenario(tmp_path / "s.toml", seeds=3, only=["A"])
    assert values(loaded, "seed") == [("A", 0), ("A", 1), ("A", 2)]
    with pytest.raises(InputError, match=r"no variant 'b'. Did you mean 'B'"):
        load_scenario(tmp_path / "s.toml", only=["b"])


def test_false_unsets_a_key_or_a_table():
    text = "stop.messages = 9\nnetwork.preset = 'mobile'\nsweep.attacker.samples = [1, 2]"
    (point,) = scenario(text, stop__messages=False, attacker=False, network__upload=False).points
    assert point.settings.stop.messages is point.settings.attacker is None
    assert (point.settings.network.upload, point.settings.network.loss) == (None, 0.02)


def test_grid_points_that_resolve_alike_share_a_run():
    vary = {
        "protocol.kind": ["fl", "fl-arw"],
        "protocol.walk_length": [2, 10],
        "network.latency": ["50 ms", "0.05 s"],
    }
    plan = Plan(scenario(vary=vary))
    assert (len(plan.points), len(plan.runs)) == (8, 3)


@pytest.mark.parametrize("kind", ["fl", "fl-arw", "gl-arw", "central", "sketch"])
def test_the_saved_settings_resolve_to_the_same_run(kind):
    keys = {"network__preset": "mobile", "network__upload": False, "graph__kind": "similar"}
    keys |= {"attacker": True, "churn": True, "defence__clip": 1, "sketch__epsilon": float("inf")}
    (run,) = Plan(scenario(protocol__kind=kind, **keys)).runs.values()
    assert list(Plan(scenario(tomli_w.dumps(run.job.tables))).runs) == [run.id]


def test_idle_overrides_and_equal_variants_are_warned_of(tmp_path):
    (tmp_path / "s.toml").write_text(LAYERS)
    with pytest.warns(InputWarning) as caught:
        load_scenario(tmp_path / "s.toml", {"protocol.kind": "fl", "model.factors": 3,
                                            "protocol.beta": 0.5})  # fmt: skip
    assert [str(one.message) for one in caught] == [
        "No run uses protocol.beta, so its value changes nothing.",
        "The variants 'A' and 'B' have the same settings, so they share runs.",
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("graph.source = 'lastfm-2k'", 'needs graph.kind = "file"'),
        ("variants.A.attacker = false\nsweep.attacker.samples = [2]", "attacker = false is undone"),
    ],
)
def test_a_setting_that_would_silently_not_hold_is_warned_of(tmp_path, text, warning):
    (tmp_path / "s.toml").write_text(text)
    with pytest.warns(InputWarning, match=warning):
        load_scenario(tmp_path / "s.toml")


def test_synthetic_data_takes_no_test_file():
    with pytest.raises(InputError, match="cannot belong to it"):
        Plan(scenario(data__test_source=__file__))


def test_an_absurd_grid_is_refused_before_it_is_expanded():
    vary = {"seed": range(10**6), "model.factors": range(1, 1001)}
    with pytest.raises(InputError, match=r"1,000,000,000 runs.*1,000,000 values of seed"):
        scenario(vary=vary)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(f"[variants.v{k}]\n" for k in range(50_001)), "50,001 variants"),
        ("[" + ".".join("a" * 1200) + "]", "over 50 parts"),
        (".".join("a" * 100_000) + " = 1", "over 50 parts"),
        (" . ".join(['"a b"'] * 100_000) + " = 1", "over 50 parts"),
        ("a" * 100_000 + " = 1", r"unknown key 'a{200}\.\.\.'"),
        ("seed = " + "[" * 5000 + "]" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:12],
)
def test_an_absurd_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        scenario(text)


def test_a_dict_that_holds_itself_is_refused():
    tables = {}
    tables["data"] = tables
    with pytest.raises(InputError, match="nested too deeply"):
        load_scenario(tables)


def test_planning_takes_as_many_calls_for_each_seed_however_many_there_are():
    def calls(seeds):
        with cProfile.Profile() as profile:
            derived_settings(Plan(scenario(vary={"seed": range(seeds), "protocol.beta": [0]})))
        return pstats.Stats(profile).total_calls

    calls(1)  # fills the caches
    one, few, many = calls(1), calls(11), calls(201)
    assert (many - one) / 200 == pytest.approx((few - one) / 10, rel=0.02)


def test_command_line_values():
    texts = ["3", ".5", "true", "fl-arw", "50 ms", '"7"', "[pca,unmix]", "inf"]
    parsed = [3, 0.5, True, "fl-arw", "50 ms", "7", ["pca", "unmix"], float("inf")]
    assert list(map(parse_value, texts)) == parse_values(",".join(texts)) == parsed
    assert parse_values("uniform(1 s, 2 s),'a,b'") == ["uniform(1 s, 2 s)", "a,b"]


def test_a_doubtful_column_of_ratings_is_refused_only_by_a_model_that_reads_it(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text("".join(f"{k % 29},{k % 191},{500 + k}\n" for k in range(600)))
    assert len(Plan(scenario(data__source=path)).runs) == 1
    with pytest.raises(InputError, match=r"data\.rating_column"):
        Plan(scenario(data__source=path, model__loss="squared"))
