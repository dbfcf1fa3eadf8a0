"""Puts the attacks that take one update at a time to a sample of the observations."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from simulator.common.arrays import Floats, freeze
from simulator.common.config import Config
from simulator.common.errors import warn
from simulator.common.parts import Detail
from simulator.common.randomness import Streams
from simulator.privacy.attacks.base import Attack, Refinement
from simulator.privacy.attacks.spectrum import spectrum_of
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.observing.log import LoggedUpdate
from simulator.privacy.scoring.guess import Guess, Score
from simulator.privacy.scoring.questions import Reconstruction
from simulator.privacy.scoring.scoreboard import AttackRow, Scoreboard
from simulator.privacy.scoring.truth import GroundTruth, Trial
from simulator.privacy.targets.base import Target

_OBSERVATION_COLUMNS = ("observation", "round", "members", "baseline")
_SCORE_COLUMNS = ("attack", "metric", "value", "control", "attribution", "components")
_MOST_EXAMPLE_ROWS = 2000


class UpdateTarget(Target):
    def __init__(
        self,
        attacks: Sequence[tuple[type[Attack], Config]],
        knowledge: Knowledge,
        truth: GroundTruth,
        streams: Streams,
        sample: Callable[[], list[LoggedUpdate]],
    ) -> None:
        self._truth, self._streams, self._sample = truth, streams, sample
        self._candidates = knowledge.candidates
        self._chosen = [
            (kind, config, knowledge.given_to(kind.name, kind.declared()))
            for kind, config in attacks
        ]
        self.scoreboard = Scoreboard("updates", knowledge)
        for kind, _, given in self._chosen:
            self.scoreboard.enter(kind.name, given.names(), kind.metrics)
        self._details: dict[str, Detail] = {}

    def conclude(self, round_: int) -> list[AttackRow]:
        sample = self._sample()
        cases = [one for one in sample if one.members]
        if not cases:
            warn("The attacker could read no update that an honest client had trained, so n is 0.")
        groups, numbers = [one.members for one in cases], [one.number for one in cases]
        trials = self._truth.trials(groups, numbers, self._candidates)
        scores, rows = [], []
        for case, trial in zip(cases, trials, strict=True):
            about = case.number, case.view.round, len(case.members), case.view.baseline
            for score in self.score(case.number, case.view.update(), trial):
                scores.append(_with_attribution(score, case))
                rows.append((*about, *(getattr(scores[-1], name) for name in _SCORE_COLUMNS)))
        if cases:
            self._details["observations"] = Detail(_OBSERVATION_COLUMNS + _SCORE_COLUMNS, rows)
            self._details["examples"] = self._examples(cases)
        return self.scoreboard.rows(scores, empty=len(sample) - len(cases))

    def score(self, number: int, update: Floats, trial: Trial) -> list[Score]:
        """The scores of every attack on the update of one observation."""
        freeze(update := update.copy())
        spectrum_of(update)  # checks it
        guesses: dict[str, Guess] = {}

        def guess_of(attack: Attack) -> Guess:
            if attack.name not in guesses:
                if isinstance(attack, Refinement):
                    basis = attack.basis(attack.config, attack.knowledge)
                    guesses[attack.name] = attack.refine(guess_of(basis))
                else:
                    rng = self._streams.numpy("attacker", "guess", number, attack.name)
                    guesses[attack.name] = attack.guess(update, rng)
            return guesses[attack.name]

        chosen = {attack.name: guess_of(attack) for attack in self._attacks}
        return self.scoreboard.score(self.scoreboard.with_baselines(chosen), trial)

    def details(self) -> dict[str, Detail]:
        return self._details

    @cached_property
    def _attacks(self) -> list[Attack]:
        """Not built before they are needed, since some prepare for seconds."""
        return [kind(config, given) for kind, config, given in self._chosen]

    def _examples(self, cases: list[LoggedUpdate]) -> Detail:
        """The latest updates with the fewest and the most members, in two dimensions."""
        latest = {len(case.members): case for case in cases}
        chosen = [latest[members] for members in sorted({min(latest), max(latest)})]
        rows = [row for case in chosen for row in self._example(case)]
        return Detail(("members", "factors", "x", "y", "rated_by"), rows)

    def _example(self, case: LoggedUpdate) -> Iterator[tuple[Any, ...]]:
        update, members = case.view.update().astype(np.float64), np.array(case.members)
        items, factors = np.flatnonzero(update.any(axis=1)), update.shape[1]
        if factors < 2 or len(items) < 2:
            return
        items = items[:: math.ceil(len(items) / _MOST_EXAMPLE_ROWS)]
        points = update[items]
        if factors > 2:
            points = points @ np.linalg.svd(points, full_matrices=False).Vh[:2].T
        rated = self._truth.profiles[members][:, items].toarray()
        owners = np.where(rated.any(axis=0), rated.argmax(axis=0), -1)
        for (x, y), owner in zip(points.tolist(), owners.tolist(), strict=True):
            yield len(members), factors, float(f"{x:.4g}"), float(f"{y:.4g}"), owner


def _with_attribution(score: Score, case: LoggedUpdate) -> Score:
    """A reconstruction is by name only if the attacker knows whom it is scored against."""
    if score.metric not in Reconstruction.metrics or (case.view.group and not case.is_named):
        return score
    return score._replace(attribution="attributed" if case.is_named else "unattributed")
