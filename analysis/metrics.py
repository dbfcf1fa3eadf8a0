"""Look a metric up by name: a column of runs.csv, or ATTACK.METRIC."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.errors import unknown
from analysis.names import ATTACK_METRICS, COSTS, METRICS
from analysis.results import Results

# One measure of each kind of leak; figures with room for few panels show these.
HEADLINES = ("pca.r_precision", "unmix.r_precision", "membership.auc", "dcor.dcor_unbiased")
_LEADING = (".r_precision", ".auc", ".dcor_unbiased", ".cosine")
BASELINES = {"hr10": "popularity_hr10", "hr10_full": "popularity_hr10_full"}
CONTROLS = {"blame_accuracy": "blame_control", "sketch_recall10": "sketch_recall10_chance"}


def run_metrics(results: Results) -> list[str]:
    numbers = results.finished.select_dtypes("number").dropna(axis="columns", how="all")
    return [name for name in numbers if name not in ("seed", "group", *results.swept)]


def attack_metrics(results: Results, target: str | None = None) -> list[str]:
    """The ATTACK.METRIC names that have a score, against "updates", "sketches" or both."""
    scores = results.attacks.dropna(subset="value")
    if target:
        scores = scores[scores["target"] == target]
    return list(dict.fromkeys(map("{}.{}".format, scores["attack"], scores["metric"])))


def headline_attacks(results: Results) -> list[str]:
    """A few attack metrics that tell the story of the updates' leak."""
    names = attack_metrics(results, "updates")
    chosen = [name for name in HEADLINES if name in names]
    if "membership.auc" in chosen:
        # A weaker membership attack would pass for a safer protocol.
        scores = results.attacks[results.attacks["metric"] == "auc"].dropna(subset="value")
        strongest = scores.groupby("attack", sort=False)["value"].mean().idxmax()
        chosen[chosen.index("membership.auc")] = f"{strongest}.auc"
    others = [name for name in leading_metrics(names) if not name.startswith("popularity.")]
    return chosen or others[: len(HEADLINES)]


def leading_metrics(names: Sequence[str]) -> list[str]:
    """One metric for each attack."""
    leading: dict[str, str] = {}
    for name in names:
        attack = name.rpartition(".")[0]
        if attack not in leading or name.endswith(_LEADING):
            leading[attack] = name
    return list(leading.values())


def measured(results: Results, metric: str) -> pd.DataFrame:
    """Each finished run's `value` of a metric, and its `control` where it has one."""
    runs = results.finished
    if metric in run_metrics(results):
        control = runs[CONTROLS[metric]] if metric in CONTROLS else np.nan
        values = runs[["group", "run_id", "seed"]].assign(value=runs[metric], control=control)
    elif metric in attack_metrics(results):
        scores = of_attack(results.attacks, metric)[["run_id", "value", "control"]]
        values = runs[["group", "run_id", "seed"]].merge(scores, on="run_id")
    else:
        raise unknown("metric", metric, run_metrics(results) + attack_metrics(results))
    return values.dropna(subset="value")


def of_attack(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    attack, _, name = metric.rpartition(".")
    return scores[(scores["attack"] == attack) & (scores["metric"] == name)]


def attack_name(results: Results, attack: str) -> str:
    """An attack's name, which says so if the scorer matched its guesses to the members."""
    marks = results.attacks.loc[results.attacks["attack"] == attack, "attribution"]
    return f"{attack} (unattributed)" if (marks == "unattributed").any() else attack


def metric_name(results: Results, metric: str) -> str:
    attack, _, name = metric.rpartition(".")
    if not attack:
        return METRICS.get(metric, metric)
    return f"{attack_name(results, attack)}: {ATTACK_METRICS.get(name, name)}"


def check_cost(x: str) -> None:
    if x not in COSTS:
        raise unknown("cost", x, COSTS)


def check_swept(results: Results, key: str) -> None:
    if key not in results.swept:
        raise unknown("swept key", key, results.swept)
