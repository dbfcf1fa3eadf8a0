"""Scores the guesses about one target, adds their baselines, and makes the rows of attacks.csv."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from analysis.format import AttackMetric
from simulator.common.errors import InputError
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.scoring.guess import Guess, Score, TargetName
from simulator.privacy.scoring.questions import Reconstruction
from simulator.privacy.scoring.truth import Trial

BASELINE = "popularity"
"""The name under which a question's baseline is reported."""


class AttackRow(NamedTuple):
    target: TargetName
    attack: str
    metric: str
    value: float
    control: float
    n: int
    n_empty: int
    attribution: str
    components: float
    unconverged: float
    knows: str


@dataclass
class _Entry:
    knows: Sequence[str]
    metrics: list[str]
    is_fixed: bool
    """Whether the attack named its metrics. Otherwise they are those of its guesses."""


class Scoreboard:
    def __init__(self, target: TargetName, knowledge: Knowledge) -> None:
        self._target, self._knowledge = target, knowledge
        self._entries: dict[str, _Entry] = {}
        self._baselines: dict[type[Guess], Guess | None] = {}
        self._baseline_knows: dict[str, Sequence[str]] = {}
        self.labels: dict[str, AttackMetric] = {}
        """Of the metrics of every guess so far."""

    def enter(self, attack: str, knows: Sequence[str], metrics: Collection[str] | None) -> None:
        self._entries[attack] = _Entry(knows, list(metrics or ()), metrics is not None)

    def with_baselines(self, guesses: Mapping[str, Guess]) -> list[tuple[str, Guess]]:
        """The attacks' guesses, and then the baseline of each question that they answer."""
        for attack, guess in guesses.items():
            if not isinstance(guess, Guess) or guess.target not in (None, self._target):
                usual = "VictimScores" if self._target == "clients" else "ItemScores"
                raise InputError(
                    f"The attack '{attack}' returned {type(guess).__name__}. Return {usual}, or "
                    f"another Guess about {self._target}."
                )
            if "other_profiles" in self._entries[attack].knows and isinstance(
                guess, Reconstruction
            ):
                raise InputError(
                    f"The attack '{attack}' knows other_profiles, which give away items of the "
                    "clients that its ranking would be scored on. Take that out of its `knows`."
                )
            if type(guess) not in self._baselines:
                self._add_question(type(guess))
        # Guesses that share their metrics share their baseline.
        baselines = {tuple(one.metrics): self._baselines[type(one)] for one in guesses.values()}
        return [*guesses.items(), *((BASELINE, one) for one in baselines.values() if one)]

    def score(self, guesses: Iterable[tuple[str, Guess]], trial: Trial) -> list[Score]:
        scores = []
        for attack, guess in guesses:
            entry = self._entries[attack]
            if not entry.is_fixed:
                entry.metrics += [name for name in guess.metrics if name not in entry.metrics]
            own = replace(trial, were_profiles_given="known_profiles" in entry.knows)
            try:
                found = guess.evaluate(own)
            except InputError as error:
                raise InputError(f"The guess of the attack '{attack}' is faulty. {error}") from None
            if wrong := [one.metric for one in found if one.metric not in guess.metrics]:
                raise InputError(f"Add '{wrong[0]}' to the `metrics` of {type(guess).__name__}.")
            scores += [one._replace(attack=attack) for one in found if one.metric in entry.metrics]
        return scores

    def rows(self, scores: Sequence[Score], empty: int = 0) -> list[AttackRow]:
        """A row for each attack and metric, even one that has no score."""
        rows = []
        for attack, entry in self._entries.items():
            for metric in entry.metrics or ["unscored"]:
                own = [one for one in scores if (one.attack, one.metric) == (attack, metric)]
                is_unattributed = any(one.attribution == "unattributed" for one in own)
                knows = entry.knows
                if attack == BASELINE:
                    knows = self._baseline_knows.get(metric, knows)
                row = AttackRow(
                    target=self._target,
                    attack=attack,
                    metric=metric,
                    value=_mean(one.value for one in own),
                    control=_mean(one.control for one in own),
                    n=sum(one.n for one in own),
                    n_empty=empty,
                    attribution="unattributed" if is_unattributed else "attributed",
                    components=_mean(one.components for one in own),
                    unconverged=_mean(one.unconverged for one in own),
                    knows="+".join(knows) or "nothing",
                )
                rows.append(row)
        return rows

    def _add_question(self, kind: type[Guess]) -> None:
        for name, label in kind.labels().items():
            if self.labels.setdefault(name, label).goal != label.goal:
                raise InputError(f"Two questions have the metric '{name}'. Rename the plugin's.")
        baseline = kind.baseline(self._knowledge.given_to(BASELINE, kind.baseline_knows))
        self._baselines[kind] = baseline
        if baseline:
            entry = self._entries.setdefault(BASELINE, _Entry(["popularity"], [], is_fixed=True))
            self._baseline_knows |= dict.fromkeys(kind.metrics, kind.baseline_knows)
            entry.metrics += [name for name in kind.metrics if name not in entry.metrics]


def _mean(values: Iterable[float]) -> float:
    numbers = [value for value in values if not math.isnan(value)]
    return math.fsum(numbers) / len(numbers) if numbers else math.nan
