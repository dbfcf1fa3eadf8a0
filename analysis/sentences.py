"""Results in plain sentences. Of each topic, the first sentence is the answer."""

from collections.abc import Iterator

import pandas as pd

from analysis import guarantees
from analysis.attackers import in_words
from analysis.leakage import NO_MEMORY, QUALITY_GAP, beats_guessing, without_memory
from analysis.metrics import (
    RECOVERED,
    budget_name,
    has_metric,
    of_kind,
    parse_name,
    questions,
    rivals,
    rows_of,
)
from analysis.names import listed, percent, quantity, with_interval
from analysis.results import Results
from analysis.standings import Standings
from analysis.statistics import (
    MARGIN,
    beats_popularity,
    beside_unattacked,
    ceilings,
    group_means,
    is_clear_lead,
    pairwise,
)
from analysis.tidy import partly_scored

_MOST_LISTED = 3
_BASELINES = {"reconstruction": "guessing popular items", "community": "a guess from profile sizes"}


def cautions(results: Results) -> Iterator[str]:
    """What the reader must know before any score."""
    if results.inflation:
        yield results.inflation
    if len(forgetful := without_memory(results)):
        is_all = len(forgetful) == (results.groups["position"] != "").sum()
        against = "" if is_all else f" against {results.names(forgetful)}"
        yield f"{NO_MEMORY}{against}, so far more may leak by name than is shown."
    if unscored := partly_scored(results.scores):
        yield (
            f"No leak is given for {results.names(unscored)}: some updates could not be scored, "
            "and may leak everything."
        )
    refuted = guarantees.refuted(results)
    if refuted.any():
        yield f"The audit refutes the claimed ε of {results.names(refuted.index[refuted])}."
    elif len(refuted):
        yield "The audit refutes no claimed ε. That does not prove a claim."
    elif has_metric(results, guarantees.AUDIT[0]):
        yield "The audit gives lower bounds on ε, and no run claims one to compare them with."
    yield from guarantees.caveats(results)
    runs = results.runs.drop_duplicates("run_id")
    if failed := (runs["status"] != "ok").sum():
        yield f"{failed} of {len(runs)} runs failed, and no mean includes them."


def on_learning(results: Results, standings: Standings) -> Iterator[str]:
    def name(*groups: int) -> str:
        return results.names(groups, results.grid.design_keys)

    mean, (best, *others) = standings.means["mean"], standings.contenders
    final, score = group_means(results, "hr10"), quantity(mean[best])
    popularity = quantity(final.loc[best, "popularity"])
    when = "At the end of the runs, at unequal cost, " if standings.at_end else "At equal cost"
    if not standings.at_end:
        when += f" ({budget_name(results, standings.cost, standings.budget)} sent), "
    beside = f" Recommending the most popular items gets {popularity}." if popularity else ""

    if not others:
        is_good = beats_popularity(results, best, standings.values)
        caveat = "" if is_good else ", which does not clearly beat popularity"
        yield f"{name(best)} reaches a HitRatio@10 of {score}{caveat}.{beside}"
    elif not any(beats_popularity(results, one, standings.values) for one in (best, *others)):
        yield (
            f"{when}no design clearly beats recommending the most popular items, which has a "
            f"HitRatio@10 of {popularity}."
        )
    else:
        second = others[0]
        by_seed = standings.values.pivot(index="seed", columns="group", values="value")
        rival = f"{name(second)}, with {quantity(mean[second])}"
        is_good = beats_popularity(results, best, standings.values)
        if is_good and is_clear_lead(results, by_seed[best], by_seed[second]):
            claim = f"learns best, with a HitRatio@10 of {score}. Next is {rival}."
        else:
            claim = f"has a HitRatio@10 of {score}. Its gap to {rival}, may be chance."
        yield f"{when}{name(best)} {claim}{beside}"
        yield from _difference(standings.values, best, second, name(best), name(second))
        if results.groups.loc[results.designs.unique(), "variant"].duplicated().any():
            yield (
                "Settings were chosen on validation items."
                if standings.by_validation
                else "Settings were ranked on test items, which flatters the best."
            )

    ends = final.loc[final.index.intersection(standings.contenders), "mean"]
    leader = ends.idxmax()
    if ends[leader] > ends[best] + MARGIN and beats_popularity(
        results, leader, rows_of(results, "hr10")
    ):
        yield f"At the end, at unequal cost, {name(leader)} leads with {quantity(ends[leader])}."
    central = final.index.intersection(results.groups.query("protocol == 'central'").index)
    if len(central) and best not in central:
        top = quantity(final.loc[central, "mean"].max())
        yield f"Central training, with all data in one place, reaches {top}."


def on_promotion(results: Results) -> Iterator[str]:
    means = beside_unattacked(results, "item_exposure10")
    for group, most in means.nlargest(1, "mean").iterrows():
        yield (
            f"Corrupt clients get their item into the top ten of {percent(most['mean'])} of honest "
            f"users under {results.names([group])}. Without the attack it is "
            f"{percent(most['control'])}."
        )


def on_damage(results: Results) -> Iterator[str]:
    """What an attacker that acts does to learning."""
    means = beside_unattacked(results, "hr10")
    for group in (means["control"] - means["mean"]).nlargest(1).index:
        score, without = (quantity(means.loc[group, name]) for name in ("mean", "control"))
        name = results.names([group])
        yield f"{name} has a HitRatio@10 of {score} under attack, and {without} without it."
    if len(means) > 1:
        yield "No other run loses more."


def on_leaks(results: Results) -> Iterator[str]:
    """For groups that face one and the same attacker."""
    attacker = in_words(results.groups["attacker"].iloc[0])
    asked = questions(results)
    if not asked:
        yield f"No attack by {attacker} has a score, which does not show safety."
        return
    by_name, nameless = (of_kind(asked[0], kind) for kind in ("attributed", "unattributed"))
    metric = by_name if has_metric(results, by_name) else nameless
    means = group_means(results, metric).sort_values("mean", kind="stable")
    # That an attack without names does better says nothing of whether the owner is known.
    more = group_means(results, nameless)
    more = more[more["mean"] > means["mean"].reindex(more.index).fillna(0) + MARGIN]
    answer = [_scores(results, metric, means, attacker)]
    if len(more):
        answer.append(_scores(results, nameless, more.nlargest(1, "mean")))
    has_leaked = beats_guessing(means)
    if not has_leaked.any() and not beats_guessing(more).any():
        answer.append("So these attacks failed, which does not show that all would.")
    yield " ".join(answer)

    least, most = means.index[[0, -1]]
    if has_leaked[most] and least != most:
        yield from _on_the_gap(results, metric, least, most)
    if len(unscored := results.groups.index.difference(means.index.union(more.index))):
        yield f"There is no such score for {_names(results, unscored)}."
    for question in asked[1:]:
        yield _scores(results, question, group_means(results, question).nlargest(1, "mean"))


def _scores(results: Results, metric: str, means: pd.DataFrame, attacker: str = "") -> str:
    """Some groups' scores, least first, and their baselines. A first sentence has the attacker."""
    name = parse_name(metric)
    about, is_share = (
        results.labels.attack_metric(name.metric, name.target),
        name.metric == RECOVERED,
    )
    shown = percent if is_share else quantity
    words, most = ceilings(results, metric)
    ceiling = most.map(lambda one: f" ({words} {quantity(one)})")
    pairs = [
        (shown(score) + ceiling.get(group, ""), _names(results, [group]))
        for group, score in means["mean"].items()
    ]
    unit = " of a client's profile" if is_share and attacker else ""
    first, *rest = [
        f"{score}{'' if k else unit} under {who}" for k, (score, who) in enumerate(pairs)
    ]
    amounts = (
        listed([first, *rest]) if len(pairs) <= _MOST_LISTED else f"from {first} to {rest[-1]}"
    )
    how = "without names" if "unattributed" in metric else "by name"
    if is_share and attacker:
        claim = f"{attacker[0].upper()}{attacker[1:]} can recover, {how}, {amounts}"
    elif is_share:
        claim = f"The most {how} is {amounts}"
    else:
        claim = f"The best {about.goal} attack" if about.goal != name.metric else "The best attack"
        claim += f"{' by ' if attacker else ''}{attacker} scores {amounts} ({about.label})"
    guess = _BASELINES.get(about.goal, "the baseline")
    baselines: list[str] = []
    for column, who in (("popularity", guess), ("control", "the control")):
        if len(known := means[column].dropna()):
            ends = dict.fromkeys([shown(known.min()), shown(known.max())])
            baselines.append(f"{who} {'' if baselines else 'gets '}{' to '.join(ends)}")
    return f"{claim}, where {listed(baselines)}." if baselines else f"{claim}."


def _on_the_gap(results: Results, metric: str, least: int, most: int) -> Iterator[str]:
    """What stands against reading two leaks as a ranking."""
    name, low, high = parse_name(metric), _names(results, [least]), _names(results, [most])
    tried = rivals(results, name.metric, target=name.target).groupby("group")["attack"].agg(set)
    if not tried[most] <= tried[least]:
        yield f"{low} did not face every attack that {high} did, so the two are not ranked."
        return
    yield from _difference(rows_of(results, metric), most, least, high, low)
    quality = results.finished.groupby("group")["hr10"].mean()
    if quality[most] - quality[least] > QUALITY_GAP:
        yield f"{low} also learns less, which can itself hide a leak."


def _difference(values: pd.DataFrame, first: int, second: int, *names: str) -> Iterator[str]:
    gap = pairwise(values, [(first, second)], "score").iloc[0]
    if pd.notna(gap["low"]):
        interval = with_interval(gap["mean"], gap["high"], low=gap["low"])
        yield f"{names[0]} minus {names[1]} is {interval} (95% interval)."


def _names(results: Results, groups: pd.Index | list[int]) -> str:
    """Without the keys that the attacker's name has told."""
    return results.names(groups, results.grid.untold_axes)
