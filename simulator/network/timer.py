"""Waits that share their event."""

import simpy


class Timer:
    """Processes that start to wait in a row, and for the same instant, wait on one timeout.

    SimPy resumes them in that order, as it would with a timeout each. Where delays are constant,
    most tokens move in step, so this spares half of a run's events.
    """

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._latest, self._due = env.event(), env.now

    def after(self, delay: float) -> simpy.Event:
        now = self._env.now
        due = now + delay
        if due == now:  # it has to come after everything that is already due
            return simpy.Timeout(self._env, delay)
        if due != self._due:
            self._latest, self._due = simpy.Timeout(self._env, delay), due
        return self._latest
