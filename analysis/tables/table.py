"""What every table shares: the columns that say which runs a row is about."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from analysis.names import key_name, setting_names, value_name, with_interval
from analysis.results import Results
from analysis.statistics import estimate

WIDTH = 100
INTERVALS = "± is the half-width of a Student-t 95% interval over n seeds."


@dataclass(frozen=True, eq=False)
class Table:
    """A title, a frame of ready-formatted strings, and a note on how to read them."""

    title: str
    frame: pd.DataFrame
    note: str = ""


def cells(estimates: pd.DataFrame, metric: str = "") -> pd.Series:
    pairs = zip(estimates["mean"], estimates["high"], strict=True)
    texts = [with_interval(mean, high, metric) for mean, high in pairs]
    return pd.Series(texts, estimates.index, dtype=object)


def mean_cells(results: Results, metric: str, *, interval: bool = True) -> pd.Series:
    """A column of runs.csv for the groups that have it."""
    estimates = estimate(results.finished.dropna(subset=metric), column=metric)
    return cells(estimates if interval else estimates.assign(high=float("nan")), metric)


def identity(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """Data set, variant and swept values, as far as they tell these rows apart."""
    columns = {}
    if results.groups["dataset"].nunique() > 1:
        columns["Data"] = rows["dataset"]
    axes = [key for key in results.grid.axes if key in rows and rows[key].notna().any()]
    if len(results.grid.variants) > 1 or not axes:
        columns["Variant"] = rows["variant"]
    # Variants with an axis each would otherwise take a mostly empty column each.
    sparse = [key for key in axes if rows[key].isna().any()]
    sparse = sparse if len(sparse) > 1 else []
    names = [key_name(key) for key in axes]
    for key, name in zip(axes, names, strict=True):
        if key not in sparse:
            columns[name if names.count(name) == 1 else key] = rows[key].map(value_name)
    if sparse:
        columns["Setting"] = [", ".join(setting_names(row, sparse)) for _, row in rows.iterrows()]
    return pd.DataFrame(columns, rows.index)


def by_group(results: Results, columns: Mapping[str, pd.Series], *, n: bool = True) -> pd.DataFrame:
    """A row for each group that has a cell in one of the columns; empty columns are left out."""
    body = pd.DataFrame({name: column for name, column in columns.items() if len(column)})
    groups = results.groups.loc[body.index.sort_values()]
    head = identity(results, groups)
    if n:
        head["n"] = seed_counts(groups)
    return as_text(pd.concat([head, body.loc[groups.index]], axis="columns"))


def seed_counts(groups: pd.DataFrame) -> list[str]:
    pairs = zip(groups["finished"], groups["failed"], strict=True)
    return [f"{n} ({failed} failed)" if failed else str(n) for n, failed in pairs]


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Every cell as a string, and the attacker's position only once."""
    if "Attacker" in frame:
        for other in {"Variant", "position"}.intersection(frame):
            if all(map(operator.contains, frame[other], frame["Attacker"].fillna(""))):
                frame = frame.drop(columns="Attacker")
                break
    return frame.map(lambda cell: "" if pd.isna(cell) else str(cell)).reset_index(drop=True)


def fitted(results: Results, columns: Mapping[str, pd.Series]) -> Iterator[pd.DataFrame]:
    """As few frames as hold the columns within the terminal's width."""
    taken: dict[str, pd.Series] = {}
    for name, column in columns.items():
        if len(taken) > 1 and width(by_group(results, {**taken, name: column})) > WIDTH:
            yield by_group(results, taken)
            taken = {}
        taken[name] = column
    if taken:
        yield by_group(results, taken)


def width(frame: pd.DataFrame) -> int:
    """The characters that a frame takes with three between columns."""
    return sum(3 + max(map(len, [*name.split("\n"), *frame[name]])) for name in frame) - 3


def with_intervals(results: Results, note: str) -> str:
    return f"{note} {INTERVALS}" if (results.groups["finished"] > 1).any() else note
