"""Values with units, such as "50 ms", "10 Mbit/s" and "lognormal(80 ms, 0.5)"."""

import math
import re
from dataclasses import dataclass
from random import Random
from typing import Annotated

from pydantic import BeforeValidator

_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_BYTES_A_SECOND = {
    prefix + unit: scale * size
    for prefix, scale in {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}.items()
    for unit, size in {"bit/s": 1 / 8, "bps": 1 / 8, "B/s": 1.0}.items()
}
_BYTES = {"B": 1.0, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
_BYTES |= {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40}
_LARGEST = 1e15
_SPREAD_FORMS = '"50 ms", "uniform(20 ms, 80 ms)", "exponential(50 ms)" or "lognormal(50 ms, 0.5)"'


def _quantity(text: object, units: dict[str, float], example: str) -> float:
    match = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S+)\s*", str(text))
    if not match or match[2] not in units or float(match[1]) * units[match[2]] > _LARGEST:
        raise ValueError(f'write a number and a unit, as in "{example}". Units: {", ".join(units)}')
    return float(match[1]) * units[match[2]]


def seconds(text: object) -> float:
    return _quantity(text, _SECONDS, "50 ms")


def byte_count(text: object) -> int:
    """A bare whole number counts bytes."""
    count = round(_quantity(f"{text} B" if type(text) is int else text, _BYTES, "50 MB"))
    if count < 1:
        raise ValueError("a size must be at least 1 B")
    return count


def bytes_a_second(text: object) -> float:
    if text in (None, "unlimited"):
        return math.inf
    rate = _quantity(text, _BYTES_A_SECOND, "10 Mbit/s")
    if rate < 1 / 8:
        raise ValueError("a rate must be at least 1 bit/s")
    return rate


@dataclass(frozen=True)
class Spread:
    """A duration that is constant or random. `first` and `second` are the arguments as written."""

    law: str
    first: float
    second: float = 0.0

    @classmethod
    def parse(cls, text: object) -> "Spread":
        call = re.fullmatch(r"\s*([a-z]+)\s*\((.*)\)\s*", str(text))
        if not call:
            return cls("constant", seconds(text))
        match call[1], call[2].split(","):
            case "exponential", [mean]:
                return cls("exponential", seconds(mean))
            case "uniform", [low, high] if seconds(low) <= seconds(high):
                return cls("uniform", seconds(low), seconds(high))
            case "lognormal", [median, sigma] if re.fullmatch(r"\s*([0-4]|[0-4]?\.\d+)\s*", sigma):
                return cls("lognormal", seconds(median), float(sigma))
        raise ValueError(f"write it as {_SPREAD_FORMS} (median, and a sigma below 5)")

    def __str__(self) -> str:
        first = _milliseconds(self.first)
        return {
            "constant": first,
            "exponential": f"exponential({first})",
            "uniform": f"uniform({first}, {_milliseconds(self.second)})",
            "lognormal": f"lognormal({first}, {self.second:.12f}".rstrip("0").rstrip(".") + ")",
        }[self.law]

    @property
    def mean(self) -> float:
        if self.law == "uniform":
            return (self.first + self.second) / 2
        return self.first * math.exp(self.second**2 / 2)

    @property
    def tail(self) -> float:
        """How far above the mean one draw in a thousand is."""
        if self.law == "uniform":
            return self.second - self.mean
        factor = math.log(1000) if self.law == "exponential" else math.exp(3.09 * self.second)
        return self.first * factor - self.mean

    def draw(self, rng: Random) -> float:
        match self.law:
            case "lognormal":
                return self.first * math.exp(rng.normalvariate(0, self.second))
            case "exponential":
                return self.first * rng.expovariate(1)
            case "uniform":
                return rng.uniform(self.first, self.second)
        return self.first

    def draw_remainder(self, rng: Random) -> float:
        """What is left of a spell at a random moment, which more often falls in a long one."""
        match self.law:
            case "exponential":
                return self.draw(rng)
            case "uniform":
                return rng.random() * math.sqrt(rng.uniform(self.first**2, self.second**2))
        return rng.random() * self.draw(rng) * math.exp(self.second**2)


def _milliseconds(duration: float) -> str:
    return f"{duration * 1e3:.12g} ms"


def _megabits(text: object) -> str:
    rate = bytes_a_second(text)
    return "unlimited" if rate == math.inf else f"{rate * 8e-6:.12g} Mbit/s"


# Each is kept in one spelling, so that "0.05 s" and "50 ms" are the same run.
Duration = Annotated[str, BeforeValidator(lambda text: _milliseconds(seconds(text)))]
RandomDuration = Annotated[str, BeforeValidator(lambda text: str(Spread.parse(text)))]
Size = Annotated[str, BeforeValidator(lambda text: f"{byte_count(text) / 1e6:.15g} MB")]
Rate = Annotated[str, BeforeValidator(_megabits)]
