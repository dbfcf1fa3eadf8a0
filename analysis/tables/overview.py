"""The main table: learning at equal cost, the guarantee and the leak of each group."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd

from analysis import guarantees
from analysis.leakage import NO_MEMORY, without_memory
from analysis.metrics import (
    ATTRIBUTIONS,
    RECOVERED,
    budget_name,
    has_metric,
    negatives_name,
    of_kind,
    parse_name,
    questions,
)
from analysis.names import key_words, percent, quantity, value_name
from analysis.results import Results
from analysis.standings import standings
from analysis.statistics import MARGIN, group_means
from analysis.tables.table import (
    CONTROL,
    NOT_SAFE,
    Columns,
    Table,
    as_text,
    by_group,
    cells,
    epsilon_cells,
    header,
    score_cells,
    unrounded,
)


@dataclass
class _Draft:
    results: Results
    is_brief: bool
    columns: Columns = field(default_factory=dict)
    numbers: Columns = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    popularity: dict[str, str] = field(default_factory=dict)
    """The last row: what recommending the most popular items scores, by heading."""

    def add(self, heading: str, name: str, means: pd.DataFrame) -> None:
        self.columns[heading] = means["mean"].map(quantity) if self.is_brief else cells(means)
        self.numbers |= unrounded(name, means)


def overview(results: Results, groups: Collection[int] | None = None, brief: bool = False) -> Table:
    """A row for each group, or for those of `groups`. A `brief` table has no intervals."""
    shown = results.groups.index if groups is None else sorted(groups)
    draft = _Draft(results.of_groups(shown), brief)
    _add_learning(draft, results)
    _add_guarantee(draft)
    _add_leaks(draft)
    columns = {name: cells[cells.index.isin(shown)] for name, cells in draft.columns.items()}
    attackers = set(results.groups["attacker"]) - {""}
    if len(attackers) == 1 and not brief:
        draft.remarks.append(f"Attacker: {min(attackers)}.")
    if len(shown) < len(results.groups):
        draft.remarks.append(
            f"These are {len(shown)} of {len(results.groups)} rows: the report has all."
        )
    title, has_several = "Learning and leakage", len(attackers) > 1
    table = by_group(
        results, title, columns, *draft.remarks, attacker=has_several, numbers=draft.numbers
    )
    if brief:
        body = pd.DataFrame(columns).sort_index()
        names = brief_names(results, body.index, has_several)
        frame = as_text(pd.concat([names, body.dropna(axis="columns", how="all")], axis="columns"))
        seeds = results.groups["finished"].max()
        means = f"Scores are means over {seeds} seeds." if seeds > 1 else ""
        table = Table(title, frame, " ".join(filter(None, [*draft.remarks, means])))
    frame = table.frame
    if baseline := {
        name: text for name, text in draft.popularity.items() if text and name in frame
    }:
        frame.loc[len(frame)] = (
            dict.fromkeys(frame, "") | {frame.columns[0]: "popularity"} | baseline
        )
    return table


def brief_names(results: Results, groups: pd.Index, with_attacker: bool) -> pd.Series:
    """One column for all that tells rows apart. A lone variant's keys are named once, above it."""
    grid, names = results.grid, []
    keys = grid.untold_axes if len(grid.variants) == 1 else []
    for _, row in results.groups.loc[groups].iterrows():
        words = [row["dataset"]] if results.groups["dataset"].nunique() > 1 else []
        words += [value_name(row[key]) for key in keys] or [grid.label(row, grid.untold_axes)]
        if with_attacker and row["attacker"]:
            words.append(f"against {row['attacker']}")
        if row["failed"]:
            words.append(f"{row['failed']} failed")
        names.append(", ".join(words))
    heading = ", ".join(key_words(key, keys) for key in keys).capitalize()
    return pd.Series(names, groups, object, name=header(heading, width=12))


def _add_learning(draft: _Draft, whole: Results) -> None:
    results, groups = draft.results, draft.results.groups
    final, full = group_means(results, "hr10"), group_means(results, "hr10_full")
    lost = groups.index[groups["finished"] == 0]
    untrained = groups.index[groups["protocol"] != "sketch"].difference(final.index)
    gaps = dict.fromkeys(untrained, "not trained") | dict.fromkeys(lost, "failed")
    if len(recall := group_means(results, "sketch_recall10")) and final.empty:
        draft.add("Recall@10", "sketch_recall10", recall)
        draft.columns["By\nchance"] = recall["control"].map(quantity)
        draft.remarks.append(
            "Recall@10 is how often the most similar profile is among the ten nearest sketches."
        )
    if final.empty:
        draft.columns["Result"] = pd.Series(gaps, dtype=object)
        return

    others = negatives_name(results).replace("negatives", "unrated items")
    draft.remarks.append(
        "HR@10 (HitRatio@10) is how often an item hidden from training makes its user's top ten, "
        f"among {others}" + (", or at the end among all items." if len(full) else ".")
    )
    _add_equal_cost(draft, whole, final)
    for heading, name, means in (
        ("HR@10\nat the\nend", "hr10", final),
        ("HR@10\nof all\nitems", "hr10_full", full),
    ):
        draft.add(heading, name, means)
        # Other data has other popular items, so one row cannot serve several sets.
        if len(groups.drop_duplicates(results.grid.data_keys)) == 1:
            draft.popularity[heading] = quantity(means["popularity"].mean())
        else:
            draft.columns[heading.replace("HR@10", "Popular")] = means["popularity"].map(quantity)
    if len(shared := group_means(results, "hr10_shared")):
        draft.add("HR@10\nshared\nrows", "hr10_shared", shared)
        draft.remarks.append("Shared rows is the score without each client's private item rows.")
    ends = draft.columns["HR@10\nat the\nend"]
    draft.columns["HR@10\nat the\nend"] = pd.Series(ends.to_dict() | gaps, dtype=object)
    for cost in ("messages", "bytes"):
        draft.numbers[cost] = group_means(results, cost)["mean"]
    # Central training has all the data sent to it, which no message counts.
    sent = draft.numbers["bytes"].drop(groups.query("protocol == 'central'").index, errors="ignore")
    draft.columns["Bytes\nsent"] = sent.map(lambda size: quantity(size, "bytes"))


def _add_equal_cost(draft: _Draft, results: Results, final: pd.DataFrame) -> None:
    """The budget is that of all the `results`, and not only of the rows that are shown."""
    parts = [standings(part, False) for _, part in results.split(results.grid.data_keys)]
    equal = [one for one in parts if one and not one.at_end]
    if not equal:
        return
    means = pd.concat(one.means.assign(cost=one.cost, budget=one.budget) for one in equal)
    means = means[means.index.isin(final.index)]
    draft.numbers |= {"equal_cost": means["cost"], "equal_cost_budget": means["budget"]}
    draft.numbers |= unrounded("hr10_equal_cost", means)
    is_same = (final["mean"] - means["mean"]).abs().max() < 0.0005
    if is_same or (draft.is_brief and means["coarse"].any()):
        return
    budgets = [budget_name(results, one.cost, one.budget) for one in equal]
    heading = "HR@10\nat equal\ncost"
    draft.add(heading, "hr10_equal_cost", means)
    if not draft.is_brief:
        draft.remarks.append(f"Equal cost is the most that all runs sent: {'; '.join(budgets)}.")
    if means["coarse"].any():
        draft.columns[heading] += means["coarse"].map({True: " ~", False: ""})
        draft.remarks.append("~ lies before the run's first evaluation.")


def _add_guarantee(draft: _Draft) -> None:
    results = draft.results
    worst = guarantees.worst_seeds(results).dropna(subset="epsilon")
    draft.columns["ε"] = epsilon_cells(results, worst["epsilon"])
    if len(worst):
        draft.numbers |= {"epsilon": worst["epsilon"], "delta": worst["dp_delta"]}
        draft.numbers["adjacency"] = worst["adjacency"]
        if worst["adjacency"].nunique() > 1:
            draft.columns["ε"][worst.index] += " " + worst["adjacency"]
        # defence.epsilon gives a run without an attacker the server's epsilon, which is far lower.
        alone = worst[results.groups.loc[worst.index, "attacker"] == ""]
        has_server = alone["server_epsilon"].notna().any()
        draft.remarks.append(guarantees.epsilon_note(results))
        if len(alone) < len(worst) or has_server:
            otherwise = ", or else a passive server" if has_server else ""
            draft.remarks.append(f"It holds against the row's attacker{otherwise}.")
    if results.groups["no_epsilon_reason"].notna().any():
        draft.numbers["no_epsilon_reason"] = results.groups["no_epsilon_reason"]
    if not draft.is_brief:  # a brief table follows sentences that have said these
        draft.remarks += guarantees.caveats(results)


def _add_leaks(draft: _Draft) -> None:
    results = draft.results
    question = next(iter(questions(results)), None)
    if question is None:
        return
    metric = parse_name(question).metric
    is_share = metric == RECOVERED
    about = results.labels.attack_metric(metric, parse_name(question).target)
    label = "Recovered" if is_share else header("Attack's", about.label, width=9)
    shown = percent if is_share and draft.is_brief else quantity
    draft.numbers["attacker"] = results.groups["attacker"]
    forgetful = without_memory(results)
    kinds = [kind for kind in ATTRIBUTIONS if has_metric(results, of_kind(question, kind))]
    first = group_means(results, of_kind(question, kinds[0]))
    for kind in kinds:
        name = of_kind(question, kind)
        means = group_means(results, name)
        draft.numbers[f"best-{kind}_attack"] = means["attack"]
        draft.numbers |= unrounded(name.rpartition(":")[2], means)
        texts = means["mean"].map(shown) if draft.is_brief else score_cells(results, means)
        if is_share and kind == "attributed":
            texts = texts.reindex(texts.index.union(forgetful), fill_value="?")
            texts[forgetful] += " †"
        is_named = is_share or kind == "unattributed"
        heading = f"{label}\n{header(ATTRIBUTIONS[kind], width=9)}" if is_named else label
        if kind == kinds[0] or not draft.is_brief:
            draft.columns[heading] = texts
            spaces = " " * kinds.index(kind)  # so that the two headings differ
            baseline = "Popular\nguess" if about.goal == "reconstruction" else "Baseline"
            if draft.is_brief:  # a row with only a nameless score still needs its baselines
                means = means.combine_first(group_means(results, question))
            draft.columns[baseline + spaces] = means["popularity"].dropna().map(shown)
            if draft.is_brief:
                draft.columns["Control"] = means["control"].map(shown)
        elif (means["mean"] > first["mean"].reindex(means.index).fillna(0) + MARGIN).any():
            draft.columns["Without\nnames"] = texts

    if is_share:
        draft.remarks.append(
            "Recovered is the share of a profile that the best attack finds, and by name means "
            "that it knows whose."
        )
    else:
        draft.remarks.append(f"The best attack's {about.label} is higher where more leaks.")
    control = "The control scores the same guess against another client."
    draft.remarks += [control if draft.is_brief else CONTROL, NOT_SAFE]
    if is_share and len(forgetful):
        draft.remarks.append(
            "† Not both link and pool ran." if draft.is_brief else f"† {NO_MEMORY}."
        )
