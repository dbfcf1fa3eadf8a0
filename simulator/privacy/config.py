"""The [attacker] table."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from simulator.config import Chance, Config, Count, Share


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Position = Literal["server", "peers", "eavesdropper"]
Positions = Annotated[list[Position], Field(min_length=1), BeforeValidator(_listed)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class AttackerConfig(Config):
    position: Positions | None = None
    """`server`, `peers`, `eavesdropper`, or a list in league. Default: the first that applies."""
    fraction: Chance = 0.1
    """The share of clients (`peers`), or of links, the server's included (`eavesdropper`)."""
    attacks: Names | None = None
    """Names of attacks and decoders. Default: all that apply."""
    samples: Count = 100
    """Observations that are attacked, drawn evenly from the whole run."""
    known_fraction: Share = 1.0
    """`membership`: the share of each candidate's profile that the attacker knows."""
