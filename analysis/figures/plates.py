"""Figures before they are drawn: panels, a file's name and a caption."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.canvas import Panel, sheet
from analysis.figures.series import joined
from analysis.results import Results

MOST_PANELS = 12


@dataclass(frozen=True)
class Plate:
    """A figure before it is drawn: its file's name, and what the report says of it."""

    name: str
    title: str
    reading: str
    draw: Callable[..., Figure]
    """Takes an optional `note` to show with the title."""


def plate(
    name: str, title: str, reading: str, panels: Sequence[Panel], **layout: Any
) -> list[Plate]:
    """The plates that hold these panels: none, one, or several numbered ones."""
    most = MOST_PANELS - MOST_PANELS % (layout.get("columns") or 1)
    pages = [panels[start : start + most] for start in range(0, len(panels), most)]
    heading = layout.pop("heading", "")
    return [
        Plate(
            re.sub(r"\W+", "-", name)[:60].rstrip("-") + (f"-{number}" if number > 1 else ""),
            title,
            reading,
            partial(sheet, page, title=heading, **layout),
        )
        for number, page in enumerate(pages, start=1)
    ]


def distinctly_named(plates: Sequence[Plate]) -> list[Plate]:
    """Users' names can come to one file name, also where a file system ignores case."""
    named: dict[str, Plate] = {}
    for one in plates:
        name = one.name
        while name.casefold() in named:
            name += "_"
        named[name.casefold()] = replace(one, name=name)
    return list(named.values())


def panel(title: str, figure: Callable[..., Axes], results: Results, **options: Any) -> Panel:
    return Panel(title, partial(figure, results, legend=False, **options))


def headed(name: str, title: str, reading: str, panels: Sequence[Panel]) -> list[Plate]:
    """A plate whose panels, if they have one title, say it once."""
    titles = {one.title for one in panels}
    if len(titles) == 1 and len(panels) > 1:
        untitled = [Panel("", one.draw) for one in panels]
        return plate(name, title, reading, untitled, heading=titles.pop())
    # A column for each title, if every row has the same ones.
    order = [one.title for one in panels]
    repeats = 1 < len(titles) <= 4 and order[len(titles) :] == order[: -len(titles)]
    return plate(name, title, reading, panels, columns=len(titles) if repeats else None)


def groups_with(results: Results, detail: str) -> list[int]:
    runs = results.finished
    return list(runs.loc[runs["run_id"].isin(results.details(detail)["run_id"]), "group"])


def group_label(results: Results, group: int) -> str:
    row = results.groups.loc[group]
    dataset = row["dataset"] if results.groups["dataset"].nunique() > 1 else ""
    return joined(dataset, results.grid.label(row))
