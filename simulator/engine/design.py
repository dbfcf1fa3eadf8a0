"""What everybody knows about a protocol, its attackers included."""

from dataclasses import dataclass
from typing import Literal

ONE_BETWEEN_RELAYS = 3
"""The length of the shortest walk that is trained under `relay_ends`."""


@dataclass(frozen=True)
class StepDesign:
    """How a server turns the returned updates into its step."""

    returns: int
    """The updates in one step, without faults."""
    weight: float
    """The weight of each update that is not trimmed, before any adaptation."""
    trimmed: int
    """How many returns are dropped at each end."""
    is_adaptive: bool
    """Whether a row then moves by s / sqrt(1 + v), where v adds up its squared sums s."""
    row_bound: float | None


@dataclass(frozen=True)
class Design:
    walk_length: int | None = None
    """The visits of a token, on average. None if the protocol does not say."""
    is_geometric: bool = False
    """Whether a walk ends by chance, and not by a hop counter."""
    beta: float = 0.0
    """The chance that a visited client passes a token on without training."""
    relay_ends: bool = False
    """Whether the first and the last client of a walk never train it."""
    has_secure_groups: bool = False
    checks_model: bool = False
    """Whether a secure group gives up unless all its members got the same model."""
    merge: Literal["average", "most-trained"] | None = None
    """How a client joins a token's model with its own, where clients keep models."""
    step: StepDesign | None = None
    """None without a server."""
