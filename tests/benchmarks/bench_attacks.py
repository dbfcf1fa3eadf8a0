"""What the five basic attacks add to a run, on 100 observations."""

from tests.benchmarks.measuring import run_text

ATTACKER = '[attacker]\nattacks = ["dcor", "pca", "membership", "unmix", "popularity"]\n'


def test_time_on_movielens(real_data, tmp_path):
    real_data("ml-100k")
    run_text(tmp_path, "stop.rounds = 2\n" + ATTACKER + "samples = 2", out="compile")
    text = 'data.source = "ml-100k"\nstop.rounds = 40\n'
    alone, attacked = run_text(tmp_path, text, out="alone"), run_text(tmp_path, text + ATTACKER)
    print(f"\nML-100K: {alone.seconds:.1f} s alone, {attacked.seconds:.1f} s with the attacks")
    assert attacked.seconds - alone.seconds < 30


def test_memory_on_lastfm(real_data, tmp_path):
    real_data("lastfm-2k")
    usage = run_text(tmp_path, 'data.source = "lastfm-2k"\nstop.rounds = 40\n' + ATTACKER)
    print(f"\nLast.fm's 17,632 items with the attacks: {usage}")
    assert usage.megabytes < 2000
