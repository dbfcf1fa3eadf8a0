"""Tables of attacks on updates, exposure, defences and guarantees."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from analysis.leakage import NOISE, best_attacks, compares_defences, defence_thresholds
from analysis.metrics import HEADLINES, attack_metrics, attack_name, leading_metrics, metric_name
from analysis.names import ATTACK_METRICS, guarantee, quantity, value_name, with_interval
from analysis.results import Results
from analysis.statistics import estimate, group_means
from analysis.tables.table import (
    Table,
    as_text,
    by_group,
    cells,
    fitted,
    identity,
    mean_cells,
    seed_counts,
    with_intervals,
)

CONTROL = "In brackets, the control: the same score against clients who did not contribute."
UNATTRIBUTED = "Unattributed: profiles are recovered, but not whose they are."


def score_cells(results: Results, metric: str) -> pd.Series:
    """Scores with their controls, and with their n where some seeds observed nothing."""
    means = group_means(results, metric)
    texts = cells(means)
    for group, row in means.iterrows():
        if pd.notna(row["control"]):
            texts[group] += f" ({quantity(row['control'])})"
        if row["n"] < results.groups.loc[group, "finished"]:
            texts[group] += f" n={row['n']:.0f}"
    return texts


def attack_tables(results: Results, target: str, note: str) -> Iterator[Table]:
    """A column for each attack, and tables for each position."""
    scores = results.attacks[results.attacks["target"] == target]
    for position, rows in scores.groupby("position", sort=False):
        runs = results.finished[results.finished["run_id"].isin(rows["run_id"])]
        part = results.of_groups(runs["group"])
        metrics = leading_metrics(attack_metrics(part, target))
        hidden = _outdone(part, metrics) if target == "updates" and len(metrics) > 6 else []
        columns = {
            _header(metric_name(part, metric)): score_cells(part, metric)
            for metric in metrics
            if metric not in hidden
        }
        scored = runs.loc[runs["run_id"].isin(rows.dropna(subset="value")["run_id"]), "group"]
        blind = pd.Series("nothing seen", runs.loc[~runs["group"].isin(scored), "group"].unique())
        if len(blind):
            name = next(iter(columns), "Score")
            columns[name] = pd.concat([columns[name], blind]) if name in columns else blind
        frames = list(fitted(results, columns))
        unattributed = (rows["attribution"] == "unattributed").any()
        full_note = with_intervals(results, f"{note} {UNATTRIBUTED}" if unattributed else note)
        if hidden:
            names = ", ".join(metric.rpartition(".")[0] for metric in hidden)
            full_note += f" Not shown, as they beat these by 0.02 at most: {names}."
        for number, frame in enumerate(frames, start=1):
            title = f"Attacks on {target}, attacker: {position}"
            title += f" ({number} of {len(frames)})" if len(frames) > 1 else ""
            yield Table(title, frame, full_note if number == len(frames) else "")


def _header(name: str) -> str:
    """An attack above its metric, about as narrow as a score with its control."""
    parts = name.rsplit(": ", 1)
    return "\n".join(
        textwrap.fill(part, 15, break_long_words=False, break_on_hyphens=False) for part in parts
    )


def _outdone(results: Results, metrics: list[str]) -> list[str]:
    """The reconstruction attacks that add nothing to the main ones in any group."""
    main = [name for name in metrics if name in (*HEADLINES[:2], "popularity.r_precision")]
    others = [name for name in metrics if name.endswith(".r_precision") and name not in main]
    if not main:
        return []
    means = pd.DataFrame({name: group_means(results, name)["mean"] for name in main + others})
    best = means[main].max(axis="columns").fillna(0)
    return [name for name in others if not (means[name] > best + 0.02).any()]


def attacks(results: Results) -> Iterator[Table]:
    return attack_tables(results, "updates", f"Higher leaks more. {CONTROL}")


def all_scores(results: Results) -> Table:
    scores = results.finished[["group", "run_id"]].merge(results.attacks, on="run_id")
    keys = ["group", "position", "target", "attack", "metric"]
    extras = ["control", "n", "n_empty", "components", "unconverged"]
    means = scores.astype(dict.fromkeys(extras, float)).groupby(keys, sort=False)[extras].mean()
    rows = means.join(estimate(scores, keys).rename(columns={"n": "seeds"})).reset_index()
    rows = rows.sort_values("group", kind="stable", ignore_index=True)
    names = {attack: attack_name(results, attack) for attack in rows["attack"].unique()}
    frame = identity(results, results.groups.loc[rows["group"]].reset_index()).assign(
        Attacker=rows["position"],
        Attack=rows["attack"].map(names),
        Metric=rows["metric"].map(lambda metric: ATTACK_METRICS.get(metric, metric)),
        n=rows["seeds"],
        Score=cells(rows),
        Control=rows["control"].map(quantity),
    )
    counts = {
        "n": "Scored",
        "n_empty": "Empty",
        "components": "Guesses",
        "unconverged": "Unconverged",
    }
    for column, name in counts.items():
        if rows[column].notna().any():
            frame[name] = rows[column].round(2).map(value_name)
    return Table(
        "Every attack score",
        as_text(frame),
        "Scored and Empty are a run's mean numbers of observations attacked and of those in "
        "which nobody trained. Guesses is the mean number of profiles that an unattributed "
        "attack proposed, and Unconverged the share of Markov chains that had not mixed.",
    )


def defences(results: Results) -> Table:
    columns = {}
    if compares_defences(results):
        best = best_attacks(results)
        attacked = results.groups.loc[results.groups["position"] != "", "position"]
        columns = {
            "Attacker": attacked,
            "Best attack": best["attack"].map(lambda name: _starred(results, name)),
            "R-precision": cells(best),
            "Popularity": best["popularity"].dropna().map(quantity),
        }
        columns["Membership\nAUC"] = cells(best_attacks(results, "auc"))
    return Table(
        "Defences against their best attack",
        by_group(results, columns),
        "The reconstruction attack with the best mean over seeds, beside guessing the most "
        f"popular items, and the best membership attack (0.5 is chance). * {UNATTRIBUTED}",
    )


def thresholds(results: Results) -> Table:
    title = "The least noise that stops an attack"
    rows = defence_thresholds(results) if NOISE in results.swept else pd.DataFrame()
    if rows.empty:
        return Table(title, rows)
    records = rows.to_dict("records")
    frame = identity(results, rows).assign(
        Attacker=rows["position"],
        Goal=rows["goal"],
        n=seed_counts(rows.rename(columns={"n": "finished"})),
        Noise=[_least_noise(row) for row in records],
        Score=rows["value"].map(quantity),
        Limit=rows["limit"].map(quantity),
    )
    frame["Next lower"] = [
        f"{quantity(row['lower_value'])} at {row['lower_noise']:g}"
        if pd.notna(row["lower_noise"])
        else ""
        for row in records
    ]
    frame["HR@10 lost"] = list(map(with_interval, rows["hr10_cost"], rows["hr10_cost_high"]))
    note = (
        "Reconstruction is stopped when its best attack's R-precision is within 0.02 of "
        "popularity's, membership when its best AUC is under 0.6. After >, no swept noise did, and "
        "the row describes the largest. HR@10 (99 negatives) is lost against no noise, by seed; "
        "it is blank where no run trains alike without noise."
    )
    if (rows["noise"].notna() & ~rows["holds"]).any():
        note += " ! A larger noise fails again."
    return Table(title, as_text(frame), note)


def exposure(results: Results) -> Table:
    columns = {
        "Exposed": mean_cells(results, "exposed_fraction"),
        "Blame\nright": mean_cells(results, "blame_accuracy"),
        "Blame\ncontrol": mean_cells(results, "blame_control", interval=False),
    }
    having = columns["Exposed"].index.union(columns["Blame\nright"].index)
    note = "Exposed: the share of clients whose update was ever seen alone."
    if len(columns["Blame\nright"]):
        note += " Blame: how often a token's last update was made by the client that sent it."
    return Table(
        "Exposure",
        by_group(results, {"Attacker": results.groups.loc[having, "position"], **columns}),
        note,
    )


def guarantees(results: Results) -> Table:
    worst = results.finished.dropna(subset="dp_epsilon").groupby("group")
    columns = {
        "Defence": worst["defence"].first().dropna(),
        "ε": worst["dp_epsilon"].max().map(guarantee),
        "δ": worst["dp_delta"].max().map(value_name),
    }
    return Table(
        "Differential privacy of training",
        by_group(results, columns),
        "For replacing one client's whole profile: the worst client in the worst seed.",
    )


def _starred(results: Results, attack: str) -> str:
    return attack if attack_name(results, attack) == attack else f"{attack}*"


def _least_noise(row: Mapping[str, Any]) -> str:
    if pd.isna(row["noise"]):
        return f"> {row['largest_noise']:g}"
    return f"{row['noise']:g}" + ("" if row["holds"] else " !")
