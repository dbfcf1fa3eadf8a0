"""The contents of one or more results folders."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.attackers import attacker_names
from analysis.errors import ResultsError, unknown
from analysis.folder import (
    NUMBER_COLUMNS,
    REQUIRED_COLUMNS,
    Folder,
    TemporaryFolder,
    read_cells,
    with_types,
)
from analysis.format import Labels
from analysis.grid import Grid
from analysis.names import listed, setting_names
from analysis.remembering import computed_once
from analysis.tidy import attack_scores, tidy_table

COSTS = ("messages", "bytes", "client_bytes_max", "updates", "rounds", "time")
UNATTACKED = "hr10_unattacked"
"""Only runs with an active attacker have this column."""
_MOST_NAMES = 3
_TEXTS = (
    *("defence", "sketch_mechanism", "no_epsilon_reason"),
    *("inflated_by", "tuned", "tuned_for", "tuned_at_edge"),
)
_NOT_DETAILS = ("runs", "curves", "curve", "attacks")


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Runs, learning curves and attack scores as DataFrames, each with its runs' keys.

    Wherever a path is taken, it stands for its first folder.
    """

    runs: pd.DataFrame
    """One row for each grid point and seed."""
    distinct_curves: pd.DataFrame
    """One row for each distinct run and evaluated round."""
    distinct_attacks: pd.DataFrame
    """One row for each distinct run, attack and metric."""
    folders: tuple[Folder, ...]
    grid: Grid
    _homes: Mapping[str, Folder]
    titled: tuple[str, ...] = ()
    """The swept keys that a panel's title gives, and its legend need not."""
    _details: dict[str, pd.DataFrame] = field(default_factory=dict)
    _settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    remembered: dict[object, Any] = field(default_factory=dict, init=False)
    _whole: "Results | None" = None
    """What these results were selected from. Its tables are made once, for all selections."""
    _sources: tuple[object, ...] = ()
    """Kept alive, since one may be a temporary folder."""

    def __repr__(self) -> str:
        places = ", ".join(str(folder.path) for folder in self.folders)
        return f"<Results of {self.runs['run_id'].nunique()} runs in {places}>"

    def __fspath__(self) -> str:
        return str(self.folders[0].path)

    @property
    def folder(self) -> Path | None:
        """The first results folder, or None if `simulator.run` was told to keep none."""
        source = self._sources[0]
        if isinstance(source, Results):
            return source.folder
        return None if isinstance(source, TemporaryFolder) else self.folders[0].path

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each grid point, seed and evaluated round, with its variant and swept keys."""
        return self.with_keys(self.distinct_curves)

    @cached_property
    def attacks(self) -> pd.DataFrame:
        """A row for each grid point, seed, attack and metric, with its variant and swept keys."""
        return self.with_keys(self.distinct_attacks)

    @property
    def swept(self) -> list[str]:
        """The dotted keys that have an axis, the seed apart."""
        return self.grid.keys[2:]

    @property
    def variants(self) -> list[str]:
        """The variants' names, in the scenario's order."""
        present = set(self.runs["variant"])
        return [variant for variant in self.grid.variants if variant in present]

    def where(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "Results":
        """The runs with these values, or with one of a list of values.

        `results.where({"protocol.beta": 0.1}, dataset="ml-100k", position="server")`
        A variant that has no axis for a swept key is kept at every value of it.
        """
        columns = self.runs.assign(position=self._positions(self.runs))
        keep = pd.Series(True, self.runs.index)
        for key, value in {**(values or {}), **named}.items():
            if key not in columns:
                raise unknown("key", key, [*self.grid.keys, "seed", "protocol", "position"])
            wanted = list(value) if pd.api.types.is_list_like(value) else [value]
            if not pd.api.types.is_numeric_dtype(columns[key]):
                wanted = [_as_cell(one, columns[key]) for one in wanted]
            for one in wanted:
                if not (columns[key] == one).any():
                    raise unknown(key, one, columns[key].dropna())
            keep &= columns[key].isin(wanted) | (columns[key].isna() & (key in self.swept))
        if not keep.any():
            raise ResultsError("No run has all of these values together.")
        return self._of_rows(keep)

    def renamed(self, names: Mapping[str, str]) -> "Results":
        """The same results with new names for some variants, which keep their colours."""
        for old, new in names.items():
            if old not in self.grid.variants:
                raise unknown("variant", old, self.variants)
            if not new.strip():
                raise ResultsError(f"The new name of {old!r} is empty.")
        every = {variant: names.get(variant, variant) for variant in self.grid.variants}
        if shared := [name for name, count in Counter(every.values()).items() if count > 1]:
            raise ResultsError(f"Two variants would be called {shared[0]!r}.")
        runs = self.runs.assign(variant=self.runs["variant"].map(every))
        return replace(self, runs=runs, grid=self.grid.renamed(every))

    def with_keys(self, table: pd.DataFrame) -> pd.DataFrame:
        """Any table that has a `run_id`, with each run's data, variant, keys and seed.

        The rows of a run that several grid points share are repeated for each.
        """
        keys = [key for key in (*self.grid.keys, "seed") if key not in table]
        return self.runs[["run_id", *keys]].merge(table, on="run_id") if keys else table

    def details(self, name: str) -> pd.DataFrame:
        """A per-run file ("ledger", "observations", ...) of all runs that have it, by `run_id`."""
        if name not in self._details:
            files = (path for run in self._homes for path in self.run_folder(run).glob("*.csv"))
            names = [*REQUIRED_COLUMNS, *sorted({path.stem for path in files})]
            names = [one for one in names if one not in _NOT_DETAILS]
            if name not in names:
                raise unknown("per-run file", name, names)
            self._details[name] = self._read_details(name)
        table = self._details[name]
        return table[table["run_id"].isin(self.runs["run_id"])]

    def run_folder(self, run_id: str) -> Path:
        """The folder that holds everything about one run."""
        return self._home(run_id).run_folder(run_id)

    def settings(self, run_id: str) -> dict[str, Any]:
        """A run's resolved settings by dotted key."""
        if run_id not in self._settings:
            self._settings[run_id] = self._home(run_id).settings(run_id)
        return dict(self._settings[run_id])

    @cached_property
    def labels(self) -> Labels:
        """What the folders call their metrics. Where they differ, the newest format decides."""
        return reduce(or_, (one.labels for one in sorted(self.folders, key=lambda one: one.format)))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`attacks` with each run's `group` and `seed`, and `popularity` on the same target."""
        return attack_scores(self.finished, self.distinct_attacks)

    @cached_property
    def measures(self) -> pd.DataFrame:
        """The tidy table: a row for each run and metric, with its `control` and `popularity`."""
        if self._whole is None:
            return tidy_table(self.finished.drop(columns=self.swept), self.scores, self.labels)
        rows, runs = self._whole.measures, self.finished
        return rows[rows["group"].isin(runs["group"]) & rows["run_id"].isin(runs["run_id"])]

    @cached_property
    def finished(self) -> pd.DataFrame:
        """Each group's finished runs, once each, with the `group` and the attacker's `position`."""
        runs = self._grouped[self._grouped["status"] == "ok"]
        absent = [name for name in ("hr10", *COSTS, *_TEXTS) if name not in runs]
        runs = runs.reindex(columns=[*runs.columns, *absent])
        return runs.assign(position=self._positions(runs))

    @cached_property
    def groups(self) -> pd.DataFrame:
        """One row for each set of runs that differ only in seed, with its finished and failed."""
        status = self._grouped.assign(failed=self._grouped["status"] != "ok").groupby("group")
        groups = self.grid.groups.join(
            status.agg(protocol=("protocol", "first"), failed=("failed", "sum")), how="inner"
        )
        groups["finished"] = status.size() - groups["failed"]
        texts = self.finished[["position", *_TEXTS]].astype(object)
        groups = groups.join(texts.mask(texts == "").groupby(self.finished["group"]).first())
        groups["attacker"] = (self._whole or self)._attackers.reindex(groups.index)
        for name in ("position", "attacker", "defence", "sketch_mechanism"):
            groups[name] = groups[name].astype(object).where(groups[name].notna(), "")
        return groups

    @cached_property
    def under_attack(self) -> pd.Index:
        """The groups whose attacker acts, and so changes what is learnt."""
        runs = self.finished
        acts = runs.reindex(columns=[UNATTACKED])[UNATTACKED].notna()
        return self.groups.index.intersection(runs.loc[acts, "group"].unique())

    @cached_property
    def designs(self) -> pd.Series:
        """For each group, the one that stands for all that differ from it only in their attacker.

        That is the one with the most finished runs, since a passive attacker changes no learning.
        A group with an active attacker stands for itself.
        """
        keys = [key for key in self.grid.keys if key not in self.grid.attacker_keys] + ["acts"]
        groups = self.groups.assign(acts=self.under_attack.to_series())
        fullest = groups.sort_values("finished", ascending=False, kind="stable")
        same = fullest.reset_index().groupby(keys, dropna=False, sort=False)["group"]
        return same.transform("first").set_axis(fullest.index).sort_index()

    def group_settings(self, group: int) -> dict[str, Any]:
        """The resolved settings of a group's first finished run."""
        return self.settings(self.finished.loc[self.finished["group"] == group, "run_id"].iloc[0])

    def names(self, groups: Iterable[int], keys: Sequence[str] | None = None) -> str:
        """Some groups within a sentence, by variant and by their values of some swept keys."""
        keys = [key for key in (self.grid.axes if keys is None else keys) if key not in self.titled]
        names = []
        for _, row in self.groups.loc[list(groups)].iterrows():
            remarks = setting_names(row, keys)
            if row["failed"]:
                remarks.append(f"{row['failed']} failed")
            names.append(f"{row['variant']} ({', '.join(remarks)})" if remarks else row["variant"])
        if len(names) > _MOST_NAMES:
            names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} others"]
        return listed(names)

    @property
    def inflation(self) -> str:
        """What every table, figure and summary must say if some scores are too high."""
        reasons = self.groups["inflated_by"].dropna()
        if reasons.empty:
            return ""
        whose = "All scores"
        if len(reasons) < len(self.groups):
            inflated = self.groups.loc[reasons.index]
            is_mixed = inflated["variant"].isin(self.groups.drop(reasons.index)["variant"])
            keys = self.grid.design_keys if is_mixed.any() else []
            names = (self.names([group], keys) for group in reasons.index)
            whose = f"The scores of {listed(dict.fromkeys(names))}"
        return f"{whose} are inflated, by {reasons.iloc[0]}."

    def split(self, keys: Sequence[str]) -> list[tuple[str, "Results"]]:
        """A titled part for each combination of values of some columns of `groups`."""
        return self._split(tuple(keys)) if keys else [("", self)]

    @computed_once
    def _split(self, keys: tuple[str, ...]) -> list[tuple[str, "Results"]]:
        parts = []
        for _, rows in self.groups.groupby(list(keys), dropna=False, sort=False):
            row = rows.iloc[0]
            words = [row[key] for key in ("dataset", "variant") if key in keys]
            words += setting_names(row, [key for key in keys if key in self.swept])
            if "attacker" in keys:
                words.append(f"attacker: {row['attacker']}")
            titled, whole = (*self.titled, *keys), self._whole or self
            part = replace(self.of_groups(rows.index), titled=titled, _whole=whole)
            parts.append((", ".join(filter(None, words)), part))
        return parts

    def of_groups(self, groups: Iterable[int]) -> "Results":
        """The runs of some rows of `groups`."""
        keep = self.grid.group_of_row[self.runs.index].isin(list(groups))
        return self if keep.all() else self._of_rows(keep)

    @cached_property
    def _attackers(self) -> pd.Series:
        runs = self.finished.drop_duplicates("group").set_index("group")
        settings = {group: self.settings(run_id) for group, run_id in runs["run_id"].items()}
        # An attacker that acts may run no attack, and then only its settings give its position.
        declared = {
            key: "+".join(own.get("attacker.position", ())) for key, own in settings.items()
        }
        positions = runs["position"].fillna(pd.Series(declared, dtype=object))
        return attacker_names(positions, {key: settings[key] for key in settings if positions[key]})

    @cached_property
    def _grouped(self) -> pd.DataFrame:
        runs = self.runs.assign(group=self.grid.group_of_row[self.runs.index])
        return runs.drop_duplicates(["group", "run_id"])

    def _positions(self, runs: pd.DataFrame) -> pd.Series:
        first = self.distinct_attacks.groupby("run_id")["position"].first()
        return runs["run_id"].map(first).astype(object)

    def _of_rows(self, keep: pd.Series) -> "Results":
        runs = self.runs[keep]
        return replace(
            self,
            _whole=self._whole or self,
            runs=runs,
            distinct_curves=self.distinct_curves[
                self.distinct_curves["run_id"].isin(runs["run_id"])
            ],
            distinct_attacks=self.distinct_attacks[
                self.distinct_attacks["run_id"].isin(runs["run_id"])
            ],
        )

    def _home(self, run_id: str) -> Folder:
        if run_id not in self._homes:
            raise ResultsError(f"No finished run has the run_id {run_id!r}; see `runs`.")
        return self._homes[run_id]

    def _read_details(self, name: str) -> pd.DataFrame:
        paths = {run: home.run_file(run, f"{name}.csv") for run, home in self._homes.items()}
        cells = {run: read_cells(path) for run, path in paths.items() if path.is_file()}
        if not cells:
            cells[""] = pd.DataFrame(columns=REQUIRED_COLUMNS[name])
        table = pd.concat(cells, names=["run_id"])
        table = table.drop(columns="run_id", errors="ignore").reset_index("run_id")
        numeric = NUMBER_COLUMNS if name in REQUIRED_COLUMNS else ()
        return with_types(table.reset_index(drop=True), Path("runs", "*", f"{name}.csv"), numeric)


def _as_cell(value: object, cells: pd.Series) -> str:
    """A value as a column of text holds it: on an axis with "auto" too, 1 may be written "1.0"."""
    if type(value) in (int, float):
        return str(next(iter(cells[pd.to_numeric(cells, errors="coerce") == value]), value))
    return str(value).lower() if isinstance(value, bool) else str(value)
