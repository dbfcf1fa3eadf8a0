"""A fixed number of anonymous profiles, each the mean of the sources that looked alike."""

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Floats, Ints
from simulator.privacy.attacks.likeness import Traits

_SIGNATURE_LENGTH = 128
_NEVER = np.iinfo(np.int64).max
_FLOOR = 0.3  # of a source: below this a value is more likely leakage from another member
_SAME = 0.55  # the correlation from which a source is taken for a known profile
_DUPLICATE = 0.65  # the same for two profiles
_REMEMBERED = 16  # sightings
_LONGEST_GRACE = 8  # turnovers of the whole gallery


class Gallery:
    """Each profile adds up, for each watched client, the evidence of the updates that held it.

    The first `victims` of those clients never lose the profile with the most evidence for them.
    """

    def __init__(self, capacity: int, popularity: Floats, watched: int, victims: int) -> None:
        items = len(popularity)
        self.best_evidence = np.zeros(victims, np.float32)
        self._best_places = np.zeros(victims, np.int64)
        self.used = 0
        self.means = np.zeros((capacity, items), np.float32)
        self.sightings = np.zeros(capacity, np.int64)
        self.evidence = np.zeros((capacity, watched), np.float32)
        self._signatures = np.zeros((capacity, _SIGNATURE_LENGTH), np.float32)
        self._seen_at = np.zeros((capacity, _REMEMBERED), np.int64)
        """The clock at each profile's last sightings, newest first."""
        self._clock = 0
        self._traits = Traits(popularity)
        # A count sketch keeps correlations roughly, at a cost that the catalogue does not change.
        rng = np.random.default_rng(0)
        places = rng.permutation(items) % _SIGNATURE_LENGTH, np.arange(items)
        flips = rng.choice(np.array([-1, 1], np.float32), items)
        self._sketch = csr_array((flips, places), (_SIGNATURE_LENGTH, items))

    def add(self, sources: Floats, evidence: Floats) -> None:
        """File the sources of one update."""
        self._clock += len(sources)
        seen: dict[int, list[int]] = {}
        unknown = []
        for number, (place, twin) in enumerate(self._recognise(sources)):
            if place is None or not self.sightings[place]:
                unknown.append(number)
                continue
            if twin is not None and twin not in seen:
                self._join(place, twin)
            seen.setdefault(place, []).append(number)
        for place, numbers in seen.items():
            whole = _rejoined(sources[numbers]) if numbers[1:] else sources[numbers[0]]
            self._file(place, whole, evidence)
        fresh = self._make_room(len(unknown))
        for place, number in zip(fresh.tolist(), unknown, strict=True):
            self._file(place, sources[number], evidence)
        places = np.array([*seen, *fresh], np.int64)
        self._signatures[places] = self._signatures_of(self._traits.of(self.means[places], _FLOOR))
        self._find_best(places)

    def _find_best(self, changed: Ints) -> None:
        """Search all profiles only for a victim whose best one has changed or has been passed."""
        victims = np.arange(len(self.best_evidence))
        evidence = self.evidence[: max(self.used, 1), : len(victims)]
        is_stale = evidence[self._best_places, victims] != self.best_evidence
        is_stale |= (evidence[changed] > self.best_evidence).any(axis=0)
        self._best_places[is_stale] = evidence[:, is_stale].argmax(axis=0)
        self.best_evidence = evidence[self._best_places, victims]

    def _recognise(self, sources: Floats) -> list[tuple[int | None, int | None]]:
        """For each source, the profile that it matches, and a second that duplicates that one."""
        traits = self._traits.of(sources, _FLOOR)
        rough = self._signatures_of(traits) @ self._signatures[: max(self.used, 2)].T
        nearest = rough.argmax(axis=1)
        rough[np.arange(len(rough)), nearest] = -np.inf
        shortlists = np.column_stack([nearest, rough.argmax(axis=1)])
        known = self._traits.of(self.means[shortlists], _FLOOR)
        likeness = np.einsum("ski,si->sk", known, traits)
        matches: list[tuple[int | None, int | None]] = []
        for places, pair, values in zip(shortlists.tolist(), known, likeness, strict=True):
            best = int(values.argmax())
            is_twin = values.min() >= _SAME and pair[0] @ pair[1] >= _DUPLICATE
            place = places[best] if values[best] >= _SAME else None
            matches.append((place, places[1 - best] if is_twin else None))
        return matches

    def _signatures_of(self, traits: Floats) -> Floats:
        signatures: Floats = (self._sketch @ traits.T).T
        return signatures

    def _file(self, place: int, source: Floats, evidence: Floats) -> None:
        self.sightings[place] += 1
        self.means[place] += (source - self.means[place]) / int(self.sightings[place])
        self.evidence[place] += evidence
        self._seen_at[place] = [self._clock, *self._seen_at[place, :-1]]

    def _join(self, place: int, twin: int) -> None:
        pair = np.array([place, twin])
        counts, times = self.sightings[pair], self._seen_at[pair]
        self.means[place] = counts @ self.means[pair] / counts.sum()
        if np.isin(times[0], times[1][times[1] > 0]).any():
            # They began as pieces of one member, and an update must not count twice.
            larger = pair[counts.argmax()]
            for array in (self.sightings, self.evidence, self._seen_at):
                array[place] = array[larger]
        else:
            self.sightings[place] = counts.sum()
            self.evidence[place] += self.evidence[twin]
            self._seen_at[place] = np.sort(times, axis=None)[::-1][:_REMEMBERED]
        self._clear(pair[1:])

    def _make_room(self, count: int) -> Ints:
        """Empty places first. Then the longest unseen go, with more patience for the often seen."""
        capacity = len(self.sightings)
        last_seen = self._seen_at[:, 0]
        expiry = last_seen + capacity * self.sightings.clip(0, _LONGEST_GRACE)
        expiry = np.where(self.sightings > 0, expiry, np.arange(-capacity, 0))
        expiry[last_seen == self._clock] = _NEVER
        if np.count_nonzero(self.sightings) + count > capacity:
            expiry[self._best_places] = _NEVER
        places = np.argpartition(expiry, count)[:count]
        self._clear(places)
        self.used = max(self.used, int(places.max(initial=-1)) + 1)
        return places

    def _clear(self, places: Ints) -> None:
        places = places[self.sightings[places] > 0]
        for array in (self.means, self.sightings, self.evidence, self._signatures, self._seen_at):
            array[places] = 0


def _rejoined(pieces: Floats) -> Floats:
    """A heavy member may come out as several sources, each with a part of its items."""
    whole: Floats = pieces.max(axis=0).clip(0) + pieces.min(axis=0).clip(None, 0) / len(pieces)
    return whole
