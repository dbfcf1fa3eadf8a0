"""Two measures against each other, with the Pareto front: what privacy costs."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.errors import ResultsError, unknown
from analysis.figures.canvas import (
    INTERVAL,
    REFERENCE,
    control_range,
    cost_ticks,
    finish,
    frame_means,
    prepared,
    spans_decades,
    upright,
    whiskers,
)
from analysis.figures.learning import popularity_level
from analysis.figures.series import attacker_keys, series_of, shorten_legend, unobserved
from analysis.figures.style import GREY, INK, plain
from analysis.leakage import JUDGES, best_attacks, observed, strength_keys
from analysis.metrics import check_cost, metric_name
from analysis.names import ATTACK_METRICS, METRICS, value_name
from analysis.results import Results
from analysis.statistics import estimate, group_means, pareto_front

SIDES = ((0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7), (0, 1), (1, 0), (0, -1), (-1, 0))
FRONT: dict[str, Any] = {
    "color": "#d4d4d4",
    "linewidth": 3,
    "marker": "o",
    "markersize": 11.5,
    "zorder": 1.6,
    "label": "Pareto front",
    "gid": REFERENCE,
}


def leakage_against_cost(
    results: Results,
    ax: Axes | None = None,
    *,
    metric: str = "pca.r_precision",
    x: str = "messages",
    legend: bool = True,
) -> Axes:
    """An attack's score against the whole run's cost; best is bottom left."""
    check_cost(x)
    leak, cost = group_means(results, metric), group_means(results, x)
    ax = prepared(ax)
    _scatter(ax, results, cost, leak, signs=(1, 1))
    control_range(ax, leak["control"])
    if spans_decades(cost["mean"].reindex(leak.index)):
        ax.set_xscale("log")
    cost_ticks(ax.xaxis, x)
    frame_means(ax)
    return finish(ax, METRICS[x], metric_name(results, metric), legend)


def leakage_against_quality(
    results: Results,
    ax: Axes | None = None,
    *,
    metric: str = "pca.r_precision",
    legend: bool = True,
) -> Axes:
    """An attack's score against HitRatio@10 when it observed; best is bottom right.

    Both are means over a run's observations, since the leak changes as the model learns.
    """
    scores = observed(results, metric).dropna(subset="hr10")
    if scores.empty:
        raise ResultsError(f"These results keep no observation of {metric} on a learning curve.")
    by_run = scores.groupby(["group", "run_id"])[["value", "control", "hr10"]].mean().reset_index()
    leak = estimate(by_run).assign(control=by_run.groupby("group")["control"].mean())
    ax = prepared(ax)
    _scatter(ax, results, estimate(by_run, column="hr10"), leak, signs=(-1, 1))
    control_range(ax, leak["control"])
    frame_means(ax, "x")
    frame_means(ax)
    return finish(ax, f"{METRICS['hr10']}\nwhen observed", metric_name(results, metric), legend)


def defence_tradeoff(
    results: Results,
    ax: Axes | None = None,
    *,
    judge: str = "reconstruction",
    legend: bool = True,
) -> Axes:
    """Final HitRatio@10 against leakage, a line for each defence; best is top left.

    The `judge` is "reconstruction" or "membership": the attack with the best mean R-precision
    or AUC against each setting. Points are labelled with the defence's swept strength.
    """
    if judge not in JUDGES:
        raise unknown("judge", judge, JUDGES)
    leak = best_attacks(results, JUDGES[judge])
    if leak.empty:
        raise ResultsError(f"These results have no {judge} attack.")
    quality = group_means(results, "hr10")
    ax = prepared(ax)
    strengths = strength_keys(results)
    _scatter(ax, results, leak, quality, signs=(1, -1), along=strengths)
    popularity_level(ax, results, "hr10")
    popular = leak["popularity"].dropna()
    if judge == "membership":
        upright(ax, 0.5, "chance")
    elif len(popular):
        # Settings observe different clients, whose tastes are not equally popular.
        ax.axvspan(popular.min(), popular.max(), color=GREY, alpha=0.12, linewidth=0)
        upright(ax, popular.mean(), "guessing popular items", "-.")
    frame_means(ax, "x")
    frame_means(ax)
    names = {
        group: ", ".join(value_name(value) for value in row.dropna() if value != "false")
        for group, row in results.groups[strengths].iterrows()
    }
    name_points(ax, pd.Series(names), leak["mean"], quality["mean"])
    name = f"Best {judge} attack: {ATTACK_METRICS[JUDGES[judge]]}"
    return finish(ax, name, METRICS["hr10"], legend)


def server_load(results: Results, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Bytes through the server against bytes through the mean client, and on to the busiest."""
    runs = unobserved(results).finished
    runs = runs[runs["client_bytes_mean"] > 0].fillna({"server_bytes": 0})
    if runs.empty:
        raise ResultsError("These results record no load: no run sent a message.")
    means = runs.groupby("group")[["client_bytes_mean", "client_bytes_max", "server_bytes"]].mean()
    served = means["server_bytes"] > 0
    # A logarithmic axis has no zero, so serverless protocols get a floor of their own.
    floor = (means["server_bytes"][served].min() if served.any() else 10.0) / 4
    means["server_bytes"] = means["server_bytes"].where(served, floor)
    ax = prepared(ax)
    lines = series_of(results, means.index, attacker_keys(results))
    for line in lines:
        mean, busiest, server = means.loc[line.groups.index[0]]
        ax.plot([mean, busiest], [server] * 2, "-|", color=line.style.colour, lw=0.8, markevery=[1])
        point = pd.DataFrame({"mean": [server], "low": np.nan})
        whiskers(ax, [mean], point, line.style, line.label, linestyle="none", markersize=6.5)
    shorten_legend(ax, results, lines)
    ax.plot([], [], "-|", color=GREY, lw=0.8, label="to the busiest client", gid=REFERENCE)
    ax.set_yscale("log")
    ax.set_ylim(floor / 1.6, max(means["server_bytes"].max() * 1.6, floor * 3))
    if spans_decades(means[["client_bytes_mean", "client_bytes_max"]].to_numpy().ravel()):
        ax.set_xscale("log")
    else:
        ax.set_xlim(left=0)
    cost_ticks(ax.xaxis, "bytes")
    cost_ticks(ax.yaxis, "bytes")
    if not served.all():
        top = ax.get_ylim()[1]
        ticks = [tick for tick in ax.get_yticks() if served.any() and 2 * floor <= tick <= top]
        labels = ax.yaxis.get_major_formatter().format_ticks(ticks)
        ax.set_yticks([floor, *ticks], ["no server", *labels])
        ax.set_yticks([], minor=True)
        ax.axhline(1.7 * floor, color=GREY, linewidth=0.5, linestyle=(0, (2, 3)))
    return finish(ax, METRICS["client_bytes_mean"], METRICS["server_bytes"], legend)


def _scatter(
    ax: Axes,
    results: Results,
    across: pd.DataFrame,
    up: pd.DataFrame,
    signs: tuple[int, int],
    along: Collection[str] = (),
) -> None:
    """Points with both intervals, and a front for each attacker; a sign of -1 seeks more."""
    shared = across.index.intersection(up.index)
    lines = series_of(results, shared, along, positions=True)
    for line in lines:
        numeric = [key for key in along if pd.api.types.is_numeric_dtype(line.groups[key])]
        order = line.groups.sort_values(numeric, kind="stable").index
        x, y = across.loc[order], up.loc[order]
        joins = (
            {"linewidth": 1.0}
            if line.groups[numeric].nunique().gt(1).any()
            else {"linestyle": "none"}
        )
        style = line.style
        whiskers(ax, x["mean"], y, style, line.label, **({"markersize": 5.5} | joins))
        ax.hlines(y["mean"], x["low"], x["high"], style.colour, **INTERVAL)
    shorten_legend(ax, results, lines)
    # A weaker attacker is not a better protocol, so no front mixes attackers.
    attackers = [_attacker(results, group) for group in shared]
    for _, groups in results.groups.loc[shared].groupby(pd.Series(attackers, shared, object)):
        x, y = across.loc[groups.index, "mean"], up.loc[groups.index, "mean"]
        front = pd.DataFrame({"x": x, "y": y})[pareto_front(signs[0] * x, signs[1] * y)]
        if len(groups) > 1:
            front = front.sort_values("x", ascending=signs[0] > 0)
            ax.plot(front["x"], front["y"], drawstyle="steps-post", **FRONT)


def _attacker(results: Results, group: int) -> str:
    settings = results.group_settings(group)
    position, fraction = results.groups.loc[group, "position"], settings.get("attacker.fraction")
    return str([position, fraction, settings.get("attacker.known_fraction", 1.0)])


def name_points(ax: Axes, names: pd.Series, x: pd.Series, y: pd.Series) -> None:
    """Write each point's name beside it, where no other point or label is in the way."""
    points = pd.DataFrame({"x": x, "y": y}).dropna()
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    # In typographic points, on axes of the usual size.
    origin, stretch = [left, bottom], np.array([220 / (right - left), 160 / (top - bottom)])
    places = (points - origin) * stretch
    taken = [(place, np.array([3.0, 3.0])) for place in places.to_numpy()]
    for line in ax.lines:
        if line.get_gid() != REFERENCE and line.get_transform() is ax.transData:
            corners = (np.asarray(line.get_xydata()) - origin) * stretch
            along = np.linspace(corners[:-1], corners[1:], 16).reshape(-1, 2)
            taken += [(place, np.array([0.5, 0.5])) for place in along]
    for group, place in zip(places.index, places.to_numpy(), strict=True):
        text = names.get(group, "")
        half = np.array([2.0 * len(text), 3.2])
        for side in SIDES if text else ():
            offset = np.array(side) * (half + 5)
            centre = place + offset
            inside = (centre - half > 0).all() and (centre + half < [224, 160]).all()
            if inside and all((abs(centre - other) >= half + size).any() for other, size in taken):
                look: dict[str, Any] = {
                    "ha": "center",
                    "va": "center",
                    "fontsize": 6.5,
                    "color": INK,
                }
                xy = tuple(points.loc[group])
                ax.annotate(plain(text), xy, tuple(offset), textcoords="offset points", **look)
                taken.append((centre, half))
                break
