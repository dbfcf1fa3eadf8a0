"""The epsilons of training, and what must be said wherever one is shown."""

from collections.abc import Iterator

import pandas as pd

from analysis.names import guarantee, listed
from analysis.results import Results

EPSILONS = ("server_epsilon", "attacker_epsilon", "dp_epsilon")
AUDIT = ("audit_epsilon", "audit_epsilon_general")
GUARANTEE_COLUMNS = (*EPSILONS, *AUDIT, "audit_trials", "dp_noise", "dp_delta", "member_auc_bound")
_ADJACENCIES = {"replace": "replacing", "remove": "removing"}


def worst_seeds(results: Results) -> pd.DataFrame:
    """Each group's largest epsilons, with their `adjacency` and the `target` that was asked for.

    `epsilon` is that against the group's own attacker. If one seed has none, the group has none.
    """
    runs = results.finished.reindex(columns=["group", "dp_adjacency", *GUARANTEE_COLUMNS])
    groups = runs.dropna(subset=["dp_epsilon", *AUDIT], how="all").groupby("group")
    worst = groups[list(GUARANTEE_COLUMNS)].max()
    is_unproved = results.groups.loc[worst.index, "no_epsilon_reason"].notna()
    worst.loc[is_unproved, list(EPSILONS)] = float("nan")
    targets = [results.group_settings(group).get("defence.epsilon") for group in worst.index]
    return worst.assign(
        epsilon=worst["attacker_epsilon"].fillna(worst["dp_epsilon"]),
        target=pd.Series([target or None for target in targets], worst.index, float),
        # Format 1 knew no other adjacency.
        adjacency=groups["dp_adjacency"].first().astype(object).fillna("replace"),
    )


def missed_targets(results: Results) -> pd.DataFrame:
    """The rows of `worst_seeds` whose `epsilon` is above their target, the furthest first."""
    worst = worst_seeds(results)
    worst = worst.assign(epsilon=worst[["epsilon", "server_epsilon"]].max(axis="columns"))
    excess = (worst["epsilon"] / worst["target"]).sort_values(ascending=False, kind="stable")
    return worst.loc[excess.index[excess > 1 + 1e-6]]


def refuted(results: Results) -> pd.Series:
    """For each audited group that claims an epsilon, whether some seed's bound exceeds it."""
    runs = results.finished.reindex(columns=["group", "attacker_epsilon", AUDIT[0]]).dropna()
    return (runs[AUDIT[0]] > runs["attacker_epsilon"]).groupby(runs["group"]).any()


def adjacency_name(worst: pd.DataFrame) -> str:
    """What the epsilons in some rows of `worst_seeds` are for."""
    kinds = (_ADJACENCIES.get(one, one) for one in worst["adjacency"].unique())
    return f"{' or '.join(kinds)} one client's whole profile"


def caveats(results: Results) -> Iterator[str]:
    """Each target that was missed, and each reason for which a run has no epsilon."""
    missed = missed_targets(results)
    if len(missed):
        epsilon, target = missed.iloc[0][["epsilon", "target"]]
        others = f" It is missed in {len(missed)} rows in all." if len(missed) > 1 else ""
        yield (
            f"The target ε of {target:g} is missed: {results.names(missed.index[:1])} has "
            f"{guarantee(epsilon)}.{others}"
        )
    for reason, groups in results.groups.groupby("no_epsilon_reason", sort=False):
        yield f"There is no ε for {results.names(groups.index)}: {reason.rstrip('.')}."
    if len(
        results.finished.reindex(columns=["tuned_for", "dp_epsilon"]).replace("", None).dropna()
    ):
        yield "No ε covers the tuning, which read the same clients' data."


def epsilon_note(results: Results) -> str:
    """What the epsilons in a table mean."""
    worst = worst_seeds(results).dropna(subset="dp_epsilon")
    if worst.empty:
        return ""
    behaviours = {
        results.group_settings(group).get("attacker.behaviour") or "passive": None
        for group in worst.index
    }
    return (
        f"ε is for {adjacency_name(worst)}, in the worst seed, and only for the behaviour that ran "
        f"({listed(behaviours)})."
    )
