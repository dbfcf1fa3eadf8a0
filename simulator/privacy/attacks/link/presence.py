"""The chance that each of some clients trained an update, given its known visitors."""

from itertools import chain

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.network.neighbours import Neighbours
from simulator.privacy.attacks.visitors import Visitors

_WIDEST_STEP = 2000  # links. After a wider step a token could be almost anywhere
_MOST_STEPS = 4
_REMEMBERED = 1024  # ends of walks
_MISTAKES = 0.2  # of the usual chance, added for everyone, since a source can be misfiled


class Presence:
    """Spreads a walk over the graph from both of its ends. The rest of it could be anywhere."""

    def __init__(self, watched: Ints, clients: int, graph: Neighbours | None, beta: float) -> None:
        self._clients, self._graph, self._trains = clients, graph, 1 - beta
        self._watched = len(watched)
        self._places = np.full(watched.max() + 2, len(watched))
        """Each client's place among the watched. All others share one more."""
        self._places[watched] = np.arange(len(watched))
        self._near: dict[tuple[int, int], list[Floats]] = {}

    def usual(self, visitors: Visitors) -> float:
        """The chance for a client picked at random."""
        return self._trains * max(1, visitors.size - len(visitors.relays)) / self._clients

    def chances(self, visitors: Visitors) -> Floats:
        """One for each watched client."""
        ends = visitors.trainers + visitors.relays
        unknown = float(max(0, visitors.size - len(ends)))
        visits = self._tally(np.array(visitors.trainers, int), np.ones(len(visitors.trainers)))
        if visitors.is_path and self._graph is not None:
            steps = min(_MOST_STEPS, int(unknown // len(ends)))
            for end in ends:
                near = self._steps_from(end, steps)
                visits += sum(near)
                unknown -= len(near)
        visits += unknown / self._clients
        visits *= self._tally(np.array(visitors.relays, int), np.ones(len(visitors.relays))) == 0
        chances: Floats = self._trains * visits.clip(0, 1) + _MISTAKES * self.usual(visitors)
        return chances

    def _steps_from(self, end: int, steps: int) -> list[Floats]:
        assert self._graph is not None
        if (near := self._near.get((end, steps))) is None:
            near = [self._tally(*one) for one in _spread(self._graph, end, steps)]
            if len(self._near) < _REMEMBERED:
                self._near[end, steps] = near
        return near

    def _tally(self, clients: Ints, weights: Floats) -> Floats:
        places = self._places.take(clients, mode="clip")
        return np.bincount(places, weights, self._watched + 1)[:-1].astype(np.float64)


def _spread(graph: Neighbours, start: int, steps: int) -> list[tuple[Ints, Floats]]:
    """Where a uniform walk from `start` is after each step: clients, with repeats, and chances."""
    places: list[tuple[Ints, Floats]] = []
    clients, shares = np.array([start]), np.ones(1)
    for _ in range(steps):
        if len(clients) * len(graph[clients[0]]) > _WIDEST_STEP:
            break
        neighbours = [graph[client] for client in clients.tolist()]
        degrees = np.array([len(others) for others in neighbours])
        clients = np.fromiter(chain.from_iterable(neighbours), np.int64)
        shares = np.repeat(shares / degrees, degrees)
        places.append((clients, shares))
    return places
