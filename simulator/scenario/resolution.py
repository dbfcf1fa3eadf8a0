"""From the tables of one grid point to its settings, keeping only what makes a difference."""

from collections.abc import Collection
from typing import Any, get_args

from simulator.config import Config
from simulator.data.config import SYNTHETIC, DataConfig
from simulator.errors import suggest, warn
from simulator.learning.config import EvaluationConfig, ModelConfig
from simulator.network.config import ChurnConfig, GraphConfig, NetworkConfig
from simulator.privacy.attacks import Attack
from simulator.privacy.config import AttackerConfig, Position
from simulator.privacy.defences import Defence, DefenceConfig
from simulator.privacy.sketches import Decoder, DecodingConfig, SketchConfig
from simulator.protocols.base import Protocol
from simulator.registry import registered
from simulator.scenario.schema import (
    SettingError,
    SomeConfig,
    bad_value,
    dotted,
    schema,
    validated,
)
from simulator.scenario.settings import ProtocolChoice, Settings, StopConfig, Tables, TopConfig


class _Reader:
    """Reads configs out of the tables, and notes which keys were used."""

    def __init__(self, tables: Tables) -> None:
        self.tables = {**tables, "": tables}
        self.used: dict[str, Any] = {}
        self._offered: set[str] = set()

    def peek(self, config: type[SomeConfig], table: str) -> SomeConfig:
        self._offered.update(dotted(table, name) for name in config.model_fields)
        return validated(config, table, self.tables.get(table, {}))

    def use(self, config: SomeConfig, table: str, ignored: Collection[str] = ()) -> SomeConfig:
        for name, value in config.model_dump(exclude=set(ignored)).items():
            key = dotted(table, name)
            if self.used.setdefault(key, value) != value:
                raise SettingError(key, f"two components have the key {key}. Rename the plugin's.")
        return config

    def read(self, config: type[SomeConfig], table: str) -> SomeConfig:
        return self.use(self.peek(config, table), table)

    def check_the_rest(self) -> None:
        """A wrong value is an error even where this run ignores its key."""
        for table, configs in schema().items():
            given = self.tables.get(table, {})
            for config in configs:
                if any(
                    name in given and dotted(table, name) not in self._offered
                    for name in config.model_fields
                ):
                    self.peek(config, table)


def resolve(tables: Tables) -> Settings:
    """Check and type the settings of one run. Raises `SettingError`."""
    reader = _Reader(tables)
    seed = reader.read(TopConfig, "").seed
    data = reader.peek(DataConfig, "data")
    reader.use(data, "data", () if data.source == SYNTHETIC else ("users", "items", "mean_profile"))
    protocol_type, protocol = _protocol(reader)
    uses = protocol_type.tables

    def read(config: type[SomeConfig], table: str) -> SomeConfig:
        return reader.read(config, table) if table in uses else config()

    model = read(ModelConfig, "model")
    if model.loss == "bpr" and not model.negatives:
        raise bad_value("model.negatives", 0, "BPR needs at least one negative for each item.")
    graph = _graph(reader, has_sketches="sketch" in uses) if "graph" in uses else None
    sketch = None
    if "sketch" in uses or (graph and graph.kind == "similar"):
        sketch = reader.peek(SketchConfig, "sketch")
        reader.use(
            sketch.model_copy(update={"length": sketch.sketch_length}),
            "sketch",
            sketch.unused_keys() | ({"exchange_rounds"} if "sketch" in uses else set()),
        )
    attacker = None
    if "attacker" in uses and "attacker" in tables:
        attacker = _attacker(reader, protocol_type, has_sketches=sketch is not None)
    names = (attacker.attacks or []) if attacker else []
    decoders = _chosen(reader, Decoder, names if sketch else [])
    settings = Settings(
        seed=seed,
        data=data,
        model=model,
        evaluation=read(EvaluationConfig, "evaluation"),
        graph=graph,
        protocol_type=protocol_type,
        protocol=protocol,
        network=_network(reader) if "network" in uses else NetworkConfig(),
        churn=_churn(reader) if "churn" in uses and "churn" in tables else None,
        stop=_stop(reader, sends="network" in uses),
        defence=read(DefenceConfig, "defence"),
        defences=_defences(reader) if "defence" in uses else [],
        sketch=sketch,
        attacker=attacker,
        attacks=_chosen(reader, Attack, names if "model" in uses else []),
        decoders=decoders,
        decoding=reader.read(DecodingConfig, "attacker") if decoders else DecodingConfig(),
        used=reader.used,
    )
    reader.check_the_rest()
    return settings


def _protocol(reader: _Reader) -> tuple[type[Protocol], Config]:
    kind, protocols = reader.read(ProtocolChoice, "protocol").kind, registered(Protocol)
    if kind not in protocols:
        raise bad_value("protocol.kind", kind, suggest(kind, protocols))
    return protocols[kind], reader.read(protocols[kind].config_type(), "protocol")


def _graph(reader: _Reader, has_sketches: bool) -> GraphConfig:
    graph = reader.peek(GraphConfig, "graph")
    needed = {
        "degree": has_sketches or graph.kind not in ("complete", "ring", "file"),
        "rewiring": graph.kind == "small-world",
        "source": graph.kind == "file",
    }
    return reader.use(graph, "graph", [name for name, is_needed in needed.items() if not is_needed])


def _network(reader: _Reader) -> NetworkConfig:
    network = reader.peek(NetworkConfig, "network")
    # The preset has done its work, and would undo a `false` if it were applied again.
    reader.use(network.model_copy(update={"preset": None}), "network")
    if not network.retries:
        del reader.used["network.ack_timeout"]
    return network


def _churn(reader: _Reader) -> ChurnConfig:
    churn = reader.peek(ChurnConfig, "churn")
    return reader.use(churn, "churn", ("online", "offline") if churn.trace else ())


def _stop(reader: _Reader, sends: bool) -> StopConfig:
    stop = reader.peek(StopConfig, "stop")
    if not sends:
        return reader.use(StopConfig(rounds=stop.rounds), "stop", ["messages"])
    return reader.use(stop, "stop", ["rounds"] if stop.messages else [])


def _defences(reader: _Reader) -> list[tuple[type[Defence], Config]]:
    active = []
    for defence in registered(Defence).values():
        config = reader.peek(defence.config_type(), "defence")
        if config != defence.config_type()():
            active.append((defence, reader.use(config, "defence")))
        else:  # as if unset, so that a run is the same whether an idle plugin is loaded or not
            for name in type(config).model_fields:
                reader.used.setdefault(dotted("defence", name), None)
    return active


def _attacker(reader: _Reader, protocol: type[Protocol], has_sketches: bool) -> AttackerConfig:
    attacker = reader.peek(AttackerConfig, "attacker")
    positions = attacker.position or protocol.positions[:1]
    if wrong := [position for position in positions if position not in protocol.positions]:
        raise SettingError(
            "attacker.position",
            f"the protocol '{protocol.name}' has no attacker.position '{wrong[0]}'. "
            f"Choose from: {', '.join(protocol.positions)}.",
        )
    attacks, decoders = list(registered(Attack)), list(registered(Decoder))
    for name in attacker.attacks or []:
        if name not in attacks + decoders:
            advice = f"A list is [{name}]." if "," in name else suggest(name, attacks + decoders)
            raise bad_value("attacker.attacks", name, advice)
    trains = "model" in protocol.tables
    names = list(dict.fromkeys((attacks if trains else []) + (decoders if has_sketches else [])))
    if attacker.attacks is not None:
        names = [name for name in names if name in attacker.attacks]
        if attacker.attacks and not names:
            warn(f"None of attacker.attacks applies to the protocol '{protocol.name}'.")
    league = [position for position in get_args(Position) if position in positions]
    ignored = ["fraction"] * (league == ["server"]) + ["known_fraction"] * (not trains)
    chosen = attacker.model_copy(update={"position": league, "attacks": names})
    return reader.use(chosen, "attacker", ignored)


def _chosen(reader: _Reader, base: Any, names: Collection[str]) -> list[tuple[Any, Config]]:
    return [
        (component, reader.read(component.config_type(), "attacker"))
        for name, component in registered(base).items()
        if name in names
    ]
