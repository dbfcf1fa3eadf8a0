"""Matrix factorisation by stochastic gradient descent. Only the item factors are shared."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, ValidationInfo, field_validator
from scipy.sparse import csr_array

from simulator.common.arrays import Floats, Ints
from simulator.common.config import Config, NonNegative, Positive
from simulator.common.errors import InputError
from simulator.common.randomness import Streams
from simulator.common.registry import register
from simulator.learning.layout import Changes, Layout, Update
from simulator.learning.learner import Learner
from simulator.learning.model import Arrays, Model, Profile
from simulator.learning.sampling import NegativeSampling
from simulator.models.mf_kernels import LOSSES, Descent, descend
from simulator.models.mf_learner import FactorisationLearner

INITIAL_SPREAD = 0.1


class FactorisationConfig(Config):
    factors: Annotated[int, Field(ge=1, le=4096)] = 32
    """Length of each user's and each item's vector."""
    loss: Literal["logistic", "bpr", "squared"] = "logistic"
    """`squared` fits the ratings as they stand, and 0 for negatives."""
    learning_rate: Positive = 0.05
    """Step of a client's stochastic gradient descent."""
    regularization: NonNegative = 0.01
    """L2 penalty on the two vectors of each step."""
    negatives: Annotated[int, Field(ge=0, le=1000)] = 4
    """Items that a client has not rated, drawn for each that it has."""
    local_epochs: Annotated[int, Field(ge=1, le=1000)] = 1
    """Passes over the client's items in one training."""
    biases: bool = False
    """Add a shared bias for each item, and a private one for each user."""

    @field_validator("negatives")
    @classmethod
    def _bpr_has_negatives(cls, negatives: int, others: ValidationInfo) -> int:
        if not negatives and others.data.get("loss") == "bpr":
            raise ValueError("BPR needs at least one negative for each item")
        return negatives


@register
class Factorisation(Model):
    """With biases, the last entry of a user's vector and of each item's row is its bias."""

    name = "mf"
    config: FactorisationConfig

    @classmethod
    def check(cls, config: FactorisationConfig, has_ratings: bool) -> None:
        if config.loss == "squared" and not has_ratings:
            raise InputError('model.loss = "squared" needs ratings, and the data has none.')

    @property
    def predicts_ratings(self) -> bool:
        return self.config.loss == "squared"

    @cached_property
    def layout(self) -> Layout:
        biases = {"biases": (self.items,)} if self.config.biases else {}
        return Layout(self.items, {"items": (self.items, self.config.factors), **biases}, {})

    def shared(self, rng: np.random.Generator) -> Arrays:
        return self.layout.unpack(self._initial(self.items, rng))

    def private(self, rng: np.random.Generator) -> Floats:
        return self._initial(1, rng).ravel()

    def update(
        self, shared: Arrays, private: Floats, profile: Profile, rng: np.random.Generator
    ) -> Changes:
        """Each epoch takes the client's items in a new order, each followed by its negatives."""
        size, epochs = len(profile.items), range(self.config.local_epochs)
        order = np.concatenate([rng.permutation(size) for _ in epochs])
        negatives = profile.negatives(len(order) * self.config.negatives)
        negatives = negatives.reshape(len(order), len(negatives) // max(1, len(order)))
        samples = np.column_stack([profile.items[order], negatives]).ravel()
        items, rows = np.unique(samples, return_inverse=True)
        before = np.column_stack([table[items] for table in shared.values()])
        after = before.copy()
        targets = (
            profile.ratings[order] if self.predicts_ratings else np.ones_like(order, "float32")
        )
        descend(
            private,
            after,
            rows.astype(np.uint32),
            negatives.shape[1],
            targets,
            *self._descent.kernel,
        )
        changes = self.layout.unpack(after - before)
        return {name: Update(items, change) for name, change in changes.items()}

    def scores(self, shared: Arrays, private: Floats, items: Ints) -> Floats:
        scores: Floats = shared["items"][items] @ private[: self.config.factors]
        return scores + shared["biases"][items] + private[-1] if self.config.biases else scores

    def compiled_learner(
        self, train: csr_array, streams: Streams, negatives: NegativeSampling
    ) -> Learner:
        items = self.layout.pack(self.shared(streams.numpy("item factors")))
        users = self._initial(train.shape[0], streams.numpy("user factors"))
        return FactorisationLearner(
            self._descent, self.layout, items, users, train, streams, negatives
        )

    @property
    def _descent(self) -> Descent:
        config = self.config
        return Descent(
            epochs=config.local_epochs,
            negatives=config.negatives,
            loss=LOSSES[config.loss],
            has_biases=config.biases,
            learning_rate=config.learning_rate,
            regularization=config.regularization,
        )

    def _initial(self, rows: int, rng: np.random.Generator) -> Floats:
        factors = rng.standard_normal((rows, self.config.factors), np.float32)
        return np.pad(factors * np.float32(INITIAL_SPREAD), [(0, 0), (0, int(self.config.biases))])
