"""A seeded set with long-tailed popularity and tastes that can be learnt.

Each genre is a distribution over the items: their popularity, tilted by a low-rank affinity. A
user mixes a few genres, and draws items from the mixture without replacement.
"""

from dataclasses import dataclass, replace

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.common.errors import InputError, warn
from simulator.data.interactions import Interactions, numbered_ids

_GENRES = 24
_RANK = 8
_TASTE_STRENGTH = 3.0
_GENRE_SHARES = np.array([0.6, 0.25, 0.15])
_POPULARITY_EXPONENT = 1.3
_POPULAR_HEAD = 0.06  # The share of the catalogue over which popularity is nearly flat.
_PROFILE_SPREAD = 0.8
_NEGATIVES = 99
_FIRST_TIME, _TIME_SPAN = 1_600_000_000, 365 * 86_400

_BLOCK_CELLS = 2**23
_REJECTION_ROUNDS = 25
_MAX_SIDE, _MAX_INTERACTIONS = 10**7, 2 * 10**8


@dataclass(frozen=True)
class _Catalogue:
    affinity: Floats  # genres x items
    chances: Floats  # genres x items; each row sums to 1
    cumulative: Floats  # over the flattened chances, so genre g covers g to g + 1

    def draw(self, genres: Ints, rng: np.random.Generator) -> Ints:
        items = self.chances.shape[1]
        found = np.searchsorted(self.cumulative, genres + rng.random(len(genres)))
        return np.asarray(np.clip(found - genres * items, 0, items - 1))


def generate(users: int, items: int, mean_profile: float, rng: np.random.Generator) -> Interactions:
    if max(users, items) > _MAX_SIDE or users * min(mean_profile, items) > _MAX_INTERACTIONS:
        raise InputError(
            f"The synthetic set is limited to {_MAX_SIDE:,} users, as many items and "
            f"{_MAX_INTERACTIONS:,} interactions, but {users:,} users with {mean_profile:g} of "
            f"{items:,} items each were asked for. Lower data.users, data.items or "
            "data.mean_profile."
        )
    sizes = _profile_sizes(users, items, mean_profile, rng)
    catalogue = _catalogue(items, rng)
    tastes = rng.integers(_GENRES, size=(users, len(_GENRE_SHARES)))
    step = max(1, _BLOCK_CELLS // items)
    blocks = [slice(start, start + step) for start in range(0, users, step)]
    chosen = np.concatenate([_profiles(catalogue, tastes[b], sizes[b], rng) for b in blocks])
    _cover_catalogue(chosen, items, rng)
    owners = np.repeat(np.arange(users, dtype=np.int32), sizes)
    pairs = Interactions(numbered_ids(users), numbered_ids(items), owners, chosen).distinct()
    ratings = _ratings(catalogue, tastes, pairs, rng)
    times = np.floor(rng.uniform(_FIRST_TIME, _FIRST_TIME + _TIME_SPAN, len(pairs)))
    return replace(pairs, ratings=ratings, times=times)


def _profile_sizes(users: int, items: int, mean: float, rng: np.random.Generator) -> Ints:
    """Log-normal sizes with the asked mean, which leave each user items to be ranked against."""
    leaves_negatives = items >= _NEGATIVES + 3
    largest = items - _NEGATIVES if leaves_negatives else items - 1
    if mean > largest:
        lowered = max(min(3, largest), largest // 2)
        unseen = f"{_NEGATIVES} unseen items" if leaves_negatives else "unseen items"
        warn(
            f"data.mean_profile = {mean:g} leaves too few of the {items:,} items unseen. "
            f"Using {lowered}, so that every user has {unseen} to rank."
        )
        mean = lowered
    smallest = min(int(mean), max(3, int(mean / 6)))
    shape = rng.lognormal(sigma=_PROFILE_SPREAD, size=users)
    low, high = 0.0, largest / shape.min()
    for _ in range(60):
        scale = (low + high) / 2
        sizes = np.minimum(smallest + scale * shape, largest)
        low, high = (scale, high) if sizes.mean() < mean else (low, scale)
    # Rounding the running total keeps the mean exact.
    rounded = np.diff(np.round(np.cumsum(sizes)), prepend=0)
    return np.asarray(np.clip(rounded, smallest, largest), dtype=np.int64)


def _catalogue(items: int, rng: np.random.Generator) -> _Catalogue:
    # Ranks are shuffled, so that an item's id says nothing of its popularity.
    popularity = (rng.permutation(items) / items + _POPULAR_HEAD) ** -_POPULARITY_EXPONENT
    genres, traits = (rng.normal(size=(count, _RANK)) for count in (_GENRES, items))
    genres /= np.linalg.norm(genres, axis=1, keepdims=True)
    traits *= np.sqrt(_RANK) / np.linalg.norm(traits, axis=1, keepdims=True)
    affinity = genres @ traits.T
    chances = popularity * np.exp(_TASTE_STRENGTH * affinity)
    chances /= chances.sum(axis=1, keepdims=True)
    return _Catalogue(affinity.astype(np.float32), chances, np.cumsum(chances))


def _profiles(catalogue: _Catalogue, tastes: Ints, sizes: Ints, rng: np.random.Generator) -> Ints:
    """The items of a block of users, user after user."""
    items = catalogue.chances.shape[1]
    owned = np.zeros(len(sizes) * items, dtype=bool)
    missing = sizes.copy()
    found = []
    # Drawing again for each repeat costs work in proportion to the profiles, not the catalogue.
    for _ in range(_REJECTION_ROUNDS):
        users = np.repeat(np.arange(len(sizes)), missing)
        picks = np.searchsorted(np.cumsum(_GENRE_SHARES)[:-1], rng.random(len(users)))
        keys = users * items + catalogue.draw(tastes[users, picks], rng)
        keys = np.sort(keys[~owned[keys]])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        owned[keys] = True
        found.append(keys)
        missing -= np.bincount(keys // items, minlength=len(sizes))
        if not missing.any():
            break
    # Users with most of what they like finish by an exponential race, which has the same law.
    for user in np.flatnonzero(missing):
        arrival = rng.exponential(size=items) / (_GENRE_SHARES @ catalogue.chances[tastes[user]])
        arrival[owned[user * items : (user + 1) * items]] = np.inf
        found.append(user * items + np.argpartition(arrival, missing[user])[: missing[user]])
    return np.asarray(np.sort(np.concatenate(found)) % items, dtype=np.int32)


def _cover_catalogue(chosen: Ints, items: int, rng: np.random.Generator) -> None:
    """Give each item that nobody drew to one user, in place of an item that others have too."""
    holder = np.full(items, -1)
    holder[chosen] = np.arange(len(chosen))
    unseen = np.flatnonzero(holder < 0)
    if len(unseen):
        spare = np.delete(np.arange(len(chosen)), holder[holder >= 0])
        count = min(len(unseen), len(spare))
        chosen[rng.choice(spare, count, replace=False)] = rng.permutation(unseen)[:count]


def _ratings(
    catalogue: _Catalogue, tastes: Ints, pairs: Interactions, rng: np.random.Generator
) -> Floats:
    stars = 3 + 0.6 * rng.standard_normal(len(pairs), dtype=np.float32)
    for genres, share in zip(tastes.T, _GENRE_SHARES.tolist(), strict=True):
        stars += share * catalogue.affinity[genres[pairs.users], pairs.items]
    return np.clip(np.round(stars), 1, 5)
