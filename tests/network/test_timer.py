"""Shared timeouts against their plain twin, which is a timeout for every wait."""

from random import Random

import pytest
import simpy

from simulator.network.timer import Timer
from tests.runs import finished

DELAYS = [0, 0, 1, 1, 1, 1, 1, 2]


def history(seed, make_wait):
    """Who resumed when, and how many events that took. Some waits pass the timer by."""
    env, log = simpy.Environment(), []
    wait = make_wait(env)

    def process(name):
        rng = Random(f"{seed} {name}")
        for _ in range(30):
            yield (wait if rng.random() < 0.9 else env.timeout)(rng.choice(DELAYS))
            log.append((env.now, name))

    for name in range(12):
        env.process(process(name))
    events = 0
    while env.peek() < simpy.core.Infinity:
        env.step()
        events += 1
    return log, events


@pytest.mark.parametrize("seed", range(20))
def test_processes_resume_in_the_order_of_plain_timeouts(seed):
    shared, fewer = history(seed, lambda env: Timer(env).after)
    plain, events = history(seed, lambda env: env.timeout)
    assert shared == plain
    assert fewer < 0.8 * events


@pytest.mark.parametrize("kind", ["fl", "fl-arw", "gl-arw", "gossip"])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"network__preset": "ideal"},
        {"network__loss": 0.1, "network__retries": 2, "defence__clip": 0.3, "defence__noise": 0.01},
    ],
)
def test_a_run_sends_the_same_bits_at_the_same_times_with_plain_timeouts(monkeypatch, kind, keys):
    def messages():
        _, sent = finished(protocol__kind=kind, **keys)
        return [
            (one.sent, one.sender, one.receiver, one.delivered, one.payload.dense().tobytes())
            for one in sent
            if one.payload
        ]

    shared = messages()
    monkeypatch.setattr(Timer, "after", lambda timer, delay: timer._env.timeout(delay))
    assert len(shared) > 100
    assert shared == messages()
