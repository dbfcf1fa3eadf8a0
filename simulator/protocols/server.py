"""The server process."""

from typing import Literal

import numpy as np

from simulator.config import Config, NonNegative
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import check_bounded
from simulator.network.mailbox import Mailbox, Steps
from simulator.protocols.world import World


class ServerConfig(Config):
    server_lr: NonNegative = 1.0
    """Q += server_lr x aggregate(returned - sent), over the models that came back."""
    aggregate: Literal["mean", "sum"] = "mean"
    """`sum` keeps a client's weight the same at every walk length."""


class Server:
    """Adds up the models that come back, and steps the global model at the end of a round."""

    def __init__(self, config: ServerConfig, world: World) -> None:
        self._config, self._world = config, world
        self.model = world.learner.initial
        self.sent = world.wire.encode(self.model)
        """The model as clients get it. Updates are measured from it, so rounding is no update."""
        self._total = np.zeros(self.model.shape, np.float32)
        self._count = 0
        self._inbox: Mailbox[tuple[ItemFactors, int]] = Mailbox(world.env)
        world.env.process(self._inbox.serve(self._add))

    def receive(self, model: ItemFactors, count: int = 1) -> None:
        """Take a returned model, or the mean of `count` of them."""
        self._inbox.put((model, count))

    def step(self) -> Steps:
        yield self._world.env.timeout(0)  # let the inbox empty
        if self._count:
            share = 1 / self._count if self._config.aggregate == "mean" else 1
            with np.errstate(over="ignore", invalid="ignore"):
                matrix = self.model.dense() + self._total * (self._config.server_lr * share)
            check_bounded(matrix)
            self.model = ItemFactors(matrix)
            self.sent = self._world.wire.encode(self.model)
            self._total.fill(0)
            self._count = 0

    def _add(self, returned: tuple[ItemFactors, int]) -> None:
        model, count = returned
        if count == 1:
            model.add_difference(self.sent, self._total)
        else:
            self._total += count * (model.dense() - self.sent.dense())
        self._count += count
