"""What the processes of one run share."""

from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import simpy

from simulator.arrays import Floats
from simulator.learning.factors import ItemFactors
from simulator.learning.learner import Learner
from simulator.network.graphs import Neighbours
from simulator.network.message import Walk
from simulator.network.network import Network
from simulator.network.units import Spread
from simulator.network.wire import Wire
from simulator.privacy.defences import Defences
from simulator.randomness import Streams

NEVER = float("-inf")


@dataclass(frozen=True)
class PublishedSketches:
    """Each client's one sanitised profile, as vectors whose dot products rank similarity."""

    vectors: Floats
    size: int
    """Bytes of one on the wire."""
    peers_kept: int


@dataclass(slots=True)
class Trail:
    """The truth about one walk. It is kept beside the network, for scoring, and never sent."""

    origin_trained_at: float
    """When the client that started the walk had last trained."""
    trainers: list[int | None]
    """For each visit, the client if it trained."""
    restarts: tuple[int, ...] = ()
    """The visits at which the token's model was discarded for the client's."""

    def trainers_between(self, first_visit: int, visits: int) -> list[int | None]:
        """Of the visits from `first_visit` up to `visits`, those that the model still bears."""
        kept_from = max((visit for visit in self.restarts if visit < visits), default=0)
        return self.trainers[max(first_visit, kept_from) : visits]


class World:
    def __init__(
        self,
        env: simpy.Environment,
        streams: Streams,
        network: Network,
        learner: Learner,
        defences: Defences | None,
        graph: Neighbours = (),
        sketches: PublishedSketches | None = None,
    ) -> None:
        self.env, self.streams, self.network, self.learner = env, streams, network, learner
        self.graph, self.sketches = graph, sketches
        self.clients = len(learner.user_factors)
        self.model_shape = learner.initial.shape
        self.wire = Wire(network.config, *self.model_shape)
        self.trails: WeakKeyDictionary[Walk, Trail] | None = None
        self.trained_at = [NEVER] * (self.clients + 1)
        self._defences = defences
        self._selection = streams.numpy("selection")
        speeds, rng = Spread.parse(network.config.training_time), streams.scalar("speeds")
        self.training_time = [speeds.draw(rng) for _ in range(self.clients)]

    def keep_trails(self) -> Mapping[Walk, Trail]:
        """From now on, keep the truth about each walk for as long as the walk is known."""
        self.trails = WeakKeyDictionary()
        return self.trails

    def train(self, client: int, model: ItemFactors, is_last_use: bool = False) -> ItemFactors:
        """One local training, with the client's defences applied to its update.

        `is_last_use` promises that nobody reads `model` again, so that it can be trained in place.
        """
        self.trained_at[client] = self.env.now
        if self._defences:
            return self._defences.protect(model, self.learner.train(client, model))
        return self.learner.train(client, model, is_last_use)

    def choose(self, count: int) -> list[int]:
        """Distinct random clients among those online, or all of them if they are fewer."""
        availability = self.network.availability
        online = availability.online_clients(self.env.now) if availability else range(self.clients)
        places = self._selection.choice(len(online), min(count, len(online)), replace=False)
        return [online[place] for place in places.tolist()]
