"""Attacks on updates: by variant, along the run, by members, and what one update looks like."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from analysis.errors import ResultsError, unknown
from analysis.figures.canvas import (
    band,
    control_range,
    finish,
    frame_means,
    legend_entry,
    marker_spacing,
    prepared,
    whiskers,
)
from analysis.figures.scale import Scale
from analysis.figures.series import series_of, shorten_legend
from analysis.figures.style import GREY, INK, nth_style, plain
from analysis.figures.sweeps import CONTROL
from analysis.leakage import observed
from analysis.metrics import metric_name
from analysis.names import METRICS
from analysis.results import Results
from analysis.statistics import estimate, group_means

HATCHES = {"server": "", "eavesdropper": "////", "peers": "....", "server+peers": "xxxx"}
FEW_SERIES = 6


def attack_bars(
    results: Results,
    ax: Axes | None = None,
    *,
    metric: str = "pca.r_precision",
    legend: bool = True,
) -> Axes:
    """An attack's score for each variant with its control; hatching gives the attacker's position.

    Every attacked variant has a row, so that panels of different attacks line up.
    """
    means = group_means(results, metric)
    attacked = results.groups.index[results.groups["position"] != ""]
    lines = series_of(results, attacked.union(means.index))
    ax = prepared(ax, grid="x")
    for place, line in enumerate(lines):
        group, position = line.groups.index[0], line.groups["position"].iloc[0]
        if group not in means.index:
            ax.text(0, place, " no score", va="center", color=GREY, fontsize=7)
            continue
        score = means.loc[group]
        look: dict[str, Any] = {
            "hatch": HATCHES.get(position, "\\\\\\\\"),
            "edgecolor": "white",
            "linewidth": 0,
        }
        ax.barh(place, score["mean"], 0.7, color=line.style.colour, **look)
        ax.hlines(place, score["low"], score["high"], INK, linewidth=0.9)
        control: dict[str, Any] = {
            "marker": "D",
            "markersize": 4,
            "color": INK,
            "markerfacecolor": "white",
        }
        if pd.notna(score["control"]):
            ax.plot(score["control"], place, clip_on=False, **control)
            legend_entry(ax, "control", linestyle="none", **control)
        if position:
            label = plain(f"attacker: {position}")
            ax.add_artist(Rectangle((0, 0), 0, 0, facecolor=GREY, label=label, **look))
    ax.set_yticks(range(len(lines)), [plain(line.label, 36) for line in lines])
    ax.set_ylim(len(lines) - 0.4, -0.6)
    ax.set_xlim(min(0, means["mean"].min(), means["control"].min()), max(1, means["mean"].max()))
    ax.tick_params(axis="y", length=0, pad=6)
    attack, _, name = metric_name(results, metric).rpartition(": ")
    ax.set_title(plain(attack))
    return finish(ax, name, "", legend)


def leakage_over_training(
    results: Results,
    ax: Axes | None = None,
    *,
    metric: str = "pca.r_precision",
    legend: bool = True,
) -> Axes:
    """An attack's score and control by the round of the observation, in up to eight stages."""
    scores = _scores(results, metric)
    rounds = scores.groupby("group")["round"]
    share = (scores["round"] - rounds.transform("min")) / (
        rounds.transform("max") - rounds.transform("min") + 1
    )
    stages = 8 if scores["group"].nunique() <= FEW_SERIES else 4
    scores["stage"] = (share * stages).astype(int)
    scores["at"] = scores.groupby(["group", "stage"])["round"].transform("mean")
    ax = prepared(ax)
    _draw_binned(ax, results, scores, None)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return finish(ax, "Round of the observation", metric_name(results, metric), legend)


def leakage_by_members(
    results: Results,
    ax: Axes | None = None,
    *,
    metric: str = "pca.r_precision",
    legend: bool = True,
) -> Axes:
    """An attack's score and control by the number of clients in the observed update.

    Past ten members, a series' observations are gathered by powers of √2.
    """
    scores = _scores(results, metric)
    members = scores["members"].clip(lower=1)
    bins = np.where(members > 10, 10 + np.ceil(2 * np.log2(members / 10)), members)
    scores["at"] = scores.groupby(["group", bins])["members"].transform("mean")
    ax = prepared(ax)
    most = scores["at"].max()
    steps = [step * 10**power for power in range(7) for step in (1, 2, 5)]
    ticks = (
        [step for step in steps if step < 2.5 * most]
        if most > 10
        else range(1, math.ceil(most) + 1)
    )
    scale = Scale(pd.Series(ticks))
    _draw_binned(ax, results, scores, scale)
    return finish(ax, "Members of the observed update", metric_name(results, metric), legend)


def exposure(results: Results, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The share of clients whose update has been seen alone, by round."""
    rows = results.finished[["group", "run_id"]].merge(results.details("exposure"), on="run_id")
    if rows.empty:
        raise ResultsError("These results record no exposure. Add an [attacker] to the scenario.")
    ax = prepared(ax)
    lines = series_of(results, rows["group"], positions=True)
    for number, line in enumerate(lines):
        own = rows[rows["group"].isin(line.groups.index)]
        table = own.pivot_table(values="exposed_fraction", index="round", columns="run_id")
        shared = table.ffill(limit_area="inside").dropna().melt(ignore_index=False).reset_index()
        means = estimate(shared, "round")
        spacing = marker_spacing(number, len(means))
        band(ax, means.index, means, line.style, line.label, markevery=spacing)
    shorten_legend(ax, results, lines)
    ax.set_ylim(-0.03, 1.03)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return finish(ax, "Round", METRICS["exposed_fraction"], legend)


def update_items(
    results: Results,
    ax: Axes | None = None,
    *,
    run_id: str | None = None,
    members: int | None = None,
    legend: bool = True,
) -> Axes:
    """The touched items of one observed update, by who rated them, with their principal axis.

    A run keeps the updates with the fewest and the most members; by default the first is drawn.
    """
    examples = results.details("examples")
    if examples.empty:
        raise ResultsError("These results keep no update. Add an [attacker] to the scenario.")
    for column, wanted in (("run_id", run_id), ("members", members)):
        if wanted is not None:
            if wanted not in set(examples[column]):
                raise unknown(column, wanted, examples[column])
            examples = examples[examples[column] == wanted]
    first = examples.iloc[0]
    items = examples[(examples[["run_id", "members"]] == first[["run_id", "members"]]).all(axis=1)]

    ax = prepared(ax, grid=None)
    dots: dict[str, Any] = {"linestyle": "none", "markeredgewidth": 0, "markersize": 3}
    unrated, rated = items[items["rated_by"] < 0], items[items["rated_by"] >= 0]
    ax.plot(unrated["x"], unrated["y"], marker="o", color="#bbbbbb", label="not rated", **dots)
    for member, own in rated.groupby("rated_by"):
        style = nth_style(int(member))
        ax.plot(own["x"], own["y"], marker=style.marker, color=style.colour, alpha=0.85, **dots)
    legend_entry(
        ax, "rated: a colour for each member", marker="o", color=nth_style(0).colour, **dots
    )
    points = items[["x", "y"]].to_numpy(float)
    if len(points) > 1:
        centre = points.mean(axis=0)
        direction = np.linalg.eigh(np.cov(points.T))[1][:, -1]
        reach = (points - centre) @ direction
        ends = centre + np.outer([reach.min(), reach.max()], direction)
        ax.plot(*ends.T, color=INK, linewidth=0.8, linestyle="--", label="principal axis", zorder=1)
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=5)
    name = "Change in factor" if first["factors"] == 2 else "Change along singular vector"
    return finish(ax, f"{name} 1", f"{name} 2", legend)


def _scores(results: Results, metric: str) -> pd.DataFrame:
    scores = observed(results, metric)
    if scores.empty:
        raise ResultsError(f"These results keep no single observation's score of {metric}.")
    return scores


def _draw_binned(ax: Axes, results: Results, scores: pd.DataFrame, scale: Scale | None) -> None:
    # Observations of one run are not independent, so each run counts once in a bin.
    by_run = scores.groupby(["group", "at", "run_id"])[["value", "control"]].mean().reset_index()
    lines = series_of(results, scores["group"], positions=True)
    for line in lines:
        own = by_run[by_run["group"].isin(line.groups.index)]
        means = estimate(own, "at")
        whiskers(ax, means.index, means, line.style, line.label)
        if len(lines) <= FEW_SERIES:
            controls = own.groupby("at")["control"].mean()
            ax.plot(controls.index, controls, color=line.style.colour, alpha=0.7, **CONTROL)
            legend_entry(ax, "control", color=GREY, **CONTROL)
    if len(lines) > FEW_SERIES:
        control_range(ax, by_run.groupby("group")["control"].mean())
    shorten_legend(ax, results, lines)
    if scale:
        scale.apply(ax)
    frame_means(ax)
