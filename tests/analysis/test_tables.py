import pytest

from analysis import load_results, paper_table, summary_tables
from analysis.names import with_interval
from tests.analysis.folders import attacked, failed, run, sketch_sweep, walk_sweep, write_folder


def tables_of(path, runs):
    return {one.title: one.frame for one in summary_tables(load_results(write_folder(path, runs)))}


def test_the_main_table_has_both_rankings_beside_popularity_and_no_bytes_for_central(tmp_path):
    full = {"hr10_full": 0.2, "popularity_hr10_full": 0.05}
    runs = [
        run(seed=seed, curve=[(0, 0.1), (80_410, hr10)], **full)
        for seed, hr10 in enumerate((0.54, 0.56))
    ]
    runs.append(run("central", protocol="central", curve=[(0, 0.1), (0, 0.6)], **full))
    assert paper_table(write_folder(tmp_path, runs)).frame.to_numpy().tolist() == [
        ["A", "2", "0.550 ±0.127", "0.200 ±0.000", "80.4 MB"],  # 12.706 x 0.01
        ["central", "1", "0.600", "0.200", ""],
        ["popularity", "", "0.300", "0.050", ""],
    ]


def test_attacks_stand_beside_control_and_attacker(tmp_path):
    runs = [
        run(position, position=position, attacks=[("unmix.r_precision", value, 0.2)])
        for position, value in (("server", 0.9), ("peers", 0.4), ("eavesdropper", None))
    ]
    frame = tables_of(tmp_path, runs)["Every attack score"]
    assert dict(frame[["Attacker", "Score"]].to_numpy()) == {
        "server": "0.900 (0.200)",
        "peers": "0.400 (0.200)",
        "eavesdropper": "not scored",
    }


def test_failed_and_untrained_runs_are_counted_and_explained(tmp_path):
    runs = [run(hr10=0.5), failed(seed=1), failed(seed=2), failed("B", reason="=out of memory")]
    runs.append(run("C", curve=[(0, 0.1), (9, 0.1)], hr10=None))
    failures = tables_of(tmp_path, runs)["Failed runs"]
    assert paper_table(tmp_path).frame.to_numpy()[:, 1:3].tolist() == [
        ["1 (2 failed)", "0.500"],
        ["0 (1 failed)", "failed"],
        ["1", "not trained"],
    ]
    assert failures.to_numpy().tolist() == [["A", "1, 2", "diverged"], ["B", "0", "=out of memory"]]


def test_a_guarantee_is_the_worst_seeds_and_is_never_rounded_down(tmp_path):
    runs = [
        run(seed=seed, dp_epsilon=epsilon, dp_delta=1e-6, defence="clip + noise")
        for seed, epsilon in enumerate((3.0, 5.001))
    ]
    (frame,) = tables_of(tmp_path, runs).values()
    assert list(frame.iloc[0][["ε if each update\nis seen alone", "δ"]]) == ["5.01", "1e-06"]


@pytest.mark.parametrize(
    "runs", [walk_sweep(), sketch_sweep(), [attacked("fl-arw", 0)], [failed()]]
)
def test_tables_are_text(tmp_path, runs):
    for frame in tables_of(tmp_path, runs).values():
        assert all(isinstance(cell, str) and "nan" not in cell for cell in frame.to_numpy().flat)


@pytest.mark.parametrize(
    ("mean", "high", "unit", "text"),
    [
        (0.5, float("nan"), "score", "0.500"),
        (-0.0001, 0.01, "", "0.000 ±0.010"),
        (1.5e9, 1.75e9, "bytes", "1.50 ±0.25 GB"),
        (12_345.6, 13_545.6, "count", "12,346 ±1,200"),
        (12.5, 12.5, "seconds", "12.5 s"),
        (558e3, 35.6e6, "bytes", "0.6 ±35.0 MB"),
    ],
)
def test_numbers(mean, high, unit, text):
    assert with_interval(mean, high, unit) == text
