"""[tune]: the trials of a grid's candidates, and the grid of their winners."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from analysis.equal_quality import equal_quality
from analysis.metrics import CRITERION
from analysis.results import Results
from simulator.common.errors import InputError
from simulator.scenario.grid import Candidate, GridPoint, Scenario
from simulator.scenario.settings import Settings


def trials_of(scenario: Scenario) -> Scenario:
    """A point for each candidate of each design. Seeds and attackers share their design's."""
    points = {}
    for point in scenario.points:
        design = {
            key: value
            for key, value in point.swept.items()
            if key.partition(".")[0] not in ("seed", "attacker")
        }
        for candidate in point.candidates:
            swept = design | candidate.values
            points[repr([point.variant, swept])] = GridPoint(point.variant, swept, candidate.trial)
    return replace(scenario, points=list(points.values()))


def with_winners(
    scenario: Scenario, trials: Results, run_id: Callable[[Settings], str]
) -> Scenario:
    merits, reasons = _merits(trials, scenario.tuned_for), trials.runs.set_index("run_id")["reason"]
    points = []
    for point in scenario.points:
        if point.candidates:
            ids = [run_id(candidate.trial) for candidate in point.candidates]
            if not (scored := [one for one in ids if one in merits]):
                reason = reasons[[ids[0]]].iloc[0] or "It has no validation score."
                raise InputError(f"No setting of [tune] works for {point.variant}. {reason}")
            winner = point.candidates[ids.index(max(scored, key=merits.__getitem__))]
            point = _tuned(point, winner, scenario.tuned_for)
        points.append(point)
    return replace(scenario, points=points)


def _merits(trials: Results, aim: str) -> dict[str, tuple[float, float]]:
    """By run, higher is better: first the least cost to the target, then the last score."""
    costs: dict[str, float] = {}
    for one in equal_quality(trials, None) if aim != "quality" else ():
        costs |= dict(zip(one.points["run_id"], one.points[aim], strict=True))
    scores = trials.finished.reindex(columns=["run_id", CRITERION]).dropna()
    return {run: (-costs.get(run, math.inf), score) for run, score in scores.to_numpy()}


def _tuned(point: GridPoint, winner: Candidate, aim: str) -> GridPoint:
    at_edge = [key for key in winner.values if _is_at_edge(key, winner, point.candidates)]
    won = (f"{key} = {json.dumps(value)}" for key, value in winner.values.items())
    tuning = {"tuned": ", ".join(won), "tuned_for": aim, "tuned_at_edge": ", ".join(at_edge)}
    return GridPoint(point.variant, point.swept, winner.settings, tuning=tuning)


def _is_at_edge(key: str, winner: Candidate, candidates: Sequence[Candidate]) -> bool:
    tried: list[Any] = [one.values.get(key) for one in candidates]
    numbers = {value for value in tried if type(value) in (int, float)}
    value = winner.values[key]
    return (
        len(numbers) > 1 and type(value) in (int, float) and value in (min(numbers), max(numbers))
    )
