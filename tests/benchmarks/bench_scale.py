"""An update's cost should follow the rows that it touches."""

from statistics import median

import pandas as pd
import pytest

from tests.benchmarks.measuring import run_text, simulate


@pytest.mark.parametrize("kind", ["fl-arw", "fl"])
def test_ten_times_the_clients_and_the_items(kind):
    def updates_a_second(scale, rounds=20):
        sizes = {"data__users": 943 * scale, "data__items": 1682 * scale}
        simulation, seconds = simulate(protocol__kind=kind, stop__rounds=rounds, **sizes)
        return simulation.world.learner.updates / seconds

    updates_a_second(1, 2)  # compile
    ratio = median(updates_a_second(10) / updates_a_second(1) for _ in range(3))
    print(f"\n{kind} at ten times the clients and items: {ratio:.2f} of the updates a second")
    assert ratio > 0.4


def test_movielens_1m(real_data, tmp_path):
    folder = real_data("ml-1m-pairs").resolve()
    text = f"""
    data = {{ source = '{folder / "train.tsv.gz"}', test_source = '{folder / "test.tsv.gz"}' }}
    protocol.server_lr = 10
    stop.rounds = 60
    """
    usage = run_text(tmp_path, text)
    curve = pd.read_csv(tmp_path / "out" / "curves.csv")
    reached = curve.query("hr10 >= 0.65")["round"].min()
    print(f"\nML-1M: 0.65 in round {reached}, {curve['hr10'].iloc[-1]:.3f} in round 60, {usage}")
    assert reached <= 60
    assert usage.seconds < 60


def test_100_000_clients(tmp_path):
    text = "data = { users = 100000, items = 20000 }\nprotocol.walk_ratio = 0.01\nstop.rounds = 10"
    usage = run_text(tmp_path, text)
    print(f"\n100,000 clients and 20,000 items, ten rounds: {usage}")
    assert usage.seconds < 180
    assert usage.megabytes < 3000
