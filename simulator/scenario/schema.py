"""Which keys a scenario may hold, and what is wrong with one that it may not."""

import difflib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import ValidationError

import simulator.models
import simulator.protocols
import simulator.topologies  # noqa: F401  (these register their components)
from simulator.common.config import Config
from simulator.common.errors import InputError, suggest
from simulator.common.registry import registered
from simulator.data.config import DataConfig
from simulator.defences.base import Defence, DefenceConfig
from simulator.engine.aggregators import Aggregator
from simulator.engine.base import Protocol
from simulator.engine.topology import Topology
from simulator.learning.config import EvaluationConfig, ModelChoice
from simulator.learning.model import Model
from simulator.network.codecs import Codec
from simulator.network.config import ChurnConfig, GraphConfig, NetworkConfig
from simulator.privacy.attacks.base import Attack
from simulator.privacy.behaviours.base import Behaviour
from simulator.privacy.config import AttackerConfig
from simulator.privacy.sketches.decoder import Decoder
from simulator.scenario.settings import OutputConfig, ProtocolChoice, StopConfig, TopConfig
from simulator.sketching.config import SketchConfig

SomeConfig = TypeVar("SomeConfig", bound=Config)

_LONGEST_KEY = 200


class SettingError(InputError):
    """A fault in one key or table. The grid knows where that was set, and says so."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def schema() -> dict[str, list[type[Config]]]:
    """The configs whose keys share each table. The top level is the table ""."""

    def of_components(*bases: Any) -> list[type[Config]]:
        return [one.config_type() for base in bases for one in registered(base).values()]

    return {
        "": [TopConfig],
        "data": [DataConfig],
        "model": [ModelChoice, *of_components(Model)],
        "evaluation": [EvaluationConfig],
        "graph": [GraphConfig, *of_components(Topology)],
        "protocol": [ProtocolChoice, *of_components(Protocol, Aggregator)],
        "network": [NetworkConfig, *of_components(Codec)],
        "churn": [ChurnConfig],
        "stop": [StopConfig],
        "attacker": [AttackerConfig, *of_components(Attack, Decoder, Behaviour)],
        "defence": [DefenceConfig, *of_components(Defence)],
        "sketch": [SketchConfig],
        "output": [OutputConfig],
    }


def dotted(table: str, name: str) -> str:
    return f"{table}.{name}" if table else name


def unknown_key(key: str, keys: Sequence[str]) -> str:
    """Why `key` is refused, with the nearest key that is not."""
    if len(key) > _LONGEST_KEY:
        return f"unknown key '{key[:_LONGEST_KEY]}...'."
    table, _, name = key.rpartition(".")
    tables = [table for table in schema() if table]
    if key.partition(".")[0] in ("sweep", "tune", "variants"):
        return f"'{key}' cannot be set here. On the command line, use --vary or --only."
    if elsewhere := [valid for valid in keys if valid.rpartition(".")[2] == name.lower()]:
        nearest = difflib.get_close_matches(key, elsewhere, n=1, cutoff=0)[0]
        advice = f"Did you mean '{nearest}'?"
        if key.endswith(f".{nearest}"):
            advice += ' A variant with a dot in its name needs quotes, as in [variants."lr 0.1"].'
    elif table in tables:
        names = [valid.partition(".")[2] for valid in keys if valid.startswith(f"{table}.")]
        advice = suggest(name, names, prefix=f"{table}.")
    else:
        advice = suggest(
            key, [*keys, *tables, "variants", "sweep", "tune"], listed=["seed", *tables]
        )
    return f"unknown key '{key}'. {advice}"


def validated(config: type[SomeConfig], table: str, values: Mapping[str, Any]) -> SomeConfig:
    """`config` from those of `values` that are its own. `false` unsets an optional key."""
    fields = config.model_fields
    own = {
        name: None if value is False and fields[name].default is None else value
        for name, value in values.items()
        if name in fields
    }
    try:
        return config.model_validate(own)
    except ValidationError as error:
        fault = error.errors()[0]
    problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    problem = problem.rstrip(".") + "."
    if not fault["loc"]:
        raise SettingError(table, f"in [{table}], {problem[0].lower()}{problem[1:]}")
    name = str(fault["loc"][0])
    if fault["type"] == "literal_error":
        problem = suggest(fault["input"], choices(fields[name].annotation))
    elif fault["type"] in ("int_type", "float_type", "bool_type") and isinstance(values[name], str):
        problem = problem.rstrip(".") + ", without quotes or a unit."
    raise bad_value(dotted(table, name), values.get(name), problem)


def bad_value(key: str, value: object, problem: str) -> SettingError:
    shown = json.dumps(value, ensure_ascii=False, default=str)
    return SettingError(key, f"{key} = {shown} is not valid. {problem[0].upper()}{problem[1:]}")


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for part in get_args(annotation) for choice in choices(part)]
