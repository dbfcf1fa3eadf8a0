"""What an attack on updates is given, and what it may answer."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from simulator.arrays import Floats
from simulator.config import Config
from simulator.errors import InputError
from simulator.registry import Component

RECONSTRUCTION_METRICS = ("r_precision", "success_rate")


@dataclass(frozen=True)
class Knowledge:
    """All that an attack may know besides the update."""

    popularity: Floats
    """How many clients have each item. This counts as public."""
    known_profiles: csr_array
    """Candidates x items, 0 or 1: the part of each candidate's profile that the attacker holds."""


@dataclass(frozen=True)
class ItemScores:
    """One ranking of the items, scored against each member: `r_precision`, `success_rate`."""

    scores: Floats
    """A number for each item, higher for those more likely to be in a member's profile."""


@dataclass(frozen=True)
class Profiles:
    """Rankings without owners, scored by their best one-to-one match to the members."""

    scores: Floats
    """Guesses x items, each row as in `ItemScores`."""
    fallback: Floats | None = None
    """The ranking for members who are left without a guess. Without it they score as by chance."""


@dataclass(frozen=True)
class ClientScores:
    """Who contributed: `auc`, `precision`, `tpr_at_1pct_fpr`."""

    scores: Floats
    """A number for each row of `Knowledge.known_profiles`, higher for likelier members."""


@dataclass(frozen=True)
class ItemVectors:
    """A vector for each item, scored by its dependence on each profile: `dcor`, `dcor_unbiased`."""

    vectors: Floats
    """Items x any number of columns."""


Guess: TypeAlias = ItemScores | Profiles | ClientScores | ItemVectors


class Attack(Component):
    """Guesses something from one observed update. The type of the guess decides its metrics."""

    family = "attack"
    metrics: ClassVar[tuple[str, ...] | None] = None
    """Which of its guess's metrics to report, even with nothing observed. By default, all."""

    def __init__(self, config: Config, knowledge: Knowledge) -> None:
        self.config = config
        self.knowledge = knowledge

    def guess(self, update: Floats, rng: np.random.Generator) -> Guess:
        """`update` is items x factors, the model after minus the model before. It is read-only."""
        raise InputError(f"The attack '{self.name}' needs a method guess(self, update, rng).")


class Refinement(Attack):
    """Improves on the guess of another attack, which the scorer then runs only once for both."""

    basis: ClassVar[type[Attack]]
    """That other attack. Give both the same `config` annotation."""

    def refine(self, guess: Guess) -> Guess:
        raise InputError(f"The attack '{self.name}' needs a method refine(self, guess).")

    def guess(self, update: Floats, rng: np.random.Generator) -> Guess:
        return self.refine(self.basis(self.config, self.knowledge).guess(update, rng))
