"""What each design has spent, and leaked, at the round in which it reaches a target quality."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from analysis.errors import ResultsError
from analysis.loading import takes_results
from analysis.metrics import (
    CRITERION,
    RECOVERED,
    check_cost,
    curve_column,
    describe,
    has_metric,
    rivals,
    rows_of,
)
from analysis.remembering import computed_once
from analysis.results import Results
from analysis.statistics import (
    MARGIN,
    beats_popularity,
    estimate,
    pairwise,
    run_curves,
    with_group_keys,
)

COMPARED = ("messages", "bytes", "time")
LEAKED = "recovered"


@dataclass(frozen=True, eq=False)
class EqualQuality:
    """For the designs on one data set that send messages."""

    results: Results
    target: float
    score: str
    """What must reach the target: the validation score, or without one the test score."""
    points: pd.DataFrame
    """For each run that gets there, its curve at that round, and what has been `recovered`."""

    def unit(self, column: str) -> str:
        return "score" if column == LEAKED else describe(self.results, column).unit

    def means(self, column: str) -> pd.DataFrame:
        return estimate(self.points.dropna(subset=column), column=column, unit=self.unit(column))

    @cached_property
    def leaks(self) -> pd.DataFrame:
        """The estimate of what is recovered, beside the mean `control` and `popularity`."""
        return self.means(LEAKED).join(
            self.points.groupby("group")[["control", "popularity"]].mean()
        )

    def differences(self, column: str, pairs: list[tuple[int, int]]) -> pd.DataFrame:
        values = self.points.assign(value=self.points[column])
        return pairwise(values, pairs, self.unit(column)).set_index("first")

    @cached_property
    def reached(self) -> pd.Series:
        """How many of each group's seeds get there."""
        return self.points["group"].value_counts().reindex(self.results.groups.index, fill_value=0)

    @cached_property
    def ranking(self) -> list[int]:
        """The groups whose every seed gets there, by their bytes. The others' means flatter."""
        groups = self.results.groups
        is_whole = (self.reached == groups["finished"]) & (groups["failed"] == 0)
        return [one for one in self.means("bytes")["mean"].sort_values().index if is_whole[one]]

    @property
    def caution(self) -> str:
        popularity = _final_scores(self.results, self.score)["popularity"].mean()
        if not self.target < popularity + MARGIN:
            return ""
        return f"The target does not clearly beat popularity, which gets {popularity:.3f}."


@computed_once
def equal_quality(results: Results, target: float | None) -> list[EqualQuality]:
    """One for each data set that has a target, without runs that are under attack or inflated."""
    check_target(target)
    found: list[EqualQuality] = []
    if not has_metric(results, "hr10"):
        return found
    runs = results.finished
    senders = runs.loc[runs["run_id"].isin(run_curves(results, "messages")), "group"]
    groups = results.groups.loc[pd.Index(senders).difference(results.under_attack)]
    if groups["inflated_by"].isna().any():
        groups = groups[groups["inflated_by"].isna()]
    for _, own in groups.groupby(results.grid.data_keys, dropna=False, sort=False):
        part = results.of_groups(own.index)
        validated = part.distinct_curves.reindex(columns=["run_id", CRITERION]).dropna()
        score = CRITERION if part.finished["run_id"].isin(validated["run_id"]).all() else "hr10"
        if math.isnan(goal := target or default_target(part, score)):
            continue
        points = _with_leaks(part, first_reaching(part, score, goal))
        found.append(EqualQuality(part, goal, score, points))
    return found


def first_reaching(results: Results, score: str, target: float) -> pd.DataFrame:
    """For each group's runs that get there, the curve at the first round with at least that score.

    If that round may lie between two evaluations, the point is `interpolated`. It is `coarse` if
    the earlier of them was before training.
    """
    runs, rows = results.finished[["group", "seed", "run_id"]], []
    curves = results.distinct_curves.dropna(subset=score).sort_values("round", kind="stable")
    for run_id, curve in curves.groupby("run_id"):
        numbers = curve.select_dtypes("number").astype(float)
        if not (good := np.flatnonzero(numbers[score].round(12) >= target)).size:
            continue
        step = numbers.iloc[max(good[0] - 1, 0) : good[0] + 1]
        first, last = step["round"].iloc[[0, -1]]
        round_ = math.ceil(np.interp(target, step[score], step["round"]) - 1e-9)
        point = {name: np.interp(round_, step["round"], step[name]) for name in step}
        point |= step.iloc[-1].to_dict() if round_ == last else {}
        is_between = last - first > 1
        flags = {"interpolated": is_between, "coarse": is_between and first == 0}
        rows.append({"run_id": run_id, **point, **flags})
    columns = ["run_id", *curves.select_dtypes("number"), "interpolated", "coarse"]
    return runs.merge(pd.DataFrame(rows, columns=columns).astype({"run_id": runs["run_id"].dtype}))


def default_target(results: Results, score: str = "hr10") -> float:
    """Halfway from popularity to the best final HitRatio@10, or NaN unless that clearly beats it.

    It is rounded down to 0.01, and is at least `MARGIN` above popularity.
    """
    rows = _final_scores(results, score)
    means = rows.groupby("group")[["value", "popularity"]].mean()
    best = means["value"].idxmax()
    if not beats_popularity(results, best, rows):
        return math.nan
    halfway, least = means.loc[best].mean(skipna=False), means.loc[best, "popularity"] + MARGIN
    return float(np.maximum(np.floor(100 * halfway + 1e-9), np.ceil(100 * least)) / 100)


def _final_scores(results: Results, score: str) -> pd.DataFrame:
    """Where a folder has popularity only on test items, that stands in."""
    rows = rows_of(results, score)
    on_test = rows_of(results, "hr10").groupby("run_id")["popularity"].first()
    return rows.assign(popularity=rows["popularity"].fillna(rows["run_id"].map(on_test)))


def check_target(target: float | None) -> None:
    if target is not None and not 0 < target <= 1:
        raise ResultsError(f"The target is a HitRatio@10, above 0 and at most 1, not {target}.")


@takes_results
def cost_to_reach(
    results: Results, target: float | None = None, *, x: str = "messages"
) -> pd.DataFrame:
    """What each group had spent when its HitRatio@10 reached the target: `reached` of `n` did.

    That is at the first round that gets there, on validation items if there are any. The
    mean and interval are over the seeds that did, so they flatter a group in which some did not.
    The default target is halfway from popularity to the best final result on each data set. Where
    nothing clearly beats popularity there is no target, and no row.
    """
    check_cost(x)
    if curve_column(x) not in results.distinct_curves:
        raise ResultsError(f"These results have {x} only at the end of each run, not along it.")
    columns = ["target", "reached", "n", "mean", "low", "high"]
    tables = [
        one.means(curve_column(x))
        .reindex(one.reached.index)
        .assign(target=one.target, reached=one.reached, n=one.results.groups["finished"])[columns]
        for one in equal_quality(results, target)
    ]
    return with_group_keys(results, pd.concat(tables or [pd.DataFrame(columns=columns)]))


def _with_leaks(results: Results, points: pd.DataFrame) -> pd.DataFrame:
    """Adds the scores of each group's best attack with memory, and its baselines."""
    followed = rivals(results, RECOVERED, target="clients")
    by_attack = []
    for attack, rows in followed.groupby("attack"):
        checkpoints = rows[["run_id", "attack", "metric"]].merge(results.details("progress"))
        popularity = points["run_id"].map(rows.groupby("run_id")["popularity"].first())
        leaks = {
            name: _between_checkpoints(checkpoints, column, points.assign(popularity=popularity))
            for name, column in ((LEAKED, "value"), ("control", "control"))
        }
        by_attack.append(points.assign(attack=attack, popularity=popularity, **leaks))
    if not by_attack:
        return points.assign(**dict.fromkeys([LEAKED, "control", "popularity"], math.nan))
    rows = pd.concat(by_attack, ignore_index=True)
    rows["mean"] = rows.groupby(["group", "attack"])[LEAKED].transform("mean")
    best = rows.sort_values("mean", ascending=False, kind="stable")
    return best.drop_duplicates(["group", "run_id"]).drop(columns="mean").sort_index()


def _between_checkpoints(checkpoints: pd.DataFrame, column: str, points: pd.DataFrame) -> pd.Series:
    """The most so far, interpolated. Before the first round, an attacker has only popularity."""
    values = pd.Series(math.nan, points.index)
    for run_id, own in checkpoints.dropna(subset=column).sort_values("round").groupby("run_id"):
        at = points[points["run_id"] == run_id]
        for row, round_, start in zip(at.index, at["round"], at["popularity"], strict=True):
            values[row] = np.interp(round_, [0, *own["round"]], [start, *own[column].cummax()])
    return values
