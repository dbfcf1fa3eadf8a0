"""The [model] and [evaluation] tables."""

from typing import Annotated, Literal

from pydantic import Field

from simulator.config import Config, Count, NonNegative, Positive


class ModelConfig(Config):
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


class EvaluationConfig(Config):
    every: Count = 1
    """Rounds between two points of the curve. The last round is always evaluated."""
