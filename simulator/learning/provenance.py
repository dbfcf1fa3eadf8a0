"""Who trained a model. Every model carries this record, and no attack is shown it."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Weights such as 1/3 do not cancel exactly.
_ROUNDING = 1e-9


class Provenance:
    """A node in the immutable graph of the trainings and merges that led to a model.

    The model is the weighted sum of its `parents`, plus one update if it has a `trainer`. A node
    without parents is a root: the trainings before it are not told apart any more.
    """

    __slots__ = ("__weakref__", "depth", "origin", "parents", "trainer")

    def __init__(
        self,
        origin: object = None,
        parents: tuple[tuple[float, Provenance], ...] = (),
        trainer: int | None = None,
        depth: int = 0,
    ) -> None:
        self.origin = origin
        """What the protocol noted about the root. None if that is unknown, or there are several."""
        self.parents, self.trainer, self.depth = parents, trainer, depth

    def trained_by(self, client: int) -> Provenance:
        return Provenance(self.origin, ((1.0, self),), client, self.depth + 1)

    @classmethod
    def of_sum(cls, terms: Iterable[tuple[float, Provenance]]) -> Provenance:
        parents = tuple(terms)
        origin, depth = parents[0][1].origin, 0
        for _, parent in parents:
            origin = origin if parent.origin is origin else None
            depth = depth if depth > parent.depth else parent.depth
        return cls(origin, parents, None, depth + 1)

    def last_trainer(self) -> int | None:
        """After a merge, that of the model into which the others were merged."""
        node = self
        while node.trainer is None and node.parents:
            node = node.parents[0][1]
        return node.trainer


class Contents(NamedTuple):
    """What a model, or the difference of two, is made of. Each entry starts with its weight."""

    updates: list[tuple[float, int]]
    """With the client who made the update."""
    roots: list[tuple[float, Provenance]]
    """One whose origin is None was made from a bare array."""


def contents(after: Provenance, before: Provenance | None = None) -> Contents:
    found = Contents([], [])
    for weight, node in expand(after, before):
        if node.trainer is not None:
            found.updates.append((weight, node.trainer))
        if not node.parents:
            found.roots.append((weight, node))
    return found


def expand(
    after: Provenance, before: Provenance | None = None
) -> Iterator[tuple[float, Provenance]]:
    """Each node of `after - before` with its weight.

    The deepest come first, so that the common past of the two cancels unvisited.
    """
    weights: dict[Provenance, float] = {}
    waiting: list[tuple[int, int, Provenance]] = []

    def add(weight: float, node: Provenance) -> None:
        if node not in weights:
            heapq.heappush(waiting, (-node.depth, len(weights), node))
        total = weights.get(node, 0.0) + weight
        weights[node] = total if abs(total) > _ROUNDING * abs(weight) else 0.0

    add(1.0, after)
    if before is not None:
        add(-1.0, before)
    while waiting:
        node = heapq.heappop(waiting)[2]
        if weight := weights[node]:
            yield weight, node
            for share, parent in node.parents:
                add(weight * share, parent)
