"""The format of a results folder. The simulator writes it, and the rest of `analysis` reads it.

Every release opens the folders of all earlier ones. Adding a file or a column changes no format.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

FORMAT = 2

MANIFEST = "manifest.json"
RUNS_TABLE = "runs.csv"
JOINED_TABLES = {"curves.csv": "curve.csv", "attacks.csv": "attacks.csv"}
"""The other tables, each with the file in a run's folder that its rows come from."""
RUNS = "runs"
RECORD = "run.json"
SETTINGS = "scenario.toml"
EARLIER = "earlier"
"""Its subfolders have the manifest and the tables of earlier grids, and share the folder's runs."""
TUNING = "tuning"
PARTIAL = ".partial-"
"""What the name of a file or folder starts with while it is being written."""

# What docs/columns.md says. The columns that are not here have a `Metric` in the manifest.
FILES = {
    MANIFEST: "The format, the scenario, the command, and each metric's label.",
    RUNS_TABLE: "A row for each grid point, with its final values.",
    "curves.csv": "A row for each run and evaluated `round`; 0 is before training.",
    "attacks.csv": "A row for each run, attack and metric.",
    f"{RUNS}/RUN_ID/": "Everything about one run.",
    f"{EARLIER}/": "The tables of earlier grids.",
    f"{TUNING}/": "The trials of [tune], as a results folder of their own.",
}
RUN_FILES = {
    SETTINGS: "The resolved settings. As a scenario, it repeats the run.",
    RECORD: "Versions, digests, warnings, wall-clock seconds, and the estimated memory beside the "
    "peak of its process, in bytes.",
    "curve.csv": "Its rows of curves.csv.",
    "attacks.csv": "Its rows of attacks.csv.",
    "users.csv": "A row for each client.",
    "ledger.csv": "Messages and bytes by kind.",
    "nodes.csv": "The same by node. The server is -1.",
    "hops.csv": "The messages of the first walks.",
    "staleness.csv": "The returns of each staleness, with a buffer.",
    "exposure.csv": "`exposed_fraction` by round.",
    "observations.csv": "Each attacked update's scores.",
    "examples.csv": "Two observed updates in two dimensions.",
    "victims.csv": "Each followed victim's score under each attack.",
    "progress.csv": "Their means as the run goes on.",
    "decodings.csv": "Each decoded sketch's scores.",
    "ranks.csv": "The decoders' mAP by rank.",
    "messages.parquet": "With `network.log_messages`.",
    "model.npz": "With `output.save`, for `analysis.load_model`.",
    "split.parquet": "Likewise, for `load_split`.",
    "observations.npz": "Likewise, for `load_observations`.",
}
COLUMNS = {
    RUNS_TABLE: {
        "variant seed protocol dataset": "With each swept key, the grid point.",
        "status reason": "`ok`, or `failed` and why.",
        "tuned tuned_for tuned_at_edge": "What won in [tune], by which aim, and the keys whose "
        "winner is at an edge of its grid.",
        "stopped_by": "What ended the run.",
        "model defence sketch_mechanism": "The components in use.",
        "dp_adjacency accounting": "What an epsilon hides, and how it was counted.",
        "no_epsilon_reason": "Why a run with noise has no epsilon.",
        "inflated_by": "Why a run's scores are too high.",
        "promoted_item behaviour_knows": "With an attacker that acts.",
    },
    "attacks.csv": {
        "position": "Where the attacker is.",
        "target": "Single `updates`, `sketches`, or named `clients`.",
        "attack metric value control": "The mean score, and the same against strangers.",
        "n n_empty": "Cases that were scored, and those that had no member.",
        "knows": "The attack's prior knowledge.",
        "attribution components": "`unattributed` where the scorer matched guesses to members, and "
        "the mean number of guesses.",
        "unconverged": "The share of sketches whose Markov chains had not mixed.",
    },
    "users.csv": {
        "client user": "Its node number, and the data's own id, which is text.",
        "profile_size test_items trainings": "Counts.",
        "rank rank_full": "The place of its best test item, from 1: among the negatives, and among "
        "all items.",
        "sent_messages sent_bytes received_messages received_bytes": "Its traffic.",
        "dp_epsilon attacker_releases attacker_epsilon": "Its own guarantee.",
    },
}

FORMULA_START = ("=", "+", "-", "@", "\t", "\r", "'")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Metric:
    """What a column of the results is called in tables and figures, and how it is judged."""

    label: str
    unit: str = "number"
    """Or "score", "count", "bytes", "seconds" or "epsilon"."""
    better: str | None = None
    """It is "higher" or "lower", for somebody who deploys the design."""
    topic: str = "other"
    """Or "learning", "cost", "walks", "leak", "guarantee", "sketches" or "data"."""
    control: str | None = None
    """The column that holds its value by chance."""
    baseline: str | None = None
    """The column that holds its value for the popularity baseline."""


@dataclass(frozen=True)
class AttackMetric:
    """A value of `metric` in attacks.csv. A higher score is always a larger leak."""

    label: str
    goal: str = "other"
    leading: bool = False
    """Whether attacks with this goal are judged by it."""


@dataclass(frozen=True)
class Labels:
    """What a folder says about its metrics."""

    metrics: Mapping[str, Metric]
    attack_metrics: Mapping[str, AttackMetric]

    def metric(self, name: str) -> Metric:
        """A column without a label goes by its name."""
        return self.metrics.get(name) or Metric(name)

    def attack_metric(self, name: str, target: str | None = None) -> AttackMetric:
        """A metric without a label is a goal of its own, so that it is still judged.

        One that answers another question on some target has a second label, as "clients:auc".
        """
        name = own if (own := f"{target}:{name}") in self.attack_metrics else name
        return self.attack_metrics.get(name) or AttackMetric(name, name, leading=True)

    def __or__(self, other: "Labels") -> "Labels":
        return Labels(
            {**self.metrics, **other.metrics}, {**self.attack_metrics, **other.attack_metrics}
        )

    def as_json(self) -> dict[str, Any]:
        """Its entries in the manifest."""
        return asdict(self)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Labels":
        """Raises ValueError if they are not as a manifest holds them."""
        return cls(
            _read_labels(content, "metrics", Metric),
            _read_labels(content, "attack_metrics", AttackMetric),
        )


_Label = TypeVar("_Label", Metric, AttackMetric)


def _read_labels(content: Mapping[str, Any], key: str, kind: type[_Label]) -> dict[str, _Label]:
    entries, found = content.get(key, {}), {}
    if not isinstance(entries, dict):
        raise ValueError(f"{key!r} is not a table")
    for name, entry in entries.items():
        if not isinstance(entry, dict) or "label" not in entry:
            raise ValueError(f"{name!r} in {key!r} has no label")
        known = [one for one in fields(kind) if one.name in entry]
        if not all(isinstance(entry[one.name], one.type) for one in known):  # type: ignore[arg-type]
            raise ValueError(f"{name!r} in {key!r} has a value of the wrong type")
        found[name] = kind(**{one.name: entry[one.name] for one in known})
    return found


def guarded(text: str) -> str:
    """A cell that no spreadsheet takes for a formula."""
    return f"'{text}" if text.startswith(FORMULA_START) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    return cell.removeprefix("'")


def write_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        # The error names the partial file, or none at all.
        raise OSError(error.errno, f"Cannot write: {error.strerror}", str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
