"""The real models on neighbouring data: under one seed the noise is equal, and so it cancels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from simulator.common.registry import registered
from simulator.engine.optimiser import ServerOptimiser
from simulator.learning.model import CentralModel, Model
from simulator.network.codecs import Codec
from simulator.simulation import simulation as building
from tests.runs import CLIENTS, ITEMS, wired

CLIP, ROUNDS = 0.01, 3
MODELS = [name for name, one in registered(Model).items() if not issubclass(one, CentralModel)]
VARIANTS = [{"model__kind": name} for name in MODELS] + [
    {"model__loss": "bpr", "model__biases": True, "defence__share": 0.5},
    {"model__loss": "squared", "defence__negatives": "fixed"},
    {"model__kind": "fedrap", "model__weight_decay": 0.01},
]
PRIVATE = {"protocol__kind": "fl", "defence__clip": CLIP, "defence__noise": 0.001}


def watched(keys, profile=None, public=None):
    """Each round's updates before and after the codec, by client, and the server's models."""
    models, real_split, real_step = [], building.split, ServerOptimiser.step

    def split(*arguments):
        parts = real_split(*arguments)
        train = parts.train.toarray()
        if profile is not None:
            train[0] = profile
        return replace(parts, train=csr_array(train))

    def step(optimiser, matrix):
        own = real_step(optimiser, matrix)
        models.append(own if public is None else public[len(models)])
        return models[-1].copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "split", split)
        patch.setattr(ServerOptimiser, "step", step)
        run = wired(network__keep=20, **PRIVATE, **keys)
        world, train = run.world, run.world.train
        made, arrived = np.zeros((2, ROUNDS, CLIENTS, *world.model_shape))

        def training(client, start):
            model = train(client, start)
            made[world.rounds, client] = model.dense() - start.dense()
            return model

        def tap(message):
            if message.kind == "upload":
                update = message.payload.dense() - run.protocol.server.sent.dense()
                arrived[world.rounds, message.sender] = update

        world.train = training
        world.network.taps.append(tap)
        run.run()
    assert world.epsilons.no_epsilon_reason is None
    return made, arrived, models, world


@pytest.mark.parametrize("adjacency", ["replace", "remove"])
@pytest.mark.parametrize("codec", registered(Codec))
@pytest.mark.parametrize("keys", VARIANTS, ids=str)
def test_a_rounds_sum_moves_by_no_more_than_the_sensitivity(keys, codec, adjacency):
    keys = keys | {"network__codec": codec, "defence__adjacency": adjacency}
    other = 5.0 * (np.arange(ITEMS) % 3 == 0) * (adjacency == "replace")
    made, arrived, public, world = watched(keys)
    made_too, arrived_too, _, _ = watched(keys, other, public)
    sensitivity = world.epsilons.guarantee.sensitivity

    def shifts(one, two):
        return np.linalg.norm((one - two).sum(axis=1), axis=(1, 2))

    assert 0.9 * CLIP < shifts(made, made_too).max() <= 1.001 * sensitivity
    # No codec carries a profile into another client's message.
    assert (arrived[:, 1:] == arrived_too[:, 1:]).all()
    if not world.epsilons.no_amplification_reason:  # the epsilon then rests on the sum that arrives
        gain = world.codec.gain if world.codec else 1
        assert 0 < shifts(arrived, arrived_too).max() / gain <= 1.001 * sensitivity
