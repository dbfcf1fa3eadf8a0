"""The answer first: a few computed sentences, and one table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

from analysis import guarantees, sentences
from analysis.equal_quality import equal_quality
from analysis.equal_quality_sentences import on_cost, on_leak
from analysis.leakage import comparable
from analysis.loading import takes_results
from analysis.metrics import CRITERION, LEAK, has_metric, questions
from analysis.results import Results
from analysis.standings import Standings, standings
from analysis.statistics import group_means
from analysis.tables.overview import overview
from analysis.tables.table import Table
from analysis.tidy import POPULARITY

MOST_ROWS = 12
_COST, _LEAK = "Cost at equal quality", "Leak at equal quality"
_T = TypeVar("_T")


class Finding(NamedTuple):
    topic: str
    answer: str
    """Empty, like the topic, for a remark on the results as a whole."""
    detail: str


@dataclass(frozen=True, eq=False)
class Verdict:
    """Computed sentences in `findings`, and the main rows of the default table in `table`."""

    findings: list[Finding]
    results: Results = field(repr=False)
    main_groups: list[int]
    """Every group, those that the sentences name first."""
    opens_at_target: bool
    """Whether its first answer is the cost of reaching a target."""

    @cached_property
    def table(self) -> Table:
        return overview(self.results, self.main_groups[:MOST_ROWS])

    def __str__(self) -> str:
        return "\n".join(f"{finding.answer} {finding.detail}".strip() for finding in self.findings)


@takes_results
def verdict(results: Results, *, target: float | None = None) -> Verdict:
    """What the results say, as the terminal and the report open with it."""
    findings = []
    if cautions := list(sentences.cautions(results)):
        findings.append(Finding("Caution", " ".join(cautions), ""))
    parts = results.split(results.grid.data_keys)
    by_data = [_findings(part, title if parts[1:] else "", target) for title, part in parts]
    # In turns, so that a screen which has room for only the first few shows every data set.
    findings += _in_turns(one.findings for one in by_data)
    if remarks := list(_remarks(results)):
        findings.append(Finding("", "", " ".join(remarks)))
    main = [
        *guarantees.missed_targets(results).index[:1],
        *_in_turns(one.groups for one in by_data),
    ]
    main = list(dict.fromkeys(main))
    return Verdict(findings, results, main, by_data[0].opens_at_target)


class _OnData(NamedTuple):
    findings: list[Finding]
    groups: list[int]
    """In the order of their interest."""
    opens_at_target: bool


def _findings(results: Results, data: str, target: float | None) -> _OnData:
    topics: dict[str, Iterator[str]] = {}
    learners: list[int] = []
    equal = next(iter(equal_quality(results, target)), None)
    if equal and equal.results.designs.nunique() < 2:
        equal = None
    is_compared = bool(equal and equal.ranking and not equal.points["coarse"].any())
    if equal and equal.score == CRITERION:
        topics = {_COST: on_cost(equal), _LEAK: on_leak(equal)}
    if judged := _judged(results):
        topics["Learning"], learners = sentences.on_learning(results, judged), judged.contenders
    if equal and is_compared:
        topics.setdefault(_COST, on_cost(equal))  # on test items, it is not the first answer
    topics["Promotion"] = sentences.on_promotion(results)
    named = [*learners[:2], *group_means(results, "item_exposure10")["mean"].nlargest(1).index]

    faced = [results.of_groups(groups) for groups in comparable(results)]
    leaks = [group_means(part, next(iter(questions(part)), ""))["mean"] for part in faced]
    # The attacker who learns most comes first.
    for part, leak in sorted(zip(faced, leaks, strict=True), key=lambda one: -max([0, *one[1]])):
        topics[f"Leaks to {part.groups['attacker'].iloc[0]}"] = sentences.on_leaks(part)
        named += [leak.idxmax(), leak.idxmin()] if len(leak) else []
    topics["Learning under attack"] = sentences.on_damage(results)

    findings = []
    for topic, paragraph in topics.items():
        if answer := next(paragraph, None):
            if _LEAK in topics and topic.startswith("Leaks to"):
                answer = f"At the end of the runs: {answer}"
            if data:
                topic, answer = f"{topic}, on {data}", f"On {data}: {answer}"
            findings.append(Finding(topic, answer, " ".join(paragraph)))
    groups = results.groups
    central, one_of_each = groups.query("protocol == 'central'"), groups.drop_duplicates("variant")
    order = [*named, *central.index[:1], *learners, *one_of_each.index, *groups.index]
    return _OnData(findings, order, is_compared and _LEAK in topics)


def _judged(results: Results) -> Standings | None:
    """At equal cost, unless a contender's score there would be a guess."""
    equal = standings(results, False)
    if equal and equal.means.loc[equal.contenders, "coarse"].any():
        return standings(results, True)
    return equal


def _remarks(results: Results) -> Iterator[str]:
    if results.finished.empty:
        return
    if results.distinct_attacks.empty:
        if not has_metric(results, guarantees.AUDIT[0]):
            yield "No attack was run, so nothing here says what leaks."
    elif has_metric(results, LEAK) and POPULARITY not in set(results.distinct_attacks["attack"]):
        yield "Add popularity to attacker.attacks: a leak is only what exceeds that guess."
    designs = results.groups.loc[results.designs.unique()]
    if len(at_edge := designs["tuned_at_edge"].dropna()):
        names = results.names(at_edge.index, results.grid.design_keys)
        yield f"Tuning chose a value at an edge of its grid for {names}: see the report."
    if len(results.groups) > 1 and results.groups["finished"].max() == 1:
        yield "This is one seed. For intervals, use `sweep --seeds 3` in place of `run`."


def _in_turns(lists: Iterable[list[_T]]) -> list[_T]:
    return [one for one in chain.from_iterable(zip_longest(*lists)) if one is not None]
