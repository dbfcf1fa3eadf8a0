"""The choices that a protocol leaves to its nodes. Each default is the honest one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator.common.arrays import Floats
from simulator.learning.factors import ItemFactors


class Turn(NamedTuple):
    """What a client holds when it is about to send a token on."""

    client: int
    round: int
    """The round in which the token started."""
    walk: int
    """The token's number."""
    sender: int | None
    """Whom it came from, or None if the client starts it."""
    received: ItemFactors
    """The model as it came, or the client's own if it starts the token."""
    model: ItemFactors
    """What an honest client would send."""


class Choices:
    """The first four are the server's, and the others a client's."""

    def select(self, chosen: list[int], round_: int) -> list[int]:
        """The clients at which tokens start. With `protocol.buffer`, it is asked for each token."""
        return chosen

    def groups(self, chosen: list[int], size: int, round_: int) -> list[list[int]]:
        """The secure groups. Those left over join a group, since a small one would hide less."""
        return [part.tolist() for part in np.array_split(chosen, max(1, len(chosen) // size))]

    def length(self, client: int, length: int) -> int:
        """The hop counter of a token that starts at `client`. Geometric walks have none."""
        return length

    def craft(self, client: int, matrix: Floats, round_: int) -> Floats | None:
        """What to send `client` in place of the model's matrix. Its return then makes no step."""
        return None

    def route(self, client: int, neighbours: Sequence[int], drawn: int) -> int:
        """The neighbour to whom `client` passes a token."""
        return drawn

    def send(self, turn: Turn) -> ItemFactors:
        """The model that the client sends, derived from those of this or earlier turns."""
        return turn.model

    def trainings(self, count: int) -> int:
        """How often it says that this model was trained, which the `most-trained` merge trusts."""
        return count


HONEST = Choices()
