"""Which anonymous profile belongs to which client."""

import numpy as np

from simulator.common.arrays import Floats, Ints
from simulator.common.compiled import compiled

_SHAPE, _RATE = 3.0, 6.0  # of the gamma law of how often a client's source comes out
_STRAYS = 0.3  # profiles that are nobody's or duplicates, for each one that is a client's
_CERTAIN = 25.0  # log odds beyond this are compressed, so that sums keep their precision
_PASSES = 4


def log_odds(
    evidence: Floats, sightings: Ints, expected: Floats, usual: float, clients: int
) -> Floats:
    """Profiles x watched clients: that a profile is this client's, and not a random client's.

    `evidence` is the sum, over a profile's sightings, of the log of the client's chance to have
    been there over the usual chance. `expected` and `usual` add those chances up over all updates.
    Sightings are a Poisson process whose rate is that chance times an unknown factor, so a profile
    that turns up everywhere speaks for nobody.
    """
    busier = np.log((_RATE + expected) / (_RATE + usual))
    offset = _SHAPE * np.log1p(usual / _RATE) - np.log(clients)
    odds: Floats = -busier * sightings[:, None]
    odds += evidence
    odds += offset
    odds[sightings == 0] = -np.inf  # an empty place
    return odds


def ownership(odds: Floats, unwatched: float) -> Floats:
    """The chance of each pairing, given that a client has one profile and a profile one owner.

    This is belief propagation on the bipartite graph. A profile may also belong to the share of
    the clients who are `unwatched`, and a client's profile may not have been seen.
    """
    weights = np.minimum(odds, _CERTAIN)
    np.exp(weights, out=weights)
    is_certain = odds > _CERTAIN
    weights[is_certain] *= 1 + odds[is_certain] - _CERTAIN
    return _propagate(weights, unwatched + _STRAYS)


@compiled
def _propagate(weights: Floats, ownerless: float) -> Floats:
    """Each profile makes an offer to each client, which is less as other free clients claim it."""
    profiles, clients = weights.shape
    offers, claims, offered = np.zeros(weights.shape), np.empty(clients), np.zeros(clients)
    for _ in range(_PASSES):
        before, offered = offered, np.zeros(clients)
        for profile in range(profiles):
            weight, offer = weights[profile], offers[profile]
            for client in range(clients):
                claims[client] = weight[client] / (1 + (before[client] - offer[client]))
            claimed = 0.0
            for client in range(clients):
                claimed += claims[client]
            for client in range(clients):
                offer[client] = weight[client] / (ownerless + (claimed - claims[client]))
                offered[client] += offer[client]
    for profile in range(profiles):
        for client in range(clients):
            offers[profile, client] /= 1 + offered[client]
    return offers
