"""A server that gives each victim a column of the sum to itself, by what it sends to whom.

Compare Pasquini et al., "Eluding Secure Aggregation in Federated Learning via Model Inconsistency".
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from simulator.common.arrays import Floats
from simulator.common.config import Config
from simulator.common.registry import register
from simulator.privacy.behaviours.base import Behaviour
from simulator.privacy.knowledge import Knowledge

_MARK = 6e4  # about the most that float16 holds. One step on it dwarfs any honest user factor


class CraftConfig(Config):
    honest_rounds: Annotated[int, Field(ge=0, le=10**8)] = 0
    """Rounds of training before the server begins to craft models, which it does to the end."""


class Stage(NamedTuple):
    columns: dict[int, int]
    """The victims of a round, each with its column. Column 0 is for all other clients."""
    is_marking: bool


def stage_of(round_: int, knowledge: Knowledge) -> Stage:
    """The victims take turns, as many at once as there are columns."""
    settings, victims = knowledge.settings, knowledge.victims.tolist()
    if (crafted := round_ - 1 - settings["attacker.honest_rounds"]) < 0 or not victims:
        return Stage({}, False)
    design, room = knowledge.design, settings["model.factors"] - 1
    if design.checks_model and design.step:  # each victim then needs a group to itself
        size = settings["protocol.secure_group"]
        room = min(room, 1 if size == "all" else design.step.returns // size)
    turn, is_marking = crafted, False
    if settings["model.kind"] == "mf":
        turn, is_marking = crafted // 2, crafted % 2 == 0
    first = turn % math.ceil(len(victims) / room) * room
    batch = victims[first : first + room]
    return Stage({victim: column for column, victim in enumerate(batch, 1)}, is_marking)


@register
class Craft(Behaviour):
    """Under `mf` it marks in one round, and reads in the next.

    A mark is a model with one huge column, which turns a client's user factor onto that axis. On a
    model of zeros, the client's whole update then lies in that column. A clip changes nothing in
    that, since the other clients are marked too. `spectral` keeps no state, so a victim is simply
    sent one axis, and the others none. Where a group checks its model, all of it gets the victim's.
    """

    name = "craft"
    needs = ("craft",)
    config: CraftConfig

    @classmethod
    def why_not(cls, settings: Mapping[str, Any]) -> str | None:
        if "server" not in settings["attacker.position"]:
            return 'It is the server that crafts models. Add "server" to attacker.position.'
        if settings["model.kind"] not in ("mf", "spectral") or settings["model.factors"] < 2:
            return "It can craft only `mf` and `spectral`, with two factors or more."
        if settings.get("model.loss") == "squared":
            return "Its models would make the squared loss diverge."
        if settings.get("protocol.buffer"):
            return "It works in rounds. Unset protocol.buffer."
        if settings["attacker.honest_rounds"] >= settings.get("stop.rounds", math.inf):
            return "The run ends before it begins. Lower attacker.honest_rounds."
        return None

    def prepare(self) -> None:
        self._is_mf = self.knowledge.settings["model.kind"] == "mf"
        self._victims = set(self.knowledge.victims.tolist())
        self._stage = Stage({}, False)
        self._columns: dict[int, int] = {}
        self._models: dict[int, Floats] = {}
        self._marked: set[int] = set()
        """Those who have been given a victim's column."""

    def select(self, chosen: list[int], round_: int) -> list[int]:
        """The victims come first. Whoever else has one of their marks would blur their columns."""
        self._stage = stage = stage_of(round_, self.knowledge)
        self._columns, self._models = dict(stage.columns), {}
        victims = list(filter(self.is_online, stage.columns))
        left_out = self._marked.union(victims)
        if stage.is_marking and self.knowledge.design.checks_model:
            left_out = self._victims
        others = [one for one in chosen if one not in left_out]
        return victims + others[: max(0, len(chosen) - len(victims))] or chosen

    def groups(self, chosen: list[int], size: int, round_: int) -> list[list[int]]:
        if not (self._stage.columns and self.knowledge.design.checks_model):
            return super().groups(chosen, size, round_)
        count = max(1, len(chosen) // size)
        groups = [chosen[first::count] for first in range(count)]
        for group in groups:
            self._columns |= dict.fromkeys(group, self._columns.get(group[0], 0))
        return groups

    def craft(self, client: int, matrix: Floats, round_: int) -> Floats | None:
        if not self._stage.columns:
            return None
        column = self._columns.get(client, 0)
        if column and self._stage.is_marking:
            self._marked.add(client)
        if column not in self._models:
            self._models[column] = self._model_for(column, np.zeros_like(matrix))
        return self._models[column]

    def _model_for(self, column: int, matrix: Floats) -> Floats:
        if self._stage.is_marking:
            matrix[:, column] = _MARK * self.rng.uniform(0.5, 1, len(matrix))
        elif not self._is_mf:  # equal weights, in the last column
            matrix[:, [column, -1]] = len(matrix) ** -0.5
        return matrix
