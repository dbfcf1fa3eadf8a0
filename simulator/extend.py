"""Everything that a plugin needs."""

from simulator.config import Config
from simulator.learning.factors import ItemFactors
from simulator.network.mailbox import Steps
from simulator.network.message import SERVER
from simulator.privacy.attacks import Attack, ClientScores, ItemScores, ItemVectors, Profiles
from simulator.privacy.defences import Defence, Update
from simulator.privacy.sketches import Belief, Decoder
from simulator.protocols.base import MergeConfig, ServerlessProtocol, ServerProtocol
from simulator.protocols.server import ServerConfig
from simulator.protocols.token import Token
from simulator.registry import register

__all__ = [
    "SERVER",
    "Attack",
    "Belief",
    "ClientScores",
    "Config",
    "Decoder",
    "Defence",
    "ItemFactors",
    "ItemScores",
    "ItemVectors",
    "MergeConfig",
    "Profiles",
    "ServerConfig",
    "ServerProtocol",
    "ServerlessProtocol",
    "Steps",
    "Token",
    "Update",
    "register",
]
