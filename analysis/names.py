"""What metrics, keys and numbers are called in tables and figures."""

import json
import math
from collections.abc import Iterable, Mapping
from decimal import ROUND_CEILING, Context
from typing import Any

import pandas as pd

METRICS = {
    "hr10": "HitRatio@10 (99 negatives)",
    "ndcg10": "NDCG@10 (99 negatives)",
    "val_hr10": "Validation HitRatio@10 (99 negatives)",
    "hr10_full": "HitRatio@10 (all items)",
    "ndcg10_full": "NDCG@10 (all items)",
    "popularity_hr10": "Popularity's HitRatio@10 (99 negatives)",
    "popularity_hr10_full": "Popularity's HitRatio@10 (all items)",
    "users": "Users",
    "items": "Items",
    "rounds": "Rounds",
    "time": "Simulated time (s)",
    "messages": "Messages",
    "bytes": "Bytes sent",
    "updates": "Local trainings",
    "delivered": "Messages delivered",
    "dropped": "Messages dropped",
    "in_flight": "Messages in flight at the end",
    "walks_completed": "Walks completed",
    "walks_lost": "Walks lost",
    "walks_late": "Walks late",
    "deadline": "Round deadline (s)",
    "server_bytes": "Bytes through the server",
    "client_bytes_mean": "Bytes through the mean client",
    "client_bytes_max": "Bytes through the busiest client",
    "server_messages": "Messages through the server",
    "client_messages_mean": "Messages through the mean client",
    "exposed_fraction": "Share of clients ever seen alone",
    "blame_accuracy": "Accuracy of blaming the sender",
    "blame_control": "Accuracy of blaming at random",
    "blame_n": "Tokens blamed on their sender",
    "dp_epsilon": "ε of training, for a whole client",
    "dp_delta": "δ of training",
    "sketch_epsilon": "Nominal ε, for one item",
    "sketch_delta": "δ of the sketch",
    "sketch_epsilon_true": "True ε, for one item",
    "sketch_epsilon_replace": "ε for replacing one item",
    "sketch_recall10": "Recall@10 of the most similar profile",
    "sketch_recall10_chance": "Recall@10 by chance",
    "sketch_recall10_found": "Recall@10 found by the exchange",
    "neighbour_cosine": "True cosine to neighbours",
    "neighbour_cosine_start": "True cosine to the first neighbours",
    "bits_single": "Bits an item, single decoder",
    "bits_joint": "Bits an item, joint decoder",
    "error_bound_single": "Error bound, single decoder",
    "error_bound_joint": "Error bound, joint decoder",
}
ATTACK_METRICS = {
    "dcor": "distance correlation",
    "dcor_unbiased": "bias-corrected dCor²",
    "r_precision": "R-precision",
    "success_rate": "success rate",
    "auc": "AUC",
    "precision": "precision",
    "tpr_at_1pct_fpr": "TPR at 1% FPR",
    "cosine": "cosine",
    "cosine_map": "cosine of the MAP estimate",
    "map10": "mAP@10",
}
COSTS = ("messages", "bytes", "updates", "time")

# Last parts of keys that say too little without their table's name.
_VAGUE = frozenset({"kind", "source", "delta", "fraction", "length", "messages", "rounds"})


def key_name(key: str) -> str:
    last = key.rpartition(".")[2]
    return key if last in _VAGUE else last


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
    """`walk_length=10` for each of the keys that has a value in this row."""
    return [f"{key_name(key)}={value_name(row[key])}" for key in keys if pd.notna(row[key])]


def quantity(value: float, metric: str = "") -> str:
    """A number as it is best read: 0.612, 80,410, 1.72 GB, 12.5 s."""
    if pd.isna(value):
        return ""
    if math.isinf(value):
        return str(value)
    if "bytes" in metric:
        scale, unit = _byte_unit(value)
        return f"{_three_digits(value / scale)} {unit}"
    if metric in ("time", "deadline"):
        return f"{_three_digits(value)} s"
    if _is_count(metric):
        return f"{value:,.0f}"
    return _three_digits(value) if abs(value) >= 10 else f"{value:z.3f}"


def guarantee(epsilon: float) -> str:
    """An epsilon to three digits, rounded up: rounding down would promise too much."""
    # Ten digits first, so that 8 + 1e-15 is not shown as 8.01.
    return f"{float(Context(3, ROUND_CEILING).create_decimal(f'{epsilon:.10g}')):,.12g}"


def with_interval(mean: float, high: float, metric: str = "") -> str:
    """A mean and the half-width of its interval; a cost that no seed changes stands alone."""
    margin = high - mean
    if not math.isfinite(margin) or (is_cost(metric) and margin <= 1e-9 * abs(mean)):
        return quantity(mean, metric)
    if not is_cost(metric):
        return f"{quantity(mean, metric)} ±{quantity(margin, metric)}"
    number, _, unit = quantity(mean, metric).partition(" ")
    scale = _byte_unit(mean)[0] if "bytes" in metric else 1
    decimals = len(number.partition(".")[2])
    return f"{number} ±{margin / scale:,.{decimals}f} {unit}".rstrip()


def is_cost(metric: str) -> bool:
    """Whether a metric is an amount, and not a share or a score."""
    return "bytes" in metric or metric in ("time", "deadline") or _is_count(metric)


def _is_count(metric: str) -> bool:
    counts = ("updates", "rounds", "users", "items", "delivered", "dropped", "in_flight", "blame_n")
    return metric in counts or "messages" in metric or metric.startswith("walks_")


def _byte_unit(value: float) -> tuple[float, str]:
    units = ("B", "kB", "MB", "GB", "TB", "PB")
    power = min(int(math.log10(max(abs(value), 1)) // 3), len(units) - 1)
    return 1000.0**power, units[power]


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
