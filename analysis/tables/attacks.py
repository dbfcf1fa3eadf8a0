"""Tables of attacks: the best on each question, every score, and the noise that stops them."""

from collections.abc import Iterator

import pandas as pd

from analysis.leakage import (
    NO_MEMORY,
    heaviest_quarter,
    without_memory,
)
from analysis.metrics import ATTRIBUTIONS, RECOVERED, of_kind, parse_name, questions
from analysis.names import quantity, value_name, with_interval
from analysis.results import Results
from analysis.statistics import ceilings, estimate, group_means
from analysis.tables.table import (
    CONTROL,
    NOT_SAFE,
    Columns,
    Table,
    as_text,
    beside,
    by_group,
    row_labels,
    score_cells,
)
from analysis.thresholds import NOISE, defence_thresholds
from analysis.tidy import POPULARITY, partly_scored

_BASELINE = "The baseline, which is popularity for a profile, is scored on the same clients."
_GOALS = {
    "reconstruction": "The least noise at which mean R-precision is within 0.02 of guessing",
    "membership": "The least noise at which mean membership AUC is under 0.6",
}


def best(results: Results) -> Iterator[Table]:
    parts = [
        group_means(results, of_kind(question, kind))
        .assign(metric=parse_name(question).metric)
        .join(ceilings(results, question)[1].rename("most"))
        for question in questions(results)
        for kind in ATTRIBUTIONS
    ]
    if parts := [part for part in parts if len(part)]:
        rows, remarks = pd.concat(parts), list(_remarks(results))
        if rows["most"].notna().any():
            remarks.append(
                "The ceiling is the score on the true profiles, or the most that ε allows."
            )
        columns = _scores(results, rows) | {"Ceiling": rows["most"].map(quantity)}
        yield by_group(results, "The best attacks", columns, *remarks, attacker=True)


def every_score(results: Results) -> Table:
    keys = ["group", "target", "attack", "attribution", "metric", "knows"]
    counts = {"n": "Scored", "n_empty": "Empty", "components": "Guesses"}
    counts["unconverged"] = "Unconverged"
    scores = results.scores[~results.scores["group"].isin(partly_scored(results.scores))]
    numbers = ["control", "popularity", *counts]
    means = scores.astype(dict.fromkeys(numbers, float)).groupby(keys, sort=False)[numbers].mean()
    rows = means.rename(columns=counts).join(estimate(scores, keys, unit="score"))
    rows = rows.reset_index(keys[1:])
    columns = {"Target": rows["target"], **_scores(results, rows), "Knows": rows["knows"]}
    columns |= {name: rows[name].round(2).map(value_name) for name in counts.values()}
    return by_group(
        results,
        "Every attack score",
        columns,
        *_remarks(results),
        "Scored and Empty are a run's mean numbers of observations or victims attacked, and of "
        "observations in which nobody trained. Guesses is the mean number of profiles proposed for "
        "one update, and Unconverged the share of Markov chains that had not mixed.",
        attacker=True,
    )


def heavy_victims(results: Results) -> Table:
    rows = heaviest_quarter(results)
    rows = rows[rows["attack"] != POPULARITY].assign(control=float("nan"))
    columns = {
        "Attack": rows["attack"],
        "R-precision": score_cells(results, rows),
        "Popularity": rows["popularity"].map(quantity),
    }
    return by_group(
        results,
        "The quarter of followed victims with the largest profiles",
        columns,
        "These can leak by name when the mean does not. Popularity is scored on the same victims.",
        attacker=True,
    )


def thresholds(results: Results) -> Iterator[Table]:
    if NOISE not in results.swept:
        return
    for goal, rows in defence_thresholds(results).groupby("goal", sort=False):
        columns = {
            "Attacker": rows["position"],
            "n": rows["n"],
            "Attack": _attack_names(rows),
            "Noise": [_least_noise(row) for _, row in rows.iterrows()],
            "Score": _pairs(rows, "value", "control"),
            "Limit": rows["limit"].map(quantity),
            "Next lower\nnoise (score)": map(
                beside, rows["lower_noise"].map(value_name), rows["lower_value"].map(quantity)
            ),
            "TPR at 1%\nFPR": _pairs(rows, "tpr", "tpr_control"),
            "Heaviest quarter\n(popularity)": _pairs(rows, "heaviest", "heaviest_popularity"),
            "HR@10 lost": map(with_interval, rows["hr10_cost"], rows["hr10_cost_high"]),
        }
        texts = {name: list(column) for name, column in columns.items()}
        frame = row_labels(results, rows.drop(columns="attacker.position", errors="ignore"))
        frame = frame.assign(**{name: own for name, own in texts.items() if any(own)})
        note = (
            f"The attack is the one that stands highest against its limit. {CONTROL} A mean under "
            "the limit can hide clients who are above it. After >, no swept noise was enough, and "
            "the row describes the largest. ! A larger noise fails again. † No such attack "
            "combined rounds, which may need more noise."
        )
        yield Table(
            _GOALS[goal],
            as_text(frame),
            f"{results.inflation} {note}".lstrip(),
            None,
            results.inflation,
        )


def _scores(results: Results, rows: pd.DataFrame) -> Columns:
    return {
        "Attack": _attack_names(rows),
        "Metric": rows["metric"].map(lambda name: results.labels.attack_metric(name).label),
        "Score": score_cells(results, rows).where(rows["n"] > 0, "not scored"),
        "Baseline": rows["popularity"].map(quantity),
    }


def _attack_names(rows: pd.DataFrame) -> pd.Series:
    names = rows["attack"].astype(object)
    return names.mask(rows["attribution"] == "unattributed", names + " (without names)")


def _remarks(results: Results) -> Iterator[str]:
    if len(forgetful := without_memory(results)):
        yield f"{NO_MEMORY} against {results.names(forgetful)}, so far more may leak by name."
    yield from (CONTROL, _BASELINE, NOT_SAFE)
    metrics = set(results.scores["metric"])
    if RECOVERED in metrics:
        yield "The scorer supplies each profile's size, and matches nameless guesses to owners."
    if "dcor_unbiased" in metrics:
        yield "dCor² is a square: take roots before you state a ratio."


def _least_noise(row: pd.Series) -> str:
    if pd.isna(row["noise"]):
        text = f"> {row['largest_noise']:g}"
    else:
        text = f"{row['noise']:g}" + ("" if row["holds"] else " !")
    return text + (" †" if row["single_observation"] else "")


def _pairs(rows: pd.DataFrame, value: str, reference: str) -> Iterator[str]:
    return map(beside, rows[value].map(quantity), rows[reference].map(quantity))
