"""Waits that share their event."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import simpy
from simpy.events import NORMAL, URGENT

_Callback = Callable[[simpy.Event], None]
_AFTER_URGENT: Any = (URGENT + NORMAL) / 2


class Timer:
    """Processes that start to wait in a row, and for the same instant, wait on one timeout.

    Everything happens in the order that a timeout for each would give. Where delays are constant,
    most tokens move in step, so this spares most of a run's events.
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
            if (event := self._now) is None or event.callbacks is None:
                self._now = event = self._timeout(delay)
                return event
        elif (event := self._later) is None or due != self._later_is_due:
            self._later = event = self._timeout(delay)
            self._later_is_due = due
            return event
        if type(event.callbacks) is list:
            _Sharers.take_over(event)
        return event

    def _timeout(self, delay: float) -> simpy.Event:
        self._next_number += 1
        return simpy.Timeout(self._env, delay)


class _Sharers(deque[_Callback]):
    """The callbacks of a shared timeout, which SimPy goes through once.

    If one starts or interrupts a process, that comes first, as it would between two timeouts.
    """

    __slots__ = ("_event",)
    _event: Any

    @classmethod
    def take_over(cls, event: Any) -> None:
        event.callbacks = sharers = cls(event.callbacks)
        sharers._event = event

    def __iter__(self) -> Iterator[_Callback]:
        event = self._event
        scheduled = event.env._queue
        while self:
            yield self.popleft()
            if self and scheduled and scheduled[0][1] == URGENT:
                event.callbacks = self
                event.env.schedule(event, _AFTER_URGENT)
                return
