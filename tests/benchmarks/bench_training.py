"""Whole simulations against implicit's BPR, which has no network at all."""

import time
from statistics import median

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from tests.benchmarks.measuring import run_text, simulate

EPOCHS = 60


def rows_trained(simulation):
    """Each training steps on a client's items, and on four negatives for each."""
    return 5 * np.diff(simulation.split.train.indptr) @ simulation.world.learner.trainings


def implicit_rows_a_second(train):
    with threadpool_limits(1):
        from implicit.cpu.bpr import BayesianPersonalizedRanking

        model = BayesianPersonalizedRanking(32, iterations=EPOCHS, num_threads=1, random_state=0)
        start = time.process_time()
        model.fit(csr_matrix(train), show_progress=False)
        return 2 * EPOCHS * train.nnz / (time.process_time() - start)  # two rows a sample


@pytest.mark.parametrize(
    ("kind", "latency", "target"),
    [("fl-arw", "50 ms", 1.1), ("fl-arw", "lognormal(50 ms, 0.5)", 0.8), ("fl", "50 ms", 0.9)],
)
def test_rows_a_second(real_data, kind, latency, target):
    real_data("ml-100k")
    keys = {"data__source": "ml-100k", "protocol__kind": kind, "network__latency": latency}
    simulate(stop__rounds=2, **keys)  # compile
    pairs = []
    for _ in range(5):
        simulation, seconds = simulate(**keys)
        rate = rows_trained(simulation) / seconds
        pairs.append((rate, implicit_rows_a_second(simulation.split.train)))
    ours, theirs = (median(rates) / 1e6 for rates in zip(*pairs, strict=True))
    ratio = median(ours / theirs for ours, theirs in pairs)
    print(f"\n{kind}, {latency}: {ours:.1f} M rows/s, implicit {theirs:.1f}, ratio {ratio:.2f}")
    assert ratio >= target


def test_memory(real_data, tmp_path):
    real_data("ml-100k")
    run_text(tmp_path, "stop.rounds = 3", out="compile")
    usage = run_text(tmp_path, 'data.source = "ml-100k"\nstop.messages = 80000')
    print(
        f"\nfl-arw on ML-100K to 80,000 messages: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB"
    )
    assert usage.megabytes < 400
