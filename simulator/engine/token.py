"""The token: a model on its way from node to node."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import ClassVar, Literal, NoReturn, SupportsIndex

import simpy

from simulator.common.arrays import Floats
from simulator.common.errors import RunError
from simulator.common.randomness import Streams
from simulator.engine.choices import Turn
from simulator.engine.client import Clients
from simulator.engine.compression import Packet
from simulator.engine.retries import Retries
from simulator.engine.rounds import Fate, Round
from simulator.engine.routing import StepRule, detours, next_client
from simulator.engine.server import Published, started_from
from simulator.engine.world import TrainingWorld
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import Provenance, contents
from simulator.network.mailbox import Steps
from simulator.network.message import SERVER, Cohort, Fork, Message, Walk

COPIED = "A token is in one place, and a copy would be miscounted. Use self.fork(token, walk)."
PASS = 1.0
"""The beta of a client that only relays."""


class WalkEndedError(Exception):
    """The token is lost or ended, or its round is over. Its process stops wherever it is."""


class Token:
    """The moves that a protocol's `walk` is written in.

    Each token has its own random streams, so its route does not depend on timing or on beta.
    """

    _is_ours: ClassVar[bool] = True

    def __init__(
        self,
        world: TrainingWorld,
        clients: Clients[Token],
        round_: Round,
        walk: Walk,
        at: int,
        model: ItemFactors,
        start: Published | None,
    ) -> None:
        self.at, self.model, self.walk = at, model, walk
        self.trainings = clients[at].trainings if at != SERVER else 0
        """How often `model` has been trained, for the `most-trained` merge."""
        self.count = 1
        """The walks whose updates it carries."""
        self.start = start
        """What the server sent, if it starts there."""
        self.is_to_be_trained = False
        """Whether the client that it is visiting trains it."""
        self._world, self._clients, self._round = world, clients, round_
        self._previous, self._hop = at, 0
        self._is_left_alone = start is not None and self._is_ours
        """Whether nothing but its training can happen to it during a visit."""
        self._has_own_model = at != SERVER
        self._has_ended = self._is_in_transit = False
        self._streams: dict[str, Random] = _Streams(world.streams, walk.number)
        self._may_be_steered = True
        self._received = model if at != SERVER and at in world.corrupt else None
        """The model as it came to a corrupt client, until that has decided what to send on."""
        self._packet: Packet | None = None
        """Without a server, what a codec has sent, until a client decodes it."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> NoReturn:
        raise RunError(COPIED)

    @property
    def rng(self) -> Random:
        """The stream for its length and its route."""
        return self._streams["routing"]

    @property
    def neighbours(self) -> Sequence[int]:
        """Those of the client where it is, as they are now."""
        return tuple(self._world.graph[self.at]) if self.at != SERVER else ()

    @property
    def sketches(self) -> dict[int, Floats]:
        """Those that this client holds, its own too, as unit vectors: a dot product is a cosine."""
        world = self._world
        if not (world.sketches and world.sketches_held) or self.at == SERVER:
            raise RunError('Only clients hold sketches, and only under graph.kind = "similar".')
        return {
            one: world.sketches.vectors[one] for one in (self.at, *world.sketches_held[self.at])
        }

    def visit(self, beta: float = 0.0) -> simpy.Event:
        """Hand the token to the client where it is, who trains it except with chance `beta`."""
        world, at, round_ = self._world, self.at, self._round
        if self._has_ended or not round_.is_open:  # `check_in_time`, without the cost of a call
            raise WalkEndedError
        if at == SERVER or self.model.shape != world.model_shape:
            raise self._misuse("visit", at)
        trains = not beta or self._streams["beta"].random() >= beta
        seconds = world.training_time[at] if trains else 0
        # A training that the deadline cuts short changes nothing.
        left = round_.expires - (world.env.now + seconds)
        self.is_to_be_trained = trains and left >= 0
        self._has_own_model, self._may_be_steered = False, True
        if world.is_buffered and self.is_to_be_trained:
            return world.env.process(self._train_after(seconds))
        if self._is_left_alone and left > 0:  # so the client and the token can wake together
            done = world.network.timer.after(seconds)
            if trains:
                self._clients[at].receive(self, done)
            return done
        self._clients[at].receive(self)
        return world.network.timer.after(seconds)

    def wait(self, seconds: float) -> simpy.Event:
        """Stay where it is for that much simulated time."""
        return self._world.env.timeout(seconds)

    def step(self, rule: StepRule = "uniform") -> Steps:
        """Go to a random neighbour."""
        world, at = self._world, self.at
        if self._has_ended or not self._round.is_open:
            raise WalkEndedError
        if at == SERVER:
            raise RunError(
                "A token cannot step() from the server, which has no neighbours in the graph. "
                "Use token.send(client) first."
            )
        receiver = next_client(world.graph, at, self._previous, rule, self._streams["routing"])
        # Once for each visit, so that a token which is only being relayed cannot be kept for ever.
        if at in world.corrupt and self._may_be_steered:
            self._may_be_steered = False
            receiver = world.choices.route(at, world.graph[at], receiver)
        return _stay() if receiver == at else self._carry(self._message_to(receiver), rule)

    def send(self, receiver: int) -> Steps:
        """Carry the model to a client, or to `SERVER`."""
        self.check_in_time()
        return self._carry(self._message_to(receiver))

    def signal(self, receiver: int, kind: str, size: int) -> Steps:
        """Go to `receiver` in a message of `size` bytes that shows a reader nothing."""
        self.check_in_time()
        return self._carry(Message(kind, self.at, receiver, size, walk=self.walk, hop=self._hop))

    def absorb(self, other: Token, how: Literal["sum", "mean"] = "sum") -> bool:
        """Merge another token into this one, and end it.

        `sum` adds the other's update, so the server gets what the two would have brought apart.
        `mean` averages the two models. Only tokens that rest at one node can merge: otherwise
        nothing happens, and the answer is False.
        """
        if how not in ("sum", "mean") or (how == "sum" and other.start is None):
            raise RunError('Tokens merge by "mean", or by "sum" if they start at a server.')
        if not self._meets(other):
            return False
        if how == "mean":
            self.model = self.model.averaged_with(other.model)
        else:
            assert other.start is not None
            self.model = _plus_update(self.model, other.model, other.start)
            self.count += other.count
        self.trainings += other.trainings
        other.end()
        return True

    def swap(self, other: Token) -> bool:
        """Exchange models with another token. As with `absorb`, both must rest at one node."""
        if not self._meets(other):
            return False
        self.model, other.model = other.model, self.model
        self.start, other.start = other.start, self.start
        self.count, other.count = other.count, self.count
        self.trainings, other.trainings = other.trainings, self.trainings
        self._has_own_model = other._has_own_model = False
        return True

    def end(self, fate: Fate = "absorbed") -> None:
        """End its walk where it is. Its process stops at its next move."""
        if not self._has_ended:
            self._has_ended = True
            self._round.report(fate)

    def branch(self, number: int) -> Token:
        """For `TokenProtocol.fork`: a second token here, with the same past and its own walk."""
        self.check_in_time()
        if self._is_in_transit:
            raise RunError("A token can fork only where it rests, not on its way.")
        walk, model = Walk(number, self.walk.cohort, self.walk.length), self.model.alias()
        other = type(self)(
            self._world, self._clients, self._round, walk, self.at, model, self.start
        )
        other.trainings, other.count, other._hop = self.trainings, self.count, self._hop
        other._previous, other._has_own_model = self._previous, self._has_own_model
        other._received = self._received
        self._round.under_way += 1
        self._world.network.reveal(Fork(self.walk, walk))
        return other

    def train(self) -> None:
        """For the visited client's process: train the model."""
        if self.model.shape != self._world.model_shape:
            raise self._misuse("train at", self.at)
        self.model = self._world.train(self.at, self.model)
        self.trainings += 1

    def start_over(self, model: ItemFactors, trainings: int) -> None:
        """During a visit, discard the token's model for another."""
        self.model, self.trainings = model, trainings

    def pack(self) -> None:
        """Make the model ready to leave the node where it is."""
        if self._received is not None:
            self._let_the_client_choose(self._received)
        wire, is_coded = self._world.wire, self._world.compression and self.at != SERVER
        if self.model.precision != wire.precision and not is_coded:
            self.model = wire.encode(self.model)

    def check_in_time(self) -> None:
        """A token carries its round's deadline, and is discarded after it."""
        if self._has_ended or not self._round.is_open:
            raise WalkEndedError

    def let_go(self) -> None:
        """A late token may wait for many rounds yet, and must not hold models all that time."""
        self.model, self.start, self._received = self._world.discarded, None, None
        self.walk = Walk(self.walk.number, Cohort(self.walk.round))  # the attacker can forget it

    def _train_after(self, seconds: float) -> Steps:
        """Without rounds, the run may be evaluated or end while a client is still training."""
        yield self._world.env.timeout(seconds)
        if self._is_at_rest:
            self._clients[self.at].receive(self)
            yield self._world.network.timer.after(0)

    def _meets(self, other: Token) -> bool:
        return other is not self and other.at == self.at and self._is_at_rest and other._is_at_rest

    @property
    def _is_at_rest(self) -> bool:
        return self._round.is_open and not (self._has_ended or self._is_in_transit)

    def _let_the_client_choose(self, received: ItemFactors) -> None:
        """A corrupt client first does all that an honest one does, and then decides what leaves."""
        choices, sender = self._world.choices, self._previous if self._hop else None
        turn = Turn(self.at, self.walk.round, self.walk.number, sender, received, self.model)
        self.model, self.trainings = choices.send(turn), choices.trainings(self.trainings)
        self._received = None

    def _misuse(self, action: str, node: int) -> RunError:
        """Compiled code trusts shapes and indices, so a plugin's slip would crash the process."""
        shape, wanted = self.model.shape, self._world.model_shape
        if shape != wanted:
            return RunError(f"A token's model has the shape {shape}, not {wanted}.")
        return RunError(f"A token cannot {action} node {node}, which is no client.")

    def _message_to(self, receiver: int) -> Message:
        world, sender = self._world, self.at
        if not SERVER <= receiver < world.clients or self.model.shape != world.model_shape:
            raise self._misuse("go to", receiver)
        self.pack()
        wire, model = world.wire, self.model
        kind = "download" if sender == SERVER else "upload" if receiver == SERVER else "hop"
        message = Message(kind, sender, receiver, wire.dense_bytes, None, self.walk, self._hop)
        is_watched = bool(world.network.taps or world.network.departure_taps)
        if world.compression and sender != SERVER:
            message.is_own_model = self._has_own_model
            if self.start:
                start = started_from(model, self.start).model
                self.model = world.compression.send_update(message, model, start)
            else:
                self._packet = world.compression.send_model(message, model, is_watched)
            return message
        base = None
        if wire.changed_rows_only and self.start and sender != SERVER:
            if receiver == SERVER or is_watched:
                base = started_from(model, self.start).model
            if base and receiver == SERVER:
                message.size = wire.changed_rows_bytes(model, base)
            else:  # The last client never saw the base, so it has to be told which rows changed.
                message.size += wire.bitmap_bytes
        if is_watched:
            message.payload, message.changes_from = model, base
            message.is_own_model = self._has_own_model
        return message

    def _carry(self, message: Message, rule: StepRule | None = None) -> Steps:
        """With a `rule`, any neighbour will do, so a retry goes to another."""
        world, network = self._world, self._world.network
        if network.has_churn and not network.is_online(self.at):
            raise WalkEndedError
        message.expires, kind = self._round.expires, message.kind
        self._hop, self._is_in_transit = self._hop + 1, True
        yield network.send(message)
        if network.config.retries:
            where = world.graph, self.at, self._previous
            others = (
                detours(*where, message.receiver, rule, self._streams["retries"]) if rule else None
            )
            message = yield from Retries(world, self._round, message, others).until_delivered()
        if not (message.delivered and self._round.is_open) or self._has_ended:
            raise WalkEndedError
        self._previous, self.at, self._is_in_transit = self.at, message.receiver, False
        if self._packet and world.compression:
            held = self._clients[self.at].model
            self.model = world.compression.received(self._packet, self.model, held)
            self._packet = None
        if world.corrupt and kind in ("download", "hop"):
            self._received = self.model if self.at in world.corrupt else None


class _Streams(dict[str, Random]):
    """A token's streams by purpose. Seeding is slow, so each is made when it is first needed."""

    def __init__(self, streams: Streams, walk: int) -> None:
        self._streams, self._walk = streams, walk

    def __missing__(self, purpose: str) -> Random:
        self[purpose] = stream = self._streams.scalar(purpose, self._walk)
        return stream


def _stay() -> Steps:
    yield from ()


def _plus_update(model: ItemFactors, other: ItemFactors, fallback: Published) -> ItemFactors:
    """`model`, plus what has been added to `other` since it left the server."""
    start = started_from(other, fallback).model
    merged = ItemFactors.weighted_sum([model, other, start], [1, 1, -1])
    roots = [(-weight, root) for weight, root in contents(other.provenance).roots if root.origin]
    merged.provenance = Provenance.of_sum([(1, model.provenance), (1, other.provenance), *roots])
    return merged
