"""The `arwsim` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from simulator.cli import results, terminal
from simulator.cli.computing import computed, exit_if_failed
from simulator.cli.options import Jobs, Many, exit_statuses, option
from simulator.cli.reproduce import reproduce
from simulator.common.errors import InputError
from simulator.experiment.allocator import tune_memory_management
from simulator.experiment.worker import end_at_ctrl_c
from simulator.scenario.source import (
    find_source,
    parse_value,
    parse_values,
    shipped,
    split_assignment,
)
from simulator.version import __version__

if TYPE_CHECKING:
    from simulator.scenario.grid import Scenario

EXIT_STATUSES = """The exit status is 0 when done, 1 when a run failed or a file could not be
written, and 2 for bad input. Results go to standard output, and all else to standard error."""
_FIRST_SCENARIOS = ("quickstart", "compare", "walk-length-beta", "designs", "private")

app = typer.Typer(
    epilog=EXIT_STATUSES,
    help="Simulate decentralised recommenders: what they learn, cost and leak.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
data_app = typer.Typer(help="Look at data, or download a named set.", no_args_is_help=True)
app.add_typer(data_app, name="data")


Name = Annotated[str, Argument(help="A TOML file, or the name of a shipped scenario.")]
Sets = Annotated[
    Many, option("--set", "KEY=VALUE", "Set a key, in TOML or as bare text, in place of its axis.")
]
Varied = Annotated[Many, option("--vary", "KEY=V1,V2,...", "Sweep a key over these values.")]
Seeds = Annotated[int | None, option("--seeds", "N", "Run seeds 0 to N-1.")]
Only = Annotated[Many, option("--only", "VARIANT", "Run only this variant.")]
Plugins = Annotated[Many, option("--plugin", "FILE", "Load components from a Python file.")]
Out = Annotated[Path | None, option("--out", "DIR", "Results folder. Default: results/NAME.")]
Scheduler = Annotated[str | None, option("--scheduler", "ADDRESS", "Run on a Dask cluster.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"arwsim {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def run(
    scenario: Name,
    sets: Sets = None,
    only: Only = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    plugins: Plugins = None,
) -> None:
    """Run a scenario, print its summary and draw its figures."""
    with exit_statuses():
        _run(_load(scenario, sets, None, None, only, plugins), out, jobs, scheduler)


@app.command()
def sweep(
    scenario: Name,
    vary: Varied = None,
    seeds: Seeds = None,
    sets: Sets = None,
    only: Only = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    plugins: Plugins = None,
) -> None:
    """Run a scenario over a grid of values and seeds, and write its report."""
    with exit_statuses():
        _run(_load(scenario, sets, vary, seeds, only, plugins), out, jobs, scheduler, report=True)


@app.command()
def audit(
    scenario: Name,
    sets: Sets = None,
    only: Only = None,
    out: Annotated[
        Path | None, option("--out", "DIR", "Results folder. Default: results/NAME-audit.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    plugins: Plugins = None,
) -> None:
    """Test a scenario's guarantee: attack canary clients, and bound epsilon from below."""
    with exit_statuses():
        from simulator.simulation.audit import check_can_audit

        sets = ["attacker.audit=true", "attacker.attacks=[]", *(sets or ())]
        loaded = _load(scenario, sets, None, None, only, plugins)
        check_can_audit(loaded)
        folder = out or Path("results", f"{loaded.name}-audit")
        _run(loaded, folder, jobs, scheduler, is_audit=True)


@app.command()
def check(
    scenario: Name,
    vary: Varied = None,
    seeds: Seeds = None,
    sets: Sets = None,
    only: Only = None,
    plugins: Plugins = None,
) -> None:
    """Check a scenario and its data, and say what it would run."""
    with exit_statuses():
        from simulator.experiment import preview
        from simulator.experiment.plan import Plan, check_memory

        plan = Plan(_load(scenario, sets, vary, seeds, only, plugins))
        check_memory(plan.runs.values())
        preview.try_graphs(plan)
        for dataset in plan.datasets():
            print(dataset.summary())
        print(preview.headline(plan))
        rows = preview.derived_settings(plan)
        fullest_first = sorted(rows, key=len, reverse=True)
        columns = list(dict.fromkeys(name for row in fullest_first for name in row))
        cells = [[row.get(name, "") for name in columns] for row in rows]
        terminal.show_table("What follows from the settings", columns, cells)


for command in (results.select, results.table, results.plot, results.report, reproduce):
    app.command()(command)


@app.command()
def scenarios(
    name: Annotated[str | None, Argument(help="Print this one, to copy and change.")] = None,
) -> None:
    """List the shipped scenarios, or print one."""
    with exit_statuses():
        if name:
            print(find_source(name).text, end="")
            return
        paths = shipped()
        others = [one for one in paths if one not in _FIRST_SCENARIOS]
        for title, names in (("Start with these", _FIRST_SCENARIOS), ("The others", others)):
            rows = [(one, find_source(paths[one]).title) for one in names]
            terminal.show_table(title, ("name", "what it shows"), rows)


@data_app.command()
def info(
    path: Annotated[str, Argument(help="A data file, or a named set.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    sets: Annotated[Many, option("--set", "data.KEY=VALUE", "How to read or filter it.")] = None,
) -> None:
    """Show how a data file is read, and what it holds."""
    with exit_statuses():
        from simulator.data.info import describe_data
        from simulator.scenario.overrides import data_config

        description = describe_data(data_config(path, _assignments(sets, "--set", parse_value)))
        print(json.dumps(description.as_dict(), indent=2) if as_json else description.as_text())


@data_app.command()
def fetch(
    name: Annotated[str, Argument(help="A named set, such as ml-100k.")],
    source: Annotated[
        str | None, option("--from", "FILE_OR_URL", "Take the same archive from here.")
    ] = None,
) -> None:
    """Download a named set, unless it is here already, and print where it is."""
    with exit_statuses():
        from simulator.data.named import fetch

        print(fetch(name, source))


def _assignments(texts: Many, flag: str, parse: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, text in (split_assignment(text, flag) for text in texts or ()):
        if key in values and flag == "--vary":
            raise InputError(f"--vary names {key} twice. List all its values in one.")
        values.pop(key, None)  # the later one wins, also against a table cleared in between
        values[key] = parse(text)
    return values


def _load(
    scenario: str, sets: Many, vary: Many, seeds: int | None, only: Many, plugins: Many
) -> "Scenario":
    gc.disable()  # importing makes no garbage
    from simulator.scenario.grid import load_scenario

    gc.freeze()
    gc.enable()
    return load_scenario(
        scenario,
        _assignments(sets, "--set", parse_value),
        vary=_assignments(vary, "--vary", parse_values),
        seeds=seeds,
        only=only or (),
        plugins=plugins or (),
    )


def _run(
    scenario: "Scenario",
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    report: bool = False,
    is_audit: bool = False,
) -> None:
    folder = out or Path("results", scenario.name)
    with computed(scenario, folder, jobs, scheduler) as done:
        results.present(folder, report, is_audit)
    exit_if_failed(done)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    end_at_ctrl_c()
    # After a Ctrl-C, a helper process frees the workers' semaphores, and need not say so.
    sys.warnoptions.append("ignore:resource_tracker")
    tune_memory_management()
    try:
        app(prog_name="arwsim")
    finally:
        gc.freeze()  # or Python would search all its libraries for garbage as it ends
