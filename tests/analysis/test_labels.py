"""What is shown and how it is judged comes from the folder, so plugins fare like our own parts."""

import json

import pytest

import analysis
from analysis import ResultsError, load_results, summary_tables
from analysis.figures import applicable_figures
from tests.analysis.folders import run, write_folder, write_format_2

NOISE = "defence.noise"
JOULES = {"label": "Energy spent", "unit": "count", "better": "lower", "topic": "cost"}


def shown(results):
    return "\n".join(
        f"{table.title}\n{table.frame.to_csv()}\n{table.note}" for table in summary_tables(results)
    )


def test_a_plugins_columns_are_shown_with_their_label_unit_and_control(tmp_path):
    labels = {
        "joules": JOULES,
        "stored": {"label": "Storage", "unit": "bytes", "from a later version": 1},
        "hit": {"label": "Hits", "unit": "score", "control": "luck"},
    }
    cells = {"stored": 2.5e6, "hit": 0.75, "luck": 0.25, "unlabelled": 3e-5}
    runs = [run(swept={"mine.rate": rate}, joules=12_000.4 * rate, **cells) for rate in (1, 2)]
    results = load_results(write_format_2(tmp_path, runs, labels))
    cost, other = (table.frame for table in summary_tables(results))
    assert list(cost["Energy spent"]) == ["12,000", "24,001"]
    assert other.iloc[0, 2:].to_dict() == {
        "Storage": "2.50 MB",
        "Hits": "0.750 (0.250)",
        "unlabelled": "3e-05",
    }
    ax = analysis.metric_against(results, metric="joules", against="mine.rate")
    assert ax.get_ylabel() == "Energy spent"


@pytest.mark.parametrize("is_defence", [False, True])
def test_no_plugins_attack_or_metric_vanishes_among_many(tmp_path, is_defence):
    attacks = [(f"{name}.r_precision", 0.9, 0.1) for name in ("pca", "unmix", "a", "b", "c", "d")]
    attacks += [("feeble.r_precision", 0.2, 0.1), ("own.overlap", 0.444, 0.1)]
    attacks += [("bare.oddity", 0.555, 0.1)]
    key = NOISE if is_defence else "protocol.beta"
    runs = [run(swept={key: value}, attacks=attacks, hr10=0.5) for value in (0, 1)]
    labels = {"overlap": {"label": "Overlap", "goal": "linkage", "leading": True}}
    results = load_results(write_format_2(tmp_path, runs, attack_metrics=labels))
    text = shown(results)
    for word in ("feeble", "Overlap", "0.444 (0.100)", "oddity", "0.555 (0.100)"):
        assert word in text
    ax = analysis.metric_against(results, metric="best-attributed.overlap", against=key)
    assert ax.get_ylabel() == "Best linkage attack by name:\nOverlap"


def test_an_attack_without_a_score_keeps_its_row(tmp_path):
    attacks = [("pca.r_precision", 0.9, 0.1), ("mine.unscored", None, None)]
    *_, table = summary_tables(load_results(write_format_2(tmp_path, [run(attacks=attacks)])))
    assert table.frame.set_index("Attack").loc["mine", "Score"] == "not scored"


def test_format_1_gets_its_labels_and_joins_format_2(tmp_path):
    old = write_folder(tmp_path / "old", [run("A", attacks=[("pca.r_precision", 0.9, 0.1)])])
    attacks = [("pca.r_precision", 0.8, 0.1, {"knows": "graph", "n_unknown": 2})]
    new = write_format_2(tmp_path / "new", [run("B", attacks=attacks)], {"hr10": {"label": "New"}})
    assert load_results(old).labels.metric("hr10").baseline == "popularity_hr10"
    both = load_results(new, old)
    assert both.labels.metric("hr10").label == "New"
    assert both.attacks[["knows", "n_unknown"]].to_numpy().tolist() == [["graph", 2], ["", 0]]


@pytest.mark.parametrize("metrics", [[], {"a": 1}, {"a": {}}, {"a": {"label": "A", "control": []}}])
def test_damaged_labels_are_named(tmp_path, metrics):
    path = write_format_2(tmp_path, [run()]) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"metrics": metrics}))
    with pytest.raises(ResultsError, match=r"manifest\.json is damaged .*'metrics'"):
        load_results(tmp_path)


def test_a_plugins_file_is_loaded_like_ours(tmp_path):
    files = {"merges": [{"round": 1, "value": "text"}]}
    results = load_results(write_format_2(tmp_path, [run(files=files)]))
    assert results.details("merges")[["round", "value"]].to_numpy().tolist() == [[1, "text"]]


def test_unknown_members_are_never_shown_as_safe(tmp_path):
    def point(noise, value, unknown):
        attacks = [
            (f"{name}.r_precision", score, 0.1, {"n_unknown": unknown})
            for name, score in (("pca", value), ("popularity", value and 0.3))
        ]
        return run(swept={NOISE: noise}, attacks=attacks, hr10=0.6 - noise / 10)

    runs = [point(0, 0.9, 0), point(0.1, 0.2, 7), point(0.2, 0.5, 0), point(0.3, None, 10)]
    results = load_results(write_format_2(tmp_path, runs))
    assert analysis.defence_thresholds(results)["noise"].isna().all()
    assert results.attacks.query("attack == 'pca'")["value"].tolist()[:3] == [0.9, 0.2, 0.5]
    assert "0.200 (0.100)" not in shown(results)
    first = analysis.verdict(results).findings[0].answer
    assert "No leak is given for A (noise 0.1) and A (noise 0.3)" in first
    ax = analysis.defence_tradeoff(results)
    front = next(line for line in ax.lines if line.get_label() == "Pareto front")
    assert list(front.get_xdata()) == [0.5, 0.9]


def test_staleness_is_drawn_as_a_distribution(tmp_path):
    counts = [{"staleness": age, "returns": count} for age, count in ((0, 1), (1, 2), (4, 1))]
    results = load_results(write_format_2(tmp_path, [run(files={"staleness": counts})]))
    drawn = analysis.staleness(results).lines[0].get_xydata()
    assert drawn.tolist() == [[0, 0.25], [1, 0.75], [4, 1]]


@pytest.mark.parametrize("own_baseline", [False, True])
def test_a_new_question_gets_intervals_tables_and_figures_like_ours(tmp_path, own_baseline):
    def point(variant, seed, score):
        cells = {"baseline": 0.6} if own_baseline else {}
        attacks = [("clients:age.mae_gain", score + seed / 100, 0.5, cells)]
        attacks += [] if own_baseline else [("clients:popularity.mae_gain", 0.6, 0.6)]
        progress = [
            {"round": k, "attack": "age", "metric": "mae_gain", "value": score * k / 2}
            | {"control": 0.5}
            for k in (1, 2)
        ]
        curve = [(0, 0.1), (5, 0.4), (9, 0.5)]
        return run(variant, seed, attacks=attacks, curve=curve, files={"progress": progress})

    runs = [point(name, k, score) for name, score in (("A", 0.9), ("B", 0.7)) for k in range(3)]
    labels = {"mae_gain": {"label": "gain", "goal": "attribute", "leading": True}}
    results = load_results(write_format_2(tmp_path, runs, attack_metrics=labels))
    row = analysis.paper_table(results).frame.iloc[0]
    assert list(row[-2:]) == ["0.910 ±0.025 (0.500)", "0.600"]  # 4.303 x 0.01 / √3
    assert "0.710 under B and 0.910 under A (gain), where the baseline gets 0.600" in str(
        analysis.verdict(results)
    )
    specs = {spec.name: spec for spec in applicable_figures(results, None)}
    for name in ("attacks", "victims-rounds", "leakage-quality"):
        legend = {text.get_text() for text in specs[name].draw().legends[0].get_texts()}
        assert {"control", "baseline"} <= legend


def test_one_metric_on_two_targets_is_two_questions(tmp_path):
    attacks = [("membership.auc", 0.99, 0.5), ("clients:attribute.auc", 0.7, 0.5)]
    table = summary_tables(load_results(write_format_2(tmp_path, [run(attacks=attacks)])))[0]
    assert table.frame["Attack"].tolist() == ["membership", "attribute"]
