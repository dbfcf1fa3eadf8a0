"""What a protocol is."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from simulator.common.parts import Metric, Part
from simulator.common.registry import Component
from simulator.engine.design import Design
from simulator.engine.world import TrainingWorld, World
from simulator.learning.evaluation import Models
from simulator.network.mailbox import Steps

Position = Literal["server", "peers", "eavesdropper", "public"]
"""The kinds of party that take part in a protocol, or can listen to it."""

LEARNING_TABLES = frozenset({"model", "evaluation"})
NETWORK_TABLES = frozenset({"network", "churn", "attacker"})
DEADLINE_LABEL = {"deadline": Metric("Round deadline (s)", "seconds", None, "walks")}


class Protocol(Component, Part, ABC):
    family = "protocol"
    tables: ClassVar[frozenset[str]]
    """The scenario tables that it uses, besides [data], [protocol] and [stop]."""
    positions: ClassVar[tuple[Position, ...]] = ()
    """Who can see its messages. An attacker is the first of these by default."""
    model_for_each_client: ClassVar[bool] = False

    def __init__(self, config: Any, world: World) -> None:
        self.config, self.world = config, world

    @classmethod
    def check(cls, config: Any, clients: int) -> None:
        """Raise `InputError` if the settings do not suit this many clients."""

    @classmethod
    def hides_in_sums(cls, config: Any) -> bool:
        """Whether it is meant to show the server only sums of many clients' updates."""
        return False

    @classmethod
    def design(cls, config: Any) -> Design:
        """What attackers know about it. The server adds its own step."""
        return Design()

    def run(self) -> Steps:
        """Its process. The monitor decides at the end of each round whether it goes on."""
        world = self.world
        while (yield from world.until_anyone_is_online()):
            yield from self.round()
            yield world.end_round()

    @abstractmethod
    def round(self) -> Steps:
        """The steps of one round."""


class TrainingProtocol(Protocol):
    """One that trains a model."""

    tables = LEARNING_TABLES
    world: TrainingWorld

    @abstractmethod
    def models(self) -> Models:
        """What to evaluate: one model for everybody, or each client's own."""

    def has_learnt(self) -> bool:
        """Whether any training has reached those models."""
        return self.world.learner.updates > 0
