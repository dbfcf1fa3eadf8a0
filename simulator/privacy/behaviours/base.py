"""Node behaviour as a component."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simulator.common.registry import register
from simulator.engine.choices import Choices
from simulator.privacy.knowledge import AttackerComponent, Knowledge


class Behaviour(AttackerComponent, Choices):
    """One object acts for all corrupt nodes, which thus share what they see."""

    family = "behaviour"
    item: int | None = None
    """The item that it promotes, if any. The run then reports `item_exposure10`."""

    def __init__(
        self,
        config: Any,
        knowledge: Knowledge,
        is_online: Callable[[int], bool],
        rng: np.random.Generator,
    ) -> None:
        self.config, self.knowledge, self.is_online, self.rng = config, knowledge, is_online, rng
        self.prepare()

    def prepare(self) -> None:
        """Called once, before the first round."""


@register
class Passive(Behaviour):
    """Corrupt nodes follow the protocol, and only listen."""

    name = "passive"
