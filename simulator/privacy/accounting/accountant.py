"""An epsilon for each client against one attacker. docs/guarantees.md has the proof.

The honest clients' noisy updates are split into blocks, so that everything that the attacker sees
follows from the sums of the blocks. A client with k updates in a block of h has then made k^2 / h
releases.
"""

from array import array
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.errors import warn
from simulator.common.parts import Measures, Metric, Part, Summary
from simulator.engine.recorder import Recorder, ServerStep
from simulator.engine.server import Published
from simulator.engine.world import TrainingWorld
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import Provenance, expand
from simulator.network.message import Message, Walk
from simulator.privacy.config import AttackerConfig
from simulator.privacy.observing.access import Access

_UNSEEN = 0
_DIGITS = 9  # a secure group's weights are 1/n, and n times that is not exactly 1


class Blocks:
    """A partition of updates, which each sum that is revealed makes finer."""

    def __init__(self) -> None:
        self._places: WeakKeyDictionary[Provenance, int] = WeakKeyDictionary()
        self._clients, self._blocks = array("q"), array("q")
        self._new_blocks = count(_UNSEEN + 1)

    def add(self, training: Provenance, client: int) -> None:
        self._places[training] = len(self._blocks)
        self._clients.append(client)
        self._blocks.append(_UNSEEN)

    def isolate(self, training: Provenance) -> None:
        if (place := self._places.get(training)) is not None:
            self._blocks[place] = next(self._new_blocks)

    def reveal(self, after: Provenance, before: Provenance | None = None) -> None:
        """Two updates stay together only if they have the same weight in `after - before`."""
        parts: dict[tuple[int, float], int] = {}
        for weight, node in expand(after, before):
            if node.trainer is not None and (place := self._places.get(node)) is not None:
                part = self._blocks[place], round(weight, _DIGITS)
                self._blocks[place] = parts.setdefault(part, next(self._new_blocks))

    def releases(self, clients: int) -> Floats:
        """For each client, the sum of k^2 / h over the blocks that were seen."""
        pairs = np.array([self._blocks, self._clients], np.int64)
        (blocks, owners), own = np.unique(pairs[:, pairs[0] != _UNSEEN], axis=1, return_counts=True)
        _, blocks = np.unique(blocks, return_inverse=True)
        sizes = np.bincount(blocks, own)[blocks]
        return np.bincount(owners, own**2 / sizes, clients).astype(np.float64)


class Accountant(Recorder, Part):
    """Hears the run as it happens. Colluders' updates are left out: they know their own noise."""

    labels = {
        "attacker_epsilon": Metric("ε against this attacker", "epsilon", "lower", "guarantee")
    }

    def __init__(self, world: TrainingWorld, access: Access) -> None:
        assert world.epsilons is not None
        self._epsilons, self._clients, self._access = world.epsilons, world.clients, access
        self.guarantee = world.epsilons.guarantee
        self._counts_sums = not world.epsilons.no_amplification_reason
        self._blocks = Blocks()
        self._last_read: WeakKeyDictionary[Walk, Provenance] = WeakKeyDictionary()
        world.recorders.append(self)
        if self._counts_sums:
            world.network.departure_taps.append(self._tap)

    def trained(self, training: Provenance) -> None:
        assert training.trainer is not None
        if training.trainer not in self._access.insiders:
            self._blocks.add(training, training.trainer)
        ((_, start),) = training.parents
        if not self._counts_sums:
            self._blocks.isolate(training)
        elif start.parents or not isinstance(start.origin, Published):
            # Training is not linear in its start, so the updates in that cannot hide in a sum.
            self._blocks.isolate(training)
            # The past of a training was isolated when that was made.
            past = expand(start) if start.trainer is None else [(1.0, start)]
            for _, earlier in past:
                self._blocks.isolate(earlier)

    def masked(self, client: int, upload: Provenance, group: Sequence[int], threshold: int) -> None:
        insiders = self._access.insiders
        can_unmask = len(insiders) >= threshold and len(insiders.intersection(group)) >= threshold
        if can_unmask and self._access.reads_uploads([client]):
            self._blocks.reveal(upload)

    def unmasking(self, trainings: Mapping[int, Provenance]) -> None:
        if self._access.reads_uploads(trainings):
            self._blocks.reveal(Provenance.of_sum((1.0, one) for one in trainings.values()))

    def stepped(self, step: ServerStep) -> None:
        """Every model of the server counts as public, whoever was sent it."""
        if self._counts_sums:
            for source in step.inputs:
                self._blocks.reveal(source)

    def releases(self) -> Floats:
        """For each client. A colluder has none."""
        return self._blocks.releases(self._clients)

    def epsilon(self) -> float | None:
        """The worst honest client's, if there is any."""
        if self._epsilons.no_epsilon_reason or not len(self._access.honest):
            return None
        return self.guarantee.epsilon(self.releases().max())

    def membership_bound(self) -> Measures:
        label = Metric("The most membership AUC that ε allows", "score", "lower", "guarantee")
        most = None
        if self.epsilon() is not None:
            most = self.guarantee.most_auc(self.releases().max(), self._epsilons.is_empty_zero)
        return Measures({"member_auc_bound": most}, {"member_auc_bound": label})

    def summary(self) -> Summary:
        if self._epsilons.no_epsilon_reason:
            return {}
        reason = self._epsilons.no_amplification_reason
        accounting = f"each update alone, since {reason}" if reason else "sums"
        return {"attacker_epsilon": self.epsilon(), "accounting": accounting}

    def by_client(self) -> dict[str, Sequence[Any]]:
        if self._epsilons.no_epsilon_reason:
            return {}
        releases = self.releases()
        epsilons = self.guarantee.epsilons(releases)
        corrupt = np.isin(np.arange(self._clients), self._access.honest, invert=True)
        releases[corrupt] = epsilons[corrupt] = np.nan
        return {"attacker_epsilon": epsilons.tolist(), "attacker_releases": releases.tolist()}

    def _tap(self, message: Message) -> None:
        """What is sent towards the attacker counts as read, whether it arrives or not."""
        if not (message.walk and isinstance(message.payload, ItemFactors)):
            return
        if message.receiver in self._access.insiders or self._access.reads(message):
            # With what it read last, the difference says as much as the whole, and is shorter.
            read = message.payload.provenance
            self._blocks.reveal(read, self._last_read.get(message.walk))
            self._last_read[message.walk] = read


class PassiveServer(Accountant):
    """Accounts for the attacker that `defence.epsilon` sets the noise for."""

    labels = {"server_epsilon": Metric("ε against the server", "epsilon", "lower", "guarantee")}

    def __init__(self, world: TrainingWorld, target: float) -> None:
        config, is_encrypted = AttackerConfig(position=["server"]), world.network.config.encrypted
        super().__init__(world, Access(config, world.clients, is_encrypted, world.streams))
        self._target, self._has_server = target, world.server_settings is not None

    def summary(self) -> Summary:
        summary, epsilon = super().summary(), self.epsilon()
        if epsilon is not None and epsilon > self._target:
            warn(
                f"In some runs the real epsilon is above defence.epsilon = {self._target:g}, whose "
                "noise is set for a run without loss, churn or deadlines. See the epsilons in "
                "runs.csv, and lower defence.epsilon to leave a margin."
            )
        if epsilon is not None and self._has_server:
            summary["server_epsilon"] = epsilon
        return summary
