"""Local training. The user factors P live here and never leave."""

import numpy as np
from scipy.sparse import csr_array

from simulator.arrays import Floats
from simulator.errors import RunError
from simulator.learning.config import ModelConfig
from simulator.learning.factors import ItemFactors
from simulator.learning.kernels import descend_pairwise, descend_pointwise
from simulator.learning.sampling import draw_training
from simulator.randomness import Streams

INITIAL_SPREAD = 0.1
# Sound factors stay below 10. Waiting for an overflow would let a wrecked run pass as finished.
DIVERGED_AT = 1e5


class DivergedError(RunError):
    """The factors have grown without bound."""


def check_bounded(factors: Floats) -> None:
    if not np.abs(factors).max() < DIVERGED_AT:  # NaN fails too
        raise DivergedError


class Learner:
    """Every client's private state: its profile, its vector and its random streams."""

    def __init__(
        self, config: ModelConfig, train: csr_array, streams: Streams, negatives: str = "uniform"
    ) -> None:
        users, items = train.shape
        self.user_factors = _initial(users, config.factors, streams.numpy("user factors"))
        self.initial = ItemFactors(_initial(items, config.factors, streams.numpy("item factors")))
        self.trainings = [0] * users
        self.updates = self.rows_trained = 0

        self._config = config
        self._starts: list[int] = train.indptr.tolist()
        self._items = train.indices.astype(np.uint32)
        self._ratings = train.data.astype(np.float32, copy=False)
        self._ones = np.ones(items * config.local_epochs, np.float32)
        self._rated = np.zeros(items, np.bool_)
        self._states = streams.numpy("training").integers(2**64, size=(users, 2), dtype=np.uint64)
        self._fixed = negatives == "fixed"
        self._pool = np.arange(items, dtype=np.uint32)
        if negatives == "popularity":  # in proportion to an item's count plus one
            self._pool = np.concatenate([self._pool, np.sort(self._items)])

    def train(self, client: int, model: ItemFactors) -> ItemFactors:
        """Run the client's local epochs: update its vector, and return the trained item factors."""
        config = self._config
        start, end = self._starts[client], self._starts[client + 1]
        negatives = config.negatives if end - start < len(self._rated) else 0
        order = np.empty(config.local_epochs * (end - start), np.uint32)
        rows = np.empty(len(order) * (1 + negatives), np.uint32)
        profile, states = self._items[start:end], self._states[client]
        draw_training(profile, negatives, self._pool, self._fixed, states, self._rated, order, rows)
        trained, table = model.edit(rows)
        user, rate, penalty = self.user_factors[client], config.learning_rate, config.regularization
        if config.loss == "bpr":
            descend_pairwise(user, table, rows, negatives, rate, penalty)
            self.rows_trained += 2 * negatives * len(order)
        else:
            logistic = config.loss == "logistic"
            targets = self._ones[: len(order)] if logistic else self._ratings[start:end][order]
            descend_pointwise(user, table, rows, negatives, targets, logistic, rate, penalty)
            self.rows_trained += len(rows)
        self.trainings[client] += 1
        self.updates += 1
        return trained


def _initial(rows: int, factors: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((rows, factors), np.float32) * np.float32(INITIAL_SPREAD)
