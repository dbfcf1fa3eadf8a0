"""The comparison at equal quality in plain sentences. The first is the answer."""

from collections.abc import Iterator

import pandas as pd

from analysis.attackers import in_words
from analysis.equal_quality import LEAKED, EqualQuality
from analysis.leakage import beats_guessing
from analysis.metrics import CRITERION
from analysis.names import percent, quantity, with_interval


def contenders(equal: EqualQuality) -> list[int]:
    """The cheapest design of each variant, or all of a lone variant, with the cheapest first."""
    results = equal.results
    groups = results.groups.loc[results.designs[equal.ranking].unique()]
    return list((groups if len(results.variants) == 1 else groups.drop_duplicates("variant")).index)


def on_cost(equal: EqualQuality) -> Iterator[str]:
    results = equal.results
    if not (ranked := contenders(equal)):
        yield f"No design reaches a HitRatio@10 of {equal.target:g} with every seed."
        return
    if equal.points["coarse"].any():
        yield "Evaluations are too few to compare cost at equal quality. Lower evaluation.every."
        return

    def name(*groups: int) -> str:
        return results.names(groups, results.grid.design_keys)

    items = "validation" if equal.score == CRITERION else "test"
    spent = equal.means("bytes")["mean"].map(lambda mean: quantity(mean, "bytes"))
    first, *others = ranked
    answer = f"To reach a HitRatio@10 of {equal.target:g} on {items} items, {name(first)} sends "
    answer += spent[first]
    if others:
        second = others[0]
        gap = equal.differences("bytes", [(second, first)]).iloc[0]
        answer += f", and {name(second)} {spent[second]}"
        if pd.notna(gap["low"]):
            amount = with_interval(gap["mean"], gap["high"], "bytes")
            chance = "" if gap["low"] > 0 else ", which may be chance"
            answer += f": a gap of {amount} (95% interval){chance}"
        else:
            answer += ", a gap that may be chance"
        own = equal.points[equal.points["group"] == second]
        if gap["low"] > 0 and gap["mean"] < (own["bytes"] / own["round"]).mean():
            answer += ", which is less than one round"
    groups = results.groups.loc[results.designs.unique()].drop(equal.ranking, errors="ignore")
    missing = groups[~groups["variant"].isin(results.groups.loc[ranked, "variant"])]
    if len(missing):
        answer += f". Not every run of {name(*missing.drop_duplicates('variant').index)} gets there"
    aims = set(results.groups["tuned_for"].dropna()) - {"bytes", "messages"}
    if aims:
        answer += f". Settings were tuned for {min(aims)}, and not for this"
    yield f"{answer}. {equal.caution}".strip()
    if len(others) > 1:
        yield f"The dearest is {name(others[-1])}, with {spent[others[-1]]}."


def on_leak(equal: EqualQuality) -> Iterator[str]:
    """Against the attacker who learns most."""
    results = equal.results
    means = equal.leaks.sort_values("mean", kind="stable")
    means = means[means.index.isin(equal.ranking)]
    if means.empty or equal.points["coarse"].any():
        return
    attackers = results.groups.loc[means.index, "attacker"]
    means = means[attackers == attackers.iloc[-1]]

    def name(group: int) -> str:
        return results.names([group], results.grid.untold_axes)

    least, most = means.index[[0, -1]]
    low, high = (percent(means.loc[group, "mean"]) for group in (least, most))
    amounts = f"{low} of a client's profile under {name(least)}"
    if least != most:
        amounts = f"from {amounts} to {high} under {name(most)}"
    answer = (
        f"By then {in_words(attackers.iloc[-1])} can recover, by name, {amounts}. Guessing popular "
        f"items gets {percent(means['popularity'].mean())}, and the control at most "
        f"{percent(means['control'].max())}."
    )
    if not beats_guessing(means).any():
        answer += " So these attacks failed, which does not show that all would."
    elif len(means) > 1:
        gap = equal.differences(LEAKED, [(means.index[1], least)]).iloc[0]
        if pd.notna(gap["low"]):
            chance = "" if gap["low"] > 0 else ", which may be chance"
            points = f"{100 * gap['mean']:.0f} ±{100 * (gap['high'] - gap['mean']):.0f} points"
            answer += f" {name(means.index[1])} leaks {points} more than {name(least)}{chance}."
    yield answer
