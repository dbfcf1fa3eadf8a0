"""How one process hands work to another."""

from collections.abc import Callable, Generator
from typing import Any, Generic, TypeAlias, TypeVar

import simpy

Item = TypeVar("Item")

Steps: TypeAlias = Generator[simpy.Event, Any, None]
"""The body of a SimPy process, or a part of one."""


class Mailbox(Generic[Item]):
    """A queue with one reader.

    `simpy.Store` costs two events for each item, and events are as dear as training. This costs at
    most one. An item is handled before any event that is scheduled after it was put.
    """

    __slots__ = ("_bell", "_env", "_items")

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._items: list[Item] = []
        self._bell: simpy.Event | None = None

    def put(self, item: Item) -> None:
        self._items.append(item)
        if self._bell is not None:
            self._bell.succeed()
            self._bell = None

    def serve(self, handle: Callable[[Item], None]) -> Steps:
        """The reader's process: handle each item as it comes, for ever."""
        while True:
            while self._items:
                handle(self._items.pop(0))
            self._bell = simpy.Event(self._env)
            yield self._bell
