"""The server process."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

from pydantic import field_validator

from simulator.common.config import Config, Count, NonNegative, Positive
from simulator.common.errors import warn
from simulator.common.parts import Detail, Metric, Part, Summary
from simulator.engine.aggregators import Return
from simulator.engine.optimiser import ServerOptimiser, ServerSettings
from simulator.engine.recorder import ServerStep
from simulator.engine.world import DISCARDED, TrainingWorld
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import check_bounded
from simulator.learning.provenance import Provenance, contents
from simulator.network.mailbox import Mailbox, Steps


class ServerConfig(Config):
    server_lr: NonNegative | Literal["auto"] = "auto"
    """The server's step. `auto` adapts it for each row. A number multiplies the aggregate."""
    aggregate: str = "mean"
    """How returned updates are combined: `mean`, `sum`, `trimmed-mean` or a plugin's name."""
    buffer: Count | None = None
    """Do not wait for rounds: start a token whenever one ends, and step after this many returns."""
    row_bound: Positive | None = None
    """The server cuts each row of each returned update to this L2 norm."""

    @field_validator("server_lr", mode="before")
    @classmethod
    def _is_auto_or_a_number(cls, value: object) -> object:
        if isinstance(value, str) and value != "auto":
            raise ValueError('it must be "auto", or a number without quotes')
        return value


@dataclass(frozen=True, eq=False, slots=True)
class Published:
    """The origin of a model that the server sent out. Updates are measured from it."""

    step: int
    model: ItemFactors
    """As clients get it, so that rounding is no update."""
    is_crafted: bool = False


def started_from(model: ItemFactors, fallback: Published) -> Published:
    """For a mix of models from several steps, the same mix of their starts and the oldest step."""
    if isinstance(origin := model.provenance.origin, Published):
        return origin
    starts, weights = [], []
    roots = contents(model.provenance).roots
    if any(root is DISCARDED for _, root in roots):
        warn(
            "The protocol used the model of a token that had missed its deadline. That model is "
            "gone, so it counts as no update. token.swap and token.absorb refuse such a token."
        )
        return Published(fallback.step, model)
    for weight, root in roots:
        if not isinstance(root.origin, Published):  # made from a bare array
            return fallback
        starts.append(root.origin)
        weights.append(weight)
    if not starts:
        return fallback
    mixed = ItemFactors.weighted_sum([start.model for start in starts], weights)
    is_crafted = any(start.is_crafted for start in starts)
    return Published(min(start.step for start in starts), mixed, is_crafted)


class Server(Part):
    """Hands each return to its aggregator. It steps when a round ends, or its buffer is full."""

    labels = {
        "staleness_mean": Metric("Mean staleness (server steps)", "number", "lower", "walks"),
        "staleness_max": Metric("Greatest staleness (server steps)", "count", "lower", "walks"),
    }

    def __init__(self, world: TrainingWorld, settings: ServerSettings) -> None:
        self._world, self._optimiser = world, ServerOptimiser(settings, world.model)
        self.buffer, self._only_adds = settings.buffer, settings.only_adds
        self._sources: list[tuple[float, Provenance]] = []
        """Of the returns since the last step, if anybody records."""
        self._crafted: dict[bytes, tuple[ItemFactors, Published]] = {}
        self.steps = self.returns = 0
        self._staleness: Counter[int] = Counter()
        self._publish(world.learner.initial)
        self._inbox: Mailbox[tuple[ItemFactors, Published, int, int]] = Mailbox(world.env)
        world.env.process(self._run())

    def download(self, client: int) -> tuple[ItemFactors, Published]:
        """What it sends to `client`, and the record of that."""
        world = self._world
        matrix = world.server_choices.craft(client, self.model.dense(), world.rounds + 1)
        if matrix is None:
            return self.sent, self.published
        # Clients who get equal values get one model, which they can tell by its digest.
        if (values := matrix.tobytes()) not in self._crafted:
            crafted = Published(self.steps, world.wire.encode(ItemFactors(matrix.copy())), True)
            self._crafted[values] = crafted.model.with_provenance(Provenance(crafted)), crafted
        return self._crafted[values]

    def receive(self, model: ItemFactors, start: Published, count: int = 1, scale: int = 1) -> None:
        """Take a model that came back. `start` serves if the model does not know its own."""
        self._inbox.put((model, start, count, scale))

    def end_round(self) -> Steps:
        yield self._world.env.timeout(0)  # let the inbox empty
        self._crafted.clear()
        if self._optimiser.held:
            self._step()

    def summary(self) -> Summary:
        if not (self.buffer and self.returns):
            return {}
        mean = sum(staleness * count for staleness, count in self._staleness.items()) / self.returns
        return {"staleness_mean": mean, "staleness_max": max(self._staleness)}

    def details(self) -> dict[str, Detail]:
        counts = Detail(("staleness", "returns"), sorted(self._staleness.items()))
        return {"staleness": counts} if self.buffer else {}

    def _run(self) -> Steps:
        waiting = self._inbox.items
        while True:
            if not waiting:
                yield self._inbox.arrival()
            model, fallback, count, scale = waiting.popleft()
            start = started_from(model, fallback)
            staleness = self.steps - start.step
            self._staleness[staleness] += count
            self.returns += count
            if start.is_crafted:
                continue
            self._optimiser.add(Return(model, start.model, staleness, count, scale))
            if self._world.recorders:
                self._sources.append((scale, model.provenance))
            if self.buffer and self._optimiser.held >= self.buffer:
                self._step()
                yield self._world.end_round()

    def _step(self) -> None:
        epsilons = self._world.epsilons
        with epsilons.server_step() if epsilons else nullcontext():
            matrix = self._optimiser.step(self.model.dense())
        check_bounded(matrix)
        self.steps += 1
        before = self.published.model
        self._publish(ItemFactors(matrix))
        if sources := self._sources:
            self._sources = []
            inputs = (
                [Provenance.of_sum(sources)] if self._only_adds else [one for _, one in sources]
            )
            for recorder in self._world.recorders:
                recorder.stepped(ServerStep(inputs, before, self.published.model))

    def _publish(self, model: ItemFactors) -> None:
        self.model = model
        self.published = Published(self.steps, self._world.wire.encode(model))
        self.sent = self.published.model.with_provenance(Provenance(self.published))
