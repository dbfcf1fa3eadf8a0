"""Figures before they are drawn: panels, a file's name and a caption."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
    draw: Callable[[], Figure]


def plate(
    name: str, title: str, reading: str, panels: Sequence[Panel], **layout: Any
) -> list[Plate]:
    """The plates that hold these panels: none, one, or several numbered ones."""
    most = MOST_PANELS - MOST_PANELS % (layout.get("columns") or 1)
    pages = [panels[start : start + most] for start in range(0, len(panels), most)]
    heading = layout.pop("heading", "")
    return [
        Plate(
            re.sub(r"[^\w.-]+", "-", name).replace(".", "-") + (f"-{number}" if number > 1 else ""),
            title,
            reading,
            partial(sheet, page, title=heading, **layout),
        )
        for number, page in enumerate(pages, start=1)
    ]


def panel(title: str, figure: Callable[..., Axes], results: Results, **options: Any) -> Panel:
    return Panel(title, partial(figure, results, legend=False, **options))


def headed(name: str, title: str, reading: str, panels: Sequence[Panel]) -> list[Plate]:
    """A plate whose panels, if they have one title, say it once."""
    titles = {one.title for one in panels}
    if len(titles) == 1 and len(panels) > 1:
        untitled = [Panel("", one.draw) for one in panels]
        return plate(name, title, reading, untitled, heading=titles.pop())
    return plate(name, title, reading, panels)


def groups_with(results: Results, detail: str) -> list[int]:
    runs = results.finished
    return list(runs.loc[runs["run_id"].isin(results.details(detail)["run_id"]), "group"])


def group_label(results: Results, group: int) -> str:
    row = results.groups.loc[group]
    dataset = row["dataset"] if results.groups["dataset"].nunique() > 1 else ""
    return joined(dataset, results.grid.label(row))
