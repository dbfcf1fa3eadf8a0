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

        # Plain attributes, since a pydantic model's are slow to read.
        self._loss, self._epochs = config.loss, config.local_epochs
        self._rate, self._penalty = config.learning_rate, config.regularization
        self._indptr, self._items = train.indptr.astype(np.int64), train.indices.astype(np.uint32)
        self._ratings = train.data.astype(np.float32, copy=False)
        sizes = np.diff(train.indptr)
        # A client who has every item has no negatives.
        self._negatives: list[int] = np.where(sizes < items, config.negatives, 0).tolist()
        self.mean_samples = float(sizes.mean()) * config.local_epochs * (1 + config.negatives)
        most_positives = int(sizes.max()) * config.local_epochs
        self._ones = np.ones(most_positives, np.float32)
        self._order = np.empty(most_positives, np.uint32)
        self._drawn = np.empty(most_positives * (1 + config.negatives), np.uint32)
        self._rated = np.zeros(items, np.bool_)
        self._states = streams.numpy("training").integers(2**64, size=(users, 2), dtype=np.uint64)
        self._fixed = negatives == "fixed"
        self._pool = np.arange(items, dtype=np.uint32)
        if negatives == "popularity":  # in proportion to an item's count plus one
            self._pool = np.concatenate([self._pool, np.sort(self._items)])

    def train(self, client: int, model: ItemFactors, is_last_use: bool = False) -> ItemFactors:
        """Run the client's local epochs: update its vector, and return the trained item factors."""
        negatives = self._negatives[client]
        samples = draw_training(
            client,
            self._indptr,
            self._items,
            self._epochs,
            negatives,
            self._pool,
            self._fixed,
            self._states,
            self._rated,
            self._order,
            self._drawn,
        )
        rows, positives = self._drawn[:samples], samples // (1 + negatives)
        trained, table = model.edit(rows, is_last_use)
        user, rate, penalty = self.user_factors[client], self._rate, self._penalty
        if self._loss == "bpr":
            descend_pairwise(user, table, rows, negatives, rate, penalty)
            self.rows_trained += 2 * negatives * positives
        else:
            logistic, targets = self._loss == "logistic", self._ones
            if not logistic:
                targets = self._ratings[self._indptr[client] + self._order[:positives]]
            descend_pointwise(user, table, rows, negatives, targets, logistic, rate, penalty)
            self.rows_trained += samples
        self.trainings[client] += 1
        self.updates += 1
        return trained


def _initial(rows: int, factors: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((rows, factors), np.float32) * np.float32(INITIAL_SPREAD)
