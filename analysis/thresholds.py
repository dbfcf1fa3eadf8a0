"""The least swept noise at which the attacks that were run score under a limit."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.errors import ResultsError
from analysis.leakage import best_attacks, heaviest_quarter
from analysis.loading import takes_results
from analysis.metrics import ATTRIBUTIONS, rivals, rows_of
from analysis.results import Results
from analysis.statistics import difference_unit, estimate
from analysis.tidy import POPULARITY

NOISE = "defence.noise"
_COLUMNS = (
    *("position", "goal", "noise", "attack", "value", "limit", "n", "lower_noise", "lower_value"),
    *("holds", "largest_noise", "hr10", "hr10_cost", "hr10_cost_low", "hr10_cost_high"),
    *("attribution", "target", "control", "popularity", "single_observation"),
    *("tpr", "tpr_control", "heaviest", "heaviest_popularity", "failed"),
)


@takes_results
def defence_thresholds(results: Results, *, margin: float = 0.02, auc: float = 0.6) -> pd.DataFrame:
    """The least swept noise at which every attack's mean score is under a limit.

    There is a row for each variant, position, `goal` and `attribution`. The limit of
    "reconstruction" is `margin` above both the attack's control and popularity on its target, and
    that of "membership" is `auc`. `noise` is NaN if no swept value meets it; the other columns then
    describe the largest. A mean under a limit does not show that every client is safe.

    `attack` stands highest against its `limit`, with the score `value`. `lower_noise` is the next
    lower swept value and `lower_value` its score, and `holds` says whether every larger value meets
    the goal too. `single_observation` is true if no such attack combined rounds. `tpr` is the best
    true-positive rate at 1% false positives, `heaviest` the best score on `heaviest_quarter`, and
    `hr10_cost` what is lost against no noise, paired by seed.
    """
    if NOISE not in results.swept:
        raise ResultsError(f"These results do not sweep {NOISE}. Add --vary {NOISE}=0,0.01,0.1.")
    goals = list(_goals(results, margin, auc))
    keys = [key for key in results.grid.keys if key != NOISE]
    groups = results.groups.assign(noise=pd.to_numeric(results.groups[NOISE], errors="coerce"))
    rows = []
    for _, family in groups.dropna(subset="noise").groupby(keys, dropna=False, sort=False):
        for goal in goals:
            steps = family[["noise", "position"]].join(goal, how="inner")
            if len(steps) and steps["limit"].notna().all():
                group, row = _threshold(steps.sort_values("noise"))
                row |= family.iloc[0][keys].to_dict() | _quality_lost(results, family, group)
                rows.append(row | {"failed": family["failed"].sum()})
    return pd.DataFrame(rows, columns=[*keys, *_COLUMNS])


def _goals(results: Results, margin: float, auc: float) -> Iterator[pd.DataFrame]:
    """For each goal, each group's attack that stands highest against its limit."""
    for attribution in ATTRIBUTIONS:
        means = _attack_means(results, "r_precision", attribution)
        limit = means[["control", "popularity"]].max(axis="columns") + margin
        worst = _worst(means.assign(limit=limit.where(means["popularity"].notna())))
        worst = worst.assign(goal="reconstruction", is_met=worst["excess"] <= 0)
        yield worst.join(_heaviest(results)) if attribution == "attributed" else worst
    members = [_attack_means(results, metric) for metric in ("auc", "member_auc")]
    worst = _worst(pd.concat([one for one in members if len(one)] or members).assign(limit=auc))
    # An AUC near chance can hide a few clients who are found for certain, and this shows them.
    rates = best_attacks(results, "tpr_at_1pct_fpr")
    yield worst.assign(goal="membership", is_met=worst["excess"] < 0).join(
        rates[["mean", "control"]].set_axis(["tpr", "tpr_control"], axis="columns")
    )


def _attack_means(results: Results, metric: str, attribution: str | None = None) -> pd.DataFrame:
    attacks = rivals(results, metric, attribution).groupby(
        ["group", "target", "attack", "attribution"], sort=False, as_index=False
    )
    return attacks.agg(
        value=("value", "mean"),
        control=("control", "mean"),
        popularity=("popularity", "mean"),
        n=("value", "size"),
    )


def _worst(means: pd.DataFrame) -> pd.DataFrame:
    """An attack without a limit comes first: while it cannot be judged, nor can its group."""
    means = means.assign(
        excess=(means["value"] - means["limit"]).round(12),
        single_observation=(means["target"] != "clients").groupby(means["group"]).transform("all"),
    )
    ranked = means.sort_values("excess", ascending=False, kind="stable", na_position="first")
    return ranked.drop_duplicates("group").set_index("group")


def _heaviest(results: Results) -> pd.DataFrame:
    rows = heaviest_quarter(results)
    rows = rows[rows["attack"] != POPULARITY].sort_values("mean", ascending=False, kind="stable")
    best = rows.loc[~rows.index.duplicated(), ["mean", "popularity"]]
    return best.set_axis(["heaviest", "heaviest_popularity"], axis="columns")


def _threshold(steps: pd.DataFrame) -> tuple[int, dict[str, Any]]:
    is_met = steps["is_met"].to_numpy(bool)
    index = int(is_met.argmax()) if is_met.any() else len(steps) - 1
    row = steps.iloc[index].to_dict()
    row |= {"holds": bool(is_met[index:].all()), "largest_noise": steps["noise"].iloc[-1]}
    if not is_met.any():
        row["noise"] = math.nan
    elif index:
        lower = steps.iloc[index - 1]
        row |= {"lower_noise": lower["noise"], "lower_value": lower["value"]}
    return steps.index[index], row


def _quality_lost(results: Results, family: pd.DataFrame, group: int) -> dict[str, float]:
    quality = rows_of(results, "hr10")
    noisy = quality[quality["group"] == group]
    quiet = quality[quality["group"] == _without_noise(results, family, group)]
    pairs = noisy.merge(quiet, on="seed", suffixes=("", "_quiet"))
    row = {"hr10": noisy["value"].mean()}
    if len(pairs):
        losses = pairs.assign(value=pairs["value_quiet"] - pairs["value"])
        cost = estimate(losses, unit=difference_unit("score")).iloc[0]
        row |= {
            "hr10_cost": cost["mean"],
            "hr10_cost_low": cost["low"],
            "hr10_cost_high": cost["high"],
        }
    return row


def _without_noise(results: Results, family: pd.DataFrame, group: int) -> int | None:
    """The family's own group at noise 0, or else any group that trains alike without noise."""
    if (family["noise"] == 0).any():
        return int(family["noise"].idxmin())
    wanted = _training_settings(results.group_settings(group))
    for other in results.finished["group"].unique():
        settings = results.group_settings(other)
        if settings and not settings.get(NOISE) and _training_settings(settings) == wanted:
            return int(other)
    return None


def _training_settings(settings: dict[str, Any]) -> dict[str, Any]:
    ignored = ("seed", "attacker", NOISE, "defence.delta")
    return {key: value for key, value in settings.items() if not key.startswith(ignored)}
