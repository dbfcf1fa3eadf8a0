"""Unmixes the updates that a victim may have trained, and names the profile that recurs in them."""

import numpy as np

from simulator.common.config import Config
from simulator.privacy.attacks.base import TrackingAttack
from simulator.privacy.attacks.link.gallery import Gallery
from simulator.privacy.attacks.link.naming import log_odds, ownership
from simulator.privacy.attacks.link.presence import Presence
from simulator.privacy.attacks.link.sources import separate
from simulator.privacy.attacks.prior import prior_chances, sign_votes
from simulator.privacy.attacks.visitors import Visitors, visitors_of
from simulator.privacy.knowledge import Knowledge
from simulator.privacy.observing.views import View
from simulator.privacy.scoring.questions import VictimScores

_PROFILES_A_VICTIM = 64
_FEWEST_PROFILES = 512
_PROFILES_A_CLIENT = 4
_RIVALS = 1000
_SETTLED = 60.0  # the evidence after which nothing more is unmixed for a victim's sake
_CLEAR = 20.0  # once every victim has this evidence, ruling out others' profiles gains little
_BUDGET = 40e6  # of work on updates that hold no known victim: about 1,000 walks on MovieLens-100K
_MOST_NEIGHBOURS = 200  # beyond this, being a neighbour of a walk's end says next to nothing
_PRIOR_WEIGHT = 0.1  # of popularity, beside a profile that was seen once


class LinkConfig(Config):
    link_every_update: bool = False
    """Lift the budget within which updates that hold no known victim are unmixed. It is slower."""


class Link(TrackingAttack):
    """Strongest against walks and secure groups with fewer members than the model has factors.

    1. Choose. An update is unmixed if it names a victim whose profile is not settled; where an end
       only relays, its neighbours count as named. Other updates are unmixed within a budget.
    2. Unmix it into one source for each member (`sources.py`).
    3. File each source under the anonymous profile that it resembles (`gallery.py`).
    4. Weigh. Each of those profiles gains, for each client, the log of that client's chance to have
       trained the update over the usual chance (`presence.py`).
    5. Name. Profiles are matched to clients one to one (`naming.py`).
    6. Guess. A victim's ranking is the mean of the profiles, weighted by their chances of being its
       own. The chance that is left over goes to popularity.

    The constants of this package were tuned on seeds from 100, on MovieLens-100K and FilmTrust.
    """

    name = "link"
    knows = ("popularity", "graph")
    config: LinkConfig

    def __init__(self, config: LinkConfig, knowledge: Knowledge) -> None:
        super().__init__(config, knowledge)
        victims, honest = knowledge.victims, knowledge.candidates
        self._columns = {victim: column for column, victim in enumerate(victims.tolist())}
        # A profile that is clearly a rival's is not a victim's, so rivals are watched as well.
        watched = np.concatenate([victims, np.setdiff1d(honest, victims)[:_RIVALS]])
        self._clients, self._popularity = len(honest), np.asarray(knowledge.popularity, float)
        # Where negatives are as popular as the items, only their greater number gives the sign.
        is_disguised = knowledge.settings.get("defence.negatives") == "popularity"
        self._votes = sign_votes(
            np.ones_like(self._popularity) if is_disguised else self._popularity
        )
        self._presence = Presence(watched, self._clients, knowledge.graph, knowledge.design.beta)
        capacity = min(_PROFILES_A_VICTIM * len(victims), _PROFILES_A_CLIENT * self._clients)
        capacity = max(capacity, _FEWEST_PROFILES)
        self._gallery = Gallery(capacity, self._popularity, len(watched), len(victims))
        self._expected, self._usual = np.zeros(len(watched)), 0.0
        self._sightings = np.zeros(len(victims), np.int64)
        self._guess: VictimScores | None = None
        self._budget, self._has_seen_a_mixture = _BUDGET, False

    def observe(self, view: View) -> None:
        visitors = visitors_of(view, self.knowledge, self.knowledge.graph)
        if visitors is None:
            return
        columns = self._victims_near(visitors)
        self._has_seen_a_mixture |= visitors.size > 1
        is_wanted = any(self._gallery.best_evidence[column] < _SETTLED for column in columns)
        if not (is_wanted or self.config.link_every_update or self._gains_from_others(visitors)):
            return
        usual = self._presence.usual(visitors)
        if usual == 0:
            return
        sources = separate(view.update(), visitors.size, self._votes)
        if not is_wanted:
            self._budget -= _work(*sources.shape)
        if len(sources) == 0:
            return
        chances = self._presence.chances(visitors)
        self._expected += chances
        self._usual += usual
        self._sightings[columns] += 1
        self._gallery.add(sources, np.log(chances / usual))
        self._guess = None

    def conclude(self, rng: np.random.Generator) -> VictimScores:
        self._guess = self._guess or self._named()
        return self._guess

    def _named(self) -> VictimScores:
        gallery, used, victims = self._gallery, self._gallery.used, len(self._columns)
        positive = np.maximum(gallery.means[:used], 0)
        sightings = gallery.sightings[:used]
        odds = log_odds(
            gallery.evidence[:used], sightings, self._expected, self._usual, self._clients
        )
        chances = ownership(odds, 1 - len(self._expected) / self._clients)[:, :victims].T
        doubt = 1 - chances @ (1 - _PRIOR_WEIGHT / np.sqrt(sightings.clip(1)))
        # A right item is worth more in a small profile, so among candidates the small go first.
        sizes = 1 + positive.sum(axis=1)
        weights = chances * np.sqrt(self._popularity.sum() / self._clients / sizes)
        scores = weights.astype(np.float32) @ gallery.means[:used]
        prior = np.outer(doubt, prior_chances(self._popularity))
        found = chances.astype(np.float32) @ positive + prior
        return VictimScores(scores + prior, self._sightings.copy(), found.clip(0, 1))

    def _gains_from_others(self, visitors: Visitors) -> bool:
        """Others' updates rule out the profiles that were mixed with a victim's."""
        has_names = bool(visitors.trainers) or self.knowledge.graph is not None
        is_in_doubt = self._has_seen_a_mixture and self._gallery.best_evidence.min() < _CLEAR
        return self._budget > 0 and has_names and is_in_doubt

    def _victims_near(self, visitors: Visitors) -> list[int]:
        """Those known to have been visited. Where an end only relays, its neighbours stand in."""
        clients, graph = set(visitors.trainers), self.knowledge.graph
        for relay in visitors.relays:
            if graph is not None and len(graph[relay]) <= _MOST_NEIGHBOURS:
                clients.update(graph[relay])
        return [self._columns[client] for client in clients if client in self._columns]


def _work(sources: int, items: int) -> int:
    """In proportion to the time that an update takes. A count, so that runs repeat exactly."""
    return (sources + 2) * (items + 1000)
