"""Variants crossed with sweeps: the grid of a scenario."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from simulator.common.errors import InputError, suggest, warn
from simulator.common.plugins import Plugin, in_scope, read_plugins
from simulator.scenario.layers import resolve_layers
from simulator.scenario.overrides import (
    NOT_STORABLE,
    PATH_KEYS,
    Origin,
    Override,
    OverrideReader,
    SweepAxis,
    is_storable,
)
from simulator.scenario.settings import Settings
from simulator.scenario.source import ScenarioFile, find_source

MOST_GRID_POINTS = 50_000
TUNING_SEED = 1_000_000
_IN_TRIALS = {"seed": TUNING_SEED, "data.validation": True, "attacker": False, "output": False}
_NOT_OF_A_DESIGN = {"seed", "data", "evaluation", "attacker", "output", "model.leaky_negatives"}
_AIMS = ("quality", "bytes", "messages", "time")
_WHY_IDLE = {
    "stop.rounds": " A budget such as stop.messages replaces it, unless that is set to false.",
    "graph.source": ' It needs graph.kind = "file", and a protocol with a graph.',
}


@dataclass(frozen=True)
class Candidate:
    """One choice of values on the axes of [tune]."""

    values: dict[str, Any]
    settings: Settings
    trial: Settings
    """The same on validation items, under a seed that is not reported and without the attacker."""


@dataclass(frozen=True)
class GridPoint:
    variant: str
    swept: dict[str, Any]
    """Its value on each axis, as the user wrote it."""
    settings: Settings
    """Until it is tuned, those of its first candidate."""
    candidates: Sequence[Candidate] = ()
    tuning: Mapping[str, str] = field(default_factory=dict)
    """Once it is tuned, the columns that say what won."""

    @property
    def possible_settings(self) -> list[Settings]:
        return [one.settings for one in self.candidates] or [self.settings]


@dataclass(frozen=True)
class Scenario:
    """A checked scenario, from `load_scenario`. Give it to `run`."""

    name: str
    text: str = field(repr=False)
    points: list[GridPoint] = field(repr=False)
    plugins: list[Plugin] = field(repr=False)
    tuned_for: str = "quality"
    """Or the cost that the winners of [tune] spend least of to reach a target."""

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(point.variant for point in self.points))

    @cached_property
    def swept(self) -> list[str]:
        """The keys that have an axis, apart from the seed."""
        keys = dict.fromkeys(key for point in self.points for key in point.swept)
        return [key for key in keys if key != "seed"]


@dataclass(frozen=True)
class _Variant:
    name: str | None
    fixed: list[Override]
    """From the file, then from the variant."""
    axes: dict[str, SweepAxis]
    tuned: dict[str, SweepAxis]


def load_scenario(
    scenario: str | Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | None = None,
    only: Iterable[str] = (),
    plugins: Iterable[str | Path] = (),
) -> Scenario:
    """Read a scenario file, a shipped scenario by name, or a dict, and check its whole grid.

    The other arguments are the command line's `--set` (`overrides`), `--vary`, `--seeds`, `--only`
    and `--plugin`. Keys are dotted, as in `{"protocol.beta": 0.2}`. Raises `InputError`.
    """
    files = read_plugins(plugins)
    try:
        source = find_source(scenario)
        with in_scope(files):
            aim = _take_aim(document := source.parse(), source)
            points = _grid(source, document, overrides or {}, vary or {}, seeds, only)
    except RecursionError:
        raise InputError("The scenario has tables or lists that are nested too deeply.") from None
    return Scenario(source.name, source.text, points, files, aim)


def _grid(
    source: ScenarioFile,
    document: dict[str, Any],
    overrides: Mapping[str, Any],
    vary: Mapping[str, Sequence[Any]],
    seeds: int | None,
    only: Iterable[str],
) -> list[GridPoint]:
    reader = OverrideReader()
    variants = _select(_read_variants(source, document, reader), only, source)
    sets = reader.overrides(overrides, Origin("--set", Path.cwd()))
    varied = reader.axes(vary, Origin("--vary", Path.cwd()))
    if seeds is not None:
        if not (isinstance(seeds, Integral) and 1 <= seeds <= MOST_GRID_POINTS):
            raise InputError(
                f"--seeds must be a count from 1 to {MOST_GRID_POINTS:,}, not {seeds}."
            )
        if "seed" in varied:
            raise InputError("--seeds and --vary seed=... both give the seeds. Use one of them.")
        varied["seed"] = SweepAxis("seed", range(seeds), Origin("--seeds", Path.cwd()))

    variants = [
        replace(
            one, axes=_surviving(one.axes, sets, varied), tuned=_surviving(one.tuned, sets, varied)
        )
        for one in variants
    ]
    _check_size([[*one.axes.values(), *one.tuned.values(), *varied.values()] for one in variants])
    points = [
        _point(variant, swept, sets, chosen, reader)
        for variant in variants
        for swept, chosen in itertools.product(_crossed(variant.axes), _crossed(varied))
    ]
    files = [one for variant in variants for one in variant.fixed if one.key in PATH_KEYS]
    tuned = [key for variant in variants for key in variant.tuned]
    _warn_of_idle_keys(points, [*(override.key for override in (*files, *sets)), *tuned])
    _warn_of_nothing_to_save(points)
    _warn_of_equal_variants(points)
    return points


def _read_variants(
    source: ScenarioFile, document: dict[str, Any], reader: OverrideReader
) -> list[_Variant]:
    def origin(part: str = "") -> Origin:
        return Origin(f"{source.label}, {part}" if part else source.label, source.folder)

    named = document.pop("variants", {})
    axes = reader.axes(document.pop("sweep", {}), origin("[sweep]"))
    tuned = _tuned_axes(document, reader, origin("[tune]"))
    fixed = reader.overrides(document, origin())
    if not isinstance(named, dict) or not all(isinstance(one, dict) for one in named.values()):
        raise origin().error("each variant is a table with a name, as in [variants.FL].")
    if len(named) > MOST_GRID_POINTS:
        raise origin().error(
            f"it has {len(named):,} variants, and the limit is {MOST_GRID_POINTS:,}."
        )
    variants = []
    for name, table in named.items():
        where = origin(f"variant '{name}'")
        if not name.strip():
            raise where.error("a variant needs a name.")
        if not is_storable(name):
            raise origin().error(f"the variant {name!a} cannot be used. {NOT_STORABLE}")
        own_axes = reader.axes(table.pop("sweep", {}), where)
        own_tuned = _tuned_axes(table, reader, where)
        own = reader.overrides(table, where)
        # What a variant sets or sweeps is its design, which the file's [tune] leaves alone.
        shared = _surviving(tuned, own, own_axes)
        variants.append(_Variant(name, fixed + own, axes | own_axes, shared | own_tuned))
    variants = variants or [_Variant(None, fixed, axes, tuned)]
    for variant in variants:
        for key in variant.axes.keys() & variant.tuned.keys():
            raise variant.tuned[key].origin.error(f"{key} is both swept and tuned. Choose one.")
    return variants


def _take_aim(document: dict[str, Any], source: ScenarioFile) -> str:
    tune = document.get("tune")
    aim = tune.pop("for", _AIMS[0]) if isinstance(tune, dict) else _AIMS[0]
    if aim not in _AIMS:
        raise InputError(
            f"{source.label}, [tune]: 'for' is one of {', '.join(_AIMS)}, not {aim!r}."
        )
    return str(aim)


def _tuned_axes(
    table: dict[str, Any], reader: OverrideReader, origin: Origin
) -> dict[str, SweepAxis]:
    axes = reader.axes(table.pop("tune", {}), origin)
    for key in axes:
        if _NOT_OF_A_DESIGN & {key, key.partition(".")[0]}:
            raise origin.error(f"{key} is not a design's choice, so it cannot be tuned. Sweep it.")
    return axes


def _select(variants: list[_Variant], only: Iterable[str], source: ScenarioFile) -> list[_Variant]:
    wanted = [only] if isinstance(only, str) else list(only)
    names = [variant.name for variant in variants if variant.name]
    for name in wanted:
        if name not in names:
            advice = suggest(name, names) if names else "It has no variants."
            raise InputError(f"--only: {source.label} has no variant '{name}'. {advice}")
    return [variant for variant in variants if not wanted or variant.name in wanted]


def _surviving(
    axes: dict[str, SweepAxis], sets: list[Override], varied: dict[str, SweepAxis]
) -> dict[str, SweepAxis]:
    """The file's axes that the command line neither replaces nor clears with their table."""
    replaced = {*varied, *(one.key for one in sets if "." in one.key or one.value is not True)}
    return {key: axis for key, axis in axes.items() if not replaced & {key, key.partition(".")[0]}}


def _check_size(grids: list[list[SweepAxis]]) -> None:
    size = sum(math.prod(len(axis.values) for axis in axes) for axes in grids)
    if size > MOST_GRID_POINTS:
        longest = max((axis for axes in grids for axis in axes), key=lambda axis: len(axis.values))
        raise InputError(
            f"The grid has {size:,} runs, and the limit is {MOST_GRID_POINTS:,}. Sweep fewer keys, "
            f"or fewer than the {len(longest.values):,} values of {longest.key}."
        )


def _crossed(axes: dict[str, SweepAxis]) -> list[tuple[Override, ...]]:
    choices = (
        {repr(value): Override(axis.key, value, axis.origin) for value in axis.values}.values()
        for axis in axes.values()
    )
    return list(itertools.product(*choices))


def _point(
    variant: _Variant,
    swept: Sequence[Override],
    sets: list[Override],
    varied: Sequence[Override],
    reader: OverrideReader,
) -> GridPoint:
    def as_written(chosen: Sequence[Override]) -> dict[str, Any]:
        return {one.key: reader.override(one.key, one.value, one.origin).value for one in chosen}

    values, candidates = as_written([*swept, *varied]), []
    for tuned in _crossed(variant.tuned):  # without axes, one empty choice
        tried, layers = as_written(tuned), [*variant.fixed, *swept, *tuned, *sets, *varied]
        settings = resolve_layers(layers)
        if used := {key: value for key, value in tried.items() if key in settings.used}:
            if settings.seed == TUNING_SEED:
                raise InputError(f"The seed {TUNING_SEED} is kept for [tune]. Report on others.")
            trial = resolve_layers([*layers, *reader.overrides(_IN_TRIALS, tuned[0].origin)])
            candidates.append(Candidate(used, settings, trial))
    settings = candidates[0].settings if candidates else settings
    name = variant.name or ("default" if "protocol.kind" in values else settings.protocol_type.name)
    return GridPoint(name, values, settings, candidates)


def _warn_of_idle_keys(points: list[GridPoint], set_keys: list[str]) -> None:
    used = {key for point in points for one in point.possible_settings for key in one.used}
    for key in dict.fromkeys([*set_keys, *(key for point in points for key in point.swept)]):
        if "." in key and key not in used:
            warn(f"No run uses {key}, so its value changes nothing.{_WHY_IDLE.get(key, '')}")


def _warn_of_nothing_to_save(points: list[GridPoint]) -> None:
    wanted = {name for point in points for name in point.settings.output.save}
    for name in sorted(wanted.difference(*(point.settings.saved for point in points))):
        lack = "trains one" if name == "model" else "both trains and has an attacker"
        warn(f"output.save asks for the {name}, but no run {lack}.")


def _warn_of_equal_variants(points: list[GridPoint]) -> None:
    runs: dict[str, set[str]] = {}
    for point in points:
        tables = [one.as_tables() for one in point.possible_settings]
        text = json.dumps(tables, sort_keys=True, default=str)
        runs.setdefault(point.variant, set()).add(text)
    equal: dict[frozenset[str], list[str]] = {}
    for variant, texts in runs.items():
        equal.setdefault(frozenset(texts), []).append(f"'{variant}'")
    for names in equal.values():
        if len(names) > 1:
            warn(f"The variants {' and '.join(names)} have the same settings, so they share runs.")
