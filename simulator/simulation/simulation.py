"""Builds the parts of one simulation, and lets SimPy run their processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import simpy
from scipy.sparse import csr_array
from simpy.core import StopSimulation

from simulator.common.errors import RunError
from simulator.common.parts import Column, Metric, Part, Summary
from simulator.common.plugins import is_ours
from simulator.common.randomness import Streams
from simulator.data.split import split
from simulator.defences.base import AFTER_NOISE, Defence
from simulator.defences.epsilons import Epsilons
from simulator.defences.guarantee import UpdateGuarantee
from simulator.defences.pipeline import Defences
from simulator.engine.budget import Budget
from simulator.engine.choices import HONEST
from simulator.engine.with_server import ServerProtocol
from simulator.engine.world import TrainingWorld, World
from simulator.learning.evaluation import seen_items
from simulator.learning.learner import DivergedError, Learner
from simulator.learning.model import Model
from simulator.learning.plain import learner_for
from simulator.learning.quality import Evaluation
from simulator.network.churn import Availability, random_changes, traced_changes
from simulator.network.codecs import Codec
from simulator.network.graphs import build_graph
from simulator.network.ledger import Ledger
from simulator.network.logs import FirstWalks, MessageLog
from simulator.network.mailbox import Steps
from simulator.network.message import Message
from simulator.network.network import Network
from simulator.privacy.accounting.accountant import PassiveServer
from simulator.privacy.attacker import Attacker
from simulator.privacy.behaviours.corruption import Corruption
from simulator.privacy.scoring.truth import GroundTruth
from simulator.privacy.threat import Threat
from simulator.scenario.assumptions import no_amplification_reason, no_epsilon_reason
from simulator.scenario.settings import Settings
from simulator.simulation.inputs import Inputs
from simulator.simulation.monitor import Monitor
from simulator.simulation.stopping import Patience, StoppingRule
from simulator.sketching.published import PublishedSketches


@dataclass(frozen=True)
class Replay:
    """How a run that repeats another's messages differs from it."""

    rounds: int
    model: Model | None = None
    """In place of the scenario's."""
    noise: Streams | None = None
    """What its defences draw from."""


class Simulation(Part):
    labels = {
        "users": Metric("Users", "count", None, "data"),
        "items": Metric("Items", "count", None, "data"),
    }

    def __init__(
        self, runs: Sequence[Settings], inputs: Inputs, replay: Replay | None = None
    ) -> None:
        """`runs` differ only in an attacker who listens, and each gets its own."""
        assert inputs.dataset is not None
        self.settings = settings = runs[0]
        self.inputs, self.dataset, self._replay = inputs, inputs.dataset, replay
        self.streams, data = Streams(settings.seed), settings.data
        self.split = split(
            self.dataset, data.validation, self.streams.numpy("split"), data.test_share
        )
        self._profiles = self.split.train
        self._is_member = np.ones(len(self.dataset.user_ids), np.bool_)
        if data.non_members:
            order = self.streams.numpy("members").permutation(len(self._is_member))
            self._is_member[order[: int(data.non_members * len(order))]] = False
            self.split = self.split.with_training_of(self._is_member)
        self.parts: list[Part] = [self]
        self.corruption: Corruption | None = None
        self.evaluation: Evaluation | None = None
        self.passive_server: PassiveServer | None = None

        world = self._build_world(self._build_network())
        overheard: list[Message] = []
        if settings.topology and (settings.trains or settings.topology[0].changes()):
            world = self._with_topology(world, overheard)
        if settings.trains:
            world = self._with_training(world)
        self.world = world
        self.monitor = Monitor(
            world, self._stopping_rule(), settings.evaluation.every, self.evaluation
        )
        self.attackers = [self._build_attacker(one, overheard) for one in runs]
        self.protocol = settings.protocol_type(settings.protocol, world)
        self.parts += [self.monitor, self.protocol]
        if isinstance(self.protocol, ServerProtocol):
            self.parts.append(self.protocol.server)

    @property
    def training(self) -> TrainingWorld:
        """The world of a run that trains."""
        assert isinstance(self.world, TrainingWorld)
        return self.world

    def profiles(self) -> csr_array:
        """Clients x items, 1 for a training item. A non-member has them too, but never trains."""
        profiles = self._profiles.copy()
        profiles.data = np.ones_like(profiles.data)
        return profiles

    def run(self, on_progress: Callable[[float], None] = lambda share: None) -> None:
        """Run to the stop. `on_progress` hears the share that is done after each round."""
        listeners = [lambda: on_progress(self.monitor.share_done())]
        listeners += [attacker.round_ended for attacker in self.attackers if attacker]
        try:
            _run_to_end(self.world, self.monitor.watch(self.protocol, listeners))
        except DivergedError:
            raise RunError(self._divergence_advice()) from None
        if self.settings.trains and self.training.epsilons:
            self.training.epsilons.finish()

    def summary(self) -> Summary:
        users, items = self.split.train.shape
        summary: Summary = {"users": users, "items": items}
        if self.settings.leaky_negatives:
            summary["inflated_by"] = "training negatives that avoid the held-out items"
        return summary

    def by_client(self) -> dict[str, Column]:
        return {"profile_size": np.diff(self.split.train.indptr)}

    def _build_network(self) -> Network:
        settings, streams, env = self.settings, self.streams, simpy.Environment(0.0)
        ledger = Ledger(self.dataset.user_ids.tolist(), by_node=settings.sends)
        availability = None
        if self.inputs.trace is not None:
            changes = traced_changes(self.inputs.trace, ledger.clients)
            availability = Availability(ledger.clients, changes)
        elif settings.churn:
            changes = random_changes(settings.churn, ledger.clients, streams.scalar("churn"))
            availability = Availability(ledger.clients, changes)
        config, round_trips = self.inputs.network(settings.network), self.inputs.round_trips
        network = Network(env, config, ledger, streams, availability, round_trips)
        logs: list[FirstWalks | MessageLog] = [FirstWalks(env)]
        if settings.network.log_messages:
            logs.append(MessageLog(env))
        network.logs += [log.record for log in logs]
        self.parts += [ledger, *logs]
        return network

    def _build_world(self, network: Network) -> World:
        settings, streams, graph = self.settings, self.streams, self.settings.graph
        sketches = None
        if settings.sketch:
            sketches = PublishedSketches(settings.sketch, self.profiles(), streams)
            self.parts.append(sketches)
        clients, edges = network.ledger.clients, self.inputs.edges
        return World(
            network=network,
            streams=streams,
            budget=Budget(settings.stop.budgets, network.env, network.ledger),
            graph=build_graph(graph, clients, streams.numpy("graph"), edges) if graph else (),
            known_graph=(),
            degree=graph.degree if graph else 0,
            sketches=sketches,
        )

    def _with_topology(self, world: World, overheard: list[Message]) -> World:
        """Its `build` is an earlier stage, whose messages go into `overheard`."""
        assert self.settings.topology is not None
        kind, config = self.settings.topology
        self.parts.append(topology := kind(config, world))
        world.network.logs.append(overheard.append)
        _run_to_end(world, topology.build())
        world.network.logs.pop()
        for client in range(world.clients) if kind.changes() else ():
            world.env.process(topology.maintain(client))
        return replace(
            world,
            graph=topology.neighbours,
            known_graph=topology.known,
            sketches_held=topology.sketches_held,
        )

    def _with_training(self, world: World) -> TrainingWorld:
        settings, streams, train = self.settings, self.streams, self.split.train
        replay = self._replay or Replay(0)
        model = replay.model or settings.model_type(settings.model, train.shape[1])
        leaked = seen_items(self.split) if settings.leaky_negatives and not replay.model else None
        learner = learner_for(model, train, streams, settings.defence.negatives, leaked)
        plugins = [kind(config, learner.layout.shape[0]) for kind, config in settings.defences]
        if settings.active:
            design, keys = settings.design(world.clients), settings.public_keys
            truth = self._truth(settings.active)
            self.corruption = Corruption(settings.active, world, truth, design, keys)
            self.parts.append(self.corruption)
        corrupt = self.corruption.nodes if self.corruption else frozenset()
        left_out = corrupt.union(np.flatnonzero(~self._is_member).tolist())
        self.evaluation = Evaluation(
            settings.evaluation, model, learner, self.dataset, self.split, streams, left_out
        )
        training = TrainingWorld(
            network=world.network,
            streams=streams,
            budget=world.budget,
            graph=world.graph,
            known_graph=world.known_graph,
            degree=world.degree,
            sketches=world.sketches,
            sketches_held=world.sketches_held,
            model=model,
            learner=learner,
            defences=Defences(settings.defence, plugins, learner, replay.noise or streams),
            epsilons=_epsilons(settings, model, learner, plugins),
            server_settings=settings.server,
            corrupt=corrupt,
            choices=self.corruption or HONEST,
            codec=_codec(settings, learner),
        )
        self.parts.append(self.evaluation)
        if "defence" in settings.protocol_type.tables:
            self.parts.append(training.defences)
        if training.epsilons:
            self.parts.append(training.epsilons)
        if settings.defence.epsilon and not settings.active:
            self.passive_server = PassiveServer(training, settings.defence.epsilon)
            self.parts.append(self.passive_server)
        return training

    def _stopping_rule(self) -> StoppingRule:
        stop = self.settings.stop
        if self._replay:
            return StoppingRule(self.world, max(self._replay.rounds, 1), None)
        patience = None
        if stop.patience and self.evaluation and self.evaluation.validation:
            patience = Patience(stop.patience, len(self.evaluation.validation.cases))
        return StoppingRule(self.world, None if stop.budgets else stop.rounds, patience)

    def _build_attacker(self, settings: Settings, overheard: list[Message]) -> Attacker | None:
        if not settings.attacker:
            return None
        user_ids = self.dataset.user_ids.tolist()
        design, keys = settings.design(self.world.clients), settings.public_keys
        truth = self._truth(settings.attacker)
        model = settings.model_type(settings.model, self._profiles.shape[1])
        attacker = Attacker(settings.attacker, self.world, truth, user_ids, design, keys, model)
        attacker.overhear_sketches(overheard)
        return attacker

    def _truth(self, threat: Threat) -> GroundTruth:
        known, attribute = threat.config.known_fraction, self.inputs.attribute
        return GroundTruth(self.profiles(), known, self.streams, self._is_member, attribute)

    def _divergence_advice(self) -> str:
        used, epsilon = self.settings.used, self.settings.defence.epsilon
        rates = [key for key in used if key.startswith("model.") and key.endswith("learning_rate")]
        keys = ["protocol.server_lr", *rates]
        if not epsilon:
            keys.append("defence.noise")
        lowerable = [key for key in keys if used.get(key) and used[key] != "auto"]
        steps = " or ".join(f"{key} (now {used[key]:g})" for key in lowerable) or "the step sizes"
        if epsilon:
            steps += f", or raise defence.epsilon (now {epsilon:g})"
        model = self.training.model
        summed = [name for name in model.layout.others if name not in model.aggregation]
        if summed and used.get("protocol.server_lr", "auto") != "auto":
            steps += f', or give {summed} the aggregation "mean", since every client trains them'
        advice = self.training.learner.divergence_cause() or f"Lower {steps}."
        return f"Training diverged by round {self.world.rounds + 1}. {advice}"


def _codec(settings: Settings, learner: Learner) -> Codec | None:
    if not settings.codec:
        return None
    kind, config = settings.codec
    return kind(config, learner.layout.shape, settings.network.payload)


def _epsilons(
    settings: Settings, model: Model, learner: Learner, defences: Sequence[Defence]
) -> Epsilons | None:
    config = settings.defence
    if not (config.clip and config.adds_noise):
        return None
    before_noise = [model, *(one for one in defences if one.stage < AFTER_NOISE)]
    return Epsilons(
        UpdateGuarantee(config.clip, config.noise, config.delta, config.adjacency),
        learner.trainings,
        [one for one in before_noise if not is_ours(type(one))],
        no_epsilon_reason(settings),
        no_amplification_reason(settings),
    )


def _run_to_end(world: World, steps: Steps) -> None:
    process = world.env.process(steps)
    process.callbacks.append(StopSimulation.callback)
    try:
        world.env.run()
    except RuntimeError as error:
        if "Invalid yield value" not in str(error):
            raise
        raise RunError(
            "The protocol yielded something that is no event. Write `yield from` before send, "
            "step and return_to_server, and `yield` before visit and wait."
        ) from None
    if process.is_alive:
        raise RunError(
            f"Round {world.rounds + 1} can never end, since its tokens wait for events "
            "that nothing will cause. End such tokens in the protocol, or set network.deadline."
        )
