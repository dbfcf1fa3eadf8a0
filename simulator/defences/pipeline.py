"""A client's training, with the defences of the run applied to its update in order."""

import math
from collections.abc import Sequence

import numpy as np

from simulator.common.errors import RunError
from simulator.common.parts import Part, Summary
from simulator.common.randomness import Streams
from simulator.defences.base import AFTER_CLIP, AFTER_NOISE, Defence, DefenceConfig
from simulator.learning.factors import ItemFactors
from simulator.learning.layout import Update
from simulator.learning.learner import Learner
from simulator.learning.perturbation import Perturbation


class Defences(Part):
    def __init__(
        self, config: DefenceConfig, plugins: Sequence[Defence], learner: Learner, streams: Streams
    ) -> None:
        self._learner = learner
        self._rngs = {plugin: streams.numpy("defence", plugin.name) for plugin in plugins}
        clients = len(learner.trainings)
        self._keys = streams.numpy("defence").integers(2**64, size=clients, dtype=np.uint64)
        stages = _in_order(config, plugins)
        self._stages, self._names = [stage for _, stage in stages], [name for name, _ in stages]
        if config.negatives != "uniform":
            self._names.insert(0, f"{config.negatives} negatives")
        if stages and not plugins:  # one call does all three, and a compiled learner makes it
            whole = Perturbation(config.share, config.clip or math.inf, config.noise)
            self._stages = [] if learner.perturb_updates(whole, self._keys) else [whole]

    @property
    def has_stages(self) -> bool:
        """Whether `train` does more than the learner's own."""
        return bool(self._stages)

    def declare(self, name: str) -> None:
        """Name a defence that the protocol itself provides."""
        self._names.append(name)

    def train(self, client: int, start: ItemFactors, round_: int) -> ItemFactors:
        model = self._learner.train(client, start, round_)
        for stage in self._stages:
            if isinstance(stage, Perturbation):
                model = model.perturbed(start, stage, self._keys, client)
            else:
                update = stage.apply(Update(*model.changes_from(start)), self._rngs[stage])
                defended = start.plus(*_checked(update, stage, start.shape))
                model = defended.with_provenance(model.provenance)
        return model

    def summary(self) -> Summary:
        return {"defence": " + ".join(self._names) or "none"}


def _in_order(
    config: DefenceConfig, plugins: Sequence[Defence]
) -> list[tuple[str, Perturbation | Defence]]:
    """Those that are on, each with its name."""
    stages: list[tuple[str, Perturbation | Defence]] = []
    if config.share < 1:
        stages.append(("share", Perturbation(share=config.share)))
    stages += [(one.name, one) for one in plugins if one.stage < AFTER_CLIP]
    if config.clip:
        stages.append(("clip", Perturbation(clip=config.clip)))
    stages += [(one.name, one) for one in plugins if AFTER_CLIP <= one.stage < AFTER_NOISE]
    if config.noise:
        stages.append(("noise", Perturbation(noise=config.noise)))
    stages += [(one.name, one) for one in plugins if one.stage >= AFTER_NOISE]
    return stages


def _checked(update: Update, defence: Defence, shape: tuple[int, ...]) -> Update:
    """A plugin's answer as a sorted copy, safe for compiled code, which checks no index."""
    items, changes = np.asarray(update.items), np.asarray(update.changes, np.float32)
    if items.ndim == 1 and items.dtype.kind in "iu" and changes.shape == (len(items), shape[1]):
        order = np.argsort(items)
        items = items[order].astype(np.int64)
        if not len(items) or (items[0] >= 0 and items[-1] < shape[0] and np.diff(items).all()):
            return Update(items, np.ascontiguousarray(changes[order]))
    raise RunError(
        f"The defence '{defence.name}' must return distinct items from 0 to {shape[0] - 1}, "
        f"and a row of {shape[1]} changes for each."
    )
