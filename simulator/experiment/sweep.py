"""Running a plan into a results folder, computing only what the folder lacks."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from analysis.folder import TemporaryFolder
from analysis.format import JOINED_TABLES, RUNS_TABLE, TUNING, Labels
from analysis.loading import load_results
from analysis.results import Results
from simulator.common.errors import InputError, warn
from simulator.experiment import executors
from simulator.experiment.folder import FolderWriter
from simulator.experiment.job import Result
from simulator.experiment.plan import Plan, Run, check_memory
from simulator.experiment.tuning import trials_of, with_winners
from simulator.privacy.attacker import ATTACK_COLUMNS, ATTACK_LABELS
from simulator.scenario.grid import Scenario, load_scenario
from simulator.simulation.monitor import CURVE_COLUMNS
from simulator.simulation.tables import CsvTable, join_files

_NOT_RUN = "Not finished: the command was stopped. Run it again."
_ALWAYS_THERE = (
    *("users", "items", "rounds", "time", "messages", "bytes", "delivered", "dropped"),
    *("in_flight", "updates", "hr10", "ndcg10", "hr10_full", "popularity_hr10"),
)
_FIRST_COLUMNS = {"curves.csv": CURVE_COLUMNS, "attacks.csv": ATTACK_COLUMNS}
_SHARE_OF_TIME_FOR_TABLES = 0.02


class Sweep:
    """Use within `opened`, which holds the folder."""

    def __init__(self, plan: Plan, out: Path, command: str = "") -> None:
        self.plan, self.folder, self._command = plan, FolderWriter(out), command
        self.results: dict[str, Result] = {}
        self._cluster: Any = None
        self._tables_due = 0.0

    @contextmanager
    def opened(self, scheduler: str | None = None) -> Iterator[None]:
        for run_id in self.plan.runs:
            if stored := self.folder.stored(run_id):
                self._accept(stored)
        with ExitStack() as stack:
            if scheduler:
                self._cluster = stack.enter_context(closing(executors.connect(scheduler)))
            else:
                check_memory(self.missing)
            stack.enter_context(self.folder.claimed())
            self.folder.keep_earlier_grid(self.plan.scenario.name, self.plan.runs)
            yield

    @property
    def missing(self) -> list[Run]:
        return [run for run in self.plan.runs.values() if run.id not in self.results]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results.values() if result.reason is not None]

    def run(self, jobs: int | None, on_progress: Callable[[float], None] = lambda _: None) -> None:
        """Compute the missing runs. `on_progress` hears how many are done, in fractions."""
        missing, done = self.missing, 0
        results = self._execute(missing, jobs, lambda share: on_progress(done + share))
        self._write_tables()
        try:
            with closing(results):
                for result in results:
                    self._store(result)
                    done += 1
                    on_progress(done)
                    if time.monotonic() > self._tables_due:  # Ctrl-C leaves no time to write them
                        self._write_tables()
        finally:
            if done:
                self._write_tables()

    def _execute(
        self, runs: Sequence[Run], jobs: int | None, on_progress: Callable[[float], None]
    ) -> executors.Stream:
        jobs = executors.default_jobs(runs) if jobs is None else jobs
        if not self._cluster and (jobs == 1 or len(runs) <= 1):
            return executors.in_this_process(runs, on_progress)
        for component in {one for run in runs for one in run.settings.components}:
            if component.__module__ == "__main__":
                raise InputError(
                    f"Workers cannot import {component.__name__} from a notebook or a script. "
                    "Use jobs=1, or move it to a file and name that in plugins=[...]."
                )
        if self._cluster:
            return executors.on_cluster(runs, self._cluster)
        return executors.in_workers(runs, jobs)

    def _store(self, result: Result) -> None:
        if result.reason is None:
            result.record["estimated_memory"] = round(self.plan.runs[result.run_id].memory.total)
            self.folder.store(result)
        self._accept(result)

    def _accept(self, result: Result) -> None:
        self.results[result.run_id] = Result(result.run_id, result.reason, result.record)
        for message in result.record.get("warnings", ()):
            warn(message)

    def _write_tables(self) -> None:
        started, scenario = time.monotonic(), self.plan.scenario
        results = [self.results[run_id] for run_id in self.plan.runs if run_id in self.results]
        about = {
            "scenario": scenario.name,
            "scenario_text": scenario.text,
            "command": self._command,
            "swept": scenario.swept,
            "variants": scenario.variants,
            "grid_points": len(scenario.points),
            **Labels({}, ATTACK_LABELS).as_json(),
        }
        for result in results:
            for key in ("metrics", "attack_metrics"):
                about[key] |= result.record.get(key, {})
        finished = [result.run_id for result in results if result.reason is None]
        tables = {
            name: join_files(self.folder.files(part, finished), ("run_id", *_FIRST_COLUMNS[name]))
            for name, part in JOINED_TABLES.items()
        }
        # The table of runs goes last, so that it calls no run finished which the others lack.
        self.folder.write_tables(about, tables | {RUNS_TABLE: self._runs_table().as_csv()})
        self._tables_due = started + (time.monotonic() - started) / _SHARE_OF_TIME_FOR_TABLES

    def _runs_table(self) -> CsvTable:
        """A row for each grid point."""
        records = []
        for point, run in self.plan.points:
            result = self.results.get(run.id, Result(run.id, _NOT_RUN))
            identity = {
                "run_id": run.id,
                "variant": point.variant,
                "seed": point.settings.seed,
                "protocol": point.settings.protocol_type.name,
                "status": "ok" if result.reason is None else "failed",
                "reason": result.reason,
                "dataset": self.plan.dataset_name(point.settings),
            }
            swept = {key: point.swept.get(key) for key in self.plan.scenario.swept}
            summary = dict.fromkeys(_ALWAYS_THERE) | result.record.get("summary", {})
            records.append({**identity, **swept, **point.tuning, **summary})
        columns = dict.fromkeys(column for record in records for column in record)
        return CsvTable.of_records(list(columns), records)


def tuned(plan: Plan, out: Path, scheduler: str | None, compute: Callable[[Sweep], None]) -> Plan:
    """The plan with the winners of [tune]. The trials are a results folder inside `out`."""
    scenario = plan.scenario
    if not any(point.candidates for point in scenario.points):
        return plan
    FolderWriter(out).check_can_hold(scenario.name)
    trials = Sweep(plan.on_same_data(trials_of(scenario)), out / TUNING)
    with trials.opened(scheduler):
        compute(trials)
        results = load_results(out / TUNING)
    return plan.on_same_data(with_winners(scenario, results, plan.run_id))


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")


def run(
    scenario: Scenario | str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    data: object = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Results:
    """Run a scenario's whole grid, and return its `analysis.Results`.

    With `out`, also keep a results folder there, and reuse the runs that it holds. `data`, a
    DataFrame or a SciPy sparse matrix of users x items, replaces data.source. `jobs=None` uses the
    cores that memory allows. A run that fails is a `failed` row and a warning; bad input raises
    `InputError` before anything runs.
    """
    check_jobs(jobs)
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario)
    plan = Plan(scenario, data)
    place = TemporaryFolder() if out is None else Path(out).expanduser()
    plan = tuned(plan, Path(place), scheduler, lambda trials: trials.run(jobs))
    sweep = Sweep(plan, Path(place))
    with sweep.opened(scheduler):
        drawn_from = sweep.folder.drawn_runs()
        sweep.run(jobs)
        if drawn_from != sweep.folder.drawn_runs():
            warn(f"The figures in {out} show an earlier grid. analysis.plot draws them anew.")
        results = load_results(place)
    for failure in sweep.failures:
        warn(f"The run {failure.run_id} failed. {failure.reason}")
    return results
