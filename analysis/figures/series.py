"""Decide which runs form a line, and which a panel."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.errors import ResultsError
from analysis.figures.style import Style, series_style
from analysis.names import setting_names
from analysis.results import Results

MOST_SERIES = 20


@dataclass(frozen=True, eq=False)
class Series:
    label: str
    style: Style
    groups: pd.DataFrame
    """Its rows of `Results.groups`: one, or one for each value along the figure's axis."""


def series_of(
    results: Results,
    having: Collection[int],
    along: Collection[str] = (),
    *,
    positions: bool = False,
) -> list[Series]:
    """The series among some groups, joining those that differ only in the keys of `along`."""
    groups = results.groups[results.groups.index.isin(list(having))]
    panel_keys = data_keys(results, along)
    for key in panel_keys:
        if groups[key].nunique(dropna=False) > 1:
            raise ResultsError(
                "These results hold several data sets, and one axes shows one. Choose it with "
                f"results.where({{{key!r}: {groups[key].dropna().tolist()[0]!r}}})."
            )
    keys = [key for key in results.grid.axes if key not in along and key not in panel_keys]
    name_positions = positions and groups["position"].nunique() > 1
    found = []
    for _, rows in groups.groupby(["variant", *keys], dropna=False, sort=False):
        row = rows.iloc[0]
        label = results.grid.label(row, keys)
        if name_positions and rows["position"].nunique() == 1 and row["position"] not in label:
            label += f" ({row['position']})"
        if rows["failed"].any():
            label += f" [{rows['failed'].sum()} failed]"
        found.append(Series(label, series_style(results.grid, row, keys), rows))
    return found


def data_keys(results: Results, along: Collection[str] = ()) -> list[str]:
    """The keys that change the data, so that their results never share a panel."""
    keys = [key for key in results.grid.axes if key.startswith("data.") and key not in along]
    return keys if "data.source" in along else ["dataset", *keys]


def split(results: Results, keys: Sequence[str]) -> list[tuple[str, Results]]:
    """A titled part of the results for each combination of values of some columns of `groups`."""
    if not keys:
        return [("", results)]
    parts = []
    for _, rows in results.groups.groupby(list(keys), dropna=False, sort=False):
        row = rows.iloc[0]
        words = [row[key] for key in ("dataset", "variant") if key in keys]
        words += setting_names(row, [key for key in keys if key in results.swept])
        if "position" in keys:
            words.append(f"attacker: {row['position']}")
        parts.append((joined(*words), results.of_groups(rows.index)))
    return parts


def panels_of(
    results: Results, having: Collection[int], *keys: str, along: Collection[str] = ()
) -> list[tuple[str, Results]]:
    """Some groups by data set and `keys`, and split further where a panel would be crowded."""
    if not len(having):
        return []
    chosen = results.of_groups(list(having))
    further = ["variant", *(key for key in reversed(results.grid.axes) if key not in along)]
    by = [*data_keys(results, along), *keys]
    further = [key for key in further if key not in by and chosen.groups[key].nunique() > 1]
    while True:
        parts = split(chosen, by)
        lines = [part.groups.groupby(further, dropna=False).ngroups for _, part in parts if further]
        if len(further) < 2 or max(lines) <= MOST_SERIES:
            return parts
        by.append(further.pop(0))


def joined(*words: str) -> str:
    return ", ".join(word for word in words if word)
