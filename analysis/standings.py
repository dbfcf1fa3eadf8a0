"""How well each group on one data set learns at equal cost."""

import math
from dataclasses import dataclass

import pandas as pd

from analysis.metrics import CRITERION, curve_metrics, has_metric, rows_of
from analysis.remembering import computed_once
from analysis.results import Results
from analysis.statistics import common_budget, estimate, fair_cost, interpolated, run_curves


@dataclass(frozen=True, eq=False)
class Standings:
    """HitRatio@10 at the largest budget that every run which sends anything has reached."""

    cost: str
    budget: float
    """NaN if no run sends anything."""
    values: pd.DataFrame
    """Each run's `value` at the budget, or at its end."""
    means: pd.DataFrame
    """Each group's estimate, and whether it is `coarse`: read before the first evaluation."""
    contenders: list[int]
    """The best group of each variant, or all of a lone variant, with the best first."""
    by_validation: bool
    """Whether validation items chose among a variant's settings. Otherwise test items did."""
    at_end: bool


@computed_once
def standings(results: Results, at_end: bool) -> Standings | None:
    """Groups whose attacker acts are left out: their quality says as much of it as of them."""
    results = results.of_groups(results.groups.index.difference(results.under_attack))
    if not has_metric(results, "hr10"):
        return None
    cost = fair_cost(results)
    budget, curves = common_budget(results, cost), run_curves(results, cost)
    at_end = at_end or not curves

    def judged(metric: str) -> pd.DataFrame:
        if not at_end:
            return interpolated(results, [budget], cost, metric).dropna(subset="value")
        rows = rows_of(results, metric)
        return rows[rows["run_id"].isin(curves)] if curves else rows

    values = judged("hr10")
    means = estimate(values, unit="score")
    first = {run_id: costs[costs > 0][0] for run_id, (costs, _) in curves.items()}
    # The budget is the last point of the cheapest run, so others overshoot it a little.
    is_coarse = results.finished["run_id"].map(first).astype(float) > 1.1 * budget
    means["coarse"] = is_coarse.groupby(results.finished["group"]).any()

    groups = results.groups.loc[means.index.intersection(results.designs.unique())]
    validation = pd.Series(math.nan, groups.index)
    if CRITERION in curve_metrics(results):
        validation = judged(CRITERION).groupby("group")["value"].mean().reindex(groups.index)
    by_validation = bool(validation.notna().all())
    best = _ranked(groups, validation if by_validation else means["mean"])
    if groups["variant"].nunique() > 1:
        best = _ranked(best.drop_duplicates("variant"), means["mean"])
    return Standings(cost, budget, values, means, list(best.index), by_validation, at_end)


def _ranked(groups: pd.DataFrame, merit: pd.Series) -> pd.DataFrame:
    """The seeds that finished flatter a group in which others failed, so it comes last."""
    groups = groups.assign(is_whole=groups["failed"] == 0, merit=merit)
    return groups.sort_values(["is_whole", "merit"], ascending=False, kind="stable")
