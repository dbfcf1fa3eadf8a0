"""Acknowledgements and bounded retries of one message."""

from collections.abc import Generator
from dataclasses import replace
from random import Random
from typing import Any

import simpy

from simulator.network.mailbox import Steps
from simulator.network.message import SERVER, Message
from simulator.network.timeouts import ack_timeout
from simulator.protocols.rounds import Round
from simulator.protocols.routing import another_neighbour
from simulator.protocols.world import World

ACK_BYTES = 16


class Retries:
    """A sender's persistence. Between clients each new try goes to another neighbour.

    Two things are idealised. The timer runs only when something was really lost, so a slow link
    causes no retry. A copy that is sent because its acknowledgement was lost is paid for, but its
    receiver knows to discard it, so a walk never forks.
    """

    def __init__(self, world: World, round_: Round, rng: Random, first: Message) -> None:
        self._world, self._round, self._rng = world, round_, rng
        self._left = world.network.config.retries
        self._latest = first
        self._tried = {first.receiver}

    def until_delivered(self) -> Generator[simpy.Event, Any, Message]:
        """Follow up the first try. Returns the last, whether it was delivered or not."""
        while not self._latest.delivered:
            if not (yield from self._try_again("retry")):
                return self._latest
        self._world.env.process(self._until_acknowledged())
        return self._latest

    def _until_acknowledged(self) -> Steps:
        while True:
            if self._latest.delivered:
                latest = self._latest
                ack = Message("ack", latest.receiver, latest.sender, ACK_BYTES, walk=latest.walk)
                yield self._world.network.send(ack)
                if ack.delivered:
                    return
            if not (yield from self._try_again("duplicate")):
                return

    def _try_again(self, kind: str) -> Generator[simpy.Event, Any, bool]:
        world, sender, receiver = self._world, self._latest.sender, self._latest.receiver
        if not self._left:
            return False
        self._left -= 1
        yield world.env.timeout(ack_timeout(world.network.config))
        if not (self._round.is_open and world.network.is_online(sender)):
            return False
        if SERVER not in (sender, receiver) and world.graph:
            receiver = another_neighbour(world.graph, sender, self._tried, self._rng)
            self._tried.add(receiver)
        self._latest = replace(self._latest, kind=kind, receiver=receiver, delivered=False)
        yield world.network.send(self._latest)
        return True
