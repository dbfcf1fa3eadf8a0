"""The client process."""

from collections.abc import Callable
from typing import Generic, NamedTuple

import simpy

from simulator.engine.world import World
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import Provenance
from simulator.network.mailbox import Item, Steps


class Kept(NamedTuple):
    """The origin of a client's own model. Others' earlier trainings are not told apart in it."""

    client: int
    trained_at: float
    """When that client had last trained."""


class Client(Generic[Item]):
    """Handles what comes to its inbox, in order of arrival, in the way that its protocol says."""

    __slots__ = ("_idle", "_inbox", "_timer", "index", "model", "trainings")

    model: ItemFactors
    """Its own model, where there is no server."""

    def __init__(
        self, world: World, index: int, handle: Callable[["Client[Item]", Item], None]
    ) -> None:
        self.index = index
        self.trainings = 0
        """How often `model` has been trained, by anybody."""
        self._inbox: list[Item] = []
        self._timer, self._idle = world.network.timer, world.env.event()
        world.env.process(self._run(handle))

    def receive(self, item: Item, by: simpy.Event | None = None) -> None:
        """It is handled before any event that is scheduled after this call, or `by` that one."""
        self._inbox.append(item)
        # `_idle` never happens. The process is moved from it to an event that others may share.
        if waiting := self._idle.callbacks:
            (by or self._timer.after(0)).callbacks.append(waiting.pop())

    def keep(self, model: ItemFactors, trained_at: float) -> None:
        self.model = model.with_provenance(Provenance(Kept(self.index, trained_at)))

    def _run(self, handle: Callable[["Client[Item]", Item], None]) -> Steps:
        while True:
            while self._inbox:
                handle(self, self._inbox.pop(0))
            yield self._idle


class Clients(dict[int, Client[Item]]):
    """By index. A client's process starts when it is first needed."""

    def __init__(self, world: World, handle: Callable[[Client[Item], Item], None]) -> None:
        self._world, self._handle = world, handle

    def __missing__(self, index: int) -> Client[Item]:
        self[index] = client = Client(self._world, index, self._handle)
        return client
