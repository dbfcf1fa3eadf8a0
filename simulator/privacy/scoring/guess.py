"""A guess scores itself against the truth, so a new privacy question is a new kind of guess."""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.format import AttackMetric
from simulator.common.arrays import Floats
from simulator.common.errors import InputError
from simulator.privacy.checks import as_floats
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.scoring.truth import Trial, Truth

TargetName = Literal["updates", "sketches", "clients"]


class Score(NamedTuple):
    metric: str
    value: float
    control: float
    attribution: str = "attributed"
    """It is "unattributed" where the attacker cannot tell whom its guess is about."""
    components: float = math.nan
    """The number of rankings among which the best match was chosen."""
    unconverged: float = math.nan
    """For a decoder with Markov chains, 1 if they had not mixed and else 0."""
    n: int = 1
    """The observations or victims that it stands for."""
    victim: int | None = None
    """The followed victim, if it is about one alone."""
    attack: str = ""


class Guess:
    """An attack's answer to one question. Give it `question`, `metrics` and `score`."""

    question: ClassVar[str]
    """A word for what is asked. Attacks on one question are compared with each other."""
    metrics: ClassVar[Mapping[str, str]]
    """The label of each metric, by name. A higher value is a larger leak."""
    leading: ClassVar[str | None] = None
    """The metric that attacks are judged by. Default: the first."""
    target: ClassVar[TargetName | None] = None
    """Set it if the guess makes sense about one target only."""
    baseline_knows: ClassVar[tuple[str, ...]] = ("popularity",)

    def score(self, truth: Truth) -> Mapping[str, float]:
        """Each metric's value. It is called for the real clients, and for as many strangers."""
        raise InputError(f"{type(self).__name__} needs a method score(self, truth).")

    @classmethod
    def baseline(cls, knowledge: Knowledge) -> "Guess | None":
        """The guess of somebody who knows `popularity` and sees nothing. It is scored too."""
        return None

    def evaluate(self, trial: Trial) -> list[Score]:
        """Each value beside its control. Override it if `score` alone cannot give them."""
        if not len(trial.members.clients):
            return []
        sides = [trial.members, trial.strangers]
        if trial.were_profiles_given:
            sides = [one._replace(profiles=one.profiles - one.known) for one in sides]
        values, controls = map(self.score, sides)
        return paired(values, controls, n=len(trial.victims) or 1)

    @classmethod
    def labels(cls) -> dict[str, AttackMetric]:
        if not (getattr(cls, "question", None) and isinstance(getattr(cls, "metrics", None), dict)):
            raise InputError(f"{cls.__name__} needs a `question`, and `metrics` with their labels.")
        leading = cls.leading or next(iter(cls.metrics), None)
        return {
            name: AttackMetric(label, cls.question, name == leading)
            for name, label in cls.metrics.items()
        }


def paired(values: Mapping[str, float], controls: Mapping[str, float], n: int = 1) -> list[Score]:
    return [
        Score(metric, float(value), float(controls.get(metric, math.nan)), n=n)
        for metric, value in values.items()
    ]


def checked(values: ArrayLike, *shape: int | str) -> Floats:
    """Part of a guess as an array of this shape, where a name stands for any length."""
    array = as_floats(values, "It")
    fits = array.ndim == len(shape) and all(
        isinstance(wanted, str) or wanted == length
        for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits:
        wanted = str(shape).replace("'", "")
        raise InputError(f"It must have the shape {wanted}, not {array.shape}.")
    if np.isnan(array).any():
        raise InputError("It holds NaN.")
    return array
