"""Federated learning: the server sends Q to the chosen clients, and each returns it trained."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from simulator.common.config import Share
from simulator.common.errors import InputError
from simulator.common.registry import register
from simulator.engine.design import Design
from simulator.engine.server import ServerConfig
from simulator.engine.token import Token
from simulator.engine.with_server import ServerProtocol
from simulator.engine.world import TrainingWorld
from simulator.network.mailbox import Steps
from simulator.protocols import secure_aggregation


class FederatedConfig(ServerConfig):
    client_fraction: Share = 1.0
    """The share of the clients that the server picks for a round."""
    secure_group: Annotated[int, Field(ge=2)] | Literal["all"] | None = None
    """Secure aggregation in groups of this size, or of `all`: the server sees only their sums."""
    check_model: bool = False
    """The members of a secure group compare digests, and give up unless they got one model."""


@register
class Federated(ServerProtocol):
    name = "fl"
    tables = ServerProtocol.tables - {"graph"}
    config: FederatedConfig
    _groups: dict[int, secure_aggregation.Group]
    """Each chosen client's group in this round."""

    def __init__(self, config: FederatedConfig, world: TrainingWorld) -> None:
        super().__init__(config, world)
        if config.secure_group:
            world.defences.declare("secure aggregation")
        if config.check_model:
            world.defences.declare("model check")

    @classmethod
    def walks(cls, config: FederatedConfig, clients: int) -> int:
        return max(1, round(config.client_fraction * clients))

    @classmethod
    def messages_per_walk(cls, config: FederatedConfig) -> int:
        if not config.secure_group:
            return 2
        return secure_aggregation.MESSAGES + config.check_model * secure_aggregation.CHECK_MESSAGES

    @classmethod
    def check(cls, config: FederatedConfig, clients: int) -> None:
        if config.check_model and not config.secure_group:
            raise InputError("protocol.check_model needs a group. Set protocol.secure_group.")
        if cls._group_size(config, clients) > (chosen := cls.walks(config, clients)):
            raise InputError(
                f"protocol.secure_group = {config.secure_group} is more than the {chosen} clients "
                "of a round. Lower it, or raise protocol.client_fraction."
            )

    @classmethod
    def needs_rounds(cls, config: FederatedConfig) -> str | None:
        return "The members of a secure group wait for each other" if config.secure_group else None

    @classmethod
    def trains_in_sequence(cls, config: FederatedConfig) -> bool:
        return False

    @classmethod
    def hides_in_sums(cls, config: FederatedConfig) -> bool:
        return bool(config.secure_group)

    @classmethod
    def returns_per_step(cls, config: FederatedConfig, clients: int) -> int:
        returns = super().returns_per_step(config, clients)
        return max(1, returns // (cls._group_size(config, clients) or 1))

    @classmethod
    def design(cls, config: FederatedConfig) -> Design:
        return replace(
            super().design(config),
            has_secure_groups=bool(config.secure_group),
            checks_model=config.check_model,
        )

    def walk(self, token: Token, client: int) -> Steps:
        if self.config.secure_group:
            yield from self._groups[client].take_part(token, client)
        else:
            yield from token.send(client)
            yield token.visit()
            yield from self.return_to_server(token)

    def _starts(self) -> list[int]:
        chosen = super()._starts()
        if size := self._group_size(self.config, self.world.clients):
            self._groups = secure_aggregation.form_groups(
                chosen, size, self.config.check_model, self.world, self.server
            )
            return list(self._groups)
        return chosen

    @classmethod
    def _group_size(cls, config: FederatedConfig, clients: int) -> int:
        size = config.secure_group or 0
        return max(2, cls.walks(config, clients)) if size == "all" else size
