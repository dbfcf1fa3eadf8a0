"""Means and Student-t 95% intervals over seeds, never across data sets or swept values."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from analysis.errors import ResultsError, unknown
from analysis.loading import takes_results
from analysis.metrics import (
    attack_metrics,
    check_cost,
    curve_column,
    curve_metrics,
    describe,
    measured,
    parse_name,
    rows_of,
    run_metrics,
)
from analysis.remembering import computed_once
from analysis.results import Results

ESTIMATE = ["mean", "low", "high", "n"]
MARGIN = 0.02
"""A score that is no further above its baseline has gained nothing worth a claim."""
_CEILINGS: dict[tuple[str | None, str], tuple[str, str]] = {
    ("clients", "auc"): ("on the true profiles", "attribute.auc_true_profiles"),
    ("clients", "member_auc"): ("ε allows at most", "member_auc_bound"),
}
_RANGES = {
    "score": (0.0, 1.0),
    "score difference": (-1.0, 1.0),
    **dict.fromkeys(("count", "bytes", "seconds", "epsilon"), (0.0, math.inf)),
}


def estimate(
    frame: pd.DataFrame, by: str | list[str] = "group", column: str = "value", unit: str = "number"
) -> pd.DataFrame:
    """The mean, interval and count of a column that holds one value for each seed.

    The interval is cut to the range of the `unit`, at each end that no value lies beyond.
    """
    values = frame.groupby(by)[column]
    means, n = values.mean(), values.count().to_numpy()
    mean = means.to_numpy(float)
    if not (n > 1).any():
        return pd.DataFrame({"mean": mean, "low": np.nan, "high": np.nan, "n": n}, means.index)
    from scipy.special import stdtrit

    margin = stdtrit(np.where(n > 1, n - 1, np.nan), 0.975) * values.sem().to_numpy(float)
    least, most = _RANGES.get(unit, (-math.inf, math.inf))
    low = np.maximum(mean - margin, np.where(values.min() >= least, least, -math.inf))
    high = np.minimum(mean + margin, np.where(values.max() <= most, most, math.inf))
    return pd.DataFrame({"mean": mean, "low": low, "high": high, "n": n}, means.index)


def difference_unit(unit: str) -> str:
    return "score difference" if unit == "score" else "number"


@computed_once
def group_means(results: Results, metric: str) -> pd.DataFrame:
    """A metric's estimate and baselines for each group that has it, with the attack behind it."""
    rows = rows_of(results, metric)
    groups = rows.groupby("group")
    parts = [
        estimate(rows, unit=describe(results, metric).unit),
        groups[["control", "popularity"]].mean(),
        groups[["attack", "target", "attribution", "knows"]].first(),
    ]
    return pd.concat(parts, axis="columns")


def required_means(results: Results, metric: str) -> pd.DataFrame:
    """As `group_means`, for a name that the user gave."""
    measured(results, metric)
    return group_means(results, metric)


def beside_unattacked(results: Results, metric: str) -> pd.DataFrame:
    """A metric where the attacker acts. Its `control` is the same run without the attack."""
    without = group_means(results, f"{metric}_unattacked")["mean"]
    means = group_means(results, metric)
    return means.assign(control=without, popularity=math.nan).dropna(subset=["mean", "control"])


def ceilings(results: Results, metric: str) -> tuple[str, pd.Series]:
    """For each group, what no attack on this question can be expected to beat, and its name."""
    target, _, name = parse_name(metric)
    words, ceiling = _CEILINGS.get((target, name), ("", ""))
    return words, group_means(results, ceiling)["mean"]


def is_clear_lead(results: Results, first: pd.Series, second: pd.Series) -> bool:
    """Whether one HitRatio@10 is above another by more than chance. Each is indexed by seed.

    With several seeds, the interval of their differences must be above 0. With one, the lead must
    exceed `MARGIN` and two standard errors of a share of that many users.
    """
    leads = (first - second).dropna()
    if len(leads) > 1:
        return bool(estimate(pd.DataFrame({"group": 0, "value": leads}))["low"].item() > 0)
    users = rows_of(results, "users")["value"].min()
    error = math.sqrt(first.mean() * (1 - first.mean()) / users) if users > 0 else 0
    return bool(leads.mean() > max(MARGIN, 2 * error))


def beats_popularity(results: Results, group: int, values: pd.DataFrame) -> bool:
    """Whether a group's `values` of HitRatio@10 are clearly above popularity, where it is known."""
    own = values[values["group"] == group].set_index("seed")["value"]
    final = values if "popularity" in values else rows_of(results, "hr10")
    popularity = final[final["group"] == group].set_index("seed")["popularity"].dropna()
    if popularity.empty:
        return True
    return own.mean() > popularity.mean() + MARGIN and is_clear_lead(results, own, popularity)


def with_group_keys(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Put each group's data set, variant and swept values before a table, and `failed` after."""
    groups = results.groups
    joined = groups[results.grid.keys].join(table, how="inner").join(groups["failed"])
    if groups["inflated_by"].notna().any():
        joined = joined.join(groups["inflated_by"])
    return joined.sort_index(kind="stable").rename_axis("group")


@takes_results
def summarise(results: Results, *metrics: str) -> pd.DataFrame:
    """Each group's mean, 95% interval and control of some metrics (by default all) at the end.

    A group all of whose runs failed keeps its rows, with n = 0.
    """
    lost = results.groups.index[results.groups["finished"] == 0]
    tables = []
    known = run_metrics(results) + attack_metrics(results)
    for metric in metrics or known or ["hr10"]:
        if known:
            table = required_means(results, metric)[[*ESTIMATE, "control"]]
        else:
            table = pd.DataFrame(columns=[*ESTIMATE, "control"], dtype=float)
        table = table.reindex(table.index.union(lost)).fillna({"n": 0}).astype({"n": int})
        tables.append(table.assign(metric=metric)[["metric", *table.columns]])
    return with_group_keys(results, pd.concat(tables))


def run_curves(
    results: Results, x: str, metric: str = "hr10"
) -> dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Cost and quality along each run that spends any of that cost."""
    check_cost(x)
    if (x := curve_column(x)) not in results.distinct_curves:
        raise ResultsError(f"These results have {x} only at the end of each run, not along it.")
    if metric not in curve_metrics(results):
        raise unknown("metric of the learning curves", metric, curve_metrics(results))
    points = results.distinct_curves.dropna(subset=[x, metric])
    points = points[points["run_id"].isin(rows_of(results, "hr10")["run_id"])]  # the trained
    points = points.sort_values("round", kind="stable")
    # Rounds that cost nothing, as when nobody is online, leave the last quality at that cost.
    points = points.drop_duplicates(["run_id", x], keep="last")
    costs, values = points[x].to_numpy(float), points[metric].to_numpy(float)
    return {
        run_id: (costs[rows], values[rows])
        for run_id, rows in points.groupby("run_id").indices.items()
        if costs[rows[-1]] > 0
    }


def fair_cost(results: Results) -> str:
    """The cost at which to compare: bytes if messages differ in size by over 1% on some data."""
    runs = results.finished.dropna(subset="hr10").query("messages > 0")
    totals = runs.groupby(["dataset", "group"])[["bytes", "messages"]].sum()
    sizes = (totals["bytes"] / totals["messages"]).groupby("dataset")
    return "bytes" if (sizes.max() > 1.01 * sizes.min()).any() else "messages"


def levelled_costs(results: Results, cost: str) -> pd.Series:
    """Each group's mean cost, made equal where groups differ only by overshoot.

    A run under a budget finishes its round, so it overshoots by up to the cost of one round.
    """
    runs = results.finished.reindex(columns=["group", "stopped_by", "rounds"])
    runs = runs.assign(cost=results.finished[cost]).query("cost > 0")
    overshoot = (runs["cost"] / runs["rounds"]).where(runs["stopped_by"] != "rounds").fillna(0)
    costs = runs.groupby("group")["cost"].mean().sort_values()
    slack = overshoot.groupby(runs["group"]).mean() + 0.01 * costs
    level = -math.inf
    for group, spent in list(costs.items()):
        level = level if spent - slack[group] <= level else spent
        costs[group] = level
    return costs


def common_budget(results: Results, x: str = "messages") -> float:
    """The largest budget that every run which spends any has reached; NaN if there is none."""
    return min((float(costs[-1]) for costs, _ in run_curves(results, x).values()), default=math.nan)


@takes_results
def at_budgets(
    results: Results, budgets: ArrayLike | None = None, *, x: str = "messages", metric: str = "hr10"
) -> pd.DataFrame:
    """Each group's quality at common budgets, interpolated linearly along each run.

    Nothing is extrapolated: `n` counts the runs that got as far as the budget. The default
    budgets are 1/8, 1/4, 1/2 and all of what every run on the data set reached.
    """
    tables = []
    for _, groups in results.groups.groupby("dataset", sort=False):
        part = results.of_groups(groups.index)
        own = common_budget(part, x) / np.array([8, 4, 2, 1]) if budgets is None else budgets
        values, unit = interpolated(part, own, x, metric), describe(results, metric).unit
        tables.append(estimate(values, ["group", "budget"], unit=unit).reset_index("budget"))
    return with_group_keys(results, pd.concat(tables))


@takes_results
def paired_differences(
    results: Results,
    metric: str = "hr10",
    *,
    baseline: str | None = None,
    budget: float | None = None,
    x: str = "messages",
) -> pd.DataFrame:
    """Each group minus the baseline variant (by default the first), seed by seed.

    A group meets the baseline on its own data set and at its own swept values; if there is one
    variant, it meets the first group. With a `budget`, curves are compared there, not at their
    ends. `n` counts the seeds that both sides have.
    """
    if baseline is not None and baseline not in results.variants:
        raise unknown("variant", baseline, results.variants)
    if budget is None:
        values = measured(results, metric)
    else:
        values = interpolated(results, [budget], x, metric).dropna(subset="value")
    by_seed = {group: rows.set_index("seed")["value"] for group, rows in values.groupby("group")}
    rows = [
        (group, results.grid.label(results.groups.loc[other]), difference)
        for group, other in _partners(results, list(by_seed), baseline).items()
        for difference in by_seed[group] - by_seed[other]
    ]
    differences = pd.DataFrame(rows, columns=["group", "baseline", "value"])
    unit = difference_unit(describe(results, metric).unit)
    means = estimate(differences, ["group", "baseline"], unit=unit)
    return with_group_keys(results, means.reset_index("baseline"))


def pairwise(values: pd.DataFrame, pairs: Iterable[tuple[int, int]], unit: str) -> pd.DataFrame:
    """For each pair, the estimate of the `first` group's value minus the `second`'s, by seed."""
    wanted = pd.DataFrame(list(pairs), columns=["first", "second"], dtype=int)
    own = values[["group", "seed", "value"]].astype({"group": int})
    both = wanted.merge(own.rename(columns={"group": "first"}), on="first").merge(
        own.rename(columns={"group": "second", "value": "other"}), on=["second", "seed"]
    )
    both["value"] -= both["other"]
    means = estimate(both, ["first", "second"], unit=difference_unit(unit))
    return wanted.join(means, ["first", "second"]).fillna({"n": 0}).astype({"n": int})


def pareto_front(first: ArrayLike, second: ArrayLike) -> NDArray[np.bool_]:
    """Which points no other beats, when less is better in both; negate what should be large."""
    points = np.column_stack([np.asarray(first, float), np.asarray(second, float)])
    beaten = [((points <= point).all(1) & (points < point).any(1)).any() for point in points]
    front: NDArray[np.bool_] = ~np.array(beaten, bool) & ~np.isnan(points).any(1)
    return front


def interpolated(results: Results, budgets: ArrayLike, x: str, metric: str) -> pd.DataFrame:
    """Each run's `value` at each `budget`; missing where the run did not get that far."""
    curves = run_curves(results, x, metric)
    grid = np.unique(np.asarray(budgets, float))
    rows = [
        (group, seed, budget, value)
        for group, seed, run_id in results.finished[["group", "seed", "run_id"]].to_numpy()
        if run_id in curves
        for budget, value in zip(
            grid, np.interp(grid, *curves[run_id], left=np.nan, right=np.nan), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["group", "seed", "budget", "value"])


def _partners(results: Results, having: Sequence[int], baseline: str | None) -> dict[int, int]:
    """The group that each group is compared with."""
    partners: dict[int, int] = {}
    axes, data_keys = results.grid.axes, results.grid.data_keys
    for _, groups in results.groups.loc[having].groupby(data_keys, dropna=False, sort=False):
        if len(results.variants) == 1:
            partners |= dict.fromkeys(groups.index[1:], groups.index[0])
            continue
        is_baseline = groups["variant"] == (baseline or groups["variant"].iloc[0])
        candidates = groups.loc[is_baseline, axes]
        for group, row in groups.loc[~is_baseline, axes].iterrows():
            fits = (candidates.eq(row) | candidates.isna() | row.isna()).all(axis="columns")
            if fits.any():
                partners[group] = fits.idxmax()
    return partners
