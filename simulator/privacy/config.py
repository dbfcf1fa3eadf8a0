"""The [attacker] table."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from simulator.common.config import Chance, Config, Count, Share
from simulator.engine.base import Position


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Positions = Annotated[list[Position], Field(min_length=1), BeforeValidator(_listed)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class AttackerConfig(Config):
    position: Positions | None = None
    """`server`, `peers`, `eavesdropper`, `public`, or a list. Default: the first that applies."""
    fraction: Chance = 0.1
    """The share of clients (`peers`), or of links, the server's included (`eavesdropper`)."""
    attacks: Names | None = None
    """Names of attacks and decoders. Default: all that apply."""
    samples: Count = 100
    """Observations that are attacked, drawn evenly from the whole run."""
    known_fraction: Share = 1.0
    """The share of each profile that is given to an attack that knows `known_profiles`."""
    victims: Count = 50
    """Honest clients who are followed through the run, drawn before it starts."""
    knows_graph: bool = True
    """Whether attacks that ask for the graph are given it."""
    behaviour: str = "passive"
    """What corrupt nodes do: `passive`, `isolate`, `craft`, `promote`, or a plugin's name."""
    attribute: Annotated[str, Field(min_length=1)] | None = None
    """Run the attack `attribute` on this column of `data.attributes`, such as `"gender"`."""
    audit: bool = False
    """Replay the run with canary clients, and attack them for `audit_epsilon`."""
    audit_replays: Annotated[int, Field(ge=1, le=10**4)] = 4
    """Each replay tests every honest client once. More give a bound closer to the truth."""
    prior_share: Annotated[float, Field(ge=0, lt=1)] = 600 / 943
    """The share of users, never attacked, who train the decoders' priors. Default: 600 of 943."""
    profile_size: Literal["known", "estimated"] = "known"
    """Whether decoders are told how many items a profile has, or estimate it from the sketch."""
