"""Shows how a data set is read, before anything is run on it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.data.config import DataConfig
from simulator.data.dataset import counted
from simulator.data.interactions import Interactions
from simulator.data.loading import Loaded, load


@dataclass(frozen=True)
class Description:
    config: DataConfig
    loaded: Loaded

    def as_dict(self) -> dict[str, Any]:
        """Counts at the top level are of the source alone, before any filter."""
        dataset, pairs, reading = self.loaded.dataset, self.loaded.unfiltered, self.loaded.reading
        rows = len(pairs) if reading is None else reading.rows
        held_out = None if dataset.held_out is None else len(dataset.held_out)
        return {
            "source": self.config.source,
            **_counts(pairs),
            "rows": rows,
            "repeated_pairs": rows - len(pairs),
            "density": len(pairs) / len(pairs.user_ids) / len(pairs.item_ids),
            "items_per_user": _spread(np.bincount(pairs.users)),
            "users_per_item": _spread(np.bincount(pairs.items, minlength=len(pairs.item_ids))),
            "ratings": None if pairs.ratings is None else _spread(pairs.ratings),
            "has_times": pairs.times is not None and self.config.hold_out == "latest",
            "format": "synthetic, seed 0" if reading is None else reading.form,
            "separator": None if reading is None else reading.separator,
            "columns": {} if reading is None else reading.columns,
            "first_rows": [] if reading is None else reading.first_rows,
            "notes": list(dataset.notes),
            "filters": [asdict(dropped) for dropped in self.loaded.dropped],
            "used": _counts(dataset) | {"held_out": held_out},
            "checksum": dataset.checksum,
        }

    def as_text(self) -> str:
        facts = self.as_dict()
        reading = [["Source", self.config.source], ["Read as", facts["format"]]]
        reading += [[role.capitalize(), column] for role, column in facts["columns"].items()]
        counts = [
            [key.capitalize(), f"{facts[key]:,}"] for key in ("users", "items", "interactions")
        ]
        counts.append(["Density", f"{facts['density']:.2%}"])
        for key, label in (
            ("items_per_user", "Items a user"),
            ("users_per_item", "Users an item"),
            ("ratings", "Ratings"),
        ):
            if facts[key] is not None:
                counts.append([label, "{min:g} to {max:g}, median {median:g}".format(**facts[key])])
        if facts["used"]["held_out"] is not None:
            counts.append(["Held out", f"{facts['used']['held_out']:,} pairs of the test file"])
        else:
            counts.append(["Held out", f"each user's {self._rule()}"])
        first_rows = [list(facts["columns"]), *(list(r.values()) for r in facts["first_rows"])]
        blocks = [_aligned(reading), _aligned(first_rows), _aligned(counts)]
        blocks.append("\n".join(f"- {note}" for note in facts["notes"]))
        if facts["filters"] or facts["used"]["held_out"] is not None:
            blocks.append("A run uses " + self.loaded.dataset.summary().partition("\n")[0])
        return "\n\n".join(block for block in blocks if block)

    def _rule(self) -> str:
        data = self.loaded.dataset
        if share := self.config.test_share:
            if data.times is None:
                return f"random {100 * share:g}% of items (there are no times)"
            unit = "rows" if self.config.hold_out == "last-row" else "interactions"
            return f"last {100 * share:g}% of {unit}"
        if self.config.hold_out == "last-row":
            return "last row"
        if data.times is None:
            return "random pick (there are no times)"
        latest = np.full(len(data.user_ids), -np.inf)
        np.maximum.at(latest, data.users, data.times)
        tied = int((np.bincount(data.users[data.times == latest[data.users]]) > 1).sum())
        ties = f" (a random one of the latest for {counted(tied, 'user')}, whose times tie)"
        return "last interaction" + ties * (tied > 0)


def describe_data(config: DataConfig) -> Description:
    return Description(config, load(config, seed=0))


def _counts(pairs: Interactions) -> dict[str, int | None]:
    return {"users": len(pairs.user_ids), "items": len(pairs.item_ids), "interactions": len(pairs)}


def _spread(values: Floats | Ints) -> dict[str, float]:
    low, median, high = (
        round(float(value), 6) for value in (values.min(), np.median(values), values.max())
    )
    return {"min": low, "median": median, "max": high}


def _aligned(rows: list[list[str]]) -> str:
    printable = [[c if c.isprintable() else repr(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*printable, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in printable)
