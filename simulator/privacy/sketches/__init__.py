"""Differentially private sketches of profiles, and the decoders that attack them."""

from simulator.privacy.sketches.blip import Blip
from simulator.privacy.sketches.config import DecodingConfig, SketchConfig
from simulator.privacy.sketches.factory import make_mechanism
from simulator.privacy.sketches.jlt import Jlt
from simulator.privacy.sketches.mechanism import Mechanism

__all__ = ["Blip", "DecodingConfig", "Jlt", "Mechanism", "SketchConfig", "make_mechanism"]
