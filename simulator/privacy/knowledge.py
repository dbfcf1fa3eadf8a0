"""What the attacker knows besides what it sees. A component gets only what it declares."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Floats, Ints, freeze
from simulator.common.errors import InputError
from simulator.common.randomness import Streams
from simulator.common.registry import Component
from simulator.engine.design import Design
from simulator.learning.model import Model
from simulator.network.message import SERVER
from simulator.network.neighbours import Neighbours, read_only_graph
from simulator.privacy.config import AttackerConfig
from simulator.privacy.observing.access import Access
from simulator.privacy.scoring.truth import GroundTruth


class AttackerComponent(Component):
    """An attack, a decoder or a behaviour."""

    may_know: ClassVar[tuple[str, ...]] = (
        *("popularity", "known_profiles", "graph"),
        *("other_profiles", "other_attributes"),
    )
    knows: ClassVar[tuple[str, ...]] = ()
    """The prior knowledge that it uses. It gets no other, and the results record it."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The attacks that run whenever it does."""

    @classmethod
    def why_not(cls, settings: Mapping[str, Any]) -> str | None:
        """Why it makes no sense under these settings, by dotted key, if it does not."""
        return None

    @classmethod
    def check_declaration(cls) -> None:
        if wrong := [name for name in cls.declared() if name not in cls.may_know]:
            raise InputError(
                f"'{cls.name}' says that it knows '{wrong[0]}'. "
                f"Choose from: {', '.join(cls.may_know)}."
            )

    @classmethod
    def declared(cls) -> tuple[str, ...]:
        """Its `knows`, even if the comma of a tuple of one was left out."""
        return (cls.knows,) if isinstance(cls.knows, str) else tuple(cls.knows)


@dataclass(frozen=True)
class Knowledge:
    """The fields are public. Each property is there only if `knows` names it."""

    prior_knowledge: Mapping[str, Any]
    """What the properties return, by name."""
    candidates: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The honest clients, in the order of the rows of `known_profiles`."""
    victims: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Those of them whom the attacker follows through the run."""
    colluders: frozenset[int] = frozenset()
    design: Design = field(default_factory=Design)
    """What the protocol says about itself."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The scenario by dotted key, without the seed and the data."""
    model: Model | None = None
    """The recommender's code, for an attack that trains clients of its own."""
    reader: str = ""
    """The component that it was given to."""

    @property
    def popularity(self) -> Floats:
        """How many clients have each item."""
        counts: Floats = self._read("popularity")
        return counts

    @property
    def known_profiles(self) -> csr_array:
        """Candidates x items, 0 or 1: `attacker.known_fraction` of each candidate's profile."""
        return self._read("known_profiles")

    @property
    def graph(self) -> Neighbours | None:
        """Each client's neighbours. None without a graph, or if `attacker.knows_graph` is false."""
        graph: Neighbours | None = self._read("graph")
        return graph

    @property
    def other_profiles(self) -> csr_array:
        """A row of 0 and 1 for each user who is not a victim."""
        return self._read("other_profiles")

    @property
    def other_attributes(self) -> Ints:
        """Their values of `attacker.attribute`, numbered from 0, or -1 where there is none."""
        values: Ints = self._read("other_attributes")
        return values

    def given_to(self, reader: str, knows: Collection[str]) -> "Knowledge":
        given = {name: value for name, value in self.prior_knowledge.items() if name in knows}
        return replace(self, prior_knowledge=given, reader=reader)

    def names(self) -> list[str]:
        """Of the prior knowledge that it holds."""
        return [name for name, value in self.prior_knowledge.items() if value is not None]

    def _read(self, name: str) -> Any:
        if name not in self.prior_knowledge:
            raise InputError(
                f"'{self.reader}' reads knowledge.{name}, which it has not declared. "
                f'Add "{name}" to its `knows`.'
            )
        return self.prior_knowledge[name]


def gather_knowledge(
    config: AttackerConfig,
    access: Access,
    truth: GroundTruth,
    graph: Neighbours,
    design: Design,
    settings: Mapping[str, Any],
    streams: Streams,
    model: Model | None = None,
) -> Knowledge:
    """All that the attacker's components may ask for."""
    # Under one seed, every design and position has the same victims, unless they collude.
    order = streams.numpy("attacker", "victims").permutation(len(truth.is_guessable))
    eligible = order[np.isin(order, access.honest) & truth.is_guessable[order]]
    victims = np.sort(eligible[: config.victims])
    popularity, known_profiles = truth.profiles.sum(axis=0), truth.known[access.honest]
    others = np.setdiff1d(np.arange(len(order)), victims)
    other_profiles = truth.profiles[others]
    freeze(popularity, known_profiles, other_profiles, access.honest, victims)
    prior_knowledge = {
        "popularity": popularity,
        "known_profiles": known_profiles,
        "other_profiles": other_profiles,
        "other_attributes": None if truth.attributes is None else truth.attributes[others],
        "graph": read_only_graph(graph) if config.knows_graph and graph else None,
    }
    colluders, public = access.insiders - {SERVER}, MappingProxyType(dict(settings))
    return Knowledge(prior_knowledge, access.honest, victims, colluders, design, public, model)
