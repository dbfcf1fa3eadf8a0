"""A server that gives each victim a column of the sum to itself, by what it sends to whom.

Compare Pasquini et al., "Eluding Secure Aggregation in Federated Learning via Model Inconsistency".
"""

import math
from collections import defaultdict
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
    design, columns = knowledge.design, settings["model.factors"] - 1
    room = columns
    if design.checks_model and design.step:  # each victim then needs a group to itself
        size = settings["protocol.secure_group"]
        room = min(room, 1 if size == "all" else design.step.returns // size)
    turn, is_marking = crafted, False
    if settings["model.kind"] == "mf" or design.checks_model:
        turn, is_marking = crafted // 2, crafted % 2 == 0
    first = turn % math.ceil(len(victims) / room) * room
    batch = enumerate(victims[first : first + room], first)
    return Stage({victim: 1 + place % columns for place, victim in batch}, is_marking)


@register
class Craft(Behaviour):
    """Under `mf` it marks in one round, and reads in the next.

    A mark is a model with one huge column, which turns a client's user factor onto that axis. On a
    model of zeros, the client's whole update then lies in that column. A clip changes nothing in
    that, since the other clients are marked too. `spectral` keeps no state, so a victim is simply
    sent one axis, and the others none.

    Where a group checks its model, all of it gets the victim's mark, and only the victim is then
    read. Under `spectral` the group counts twice, once without the victim.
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
        if settings.get("protocol.relay_ends") or settings["network.codec"] == "low-rank":
            return (
                "It has no models for relaying ends or `low-rank`, and would fail for that alone."
            )
        if settings["attacker.honest_rounds"] >= settings.get("stop.rounds", math.inf):
            return "The run ends before it begins. Lower attacker.honest_rounds."
        return None

    def prepare(self) -> None:
        self._is_mf = self.knowledge.settings["model.kind"] == "mf"
        self._victims = set(self.knowledge.victims.tolist())
        self._stage = Stage({}, False)
        self._columns: dict[int, int] = {}
        self._models: dict[int, Floats] = {}
        self._marked: defaultdict[int, set[int]] = defaultdict(set)
        """By column."""
        self._counted: list[int] = []

    def select(self, chosen: list[int], round_: int) -> list[int]:
        """The victims come first. Whoever else has one of their marks would blur their columns."""
        self._stage = stage = stage_of(round_, self.knowledge)
        self._columns, self._models = dict(stage.columns), {}
        if not (victims := list(filter(self.is_online, stage.columns))):
            return chosen
        marked = set(victims).union(*(self._marked[one] for one in stage.columns.values()))
        others = [one for one in chosen if one not in marked]
        selected = victims + others[: max(0, len(chosen) - len(victims))]
        if not self.knowledge.design.checks_model:
            return selected
        if not self._is_mf:
            self._counted = selected if stage.is_marking else self._counted
            return self._counted or selected
        if stage.is_marking:
            selected = victims + sorted(set(chosen) - self._victims)
        if self.knowledge.settings["protocol.secure_group"] != "all":
            return selected
        # A bare majority is marked, and the victim is read among the rest.
        majority = len(chosen) // 2 + 1
        filled = list(dict.fromkeys(selected + chosen))
        return filled[: majority if stage.is_marking else max(majority, len(selected))]

    def groups(self, chosen: list[int], size: int, round_: int) -> list[list[int]]:
        victims, is_marking = self._stage
        if not (victims and self.knowledge.design.checks_model):
            return super().groups(chosen, size, round_)
        count = max(1, len(chosen) // size)
        groups = [chosen[first::count] for first in range(count)]
        for group in groups:
            self._columns |= dict.fromkeys(group, victims.get(group[0], 0))
        if self._is_mf or is_marking:
            return groups
        return [[one for one in group if one not in victims] for group in groups]

    def craft(self, client: int, matrix: Floats, round_: int) -> Floats | None:
        if not self._stage.columns:
            return None
        column = self._columns.get(client, 0)
        if column and self._stage.is_marking and self._is_mf:
            self._marked[column].add(client)
        if column not in self._models:
            self._models[column] = self._model_for(column, np.zeros_like(matrix))
        return self._models[column]

    def _model_for(self, column: int, matrix: Floats) -> Floats:
        if self._is_mf and self._stage.is_marking:
            matrix[:, column] = _MARK * self.rng.uniform(0.5, 1, len(matrix))
        elif not (self._is_mf or self.knowledge.design.checks_model):
            matrix[:, [column, -1]] = len(matrix) ** -0.5  # the last column has the weights
        return matrix
