"""Statistics of attacks: the strongest one, scores along the run, and scores of single victims."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis.errors import ResultsError, unknown
from analysis.loading import takes_results
from analysis.metrics import (
    ATTRIBUTIONS,
    RECOVERED,
    TARGETS,
    ScoreName,
    measured,
    rivals,
    rows_of,
)
from analysis.results import Results
from analysis.statistics import MARGIN, estimate, group_means, with_group_keys
from analysis.tidy import POPULARITY

NO_MEMORY = "The attacks with memory, link and pool, did not both run"
QUALITY_GAP = 0.05
"""Leaks are not comparable between models whose HitRatio@10 differs by more."""


@takes_results
def best_attacks(
    results: Results,
    metric: str = RECOVERED,
    *,
    attribution: str | None = None,
    target: str | None = None,
) -> pd.DataFrame:
    """For each group, the attack with the best mean of a metric, beside its baselines.

    `attribution` ("attributed" is by name, "unattributed" without) and `target` narrow the choice.
    Between targets the lead over popularity decides.
    """
    if attribution not in (None, *ATTRIBUTIONS):
        raise unknown("attribution", attribution, ATTRIBUTIONS)
    if target not in (None, *TARGETS):
        raise unknown("target", target, TARGETS)
    name = ScoreName(target, f"best-{attribution or 'attack'}", metric)
    best = group_means(results, str(name)).join(results.groups["position"])
    first = ["position", "attack"]
    return with_group_keys(results, best[[*first, *best.columns.drop(first)]])


def beats_guessing(means: pd.DataFrame) -> pd.Series:
    """Whether each score is clearly above both its control and popularity."""
    baselines = means[["control", "popularity"]].max(axis="columns").fillna(0)
    return means["mean"] > baselines + MARGIN


def without_memory(results: Results) -> pd.Index:
    """The groups whose updates were attacked, but not by both. Each finds what the other misses."""
    rows = rivals(results)
    link, pool, craft = (
        set(rows.loc[rows["attack"] == name, "group"]) for name in ("link", "pool", "craft")
    )
    is_followed = (rows["target"] == "clients") & (rows["metric"] == RECOVERED)
    attacked = rows.loc[(rows["target"] == "updates") | is_followed, "group"]
    return pd.Index(attacked).difference(list((link & pool) | craft))


def comparable(results: Results) -> list[pd.Index]:
    """The attacked groups, in sets that share their data and their attacker."""
    groups = results.groups[results.groups["position"] != ""]
    sets = groups.groupby([*results.grid.data_keys, "attacker"], dropna=False, sort=False)
    return [own.index for _, own in sets]


def unequal_quality(results: Results) -> bool:
    """Whether groups that face one attacker end further apart than `QUALITY_GAP`."""
    quality = results.finished.groupby("group")["hr10"].mean()
    return any(quality[own].max() - quality[own].min() > QUALITY_GAP for own in comparable(results))


def observed(results: Results, metric: str) -> pd.DataFrame:
    """An attack's scores along each run, with the `hr10` of the model at that time.

    There is a row for each observed update or, if it follows victims, for each checkpoint.
    """
    chosen = measured(results, metric)[["group", "run_id", "target", "attack", "metric"]]
    parts = [
        chosen[chosen["target"] == target].merge(
            results.details(file), on=["run_id", "attack", "metric"]
        )
        for target, file in (("updates", "observations"), ("clients", "progress"))
    ]
    scores = pd.concat([part for part in parts if len(part)] or parts[:1])
    scores = scores.dropna(subset="value").reset_index(drop=True)
    # An update made during a round starts from the model that the round before left.
    rounds = scores["round"].to_numpy(float) - (scores["target"] == "updates").to_numpy()
    quality = np.full(len(scores), np.nan)
    curves = dict(iter(results.distinct_curves.dropna(subset="hr10").groupby("run_id")))
    for run_id, rows in scores.groupby("run_id").indices.items():
        if run_id in curves:
            curve = curves[run_id].sort_values("round")
            quality[rows] = np.interp(rounds[rows], curve["round"], curve["hr10"], np.nan, np.nan)
    return scores.assign(hr10=quality)


@takes_results
def at_equal_quality(
    results: Results, metric: str, levels: ArrayLike | None = None, *, within: float = 0.05
) -> pd.DataFrame:
    """An attack's score on what it saw while HitRatio@10 was `within` this much of each level.

    The default levels are the multiples of 0.1. `hr10` is the mean quality of those moments,
    `observations` their number in a run, and `n` counts the seeds that had any.
    """
    if not within > 0:
        raise ResultsError(f"`within` must be above 0, not {within}.")
    scores = observed(results, metric)
    grid = np.arange(11) / 10 if levels is None else np.unique(np.asarray(levels, float))
    near = scores.merge(pd.DataFrame({"level": grid}), how="cross")
    distance = (near["hr10"] - near["level"]).round(12)
    near = near[(-within <= distance) & (distance < within)]
    # Observations of one run are not independent, so each run counts once.
    by_run = near.groupby(["group", "level", "run_id"]).agg(
        value=("value", "mean"),
        control=("control", "mean"),
        hr10=("hr10", "mean"),
        observations=("value", "size"),
    )
    keys = ["group", "level"]
    table = estimate(by_run.reset_index(), keys, unit="score").join(
        by_run.drop(columns="value").groupby(keys).mean()
    )
    return with_group_keys(results, table.reset_index("level"))


def victim_scores(results: Results, metric: str | None = None) -> pd.DataFrame:
    """The `value` of each followed victim, beside `popularity`: for one attack, or for all."""
    chosen = rows_of(results, metric) if metric else results.measures
    chosen = chosen[(chosen["target"] == "clients") & (chosen["metric"] == RECOVERED)]
    victims = results.details("victims").rename(columns={RECOVERED: "value"}).dropna(subset="value")
    keys = ["run_id", "user"]
    baseline = victims.loc[victims["attack"] == POPULARITY, [*keys, "value"]].drop_duplicates(keys)
    rows = chosen[["group", "run_id", "attack"]].merge(victims, on=["run_id", "attack"])
    return rows.merge(baseline.rename(columns={"value": "popularity"}), "left", keys)


@takes_results
def heaviest_quarter(results: Results) -> pd.DataFrame:
    """Each attack's R-precision on the quarter of a run's victims with the largest profiles.

    The quarter is rounded up, and takes in victims whose size ties with its last. `popularity` is
    scored on the same victims, since large profiles are also easier to guess.
    """
    rows = victim_scores(results)
    sizes = rows.groupby(["group", "run_id", "attack"])["profile_size"]
    heavy = rows[sizes.rank(method="min", ascending=False) <= np.ceil(sizes.transform("size") / 4)]
    by_run = heavy.groupby(["group", "attack", "run_id"], sort=False)[["value", "popularity"]]
    means, keys = by_run.mean().reset_index(), ["group", "attack"]
    table = estimate(means, keys, unit="score").join(means.groupby(keys)["popularity"].mean())
    return with_group_keys(results, table.reset_index("attack"))
