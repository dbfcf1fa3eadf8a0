"""From settings to a mechanism."""

import numpy as np

from simulator.privacy.sketches.blip import Blip
from simulator.privacy.sketches.config import SketchConfig
from simulator.privacy.sketches.jlt import Jlt
from simulator.privacy.sketches.mechanism import Mechanism


def make_mechanism(config: SketchConfig, items: int, rng: np.random.Generator) -> Mechanism:
    """The mechanism of a `[sketch]` table. `rng` draws its public hashes or codewords."""
    if config.mechanism == "blip":
        return Blip(items, config.epsilon, rng, length=config.length, hashes=config.hashes)
    return Jlt(
        items,
        config.epsilon,
        rng,
        length=config.length,
        delta=config.delta,
        calibration=config.calibration,
    )
