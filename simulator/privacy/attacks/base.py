"""The two kinds of attack: on one update at a time, and on named clients through a whole run."""

from collections.abc import Collection
from typing import ClassVar

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.common.errors import InputError
from simulator.privacy.knowledge import AttackerComponent, Knowledge
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.guess import Guess


class Attack(AttackerComponent):
    """Guesses something from one observed update. The type of the guess decides its metrics."""

    family = "attack"
    metrics: ClassVar[Collection[str] | None] = None
    """Which of its guess's metrics to report, even with nothing observed. By default, all."""

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        self.config = config
        self.knowledge = knowledge

    def guess(self, update: Floats, rng: np.random.Generator) -> Guess:
        """`update` is items x factors, the model after minus the model before. It is read-only."""
        raise InputError(f"The attack '{self.name}' needs a method guess(self, update, rng).")


class Refinement(Attack):
    """Improves on the guess of another attack, which is then run only once for both."""

    basis: ClassVar[type[Attack]]
    """That other attack. Give both the same `config` annotation."""

    def refine(self, guess: Guess) -> Guess:
        raise InputError(f"The attack '{self.name}' needs a method refine(self, guess).")

    def guess(self, update: Floats, rng: np.random.Generator) -> Guess:
        return self.refine(self.basis(self.config, self.knowledge).guess(update, rng))


class TrackingAttack(Attack):
    """Follows `knowledge.victims` through the run, and makes a guess about each by name."""

    has_checkpoints: ClassVar[bool] = True
    """If not, it is asked only at the end. The best of many noisy scores would overstate a leak."""

    def observe(self, view: View) -> None:
        """Take in one view, as it happens. Keep only what does not grow with the run."""
        raise InputError(f"The attack '{self.name}' needs a method observe(self, view).")

    def conclude(self, rng: np.random.Generator) -> Guess:
        """The guess so far. It is asked for now and then, and must not change later guesses."""
        raise InputError(f"The attack '{self.name}' needs a method conclude(self, rng).")
