"""EASE, Steck's linear autoencoder: each item is regressed on all the others."""

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.common.config import Config, Positive
from simulator.common.registry import register
from simulator.learning.layout import Layout
from simulator.learning.model import Arrays, CentralModel, ClientBatch

_CLIENTS_AT_ONCE = 256


class EaseConfig(Config):
    regularization: Positive = 300.0
    """L2 penalty on the weights."""


@register
class Ease(CentralModel):
    """The shared matrix is items x items, and a client's scores are its profile times that."""

    name = "ease"
    has_closed_form = True
    config: EaseConfig

    @property
    def layout(self) -> Layout:  # without making the matrix, which may not fit
        return Layout(self.items, {"items": (self.items, self.items)}, {})

    def shared(self, rng: np.random.Generator) -> Arrays:
        return {"items": np.zeros(self.layout.shape, np.float32)}

    def fit(self, shared: Arrays, clients: ClientBatch) -> Arrays:
        from scipy import linalg

        profiles = clients.profiles.astype(np.float64)
        gram = (profiles.T @ profiles).toarray()
        gram[np.diag_indices(self.items)] += self.config.regularization
        weights = linalg.inv(gram, overwrite_a=True)
        weights /= -weights.diagonal()
        np.fill_diagonal(weights, 0)
        return {"items": weights}

    def batch_scores(self, shared: Arrays, clients: ClientBatch, items: Ints) -> Floats:
        profiles = clients.profiles
        scores = np.empty((profiles.shape[0], items.shape[1]), np.float32)
        lists = np.broadcast_to(items, scores.shape)
        for start in range(0, len(scores), _CLIENTS_AT_ONCE):
            some = slice(start, start + _CLIENTS_AT_ONCE)
            scores[some] = np.take_along_axis(profiles[some] @ shared["items"], lists[some], axis=1)
        return scores
