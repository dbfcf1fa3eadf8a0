"""Name each group's attacker, so that two groups face the same one only if the names are equal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.names import cell_text, key_words

MEASURING_KEYS = tuple(
    f"attacker.{key}" for key in ("attacks", "samples", "victims", "audit", "audit_replays")
)
"""These say how an attacker is measured. Every other key of [attacker] says what it can do."""
_ALWAYS_NAMED = tuple(
    f"attacker.{key}"
    for key in ("position", "fraction", "behaviour", "known_fraction", "knows_graph")
)
_POSITIONS = {
    "server": "the server",
    "peers": "corrupt peers",
    "eavesdropper": "an eavesdropper",
    "public": "the public",
}


def attacker_names(positions: pd.Series, settings: Mapping[int, Mapping[str, Any]]) -> pd.Series:
    """As "peers (10% of clients, isolate, tries 2)", for the groups that have a position."""
    names = pd.Series({group: _name(positions[group], settings[group]) for group in settings})
    names = names.astype(object)
    for _, alike in names.groupby(names):
        further = pd.DataFrame([_further(settings[group]) for group in alike.index], alike.index)
        differing = further.loc[:, further.nunique() > 1]
        for group, row in differing.iterrows():
            remarks = [f"{key_words(key)} {value}" for key, value in row.dropna().items()]
            names[group] = _name(positions[group], settings[group], *remarks)
    return names


def in_words(name: str) -> str:
    """An attacker's name within a sentence."""
    league, bracket, remarks = name.partition(" (")
    return " with ".join(_POSITIONS.get(one, one) for one in league.split("+")) + bracket + remarks


def _name(position: str, settings: Mapping[str, Any], *further: str) -> str:
    remarks = []
    if (share := settings.get("attacker.fraction")) is not None:
        remarks.append(f"{100 * share:.12g}% of {'clients' if 'peers' in position else 'links'}")
    if (behaviour := settings.get("attacker.behaviour") or "passive") != "passive":
        remarks.append(behaviour)
    if not settings.get("attacker.knows_graph", True):
        remarks.append("without the graph")
    if (known := settings.get("attacker.known_fraction", 1)) != 1:
        remarks.append(f"knowing {100 * known:.12g}% of each profile")
    remarks += further
    return f"{position} ({', '.join(remarks)})" if remarks else position


def _further(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: cell_text(value).removesuffix(".0")
        for key, value in settings.items()
        if key.startswith("attacker.") and key not in (*MEASURING_KEYS, *_ALWAYS_NAMED)
    }
