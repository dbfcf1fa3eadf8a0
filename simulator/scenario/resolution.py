"""From the tables of one grid point to its settings, keeping only what makes a difference."""

import inspect
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any, get_args

from simulator.common.config import Config
from simulator.common.errors import InputError, suggest, warn
from simulator.common.registry import registered
from simulator.data.config import SYNTHETIC, DataConfig
from simulator.defences.base import Defence, DefenceConfig
from simulator.engine.aggregators import Aggregator
from simulator.engine.base import Position, Protocol
from simulator.engine.optimiser import ServerSettings
from simulator.engine.server import ServerConfig
from simulator.engine.topology import Topology
from simulator.engine.with_server import ServerProtocol
from simulator.learning.config import EvaluationConfig, ModelChoice
from simulator.learning.model import Model
from simulator.network.codecs import Codec, Exact
from simulator.network.config import ChurnConfig, GraphConfig, NetworkConfig
from simulator.privacy.attacks.base import Attack, TrackingAttack
from simulator.privacy.behaviours.base import Behaviour, Passive
from simulator.privacy.config import AttackerConfig
from simulator.privacy.knowledge import AttackerComponent
from simulator.privacy.sketches.decoder import Decoder
from simulator.privacy.threat import Threat
from simulator.scenario.combinations import reconciled
from simulator.scenario.schema import (
    SettingError,
    SomeConfig,
    bad_value,
    dotted,
    schema,
    validated,
)
from simulator.scenario.settings import (
    BUDGETS,
    OutputConfig,
    ProtocolChoice,
    Settings,
    StopConfig,
    Tables,
    TopConfig,
)
from simulator.sketching.config import SketchConfig


class _Reader:
    """Reads configs out of the tables, and notes which keys were used."""

    def __init__(self, tables: Tables) -> None:
        self.tables = {**tables, "": tables}
        self.used: dict[str, Any] = {}
        self._owners: dict[str, type] = {}

    def claim(self, config: type[Config], table: str, names: Iterable[str]) -> None:
        """In one run, a key has one meaning: that of the class which declares it."""
        for name in names:
            key, owner = dotted(table, name), _declarer(config, name)
            if (rival := self._owners.setdefault(key, owner)) is not owner:
                raise InputError(
                    f"{rival.__name__} and {owner.__name__} both have the key {key}. Rename the "
                    "plugin's key."
                )

    def peek(self, config: type[SomeConfig], table: str) -> SomeConfig:
        self.claim(config, table, config.model_fields)
        return validated(config, table, self.tables.get(table, {}))

    def use(self, config: SomeConfig, table: str, ignored: Collection[str] = ()) -> SomeConfig:
        for name, value in config.model_dump(exclude=set(ignored)).items():
            self.used[dotted(table, name)] = value
        return config

    def read(self, config: type[SomeConfig], table: str) -> SomeConfig:
        return self.use(self.peek(config, table), table)

    def component(self, base: Any, key: str, name: str) -> tuple[Any, Config]:
        """The component that `key` names, with its own keys from the same table."""
        if name not in (choices := registered(base)):
            raise bad_value(key, name, suggest(name, choices))
        return choices[name], self.read(choices[name].config_type(), key.partition(".")[0])

    def check_the_rest(self) -> None:
        """A wrong value is an error even where this run ignores its key."""
        for table, configs in schema().items():
            given = self.tables.get(table, {})
            for config in configs:
                if any(
                    name in given and dotted(table, name) not in self._owners
                    for name in config.model_fields
                ):
                    validated(config, table, given)


@lru_cache(maxsize=1024)
def _declarer(config: type, name: str) -> type:
    return next(base for base in config.__mro__ if name in inspect.get_annotations(base))


def resolve(tables: Tables) -> Settings:
    """Check and type the settings of one run. Raises `SettingError`."""
    reader = _Reader(tables)
    seed = reader.read(TopConfig, "").seed
    data = reader.peek(DataConfig, "data")
    reader.use(data, "data", () if data.source == SYNTHETIC else ("users", "items", "mean_profile"))
    kind = reader.read(ProtocolChoice, "protocol").kind
    protocol_type, protocol = reader.component(Protocol, "protocol.kind", kind)
    uses = protocol_type.tables

    def read(config: type[SomeConfig], table: str) -> SomeConfig:
        return reader.read(config, table) if table in uses else config()

    model_reader = reader if "model" in uses else _Reader({})
    choice = model_reader.read(ModelChoice, "model")
    model_type, model = model_reader.component(Model, "model.kind", choice.kind)
    graph = _graph(reader, has_sketches="sketch" in uses) if "graph" in uses else None
    topology = reader.component(Topology, "graph.kind", graph.kind) if graph else None
    network = _network(reader) if "network" in uses else NetworkConfig()
    sketch = None
    if "sketch" in uses or (topology and topology[0].needs_sketches):
        sketch = reader.peek(SketchConfig, "sketch")
        reader.use(
            sketch.model_copy(update={"length": sketch.sketch_length}),
            "sketch",
            sketch.unused_keys() | ({"exchange_rounds"} if "sketch" in uses else set()),
        )
    attacker = None
    if "attacker" in uses and "attacker" in tables:
        attacker = _threat(reader, protocol_type, has_sketches=sketch is not None)
    settings = Settings(
        seed=seed,
        data=data,
        model_type=model_type,
        model=model,
        leaky_negatives=choice.leaky_negatives,
        evaluation=read(EvaluationConfig, "evaluation"),
        graph=graph,
        topology=topology,
        protocol_type=protocol_type,
        protocol=protocol,
        server=_server(reader, protocol_type, protocol),
        network=network,
        codec=_codec(reader, network, trains="model" in uses),
        churn=_churn(reader) if "churn" in uses and "churn" in tables else None,
        stop=_stop(reader, sends="network" in uses, trains="model" in uses),
        defence=read(DefenceConfig, "defence"),
        defences=_defences(reader) if "defence" in uses else [],
        sketch=sketch,
        attacker=attacker,
        output=reader.read(OutputConfig, "output"),
        used=reader.used,
        active=attacker if attacker and attacker.behaviour else None,
    )
    if not (attacker and reader.used.get("attacker.attribute")):
        del reader.used["data.attributes"]
    reader.check_the_rest()
    return reconciled(settings)


def _server(reader: _Reader, protocol: type[Protocol], config: Any) -> ServerSettings | None:
    if not issubclass(protocol, ServerProtocol):
        return None
    if not isinstance(config, ServerConfig):
        raise SettingError(
            "protocol.kind", f"the config of '{protocol.name}' must be a subclass of ServerConfig."
        )
    aggregator = reader.component(Aggregator, "protocol.aggregate", config.aggregate)
    reader.claim(ServerConfig, "protocol", ("buffer", "row_bound"))
    if config.buffer and (reason := protocol.needs_rounds(config)):
        raise bad_value("protocol.buffer", config.buffer, f"{reason}, so they need rounds.")
    return ServerSettings(*aggregator, config.server_lr, config.buffer, config.row_bound)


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
    if network.latency_matrix:
        del reader.used["network.latency"]
    return network


def _codec(reader: _Reader, network: NetworkConfig, trains: bool) -> tuple[Any, Config] | None:
    if not trains:
        del reader.used["network.codec"]
    if network.codec == Exact.name or not trains:
        return None
    del reader.used["network.changed_rows_only"]
    return reader.component(Codec, "network.codec", network.codec)


def _churn(reader: _Reader) -> ChurnConfig:
    churn = reader.peek(ChurnConfig, "churn")
    return reader.use(churn, "churn", ("online", "offline") if churn.trace else ())


def _stop(reader: _Reader, sends: bool, trains: bool) -> StopConfig:
    stop = reader.peek(StopConfig, "stop")
    ignored = list(BUDGETS) * (not sends) + ["patience"] * (not trains)
    stop = stop.model_copy(update=dict.fromkeys(ignored))
    return reader.use(stop, "stop", ignored + ["rounds"] * bool(stop.budgets))


def _defences(reader: _Reader) -> list[tuple[type[Defence], Config]]:
    active = []
    for defence in registered(Defence).values():
        config = reader.peek(defence.config_type(), "defence")
        if config != defence.config_type()():
            active.append((defence, reader.use(config, "defence")))
        else:  # as if unset, so that a run is the same whether an idle plugin is loaded or not
            for name in type(config).model_fields:
                reader.used.setdefault(dotted("defence", name), None)
    return sorted(active, key=lambda one: (one[0].stage, one[0].name))


def _threat(reader: _Reader, protocol: type[Protocol], has_sketches: bool) -> Threat:
    config, trains = _attacker(reader, protocol, has_sketches), "model" in protocol.tables
    names = config.attacks or []
    decoders = _chosen(reader, Decoder, names if has_sketches else [])
    attacks = _chosen(reader, Attack, names if trains else [])
    trackers = [one for one in attacks if issubclass(one[0], TrackingAttack)]
    behaviour = reader.component(Behaviour, "attacker.behaviour", config.behaviour)
    acts, audits = behaviour[0] is not Passive, config.audit and "defence" in protocol.tables
    is_used = {
        "fraction": bool({"peers", "eavesdropper"}.intersection(config.position or ())),
        "attribute": "attribute" in names,
        "known_fraction": trains,
        **dict.fromkeys(("victims", "knows_graph"), acts or bool(trackers)),
        **dict.fromkeys(("audit", "audit_replays"), audits),
        **dict.fromkeys(("prior_share", "profile_size"), bool(decoders)),
    }
    return Threat(
        reader.use(config, "attacker", [name for name in is_used if not is_used[name]]),
        attacks=[one for one in attacks if one not in trackers],
        trackers=trackers,
        decoders=decoders,
        trains=trains,
        audit_replays=config.audit_replays if audits else 0,
        behaviour=behaviour if acts else None,
    )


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
    components: dict[str, type[AttackerComponent]] = {}
    if "model" in protocol.tables:
        components |= registered(Attack)
    if has_sketches:
        components |= registered(Decoder)
    names = _attacks_that_apply(attacker, components, reader.used)
    if attacker.attacks and not components.keys() & attacker.attacks:
        warn(f"None of attacker.attacks applies to the protocol '{protocol.name}'.")
    league = [position for position in get_args(Position) if position in positions]
    return attacker.model_copy(update={"position": league, "attacks": names})


def _attacks_that_apply(
    attacker: AttackerConfig, components: dict[str, type[AttackerComponent]], used: dict[str, Any]
) -> list[str]:
    """Those that are asked for, by default all, with those that they and the behaviour need."""
    settings = used | {f"attacker.{name}": value for name, value in attacker}
    wanted = set(components if attacker.attacks is None else attacker.attacks) & components.keys()
    if wanted and attacker.attribute and "attribute" in components:
        wanted.add("attribute")
    for name in sorted(wanted):
        if reason := components[name].why_not(settings):
            wanted.remove(name)
            if attacker.attacks:
                warn(f"The attack '{name}' is left out of runs in which {reason}.")
    needing = [components[name] for name in wanted]
    if wanted and attacker.behaviour in registered(Behaviour):
        needing.append(registered(Behaviour)[attacker.behaviour])
    wanted.update(*(one.needs for one in needing))
    return [name for name in components if name in wanted]


def _chosen(reader: _Reader, base: Any, names: Collection[str]) -> list[tuple[Any, Config]]:
    return [
        (component, reader.read(component.config_type(), "attacker"))
        for name, component in registered(base).items()
        if name in names
    ]
