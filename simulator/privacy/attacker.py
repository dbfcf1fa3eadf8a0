"""The attacker process: it observes messages as they pass, and concludes when the run is over.

What its corrupt nodes do changes the training, which several attackers may share. So they are a
part of their own, in `behaviours/corruption.py`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from simulator.common.parts import Detail, Part
from simulator.engine.design import Design
from simulator.engine.recorder import Recorder, ServerStep
from simulator.engine.world import TrainingWorld, World
from simulator.learning.model import Model
from simulator.network.mailbox import Mailbox
from simulator.network.message import Event, Fork, Message, Sketches
from simulator.privacy.accounting.accountant import Accountant
from simulator.privacy.knowledge import gather_knowledge
from simulator.privacy.observing.access import Access
from simulator.privacy.observing.log import ObservationLog
from simulator.privacy.observing.observer import Observer
from simulator.privacy.scoring.questions import ClientScores, ItemScores, ItemVectors
from simulator.privacy.scoring.scoreboard import AttackRow
from simulator.privacy.scoring.truth import GroundTruth
from simulator.privacy.sketches.measures import ItemSet
from simulator.privacy.targets.base import Target
from simulator.privacy.targets.clients import ClientTarget
from simulator.privacy.targets.sketches import SketchTarget
from simulator.privacy.targets.updates import UpdateTarget
from simulator.privacy.threat import Threat

ATTACK_COLUMNS = ("position", *AttackRow._fields)
ATTACK_LABELS = {
    name: label
    for question in (ItemScores, ClientScores, ItemVectors, ItemSet)
    for name, label in question.labels().items()
}
"""Of the built-in metrics."""


class Attacker(Part, Recorder):
    def __init__(
        self,
        threat: Threat,
        world: World,
        truth: GroundTruth,
        user_ids: Sequence[str],
        design: Design,
        public_keys: Mapping[str, Any],
        model: Model,
    ) -> None:
        config, streams = threat.config, world.streams
        self.threat, self._world, self._user_ids = threat, world, user_ids
        self._truth = truth
        self.access = Access(config, world.clients, world.network.config.encrypted, streams)
        self.log = ObservationLog(world, self.access, config.samples, truth.is_member)
        items, has_server = truth.profiles.shape[1], bool(design.step)
        self._observer = Observer(world, self.access, self.log, items, has_server)
        self.accountant = None
        if isinstance(world, TrainingWorld) and world.epsilons:
            self.accountant = Accountant(world, self.access)
        self.updates: UpdateTarget | None = None
        self.clients: ClientTarget | None = None
        self.sketches: SketchTarget | None = None
        if threat.decoders:
            assert world.sketches is not None
            mechanism, sketches = world.sketches.mechanism, world.sketches.sketches
            self.sketches = SketchTarget(
                threat.decoders, config, self._truth, streams, mechanism, sketches
            )
        self._rows: list[AttackRow] = []
        self._inbox: Mailbox[Event] = Mailbox(world.env)
        world.network.taps.append(self._tap)
        world.env.process(self._inbox.serve(self._observe))
        if isinstance(world, TrainingWorld):
            self._prepare_attacks(design, public_keys, model)
            if "public" in (config.position or ()):
                world.recorders.append(self)

    def overhear_sketches(self, messages: Sequence[Message]) -> None:
        """Those of an exchange that ended before it was built."""
        for message in filter(self.access.reads, messages):
            self._observe(message)

    def _prepare_attacks(
        self, design: Design, public_keys: Mapping[str, Any], model: Model
    ) -> None:
        threat, truth, streams = self.threat, self._truth, self._world.streams
        self.knowledge = knowledge = gather_knowledge(
            threat.config,
            self.access,
            truth,
            self._world.known_graph,
            design,
            public_keys,
            streams,
            model,
        )
        if threat.attacks:
            self.updates = UpdateTarget(threat.attacks, knowledge, truth, streams, self.log.sample)
        if threat.trackers and len(knowledge.victims):
            self.clients = ClientTarget(threat.trackers, knowledge, truth, streams, self._user_ids)

    def stepped(self, step: ServerStep) -> None:
        """The public reads each model of the server, its first and its last too."""
        if self.clients:
            self.clients.observe(self._observer.of_published(step.before, step.after))

    def round_ended(self) -> None:
        if self.clients:
            self.clients.round_ended(self._world.rounds)

    def finish(self) -> list[Part]:
        """Let every attack conclude. Returns the parts that have results."""
        parts: list[Part] = [self]
        if self.threat.trains:
            parts.append(self.log)
        target: Target | None
        for target in (self.updates, self.sketches, self.clients):
            if target:
                self._rows += target.conclude(self._world.rounds)
                parts.append(target)
        if self.accountant:
            parts.append(self.accountant)
            if not self._truth.is_member.all():
                parts.append(self.accountant.membership_bound())
        return parts

    def details(self) -> dict[str, Detail]:
        position = "+".join(self.threat.config.position or ())
        return {"attacks": Detail(ATTACK_COLUMNS, [(position, *row) for row in self._rows])}

    def _tap(self, event: Event) -> None:
        # Only an attack with memory is shown the outside of a message that it cannot read.
        access = self.access
        if (
            isinstance(event, Fork)
            or access.reads(event)
            or (self.clients and access.notices(event))
        ):
            self._inbox.put(event)

    def _observe(self, event: Event) -> None:
        if isinstance(event, Fork):
            self._observer.pairing.fork(event)
            return
        payload = event.payload if isinstance(event, Message) else None
        if self.sketches and isinstance(payload, Sketches) and self.access.reads(event):
            self.sketches.seen.update(set(payload.owners) - self.access.insiders)
        view = self._observer.view_of(event)
        if self.clients and view is not None:
            self.clients.observe(view)
