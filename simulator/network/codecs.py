"""Codecs: what a client's message keeps of a model, as the bytes that are sent."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.common.config import Config, Count
from simulator.common.registry import Component, register
from simulator.learning.rows import changed
from simulator.network.wire import INDEX, SCALE, row_bytes


class Codec(Component, ABC):
    """Turns a matrix into bytes, and back. A message costs their length.

    With a server, the matrix is a token's update, and `known` and `held` are zeros. Without one it
    is the token's model: `known` is that as far as the sender has told it, and `held` is the
    receiver's own. All messages of a round get an `rng` in the same state, so its draws are free.
    """

    family = "codec"
    keeps_remainder: ClassVar[bool] = False
    """Whether a client adds what it could not send to its next update."""
    is_linear: ClassVar[bool] = False
    """Whether the messages of a round add up, as secure aggregation needs."""

    def __init__(self, config: Any, shape: tuple[int, ...], precision: str) -> None:
        self.config, self.shape, self._dtype = config, shape, np.dtype(precision)

    @abstractmethod
    def encode(self, matrix: Floats, known: Floats, rng: np.random.Generator) -> bytes: ...

    @abstractmethod
    def decode(self, data: bytes, held: Floats, rng: np.random.Generator) -> Floats:
        """What the receiver makes of it: a new matrix."""

    @property
    def gain(self) -> float:
        """What the server multiplies a decoded update by, to make up for what is left out."""
        return 1.0

    def pack_rows(self, matrix: Floats, rows: Ints) -> bytes:
        """These rows with their indices at `network.payload`, or all rows if that is no longer."""
        size = row_bytes(matrix.shape[1], self._dtype.name)
        if len(rows) * (size + INDEX.itemsize) >= len(matrix) * size:
            return self._pack(matrix)
        return rows.astype(INDEX).tobytes() + self._pack(matrix[rows])

    def unpack_rows(self, data: bytes, width: int) -> tuple[Ints, Floats]:
        """The rows that `pack_rows` wrote of a matrix so wide, and their values."""
        size = row_bytes(width, self._dtype.name)
        if len(data) == self.shape[0] * size:
            return np.arange(self.shape[0]), self._unpack(data, width)
        rows = np.frombuffer(data, INDEX, len(data) // (size + INDEX.itemsize))
        return rows, self._unpack(data[rows.nbytes :], width)

    def _pack(self, values: Floats) -> bytes:
        if self._dtype != np.int8:
            with np.errstate(over="ignore"):  # the run then fails as diverged
                return values.astype(self._dtype).tobytes()
        largest = np.abs(values).max(axis=1).astype(SCALE)
        levels: Ints = np.rint(values / _steps(largest)).astype(np.int8)
        return bytes(largest.data) + levels.tobytes()

    def _unpack(self, data: bytes, width: int) -> Floats:
        if self._dtype != np.int8:
            return np.frombuffer(data, self._dtype).reshape(-1, width).astype(np.float32)
        largest = np.frombuffer(data, SCALE, len(data) // row_bytes(width, self._dtype.name))
        levels = np.frombuffer(data, np.int8, offset=largest.nbytes).reshape(-1, width)
        return (levels * _steps(largest)).astype(np.float32)


def _steps(largest: Floats) -> Floats:
    return np.where(largest > 0, largest.astype(np.float64) / 127, 1.0)[:, None]


@register
class Exact(Codec):
    """The rows that changed. A run counts and rounds them through `Wire`, which is faster."""

    name = "exact"

    def encode(self, matrix: Floats, known: Floats, rng: np.random.Generator) -> bytes:
        return self.pack_rows(matrix, changed(matrix, known))

    def decode(self, data: bytes, held: Floats, rng: np.random.Generator) -> Floats:
        rows, values = self.unpack_rows(data, self.shape[1])
        matrix = held.copy()
        matrix[rows] = values
        return matrix


class TopKConfig(Config):
    keep: Count = 100
    """The most rows in a message: those that changed most."""


@register
class TopK(Exact):
    name = "top-k"
    keeps_remainder = True
    config: TopKConfig

    def encode(self, matrix: Floats, known: Floats, rng: np.random.Generator) -> bytes:
        change = matrix - known
        squares = np.einsum("ij,ij->i", change, change)
        rows = np.flatnonzero(squares)
        largest = np.argsort(-squares[rows], kind="stable")[: self.config.keep]
        return self.pack_rows(matrix, np.sort(rows[largest]))


class LowRankConfig(Config):
    rank: Count = 4
    """The values that are sent for each changed row."""


@register
class LowRank(Codec):
    """As in CoLR, all clients of a round share a fresh random B, and send the A of an update AB.

    Our B is orthonormal, so that an update which is sent on stays as it is.
    """

    name = "low-rank"
    is_linear = True
    config: LowRankConfig

    @property
    def gain(self) -> float:
        return self.shape[1] / self._rank

    def encode(self, matrix: Floats, known: Floats, rng: np.random.Generator) -> bytes:
        return self.pack_rows(matrix @ self._basis(rng).T, changed(matrix, known))

    def decode(self, data: bytes, held: Floats, rng: np.random.Generator) -> Floats:
        basis, (rows, values) = self._basis(rng), self.unpack_rows(data, self._rank)
        matrix, before = held.copy(), held.take(rows, axis=0)
        matrix[rows] = before + (values - before @ basis.T) @ basis
        return matrix

    @property
    def _rank(self) -> int:
        return min(self.config.rank, self.shape[1])

    def _basis(self, rng: np.random.Generator) -> Floats:
        basis: Floats = np.linalg.qr(rng.standard_normal((self.shape[1], self._rank))).Q.T
        return basis.astype(np.float32)
