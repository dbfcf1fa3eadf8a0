"""The truth that guesses are scored against, and the strangers who give each score its control."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from simulator.common.arrays import Bools, Floats, Ints
from simulator.common.randomness import Streams
from simulator.privacy.checks import as_profile_rows

_MOST_GROUPS_TRIED = 50


class Truth(NamedTuple):
    """The clients that a guess is scored against."""

    clients: Ints
    profiles: csr_array
    """A row of 0 and 1 for each of them."""
    known: csr_array
    """The part of those profiles that an attack with `known_profiles` is given."""

    def not_known(self) -> "Truth":
        """Only the rest of each profile, without the clients whose profile is known whole."""
        rest = self.profiles - self.known
        rest.eliminate_zeros()
        has_rest = np.flatnonzero(np.diff(rest.indptr))
        return Truth(self.clients[has_rest], rest[has_rest], self.known[has_rest])


@dataclass(frozen=True)
class Trial:
    """All that is needed to score the guesses about one update, one sketch, or the victims."""

    members: Truth
    strangers: Truth
    """As many other clients, for the control."""
    member_places: Ints
    outsider_places: Ints
    """Both are places among the candidates. The strangers come first, then others at random."""
    item_shuffle: Ints
    client_shuffle: Ints
    """These two decide ties."""
    victims: Sequence["Trial"] = ()
    """For the followed victims, a trial of each alone."""
    is_member: Bools | None = None
    """For each honest client, whether it trains on its profile."""
    attributes: Ints | None = None
    """Each client's value of `attacker.attribute`."""
    were_profiles_given: bool = False
    """Whether the attack knows `known_profiles`."""

    def sides(self) -> tuple[Truth, Truth]:
        """The members and the strangers, without the items that the attack was given."""
        if self.were_profiles_given:
            return self.members.not_known(), self.strangers.not_known()
        return self.members, self.strangers


class GroundTruth:
    """Every client's profile. No attack is shown it."""

    def __init__(
        self,
        profiles: csr_array,
        known_fraction: float,
        streams: Streams,
        is_member: Bools | None = None,
        attributes: Ints | None = None,
    ) -> None:
        self.is_member = np.ones(profiles.shape[0], np.bool_) if is_member is None else is_member
        self.attributes = attributes
        self.profiles, self._streams = as_profile_rows(profiles), streams
        self.known = _known_part(self.profiles, known_fraction, streams.numpy("attacker", "known"))
        self.sizes = np.diff(self.profiles.indptr)
        self.is_guessable = (
            (self.sizes > 0) & (self.sizes < self.profiles.shape[1]) & self.is_member
        )
        """Any ranking is right about an empty or a full profile, so these are not scored."""

    def trials(
        self, groups: Sequence[ArrayLike], numbers: Sequence[int], candidates: Ints
    ) -> list[Trial]:
        """One for each attacked group of clients. Its strangers are members of the other groups."""
        rng = self._streams.numpy("attacker", "controls")
        strangers = draw_strangers([np.asarray(group) for group in groups], rng)
        return [
            self.trial(number, group, candidates, others)
            for number, group, others in zip(numbers, groups, strangers, strict=True)
        ]

    def trial_of_victims(self, victims: Ints, honest: Ints) -> Trial:
        each = self.trials(list(victims[:, None]), victims.tolist(), victims)
        members = _stacked([one.members for one in each])
        strangers = _stacked([one.strangers for one in each])
        places, shuffles = np.arange(len(victims)), (each[0].item_shuffle, each[0].client_shuffle)
        return Trial(
            members,
            strangers,
            places,
            places[:0],
            *shuffles,
            each,
            self.is_member[honest],
            self.attributes,
        )

    def trial(
        self, number: int, members: ArrayLike, candidates: Ints, strangers: ArrayLike = ()
    ) -> Trial:
        """Only `candidates`, who are sorted, are scored. Random ones stand in for strangers."""
        rng = self._streams.numpy("attacker", "scoring", number)
        is_member, is_stranger = np.isin(candidates, members), np.isin(candidates, strangers)
        is_guessable = self.is_guessable[candidates]
        item_shuffle = rng.permutation(self.profiles.shape[1])
        client_shuffle = rng.permutation(len(candidates))
        inside, outside = np.flatnonzero(is_member), rng.permutation(np.flatnonzero(~is_member))
        outside = outside[np.argsort(~is_stranger[outside], kind="stable")]
        scored = candidates[rng.permutation(inside[is_guessable[inside]])]
        others = candidates[outside[is_guessable[outside]][: len(scored)]]
        controls = self._of(others)
        if len(others) < len(scored):
            # Fewer controls, or repeated ones, would bias the best match, so decoys fill up.
            swap = _popularity_neighbours(self.profiles.sum(axis=0), rng)
            real = self._of(scored[len(others) :])
            decoys = Truth(real.clients, real.profiles[:, swap], real.known[:, swap])
            controls = _stacked([controls, decoys])
        return Trial(self._of(scored), controls, inside, outside, item_shuffle, client_shuffle)

    def _of(self, clients: Ints) -> Truth:
        return Truth(clients, self.profiles[clients], self.known[clients])


def draw_strangers(groups: Sequence[Ints], rng: np.random.Generator) -> list[Ints]:
    """For each attacked group of clients, up to as many other clients, taken from the other groups.

    Walks favour well-linked clients, and a buffer favours fast ones. Such clients can be easier to
    guess, so strangers drawn evenly from everybody would make that look like a leak. The members of
    another group were chosen in the same way as the group's own. Each group takes those of the next
    in order of size, which also keeps the neighbours on one walk together.
    """
    order = sorted(rng.permutation(len(groups)).tolist(), key=lambda group: len(groups[group]))
    shuffled = [rng.permutation(groups[group]).tolist() for group in order]
    strangers: list[Ints] = [np.empty(0, np.int64)] * len(groups)
    for place, group in enumerate(order):
        steps = range(1, min(len(order), _MOST_GROUPS_TRIED + 1))
        taken, chosen = set(shuffled[place]), list[int]()
        for client in chain.from_iterable(shuffled[(place + step) % len(order)] for step in steps):
            if len(chosen) == len(shuffled[place]):
                break
            if client not in taken:
                taken.add(client)
                chosen.append(client)
        strangers[group] = np.array(chosen, np.int64)
    return strangers


def _stacked(parts: Sequence[Truth]) -> Truth:
    clients, profiles, known = zip(*parts, strict=True)
    return Truth(np.concatenate(clients), vstack(profiles), vstack(known))


def _known_part(profiles: csr_array, fraction: float, rng: np.random.Generator) -> csr_array:
    """A random `fraction` of each profile, rounded up."""
    if fraction >= 1:
        return profiles
    sizes = np.diff(profiles.indptr)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    shuffled = np.argsort(owners + rng.random(profiles.nnz))
    wanted = np.ceil(np.round(fraction * sizes, 9))  # 0.2 x 15 is a hair above 3
    kept = shuffled[np.arange(profiles.nnz) - profiles.indptr[owners] < wanted[owners]]
    return csr_array((profiles.data[kept], (owners[kept], profiles.indices[kept])), profiles.shape)


def _popularity_neighbours(popularity: Floats, rng: np.random.Generator) -> Ints:
    """Swaps each item with the next in popularity: that turns a profile into a stranger's."""
    order = np.lexsort((rng.random(len(popularity)), -popularity))
    pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
    swap = np.arange(len(order))
    swap[pairs] = pairs[:, ::-1]
    return swap
