"""What `arwsim check` says about a plan."""

from collections.abc import Iterator
from typing import Any

from simulator.common.randomness import Streams
from simulator.engine.walking import TokenProtocol
from simulator.experiment.executors import default_jobs
from simulator.experiment.memory import in_units
from simulator.experiment.plan import Plan, Run
from simulator.experiment.tuning import trials_of
from simulator.network.graphs import build_graph
from simulator.network.wire import Wire

_MOST_CLIENTS_TO_TRY = 20_000


def headline(plan: Plan) -> str:
    runs, points = list(plan.runs.values()), len(plan.scenario.points)
    noun = "run" if len(runs) == 1 else "runs"
    shared = f" for {points:,} grid points" if points != len(runs) else ""
    if trials := len(plan.on_same_data(trials_of(plan.scenario)).runs):
        shared += f", after {trials:,} to tune them"
    return (
        f"{plan.scenario.name} is valid: {len(runs):,} {noun}{shared}. "
        f"The largest needs about {in_units(max(run.memory.total for run in runs))} of memory, "
        f"so --jobs defaults to {default_jobs(runs)}."
    )


def derived_settings(plan: Plan) -> list[dict[str, Any]]:
    """A row for each variant and swept value, with what follows from its settings."""
    rows: dict[str, dict[str, Any]] = {}
    for point, run in plan.points:
        swept = {key: point.swept.get(key, "") for key in plan.scenario.swept}
        row = {"variant": point.variant, **swept, **dict(_derived(run)), "seeds": 0}
        rows.setdefault(repr([point.variant, swept]), row)["seeds"] += 1
    return list(rows.values())


def try_graphs(plan: Plan) -> None:
    """Build each kind of graph once, for its warnings."""
    kinds = {(run.settings.graph, run.inputs): run for run in reversed(plan.runs.values())}
    for (graph, inputs), run in kinds.items():
        clients = len(run.dataset.user_ids)
        if graph and clients <= _MOST_CLIENTS_TO_TRY:
            build_graph(graph, clients, Streams(run.settings.seed).numpy("graph"), inputs.edges)


def _derived(run: Run) -> Iterator[tuple[str, str]]:
    settings, protocol = run.settings, run.settings.protocol_type
    clients, items = len(run.dataset.user_ids), len(run.dataset.item_ids)
    yield "protocol", protocol.name
    if issubclass(protocol, TokenProtocol):
        walks = protocol.walks(settings.protocol, clients)
        if settings.server and settings.server.buffer:
            yield "walks under way", f"{walks:,}"
            walks = settings.server.buffer
        yield "walks a round", f"{walks:,}"
        yield "messages a round", f"{walks * protocol.messages_per_walk(settings.protocol):,}"
        if settings.network.deadline or settings.network.loss or settings.churn:
            wire = Wire(settings.network, settings.model_type(settings.model, items).layout)
            network = run.inputs.network(settings.network)
            deadline = protocol.deadline(settings.protocol, network, True, wire, clients)
            yield "deadline", f"{deadline:.3g} s"
    yield "memory", in_units(run.memory.total)
