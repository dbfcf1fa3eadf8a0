"""The fast implementation of `mf`: all user factors in one matrix, and trainings on a tape."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Floats, Ints
from simulator.common.randomness import Streams
from simulator.learning.factors import ItemFactors
from simulator.learning.layout import Layout
from simulator.learning.learner import Learner, check_bounded
from simulator.learning.perturbation import Perturbation
from simulator.learning.rows import add_difference
from simulator.learning.sampling import NegativeSampling, negatives_pool
from simulator.learning.storage import Overlay, Storage, scratch_slots
from simulator.learning.tape import Tape
from simulator.models.mf_kernels import SQUARED, Descent, dot_products
from simulator.models.mf_training import count_next_rows, train_in_turn

_LARGEST_USUAL_RATING = 10
_NO_OVERLAY, _NO_TOTAL = np.empty(0, np.uint32), np.empty((0, 0), np.float32)


class FactorisationLearner(Learner):
    """Only records a training. Its tape computes it when the model, or a user factor, is read."""

    def __init__(
        self,
        descent: Descent,
        layout: Layout,
        item_factors: Floats,
        user_factors: Floats,
        train: csr_array,
        streams: Streams,
        negatives: NegativeSampling,
    ) -> None:
        users, items = train.shape
        super().__init__(users, layout, item_factors)
        self._descent, self._users = descent, user_factors
        self._ratings = train.data.astype(np.float32, copy=False)
        sizes = np.diff(train.indptr).astype(np.int64)
        drawn = np.where(sizes < items, descent.negatives, 0)
        self._samples = (sizes * (1 + drawn) * descent.epochs).tolist()
        self.rows_per_training = float(sizes.mean()) * descent.epochs * (1 + descent.negatives)
        self._tape = Tape(self)
        self._perturbation = Perturbation()
        self._keys: Ints = np.empty(0, np.uint64)
        self._has_fixed_negatives = negatives == "fixed"
        self._sampler: Any = (
            train.indptr.astype(np.int64),
            train.indices.astype(np.uint32),
            negatives_pool(train, negatives),
            streams.numpy("training").integers(2**64, size=(users, 2), dtype=np.uint64),
            np.zeros(items, np.bool_),
        )

    @property
    def user_factors(self) -> Floats:
        self._tape.play_all()
        return self._users

    def scores(self, model: ItemFactors, users: Ints, items: Ints) -> Floats:
        biases = self._descent.has_biases
        return dot_products(self.user_factors, users, model.dense(), items, biases)

    def private_arrays(self, model: ItemFactors) -> Mapping[str, Floats]:
        users = self.user_factors
        if self._descent.has_biases:
            return {"factors": users[:, :-1], "biases": users[:, -1]}
        return {"factors": users}

    def perturb_updates(self, perturbation: Perturbation, keys: Ints) -> bool:
        self._perturbation, self._keys = perturbation, keys
        return True

    def check_private_state(self) -> None:
        check_bounded(self.user_factors)

    def divergence_cause(self) -> str | None:
        largest = float(np.abs(self._ratings).max())
        if self._descent.loss != SQUARED or largest <= _LARGEST_USUAL_RATING:
            return None
        return (
            f"The ratings go up to {largest:,.0f}, and the squared loss fits them as they stand. "
            'Rescale them to about 1 to 5, or use model.loss = "logistic".'
        )

    def train_in_turn(self, storage: Storage, clients: list[int]) -> None:
        if self._perturbation.noise > 0:  # it changes every row
            storage.own_base()
        overlay = storage.make_room(sum(map(self._samples.__getitem__, clients)))
        if overlay:
            memory = storage.base, overlay.items, overlay.values, overlay.used
            overlay.used = self._compute(clients, *memory, _NO_TOTAL)
        else:
            self._compute(clients, storage.base, _NO_OVERLAY, storage.base, 0, _NO_TOTAL)

    def train_apart(self, start: Floats, clients: list[int], total: Floats) -> None:
        if self._perturbation.noise > 0:  # it needs a whole model
            for client in clients:
                self.train_in_turn(trained := Storage(start), [client])
                add_difference(trained.base.ravel(), start.ravel(), total.ravel())
            return
        most = max([self._samples[client] for client in clients])
        scratch = Overlay(min(most, len(start)) + 1, start.shape[1])
        self._compute(clients, start, scratch.items, scratch.values, 0, total)

    def count_next_rows(self, client: int) -> int | None:
        if self._perturbation.share < 1 or self._perturbation.noise > 0:
            return None
        return count_next_rows(
            client, self._descent.epochs, self._descent.negatives, *self._sampler
        )

    def _train(self, client: int, model: ItemFactors, round_: int) -> ItemFactors:
        return model.trained_on(self._tape, client)

    def _compute(self, clients: list[int], *memory: Any) -> int:
        arguments: Any = (*memory, *self._unchanging)
        return train_in_turn(np.array(clients), *arguments)

    @cached_property
    def _unchanging(self) -> tuple[Any, ...]:
        """Those arguments of the kernel. numba is quicker to take plain tuples."""
        perturbation = self._perturbation
        return (
            scratch_slots(self.layout.items),
            self._users,
            self._ratings,
            *self._sampler,
            self._has_fixed_negatives,
            self._descent[:3],
            *self._descent.kernel,
            None if perturbation == Perturbation() else (*perturbation,),
            self._keys,
        )
