"""Filters for rating and for activity."""

from dataclasses import dataclass

import numpy as np

from simulator.common.arrays import Bools, Floats, Ints
from simulator.common.errors import InputError
from simulator.data.config import DataConfig
from simulator.data.dataset import counted
from simulator.data.interactions import Interactions


@dataclass(frozen=True)
class Dropped:
    """What one filter took away."""

    filter: str
    interactions: int
    users: int
    items: int

    def __str__(self) -> str:
        return (
            f"{self.filter} dropped {counted(self.interactions, 'interaction')}, "
            f"{counted(self.users, 'user')} and {counted(self.items, 'item')}"
        )


def apply_filters(pairs: Interactions, config: DataConfig) -> tuple[Interactions, list[Dropped]]:
    """By rating first, then by activity until every user and item that is left has enough."""
    totals: dict[str, Ints] = {}

    def keep(key: str, rows: Bools) -> bool:
        nonlocal pairs
        setting = f"data.{key} = {getattr(config, key):g}"
        before = _sizes(pairs)
        if not rows.any():
            others = " and ".join(other for other in totals if other != setting)
            together = f" together with {others}" if others else ""
            raise InputError(f"{setting} leaves no interactions{together}. Lower it.")
        if not rows.all():
            pairs = pairs.select(rows).without_unused_ids()
        totals[setting] = totals.get(setting, 0) + before - _sizes(pairs)
        return not rows.all()

    if config.min_rating is not None:
        if pairs.ratings is None:
            raise InputError(
                "data.min_rating is set, but the data has no ratings. Remove it, or set "
                "data.rating_column."
            )
        keep("min_rating", rated_enough(pairs.ratings, config.min_rating))
    has_changed = True
    while has_changed:
        has_changed = False
        for key, side in (("min_user_interactions", "users"), ("min_item_interactions", "items")):
            if (least := getattr(config, key)) > 1:
                indices = getattr(pairs, side)
                has_changed |= keep(key, (np.bincount(indices) >= least)[indices])
    return pairs, [Dropped(setting, *counts.tolist()) for setting, counts in totals.items()]


def rated_enough(ratings: Floats, least: float) -> Bools:
    """Compared as float32, like the ratings, so that a rating of 3.3 passes a bar of 3.3."""
    limit = float(np.finfo(np.float32).max)
    return ratings >= np.float32(np.clip(least, -limit, limit))


def _sizes(pairs: Interactions) -> Ints:
    return np.array([len(pairs), len(pairs.user_ids), len(pairs.item_ids)])
