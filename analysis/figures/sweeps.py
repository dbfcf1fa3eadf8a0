"""A metric against one swept key, or over two."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import EngFormatter

from analysis.errors import ResultsError
from analysis.figures.canvas import (
    cost_ticks,
    finish,
    frame_means,
    legend_entry,
    prepared,
    spans_decades,
    whiskers,
)
from analysis.figures.learning import flat_line, popularity_level
from analysis.figures.scale import Scale, tick_name
from analysis.figures.series import series_of
from analysis.figures.style import GREY, SMALL, plain
from analysis.grid import axis_order
from analysis.metrics import attack_metrics, check_swept, metric_name
from analysis.names import cell_text, is_cost, quantity
from analysis.results import Results
from analysis.statistics import at_budgets, group_means

CONTROL: dict[str, Any] = {
    "linestyle": (0, (1, 1.5)),
    "linewidth": 1.0,
    "marker": "x",
    "markersize": 3,
}
MOST_LEVELS = 6


def metric_against(
    results: Results, ax: Axes | None = None, *, metric: str, against: str, legend: bool = True
) -> Axes:
    """A column of runs.csv, or ATTACK.METRIC, against a swept key, with intervals and controls.

    A variant without this axis is a point at its own value of the key. If it does not use the
    key at all it is a level line, unless there are more than six such.
    """
    check_swept(results, against)
    means = group_means(results, metric)
    lines = series_of(results, means.index, [against], positions=True)
    means["at"] = results.groups["dataset" if against == "data.source" else against]
    if means["at"].isna().all():
        raise ResultsError(f"No run that has {metric} changes with {against}.")
    is_numeric = pd.api.types.is_numeric_dtype(means["at"])
    for group in means.index[means["at"].isna()]:
        own = results.group_settings(group).get(against)
        if own is not None and (not is_numeric or isinstance(own, int | float)):
            means.loc[group, "at"] = own if is_numeric else cell_text(own)
    scale = Scale(means["at"])
    ax = prepared(ax)
    level_count = means["at"].isna().sum()
    for number, line in enumerate(lines):
        points = means.loc[line.groups.index]
        if points["at"].isna().all():
            if level_count <= MOST_LEVELS:
                flat_line(ax, points, line)
                for value in points["control"].dropna():
                    ax.axhline(value, color=line.style.colour, linestyle=":", linewidth=1)
            continue
        points = points.dropna(subset="at")
        points = points.assign(place=scale(points["at"])).sort_values("place")
        # Categories have no order for a line to follow, so their markers stand side by side.
        unjoined: dict[str, Any] = (
            {} if scale.ordered and len(points) > 1 else {"linestyle": "none"}
        )
        if not scale.ordered:
            points["place"] += 0.5 * ((number + 0.5) / len(lines) - 0.5)
        whiskers(ax, points["place"], points, line.style, line.label, **unjoined)
        if points["control"].notna().any():
            control = CONTROL | unjoined
            ax.plot(points["place"], points["control"], color=line.style.colour, **control)
            legend_entry(ax, "control", color=GREY, **control)
    if not against.startswith("data."):
        popularity_level(ax, results, metric)
    scale.apply(ax)
    if is_cost(metric):
        if spans_decades(means["mean"]):
            ax.set_yscale("log")
        else:
            ax.set_ylim(0, 1.1 * means["mean"].max() or 1)
        cost_ticks(ax.yaxis, metric)
    else:
        frame_means(ax)
    return finish(ax, against, metric_name(results, metric), legend)


def heat_map(
    results: Results,
    ax: Axes | None = None,
    *,
    metric: str,
    x: str,
    y: str,
    budget: float | None = None,
    cost: str = "messages",
) -> Axes:
    """A metric's mean over two swept keys, for one variant; with a `budget`, at that cost.

    Quality is green, cost blue and leakage red, darker for more. A cell with a failed seed
    is marked with a dagger.
    """
    for key in (x, y):
        check_swept(results, key)
    title, controls = metric_name(results, metric), pd.Series(dtype=float)
    if budget is None:
        estimates = group_means(results, metric)
        means, controls = estimates["mean"], estimates["control"].dropna()
        if len(controls):
            ends = dict.fromkeys(f"{end:z.2f}" for end in (controls.min(), controls.max()))
            title += f"\ncontrol {' to '.join(ends)}"
    else:
        unit = f" {cost}" if cost in ("messages", "updates") else ""
        title += f"\nat {quantity(budget, cost)}{unit}"
        reached = at_budgets(results, [budget], x=cost, metric=metric)
        means = reached["mean"].where(reached["n"] == results.groups["finished"][reached.index])
    points = results.runs[[x, y]].assign(group=results.grid.group_of_row).dropna().drop_duplicates()
    if x == y or points.empty:
        raise ResultsError(f"A heat map needs two keys swept together, and {x} and {y} are not.")
    if points.duplicated([x, y]).any():
        raise ResultsError(
            f"Several variants or settings share a cell of {x} by {y}. Choose one with "
            "results.where(...)."
        )
    columns, rows = axis_order(points[x]), axis_order(points[y])
    values = np.full((len(rows), len(columns)), np.nan)
    failed = np.zeros(values.shape, bool)
    for across, up, group in points.itertuples(index=False):
        cell = rows.index(up), columns.index(across)
        values[cell] = means.get(int(group), np.nan)
        failed[cell] = results.groups.loc[int(group), "failed"] > 0

    ax = prepared(ax, grid=None)
    is_leak = metric in attack_metrics(results) or metric == "exposed_fraction"
    colours = "Reds" if is_leak else "Blues" if is_cost(metric) else "Greens"
    # White is the control, so that the least of several large leaks does not pass for none.
    norm = _colour_range(np.append(values[np.isfinite(values)], controls), is_cost(metric))
    ax.imshow(values, colours, norm, origin="lower", aspect="auto", interpolation="nearest")
    for (row, column), value in np.ndenumerate(values):
        text = _cell_label(value, metric) + ("†" if failed[row, column] else "")
        ink = "white" if np.isfinite(value) and norm(value) > 0.65 else "black"
        size = min(SMALL, 23 * ax.bbox.width / ax.figure.dpi / len(columns))
        ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    ax.set_xticks(range(len(columns)), map(tick_name, columns))
    ax.set_yticks(range(len(rows)), map(tick_name, rows))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_title(plain(title, 36))
    return finish(ax, x + ("  († a seed failed)" if failed.any() else ""), y, legend=False)


def _colour_range(values: np.ndarray, cost: bool) -> Normalize:
    if cost and spans_decades(values):
        return LogNorm(values.min(), values.max())
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    # A least range, so that differences as small as the seeds' do not fill the colour map.
    least = max(0.5 * high, 1.0) if cost else 0.1
    padding = max(least - (high - low), 0) / 2 + 0.05 * (high - low)
    return Normalize(low - padding, high + padding)


def _cell_label(value: float, metric: str) -> str:
    if pd.isna(value):
        return "n/a"
    if is_cost(metric) and value >= 1000:
        return str(EngFormatter(sep="")(float(f"{value:.3g}")))
    return f"{value:.3g}" if is_cost(metric) or abs(value) >= 10 else f"{value:z.2f}"
