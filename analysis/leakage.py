"""Statistics of attacks: the strongest one, scores along the run, and how much noise is enough."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import ResultsError, unknown
from analysis.metrics import attack_metrics, measured, of_attack, run_metrics
from analysis.results import Results
from analysis.statistics import ESTIMATE, estimate, identified

NOISE = "defence.noise"
# A defence is judged by the best attack of each kind, and a kind is known by its metric.
JUDGES = {"reconstruction": "r_precision", "membership": "auc"}


def best_attacks(results: Results, metric: str = "r_precision") -> pd.DataFrame:
    """For each group, the attack with the best mean of a metric over seeds, beside `popularity`.

    Choosing for each seed apart would credit the attacker with luck that it cannot have.
    """
    scores = results.finished[["group", "run_id"]].merge(results.attacks, on="run_id")
    scores = scores[scores["metric"] == metric].dropna(subset="value")
    is_baseline = scores["attack"] == "popularity"
    means = estimate(scores[~is_baseline], ["group", "attack"])
    means["control"] = scores[~is_baseline].groupby(["group", "attack"])["control"].mean()
    ranked = means.reset_index().sort_values("mean", ascending=False, kind="stable")
    best = ranked.drop_duplicates("group").set_index("group")
    best.insert(0, "position", results.groups["position"].reindex(best.index))
    best["popularity"] = scores[is_baseline].groupby("group")["value"].mean().reindex(best.index)
    return identified(results, best)


def compares_defences(results: Results) -> bool:
    """Whether attacks were run against several defences, or several strengths of one."""
    attacked = results.groups[results.groups["position"] != ""]
    swept = any(attacked[key].nunique() > 1 for key in strength_keys(results))
    if not swept and attacked["defence"].nunique() < 2:
        return False
    return any(len(best_attacks(results, metric)) for metric in JUDGES.values())


def strength_keys(results: Results) -> list[str]:
    """The swept keys that set how strong a defence is."""
    return [key for key in results.swept if key.startswith(("defence.", "protocol.secure_group"))]


def observed(results: Results, metric: str) -> pd.DataFrame:
    """An attack's score on each observation, with the `hr10` of the model that was observed."""
    if metric not in attack_metrics(results):
        raise unknown("attack metric", metric, attack_metrics(results))
    scores = of_attack(results.details("observations"), metric).dropna(subset="value")
    scores = scores.reset_index(drop=True)
    quality = np.full(len(scores), np.nan)
    curves = dict(iter(results.curves.dropna(subset="hr10").groupby("run_id")))
    for run_id, rows in scores.groupby("run_id").indices.items():
        if run_id in curves:
            curve = curves[run_id].sort_values("round")
            # An update made during a round starts from the model that the round before left.
            before = scores["round"].to_numpy(float)[rows] - 1
            quality[rows] = np.interp(before, curve["round"], curve["hr10"], np.nan, np.nan)
    return results.finished[["group", "run_id"]].merge(scores.assign(hr10=quality), on="run_id")


def defence_thresholds(results: Results, *, margin: float = 0.02, auc: float = 0.6) -> pd.DataFrame:
    """The least swept noise that stops each kind of attack, for each variant and position.

    `goal` is "reconstruction" (the best attack at most `margin` above popularity) or "membership"
    (the best AUC under `auc`). `noise` is NaN if no swept value meets it; the other columns then
    describe the largest. `lower_noise` and `lower_value` are the next lower value's, and `holds`
    says whether every larger one meets it too. `hr10_cost` is HitRatio@10 lost to the noise.
    """
    if NOISE not in results.swept:
        raise ResultsError(f"These results do not sweep {NOISE}. Add --vary {NOISE}=0,0.01,0.1.")
    best = best_attacks(results)
    goals = {
        "reconstruction": best.assign(limit=best["popularity"] + margin),
        "membership": best_attacks(results, "auc").assign(limit=auc),
    }

    keys = [key for key in results.grid.keys if key != NOISE]
    groups = results.groups.assign(noise=pd.to_numeric(results.groups[NOISE], errors="coerce"))
    rows = []
    for _, family in groups.dropna(subset="noise").groupby(keys, dropna=False, sort=False):
        for goal, scores in goals.items():
            steps = family[["noise", "position"]].join(scores[["attack", "limit", *ESTIMATE]])
            steps = steps.dropna(subset=["mean", "limit"]).sort_values("noise")
            if len(steps):
                row = family.iloc[0][keys].to_dict() | _threshold(results, family, steps, goal)
                rows.append(row | {"failed": family["failed"].sum()})
    columns = ["position", "goal", "noise", "attack", "value", "limit", "n", "lower_noise"]
    columns += ["lower_value", "holds", "largest_noise", "hr10", "hr10_cost", "hr10_cost_low"]
    return pd.DataFrame(rows, columns=[*keys, *columns, "hr10_cost_high", "failed"])


def _threshold(
    results: Results, family: pd.DataFrame, steps: pd.DataFrame, goal: str
) -> dict[str, Any]:
    excess = (steps["mean"] - steps["limit"]).round(12).to_numpy()
    stopped = excess <= 0 if goal == "reconstruction" else excess < 0
    index = int(stopped.argmax()) if stopped.any() else len(steps) - 1
    step, group = steps.iloc[index], steps.index[index]
    row = {
        "position": step["position"],
        "goal": goal,
        "noise": step["noise"] if stopped.any() else math.nan,
        "attack": step["attack"],
        "value": step["mean"],
        "limit": step["limit"],
        "n": int(step["n"]),
        "holds": bool(stopped[index:].all()),
        "largest_noise": steps["noise"].iloc[-1],
    }
    if stopped.any() and index:
        lower = steps.iloc[index - 1]
        row |= {"lower_noise": lower["noise"], "lower_value": lower["mean"]}
    if "hr10" in run_metrics(results):
        quality = measured(results, "hr10")
        noisy = quality[quality["group"] == group]
        quiet = quality[quality["group"] == _without_noise(results, family, group)]
        pairs = noisy.merge(quiet, on="seed", suffixes=("", "_quiet"))
        row["hr10"] = noisy["value"].mean()
        if len(pairs):
            cost = estimate(pairs.assign(value=pairs["value_quiet"] - pairs["value"])).iloc[0]
            row["hr10_cost"] = cost["mean"]
            row |= {"hr10_cost_low": cost["low"], "hr10_cost_high": cost["high"]}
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
