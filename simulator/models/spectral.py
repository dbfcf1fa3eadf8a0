"""A truncated SVD of the weighted clients x items matrix, made for noise: count, weigh, shrink.

The first round counts the items, and each later one is a step of subspace iteration. The server
uses nothing but the rounds' sums, so every statistic is released under the noise.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from simulator.common.arrays import Floats, Ints
from simulator.common.config import Config
from simulator.common.errors import InputError
from simulator.common.registry import register
from simulator.learning.layout import Changes, Layout, Update
from simulator.learning.learner import DivergedError
from simulator.learning.model import Arrays, ClientBatch, Model, Profile
from simulator.models.mf_kernels import dot_products

# These were chosen on validation items, under seeds from 100, on five data sets.
_SMOOTHING = 0.3  # of the mean count, added to each
_MEMORY = 0.9  # the weight of the earlier sums beside a new one
_LEAST_TRUST = 0.3
_TASTE_GAIN = 1.2  # in the scores, against popularity
_LIFT_SMOOTHING, _LIFT_POWER = 0.1, 0.25

_NEGLIGIBLE = 1e-5  # of a sum's norm, and still far above the rounding of float32
_COUNT_LEVELS, _FITTING_STEPS = 64, 15


class SpectralConfig(Config):
    factors: Annotated[int, Field(ge=1, le=4096)] = 16
    """Length of each user's and each item's vector."""


@register
class Spectral(Model):
    """With the item weights W, the columns of W x `items` are orthogonal axes, but for a lift.

    The first axis is popularity, and the others are tastes. `trust` is the share of each that is
    not noise. Until the items have been counted, the weights are zero.
    """

    name = "spectral"
    item_tables = ("items", "weights")
    needs_round_model = True
    draws_negatives = False
    update_norm = 1.0
    config: SpectralConfig

    def __init__(self, config: SpectralConfig, items: int) -> None:
        super().__init__(config, items)
        # Only the server has these.
        self._counts: Floats = np.zeros(items)
        self._total: Floats = np.zeros(1)
        self._is_noisy = False
        self._variance = 0.0
        """Of the noise on each entry of that running total."""

    @cached_property
    def layout(self) -> Layout:
        if (factors := self.config.factors) > self.items:
            raise InputError(f"model.factors = {factors} is more than the {self.items} items.")
        tables = {"items": (self.items, factors), "weights": (self.items,)}
        return Layout(self.items, tables, {"trust": (factors,), "is_noisy": (1,)})

    def shared(self, rng: np.random.Generator) -> Arrays:
        return self.layout.unpack(self.layout.pack({"trust": np.ones(self.config.factors)}))

    def update(
        self, shared: Arrays, private: None, profile: Profile, rng: np.random.Generator
    ) -> Changes:
        """The profile a, or once it is counted, Wa times its tastes. Either has the norm 1."""
        items = profile.items
        if not shared["weights"].any():
            return {"weights": Update(items, _unit(np.ones(len(items))))}
        weights, table = shared["weights"][items], shared["items"]
        # A doubtful axis gets more of the norm, so that the next sum shows it more clearly.
        tastes = np.square(weights) / _lifts(table[:, 0], items) @ table.take(items, axis=0)
        tastes /= np.sqrt(shared["trust"].clip(_LEAST_TRUST))
        tastes[0] = 0
        if not shared["is_noisy"].any():  # the server centres the sum, and the upload stays small
            return {"items": Update(items, np.outer(_unit(weights), _unit(tastes)))}
        # Without its popularity, more of the norm is left for what the server does not know.
        popularity = _unit(shared["weights"] * table[:, 0])
        centred = -(weights @ popularity[items]) * popularity
        centred[items] += weights
        return {"items": np.outer(_unit(centred), _unit(tastes))}

    def batch_scores(self, shared: Arrays, clients: ClientBatch, items: Ints) -> Floats:
        users = self.saved_private(shared, clients)["factors"]
        table = np.ascontiguousarray(shared["items"])
        return dot_products(users, np.arange(len(users)), table, items, False)

    def saved_private(self, shared: Arrays, clients: ClientBatch) -> Arrays:
        encoder = shared["weights"][:, None] * _axes(shared)
        encoder[:, 1:] *= _TASTE_GAIN
        return {"factors": clients.profiles @ encoder * shared["trust"]}

    def server_step(self, shared: Arrays, step: Arrays) -> Arrays:
        """The step's scale makes no difference. The table that no client wrote shows the noise."""
        counts, total = (step[name].astype(np.float64) for name in ("weights", "items"))
        if not (np.isfinite(counts).all() and np.isfinite(total).all()):
            raise DivergedError
        if not shared["weights"].any():
            return self._counted(counts, _noise_beside(counts, total)) if counts.any() else shared
        if not total[:, 1:].any():
            return shared
        weights = shared["weights"].astype(np.float64)
        earlier = _axes(shared)[:, 1:] * self.items**0.5
        # A sum of low rank leaves some axes open. This fills them from the earlier ones, in order.
        floor = _NEGLIGIBLE * np.linalg.norm(total) * np.linspace(1, 0.5, earlier.shape[1])
        return self._iterated(weights, total[:, 1:] + floor * earlier, np.square(counts).mean())

    def _counted(self, noisy: Floats, variance: float) -> Arrays:
        """Common items get less weight, and so do those whose count is mostly noise."""
        noise, self._is_noisy = variance**0.5, variance > 0
        self._counts = counts = shrunk_counts(noisy, noise)
        weights = (counts + _SMOOTHING * counts.mean()) ** -0.5
        if noise:
            weights *= (counts / (counts + noise)).clip(_NEGLIGIBLE)
        weights = _unit(weights)
        start = np.random.default_rng(0).standard_normal((self.items, self.config.factors))
        start[:, 0] = 1
        axes = np.linalg.qr(start * (weights * counts)[:, None]).Q[:, 1:]
        # Until a sum has shown the tastes, the scores are those of popularity.
        return self._published(weights, axes * _signs(axes), np.zeros(axes.shape[1]))

    def _iterated(self, weights: Floats, total: Floats, variance: float) -> Arrays:
        popularity = _unit(weights * self._counts)

        def centred(columns: Floats) -> Floats:
            return columns - np.outer(popularity, popularity @ columns)

        self._total = centred(total) + _MEMORY * self._total
        self._variance = variance + _MEMORY**2 * self._variance
        # Each row is multiplied by its Wiener factor. Its signal grows with its weighted count.
        energy, shares = np.square(self._total).mean(), self._counts * np.square(weights)
        signal = max(energy - self._variance, _NEGLIGIBLE * energy) * shares / shares.mean()
        kept = signal / (signal + self._variance) if self._variance else np.ones(self.items)
        shrunk = centred(self._total * kept[:, None])
        axes, strengths, turn = np.linalg.svd(shrunk, full_matrices=False)
        signs = _signs(axes)
        self._total = self._total @ turn.T * signs
        trust = 1 - self._variance * (kept @ kept) / np.square(strengths).clip(1e-300)
        return self._published(weights, axes * signs, trust.clip(_LEAST_TRUST))

    def _published(self, weights: Floats, tastes: Floats, trust: Floats) -> Arrays:
        """Both tables have entries of one size, so that rounding a row spoils neither."""
        axes = np.column_stack([_unit(weights * self._counts), tastes])
        table = axes / (weights[:, None] * self.items**0.5)
        table[:, 1:] *= _lifts(table[:, 0])[:, None]
        return {
            "items": table,
            "weights": weights,
            "trust": np.append(1, trust),
            "is_noisy": np.array([self._is_noisy], float),
        }


def shrunk_counts(noisy: Floats, noise: float) -> Floats:
    """Each count's posterior mean, under a prior that is fitted to all of them (by EM)."""
    if not noise:
        return noisy.clip(0)
    levels = np.linspace(0, 1, _COUNT_LEVELS) ** 2 * np.abs(noisy).max()
    widths = np.maximum(noise, np.gradient(levels) / 2)
    likelihoods = np.exp(-0.5 * np.square((noisy[:, None] - levels) / widths)) / widths + 1e-300
    prior = np.ones(_COUNT_LEVELS)
    for _ in range(_FITTING_STEPS):
        posteriors = likelihoods * prior
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        prior = posteriors.mean(axis=0)
    counts: Floats = posteriors @ levels
    return counts


def _noise_beside(counts: Floats, unwritten: Floats) -> float:
    """Its variance. A codec may spread the counts over other columns, and that is no noise."""
    unit = _unit(counts)
    variance = float(np.square(unwritten - np.outer(unit, unit @ unwritten)).mean())
    return variance if variance > _NEGLIGIBLE**2 * np.square(counts).mean() else 0.0


def _lifts(counts: Floats, items: Ints | slice = slice(None)) -> Floats:
    """A rare item is chosen more by taste than a common one, so its tastes count for more."""
    shares = counts[items].clip(0) / (counts.mean() or 1)
    lifts: Floats = (shares + _LIFT_SMOOTHING) ** -_LIFT_POWER
    return lifts


def _axes(shared: Arrays) -> Floats:
    axes = shared["weights"][:, None] * shared["items"]
    axes[:, 1:] /= _lifts(shared["items"][:, 0])[:, None]
    return axes


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)


def _signs(axes: Floats) -> Floats:
    """Those that make each one's largest entry positive, since LAPACK is free to choose."""
    signs: Floats = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return signs
