"""The parts of `link`, each against something independent."""

import itertools
import random

import networkx as nx
import numpy as np
import pytest

from simulator.privacy.attacks.link import naming
from simulator.privacy.attacks.link.gallery import Gallery
from simulator.privacy.attacks.link.presence import Presence
from simulator.privacy.attacks.link.sources import separate
from simulator.privacy.attacks.prior import sign_votes
from simulator.privacy.attacks.visitors import Visitors

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ITEMS = 600
CHANCES = 0.4 / np.sqrt(np.arange(1, ITEMS + 1)) + 0.02
POPULARITY = 1000 * CHANCES


def profiles(count, seed=0):
    return (np.random.default_rng(seed).random((count, ITEMS)) < CHANCES).astype(np.float32)


def test_planted_profiles_come_out_of_their_mixtures():
    """Nearly all do. The search is short, so now and then two stay mixed."""
    rng, precisions = np.random.default_rng(1), []
    for planted in profiles(100).reshape(20, 5, ITEMS):
        negatives = (rng.random(planted.shape) < 0.15) * (1 - planted)
        update = (planted - 0.3 * negatives).T @ rng.standard_normal((5, 16))
        rankings = np.argsort(-separate(update.astype(np.float32), 5, sign_votes(POPULARITY)))
        precisions += [own[rankings[:, : int(own.sum())]].mean(axis=1).max() for own in planted]
    assert np.mean(np.array(precisions) == 1) >= 0.9


@pytest.mark.parametrize("spread", [0, 1])
def test_nothing_comes_out_of_nothing_or_of_noise(spread):
    update = spread * np.random.default_rng(0).standard_normal((ITEMS, 16), np.float32)
    assert separate(update, 5, sign_votes(POPULARITY)).shape == (0, ITEMS)


@pytest.mark.parametrize("ends_train", [True, False])
def test_presence_is_that_of_simulated_walks(ends_train):
    """On a tree-like graph, the walk out of each end says little about the other end."""
    clients, rng = 300, random.Random(0)
    graph = [
        sorted(others) for _, others in sorted(nx.random_regular_graph(6, clients, 0).adj.items())
    ]
    ends, visits = (0, 1), np.zeros(clients)
    for end in ends:
        for _ in range(10000):
            at = end
            for _ in range(2):
                at = rng.choice(graph[at])
                visits[at] += 1 / 10000
    visits[list(ends)] = ends_train
    visitors = Visitors(*((ends, ()) if ends_train else ((), ends)), 6, is_path=True)
    watched = np.random.default_rng(0).permutation(clients)[:200]
    chances = Presence(watched, clients, graph, beta=0.25).chances(visitors)
    assert chances == pytest.approx(0.75 * visits[watched], abs=0.015)


def test_ownership_is_close_to_a_sum_over_all_matchings():
    odds = np.random.default_rng(0).normal(-1, 2, (5, 3))
    exact, total = np.zeros(odds.shape), 0
    for owned in itertools.product([None, *range(5)], repeat=3):
        pairs = [(profile, client) for client, profile in enumerate(owned) if profile is not None]
        if len(dict(pairs)) == len(pairs):
            weight = np.exp(sum(odds[pair] for pair in pairs)) / (0.5 + naming._STRAYS) ** len(
                pairs
            )
            total += weight
            for pair in pairs:
                exact[pair] += weight
    assert naming.ownership(odds, unwatched=0.5) == pytest.approx(exact / total, abs=0.05)


def test_a_profile_that_is_surely_a_rivals_leaves_the_other_to_the_victim():
    chances = naming.ownership(np.array([[5.0, 400], [5, -20]]), unwatched=0)
    assert chances == pytest.approx(np.array([[0, 1], [1, 0]]), abs=0.01)


def test_a_profile_that_is_in_every_update_speaks_for_nobody():
    """Of 400 updates, a client was an end of 8. One profile was in just those, one in them all."""
    chances = np.where(np.arange(400) < 8, 0.9, 0.008)
    evidence = np.log(chances / chances.mean())
    totals, sightings = np.array([[evidence[:8].sum()], [evidence.sum()]]), np.array([8, 400])
    own, everywhere = naming.log_odds(totals, sightings, chances.sum()[None], chances.sum(), 1000)
    assert own > 10 > 0 > everywhere


def test_the_gallery_groups_sources_as_their_owners_do():
    rng, planted = np.random.default_rng(0), profiles(30)
    gallery, together = Gallery(64, POPULARITY, watched=30, victims=1), np.zeros((30, 30))
    for _ in range(40):
        members = rng.choice(30, 5, replace=False)
        blurred = planted[members] + rng.normal(0, 0.1, (5, ITEMS)).astype(np.float32)
        gallery.add(blurred, np.isin(range(30), members))
        together[np.ix_(members, members)] += 1
    places = np.flatnonzero(gallery.sightings)
    found = {tuple(gallery.means[at] > 0.5): gallery.evidence[at].tolist() for at in places}
    assert len(places) == 30
    assert found == {tuple(planted[one] > 0): together[one].tolist() for one in range(30)}


def test_the_pieces_of_one_member_count_as_one_sighting():
    [whole] = profiles(1)
    gallery = Gallery(16, POPULARITY, watched=1, victims=1)
    gallery.add(np.array([whole * (np.arange(ITEMS) % 6 != part) for part in (0, 1)]), np.ones(1))
    gallery.add(whole[None], np.ones(1))
    assert gallery.sightings.sum() == gallery.evidence.sum() == 2


def test_a_full_gallery_keeps_a_victims_best_profile():
    own, *others = profiles(300)
    gallery = Gallery(16, POPULARITY, watched=1, victims=1)
    gallery.add(own[None], np.ones(1))
    for other in others:
        gallery.add(other[None], -np.ones(1))
    assert np.count_nonzero(gallery.sightings) == 16
    assert (gallery.means == own).all(axis=1).any()
