"""Hands the corrupt nodes to their behaviour, keeps the truth from it, and checks its choices."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.errors import InputError, RunError
from simulator.common.parts import Metric, Part, Summary
from simulator.engine.checked import DERIVE_INSTEAD
from simulator.engine.choices import Choices, Turn
from simulator.engine.design import Design
from simulator.engine.world import World
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import Provenance, contents
from simulator.network.message import SERVER
from simulator.privacy.knowledge import gather_knowledge
from simulator.privacy.observing.access import Access
from simulator.privacy.scoring.truth import GroundTruth
from simulator.privacy.threat import Threat


class Corruption(Choices, Part):
    labels = {"corrupt_clients": Metric("Corrupt clients", "count", None, "data")}

    def __init__(
        self,
        threat: Threat,
        world: World,
        truth: GroundTruth,
        design: Design,
        public_keys: Mapping[str, Any],
    ) -> None:
        self._world, self._items, streams = world, truth.profiles.shape[1], world.streams
        is_encrypted = world.network.config.encrypted
        self._access = Access(threat.config, world.clients, is_encrypted, streams)
        self.nodes = self._access.insiders
        self.clients = self.nodes - {SERVER}
        if len(self.clients) == world.clients:
            raise InputError("attacker.fraction leaves no client honest. Lower it.")
        self._truth: WeakKeyDictionary[Provenance, Provenance] = WeakKeyDictionary()
        assert threat.behaviour is not None
        kind, config = threat.behaviour
        public = world.known_graph, design, public_keys
        knowledge = gather_knowledge(threat.config, self._access, truth, *public, streams)
        self._knowledge = knowledge.given_to(kind.name, kind.declared())
        rng = streams.numpy("attacker", "behaviour")
        self._behaviour = kind(config, self._knowledge, world.network.is_online, rng)

    @property
    def item(self) -> int | None:
        item, items = self._behaviour.item, self._items
        if item is not None and not (isinstance(item, Integral) and 0 <= item < items):
            raise self._fault(f"must promote an item from 0 to {items - 1}, not {item!r}")
        return item

    def summary(self) -> Summary:
        knows = "+".join(self._knowledge.names()) or "nothing"
        return {"corrupt_clients": len(self.clients), "behaviour_knows": knows}

    def select(self, chosen: list[int], round_: int) -> list[int]:
        selected = self._clients(self._behaviour.select(chosen, round_), "select()")
        if not selected:  # no time would pass
            raise self._fault("must give at least one client from select()")
        return selected

    def groups(self, chosen: list[int], size: int, round_: int) -> list[list[int]]:
        groups = self._behaviour.groups(chosen, size, round_)
        groups = [self._clients(group, "groups()") for group in groups]
        if sum(map(len, groups)) != len(set().union(*groups)):
            raise self._fault("put a client into the secure groups twice")
        return groups

    def length(self, client: int, length: int) -> int:
        chosen = self._behaviour.length(client, length)
        if not (isinstance(chosen, Integral) and chosen >= 1):
            raise self._fault(
                f"must give a whole number of 1 or more from length(), not {chosen!r}"
            )
        return int(chosen)

    def craft(self, client: int, matrix: Floats, round_: int) -> Floats | None:
        if (crafted := self._behaviour.craft(client, matrix, round_)) is None:
            return None
        if np.shape(crafted) != matrix.shape or not np.isfinite(crafted).all():
            raise self._fault(f"must give a finite matrix of the shape {matrix.shape} from craft()")
        if self._knowledge.settings.get("protocol.buffer"):
            raise self._fault("cannot craft models with protocol.buffer, which would never fill")
        return np.asarray(crafted, np.float32)

    def route(self, client: int, neighbours: Sequence[int], drawn: int) -> int:
        chosen = self._behaviour.route(client, tuple(neighbours), drawn)
        if chosen != drawn and chosen not in neighbours:
            raise self._fault(f"must give a neighbour of {client} from route(), not {chosen!r}")
        return int(chosen)

    def send(self, turn: Turn) -> ItemFactors:
        """Whatever it derives from the models that it is shown, the record of that stays true."""
        shown = turn._replace(
            received=self._conceal(turn.received), model=self._conceal(turn.model)
        )
        sent = self._behaviour.send(shown)
        if sent is shown.model or sent is shown.received:
            return turn.model if sent is shown.model else turn.received
        if not isinstance(sent, ItemFactors) or sent.shape != turn.model.shape:
            raise self._fault(f"must give ItemFactors of the shape {turn.model.shape} from send()")
        roots = contents(sent.provenance).roots
        if any(root not in self._truth for _, root in roots):
            raise self._fault(f"sent a model made from a bare array. {DERIVE_INSTEAD}")
        # If all weights cancel, nobody's training is left in it.
        sources = [(weight, self._truth[root]) for weight, root in roots]
        mix = Provenance.of_sum(sources or [(0.0, turn.received.provenance)])
        return sent.with_provenance(mix.trained_by(turn.client))

    def trainings(self, count: int) -> int:
        return int(self._behaviour.trainings(count))

    def _conceal(self, model: ItemFactors) -> ItemFactors:
        self._truth[blank := Provenance()] = model.provenance
        return model.with_provenance(blank)

    def _clients(self, given: Iterable[int], method: str) -> list[int]:
        clients = self._world.clients
        found = list(given) if isinstance(given, Iterable) else [None]
        if not all(isinstance(one, Integral) and 0 <= one < clients for one in found):
            raise self._fault(f"must give clients from 0 to {clients - 1} from {method}")
        return [int(one) for one in found]

    def _fault(self, problem: str) -> RunError:
        return RunError(f"The behaviour '{self._behaviour.name}' {problem}.")
