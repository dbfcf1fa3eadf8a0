"""The typed settings of one run."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from simulator.config import Config, Count
from simulator.data.config import DataConfig
from simulator.learning.config import EvaluationConfig, ModelConfig
from simulator.network.config import ChurnConfig, GraphConfig, NetworkConfig
from simulator.privacy.attacks import Attack
from simulator.privacy.config import AttackerConfig
from simulator.privacy.defences import Defence, DefenceConfig
from simulator.privacy.sketches import Decoder, DecodingConfig, SketchConfig
from simulator.protocols.base import Protocol
from simulator.registry import Component

Tables = dict[str, Any]
"""Settings as TOML holds them: `seed`, and a dict for each table."""


class TopConfig(Config):
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Every random stream of a run is derived from it."""


class ProtocolChoice(Config):
    kind: str = "fl-arw"
    """`fl`, `fl-arw`, `gl-arw`, `gossip`, `central`, `local`, `sketch`, or a plugin's name."""


class StopConfig(Config):
    rounds: Count = 50
    """Rounds to run."""
    messages: Count | None = None
    """End with the first round that reaches this many. It replaces `rounds` where any are sent."""


@dataclass(frozen=True)
class Settings:
    """A table that the protocol does not use holds its defaults here, or None."""

    seed: int
    data: DataConfig
    model: ModelConfig
    evaluation: EvaluationConfig
    graph: GraphConfig | None
    protocol_type: type[Protocol]
    protocol: Config
    network: NetworkConfig
    churn: ChurnConfig | None
    stop: StopConfig
    defence: DefenceConfig
    defences: list[tuple[type[Defence], Config]]
    sketch: SketchConfig | None
    attacker: AttackerConfig | None
    attacks: list[tuple[type[Attack], Config]]
    decoders: list[tuple[type[Decoder], Config]]
    decoding: DecodingConfig
    used: dict[str, Any]
    """The value of each dotted key that makes a difference to the run; None where it is unset."""

    @property
    def trains(self) -> bool:
        return "model" in self.protocol_type.tables

    @property
    def sends(self) -> bool:
        return "network" in self.protocol_type.tables

    @property
    def components(self) -> list[type[Component]]:
        chosen = [*self.defences, *self.attacks, *self.decoders]
        return [self.protocol_type, *(component for component, _ in chosen)]

    def as_tables(self) -> Tables:
        """The shortest scenario that leaves nothing to a default and resolves to these settings."""
        tables: Tables = {}
        for key, value in self.used.items():
            if value is not None:
                table, _, name = key.rpartition(".")
                (tables.setdefault(table, {}) if table else tables)[name] = value
        return tables
