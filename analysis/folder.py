"""Read one results folder, and refuse one that is foreign, damaged or too new."""

import csv
import json
import math
import re
import shutil
import tempfile
import tomllib
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis import format1
from analysis.errors import ResultsError
from analysis.format import (
    EARLIER,
    FORMAT,
    JOINED_TABLES,
    MANIFEST,
    RECORD,
    RUNS,
    RUNS_TABLE,
    SETTINGS,
    Labels,
    guarded,
    unguarded,
)

REPAIR = "Run the scenario into this folder again: that rewrites it, and keeps the finished runs."
_ROUNDING = 1e-5  # a spreadsheet saves as few as six digits

TEXT_COLUMNS = frozenset(
    {
        *("run_id", "variant", "protocol", "status", "reason", "dataset", "defence"),
        *("sketch_mechanism", "position", "target", "attack", "metric", "attribution"),
        *("kind", "user", "baseline", "model", "knows", "no_epsilon_reason", "promoted_item"),
        *("inflated_by", "tuned", "tuned_for", "tuned_at_edge"),
    }
)
NUMBER_COLUMNS = frozenset(
    {
        *("n_unknown", "profile_size", "sightings", "r_precision", "staleness", "returns"),
        "exposed_fraction",
        *("seed", "round", "value", "control", "n", "n_empty", "components", "unconverged"),
        *("members", "x", "y", "rated_by", "rank", "map", "sent", "arrived", "walk"),
    }
)
REQUIRED_COLUMNS = {
    "runs": ("run_id", "variant", "seed", "protocol", "status"),
    "curves": ("run_id", "round"),
    "attacks": ("run_id", "position", "attack", "metric", "value"),
    "observations": ("round", "members", "attack", "metric", "value", "control"),
    "exposure": ("round", "exposed_fraction"),
    "examples": ("members", "factors", "x", "y", "rated_by"),
    "ranks": ("attack", "rank", "map", "control"),
    "hops": ("walk", "kind", "sender", "receiver", "sent", "arrived", "delivered"),
    "decodings": ("attack", "metric", "value"),
    "ledger": ("kind",),
    "nodes": ("node",),
    "victims": ("user", "profile_size", "attack", "sightings", "r_precision", "control"),
    "progress": ("round", "attack", "metric", "value", "control"),
    "staleness": ("staleness", "returns"),
}


@dataclass(frozen=True)
class Folder:
    """A results folder and what its manifest says."""

    path: Path
    scenario: str
    scenario_text: str
    command: str
    version: str
    swept: tuple[str, ...]
    variants: tuple[str, ...]
    format: int
    labels: Labels
    _tables: dict[str, pd.DataFrame] = field(repr=False, compare=False)

    def table(self, name: str) -> pd.DataFrame:
        """The table of runs, curves or attacks. Swept values stay text until folders are joined."""
        return self._tables[f"{name}.csv"].copy()

    def run_folder(self, run_id: str) -> Path:
        parent = self.path.resolve().parent
        is_earlier = parent.name == EARLIER and not (self.path / RUNS).exists()
        return (parent.parent if is_earlier else self.path) / RUNS / run_id

    def run_file(self, run_id: str, name: str) -> Path:
        return self.run_folder(run_id) / name

    def settings(self, run_id: str) -> dict[str, Any]:
        """A run's resolved settings by dotted key; empty if its folder has none."""
        path = self.run_file(run_id, SETTINGS)
        if not path.is_file():
            return {}
        try:
            return dict(_flattened(tomllib.loads(path.read_text(encoding="utf-8"))))
        except (OSError, ValueError) as error:
            raise damaged(path, error) from error

    def record(self, run_id: str) -> dict[str, Any]:
        """A run's run.json; empty if its folder has none."""
        path = self.run_file(run_id, RECORD)
        return _read_object(path) if path.is_file() else {}


def open_folder(path: Path) -> Folder:
    """The folder as today's format has it, whichever release wrote it."""
    manifest = _read_manifest(path)
    cells = {name: read_cells(path / name) for name in (RUNS_TABLE, *JOINED_TABLES)}
    if manifest["format"] == 1:
        format1.upgrade(manifest, cells)
    try:
        labels = Labels.from_json(manifest)
    except ValueError as error:
        raise damaged(path / MANIFEST, error) from error
    swept = tuple(str(key) for key in manifest.get("swept", []) if key != "seed")
    numbers = NUMBER_COLUMNS.union(labels.metrics)
    tables = {name: with_types(one, path / name, numbers, swept) for name, one in cells.items()}
    _check_runs(tables[RUNS_TABLE], path / RUNS_TABLE, swept)
    if (points := manifest.get("grid_points")) not in (None, len(tables[RUNS_TABLE])):
        raise damaged(path / RUNS_TABLE, f"it should have {points} rows")
    folder = Folder(
        path=path,
        scenario=str(manifest.get("scenario") or path.name),
        scenario_text=str(manifest.get("scenario_text") or ""),
        command=str(manifest.get("command") or ""),
        version=str(manifest["arwsim"]),
        swept=swept,
        variants=tuple(map(str, manifest.get("variants", []))),
        format=manifest["format"],
        labels=labels,
        _tables=tables,
    )
    _check_against_runs(folder, cells)
    return folder


def _read_manifest(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise ResultsError(f"{path} does not exist. Name a folder written by `arwsim run`.")
    manifest = _read_object(path / MANIFEST) if (path / MANIFEST).is_file() else {}
    if "arwsim" not in manifest or not isinstance(manifest.get("format"), int):
        if (path / RUNS).is_dir() and (path / RUNS_TABLE).is_file():
            raise ResultsError(f"{path / MANIFEST} is missing or incomplete. {REPAIR}")
        raise ResultsError(
            f"{path} is not a results folder: it has no {MANIFEST} of arwsim's. "
            "Name a folder written by `arwsim run`."
        )
    if manifest["format"] > FORMAT:
        raise ResultsError(
            f"{path} has results format {manifest['format']}, written by arwsim "
            f"{manifest['arwsim']}, and this version reads up to {FORMAT}. Upgrade arwsim."
        )
    for key in ("swept", "variants"):
        if not isinstance(manifest.get(key, []), list):
            raise damaged(path / MANIFEST, f"{key!r} is not a list")
    return manifest


def _check_against_runs(folder: Folder, cells: dict[str, pd.DataFrame]) -> None:
    """The tables repeat what each run's folder holds, so a cut or a change shows as a difference.

    It compares numbers and not bytes, since a spreadsheet may have saved a table again.
    """
    runs = {row["run_id"]: row for row in _rows(cells[RUNS_TABLE])}
    finished = [run_id for run_id, row in runs.items() if row["status"] == "ok"]
    for name, own_name in JOINED_TABLES.items():
        rows = defaultdict(list)
        for row in _rows(cells[name]):
            rows[row["run_id"]].append(row)
        if unlisted := rows.keys() - runs.keys():
            raise damaged(folder.path / RUNS_TABLE, f"it lacks the run {min(unlisted)}")
        for run_id in finished:
            if (path := folder.run_file(run_id, own_name)).is_file():
                header, body = _read_rows(path)
                own = [dict(zip(header, row, strict=True)) for row in body]
                if len(own) != len(rows[run_id]) or any(map(_differences, own, rows[run_id])):
                    raise damaged(folder.path / name, f"it does not match {path}")
    for run_id in finished:
        summary = folder.record(run_id).get("summary")
        if isinstance(summary, dict) and (columns := _differences(summary, runs[run_id])):
            path = folder.run_file(run_id, RECORD)
            raise damaged(path, f"its {columns[0]} does not match {RUNS_TABLE}")


def _differences(own: dict[str, Any], row: dict[str, str]) -> list[str]:
    """The columns in which a run's own numbers are not those in a table's row."""
    return [name for name in own if name in row and not _is_same(own[name], row[name])]


def _is_same(value: Any, cell: str) -> bool:
    try:
        number = float(str(value))
    except ValueError:
        return True
    if math.isnan(number):
        return True
    try:
        return math.isclose(number, float(cell), rel_tol=_ROUNDING, abs_tol=_ROUNDING)
    except ValueError:
        return cell == guarded(str(value))


def damaged(path: Path, cause: object) -> ResultsError:
    if isinstance(cause, OSError):
        return ResultsError(f"{path} cannot be read ({cause.strerror}). {REPAIR}")
    return ResultsError(f"{path} is damaged ({cause}). {REPAIR}")


def read_cells(path: Path) -> pd.DataFrame:
    """A CSV file as text. pandas would pad a row that was cut short, and read "NA" as missing."""
    header, rows = _read_rows(path)
    return pd.DataFrame(rows, columns=header, dtype=object)


def _read_rows(path: Path) -> tuple[list[str], list[list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = [row for row in csv.reader(file, strict=True) if row] or [[]]
    except (OSError, UnicodeError, csv.Error) as error:
        raise damaged(path, error) from error
    for column in REQUIRED_COLUMNS.get(path.stem, ()):
        if column not in header:
            raise damaged(path, f"no column {column!r}")
    if len(set(header)) < len(header):
        raise damaged(path, "two columns have one name")
    for number, row in enumerate(rows, start=2):
        if len(row) != len(header):
            raise damaged(path, f"row {number} has {len(row)} cells for {len(header)} columns")
    return header, rows


def with_types(
    cells: pd.DataFrame, path: Path, numeric: Collection[str], keep_text: Collection[str] = ()
) -> pd.DataFrame:
    """Turn columns of text into numbers, truth values or text without its spreadsheet guard."""
    columns: dict[str, Any] = {}
    for name, column in zip(cells, cells.to_numpy(object, na_value="").T, strict=True):
        if name in TEXT_COLUMNS or name in keep_text:
            columns[name] = _text(column)
        elif (numbers := as_numbers(column)) is not None:
            columns[name] = numbers
        elif name in numeric:
            raise damaged(path, f"column {name!r} holds something that is not a number")
        elif set(column) <= {"True", "False"}:
            columns[name] = column == "True"
        else:
            columns[name] = _text(column)
    return pd.DataFrame(columns).set_axis(cells.index)


def as_numbers(cells: Iterable[Any]) -> NDArray[Any] | None:
    """The cells as whole numbers or floats, empty ones missing; None if one of them is text."""
    filled = [cell or "nan" for cell in cells]
    for kind in (np.int64, np.float64):
        try:
            return np.array(filled, dtype=kind)
        except (ValueError, OverflowError):
            continue
    return None


def _text(cells: Iterable[str]) -> pd.Series:
    return pd.Series([unguarded(cell) for cell in cells], dtype=object)


def _rows(cells: pd.DataFrame) -> list[dict[str, str]]:
    header = list(cells)
    return [dict(zip(header, row, strict=True)) for row in cells.to_numpy()]


def _check_runs(runs: pd.DataFrame, path: Path, swept: tuple[str, ...]) -> None:
    if runs.empty:
        raise ResultsError(f"{path} lists no run. {REPAIR}")
    if not runs["status"].isin(["ok", "failed"]).all():
        raise damaged(path, "a status is neither ok nor failed")
    if runs["seed"].isna().any():
        raise damaged(path, "a run has no seed")
    # A run_id becomes part of a path.
    if not all(re.fullmatch(r"\w[\w.-]*", run_id) for run_id in runs["run_id"]):
        raise damaged(path, "a run_id is not a plain name")
    point = [key for key in ("variant", "dataset", "seed", *swept) if key in runs]
    if runs.drop_duplicates([*point, "run_id"]).duplicated(point).any():
        raise damaged(path, "two different runs have the same variant, swept values and seed")


def _read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error
    return content if isinstance(content, dict) else {}


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class TemporaryFolder:
    """A folder that is removed when no results refer to it any more."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="arwsim-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __fspath__(self) -> str:
        return str(self.path)
