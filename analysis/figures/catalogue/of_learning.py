"""The files that show learning, sweeps and messages."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from analysis.errors import ResultsError
from analysis.figures import learning, messages, sketches
from analysis.figures.catalogue.panels import (
    BASELINES,
    MOST_PANELS,
    having,
    panel,
    panels_by,
    with_file,
)
from analysis.figures.page import FigureSpec, Panel
from analysis.figures.series import data_keys, ignoring_attacker, parts_of
from analysis.metrics import (
    check_swept,
    describe,
    has_metric,
    questions,
    rows_of,
    run_metrics,
)
from analysis.names import key_name, key_words
from analysis.results import Results
from analysis.statistics import (
    common_budget,
    fair_cost,
    group_means,
    levelled_costs,
    run_curves,
)


def convergence_figures(
    results: Results, x: str | None, metric: str = "hr10"
) -> Iterator[FigureSpec]:
    """Against the chosen cost, or else against each cost that gives another picture."""
    designs = ignoring_attacker(results)
    costs = {x or ("messages" if run_curves(results, "messages") else "updates"): True}
    if x is None and "messages" in costs:
        if fair_cost(results) == "bytes":
            costs["bytes"] = True
        if run_curves(results, "time"):
            costs["time"] = has_metric(results, "staleness_mean")
    for number, (cost, is_main) in enumerate(costs.items()):
        yield FigureSpec(
            f"convergence-{cost}" if number else "convergence",
            f"Convergence against {describe(results, cost).label.lower()}",
            "Higher and further left learns more for less. Bands are 95% intervals over seeds. A "
            "level dashed line is the final result of a run that counts none of this cost, as "
            "central training counts no messages.",
            panels_by(
                learning.convergence, designs, having(designs, metric), x=cost, metric=metric
            ),
            is_main,
        )


def sweep_figures(
    results: Results, cost: str, metric: str | None = None, against: str | None = None
) -> Iterator[FigureSpec]:
    """Metrics against swept keys: those named, or else the main ones against every key."""
    if against:
        check_swept(results, against)
    elif metric and not results.swept:
        raise ResultsError(f"No key is swept, so {metric} has nothing to be drawn against.")
    # Epsilon, the data set and the position have figures and panels of their own.
    elsewhere = (sketches.EPSILON, "data.source", "attacker.position")
    for key in [against] if against else [k for k in results.swept if metric or k not in elsewhere]:
        column = "dataset" if key == "data.source" else key
        panels = []
        for name in [metric] if metric else _main_metrics(results, cost):
            shown = results
            if describe(results, name).topic == "learning" and not key.startswith("attacker."):
                shown = ignoring_attacker(results)
            panels += [
                panel(title, learning.metric_against, part, metric=name, against=key)
                for title, part in parts_of(shown, having(shown, name), along=[key])
                if part.groups[column].nunique() > (0 if against else 1)
            ]
        if against and not panels:
            raise ResultsError(f"No run that has {metric or 'a result'} changes with {key}.")
        yield FigureSpec(
            f"{metric}-against-{key}" if metric else f"sweep-{key}",
            f"{describe(results, metric).label if metric else 'Results'} against {key_words(key)}",
            "Means over seeds at the end of the run, with 95% intervals. A level dashed line is a "
            f"variant that does not use this key. {BASELINES}",
            panels,
            is_main=True,
        )


def heat_maps(results: Results, cost: str) -> Iterator[FigureSpec]:
    """For each variant that has two swept keys, the main metrics over the first two."""
    keys = [key for key in results.grid.axes if key not in data_keys(results)]
    number = 0
    for _, variant in results.split(["variant"]):
        axes = [key for key in keys if variant.groups[key].nunique() > 1]
        mapped = [key for key in axes if key != "attacker.position"][:2]
        rest = [*data_keys(results), "variant", *(key for key in axes if key not in mapped)]
        for title, part in variant.split(rest)[:MOST_PANELS] if len(mapped) == 2 else ():
            if part.groups[mapped].nunique().min() < 2:
                continue
            maps: list[dict[str, Any]] = [{"metric": name} for name in _main_metrics(part, cost)]
            if {"metric": cost} in maps and run_curves(part, cost):
                maps.insert(
                    1, {"metric": "hr10", "budget": common_budget(part, cost), "cost": cost}
                )
            same_data = results.where(dataset=part.groups["dataset"].iloc[0])
            for one in maps:
                one["scale"] = list(group_means(same_data, one["metric"])["mean"])
            draw = partial(learning.heat_map, part, x=mapped[0], y=mapped[1])
            number += 1
            yield FigureSpec(
                "heat-maps" if number == 1 else f"heat-maps-{title}",
                f"{key_name(mapped[0])} by {key_words(mapped[1])}: {title}",
                "Means over seeds, darker for more: green is learning, blue cost and red leakage. "
                "Where runs differ in cost, a second green map compares them at one budget.",
                [Panel(title, partial(draw, **one)) for one in maps],
            )


def of_update_items(results: Results) -> FigureSpec:
    runs = results.finished[["run_id", "group", "variant"]]
    kept = results.details("examples").drop_duplicates(["run_id", "members"]).merge(runs)
    # The fewest members, and the number nearest to five, which can still be told apart by colour.
    several = kept.loc[kept["members"] > kept["members"].min(), "members"]
    chosen = kept.loc[
        [*kept["members"].nsmallest(1).index, *(several - 5).abs().nsmallest(1).index]
    ]
    return FigureSpec(
        "update-items",
        "The items of an update",
        "Each dot is an item's row of an observed update. One member's items lie along the "
        "principal axis, rated on one side; several members point in several directions.",
        [
            panel(
                f"{results.names([group])}: {members} member{'s' if members > 1 else ''}",
                messages.update_items,
                results,
                run_id=run_id,
                members=members,
            )
            for run_id, group, members in chosen[["run_id", "group", "members"]].to_numpy()
        ],
        is_main=bool((chosen["factors"] == 2).any()),
    )


def of_messages(results: Results) -> Iterator[FigureSpec]:
    runs, designs = results.finished[["run_id", "group", "variant"]], ignoring_attacker(results)
    loaded = designs.of_groups(rows_of(designs, "client_bytes_mean").query("value > 0")["group"])
    yield FigureSpec(
        "load",
        "Load on the server and on clients",
        "Bytes sent plus received over the run. Walks move traffic from the server to the clients.",
        panels_by(messages.server_load, loaded, loaded.groups.index)
        if loaded.groups["protocol"].nunique() > 1
        else [],
    )
    longest = results.details("hops").groupby(["run_id", "walk"]).size().groupby("run_id").max()
    walking = runs.assign(hops=runs["run_id"].map(longest)).query("hops > 2")
    # Of a variant's runs, the one whose walks are nearest to ten hops: long, yet easy to follow.
    nearest = (walking["hops"] - 10).abs().groupby(walking["variant"], sort=False).idxmin()
    yield FigureSpec(
        "timeline",
        "The hops of the first tokens",
        "A row for each walk of one run. Bars are messages in transit.",
        [
            panel(results.names([group]), messages.token_timeline, results, run_id=run_id)
            for run_id, group in walking.loc[nearest, ["run_id", "group"]].to_numpy()[:4]
        ],
    )
    yield FigureSpec(
        "staleness",
        "Staleness of returns",
        "A server that does not wait takes steps while a token is away. A line further right "
        "means that updates were computed from older models.",
        panels_by(messages.staleness, designs, with_file(designs, "staleness")),
    )


def _main_metrics(results: Results, cost: str) -> list[str]:
    """Learning, the cost if it differs, each privacy question, and a plugin's own columns."""
    known = run_metrics(results)
    names: list[str] = [name for name in ("hr10", "rmse", "sketch_recall10_own") if name in known]
    if levelled_costs(results, cost).nunique() > 1:
        names.append(cost)
    if rows_of(results, "walks_lost")["value"].any():
        names.append("walks_lost")
    own = [name for name in known if describe(results, name).topic == "other"]
    return names + questions(results) + [name for name in own if describe(results, name).better]
