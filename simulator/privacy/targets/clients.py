"""Lets the attacks with memory follow named victims, and scores them at checkpoints."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from analysis.format import AttackMetric
from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.common.parts import Detail, Metric, Summary
from simulator.common.randomness import Streams
from simulator.privacy.attacks.base import TrackingAttack
from simulator.privacy.attacks.inference import Inference
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.guess import Score
from simulator.privacy.scoring.metrics import SUCCESS
from simulator.privacy.scoring.questions import ClientScores, VictimScores
from simulator.privacy.scoring.scoreboard import BASELINE, AttackRow, Scoreboard
from simulator.privacy.scoring.truth import GroundTruth
from simulator.privacy.targets.base import Target

# Spaced about evenly on a logarithmic axis, since a budget leaves the last round unknown.
_FIRST_CHECKPOINTS = (1, 2, 3, 5, 7)
_LEADING_DIGITS = (10, 15, 20, 30, 40, 60, 80)
_VICTIM_COLUMNS = ("user", "profile_size", "attack", "sightings", "r_precision", "control")


def is_checkpoint(round_: int) -> bool:
    while round_ >= 100 and round_ % 10 == 0:
        round_ //= 10
    return round_ in _FIRST_CHECKPOINTS + _LEADING_DIGITS


class _Precisions(NamedTuple):
    """One attack's R-precisions at one checkpoint, with an entry for each victim."""

    values: Floats
    controls: Floats
    sightings: Sequence[float]


class ClientTarget(Target):
    """Every victim counts, seen or not.

    An attacker can keep an earlier guess, so a result is that of the best checkpoint. A control is
    that of its own best checkpoint, so that this choice cannot fake a leak.
    """

    labels = {
        "reconstructed_fraction": Metric(
            "Share of victims reconstructed by name",
            "score",
            "lower",
            "leak",
            control="reconstructed_control",
        ),
        "reconstructed_control": Metric("The same share against strangers", "score", None, "leak"),
    }

    def __init__(
        self,
        attacks: Sequence[tuple[type[TrackingAttack], Config]],
        knowledge: Knowledge,
        truth: GroundTruth,
        streams: Streams,
        user_ids: Sequence[str],
    ) -> None:
        self._victims, self._streams = knowledge.victims, streams
        self._user_ids, self._sizes = user_ids, truth.sizes
        self._trial = truth.trial_of_victims(self._victims, knowledge.candidates)
        self.scoreboard = Scoreboard("clients", knowledge)
        self.attacks: list[TrackingAttack] = []
        for kind, config in attacks:
            given = knowledge.given_to(kind.name, kind.declared())
            self.attacks.append(kind(config, given))
            self.scoreboard.enter(kind.name, given.names(), kind.metrics)
        self._progress: dict[int, list[AttackRow]] = {}
        self._precisions: dict[str, dict[int, _Precisions]] = {}
        """By attack and round."""

    def observe(self, view: View) -> None:
        for attack in self.attacks:
            attack.observe(view)

    def round_ended(self, round_: int) -> None:
        if is_checkpoint(round_):
            self._score(round_, [one for one in self.attacks if one.has_checkpoints])

    def conclude(self, round_: int) -> list[AttackRow]:
        last = self._score(round_, self.attacks)
        best = {(row.attack, row.metric): row for row in last}
        for rows in self._progress.values():
            for row in rows:
                earlier = best.get((row.attack, row.metric), row)
                best[row.attack, row.metric] = row._replace(
                    value=float(np.fmax(row.value, earlier.value)),
                    control=float(np.fmax(row.control, earlier.control)),
                )
        return list(best.values())

    def summary(self) -> Summary:
        """Victims whom popularity reconstructs are left out, since no attack is needed for them."""
        if not self._precisions:
            return {}
        [popularity, *_] = self._precisions[BASELINE].values()
        guesses = [one for by_round in self._precisions.values() for one in by_round.values()]
        shares = [_share(one.values, popularity.values) for one in guesses]
        controls = [_share(one.controls, popularity.controls) for one in guesses]
        return {"reconstructed_fraction": max(shares), "reconstructed_control": max(controls)}

    def details(self) -> dict[str, Detail]:
        progress = [
            (round_, row.attack, row.metric, row.value, row.control)
            for round_, rows in self._progress.items()
            for row in rows
        ]
        details = {"progress": Detail(("round", "attack", "metric", "value", "control"), progress)}
        if self._precisions:
            details["victims"] = Detail(_VICTIM_COLUMNS, list(self._victim_rows()))
        return details

    def attack_labels(self) -> Mapping[str, AttackMetric]:
        """Membership on one update has an `auc` and a `precision` too."""
        return {
            f"clients:{name}" if name in ClientScores.metrics else name: label
            for name, label in self.scoreboard.labels.items()
        }

    def _score(self, round_: int, attacks: list[TrackingAttack]) -> list[AttackRow]:
        own = {
            attack.name: attack.conclude(self._streams.numpy("attacker", attack.name, round_))
            for attack in attacks
            if not isinstance(attack, Inference)
        }
        found = [one.chances for one in own.values() if isinstance(one, VictimScores)]
        estimates = [one for one in found if one is not None]
        own |= {one.name: one.infer(estimates) for one in attacks if isinstance(one, Inference)}
        guesses = self.scoreboard.with_baselines(own)
        scores = self.scoreboard.score(guesses, self._trial)
        rows = self.scoreboard.rows(scores)
        followed = {one.name for one in attacks if one.has_checkpoints}
        metrics = {row.metric for row in rows if row.attack in followed}
        self._progress[round_] = [
            row for row in rows if row.attack in {*followed, BASELINE} and row.metric in metrics
        ]
        for attack, guess in guesses:
            if isinstance(guess, VictimScores):
                by_victim = self._by_victim(guess, [one for one in scores if one.attack == attack])
                self._precisions.setdefault(attack, {})[round_] = by_victim
        return rows

    def _by_victim(self, guess: VictimScores, scores: list[Score]) -> _Precisions:
        values, controls = np.full((2, len(self._victims)), math.nan)
        for score in scores:
            if score.metric == "r_precision":
                is_own = self._victims == score.victim
                values[is_own], controls[is_own] = score.value, score.control
        if guess.sightings is None:
            return _Precisions(values, controls, [math.nan] * len(values))
        return _Precisions(values, controls, [int(count) for count in guess.sightings])

    def _victim_rows(self) -> Iterator[tuple[object, ...]]:
        """Their means are the R-precisions in attacks.csv."""
        for attack, by_round in self._precisions.items():
            latest_first = list(by_round.values())[::-1]
            best = max(latest_first, key=lambda one: np.nansum(one.values))
            control = max(latest_first, key=lambda one: np.nansum(one.controls))
            columns = self._victims, best.sightings, best.values, control.controls
            for victim, seen, *scores in zip(*columns, strict=True):
                yield self._user_ids[victim], self._sizes[victim], attack, seen, *scores


def _share(precisions: Floats, of_popularity: Floats) -> float:
    counted = precisions[(of_popularity < SUCCESS) & ~np.isnan(precisions)]
    return float(np.mean(counted >= SUCCESS)) if len(counted) else 0.0
