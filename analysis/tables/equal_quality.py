"""Tables of cost and leak at equal quality."""

from collections.abc import Collection, Iterator

import pandas as pd

from analysis.equal_quality import COMPARED, LEAKED, EqualQuality, equal_quality
from analysis.leakage import NO_MEMORY, without_memory
from analysis.metrics import CRITERION
from analysis.names import quantity
from analysis.results import Results
from analysis.tables.overview import brief_names
from analysis.tables.table import (
    NOT_SAFE,
    Columns,
    Table,
    as_text,
    by_group,
    cells,
    note,
    unrounded,
)

TITLE = "At equal quality"
_HEADINGS = {"messages": "Messages", "bytes": "Bytes", "time": "Time", LEAKED: "Recovered\nby name"}


def at_target(results: Results, target: float | None = None) -> Table:
    parts = equal_quality(results, target)
    columns, numbers = (_joined([of(one) for one in parts]) for of in (_columns, _numbers))
    remarks = [remark for one in parts for remark in _remarks(one)]
    if parts and not target:
        remarks.append("The target is halfway from popularity to the best final result.")
    return by_group(results, TITLE, columns, *remarks, attacker=True, numbers=numbers)


def brief_at_target(results: Results, groups: Collection[int]) -> Table:
    """For the screen, under sentences that give the target and the baselines."""
    parts = equal_quality(results, None)
    columns = _joined([_columns(one) for one in parts])
    shown = [_HEADINGS[name] for name in ("bytes", "messages", "time", LEAKED)]
    body = pd.DataFrame({name: columns[name] for name in ("Target", *shown)}).sort_index()
    is_whole = body.index.isin([group for one in parts for group in one.ranking])
    body.loc[~is_whole, shown] = ["not reached", "", "", ""]
    body = body[body.index.isin(groups)].dropna(axis="columns", how="all")
    names = brief_names(results, body.index, results.groups["attacker"].nunique() > 1)
    remarks = [
        "Each run at the round in which it reaches the target. A low leak does not show safety."
    ]
    if len(body) < len(is_whole):
        remarks.append(f"These are {len(body)} of {len(is_whole)} rows: the report has all.")
    frame = as_text(pd.concat([names, body], axis="columns"))
    return Table(TITLE, frame, note(results, remarks))


def differences_at_target(results: Results, target: float | None = None) -> Table:
    parts = []
    for one in equal_quality(results, target):
        keys = results.grid.untold_axes
        attackers = one.results.groups.loc[one.ranking, "attacker"]
        cheapest = attackers.index.to_series().groupby(attackers).transform("first")
        pairs = [(group, other) for group, other in cheapest.items() if group != other]
        minus = pd.Series(
            {group: results.names([other], keys) for group, other in pairs}, dtype=object
        )
        gaps = {
            _HEADINGS[name]: cells(one.differences(name, pairs), one.unit(name))
            for name in _HEADINGS
        }
        parts.append({"Minus": minus, **gaps})
    return by_group(
        results,
        "Gaps on reaching the target",
        _joined(parts),
        "Each run minus that of the same seed, for the design that needs fewest bytes and faces "
        "the same attacker. Intervals are not corrected for the number of rows.",
        attacker=True,
    )


def _columns(one: EqualQuality) -> Columns:
    finished = one.results.groups["finished"]
    means = one.points.groupby("group")[["round", "hr10"]].mean()
    return {
        "Target": pd.Series(f"{one.target:g}", finished.index),
        "Reached by": one.reached.astype(str),
        "Round": means["round"].map("{:.3g}".format),
        "HR@10 on\ntest items": means["hr10"].map(quantity),
        **{_HEADINGS[name]: cells(one.means(name), one.unit(name)) for name in _HEADINGS},
        "Popular\nguess": one.leaks["popularity"].map(quantity),
        "Control": one.leaks["control"].map(quantity),
    }


def _numbers(one: EqualQuality) -> Columns:
    numbers = {"target": pd.Series(one.target, one.reached.index), "reached": one.reached}
    for name in ("round", "hr10", *COMPARED):
        numbers |= unrounded(name, one.means(name))
    return numbers | unrounded(LEAKED, one.leaks)


def _remarks(one: EqualQuality) -> Iterator[str]:
    items = "validation items" if one.score == CRITERION else "test items, for want of validation"
    yield f"Each run at the first round whose HitRatio@10 reaches the target on {items}."
    if one.points["interpolated"].any():
        yield "Some of these rounds are interpolated. To measure them, set evaluation.every = 1."
    yield one.caution
    if one.reached.between(1, one.results.groups["finished"] - 1).any():
        yield "Means are over the seeds that got there, which flatters a row if some did not."
    if one.points[LEAKED].notna().any():
        yield (
            "Recovered is the share of a profile that the best attack has found, interpolated "
            "between its checkpoints. The control scores that guess against another client. "
            f"{NOT_SAFE}"
        )
    if len(without_memory(one.results)):
        yield f"{NO_MEMORY} in every row."


def _joined(parts: list[Columns]) -> Columns:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: pd.concat([part[name] for part in parts if name in part]) for name in names}
