"""Axes, their ticks and their legends. Nothing here touches pyplot or its state."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Concatenate, Literal, ParamSpec

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from analysis.figures.scale import Scale
from analysis.figures.style import (
    CAUTION,
    REFERENCE,
    SMALL,
    TRUE_TYPE,
    literal_text,
    size_unless_set,
)
from analysis.leakage import without_memory
from analysis.loading import Source, takes_results
from analysis.metrics import RECOVERED, describe, parse_name
from analysis.names import is_amount
from analysis.results import Results

Side = Literal["x", "y"]
_Options = ParamSpec("_Options")
SHARE = (-0.03, 1.03)


@dataclass(frozen=True)
class Axis:
    """How one axis is labelled and spaced. Without `limits`, it fits what is drawn."""

    label: str
    unit: str = "number"
    log: bool = False
    limits: tuple[float, float] | None = None
    scale: Scale | None = None
    """For a horizontal axis of swept values."""
    baseline: str = "popularity"
    """What the legend calls the column `popularity` of its values."""


def axis_of(results: Results, metric: str, **options: Any) -> Axis:
    label, name = describe(results, metric), parse_name(metric)
    if name.attack and results.labels.attack_metric(name.metric).goal != "reconstruction":
        options["baseline"] = "baseline"
    is_best_recovery = name.attack.startswith("best-") and name.metric == RECOVERED
    if is_best_recovery and len(without_memory(results)):
        return Axis(f"{label.label}\n(not both link and pool ran)", label.unit, **options)
    return Axis(label.label, label.unit, **options)


def figure_function(
    draw: Callable[Concatenate[Results, _Options], Axes],
) -> Callable[Concatenate[Source, _Options], Axes]:
    """It takes a folder too, and writes into the axes if scores are inflated."""

    @wraps(draw)
    def with_caution(results: Results, /, *args: _Options.args, **options: _Options.kwargs) -> Axes:
        ax = draw(results, *args, **options)
        if results.inflation:
            text = literal_text(results.inflation, 60)
            ax.text(0.02, 0.02, text, transform=ax.transAxes, fontsize="x-small", gid=CAUTION)
        return ax

    return takes_results(with_caution)


def prepare_axes(ax: Axes | None, *, grid: Literal["both", "x"] | None = "both") -> Axes:
    """The caller's axes, or new ones on a figure of their own."""
    if ax is None:
        ax = Figure(figsize=(6.4, 3.6), layout="constrained").add_subplot()
    # On this figure alone: the process's settings are the user's.
    figure = ax.figure.figure
    vars(figure).setdefault("savefig", partial(_save_with_true_type, figure))
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(axis=grid, color="#e8e8e8", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def apply_axis(ax: Axes, side: Side, axis: Axis) -> None:
    """Call it when all is drawn."""
    ax.set(**{f"{side}label": literal_text(axis.label, 42 if side == "x" else 32)})
    if axis.scale:
        axis.scale.apply(ax)
        return
    if axis.log:
        ax.set(**{f"{side}scale": "log"})
    if axis.limits:
        ax.set(**{f"{side}lim": axis.limits})
    elif is_amount(axis.unit) and not axis.log:
        most = ax.dataLim.xmax if side == "x" else ax.dataLim.ymax
        ax.set(**{f"{side}lim": (0, 1.05 * most if most > 0 else None)})
    elif not axis.log:
        _zoom_to_means(ax, side)
    if axis.log or is_amount(axis.unit):
        _short_ticks(ax, side, axis)


def with_legend(ax: Axes, legend: bool) -> Axes:
    """Put the legend beside the axes, where it covers nothing."""
    if legend and (entries := legend_entries([ax])):
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
        columns = math.ceil(len(entries) / 22)
        ax.legend(entries.values(), entries, ncols=columns, **place, **legend_look())
    return ax


def legend_entry(ax: Axes, label: str, **line: Any) -> None:
    """Explain a mark that is not a series of its own."""
    ax.plot([], [], label=literal_text(label), gid=REFERENCE, **line)


def legend_entries(axes: Iterable[Axes]) -> dict[str, Artist]:
    """Each label once, series before references."""
    entries: dict[str, Artist] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    return dict(sorted(entries.items(), key=lambda entry: entry[1].get_gid() == REFERENCE))


def legend_look() -> dict[str, Any]:
    spacing = {"handlelength": 2.6, "handletextpad": 0.5, "columnspacing": 1.2}
    return {"frameon": False, "fontsize": size_unless_set("legend.fontsize", SMALL), **spacing}


def _zoom_to_means(ax: Axes, side: Side) -> None:
    """Let the wide intervals of a few seeds run off the axis, and not flatten the means."""
    # A level line spans the other axis in the axes' own coordinates, and says nothing about it.
    spanning = ax.get_yaxis_transform() if side == "x" else ax.get_xaxis_transform()
    lines = [line for line in ax.lines if line.get_transform() is not spanning]
    means = np.concatenate([np.asarray(line.get_xydata())[:, "xy".index(side)] for line in lines])
    means = means[np.isfinite(means)]
    if means.size:
        room = max(0.1 * (means.max() - means.min()), 0.03)
        ax.set(**{f"{side}lim": (means.min() - room, means.max() + room)})


def _short_ticks(ax: Axes, side: Side, axis: Axis) -> None:
    """As 20k and 1.5 GB."""
    ticks = ax.xaxis if side == "x" else ax.yaxis
    if axis.log:
        low, high = ticks.get_view_interval()
        subs = (1.0,) if high > 300 * low else (1.0, 3.0) if high > 30 * low else (1.0, 2.0, 5.0)
        ticks.set_major_locator(LogLocator(subs=subs))
        ticks.set_minor_formatter(NullFormatter())
    else:
        ticks.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.unit == "count"))
    short = EngFormatter(unit="B") if axis.unit == "bytes" else EngFormatter(sep="")
    ticks.set_major_formatter(
        FuncFormatter(lambda value, _: short(value) if abs(value) >= 1000 else f"{value:g}")
    )


def _save_with_true_type(figure: Figure, fname: Any, **options: Any) -> None:
    # PdfPages embeds its fonts when it is closed, by the settings of that moment.
    with rc_context({} if type(fname).__name__ == "PdfPages" else TRUE_TYPE):
        type(figure).savefig(figure, fname, **options)
