"""What an attacker's position lets it see."""

import hashlib
from collections.abc import Sequence

import numpy as np

from simulator.network.message import SERVER, GroupSum, Message
from simulator.randomness import Streams


class Vantage:
    """Under one seed, a larger fraction holds the clients and links of a smaller one."""

    def __init__(
        self, positions: Sequence[str], fraction: float, clients: int, streams: Streams
    ) -> None:
        size = max(1, round(fraction * clients)) if "peers" in positions and fraction else 0
        order = streams.numpy("attacker", "peers").permutation(clients)
        self.honest = np.sort(order[size:])
        self.insiders = frozenset(order[:size].tolist() + [SERVER] * ("server" in positions))
        self._tapped_share = fraction if "eavesdropper" in positions else 0.0
        self._key = streams.numpy("attacker", "links").bytes(16)

    def sees(self, event: Message | GroupSum) -> bool:
        if isinstance(event, GroupSum):
            return SERVER in self.insiders or all(self.taps(one, SERVER) for one in event.senders)
        return (
            event.sender in self.insiders
            or (event.delivered and event.receiver in self.insiders)
            or self.taps(event.sender, event.receiver)  # even if it is lost further on
        )

    def taps(self, one: int, other: int) -> bool:
        """Whether it reads this link, both ways. A hash decides, so links need not be listed."""
        if self._tapped_share in (0, 1):
            return bool(self._tapped_share)
        link = b"%d %d" % (min(one, other), max(one, other))
        draw = int.from_bytes(hashlib.blake2b(link, key=self._key, digest_size=8).digest())
        return draw < self._tapped_share * 2**64
