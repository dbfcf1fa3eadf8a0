"""Values for keys, each with where it came from, and how later ones replace earlier ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simulator.common.errors import InputError, suggest
from simulator.data.config import SYNTHETIC, DataConfig
from simulator.data.named import NAMED_SETS
from simulator.scenario.schema import bad_value, dotted, schema, unknown_key, validated
from simulator.scenario.settings import Tables
from simulator.scenario.source import BACKSLASH_ADVICE

# The keys that hold a path, each with the names that it takes in place of one.
PATH_KEYS: dict[str, Sequence[str]] = {
    "data.source": [SYNTHETIC, *NAMED_SETS],
    "data.test_source": [],
    "data.attributes": [],
    "evaluation.negatives_source": [],
    "graph.source": list(NAMED_SETS),
    "network.latency_matrix": [],
    "churn.trace": [],
}
NOT_STORABLE = "Results cannot hold a NUL character, or bytes that are not text."


def is_storable(value: Any) -> bool:
    """Whether a name or a value comes back from the results' files as it went in."""
    if isinstance(value, list):
        return all(map(is_storable, value))
    return not (isinstance(value, str) and re.search(r"[\x00\ud800-\udfff]", value))


@dataclass(frozen=True)
class Origin:
    label: str
    folder: Path
    """What its paths are relative to."""

    def error(self, problem: object) -> InputError:
        return InputError(f"{self.label}: {problem}")


@dataclass(frozen=True)
class Override:
    key: str
    """Dotted; or a table's name, with true to have the table and false to clear it."""
    value: Any
    origin: Origin

    def apply_to(self, tables: Tables) -> None:
        table, _, name = self.key.rpartition(".")
        if table:
            tables.setdefault(table, {})[name] = self._located()
        elif name == "seed":
            tables[name] = self.value
        elif self.value:
            tables.setdefault(name, {})
        else:
            tables.pop(name, None)

    def _located(self) -> Any:
        names, text = PATH_KEYS.get(self.key), self.value
        if names is None or not isinstance(text, str) or text in names:
            return text
        # In double quotes, TOML reads the \t of "data\train.csv" as a tab.
        if re.search(r"[\x00-\x1f]", text):
            raise self.origin.error(bad_value(self.key, text, BACKSLASH_ADVICE))
        home = text.startswith(("~/", "~\\"))
        return str(Path.home() / text[2:] if home else self.origin.folder / text)

    def check_path(self, path: str) -> None:
        """Raise unless the file that this names, now at `path`, exists."""
        try:
            if path in PATH_KEYS[self.key] or Path(path).exists():
                return
            nearby = [one.name for one in Path(path).parent.glob("*.*")][:1000]
        except OSError as error:
            raise self.origin.error(f"{self.key} cannot be read: {error.strerror}.") from None
        names = PATH_KEYS[self.key]
        advice = suggest(Path(path).name, [*names, *nearby], listed=names)
        if "\\" in self.value:
            advice = BACKSLASH_ADVICE
        problem = f"There is no file {path}. {advice}"
        raise self.origin.error(bad_value(self.key, self.value, problem.rstrip()))


@dataclass(frozen=True)
class SweepAxis:
    key: str
    values: Sequence[Any]
    origin: Origin


class OverrideReader:
    """Flattens tables into overrides and axes, and refuses unknown keys."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        for table, configs in schema().items():
            names = dict.fromkeys(name for config in configs for name in config.model_fields)
            self._keys += [dotted(table, name) for name in names]
        self._tables = set(schema()) - {""}

    def overrides(self, table: Mapping[str, Any], origin: Origin) -> list[Override]:
        return [self.override(key, value, origin) for key, value in _flattened(table)]

    def override(self, key: str, value: Any, origin: Origin) -> Override:
        value = _plain(value)
        if key in self._tables:
            if not isinstance(value, bool):
                example = next(valid for valid in self._keys if valid.startswith(f"{key}."))
                raise origin.error(f"'{key}' is a table. Set one of its keys, such as {example}.")
        elif key not in self._keys:
            raise origin.error(unknown_key(key, self._keys))
        if not is_storable(value):
            raise origin.error(f"{key} = {value!a} is not valid. {NOT_STORABLE}")
        return Override(key, value, origin)

    def axes(self, table: Any, origin: Origin) -> dict[str, SweepAxis]:
        if table is False:
            return {}
        if not isinstance(table, Mapping):
            raise origin.error('a sweep is a table of lists, as in "protocol.beta" = [0, 0.1].')
        axes = {}
        for key, values in _flattened(table) if table else ():
            self.override(key, False, origin)
            values = values if isinstance(values, range) else _plain(values)
            if not isinstance(values, list | range) or not values:
                raise origin.error(f"{key} needs a list of values to sweep, as in [1, 2].")
            axes[key] = SweepAxis(key, values, origin)
        return axes


def data_config(source: str, overrides: Mapping[str, Any]) -> DataConfig:
    """The [data] table for a source and overrides that were given on the command line."""
    reader, tables = OverrideReader(), dict[str, Any]()
    named = Override("data.source", source, Origin("PATH", Path.cwd()))
    for override in [*reader.overrides(overrides, Origin("--set", Path.cwd())), named]:
        if not override.key.startswith("data."):
            raise InputError(f"--set: only keys of [data] apply here, not {override.key}.")
        override.apply_to(tables)
    named.check_path(tables["data"]["source"])
    return validated(DataConfig, "data", tables["data"])


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:  # An empty table, such as a bare [attacker], asks for its defaults.
            yield f"{prefix}{key}", True if isinstance(value, Mapping) else value


def _plain(value: Any) -> Any:
    """A value as TOML would hold it. 8e4 is as good a count as 80000."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, Path):
        return str(value)
    return False if value is None else value
