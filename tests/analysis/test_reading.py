import json
import math
import subprocess
import sys

import pytest

from analysis import ResultsError, load_results, summarise, verdict
from tests.analysis.folders import attacked, failed, run, write_folder
from tests.runs import SMALL, outcome


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "out", [attacked("A", 0), attacked("A", 1)])


def test_analysis_needs_nothing_of_the_simulator_nor_pyplot():
    code = "import sys, analysis; assert not {'simulator', 'matplotlib.pyplot'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_names_stay_text(tmp_path):
    names = ["NA", "007", "=1+1", "'quoted", "-", "True", "nan", 'a,b\n"c"']
    results = load_results(write_folder(tmp_path, [run(name, dataset="1e3") for name in names]))
    assert list(results.runs["variant"]) == results.variants == names
    assert set(results.runs["dataset"]) == {"1e3"}


def test_swept_values_are_numbers_where_all_can_be(tmp_path):
    runs = [
        run(swept={"sketch.epsilon": epsilon, "defence.clip": clip})
        for epsilon, clip in [(-2, "false"), (math.inf, 0.5)]
    ]
    results = load_results(write_folder(tmp_path, runs))
    assert list(results.runs["sketch.epsilon"]) == [-2, math.inf]
    assert list(results.runs["defence.clip"]) == ["false", "0.5"]
    assert len(results.where({"defence.clip": False}).runs) == 1


def test_numbers_are_read_exactly(tmp_path):
    value = 0.1 + 0.2
    assert load_results(write_folder(tmp_path, [run(hr10=value)])).runs["hr10"].item() == value


def test_per_run_files(folder):
    results = load_results(folder)
    run_id = results.runs["run_id"][1]
    assert set(results.details("hops")["run_id"]) == set(results.runs["run_id"])
    assert set(results.where(seed=1).details("hops")["run_id"]) == {run_id}
    assert results.details("ranks").empty
    assert results.settings(run_id) == {"seed": 1, "model.name": "A"}
    assert (results.run_folder(run_id) / "hops.csv").is_file()
    with pytest.raises(ResultsError, match="Did you mean 'hops'"):
        results.details("hop")


def test_where_keeps_variants_without_the_axis_and_names_the_nearest(tmp_path):
    runs = [run("fl"), *(run("arw", swept={"protocol.beta": beta}) for beta in (0, 0.1))]
    results = load_results(write_folder(tmp_path, runs))
    assert list(results.where({"protocol.beta": 0.1}).runs["variant"]) == ["fl", "arw"]
    with pytest.raises(ResultsError, match=r"Did you mean 'protocol\.beta'"):
        results.where(beta=0.1)
    with pytest.raises(ResultsError, match="Did you mean 'arw'"):
        results.where(variant="arv")


def test_missing_foreign_and_newer_folders(folder, tmp_path):
    with pytest.raises(ResultsError, match="at least one"):
        load_results()
    with pytest.raises(ResultsError, match="does not exist"):
        load_results(tmp_path / "nothing")
    for foreign in (tmp_path, folder / "runs.csv"):
        with pytest.raises(ResultsError, match="not a results folder"):
            load_results(foreign)
    (tmp_path / "manifest.json").write_text(json.dumps({"name": "a web app"}))
    with pytest.raises(ResultsError, match="not a results folder"):
        load_results(tmp_path)
    (folder / "manifest.json").write_text(json.dumps({"format": 99, "arwsim": "9.0"}))
    with pytest.raises(ResultsError, match="Upgrade arwsim"):
        load_results(folder)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("manifest.json", lambda text: text[:-5]),
        ("manifest.json", lambda text: b""),
        ("manifest.json", lambda text: b"{}"),
        ("manifest.json", None),
        ("runs.csv", lambda text: text[:-40]),
        ("runs.csv", lambda text: b""),
        ("runs.csv", lambda text: text.splitlines()[0]),
        ("runs.csv", lambda text: text.replace(b",ok,", b",fine,")),
        ("runs.csv", lambda text: text.replace(b"\n", b"\n../", 1)),
        ("runs.csv", lambda text: text.replace(b",A,1,", b",A,0,")),
        ("curves.csv", lambda text: text.replace(b"0.1,", b"low,", 1)),
        ("curves.csv", lambda text: b"\xff\xfe" + text),
        ("attacks.csv", lambda text: text.replace(b"value", b"score")),
        ("attacks.csv", None),
    ],
)
def test_a_damaged_file_is_named_with_its_repair(folder, name, damage):
    path = folder / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(ResultsError, match=f"{name}.*Run the scenario into this folder again"):
        load_results(folder)


def combined(tmp_path, first, second, **manifest):
    folders = (
        write_folder(tmp_path / "one", first),
        write_folder(tmp_path / "two", second, **manifest),
    )
    return load_results(*folders)


def test_a_run_in_two_folders_counts_once(tmp_path):
    runs = [run(seed=seed, curve=[(0, 0.1), (10, seed / 10)]) for seed in range(3)]
    results = combined(tmp_path, runs[:2], runs[1:])
    assert summarise(results, "hr10")[["variant", "n"]].to_numpy().tolist() == [["A", 3]]
    assert len(results.curves) == 6


def test_further_seeds_and_swept_values_join_their_variant(tmp_path):
    points = [(0, 2), (1, 2), (1, 5)]
    runs = [run(seed=seed, swept={"protocol.walk_length": n}, hr10=0.5) for seed, n in points]
    table = summarise(combined(tmp_path, runs[:1], runs[1:]), "hr10")
    assert table[["variant", "n"]].to_numpy().tolist() == [["A", 2], ["A", 1]]


@pytest.mark.parametrize("seed", [0, 1])
def test_one_name_for_other_settings_is_not_pooled(tmp_path, seed):
    slow = run(settings={"model.learning_rate": 0.01}, hr10=0.2)
    fast = run(seed=seed, settings={"model.learning_rate": 0.1}, hr10=0.6)
    table = summarise(combined(tmp_path, [slow, run("B", hr10=0.1)], [fast]), "hr10")
    assert dict(table[["variant", "mean"]].to_numpy()) == {"A (one)": 0.2, "B": 0.1, "A (two)": 0.6}


def test_folders_that_agree_still_join_when_a_third_does_not(tmp_path):
    folders = [
        write_folder(tmp_path / name, [run(seed=seed, settings={"stop.rounds": rounds}, hr10=0.5)])
        for seed, (name, rounds) in enumerate([("a", 5), ("b", 9), ("c", 5)])
    ]
    table = summarise(load_results(*folders), "hr10")
    assert dict(table[["variant", "n"]].to_numpy()) == {"A (a)": 2, "A (b)": 1}


def test_other_versions_are_not_pooled(tmp_path):
    results = combined(tmp_path, [run(seed=0)], [run(seed=1)], arwsim="0.2.0")
    assert results.variants == ["A (one)", "A (two)"]


def test_a_run_that_failed_and_was_repeated_has_finished(tmp_path):
    first = [run(hr10=0.1), failed(seed=1)]
    first[1]["row"]["run_id"] = run(seed=1)["row"]["run_id"]
    results = combined(tmp_path, first, [run(seed=1, hr10=0.3)])
    assert summarise(results, "hr10")[["n", "failed"]].to_numpy().tolist() == [[2, 0]]


def test_files_with_one_name_are_two_data_sets(tmp_path):
    sources = ["a/ratings.csv", "b/ratings.csv"]
    runs = [run(swept={"data.source": source}, dataset="ratings", hr10=0.5) for source in sources]
    assert list(summarise(load_results(write_folder(tmp_path, runs)), "hr10")["dataset"]) == sources


def test_any_table_can_carry_its_runs_keys(tmp_path):
    shared = {"settings": {"kind": "fl"}, "curve": [(0, 0.1), (9, 0.5)]}
    runs = [run("fl", 7, swept={"protocol.beta": beta}, **shared) for beta in (0, 1)]
    results = load_results(write_folder(tmp_path, runs))
    curves = results.with_keys(results.curves)[["variant", "seed", "protocol.beta", "hr10"]]
    expected = [["fl", 7, beta, hr10] for beta in (0, 1) for hr10 in (0.1, 0.5)]
    assert curves.to_numpy().tolist() == expected


def test_variants_on_other_data_are_other_data_sets():
    variants = "[variants.wide]\n[variants.narrow]\ndata.items = 120\n"
    variants += '[variants.fl]\nprotocol.kind = "fl"\ndata.validation = true\n'
    results = outcome(SMALL + variants)
    names = dict(zip(results.runs["variant"], results.runs["dataset"], strict=True))
    assert names["narrow"] == "synthetic (data.items = 120)"
    assert names["wide"] == names["fl"] == "synthetic (data.items = 150)"
    for popularity in results.runs["popularity_hr10"][:2]:
        assert f"{popularity:.3f}" in str(verdict(results))


def test_a_variant_that_sweeps_the_source_shares_its_data_with_one_that_does_not(tmp_path):
    path = tmp_path / "ratings.csv"
    pairs = [f"u{user},i{(user * 7 + step) % 150}" for user in range(40) for step in range(12)]
    path.write_text("\n".join(["user,item", *pairs]))
    text = "stop.rounds = 1\n[variants.one]\n[variants.both]\n"
    results = outcome(text + f'sweep."data.source" = ["synthetic", "{path.as_posix()}"]')
    assert results.runs["dataset"].tolist().count("synthetic") == 2


def test_folders_that_split_the_data_differently_are_other_data_sets(tmp_path):
    outcome(out=tmp_path / "one")
    outcome(out=tmp_path / "alike", protocol__kind="fl")
    outcome(out=tmp_path / "share", data__test_share=0.2)
    results = load_results(tmp_path / "one", tmp_path / "alike", tmp_path / "share")
    assert results.runs["dataset"].tolist() == ["synthetic (one)"] * 2 + ["synthetic (share)"]
