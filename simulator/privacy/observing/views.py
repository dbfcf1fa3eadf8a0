"""What an attacker learns from one message."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.learning.factors import ItemFactors

Baseline = Literal["token", "server", "sender", "other"]


class View(NamedTuple):
    """The first five fields are always there. The others need a message that it can read."""

    round: int
    """The round in which the token started; for an unreadable message, the current one."""
    time: float
    """When it was sent, in simulated seconds."""
    sender: int
    receiver: int
    size: int
    delivered: bool | None = None
    kind: str | None = None
    """As in ledger.csv, "group sum" for a secure group's, or "published" for the public."""
    walk: int | None = None
    """The token's number. The attacker is assumed to recognise a token that it has seen."""
    model: ItemFactors | None = None
    is_own_model: bool = False
    """Whether a client starts a token with the model that it keeps."""
    group: tuple[int, ...] | None = None
    """The clients in a secure sum, but for colluders who added nothing. `model` is the mean."""
    changed_rows: Ints | None = None
    """Under `changed_rows_only`, the rows that the message marks as changed by the walk."""
    earlier: View | None = None
    """The view whose model this one is best compared with, if it has seen any."""
    baseline: Baseline | None = None
    """Which that is: of this token, from the server, of the sender's model, or any other."""
    items: int = 0
    """How many of the model's rows belong to items."""
    length: int | None = None
    """The token's visits, if the attacker's own server set its hop counter."""

    def update(self) -> Floats:
        """Items x factors: the item rows of `model` minus those of `earlier.model`."""
        if self.model is None or self.earlier is None or self.earlier.model is None:
            raise ValueError("This view has no update. Check that view.earlier is not None.")
        update = self.model.dense() - self.earlier.model.dense()
        if self.changed_rows is not None:
            is_hidden = np.ones(len(update), np.bool_)
            is_hidden[self.changed_rows] = False
            update[is_hidden] = 0
        return update[: self.items]
