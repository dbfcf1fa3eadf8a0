"""How keys, settings and numbers are written in tables and figures."""

import json
import math
from collections.abc import Iterable, Mapping
from decimal import ROUND_CEILING, Context
from typing import Any

import pandas as pd

# Last parts of keys that say too little without their table's name.
_VAGUE = frozenset({"kind", "source", "fraction", "length", "every", "position", "trace"})
_WORDS = {"lr": "learning rate", "min": "least", "ack": "acknowledgement"}
_PHRASES = {
    "sketch.epsilon": "sketch epsilon",
    "network.loss": "message loss",
    "protocol.secure_group": "secure group size",
}


def key_words(key: str, among: Iterable[str] = ()) -> str:
    """A key in words, as "server learning rate", told apart from the keys of `among`."""
    if key in _PHRASES:
        return _PHRASES[key]
    table, _, last = key.rpartition(".")
    is_shared = any(other != key and other.endswith(f".{last}") for other in among)
    name = f"{table}_{last}" if is_shared or last in _VAGUE or table == "stop" else last
    return " ".join(_WORDS.get(word, word) for word in name.strip("_").split("_"))


def key_name(key: str, among: Iterable[str] = ()) -> str:
    """A key as the label of an axis or a column."""
    words = key_words(key, among)
    return words[:1].upper() + words[1:]


def value_name(value: Any) -> str:
    if pd.isna(value):
        return ""
    return value if isinstance(value, str) else f"{value:.12g}"


def cell_text(setting: Any) -> str:
    """A setting as a column of swept text holds it."""
    if isinstance(setting, list) and len(setting) == 1:
        return cell_text(setting[0])
    return setting if isinstance(setting, str) else json.dumps(setting, ensure_ascii=False)


def setting_names(row: Mapping[str, Any], keys: Iterable[str]) -> list[str]:
    """As "walk length 10" or "merge: average", for each of the keys that has a value here."""
    return [
        f"{key_words(key, row.keys())}{':' * isinstance(row[key], str)} {value_name(row[key])}"
        for key in keys
        if pd.notna(row[key])
    ]


def listed(names: Iterable[str]) -> str:
    """As "A, B and C". Semicolons part names that hold commas."""
    *first, last = all_names = list(names)
    if first[1:] and any("," in name for name in all_names):
        return "; ".join(first) + f"; and {last}"
    return ", ".join(first) + f" and {last}" if first else last


def quantity(value: float, unit: str = "") -> str:
    """A number as it is best read: 0.612, 80,410, 1.72 GB, 12.5 s."""
    if pd.isna(value):
        return ""
    if math.isinf(value):
        return str(value)
    if unit == "bytes":
        scale, symbol = _byte_unit(value)
        return f"{_three_digits(value / scale)} {symbol}"
    if unit == "seconds":
        return f"{_three_digits(value)} s"
    if unit == "count":
        return f"{value:,.0f}"
    if unit == "number" and 0 < abs(value) < 0.01:
        return f"{value:.3g}"
    return _three_digits(value) if abs(value) >= 10 else f"{value:z.3f}"


def percent(share: float) -> str:
    """To the nearest whole number, but never 0% or 100% for a share that is not."""
    if pd.isna(share):
        return ""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def guarantee(epsilon: float) -> str:
    """An epsilon to three digits, rounded up: rounding down would promise too much."""
    # Ten digits first, so that 8 + 1e-15 is not shown as 8.01.
    return f"{float(Context(3, ROUND_CEILING).create_decimal(f'{epsilon:.10g}')):,.12g}"


def with_interval(mean: float, high: float, unit: str = "", low: float | None = None) -> str:
    """A mean and the half-width of its interval, or both ends if one was cut to the range.

    An amount that no seed changes stands alone.
    """
    margin = high - mean
    if not math.isfinite(margin) or (is_amount(unit) and margin <= 1e-9 * abs(mean)):
        return quantity(mean, unit)
    if low is not None and (
        not math.isclose(mean - low, margin, rel_tol=1e-6, abs_tol=1e-9)
        or (low, high) in ((0, 1), (-1, 1))
    ):
        ends = (f"{end:z.0f}" if end in (-1, 0, 1) else quantity(end, unit) for end in (low, high))
        return f"{quantity(mean, unit)} [{' to '.join(ends)}]"
    if not is_amount(unit):
        return f"{quantity(mean, unit)} ±{quantity(margin, unit)}"
    larger = max(abs(mean), margin)
    number, _, symbol = quantity(larger, unit).partition(" ")
    scale = _byte_unit(larger)[0] if unit == "bytes" else 1
    form = f"z,.{len(number.partition('.')[2])}f"
    return f"{mean / scale:{form}} ±{margin / scale:{form}} {symbol}".rstrip()


def is_amount(unit: str) -> bool:
    return unit in ("bytes", "seconds", "count")


def _byte_unit(value: float) -> tuple[float, str]:
    units = ("B", "kB", "MB", "GB", "TB", "PB")
    power = min(int(math.log10(max(abs(value), 1)) // 3), len(units) - 1)
    return 1000.0**power, units[power]


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
