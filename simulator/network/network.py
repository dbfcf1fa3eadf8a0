"""The one door that every message goes through."""

from collections.abc import Callable

import simpy

from simulator.network.churn import Availability
from simulator.network.config import NetworkConfig
from simulator.network.ledger import Ledger
from simulator.network.links import Links
from simulator.network.message import GroupSum, Message
from simulator.randomness import Streams

Tap = Callable[[Message | GroupSum], None]


class Network:
    def __init__(
        self,
        env: simpy.Environment,
        config: NetworkConfig,
        clients: int,
        streams: Streams,
        availability: Availability | None = None,
    ) -> None:
        self.config = config
        self.availability = availability
        self.has_churn = availability is not None
        self.ledger = Ledger(clients)
        self.taps: list[Tap] = []
        self._env = env
        self._links = Links(env, config, clients, streams)
        self._loss, self._loss_rng = config.loss, streams.scalar("loss")

    def send(self, message: Message) -> simpy.Event:
        """Count and carry a message. By the returned event, `message.delivered` tells its fate."""
        message.sent = self._env.now
        self.ledger.record_sending(message)
        arrival = self._links.carry(message)
        arrival.callbacks.append(self._settle)
        return arrival

    def reveal(self, fact: GroupSum) -> None:
        """Show the taps what follows from several messages together. It costs nothing more."""
        for tap in self.taps:
            tap(fact)

    def is_online(self, node: int) -> bool:
        return self.availability is None or self.availability.is_online(node, self._env.now)

    def _settle(self, arrival: simpy.Event) -> None:
        message: Message = arrival.value  # type: ignore[assignment]
        lost = self._loss > 0 and self._loss_rng.random() < self._loss
        message.delivered = not lost and self.is_online(message.receiver)
        self.ledger.record_fate(message)
        for tap in self.taps:
            tap(message)
