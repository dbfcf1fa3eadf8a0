"""How one process hands work to another."""

from collections import deque
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeAlias, TypeVar

import simpy

Item = TypeVar("Item")

Steps: TypeAlias = Generator[simpy.Event, Any, None]
"""The body of a SimPy process, or a part of one."""


class Mailbox(Generic[Item]):
    """A queue with one reader. An item is handled before any event scheduled after it was put.

    `simpy.Store` takes two events for each item and this takes at most one.
    """

    __slots__ = ("_arrival", "_env", "items")

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self.items: deque[Item] = deque()
        self._arrival: simpy.Event | None = None

    def put(self, item: Item) -> None:
        self.items.append(item)
        if self._arrival is not None:
            self._arrival.succeed()
            self._arrival = None

    def arrival(self) -> simpy.Event:
        """The event of the next `put`."""
        if self._arrival is None:
            self._arrival = simpy.Event(self._env)
        return self._arrival

    def get(self) -> Generator[simpy.Event, Any, Item]:
        """Wait for the next item, as in `item = yield from mailbox.get()`."""
        if not self.items:
            yield self.arrival()
        return self.items.popleft()

    def serve(self, handle: Callable[[Item], None]) -> Steps:
        """The reader's process: handle each item as it comes, for ever."""
        while True:
            while self.items:
                handle(self.items.popleft())
            yield self.arrival()
