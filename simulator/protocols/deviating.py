"""The token of a run in which some clients make their own choices. Other runs never use it."""

from typing import Any

import simpy

from simulator.learning.factors import ItemFactors
from simulator.network.mailbox import Steps
from simulator.network.message import Message
from simulator.protocols.choices import Turn
from simulator.protocols.routing import StepRule
from simulator.protocols.token import Token


class DeviatingToken(Token):
    """Such a client first does all that an honest one does, and then decides what leaves it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._may_be_steered = True
        self._received = self._kept_if_needed()

    def visit(self, beta: float = 0.0) -> simpy.Event:
        self._may_be_steered = True
        return super().visit(beta)

    def pack(self) -> None:
        if (received := self._received) is not None:
            self._received, choices = None, self._world.choices
            sender = self._previous if self._hop else None
            turn = Turn(self.at, self.walk.round, self.walk.number, sender, received, self.model)
            self.model, self.trainings = choices.send(turn), choices.trainings(self.trainings)
        super().pack()

    def let_go(self) -> None:
        super().let_go()
        self._received = None

    def _next_client(self, rule: StepRule) -> int:
        drawn, world = super()._next_client(rule), self._world
        # Once for each visit, so that a token which is only being relayed cannot be kept for ever.
        if self.at not in world.deviating or not self._may_be_steered:
            return drawn
        self._may_be_steered = False
        return world.choices.route(self.at, world.graph[self.at], drawn)

    def _carry(self, message: Message, rule: StepRule | None = None) -> Steps:
        yield from super()._carry(message, rule)
        if message.kind in ("download", "hop"):
            self._received = self._kept_if_needed()

    def _kept_if_needed(self) -> ItemFactors | None:
        return self.model if self.at in self._world.deviating else None


def deviating(honest: type[Token]) -> type[Token]:
    """The deviating form of any kind of token."""
    return type(f"Deviating{honest.__name__}", (DeviatingToken, honest), {})
