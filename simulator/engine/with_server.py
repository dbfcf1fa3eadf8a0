"""The base of protocols whose tokens start at a server and return to it."""

from typing import Any, ClassVar

from simulator.common.errors import warn
from simulator.common.parts import Summary
from simulator.engine.base import Position
from simulator.engine.buffered import keep_under_way
from simulator.engine.rounds import Fate
from simulator.engine.server import Published, Server, ServerConfig
from simulator.engine.token import Token
from simulator.engine.walking import TokenProtocol
from simulator.engine.world import TrainingWorld
from simulator.learning.evaluation import Models
from simulator.learning.factors import ItemFactors
from simulator.network.mailbox import Steps
from simulator.network.message import SERVER


class ServerProtocol(TokenProtocol):
    """Tokens start with the global model. It is stepped after each round, or each full buffer."""

    positions: ClassVar[tuple[Position, ...]] = ("server", "peers", "eavesdropper", "public")
    config: ServerConfig

    def __init__(self, config: ServerConfig, world: TrainingWorld) -> None:
        super().__init__(config, world)
        assert world.server_settings is not None
        self.server = Server(world, world.server_settings)
        visits = self.messages_per_walk(config) - 1 if "graph" in self.tables else 1
        self._rows_per_walk = round(visits * world.learner.rows_per_training) if visits > 1 else 0

    @classmethod
    def needs_rounds(cls, config: Any) -> str | None:
        """Why it cannot run with `protocol.buffer`, if it cannot."""
        return None

    @classmethod
    def trains_in_sequence(cls, config: Any) -> bool:
        """Whether a client may train a model that holds other updates of the same round."""
        return True

    @classmethod
    def returns_per_step(cls, config: Any, clients: int) -> int:
        """What the aggregator gets, without faults."""
        return int(config.buffer or cls.walks(config, clients))

    def return_to_server(self, token: Token) -> Steps:
        return self._hand_over(token, token.send(SERVER))

    def run(self) -> Steps:
        if not self.server.buffer:
            return super().run()
        tokens = self.walks(self.config, self.world.clients)
        return keep_under_way(
            self.world, self.server, tokens, lambda client: self._launch(self._select([client]))
        )

    def round(self) -> Steps:
        yield from super().round()
        yield from self.server.end_round()

    def has_learnt(self) -> bool:
        return super().has_learnt() and self.server.steps > 0

    def models(self) -> Models:
        return self.server.model

    def _starts(self) -> list[int]:
        return self._select(super()._starts())

    def _select(self, chosen: list[int]) -> list[int]:
        return self.world.server_choices.select(chosen, self.world.rounds + 1)

    def summary(self) -> Summary:
        summary = super().summary()
        if summary["walks_completed"] and not self.server.returns:
            warn(
                f"The tokens of '{self.name}' reached the server, but it aggregated none. End a "
                "walk with `yield from self.return_to_server(token)`, not with token.send(SERVER)."
            )
        return summary

    def _hand_over(self, token: Token, upload: Steps) -> Steps:
        yield from upload
        assert token.start is not None
        self.server.receive(token.model, token.start, token.count)

    def _origin(self, client: int) -> tuple[int, ItemFactors, Published]:
        sent, published = self.server.sent, self.server.published
        if SERVER in self.world.corrupt:
            sent, published = self.server.download(client)
        model = sent.for_walk(self._rows_per_walk) if self._rows_per_walk else sent
        return SERVER, model, published

    def _fate(self, token: Token) -> Fate:
        return "completed" if token.at == SERVER else "absorbed"
