"""What the processes of one run share. It is built whole, before any of them starts."""

import math
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import simpy

from simulator.common.errors import warn
from simulator.common.randomness import Streams
from simulator.defences.epsilons import Epsilons
from simulator.defences.pipeline import Defences
from simulator.engine.budget import Budget
from simulator.engine.choices import HONEST, Choices
from simulator.engine.compression import Compression
from simulator.engine.optimiser import ServerSettings
from simulator.engine.recorder import Recorder
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import Learner
from simulator.learning.model import Model
from simulator.learning.provenance import Provenance
from simulator.network.codecs import Codec
from simulator.network.mailbox import Mailbox
from simulator.network.message import SERVER
from simulator.network.neighbours import Neighbours
from simulator.network.network import Network
from simulator.network.units import Spread
from simulator.network.wire import Wire
from simulator.sketching.published import PublishedSketches

NEVER = -math.inf
DISCARDED = Provenance()
"""The root of what a late token holds in place of its model."""


@dataclass(eq=False, kw_only=True)
class World:
    """What every protocol has."""

    network: Network
    streams: Streams
    budget: Budget
    graph: Neighbours
    known_graph: Neighbours
    """What an attacker could have seen of it. Empty if nothing."""
    degree: int
    """The number of neighbours that the scenario asks for."""
    sketches: PublishedSketches | None
    sketches_held: Sequence[Collection[int]] = ()
    """For each client, whose sketches it has received and kept."""

    def __post_init__(self) -> None:
        self.env, self.clients = self.network.env, self.network.ledger.clients
        self.rounds = 0
        """How many have ended."""
        self.round_ends: Mailbox[simpy.Event | None] = Mailbox(self.env)
        """For the monitor: the event that lets the protocol go on, or None when it cannot."""
        self._selection = self.streams.numpy("selection")

    def choose(self, count: int) -> list[int]:
        """Distinct random clients among those online, or all of them if they are fewer."""
        availability = self.network.availability
        online = availability.online_clients(self.env.now) if availability else range(self.clients)
        places = self._selection.choice(len(online), min(count, len(online)), replace=False)
        return [online[place] for place in places.tolist()]

    def end_round(self) -> simpy.Event:
        """Tell the monitor that a round is over. The event happens only if the run goes on."""
        self.rounds += 1
        going_on = self.env.event()
        self.round_ends.put(going_on)
        return going_on

    def until_anyone_is_online(self) -> Generator[simpy.Event, Any, bool]:
        """False if nobody ever will be."""
        env, availability = self.env, self.network.availability
        while availability and not availability.anyone_online(env.now):
            if availability.next_change == math.inf:
                warn("The run ended before its stop, since churn.trace has nobody online any more.")
                return False
            yield env.timeout(availability.next_change - env.now)
        return True


@dataclass(eq=False, kw_only=True)
class TrainingWorld(World):
    """What a protocol that trains a model has too."""

    model: Model
    learner: Learner
    defences: Defences
    epsilons: Epsilons | None
    server_settings: ServerSettings | None
    corrupt: frozenset[int]
    """The nodes that follow `choices`. The others are honest."""
    choices: Choices
    codec: Codec | None
    """None for `exact`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model_shape = self.learner.initial.shape
        self.discarded = self.learner.initial.with_provenance(DISCARDED)
        self.wire = Wire(self.network.config, self.learner.layout)
        self.compression = self.codec and Compression(
            self.codec, self.learner.initial, self.wire.dense_bytes, self.streams
        )
        self.server_choices = self.choices if SERVER in self.corrupt else HONEST
        self.is_buffered = bool(self.server_settings and self.server_settings.buffer)
        self._train = self.defences.train if self.defences.has_stages else self.learner.train
        self.recorders: list[Recorder] = []
        self.trained_at = [NEVER] * self.clients
        speeds, rng = Spread.parse(self.network.config.training_time), self.streams.scalar("speeds")
        self.training_time = [speeds.draw(rng) for _ in range(self.clients)]

    def train(self, client: int, model: ItemFactors) -> ItemFactors:
        """One local training, with the client's defences applied to its update."""
        self.trained_at[client] = self.env.now
        model = self._train(client, model, self.rounds + 1)
        for recorder in self.recorders:
            recorder.trained(model.provenance)
        return model
