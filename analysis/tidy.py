"""The one table from which every statistic, table and figure takes its final scores."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.format import Labels

POPULARITY = "popularity"
"""The attack that ignores what it sees, and is the baseline of the others."""
_RUN = ["group", "run_id", "seed"]
_TEXTS = ["target", "attack", "metric", "attribution", "knows"]
_NUMBERS = ["value", "control", "popularity"]


def attack_scores(runs: pd.DataFrame, attacks: pd.DataFrame) -> pd.DataFrame:
    """An attack that is without names in one seed is so in its whole group."""
    scores = runs[_RUN].merge(attacks, on="run_id")
    keys = ["run_id", "target", "metric"]
    baseline = attacks.loc[attacks["attack"] == POPULARITY, [*keys, "value"]]
    scores = scores.merge(baseline.rename(columns={"value": "popularity"}), "left", keys)
    if "baseline" in scores:  # a question may bring a baseline of its own
        scores["popularity"] = pd.to_numeric(scores["baseline"]).fillna(scores["popularity"])
    same = [scores[key] for key in ("group", "target", "attack", "metric")]
    is_nameless = (scores["attribution"] == "unattributed").groupby(same).transform("any")
    return scores.assign(attribution=np.where(is_nameless, "unattributed", "attributed"))


def tidy_table(runs: pd.DataFrame, scores: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """A row for each number in runs.csv, whose `attack` is empty, and for each attack's score."""
    numbers = runs.select_dtypes("number").drop(columns=_RUN, errors="ignore")
    about = [labels.metric(name) for name in numbers]

    def stacked(names: list[str | None]) -> NDArray[np.float64]:
        columns: NDArray[np.float64] = numbers.reindex(columns=names).to_numpy(
            float, na_value=np.nan
        )
        return columns.ravel("F")

    own = runs[_RUN].iloc[np.tile(np.arange(len(runs)), len(about))]
    own = own.assign(
        metric=np.repeat(numbers.columns, len(runs)),
        value=stacked(list(numbers)),
        control=stacked([one.control for one in about]),
        popularity=stacked([one.baseline for one in about]),
    )
    tables = [
        table.reindex(columns=[*_RUN, *_TEXTS, *_NUMBERS], fill_value="")
        .astype(dict.fromkeys(_NUMBERS, float))
        .dropna(subset="value")
        for table in (own, scores)
    ]
    table = pd.concat([one for one in tables if len(one)] or tables[-1:], ignore_index=True)
    leaks = [name for name, label in labels.metrics.items() if label.topic == "leak"]
    is_leak = (table["attack"] != "") | table["metric"].isin(leaks)
    return table[~(is_leak & table["group"].isin(partly_scored(scores)))]


def partly_scored(scores: pd.DataFrame) -> list[int]:
    """The groups of format 2 in which some updates had unknown members, and were not scored.

    Those may leak everything, so the scores of the rest would flatter the group, and are left out.
    """
    return list(scores.loc[scores["n_unknown"] > 0, "group"].unique())
