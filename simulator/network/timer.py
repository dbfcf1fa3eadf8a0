"""Waits that share their event."""

import simpy


class Timer:
    """Processes that start to wait in a row, and for the same instant, wait on one timeout.

    SimPy resumes them in the order that a timeout for each would give. Only a process that one of
    them starts has to wait for the rest. Where delays are constant, most tokens move in step, so
    this spares most of a run's events.
    """

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._now: simpy.Event | None = None
        self._later: simpy.Event | None = None
        self._later_is_due = env.now
        # SimPy numbers the events that it schedules. A gap tells that someone else scheduled one.
        self._numbers, self._next_number = env._eid, 0

    def after(self, delay: float) -> simpy.Event:
        """To be waited for at once, since the order of waiting is that of being resumed."""
        if (number := next(self._numbers)) != self._next_number:
            self._now = self._later = None
        self._next_number, now = number + 1, self._env.now
        if (due := now + delay) == now:
            if self._now is None or self._now.callbacks is None:
                self._now = self._timeout(delay)
            return self._now
        if self._later is None or due != self._later_is_due:
            self._later, self._later_is_due = self._timeout(delay), due
        return self._later

    def _timeout(self, delay: float) -> simpy.Event:
        self._next_number += 1
        return simpy.Timeout(self._env, delay)
