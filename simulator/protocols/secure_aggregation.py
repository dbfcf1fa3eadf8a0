"""Secure aggregation for `fl`, modelled without its cryptography.

The messages are those of the honest-but-curious protocol in Bonawitz et al., "Practical Secure
Aggregation for Privacy-Preserving Machine Learning" (2017), after the download of the model.
"""

from collections import Counter

import numpy as np

from simulator.engine.server import Published, Server
from simulator.engine.token import Token, WalkEndedError
from simulator.engine.world import TrainingWorld
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import Provenance
from simulator.network.mailbox import Steps
from simulator.network.message import ID_BYTES, SERVER, GroupSum, Message

MESSAGES = 8
CHECK_MESSAGES = 2
_SIGNED_DIGEST_BYTES = 32 + 64
_KEY_BYTES = _SHARE_BYTES = 32
_SEALED_SHARES_BYTES = 2 * ID_BYTES + 2 * _SHARE_BYTES + 16  # with an authentication tag


def form_groups(
    chosen: list[int], size: int, checks_model: bool, world: TrainingWorld, server: Server
) -> dict[int, "Group"]:
    """Each client's group."""
    parts = world.server_choices.groups(chosen, size, world.rounds + 1)
    groups = [Group(part, size, checks_model, world, server) for part in parts]
    return {client: group for group in groups for client in group.members}


class Group:
    """Goes through the phases together, and gives up when no majority of a full group is left.

    The server learns at once that a member has dropped out.
    """

    def __init__(
        self,
        members: list[int],
        full_size: int,
        checks_model: bool,
        world: TrainingWorld,
        server: Server,
    ) -> None:
        self.members, self._world, self._server = members, world, server
        self._size = self._present = len(members)
        self._majority = max(self._size, full_size) // 2 + 1
        self._checks_model, self._is_unmasking = checks_model, False
        self._digests: set[Published | None] = set()
        self._waiting = 0
        self._phase_over = world.env.event()
        self._masked: dict[int, Token] = {}

    def take_part(self, token: Token, client: int) -> Steps:
        others = self._size - 1
        try:
            yield from token.send(client)
            if self._checks_model:
                yield from self._compare_models(token, client)
            yield from token.signal(SERVER, "keys", 2 * _KEY_BYTES)
            yield from self._wait_for_all()
            yield from token.signal(client, "keys", others * (ID_BYTES + 2 * _KEY_BYTES))
            yield from token.signal(SERVER, "shares", others * _SEALED_SHARES_BYTES)
            yield from self._wait_for_all()
            yield from token.signal(client, "shares", others * _SEALED_SHARES_BYTES)
            yield token.visit()
            token.check_in_time()
            token.pack()
            for recorder in self._world.recorders:
                recorder.masked(client, token.model.provenance, self.members, self._majority)
            yield from token.signal(SERVER, "masked upload", self._encode(token))
            self._masked[client] = token
            yield from self._wait_for_all()
            token.check_in_time()
            self._begin_unmasking()
            yield from token.signal(client, "survivors", len(self._masked) * ID_BYTES)
            yield from token.signal(SERVER, "unmasking", self._size * _SHARE_BYTES)
            yield from self._wait_for_all()
        except WalkEndedError:
            self._present -= 1
            self._end_phase_if_complete()
            raise
        token.check_in_time()
        self._unmask()

    def _compare_models(self, token: Token, client: int) -> Steps:
        """Each signs the digest of its model, which the server passes on and cannot forge."""
        yield from token.signal(SERVER, "digests", _SIGNED_DIGEST_BYTES)
        self._digests.add(token.start)
        yield from self._wait_for_all()
        size = (self._size - 1) * (ID_BYTES + _SIGNED_DIGEST_BYTES)
        yield from token.signal(client, "digests", size)
        if len(self._digests) > 1:
            raise WalkEndedError

    def _encode(self, token: Token) -> int:
        """Leave of the token's model what a codec sends, and return the bytes under the mask."""
        if not (compression := self._world.compression):
            return self._world.wire.dense_bytes
        upload = Message("upload", token.at, SERVER, 0, walk=token.walk)
        assert token.start is not None
        token.model = compression.send_update(upload, token.model, token.start.model)
        return compression.masked_bytes

    def _wait_for_all(self) -> Steps:
        phase_over = self._phase_over
        self._waiting += 1
        self._end_phase_if_complete()
        if (yield phase_over) < self._majority:
            raise WalkEndedError

    def _end_phase_if_complete(self) -> None:
        if self._waiting == self._present:
            self._phase_over.succeed(self._present)
            self._phase_over, self._waiting = self._world.env.event(), 0

    def _begin_unmasking(self) -> None:
        """From here on enough shares may get out, even if the group gives up or is late."""
        if not self._is_unmasking:
            self._is_unmasking = True
            trainings = {client: token.model.provenance for client, token in self._masked.items()}
            for recorder in self._world.recorders:
                recorder.unmasking(trainings)

    def _unmask(self) -> None:
        """Reveal the sum, once. It includes members who dropped out after their masked upload."""
        masked, self._masked = self._masked, {}
        if not masked:
            return
        total, share = np.zeros(self._world.model_shape, np.float32), 1 / len(masked)
        starts: Counter[Published] = Counter()
        for token in masked.values():
            assert token.start is not None
            token.model.add_difference(token.start.model, total)
            starts[token.start] += 1
        sent = self._server.sent
        if any(start.is_crafted for start in starts):
            shares = [count * share for count in starts.values()]
            sent = ItemFactors.weighted_sum([start.model for start in starts], shares)
        mean = ItemFactors(sent.dense() + total / len(masked))
        mean.provenance = Provenance.of_sum(
            (share, one.model.provenance) for one in masked.values()
        )
        self._server.receive(mean, self._server.published, count=len(masked), scale=len(masked))
        walks = tuple(token.walk for token in masked.values())
        self._world.network.reveal(GroupSum(tuple(masked), walks, sent, mean))
