"""Computes a scenario's missing runs for a command, and shows the progress."""

import gc
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from simulator.cli import terminal
from simulator.cli.options import RUN_FAILED

if TYPE_CHECKING:
    from simulator.experiment.sweep import Sweep
    from simulator.scenario.grid import Scenario


@contextmanager
def computed(
    scenario: "Scenario", folder: Path, jobs: int | None, scheduler: str | None
) -> "Iterator[Sweep]":
    """No other command can write to the folder until the block ends."""
    from simulator.experiment import allocator
    from simulator.experiment.plan import Plan
    from simulator.experiment.sweep import Sweep, check_jobs, tuned

    def compute(sweep: Sweep, title: str) -> None:
        if sweep.results:
            done = f"{len(sweep.results)} of {len(sweep.plan.runs)} runs"
            terminal.tell(f"{done} are in {sweep.folder.path} already.")
        gc.freeze()  # each run ends in a collection, which need not search the libraries
        with terminal.progress_bar(title, len(sweep.missing)) as advance:
            terminal.restore_cursor()  # Ctrl-C would leave it hidden
            sweep.run(jobs, advance)
        allocator.release_free_memory()

    check_jobs(jobs)
    plan = Plan(scenario)
    for dataset in plan.datasets():
        terminal.tell(dataset.summary())
    plan = tuned(plan, folder, scheduler, lambda trials: compute(trials, "tuning"))
    sweep = Sweep(plan, folder, shlex.join(["arwsim", *sys.argv[1:]]))
    with sweep.opened(scheduler):
        compute(sweep, scenario.name)
        yield sweep


def exit_if_failed(sweep: "Sweep") -> None:
    if failures := sweep.failures:
        runs = len(sweep.plan.runs)
        terminal.tell(f"Error: {len(failures)} of {runs} runs failed. {failures[0].reason}")
        raise typer.Exit(RUN_FAILED)
