"""The order of the figures, and the names of their files."""

import re
from collections.abc import Iterable
from dataclasses import replace

from analysis.figures.catalogue.of_attacks import (
    of_active_attackers,
    of_defences,
    of_leaks,
    of_leaks_in_detail,
    of_sketches,
)
from analysis.figures.catalogue.of_learning import (
    convergence_figures,
    heat_maps,
    of_messages,
    of_update_items,
    sweep_figures,
)
from analysis.figures.catalogue.panels import (
    MOST_PANELS,
)
from analysis.figures.page import FigureSpec
from analysis.metrics import has_metric
from analysis.results import Results
from analysis.statistics import (
    fair_cost,
)

_MOST_BY_DEFAULT = 5


def applicable_figures(results: Results, x: str | None) -> list[FigureSpec]:
    """Every figure that has something to show, the most telling first. `x` is the chosen cost."""
    cost = x or fair_cost(results)
    details = [*heat_maps(results, cost), *of_leaks_in_detail(results, cost)]
    return _in_order(results, x, details, of_messages(results))


def main_figures(results: Results, x: str | None) -> list[FigureSpec]:
    """The few that answer the run's question."""
    specs = _in_order(results, x, [], [])
    return [spec for spec in specs if spec.is_main][:_MOST_BY_DEFAULT]


def _in_order(
    results: Results, x: str | None, details: list[FigureSpec], last: Iterable[FigureSpec]
) -> list[FigureSpec]:
    curves = list(convergence_figures(results, x))
    attacked = bool((results.groups["position"] != "").any())
    specs = [
        *(of_active_attackers(results) if attacked else ()),
        *of_defences(results),
        *curves[:1],
        *(of_leaks(results) if attacked else ()),
        *(of_sketches(results) if has_metric(results, "sketch_epsilon") else ()),
        *sweep_figures(results, x or fair_cost(results)),
        *curves[1:],
        *details,
        of_update_items(results),
        *last,
    ]
    return paged(specs)


def paged(specs: Iterable[FigureSpec]) -> list[FigureSpec]:
    """The files of these figures: none without a panel, and several for very many."""
    files: dict[str, FigureSpec] = {}
    for spec in specs:
        for page, start in enumerate(range(0, len(spec.panels), MOST_PANELS), start=1):
            name = re.sub(r"\W+", "-", spec.name)[:60].rstrip("-") + (f"-{page}" if start else "")
            # Users' names can come to one file name, also where a file system ignores case.
            while name.casefold() in files:
                name += "_"
            panels, is_main = spec.panels[start : start + MOST_PANELS], spec.is_main and not start
            files[name.casefold()] = replace(spec, name=name, panels=panels, is_main=is_main)
    return list(files.values())
