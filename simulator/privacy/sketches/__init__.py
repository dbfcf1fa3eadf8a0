"""Differentially private sketches of profiles, and the decoders that attack them."""

from simulator.privacy.sketches.blip import Blip
from simulator.privacy.sketches.config import DecodingConfig, SketchConfig
from simulator.privacy.sketches.decoder import Belief, Decoder, Decoding
from simulator.privacy.sketches.decoders import (
    ChainConfig,
    Collaborative,
    CollaborativeConfig,
    Joint,
    JointPrior,
    MessagePassing,
    Popularity,
    Single,
)
from simulator.privacy.sketches.factory import make_mechanism
from simulator.privacy.sketches.jlt import Jlt
from simulator.privacy.sketches.mechanism import Mechanism
from simulator.privacy.sketches.prior import Prior

__all__ = [
    "Belief",
    "Blip",
    "ChainConfig",
    "Collaborative",
    "CollaborativeConfig",
    "Decoder",
    "Decoding",
    "DecodingConfig",
    "Jlt",
    "Joint",
    "JointPrior",
    "Mechanism",
    "MessagePassing",
    "Popularity",
    "Prior",
    "Single",
    "SketchConfig",
    "make_mechanism",
]
