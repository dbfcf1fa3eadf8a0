"""Federated neural collaborative filtering: a shared MLP on a user's and an item's vector."""

from itertools import pairwise

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.common.compiled import compiled
from simulator.common.config import Count, Positive
from simulator.common.registry import register
from simulator.learning.layout import Changes, Update
from simulator.learning.model import Arrays, ClientBatch, Model, Profile
from simulator.models.batches import BatchConfig, draw_samples

Layers = list[tuple[Floats, Floats]]
"""The weights (inputs x outputs) and the biases of each layer."""
_SCORES_AT_ONCE = 4096  # so that the activations stay in the cache


class NcfConfig(BatchConfig):
    layers: list[Count] = [32, 16, 8]
    """The widths of the hidden layers, which are rectified."""
    layer_learning_rate: Positive = 0.3
    """The step of the layers. At 0.5, training on walks sometimes diverges."""


@register
class Ncf(Model):
    """The first layer takes the user's private vector, and below it the item's."""

    name = "ncf"
    config: NcfConfig

    def __init__(self, config: NcfConfig, items: int) -> None:
        super().__init__(config, items)
        self._shapes = list(pairwise([2 * config.factors, *config.layers, 1]))
        self._names = [(f"weights{k}", f"biases{k}") for k in range(1, len(self._shapes) + 1)]
        self.aggregation = {name: "mean" for pair in self._names for name in pair}

    def shared(self, rng: np.random.Generator) -> Arrays:
        config = self.config
        arrays = {"items": rng.normal(0, config.initial_spread, (self.items, config.factors))}
        for (weights, biases), shape in zip(self._names, self._shapes, strict=True):
            arrays[weights] = rng.normal(0, (2 / shape[0]) ** 0.5, shape)
            arrays[biases] = np.zeros(shape[1])
        return arrays

    def private(self, rng: np.random.Generator) -> Floats:
        return rng.normal(0, self.config.initial_spread, self.config.factors).astype(np.float32)

    def update(
        self, shared: Arrays, private: Floats, profile: Profile, rng: np.random.Generator
    ) -> Changes:
        size = self.config.batch_size
        items, rows, labels = draw_samples(profile, self.config, self.items, rng)
        before = shared["items"].take(items, axis=0)
        table, layers = before.copy(), [(w.copy(), b.copy()) for w, b in self._layers(shared)]
        for order, targets in zip(rows, labels, strict=True):
            for at in range(0, len(order), size):
                self._step(private, table, layers, order[at : at + size], targets[at : at + size])
        changes: dict[str, Floats | Update] = {"items": Update(items, table - before)}
        for names, arrays in zip(self._names, layers, strict=True):
            changes |= {name: one - shared[name] for name, one in zip(names, arrays, strict=True)}
        return changes

    def batch_scores(self, shared: Arrays, clients: ClientBatch, items: Ints) -> Floats:
        users, layers = np.array(clients.private), self._layers(shared)
        scores = np.empty((len(users), items.shape[1]), np.float32)
        lists, step = (
            np.broadcast_to(items, scores.shape),
            max(1, _SCORES_AT_ONCE // items.shape[1]),
        )
        for start in range(0, len(users), step):
            some = slice(start, start + step)
            outputs = _forward(layers, users[some, None], shared["items"][lists[some]])
            scores[some] = outputs[-1][..., 0]
        return scores

    def _layers(self, shared: Arrays) -> Layers:
        return [(shared[weights], shared[biases]) for weights, biases in self._names]

    def _step(
        self, user: Floats, table: Floats, layers: Layers, rows: Ints, labels: Floats
    ) -> None:
        """One batch of gradient descent, in place."""
        from scipy.special import expit

        config, vectors = self.config, table.take(rows, axis=0)
        *hidden, scores = _forward(layers, user, vectors)
        # The gradient by each layer's output, from the last layer back.
        gradient = (expit(scores) - labels[:, None]) / len(rows)
        rate, ones = config.layer_learning_rate, np.ones(len(rows), np.float32)
        for (weights, biases), inputs in zip(layers[:0:-1], hidden[::-1], strict=True):
            earlier = gradient.dot(weights.T)
            earlier *= inputs > 0
            weights -= rate * inputs.T.dot(gradient)
            biases -= rate * ones.dot(gradient)
            gradient = earlier
        (weights, biases), total = layers[0], ones.dot(gradient)
        of_user, of_item = weights[: len(user)], weights[len(user) :]
        by_user = of_user.dot(total)
        _subtract_rows(table, rows, gradient.dot(of_item.T), config.item_learning_rate)
        of_user -= (rate * user)[:, None] * total
        of_item -= rate * vectors.T.dot(gradient)
        biases -= rate * total
        user -= config.learning_rate * by_user


def _forward(layers: Layers, users: Floats, vectors: Floats) -> list[Floats]:
    """Each layer's outputs. A user's half of the first layer is computed once for all its items."""
    (weights, biases), factors = layers[0], vectors.shape[-1]
    outputs: list[Floats] = [vectors @ weights[factors:] + (users @ weights[:factors] + biases)]
    for weights, biases in layers[1:]:
        outputs.append(np.maximum(outputs[-1], 0, out=outputs[-1]) @ weights + biases)
    return outputs


@compiled
def _subtract_rows(table: Floats, rows: Ints, gradients: Floats, rate: float) -> None:
    """A row can come several times."""
    for sample in range(len(rows)):
        row = np.uint32(rows[sample])
        for factor in range(table.shape[1]):
            table[row, factor] -= np.float32(rate) * gradients[sample, factor]
