"""Published figures, which lie beside their scenario as JSON, and ours for comparison."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis.results import Results
from analysis.statistics import estimate
from simulator.common.errors import InputError, suggest, warn
from simulator.data.named import fetch
from simulator.scenario.grid import Scenario, load_scenario
from simulator.scenario.source import shipped


class Comparison(NamedTuple):
    name: str
    source: str
    metric: str
    published: float
    ours: float | None
    low: float | None
    high: float | None
    tolerance: float
    agrees: bool | None
    """None where the data is missing."""
    clean: float | None
    """Ours without `model.leaky_negatives`, where the published figure had them."""
    note: str


@dataclass(frozen=True)
class Publication:
    name: str
    source: str
    note: str
    figures: list[dict[str, Any]]
    """Each has a `variant`, `metric`, `published` and `tolerance`, and may have a `name`."""
    own_split: dict[str, str] = field(default_factory=dict)
    """The keys that name the source's own files, with their places under $ARWSIM_DATA."""
    without_own_split: str = ""

    def scenario(self) -> Scenario | None:
        """None if its data is missing."""
        if files := self._own_files():
            return load_scenario(self.name, files)
        scenario = load_scenario(self.name)
        try:
            fetch(scenario.points[0].settings.data.source)
        except InputError as error:
            warn(f"{self.name} was not run. {error}")
            return None
        return scenario

    def compare(self, results: Results | None) -> list[Comparison]:
        note = self.note if self._own_files() else f"{self.note} {self.without_own_split}".strip()
        rows, runs = [], None if results is None else reported_scores(results)
        for figure in self.figures:
            metric, published = figure["metric"], figure["published"]
            leaky, clean = (_mean(runs, figure["variant"], metric, one) for one in (True, False))
            ours, low, high = leaky or clean or (None, None, None)
            is_near = ours is not None and abs(ours - published) <= figure["tolerance"]
            rows.append(
                Comparison(
                    name=figure.get("name", figure["variant"]),
                    source=self.source,
                    metric=metric,
                    published=published,
                    ours=ours,
                    low=low,
                    high=high,
                    tolerance=figure["tolerance"],
                    agrees=None if results is None else is_near,
                    clean=clean[0] if leaky and clean else None,
                    note=note,
                )
            )
        return rows

    def _own_files(self) -> dict[str, Path]:
        root = os.environ.get("ARWSIM_DATA")
        files = {key: Path(root or "").expanduser() / file for key, file in self.own_split.items()}
        return files if root and all(path.is_file() for path in files.values()) else {}


def publications(names: list[str]) -> list[Publication]:
    """Those of these scenarios, or else all."""
    paths = {name: path.with_suffix(".json") for name, path in shipped().items()}
    paths = {name: path for name, path in paths.items() if path.is_file()}
    for name in names:
        if name not in paths:
            raise InputError(f"No published figures go with '{name}'. {suggest(name, paths)}")
    return [
        Publication(name, **json.loads(paths[name].read_text(encoding="utf-8")))
        for name in dict.fromkeys(names or paths)
    ]


def reported_scores(results: Results) -> pd.DataFrame:
    """A row for each run: at its best round on validation items if it has any, else at its end."""
    runs = results.finished.set_index("run_id")
    curves = results.curves.dropna(subset="val_hr10").reset_index(drop=True)
    best = curves.loc[curves.groupby("run_id")["val_hr10"].idxmax()].set_index("run_id")
    return best.combine_first(runs)


def _mean(
    runs: pd.DataFrame | None, variant: str, metric: str, is_leaky: bool
) -> list[float | None]:
    """The mean over seeds and its interval, or nothing if there are no such runs."""
    if runs is None:
        return []
    is_inflated = runs["inflated_by"].fillna("") != ""
    runs = runs[(runs["variant"] == variant) & (is_inflated == is_leaky)]
    means = estimate(runs, "variant", metric, "score")[["mean", "low", "high"]]
    return [None if pd.isna(one) else float(one) for one in means.to_numpy().ravel()]
