"""Folders written by released versions must open for ever. Never regenerate these."""

from pathlib import Path

import pandas as pd

import analysis

FORMAT_1 = Path(__file__).parent / "format-1"


def test_format_1_opens_whole():
    results = analysis.load_results(FORMAT_1)
    for name in ("runs", "curves", "attacks"):
        written = pd.read_csv(FORMAT_1 / f"{name}.csv").select_dtypes("number").dropna(axis=1)
        loaded = getattr(results, name)[written.columns]
        pd.testing.assert_frame_equal(loaded, written, check_dtype=False)
    (run,) = (FORMAT_1 / "runs").iterdir()
    for path in set(run.glob("*.csv")) - {run / "curve.csv", run / "attacks.csv"}:
        assert len(results.details(path.stem)) == len(pd.read_csv(path)) > 0
    assert results.settings(run.name)["graph.kind"] == "similar"
    assert analysis.summary_tables(results)
