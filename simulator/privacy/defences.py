"""What a client does to its update before anybody sees it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from simulator.arrays import Floats, Ints
from simulator.config import Config, Delta, NonNegative, Positive, Share
from simulator.errors import RunError
from simulator.learning.factors import ItemFactors
from simulator.privacy.accounting import gaussian_epsilon
from simulator.randomness import Streams
from simulator.registry import Component, register


class DefenceConfig(Config):
    """The keys of [defence] that belong to no one defence."""

    negatives: Literal["uniform", "popularity", "fixed"] = "uniform"
    """How training negatives are drawn: evenly, by popularity, or the same ones every time."""
    delta: Delta = 1e-6
    """The delta at which `dp_epsilon` is given."""


class Update(NamedTuple):
    """What one training changed: `changes[k]` is added to the row of `items[k]`."""

    items: Ints
    changes: Floats


class Defence(Component, ABC):
    """A defence is on when one of its keys differs from its default."""

    family = "defence"
    stage: ClassVar[int] = 0
    """Lower goes first. Clipping and noise go last, so that no other can void their guarantee."""

    def __init__(self, config: Any, items: int) -> None:
        self.config, self.items = config, items

    @abstractmethod
    def apply(self, update: Update, rng: np.random.Generator) -> Update:
        """The update to share in place of the true one."""


class PartialSharingConfig(Config):
    share: Share = 1.0
    """The share of its touched rows that a client keeps in its update, picked at random."""


@register
class PartialSharing(Defence):
    name = "share"
    config: PartialSharingConfig

    def apply(self, update: Update, rng: np.random.Generator) -> Update:
        rows = len(update.items)
        kept = np.sort(rng.choice(rows, math.ceil(self.config.share * rows), replace=False))
        return Update(update.items[kept], update.changes[kept])


class ClipConfig(Config):
    clip: Positive | None = None
    """A bound on the L2 norm of a client's whole update."""


@register
class Clip(Defence):
    name = "clip"
    stage = 1
    config: ClipConfig

    def apply(self, update: Update, rng: np.random.Generator) -> Update:
        norm, bound = float(np.linalg.norm(update.changes)), self.config.clip or math.inf
        return update if norm <= bound else Update(update.items, update.changes * (bound / norm))


class NoiseConfig(Config):
    noise: NonNegative = 0.0
    """The standard deviation of the Gaussian noise that a client who trains adds to every entry."""


@register
class Noise(Defence):
    name = "noise"
    stage = 2
    config: NoiseConfig

    def apply(self, update: Update, rng: np.random.Generator) -> Update:
        # On every row: rows without noise would show which items the client touched.
        noised = rng.standard_normal((self.items, update.changes.shape[1]), np.float32)
        noised *= self.config.noise
        noised[update.items] += update.changes
        return Update(np.arange(self.items), noised)


class Defences:
    """The defences of a run, in order."""

    def __init__(self, defences: Iterable[Defence], streams: Streams) -> None:
        ordered = sorted(defences, key=lambda defence: (defence.stage, defence.name))
        self._stages = [(defence, streams.numpy("defence", defence.name)) for defence in ordered]

    def protect(self, model: ItemFactors, trained: ItemFactors) -> ItemFactors:
        """The model that a client passes on, and keeps, having turned `model` into `trained`."""
        items = trained.rows_changed_from(model)
        update = Update(items, trained.take(items) - model.take(items))
        for defence, rng in self._stages:
            update = _checked(defence.apply(update, rng), defence, model)
        return model.plus(*update)


def _checked(update: Update, defence: Defence, model: ItemFactors) -> Update:
    """Sorted, and safe for compiled code, which does not check its indices."""
    items, changes = np.asarray(update.items), np.asarray(update.changes, np.float32)
    if items.ndim == 1 and changes.shape == (len(items), model.shape[1]):
        if (items[1:] <= items[:-1]).any():
            items, first = np.unique(items, return_index=True)
            changes = changes[first] if len(first) == len(changes) else changes
        in_range = not len(items) or (items[0] >= 0 and items[-1] < model.shape[0])
        if in_range and len(items) == len(changes) and items.dtype.kind in "iu":
            return Update(items, changes)
    raise RunError(
        f"The defence '{defence.name}' must return distinct items from 0 to {model.shape[0] - 1}, "
        f"and a row of {model.shape[1]} changes for each."
    )


def training_epsilon(clip: float, noise: float, trainings: int, delta: float) -> float:
    """Epsilon for replacing one client's whole profile, which moves an update by up to 2 x clip.

    Gaussian mechanisms compose exactly: k of them are one, with sqrt(k) times the sensitivity.
    """
    return gaussian_epsilon(noise / (2 * clip * math.sqrt(trainings)), delta) if trainings else 0.0
