"""Shared timeouts against their plain twin, which is a timeout for every wait."""

from random import Random

import pytest
import simpy

from simulator.network.timer import Timer
from tests.runs import finished

DELAYS = [0, 0, 1, 1, 1, 1, 1, 2]


def history(seed, make_wait):
    """Who did what when, and how many events that took.

    Some waits pass the timer by, and some processes start or interrupt others.
    """
    env, log, processes = simpy.Environment(), [], []
    wait = make_wait(env)

    def process(name, steps):
        rng = Random(f"{seed} {name}")
        for step in range(steps):
            log.append((env.now, name))
            choice, other = rng.random(), rng.choice(processes)
            if choice < 0.03:
                processes.append(env.process(process(f"{name}.{step}", 3)))
            elif choice < 0.06 and other.is_alive and other is not env.active_process:
                other.interrupt()
            event = (wait if rng.random() < 0.95 else env.timeout)(rng.choice(DELAYS))
            try:
                yield event if rng.random() < 0.95 else event | wait(1)
            except simpy.Interrupt:
                log.append((env.now, name, "interrupted"))

    processes += [env.process(process(name, 30)) for name in range(12)]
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
    assert fewer < 0.9 * events


@pytest.mark.parametrize("kind", ["fl", "fl-arw", "gl-arw", "gossip"])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"network__preset": "ideal", "network__loss": 0.1, "network__retries": 2},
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
