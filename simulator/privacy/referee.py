"""Sets the truth beside each observation, and keeps a fair sample of them for scoring."""

from collections.abc import Iterable, Mapping
from random import Random
from typing import NamedTuple

from simulator.network.message import Message, Walk
from simulator.privacy.observer import Observation, Sighting
from simulator.privacy.vantage import Vantage
from simulator.protocols.world import Trail


class Case(NamedTuple):
    number: int
    observation: Observation
    members: tuple[int, ...]


class Referee:
    def __init__(
        self, trails: Mapping[Walk, Trail], vantage: Vantage, samples: int, rng: Random
    ) -> None:
        self.observations = 0
        self.exposed_in: dict[int, int] = {}
        """The round in which each client was first seen alone."""
        self.blamed = self.rightly_blamed = 0
        self._trails, self._insiders = trails, vantage.insiders
        self._samples, self._rng = samples, rng
        self._reservoir: list[Case] = []

    def sample(self) -> list[Case]:
        """In the order in which they were seen."""
        return sorted(self._reservoir, key=lambda case: case.number)

    def enter(self, observation: Observation, start: Sighting, message: Message) -> None:
        """An observation that runs from the sighting `start` to `message`."""
        trail = self._trail(message)
        first_visit = start.visits if observation.baseline == "token" else 0
        trainers = trail.trainers_between(first_visit, message.visits)
        if not message.visits:  # a client's own model
            since = start.time if observation.baseline == "sender" else 0.0
            trainers = [message.sender] if trail.origin_trained_at >= since else []
        self._keep(observation, trainers)

    def enter_sum(self, observation: Observation, walks: Iterable[Walk]) -> None:
        self._keep(observation, (one for walk in walks for one in self._trails[walk].trainers))

    def enter_blame(self, message: Message) -> None:
        """The attacker says that the sender was the last to train this token."""
        trainers = reversed(self._trail(message).trainers_between(0, message.visits))
        self.blamed += 1
        self.rightly_blamed += next((t for t in trainers if t is not None), None) == message.sender

    def _trail(self, message: Message) -> Trail:
        assert message.walk is not None
        return self._trails[message.walk]

    def _keep(self, observation: Observation, trainers: Iterable[int | None]) -> None:
        members = {one for one in trainers if one is not None} - self._insiders
        # Against an unrelated model, the difference holds other clients' older training too.
        if len(members) == 1 and observation.baseline != "other":
            self.exposed_in.setdefault(min(members), observation.round)
        # Reservoir sampling: all observations are equally likely to stay, however long the run.
        case = Case(self.observations, observation, tuple(sorted(members)))
        self.observations += 1
        if len(self._reservoir) < self._samples:
            self._reservoir.append(case)
        elif (place := int(self._rng.random() * self.observations)) < self._samples:
            self._reservoir[place] = case
