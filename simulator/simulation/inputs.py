"""What a run reads from files."""

from dataclasses import dataclass

from simulator.common.arrays import Floats, Ints
from simulator.data.dataset import Dataset
from simulator.data.traces import Trace
from simulator.network.config import NetworkConfig
from simulator.network.units import Spread


@dataclass(frozen=True, eq=False)
class Inputs:
    """Read once, by the command, and handed to the workers."""

    dataset: Dataset | None
    """None for synthetic data, which each run makes from its seed."""
    edges: Ints | None = None
    trace: Trace | None = None
    round_trips: Floats | None = None
    attribute: Ints | None = None

    def network(self, config: NetworkConfig) -> NetworkConfig:
        """With a latency matrix, deadlines and timeouts go by its mean, and allow for a tail."""
        if self.round_trips is None:
            return config
        latency = str(Spread("exponential", float(self.round_trips.mean()) / 2))
        return config.model_copy(update={"latency": latency})
