"""The drawing functions behind every figure: lines, bars and a grid of cells."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from analysis.figures.axes import Axis, Side, apply_axis, legend_entry, prepare_axes
from analysis.figures.overlaps import reveal_hidden
from analysis.figures.scale import tick_name
from analysis.figures.series import Line
from analysis.figures.style import GREY, INK, INTERVAL, REFERENCE, font_scale, literal_text

Marks = Literal["band", "bars", "points"]
"""A curve within its band, joined points with a bar for each interval, or points alone."""
_BASELINES: dict[str, dict[str, Any]] = {
    "control": {"color": GREY, "linestyle": (0, (1, 1.5)), "linewidth": 1.1},
    "popularity": {"color": GREY, "linestyle": "-.", "linewidth": 1.1},
}
_BASELINE_MARKS: dict[str, dict[str, Any]] = {
    "control": {"marker": "D", "markersize": 4, "markerfacecolor": "white"},
    "popularity": {"marker": "|", "markersize": 11, "markeredgewidth": 1.6},
    "baseline": {"marker": "x", "markersize": 6, "markeredgewidth": 1.4},
}


def draw_lines(
    ax: Axes | None,
    lines: Sequence[Line],
    x: Axis,
    y: Axis,
    *,
    marks: Marks = "bars",
    level_baselines: bool = True,
) -> Axes:
    """Means with their intervals, beside their control and popularity.

    Baselines are level lines within their range, or else follow `x`. A line without `x` is level.
    """
    ax = prepare_axes(ax)
    placed = []
    for number, line in enumerate(lines):
        points = line.points.reindex(columns=line.points.columns.union(["low", "high"]))
        if points["x"].isna().all():
            _level_line(ax, line, points.iloc[0])
            continue
        points = points.dropna(subset="x")
        if x.scale:
            points = points.assign(x=x.scale(points["x"])).sort_values("x")
        placed.append(points)
        if x.scale and not x.scale.ordered:
            # Categories have no order for a line to follow, so their markers stand side by side.
            shift = 0.5 * ((number + 0.5) / len(lines) - 0.5)
            _line(ax, line, points.assign(x=points["x"] + shift), "points")
        else:
            _line(ax, line, points, marks, number, len(lines))
    everything = pd.concat([line.points for line in lines])
    for column, look in _BASELINES.items():
        names = {"x": x.baseline, "y": y.baseline} if column == "popularity" else {}
        if f"x_{column}" in everything:
            _level_baseline(ax, "x", everything[f"x_{column}"], names.get("x", column), look)
        if column in everything and (level_baselines or not placed):
            _level_baseline(ax, "y", everything[column], names.get("y", column), look)
        elif column in everything:
            _baseline_along(ax, pd.concat(placed), column, names.get("y", column), look)
    apply_axis(ax, "x", x)
    apply_axis(ax, "y", y)
    reveal_hidden(ax)
    return ax


def draw_bars(
    ax: Axes | None, lines: Sequence[Line], x: Axis, control: str = "control", notes: str = ""
) -> Axes:
    """A row for each line's one point, with marks for its baselines and the column `notes`."""
    ax = prepare_axes(ax, grid="x")
    for row, line in enumerate(lines):
        point = line.points.reindex(columns=line.points.columns.union([*_BASELINES])).iloc[0]
        if pd.isna(point["mean"]):
            place = ax.get_yaxis_transform()
            ax.text(0.01, row, "no score", va="center", color=GREY, size="small", transform=place)
            continue
        ax.barh(row, point["mean"], 0.7, color=line.style.colour, alpha=0.75)
        ax.hlines(row, point["low"], point["high"], INK, linewidth=0.9, gid=INTERVAL)
        for column, name in (("control", control), ("popularity", x.baseline)):
            if pd.notna(point[column]):
                look = _BASELINE_MARKS.get(name, _BASELINE_MARKS[column])
                look = look | {"color": INK, "linestyle": "none"}
                ax.plot(point[column], row, label=name, gid=REFERENCE, clip_on=False, **look)
        if notes:
            place = ax.get_yaxis_transform()
            text = literal_text(point[notes])
            ax.text(1.02, row, text, va="center", size="x-small", transform=place)
    ax.set_yticks(range(len(lines)), [literal_text(line.label, 44) for line in lines])
    ax.set_ylim(len(lines) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=6)
    apply_axis(ax, "x", x)
    return ax


def draw_cells(
    ax: Axes | None, values: pd.DataFrame, texts: pd.DataFrame, colours: str, norm: Normalize
) -> Axes:
    """A coloured cell with its text for each value; the first row is at the bottom."""
    ax = prepare_axes(ax, grid=None)
    numbers = values.to_numpy(float)
    ax.imshow(numbers, colours, norm, origin="lower", aspect="auto", interpolation="nearest")
    size = min(7.5 * font_scale(), 23 * ax.bbox.width / ax.figure.dpi / values.shape[1])
    for (row, column), value in np.ndenumerate(numbers):
        ink = "white" if np.isfinite(value) and norm(value) > 0.65 else "black"
        ax.text(column, row, texts.iat[row, column], ha="center", va="center", color=ink, size=size)
    ax.set_xticks(range(values.shape[1]), map(tick_name, values.columns))
    ax.set_yticks(range(values.shape[0]), map(tick_name, values.index))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def draw_front(ax: Axes, points: pd.DataFrame) -> None:
    """Join the points of a Pareto front, in their order."""
    look: dict[str, Any] = {"color": "#d4d4d4", "linewidth": 3, "marker": "o", "markersize": 11.5}
    look |= {"drawstyle": "steps-post", "zorder": 1.6, "gid": REFERENCE}
    ax.plot(points["x"], points["mean"], label="Pareto front", **look)


def name_points(ax: Axes, points: pd.DataFrame, names: pd.Series, legend: str) -> None:
    """Write each point's name beside it, unless another name is there already."""
    taken: list[np.ndarray] = []
    for group, point in points[points.index.isin(names.index[names != ""])].iterrows():
        xy = (point["x"], point["mean"])
        place = (ax.transData - ax.transAxes).transform(xy)
        if all((abs(place - other) > (0.1, 0.05)).any() for other in taken):
            text = literal_text(names[group])
            ax.annotate(text, xy, (4, 4), textcoords="offset points", size="x-small", color=INK)
            taken.append(place)
    if taken:
        legend_entry(ax, legend, linestyle="none")


def _line(
    ax: Axes, line: Line, points: pd.DataFrame, marks: Marks, number: int = 0, count: int = 1
) -> None:
    look, colour = line.style.line, line.style.colour
    if marks == "points" or len(points) == 1:
        look |= {"linestyle": "none", "markersize": 5.5}
    elif marks == "band" and len(points) > 6:
        # A few markers, staggered so that lines which coincide do not hide each other's.
        look["markevery"] = (0.04 + 0.2 * (number * 0.382 % 1), 0.24)
    x, low, high = (points[name].astype(float) for name in ("x", "low", "high"))
    ax.plot(x, points["mean"], label=literal_text(line.label), **look)
    bar: dict[str, Any] = {"linewidth": 0.8, "alpha": 0.45, "zorder": 1.7, "gid": INTERVAL}
    if low.notna().any() and marks == "band":
        alpha = min(0.12, 0.7 / count)  # many bands would add up to hide their lines
        ax.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0, gid=INTERVAL)
    elif low.notna().any():
        ax.vlines(x, low, high, colour, **bar)
    if "x_low" in points:
        ax.hlines(points["mean"], points["x_low"], points["x_high"], colour, **bar)


def _level_line(ax: Axes, line: Line, point: pd.Series) -> None:
    colour, label = line.style.colour, literal_text(line.label)
    ax.axhline(point["mean"], label=label, color=colour, linestyle=(0, (6, 2)), linewidth=1.3)
    if pd.notna(point["low"]):
        ax.axhspan(point["low"], point["high"], color=colour, alpha=0.1, linewidth=0, gid=INTERVAL)


def _level_baseline(
    ax: Axes, side: Side, values: pd.Series, label: str, look: dict[str, Any]
) -> None:
    """Their mean within their range, since each series is scored on its own clients."""
    if values.notna().any():
        line, strip = (ax.axvline, ax.axvspan) if side == "x" else (ax.axhline, ax.axhspan)
        strip(values.min(), values.max(), color=GREY, alpha=0.1, linewidth=0)
        line(values.mean(), label=label, gid=REFERENCE, zorder=1.8, **look)


def _baseline_along(
    ax: Axes, points: pd.DataFrame, column: str, label: str, look: dict[str, Any]
) -> None:
    values = points.dropna(subset=column).groupby("x")[column].agg(["mean", "min", "max"])
    if len(values) == 1:
        _level_baseline(ax, "y", points[column], label, look)
    elif len(values):
        ax.fill_between(values.index, values["min"], values["max"], color=GREY, alpha=0.1, lw=0)
        ax.plot(values["mean"], label=label, gid=REFERENCE, zorder=1.8, **look)
