"""Sketches: what decoders recover, what the sketch is still good for, and the theory."""

from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from analysis.errors import ResultsError, unknown
from analysis.figures.canvas import (
    INTERVAL,
    REFERENCE,
    band,
    cost_ticks,
    finish,
    legend_entry,
    level,
    prepared,
    spans_decades,
    upright,
    whiskers,
)
from analysis.figures.scale import Scale, tick_name
from analysis.figures.series import Series, series_of, with_mechanism
from analysis.figures.style import DASHES, GREY, INK, MARKERS, Style, ramp
from analysis.figures.tradeoffs import name_points
from analysis.leakage import best_attacks
from analysis.metrics import attack_metrics, run_metrics
from analysis.names import ATTACK_METRICS, METRICS
from analysis.results import Results
from analysis.statistics import estimate, group_means

EPSILON = "sketch.epsilon"
DECODERS = ("single", "joint", "joint-prior", "message-passing", "collaborative")
SINGLE: dict[str, Any] = {"linestyle": DASHES[1], "markerfacecolor": "white"}
HIGHEST_CONTROL: dict[str, Any] = {
    "color": INK,
    "linestyle": (0, (1, 1.5)),
    "linewidth": 1,
    "label": "highest control",
    "gid": REFERENCE,
}


def decoding_against_epsilon(
    results: Results, ax: Axes | None = None, *, metric: str = "cosine", legend: bool = True
) -> Axes:
    """Each decoder's score against the nominal epsilon; dashes tell mechanisms apart."""
    names = [name.rpartition(".") for name in attack_metrics(results, "sketches")]
    decoders = [decoder for decoder, _, name in names if name == metric]
    if not decoders:
        raise unknown("metric of the decoders", metric, [name for _, _, name in names])
    means = {decoder: group_means(results, f"{decoder}.{metric}") for decoder in decoders}
    lines, epsilons = _families(results, pd.concat(means.values()).index)
    scale = Scale(epsilons, log_from=4)
    ax = prepared(ax)
    for number, line in enumerate(lines):
        dashes = DASHES[number % len(DASHES)]
        for decoder, scores in means.items():
            points = _along(line, scores, epsilons)
            style = _decoder_style(decoder, decoders)
            look = {"linestyle": dashes} if len(lines) > 1 else {}
            whiskers(ax, scale(points["epsilon"]), points, style, decoder, **look)
        controls = pd.concat(means.values()).groupby("group")[["control"]].max()
        points = _along(line, controls, epsilons)
        ax.plot(scale(points["epsilon"]), points["control"], **HIGHEST_CONTROL)
        if len(lines) > 1:
            legend_entry(ax, line.label, color=INK, linestyle=dashes)
    scale.apply(ax)
    ax.set_ylim(0, 1.03)
    name = (
        "Cosine to the true profile" if metric == "cosine" else ATTACK_METRICS.get(metric, metric)
    )
    return finish(ax, METRICS["sketch_epsilon"], name, legend)


def precision_by_rank(results: Results, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each decoder's mAP, the mean of precision at ranks 1 to R, against R, for one setting."""
    ranks = results.finished[["group", "run_id"]].merge(results.details("ranks"), on="run_id")
    if ranks.empty:
        raise ResultsError("These results have no decoded sketch.")
    if ranks["group"].nunique() > 1:
        raise ResultsError(
            "These results decode sketches of several settings, and one axes shows one. Choose it "
            f"with results.where({{{EPSILON!r}: ...}}, variant=...)."
        )
    ax = prepared(ax)
    decoders = list(ranks["attack"].unique())
    for decoder, own in ranks.groupby("attack", sort=False):
        means, style = estimate(own, "rank", "map"), _decoder_style(decoder, decoders)
        band(ax, means.index, means, style, decoder, markevery=max(1, len(means) // 6))
    controls = ranks.groupby(["rank", "attack"])["control"].mean().groupby("rank").max()
    ax.plot(controls, **HIGHEST_CONTROL)
    ax.set_ylim(0, 1.03)
    ax.locator_params(axis="x", integer=True, nbins=6)
    return finish(ax, "Rank R", "mAP@R", legend)


def privacy_against_utility(
    results: Results, ax: Axes | None = None, *, decoder: str | None = None, legend: bool = True
) -> Axes:
    """Privacy (1 - cosine) against recall@10 as epsilon grows; best is top right.

    Privacy is against one decoder, or by default the best against each setting.
    """
    leak = group_means(results, f"{decoder}.cosine") if decoder else best_attacks(results, "cosine")
    if leak.empty:
        raise ResultsError("These results have no decoded sketch.")
    privacy = 1 - leak[["mean", "high", "low"]].set_axis(["mean", "low", "high"], axis="columns")
    recall = group_means(results, "sketch_recall10")
    lines, epsilons = _families(results, privacy.index.intersection(recall.index))
    ax = prepared(ax)
    for line in lines:
        points = _along(line, privacy, epsilons)
        across = recall.loc[points.index]
        whiskers(ax, across["mean"], points, line.style, line.label)
        ax.hlines(points["mean"], across["low"], across["high"], line.style.colour, **INTERVAL)
    chance = recall["control"].mean()
    if pd.notna(chance):
        upright(ax, chance, "recall by chance")
    if "popularity.cosine" in attack_metrics(results):
        floor = 1 - group_means(results, "popularity.cosine")["mean"].mean()
        level(ax, floor, "guessing popular items")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    legend_entry(ax, "numbers give ε", linestyle="none")
    name_points(ax, epsilons.map(tick_name), recall["mean"], privacy["mean"])
    name = f"Privacy: 1 - cosine\n({decoder or 'best'} decoder)"
    return finish(ax, METRICS["sketch_recall10"], name, legend)


def sketch_theory(
    results: Results, ax: Axes | None = None, *, quantity: str = "bits", legend: bool = True
) -> Axes:
    """Theory against epsilon for single (dashed) and joint decoding, or what was measured.

    `quantity` is "bits" (information for each item), "error_bound" (the least chance of a wrong
    item, without a prior) or "cosine" (the decoders' measured scores).
    """
    names = {
        "bits": ("bits_{}", "Information for each item (bits)"),
        "error_bound": ("error_bound_{}", "Least chance of a wrong item"),
        "cosine": ("{}.cosine", "Cosine to the true profile"),
    }
    if quantity not in names:
        raise unknown("quantity", quantity, names)
    pattern, name = names[quantity]
    known = run_metrics(results) + attack_metrics(results)
    decoders = [decoder for decoder in ("joint", "single") if pattern.format(decoder) in known]
    if not decoders:
        raise ResultsError(f"These results have no {quantity} of the single or joint decoder.")
    means = {decoder: group_means(results, pattern.format(decoder)) for decoder in decoders}
    lines, epsilons = _families(results, pd.concat(means.values()).index)
    scale = Scale(epsilons, log_from=4)
    ax = prepared(ax)
    for decoder, values in means.items():
        look = {"linestyle": "-"} if decoder == "joint" else SINGLE
        for line in lines:
            points = _along(line, values[values["mean"] < float("inf")], epsilons)
            whiskers(ax, scale(points["epsilon"]), points, line.style, line.label, **look)
        legend_entry(ax, f"{decoder} decoder", color=INK, marker="o", markersize=4, **look)
    scale.apply(ax)
    if quantity != "bits":
        ax.set_ylim(-0.03, 1.03)
    elif spans_decades(pd.concat(means.values())["mean"]):
        ax.set_yscale("log")
        cost_ticks(ax.yaxis, quantity)
    return finish(ax, METRICS["sketch_epsilon"], name, legend)


def _families(results: Results, having: pd.Index) -> tuple[list[Series], pd.Series]:
    """The series along epsilon, and each group's epsilon."""
    epsilons = results.finished.groupby("group")["sketch_epsilon"].first().dropna()
    epsilons = epsilons[epsilons.index.isin(having)]
    if epsilons.empty:
        raise ResultsError("These results have no sketch with an epsilon.")
    lines = [
        replace(line, label=with_mechanism(line.label, line.groups["sketch_mechanism"].iloc[0]))
        for line in series_of(results, epsilons.index, [EPSILON])
    ]
    return lines, epsilons


def _along(line: Series, values: pd.DataFrame, epsilons: pd.Series) -> pd.DataFrame:
    own = values[values.index.isin(line.groups.index)]
    return own.assign(epsilon=epsilons[own.index]).sort_values("epsilon")


def _decoder_style(decoder: str, present: list[str]) -> Style:
    """Decoders take a colour map of their own, so that no variant's colour means two things."""
    if decoder == "popularity":
        return Style(GREY, "")
    known = [*DECODERS, *(name for name in present if name not in (*DECODERS, "popularity"))]
    index = known.index(decoder)
    # Neighbouring decoders often score alike: every other one is dashed, so that both show.
    dashes = DASHES[2 if index % 2 else 0]
    return Style(ramp(index / (len(known) - 1), "plasma"), MARKERS[index % len(MARKERS)], dashes)
