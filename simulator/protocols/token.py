"""The token: a model on its way from node to node."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import cached_property
from random import Random

import simpy

from simulator.errors import RunError
from simulator.learning.factors import ItemFactors
from simulator.network.mailbox import Steps
from simulator.network.message import SERVER, Message, Walk
from simulator.protocols.client import Client
from simulator.protocols.retries import Retries
from simulator.protocols.rounds import Round
from simulator.protocols.routing import StepRule, detours, next_client
from simulator.protocols.world import Trail, World


class WalkEndedError(Exception):
    """The token is lost, or its round is over. Its process stops wherever it is."""


class Token:
    """The moves that a protocol's `walk` is written in.

    Each token has its own random streams, so its route does not depend on timing or on beta.
    """

    def __init__(
        self,
        world: World,
        clients: Sequence[Client[Token]],
        round_: Round,
        number: int,
        at: int,
        model: ItemFactors,
    ) -> None:
        self.at, self.model = at, model
        self.walk = Walk(number, round_.number)
        self.trainings = clients[at].trainings if at != SERVER else 0
        """How often `model` has been trained, for the `most-trained` merge."""
        self.is_to_be_trained = False
        """Whether the client that it is visiting trains it."""
        self._world, self._clients, self._round = world, clients, round_
        self._previous = at
        self._base = model if at == SERVER and world.wire.changed_rows_only else None
        self._trail = Trail(world.trained_at[at], [])
        if world.trails is not None:
            world.trails[self.walk] = self._trail

    @cached_property
    def rng(self) -> Random:
        """The stream for its length and its route."""
        return self._world.streams.scalar("routing", self.walk.number)

    def visit(self, beta: float = 0.0) -> simpy.Event:
        """Hand the token to the client where it is, who trains it except with chance `beta`."""
        if self.at == SERVER or self.model.shape != self._world.model_shape:
            raise self._misuse("visit", self.at)
        self.is_to_be_trained = trains = not beta or self._coins.random() >= beta
        self._trail.trainers.append(self.at if trains else None)
        self._clients[self.at].inbox.put(self)
        world = self._world
        return simpy.Timeout(world.env, world.training_time[self.at] if trains else 0)

    def step(self, rule: StepRule = "uniform") -> Steps:
        """Go to a random neighbour."""
        receiver = next_client(self._world.graph, self.at, self._previous, rule, self.rng)
        return (
            self._stay() if receiver == self.at else self._carry(self._message_to(receiver), rule)
        )

    def send(self, receiver: int) -> Steps:
        """Carry the model to a client, or to `SERVER`."""
        return self._carry(self._message_to(receiver))

    def signal(self, receiver: int, kind: str, size: int) -> Steps:
        """Go to `receiver` in a message of `size` bytes that shows a reader nothing."""
        return self._carry(Message(kind, self.at, receiver, size, walk=self.walk))

    def train(self) -> None:
        """For the visited client's process: train the model."""
        if self.model.shape != self._world.model_shape:
            raise self._misuse("train at", self.at)
        # If the model dies when the token lets go of it, then no client, message or attacker holds
        # it, and its memory can be reused.
        held = weakref.ref(self.model)
        self.model = self.model.alias()
        self.model = self._world.train(self.at, self.model, is_last_use=held() is None)
        self.trainings += 1

    def start_over(self, model: ItemFactors, trainings: int) -> None:
        """During a visit, discard the token's model for another."""
        self.model, self.trainings = model, trainings
        self._trail.restarts += (len(self._trail.trainers) - 1,)

    def check_in_time(self) -> None:
        """A token carries its round's deadline, and is discarded after it."""
        if not self._round.is_open:
            raise WalkEndedError

    def _stay(self) -> Steps:
        self.check_in_time()
        yield from ()

    def _misuse(self, action: str, node: int) -> RunError:
        """Compiled code trusts shapes and indices, so a plugin's slip would crash the process."""
        shape, wanted = self.model.shape, self._world.model_shape
        if shape != wanted:
            return RunError(f"A token's model has the shape {shape}, not {wanted}.")
        return RunError(f"A token cannot {action} node {node}, which is no client.")

    def _message_to(self, receiver: int) -> Message:
        wire, sender = self._world.wire, self.at
        if (
            not SERVER <= receiver < self._world.clients
            or self.model.shape != self._world.model_shape
        ):
            raise self._misuse("go to", receiver)
        self.model = model = wire.encode(self.model)
        kind = "download" if sender == SERVER else "upload" if receiver == SERVER else "hop"
        message = Message(
            kind, sender, receiver, wire.dense_bytes, model, self.walk, len(self._trail.trainers)
        )
        if self._base is not None and sender != SERVER:
            message.changes_from = self._base
            if receiver == SERVER:
                message.size = wire.changed_rows_bytes(model, self._base)
            else:  # The last client never saw the base, so it has to be told which rows changed.
                message.size += wire.bitmap_bytes
        return message

    def _carry(self, message: Message, rule: StepRule | None = None) -> Steps:
        """With a `rule`, any neighbour will do, so a retry goes to another."""
        world, network = self._world, self._world.network
        if not self._round.is_open or (network.has_churn and not network.is_online(self.at)):
            raise WalkEndedError
        message.expires = self._round.expires
        yield network.send(message)
        if network.config.retries:
            where = world.graph, self.at, self._previous
            others = detours(*where, message.receiver, rule, self._detours) if rule else None
            message = yield from Retries(world, self._round, message, others).until_delivered()
        if not (message.delivered and self._round.is_open):
            raise WalkEndedError
        self._previous, self.at = self.at, message.receiver

    @cached_property
    def _coins(self) -> Random:
        return self._world.streams.scalar("beta", self.walk.number)

    @cached_property
    def _detours(self) -> Random:
        return self._world.streams.scalar("retries", self.walk.number)
