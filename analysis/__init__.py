"""Read arwsim's results folders: statistics, tables, figures and the report."""

from analysis.errors import ResultsError
from analysis.figures.attacks import (
    attack_bars,
    exposure,
    leakage_by_members,
    leakage_over_training,
    update_items,
)
from analysis.figures.learning import convergence
from analysis.figures.sketches import (
    decoding_against_epsilon,
    precision_by_rank,
    privacy_against_utility,
    sketch_theory,
)
from analysis.figures.sweeps import heat_map, metric_against
from analysis.figures.timeline import token_timeline
from analysis.figures.tradeoffs import (
    defence_tradeoff,
    leakage_against_cost,
    leakage_against_quality,
    server_load,
)
from analysis.leakage import best_attacks, defence_thresholds
from analysis.plotting import plot
from analysis.report import write_report
from analysis.results import Results, load_results
from analysis.statistics import at_budgets, cost_to_reach, paired_differences, summarise
from analysis.tables import Table, summary_tables

__all__ = [
    "Results",
    "ResultsError",
    "Table",
    "at_budgets",
    "attack_bars",
    "best_attacks",
    "convergence",
    "cost_to_reach",
    "decoding_against_epsilon",
    "defence_thresholds",
    "defence_tradeoff",
    "exposure",
    "heat_map",
    "leakage_against_cost",
    "leakage_against_quality",
    "leakage_by_members",
    "leakage_over_training",
    "load_results",
    "metric_against",
    "paired_differences",
    "plot",
    "precision_by_rank",
    "privacy_against_utility",
    "server_load",
    "sketch_theory",
    "summarise",
    "summary_tables",
    "token_timeline",
    "update_items",
    "write_report",
]
