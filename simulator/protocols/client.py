"""The client process."""

from collections.abc import Callable
from functools import partial
from typing import Generic

from simulator.learning.factors import ItemFactors
from simulator.network.mailbox import Item, Mailbox
from simulator.protocols.world import World


class Client(Generic[Item]):
    """Handles what comes to its inbox, in order of arrival, in the way that its protocol says."""

    __slots__ = ("inbox", "index", "model", "trainings")

    def __init__(
        self, world: World, index: int, handle: Callable[["Client[Item]", Item], None]
    ) -> None:
        self.index = index
        self.model: ItemFactors = world.learner.initial
        """Its own item factors, where there is no server."""
        self.trainings = 0
        """How often `model` has been trained, by anybody."""
        self.inbox: Mailbox[Item] = Mailbox(world.env)
        world.env.process(self.inbox.serve(partial(handle, self)))
