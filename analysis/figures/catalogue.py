"""Which figures fit some results, and how to read each."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from analysis.errors import ResultsError
from analysis.figures import learning, sketches, sweeps, timeline, tradeoffs
from analysis.figures.canvas import Panel
from analysis.figures.plates import (
    MOST_PANELS,
    Plate,
    distinctly_named,
    group_label,
    headed,
    panel,
    plate,
)
from analysis.figures.privacy_catalogue import (
    attack_plates,
    defence_plates,
    exposure_plates,
    leakage_plates,
    sketch_plates,
)
from analysis.figures.series import data_keys, panels_of, split, unobserved
from analysis.metrics import (
    attack_metrics,
    check_swept,
    headline_attacks,
    leading_metrics,
    measured,
    run_metrics,
)
from analysis.names import METRICS, key_name
from analysis.results import Results
from analysis.statistics import common_budget, run_curves


def convergence_plates(results: Results, x: str | None, *, others: bool) -> Iterator[Plate]:
    runs = unobserved(results).finished
    runs = runs[runs["run_id"].isin(results.curves.dropna(subset="hr10")["run_id"])]
    if runs.empty:
        return
    costs = [x or ("messages" if run_curves(results, "messages") else "updates")]
    if others and x is None and costs == ["messages"]:
        sizes = (runs["bytes"] / runs["messages"]).groupby(runs["dataset"])
        # Where every message has one size, bytes would draw the same picture again.
        costs += ["bytes"] if (sizes.max() > 1.1 * sizes.min()).any() else []
        costs += ["time"] if run_curves(results, "time") else []
        costs += ["updates"] if (runs["messages"] == 0).any() else []
    parts = panels_of(results, runs["group"])
    for cost in costs:
        yield from plate(
            "convergence" if cost == costs[0] else f"convergence-{cost}",
            f"Convergence against {METRICS[cost].lower()}",
            "Higher and further left learns more for less. Bands are 95% intervals over seeds. "
            "The dotted line recommends the most popular items, and a level dashed line is the "
            "final result of a baseline that spends none of this cost.",
            [panel(title, learning.convergence, part, x=cost) for title, part in parts],
        )


def sweep_plates(
    results: Results, x: str, metric: str | None = None, against: str | None = None
) -> Iterator[Plate]:
    """Metrics against swept keys: those named, or else the main ones against every key."""
    if against:
        check_swept(results, against)
    elif metric and not results.swept:
        raise ResultsError(f"No key is swept, so {metric} has nothing to be drawn against.")
    # Epsilon, the data set and the position have figures and panels of their own.
    elsewhere = (sketches.EPSILON, "data.source", "attacker.position")
    usual = [key for key in results.swept if metric or key not in elsewhere]
    metrics = [metric] if metric else _main_metrics(results, x)
    if not metric and "membership.precision" in attack_metrics(results):
        metrics = [*metrics[:5], "membership.precision"]
    for key in [against] if against else usual:
        column = "dataset" if key == "data.source" else key
        panels = []
        for name in metrics:
            having = measured(results, name)["group"]
            for title, part in panels_of(results, having, along=[key]):
                if part.groups[column].nunique() > (0 if against else 1):
                    panels.append(
                        panel(title, sweeps.metric_against, part, metric=name, against=key)
                    )
        if against and not panels:
            raise ResultsError(f"No run that has {metric or 'a result'} changes with {key}.")
        yield from headed(
            f"{metric}-against-{key}" if metric else f"sweep-{key}",
            f"{metric or 'Results'} against {key}",
            "Each point is a mean over seeds at the end of the run, with its 95% interval. An "
            "attack leaks only as far as it stands above its dotted control. A level dashed line "
            "is a variant that does not use this key.",
            panels,
        )


def heat_map_plates(results: Results, x: str) -> Iterator[Plate]:
    keys = [key for key in results.grid.axes if key not in data_keys(results)]
    number = 0
    for variant in results.variants:
        own = results.where(variant=variant)
        axes = [key for key in keys if own.groups[key].nunique() > 1]
        mapped = [key for key in axes if key != "attacker.position"]
        for across, up in list(combinations(mapped, 2))[:1]:
            rest = [key for key in axes if key not in (across, up)]
            for title, part in split(own, [*data_keys(results), "variant", *rest])[:MOST_PANELS]:
                if min(part.runs[across].nunique(), part.runs[up].nunique()) < 2:
                    continue
                draw = partial(sweeps.heat_map, part, x=across, y=up)
                panels = [Panel("", partial(draw, metric=name)) for name in _main_metrics(part, x)]
                spent = part.finished.dropna(subset="hr10")[x]
                if spent.max() > 1.05 * spent.min() > 0 and run_curves(part, x):
                    equal = partial(draw, metric="hr10", budget=common_budget(part, x), cost=x)
                    panels.insert(1, Panel("", equal))
                number += 1
                yield from plate(
                    "heat-maps" + (f"-{title}" if number > 1 else ""),
                    f"{key_name(across)} by {key_name(up)}: {title}",
                    "Means over seeds, darker for more: green is learning, blue cost and red "
                    "leakage. Runs with equal rounds can differ in cost, so where they do, a "
                    "second green map compares them at the largest budget that all reached.",
                    panels[:6],
                    size=(
                        max(3.0, 0.45 * part.runs[across].nunique()),
                        1.3 + 0.25 * part.runs[up].nunique(),
                    ),
                    heading=title,
                )


def network_plates(results: Results) -> Iterator[Plate]:
    runs = unobserved(results).finished
    loaded = runs[(runs["client_bytes_mean"] > 0) & runs["hr10"].notna()]
    if (
        loaded["protocol"].nunique() > 1
        or loaded["server_bytes"].max() > 2 * loaded["server_bytes"].min()
    ):
        parts = panels_of(results, loaded["group"])
        yield from plate(
            "load",
            "Load on the server and on clients",
            "Bytes sent plus received over the run. Walks move traffic from the server to the "
            "clients; the tail of each point reaches the busiest client.",
            [panel(title, tradeoffs.server_load, part) for title, part in parts if len(parts) <= 6],
        )
    hops = results.details("hops")
    longest = hops.groupby(["run_id", "walk"]).size().groupby("run_id").max()
    walking = runs[runs["run_id"].isin(longest.index[longest > 2])]
    # Of a variant's runs, the one whose walks are nearest to ten hops: long, yet easy to follow.
    nearest = (walking["run_id"].map(longest) - 10).abs().groupby(walking["variant"], sort=False)
    walking = walking.loc[nearest.idxmin()]
    yield from plate(
        "timeline",
        "The hops of the first tokens",
        "A row for each walk of one run. Bars are messages in transit, in the variant's colour "
        "between clients, and the gaps between them are training or waiting for a retry.",
        [
            panel(group_label(results, group), timeline.token_timeline, results, run_id=run_id)
            for group, run_id in walking[["group", "run_id"]].to_numpy()[:4]
        ],
        columns=2,
        size=(4.2, 2.1),
    )


def fitting_plates(results: Results, x: str | None) -> list[Plate]:
    """Every figure that has something to show."""
    cost = x or "messages"
    plates = [
        *convergence_plates(results, x, others=True),
        *heat_map_plates(results, cost),
        *defence_plates(results),
        *sweep_plates(results, cost),
        *attack_plates(results),
        *leakage_plates(results, cost),
        *exposure_plates(results),
        *sketch_plates(results),
        *network_plates(results),
    ]
    return distinctly_named(plates)


def _main_metrics(results: Results, x: str) -> list[str]:
    """Learning, cost and leakage."""
    known = run_metrics(results)
    names: list[str] = [name for name in ("hr10", "val_hr10", "sketch_recall10") if name in known]
    spent = results.finished.loc[results.finished[x] > 0, x]
    # Runs that stop at one budget differ only by what their last round overshot.
    if spent.max() > 1.1 * spent.min():
        names.append(x)
    if (results.finished["walks_lost"] > 0).any():
        names.append("walks_lost")
    decoders = leading_metrics(attack_metrics(results, "sketches"))
    return names + headline_attacks(results) + decoders[-1:]
