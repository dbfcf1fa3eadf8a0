"""Who really trained each observed update. The attacks never see this log."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simulator.common.arrays import Bools
from simulator.common.parts import Detail, Metric, Part, Summary
from simulator.engine.client import Kept
from simulator.engine.server import Published
from simulator.engine.world import World
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import Provenance, contents
from simulator.privacy.observing.access import Access
from simulator.privacy.observing.views import View

_BLANK = Provenance()


class LoggedUpdate(NamedTuple):
    """An observed update, with the honest clients whose training is in it."""

    number: int
    view: View
    members: tuple[int, ...]
    is_named: bool
    """Whether the attacker can tell who the only member is."""


class ObservationLog(Part):
    """Counts all observations for exposure and blame, and keeps an even sample of them."""

    labels = {
        "exposed_fraction": Metric("Share of clients ever seen alone", "score", "lower", "leak"),
        "blame_accuracy": Metric(
            "Accuracy of blaming the sender", "score", "lower", "leak", control="blame_control"
        ),
        "blame_control": Metric("Accuracy of blaming at random", "score", None, "leak"),
        "blame_n": Metric("Tokens blamed on their sender", "count", None, "leak"),
    }

    def __init__(self, world: World, access: Access, samples: int, is_member: Bools) -> None:
        self._world, self._honest = world, int(is_member[access.honest].sum())
        self._uncounted = access.insiders.union(np.flatnonzero(~is_member).tolist())
        self._samples, self._rng = samples, world.streams.scalar("attacker", "sample")
        self._truth: WeakKeyDictionary[ItemFactors, Provenance] = WeakKeyDictionary()
        self._reservoir: dict[int, LoggedUpdate] = {}
        self._first_seen_alone: dict[int, int] = {}
        self._observations = self._blamed = self._rightly_blamed = 0

    def conceal(self, model: ItemFactors) -> ItemFactors:
        """The same values for the attacker, without the record of who trained them."""
        concealed = model.with_provenance(_BLANK)
        self._truth[concealed] = model.provenance
        return concealed

    def other_start(self, model: ItemFactors, earlier: ItemFactors) -> ItemFactors | None:
        """What the server measures `model` from, if `earlier` did not start from that too."""
        after, before = self._truth[model], self._truth[earlier]
        if (after.origin and after.origin is before.origin) or not contents(after, before).roots:
            return None
        starts, weights = [], []
        for weight, root in contents(after).roots:
            if not isinstance(root.origin, Published):
                return None
            starts.append(root.origin.model.with_provenance(root))
            weights.append(weight)
        return self.conceal(ItemFactors.weighted_sum(starts, weights)) if starts else None

    def sample(self) -> list[LoggedUpdate]:
        """In the order in which they were seen."""
        return sorted(self._reservoir.values(), key=lambda case: case.number)

    def record(self, view: View, since: float, is_one_hop: bool) -> None:
        """`since` is when a client's own model was last seen, if that is the baseline."""
        members = self._members(view, since)
        # Against an unrelated model, the difference holds other clients' older training too.
        if len(members) == 1 and view.baseline != "other":
            self._first_seen_alone.setdefault(members[0], view.round)
        is_named = members == (view.sender,) and (is_one_hop or view.is_own_model)
        is_named |= members == view.group and len(members) == 1
        # Reservoir sampling: all observations are equally likely to stay, however long the run.
        number, self._observations = self._observations, self._observations + 1
        is_full = number >= self._samples
        place = int(self._rng.random() * self._observations) if is_full else number
        if place < self._samples:
            self._reservoir[place] = LoggedUpdate(number, _without_truth(view), members, is_named)

    def record_blame(self, view: View) -> None:
        """The attacker says that the sender was the last to train this model."""
        assert view.model is not None
        self._blamed += 1
        self._rightly_blamed += self._truth[view.model].last_trainer() == view.sender

    def summary(self) -> Summary:
        if not self._honest:
            return {}
        summary: Summary = {"exposed_fraction": len(self._first_seen_alone) / self._honest}
        if self._blamed:
            summary["blame_accuracy"] = self._rightly_blamed / self._blamed
            summary |= {"blame_control": 1 / self._honest, "blame_n": self._blamed}
        return summary

    def details(self) -> dict[str, Detail]:
        if not self._honest:
            return {}
        first_seen = np.fromiter(self._first_seen_alone.values(), np.int64)
        exposed = np.bincount(first_seen, minlength=self._world.rounds + 1).cumsum() / self._honest
        return {"exposure": Detail(("round", "exposed_fraction"), list(enumerate(exposed)))}

    def _members(self, view: View, since: float) -> tuple[int, ...]:
        assert view.model is not None
        before = None
        if view.earlier and view.earlier.model and view.baseline in ("token", "server"):
            before = self._truth[view.earlier.model]
        updates, roots = contents(self._truth[view.model], before)
        # Where the two models start from the same one, their difference is made of these updates
        # alone. Otherwise what only the earlier model holds counts as noise, like older training.
        members = {client for weight, client in updates if weight > 0 or not roots}
        if view.is_own_model:
            kept = (root.origin for _, root in roots if isinstance(root.origin, Kept))
            members |= {one.client for one in kept if one.trained_at >= since}
        return tuple(sorted(members - self._uncounted))


def _without_truth(view: View) -> View:
    """With new handles on its models, so that a sample does not keep their whole past alive."""
    assert view.model is not None
    earlier = view.earlier and _without_truth(view.earlier)
    return view._replace(model=view.model.with_provenance(_BLANK), earlier=earlier)
