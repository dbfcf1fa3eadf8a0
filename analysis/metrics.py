"""Look a metric up by name in the tidy table, `Results.measures`.

A name is a column of runs.csv, ATTACK.METRIC, or TARGET:ATTACK.METRIC. In place of an attack,
`best-attack` is the best one against each group, `best-attributed` the best by name, and
`best-unattributed` the best without names.
"""

import re
from typing import NamedTuple

import pandas as pd

from analysis.errors import ResultsError, unknown
from analysis.format import Metric
from analysis.names import listed, quantity
from analysis.remembering import computed_once
from analysis.results import COSTS, Results
from analysis.tidy import POPULARITY

TARGETS = ("updates", "sketches", "clients")
ATTRIBUTIONS = {"attributed": "by name", "unattributed": "without names"}
CRITERION = "val_hr10"
"""What settings and rounds are chosen by."""
RECOVERED = "r_precision"
"""The share of a profile that an attack recovers."""
LEAK = f"best-attack.{RECOVERED}"
_BEST = {"best-attack": None, **{f"best-{kind}": kind for kind in ATTRIBUTIONS}}
_ATTACK = ["group", "target", "attack"]


class ScoreName(NamedTuple):
    target: str | None
    attack: str
    metric: str

    def __str__(self) -> str:
        return (f"{self.target}:" if self.target else "") + f"{self.attack}.{self.metric}"


def parse_name(name: str) -> ScoreName:
    attack, _, metric = name.rpartition(".")
    target, _, rest = attack.partition(":")
    is_targeted = target in TARGETS and rest
    return ScoreName(target, rest, metric) if is_targeted else ScoreName(None, attack, metric)


def of_kind(name: str, attribution: str) -> str:
    """The name of the best attack by name, or without names, on the same question."""
    return str(parse_name(name)._replace(attack=f"best-{attribution}"))


@computed_once
def rows_of(results: Results, name: str) -> pd.DataFrame:
    """The rows of the tidy table that a name stands for; none if nothing has it."""
    rows = results.measures
    if name in results.runs:
        return rows[(rows["attack"] == "") & (rows["metric"] == name)]
    target, attack, metric = parse_name(name)
    if attack in _BEST:
        return _best(rivals(results, metric, _BEST[attack], target))
    rows = rows[(rows["attack"] == attack) & (rows["metric"] == metric)]
    if target:
        return rows[rows["target"] == target]
    # Popularity is scored on updates and on followed victims, and its plain name means the first.
    return rows[rows["target"] != "clients"] if rows["target"].nunique() > 1 else rows


def measured(results: Results, name: str) -> pd.DataFrame:
    """As `rows_of`, for a name that the user gave."""
    rows = rows_of(results, name)
    if len(rows):
        return rows
    reasons = results.groups["no_epsilon_reason"].dropna().unique()
    if name in ("dp_epsilon", "attacker_epsilon", "server_epsilon") and len(reasons):
        raise ResultsError(f"No run has {name}: {listed(one.rstrip('.') for one in reasons)}.")
    raise unknown(
        "metric", name, run_metrics(results) + attack_metrics(results) + questions(results)
    )


def has_metric(results: Results, name: str) -> bool:
    return not rows_of(results, name).empty


def rivals(
    results: Results,
    metric: str | None = None,
    attribution: str | None = None,
    target: str | None = None,
) -> pd.DataFrame:
    """The rows of every attack but the baseline."""
    rows = results.measures
    rows = rows[~rows["attack"].isin(["", POPULARITY])]
    for column, wanted in {"metric": metric, "attribution": attribution, "target": target}.items():
        if wanted:
            rows = rows[rows[column] == wanted]
    if not target and f"clients:{metric}" in results.labels.attack_metrics:
        rows = rows[rows["target"] != "clients"]  # there it answers another question
    return rows


def _best(rows: pd.DataFrame) -> pd.DataFrame:
    """For each group, the rows of the attack with the best mean over seeds.

    Choosing for each seed apart would credit the attacker with luck that it cannot have. Targets
    are scored on different clients, so between them the lead over their own popularity decides.
    """
    means = rows.groupby(_ATTACK, sort=False)[["value", "popularity"]].mean().reset_index()
    best = means.sort_values("value", ascending=False, kind="stable")
    best = best.drop_duplicates(["group", "target"])
    has_baselines = best["popularity"].notna().groupby(best["group"]).transform("all")
    best = best.assign(lead=best["value"] - best["popularity"].where(has_baselines, 0))
    best = best.sort_values("lead", ascending=False, kind="stable").drop_duplicates("group")
    return rows.merge(best[_ATTACK], on=_ATTACK)


def run_metrics(results: Results) -> list[str]:
    rows = results.measures
    return list(rows.loc[rows["attack"] == "", "metric"].unique())


def attack_metrics(results: Results) -> list[str]:
    """The name of each attack's each metric that has a score."""
    rows = results.measures[["target", "attack", "metric"]].drop_duplicates()
    return [
        f"clients:{attack}.{metric}"
        if (target, attack) == ("clients", POPULARITY)
        else f"{attack}.{metric}"
        for target, attack, metric in rows.to_numpy()
        if attack
    ]


def questions(results: Results, target: str | None = None) -> list[str]:
    """The name of the best attack on each privacy question, with reconstruction first.

    An attack answers the question of its leading metric, or else of its first. One metric on two
    targets is two questions, except that recovering a profile is always one.
    """
    asked: dict[ScoreName, bool] = {}
    rows = rivals(results, target=target)
    for (own, _), metrics in rows.groupby(["target", "attack"], sort=False)["metric"]:
        labels = {metric: results.labels.attack_metric(metric, own) for metric in metrics.unique()}
        leading = [metric for metric, label in labels.items() if label.leading]
        for metric in leading or list(labels)[:1]:
            name = ScoreName(target if metric == RECOVERED else own, "best-attack", metric)
            asked[name] = labels[metric].goal == "reconstruction"
    order = sorted(asked, key=lambda name: (name.metric != RECOVERED, not asked[name]))
    return [str(name) for name in order]


def curve_metrics(results: Results) -> list[str]:
    """The columns of the learning curves that are not costs."""
    costs = ("run_id", *map(curve_column, COSTS))
    return [name for name in results.distinct_curves if name not in costs]


def curve_column(metric: str) -> str:
    """The column of curves.csv that follows a column of runs.csv along the run."""
    return "round" if metric == "rounds" else metric


def describe(results: Results, name: str) -> Metric:
    """The label, unit and topic of any metric."""
    target, attack, metric = parse_name(name)
    if not attack or name in results.runs:
        return results.labels.metric(name)
    if attack in _BEST:
        kind, goal = _BEST[attack], results.labels.attack_metric(metric, target).goal
        attack = "Best attack" if goal in ("reconstruction", metric) else f"Best {goal} attack"
        attack += f" {ATTRIBUTIONS[kind]}" if kind else ""
    is_nameless = rows_of(results, name)["attribution"] == "unattributed"
    if is_nameless.any() and not _BEST.get(parse_name(name).attack):
        attack += " (without names)" if is_nameless.all() else " (partly without names)"
    label = f"{attack}: {results.labels.attack_metric(metric).label}"
    return Metric(label, "score", "lower", "leak")


def negatives_name(results: Results) -> str:
    """What HitRatio@10 ranks a held-out item against, as its label says: "99 negatives"."""
    said = re.search(r"\d+ negatives", results.labels.metric("hr10").label)
    return said[0] if said else "sampled negatives"


def budget_name(results: Results, cost: str, budget: float) -> str:
    """As "20,000 messages" or "4.31 GB"."""
    unit = describe(results, cost).unit
    if unit == "count":
        return f"{quantity(budget, unit)} {cost}"
    return quantity(budget, unit) + (" a client" if cost == "client_bytes_max" else "")


def check_cost(x: str) -> None:
    if x not in COSTS:
        raise unknown("cost", x, COSTS)


def check_swept(results: Results, key: str) -> None:
    if key not in results.swept:
        raise unknown("swept key", key, results.swept)
