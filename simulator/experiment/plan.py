"""A grid checked against its data: the distinct runs, their inputs and their identities."""

import hashlib
import json
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from simulator.common.errors import InputError
from simulator.common.fingerprints import SOURCE_DIGEST, fingerprint
from simulator.common.plugins import in_scope, is_ours
from simulator.common.randomness import Streams
from simulator.data.attributes import read_attribute
from simulator.data.config import SYNTHETIC, DataConfig
from simulator.data.dataset import Dataset
from simulator.data.edges import read_edges
from simulator.data.latencies import read_round_trips
from simulator.data.loading import load_dataset
from simulator.data.named import fetch_attributes
from simulator.data.split import split
from simulator.data.traces import read_trace
from simulator.experiment.job import Job
from simulator.experiment.limits import check_can_end
from simulator.experiment.machine import available_memory
from simulator.experiment.memory import Estimate, data_memory, estimate_memory, in_units
from simulator.learning.evaluation import rankable, seen_items
from simulator.network.graphs import check_has_peers
from simulator.network.wire import Wire
from simulator.scenario.combinations import check_clients
from simulator.scenario.grid import GridPoint, Scenario
from simulator.scenario.settings import Settings
from simulator.simulation.inputs import Inputs


@dataclass(frozen=True)
class Run:
    job: Job
    settings: Settings
    inputs: Inputs
    dataset: Dataset
    """For synthetic data, that of seed 0, which has the same shape."""
    memory: Estimate

    @property
    def id(self) -> str:
        return self.job.run_id


class Plan:
    """Whatever is wrong with the settings or the data is found here, as an `InputError`."""

    def __init__(self, scenario: Scenario, table: object = None) -> None:
        """`table` replaces data.source."""
        self._table = table
        if table is not None and "data.source" in scenario.swept:
            raise InputError("data= replaces data.source, which this scenario sweeps. Override it.")
        self._memory = available_memory()
        # Many grid points share their data.
        self._dataset = cache(self._load_dataset)
        self._inputs = cache(self._load_inputs)
        self._check_ranking = cache(self._check_can_rank)
        self._fingerprint: Callable[[Any], str] = cache(fingerprint)
        self._lay_out(scenario)

    def on_same_data(self, scenario: Scenario) -> "Plan":
        """The plan of another grid, for which nothing is read again."""
        other = copy(self)
        other._lay_out(scenario)
        return other

    def run_id(self, settings: Settings) -> str:
        with in_scope(self.scenario.plugins):
            return self._plan(settings).id

    def dataset_name(self, settings: Settings) -> str:
        return self._dataset(_content_of(settings.data), settings.evaluation.negatives_source).name

    def datasets(self) -> list[Dataset]:
        return list({run.dataset.checksum: run.dataset for run in self.runs.values()}.values())

    def _lay_out(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.runs: dict[str, Run] = {}
        self.points: list[tuple[GridPoint, Run]] = []
        with in_scope(scenario.plugins):
            for point in scenario.points:
                run = self._plan(point.settings)
                self.points.append((point, self.runs.setdefault(run.id, run)))

    def _plan(self, settings: Settings) -> Run:
        data = _content_of(settings.data)
        if self._is_synthetic(data):
            needed = data_memory(data.users, data.users * data.mean_profile)
            if needed > self._memory:
                raise InputError(
                    f"Making the data needs about {in_units(needed)} of memory, and "
                    f"{in_units(self._memory)} is free. Lower data.users or data.mean_profile."
                )
        dataset = self._dataset(data, settings.evaluation.negatives_source)
        users, items = len(dataset.user_ids), len(dataset.item_ids)
        memory = estimate_memory(settings, users, items, len(dataset), dataset.held_out)
        model = settings.model_type(settings.model, items)
        if settings.trains:
            if model.predicts_ratings or not is_ours(settings.model_type):
                dataset.require("rating")
            self._check_ranking(dataset, settings.data.validation, settings.data.test_share)
            settings.model_type.check(settings.model, dataset.ratings is not None)
        check_can_end(settings, users, Wire(settings.network, model.layout))
        if settings.graph:
            check_has_peers(users)
        if settings.sketch:
            settings.sketch.check_catalogue(items)
            for decoder, _ in settings.attacker.decoders if settings.attacker else ():
                decoder.check(settings.sketch, items)
        check_clients(settings, users)
        used = settings.used
        files = map(used.get, ("graph.source", "churn.trace", "network.latency_matrix"))
        attribute = None
        if name := used.get("attacker.attribute"):
            source = data.source if self._table is None else ""
            attribute = settings.data.attributes or str(fetch_attributes(source)), name
        inputs = self._inputs(data, dataset, attribute, *files)
        tables = settings.as_tables()
        if self._table is not None:
            tables["data"]["source"] = dataset.name
        job = Job(self._identify(settings, inputs), tables, self.scenario.plugins)
        return Run(job, settings, inputs, dataset, memory)

    def _is_synthetic(self, data: DataConfig) -> bool:
        return data.source == SYNTHETIC and self._table is None

    def _load_dataset(self, data: DataConfig, negatives: str | None) -> Dataset:
        return load_dataset(data, 0, self._table, negatives)

    def _load_inputs(
        self,
        data: DataConfig,
        dataset: Dataset,
        attribute: tuple[str, str] | None,
        edges: str | None,
        trace: str | None,
        matrix: str | None,
    ) -> Inputs:
        return Inputs(
            None if self._is_synthetic(data) else dataset,
            read_edges(edges, dataset.user_ids) if edges else None,
            read_trace(trace, dataset.user_ids) if trace else None,
            read_round_trips(matrix) if matrix else None,
            read_attribute(*attribute, dataset.user_ids) if attribute else None,
        )

    @staticmethod
    def _check_can_rank(dataset: Dataset, validation: bool, test_share: float | None) -> None:
        parts = split(dataset, validation, Streams(0).numpy("split"), test_share)
        rankable(parts.test, seen_items(parts))

    def _identify(self, settings: Settings, inputs: Inputs) -> str:
        """By content, so a file that is moved keeps its runs, and one that is edited does not."""
        identity: dict[str, Any] = settings.as_tables()
        if inputs.dataset is not None:
            data = settings.data
            held_back = data.validation, data.test_share, data.non_members
            identity["data"] = [inputs.dataset.checksum, *held_back]
        identity.get("evaluation", {}).pop("negatives_source", None)  # the checksum covers it
        if inputs.attribute is not None:
            attacker = identity["attacker"]
            attacker["attribute"] = [attacker["attribute"], _checksum(inputs.attribute)]
        if inputs.edges is not None:
            identity["graph"]["source"] = _checksum(inputs.edges)
        if trace := inputs.trace:
            identity["churn"] = _checksum(np.stack([trace.clients, trace.starts, trace.ends]))
        if inputs.round_trips is not None:
            identity["network"]["latency_matrix"] = _checksum(inputs.round_trips)
        plugins = [self._fingerprint(one) for one in settings.components if not is_ours(one)]
        text = json.dumps([SOURCE_DIGEST, identity, plugins], sort_keys=True, default=str)
        # The letter keeps spreadsheets from reading an id such as 123e456 as a number.
        return "r" + hashlib.sha256(text.encode()).hexdigest()[:15]


def check_memory(runs: Iterable[Run]) -> None:
    """Refuse runs that are to be computed on this machine, if one cannot fit."""
    free = available_memory()
    for run in runs:
        if run.memory.total > free:
            users, items = len(run.dataset.user_ids), len(run.dataset.item_ids)
            raise InputError(
                f"A run of {run.settings.protocol_type.name} with {users:,} users and {items:,} "
                f"items needs about {in_units(run.memory.total)} of memory, and {in_units(free)} "
                f"is free. The largest part is {run.memory.largest_part}."
            )


def _content_of(data: DataConfig) -> DataConfig:
    """The settings that decide what is loaded, without those of the split."""
    unset = {"validation": False, "test_share": None, "non_members": 0.0, "attributes": None}
    return data.model_copy(update=unset)


def _checksum(array: np.ndarray[Any, Any]) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
