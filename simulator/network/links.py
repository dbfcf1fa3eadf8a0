"""How long a message takes."""

from collections.abc import Generator

import simpy

from simulator.network.config import NetworkConfig
from simulator.network.message import Message
from simulator.network.units import Spread, bytes_a_second
from simulator.randomness import Streams


class _Queues:
    """One direction of every node's access link: first come, first served, at the full rate."""

    def __init__(self, client_rate: str | None, server_rate: str | None, clients: int) -> None:
        self.client_rate, self.server_rate = map(bytes_a_second, (client_rate, server_rate))
        self._rates = [self.client_rate] * clients + [self.server_rate]
        self._free_at = [0.0] * (clients + 1)

    def book(self, node: int, size: int, now: float) -> tuple[float, float]:
        """Take the next free turn, and return the waits until it starts and until it ends."""
        start = max(self._free_at[node] - now, 0.0)
        end = start + size / self._rates[node]
        self._free_at[node] = now + end
        return start, end


class Links:
    """Bits stream through: a message arrives when the slowest stage of its way has passed it."""

    def __init__(
        self, env: simpy.Environment, config: NetworkConfig, clients: int, streams: Streams
    ) -> None:
        self._env = env
        self._latency, self._rng = Spread.parse(config.latency), streams.scalar("latency")
        self._bandwidth = bytes_a_second(config.bandwidth)
        self._up = _Queues(config.upload, config.server_upload, clients)
        self._down = _Queues(config.download, config.server_download, clients)
        self._queued = any(
            (config.upload, config.download, config.server_upload, config.server_download)
        )

    def carry(self, message: Message) -> simpy.Event:
        """An event for when the last bit arrives, with the message as its value."""
        latency = self._latency.draw(self._rng)
        if self._queued:
            return self._env.process(self._through_queues(message, latency))
        return simpy.Timeout(self._env, latency + message.size / self._bandwidth, message)

    def _through_queues(
        self, message: Message, latency: float
    ) -> Generator[simpy.Event, None, Message]:
        env = self._env
        start, end = self._up.book(message.sender, message.size, env.now)
        yield env.timeout(start + latency)
        # The first bit is at the receiver. A lost message takes its turn there too.
        _, downloaded = self._down.book(message.receiver, message.size, env.now)
        yield env.timeout(max(end - start, message.size / self._bandwidth, downloaded))
        return message
