"""The one count of messages and bytes, by kind and by node."""

from collections import defaultdict
from dataclasses import dataclass

from simulator.network.message import Message


@dataclass(slots=True)
class Tally:
    messages: int = 0
    bytes: int = 0
    delivered: int = 0
    dropped: int = 0
    in_flight: int = 0


class Ledger:
    """A message costs its sender when it is sent, and its receiver only if it arrives."""

    def __init__(self, clients: int) -> None:
        self.kinds: defaultdict[str, Tally] = defaultdict(Tally)
        self.sent_messages = [0] * (clients + 1)
        self.sent_bytes = [0] * (clients + 1)
        self.received_messages = [0] * (clients + 1)
        self.received_bytes = [0] * (clients + 1)

    def record_sending(self, message: Message) -> None:
        tally, sender, size = self.kinds[message.kind], message.sender, message.size
        tally.messages += 1
        tally.bytes += size
        tally.in_flight += 1
        self.sent_messages[sender] += 1
        self.sent_bytes[sender] += size

    def record_fate(self, message: Message) -> None:
        tally = self.kinds[message.kind]
        tally.in_flight -= 1
        if message.delivered:
            tally.delivered += 1
            self.received_messages[message.receiver] += 1
            self.received_bytes[message.receiver] += message.size
        else:
            tally.dropped += 1

    def total(self) -> Tally:
        tallies = self.kinds.values()
        return Tally(*(sum(getattr(tally, name) for tally in tallies) for name in Tally.__slots__))
