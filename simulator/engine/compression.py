"""Runs a codec: a receiver gets what it decodes from the bytes and its own state, and no more."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from simulator.common.arrays import Floats, read_only
from simulator.common.errors import RunError
from simulator.common.randomness import Streams
from simulator.learning.factors import ItemFactors
from simulator.network.codecs import Codec
from simulator.network.message import SERVER, Message


class Packet(NamedTuple):
    data: bytes
    round: int


class Compression:
    def __init__(
        self, codec: Codec, initial: ItemFactors, dense_bytes: int, streams: Streams
    ) -> None:
        self._codec, self._streams, self._dense_bytes = codec, streams, dense_bytes
        self._initial, self._zeros = initial, read_only(np.zeros(initial.shape, np.float32))
        self._remainders: dict[int, Floats] = {}
        self._told: dict[int, Floats] = {}
        """Without a server, each client's model as far as its messages have told it."""

    def send_update(self, message: Message, model: ItemFactors, start: ItemFactors) -> ItemFactors:
        """Fill in a message of a token from the server. Returns the model that arrives."""
        update, sender = model.dense() - start.dense(), message.sender
        if sender in self._remainders:
            update += self._remainders[sender]
        packet = self._encoded(update, self._zeros, message)
        sent = self._decoded(packet, self._zeros)
        if self._codec.keeps_remainder:
            self._remainders[sender] = update - sent
        message.size = len(packet.data)
        if message.receiver == SERVER:
            sent *= self._codec.gain
        else:  # the next client has no model to add the update to, so that goes along
            message.size += self._dense_bytes
        message.sum_from = message.changes_from = start
        sent += start.dense()
        message.payload = arrived = ItemFactors(sent).with_provenance(model.provenance)
        return arrived

    @cached_property
    def masked_bytes(self) -> int:
        """A mask hides which rows changed, so all are sent."""
        rng = self._streams.numpy("codec")
        return len(self._codec.encode(self._zeros + 1, self._zeros, rng))

    def send_model(self, message: Message, model: ItemFactors, is_watched: bool) -> Packet:
        """Fill in a message between clients who have no model in common but the first."""
        first = self._initial.dense()
        told = self._told.get(message.sender, first)
        packet = self._encoded(model.dense(), told, message)
        self._told[message.sender] = read_only(self._decoded(packet, told))
        message.size = len(packet.data)
        if is_watched:
            message.payload = model.with_values(self._decoded(packet, first))
            message.changes_from = self._initial
        return packet

    def received(self, packet: Packet, model: ItemFactors, held: ItemFactors) -> ItemFactors:
        """`model` gives only the record of who trained it."""
        return model.with_values(self._decoded(packet, held.dense()))

    def _encoded(self, matrix: Floats, known: Floats, message: Message) -> Packet:
        assert message.walk is not None
        round_ = message.walk.round
        data = self._codec.encode(read_only(matrix), known, self._streams.numpy("codec", round_))
        if not isinstance(data, bytes):
            raise RunError(f"The codec '{self._codec.name}' must return bytes from encode().")
        return Packet(data, round_)

    def _decoded(self, packet: Packet, held: Floats) -> Floats:
        matrix = self._codec.decode(packet.data, held, self._streams.numpy("codec", packet.round))
        if np.shape(matrix) != held.shape:
            raise RunError(f"The codec '{self._codec.name}' must decode to the shape {held.shape}.")
        return np.require(matrix, np.float32, ["C", "O", "W"])
