"""The epsilon of each client's updates seen alone, or the reason why there is none."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cloudpickle
import numpy as np

from simulator.common.errors import warn
from simulator.common.parts import Column, Metric, Part, Summary
from simulator.common.registry import Component
from simulator.defences.guarantee import UpdateGuarantee


class Epsilons(Part):
    """Every epsilon of a run with a clip and noise comes from here."""

    labels = {
        "dp_epsilon": Metric("ε of each update seen alone", "epsilon", "lower", "guarantee"),
        "dp_delta": Metric("δ of training", "number", "lower", "guarantee"),
        "dp_noise": Metric("Noise that each client adds", "number", None, "guarantee"),
    }

    def __init__(
        self,
        guarantee: UpdateGuarantee,
        trainings: Sequence[int],
        plugins: Sequence[Component],
        no_epsilon_reason: str | None,
        no_amplification_reason: str | None,
    ) -> None:
        """`trainings` counts each client's as the run goes. `plugins` see the true updates."""
        self.guarantee, self._trainings = guarantee, trainings
        self._states = [(plugin, _state_of(plugin)) for plugin in plugins]
        self.is_empty_zero = not plugins
        """Whether an empty profile is known to give an update of zeros."""
        self.no_epsilon_reason = no_epsilon_reason
        self.no_amplification_reason = no_amplification_reason

    @contextmanager
    def server_step(self) -> Iterator[None]:
        """What a model keeps from the server's step is public, and may stay on it."""
        self._check_states()
        yield
        self._states = [(plugin, _state_of(plugin)) for plugin, _ in self._states]

    def finish(self) -> None:
        self._check_states()
        if self.no_epsilon_reason:
            warn(f"Some runs have no epsilon, since {self.no_epsilon_reason}.")

    def summary(self) -> Summary:
        guarantee = self.guarantee
        if self.no_epsilon_reason:
            return {"no_epsilon_reason": self.no_epsilon_reason, "dp_noise": guarantee.noise}
        return {
            "dp_epsilon": guarantee.epsilon(max(self._trainings)),
            "dp_delta": guarantee.delta,
            "dp_adjacency": guarantee.adjacency,
            "dp_noise": guarantee.noise,
        }

    def by_client(self) -> dict[str, Column]:
        if self.no_epsilon_reason:
            return {}
        return {"dp_epsilon": self.guarantee.epsilons(np.array(self._trainings, np.float64))}

    def _check_states(self) -> None:
        """One object serves all clients, so what it keeps may take a profile past the clip."""
        for plugin, state in self._states:
            if not self.no_epsilon_reason and (state is None or state != _state_of(plugin)):
                self.no_epsilon_reason = (
                    f"the {plugin.family} '{plugin.name}' keeps state on `self`, which may pass "
                    "from one client to the next"
                )


def _state_of(plugin: Component) -> bytes | None:
    """None if it cannot be read."""
    on_classes = [
        value
        for base in type(plugin).__mro__
        for name, value in vars(base).items()
        if not (name.startswith(("__", "_abc")) or callable(value) or hasattr(value, "__get__"))
    ]
    try:
        state: bytes = cloudpickle.dumps([plugin.kept_state(), on_classes])
    except (TypeError, AttributeError):
        return None
    return state
