"""Start-up, parallel speed-up, and the overhead of a run in a sweep."""

import json
from statistics import mean, median

from tests.benchmarks.measuring import command, run_text


def test_help():
    seconds = median(command("--help").seconds for _ in range(5))
    print(f"\narwsim --help: {seconds:.2f} s")
    assert seconds < 0.5


def test_two_jobs(tmp_path):
    run_text(tmp_path, "stop.rounds = 3", out="compile")
    text = f"stop.rounds = 220\nevaluation.every = 10\nsweep.seed = {list(range(12))}"
    one, two = (run_text(tmp_path, text, "--jobs", jobs, out=str(jobs)) for jobs in (1, 2))
    records = (tmp_path / "1").glob("runs/*/run.json")
    each = mean(json.loads(path.read_text())["wall_seconds"] for path in records)
    ratio = one.seconds / two.seconds
    print(f"\nTwelve runs of {each:.0f} s: --jobs 2 is {ratio:.2f} times as fast as --jobs 1")
    assert ratio >= 1.6


def test_overhead_of_tiny_runs(tmp_path):
    text = f"""
    data = {{ users = 30, items = 130, mean_profile = 5 }}
    stop.rounds = 1
    sweep.seed = {list(range(500))}
    """
    seconds = run_text(tmp_path, text, "--jobs", 1).seconds / 500
    print(f"\n500 tiny runs: {seconds:.3f} s each, all included")
    assert seconds < 0.2
