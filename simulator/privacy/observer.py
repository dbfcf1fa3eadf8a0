"""Turns the models that an attacker sees into observations: pairs whose difference is an update."""

from dataclasses import dataclass
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simulator.arrays import Floats
from simulator.learning.factors import ItemFactors
from simulator.network.message import SERVER, Message, Walk

Baseline = Literal["token", "server", "sender", "other"]


class Sighting(NamedTuple):
    model: ItemFactors
    time: float
    visits: int = 0


@dataclass(frozen=True, slots=True)
class Observation:
    """Two models that the attacker holds, and nothing about who trained them."""

    round: int
    baseline: Baseline
    before: ItemFactors
    after: ItemFactors
    changes_from: ItemFactors | None = None

    def update(self) -> Floats:
        update = self.after.dense() - self.before.dense()
        if self.changes_from is None:
            return update
        # The wire showed which rows the walk had changed, and to the server it carried no others.
        shown = np.zeros_like(update)
        rows = self.after.rows_changed_from(self.changes_from)
        shown[rows] = update[rows]
        return shown


class Observer:
    """Compares each model with the most telling earlier one that it holds.

    It can tell that two messages carry the same token. What it holds is bounded by the tokens under
    way and, without a server, two models for each client.
    """

    def __init__(self, insiders: frozenset[int], has_server: bool) -> None:
        self._insiders, self._has_server = insiders, has_server
        self._of_token: WeakKeyDictionary[Walk, Sighting] = WeakKeyDictionary()
        self._from_server: dict[int, Sighting] = {}
        self._latest: Sighting | None = None
        self._round = 0
        # Clients send their own models as a round starts, so only earlier rounds are "before".
        self._at_client: dict[int, Sighting] = {}
        self._at_client_earlier: dict[int, Sighting] = {}

    def is_new(self, message: Message) -> bool:
        """False for a retry or a stray duplicate of what it has seen."""
        earlier = self._of_token.get(message.walk) if message.walk else None
        return earlier is None or earlier.visits < message.visits

    def observe(self, message: Message, now: float) -> tuple[Observation, Sighting] | None:
        """Take in a model. Returns an observation and the sighting that it starts from, if any."""
        walk, model = message.walk, message.payload
        assert walk is not None
        assert isinstance(model, ItemFactors)
        if walk.round > self._round:
            self._round = walk.round
            self._at_client_earlier |= self._at_client
            self._at_client, self._from_server = {}, {}
        found = self._baseline(message, walk)
        self._remember(message, walk, Sighting(model, message.sent, message.visits), now)
        if found is None or message.sender == SERVER or message.sender in self._insiders:
            return None
        baseline, start = found
        return Observation(walk.round, baseline, start.model, model, message.changes_from), start

    def note_arrival(self, message: Message, now: float) -> None:
        """Remember where a model arrived, even one that it has seen on an earlier try."""
        if message.delivered and isinstance(message.payload, ItemFactors) and not self._has_server:
            self._at_client[message.receiver] = Sighting(message.payload, now)

    def _baseline(self, message: Message, walk: Walk) -> tuple[Baseline, Sighting] | None:
        if walk in self._of_token:
            return "token", self._of_token[walk]
        if walk.round in self._from_server:  # every token of a round starts from the same model
            return "server", self._from_server[walk.round]
        if not message.visits and message.sender in self._at_client_earlier:
            return "sender", self._at_client_earlier[message.sender]
        return ("other", self._latest) if self._latest else None

    def _remember(self, message: Message, walk: Walk, sighting: Sighting, now: float) -> None:
        self._of_token[walk] = sighting
        if message.sender == SERVER:
            self._from_server[walk.round] = sighting
        if message.receiver != SERVER or message.changes_from is None:  # it is a whole model
            self._latest = sighting
        if not self._has_server:
            held = self._at_client.get(message.sender)
            if held is None or held.time <= sighting.time:
                self._at_client[message.sender] = sighting
        self.note_arrival(message, now)
