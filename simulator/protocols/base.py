"""What a protocol is, and the rounds of tokens that most protocols share."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, ClassVar, Literal

from simulator.config import Config
from simulator.errors import warn
from simulator.learning.evaluation import Models
from simulator.learning.factors import ItemFactors
from simulator.network.config import NetworkConfig
from simulator.network.mailbox import Steps
from simulator.network.message import SERVER
from simulator.network.timeouts import round_deadline
from simulator.network.wire import Wire
from simulator.privacy.config import Position
from simulator.protocols.client import Client
from simulator.protocols.rounds import Round
from simulator.protocols.routing import WalkConfig
from simulator.protocols.server import Server, ServerConfig
from simulator.protocols.token import Token, WalkEndedError
from simulator.protocols.world import World
from simulator.registry import Component

LEARNING_TABLES = frozenset({"model", "evaluation"})
NETWORK_TABLES = frozenset({"network", "churn", "attacker"})


class Protocol(Component, ABC):
    family = "protocol"
    tables: ClassVar[frozenset[str]]
    """The scenario tables that it uses, besides [data], [protocol] and [stop]."""
    positions: ClassVar[tuple[Position, ...]] = ()
    """Where an attacker can be. The first is the default."""
    model_for_each_client: ClassVar[bool] = False

    def __init__(self, config: Any, world: World) -> None:
        self.config, self.world = config, world

    @classmethod
    def check(cls, config: Any, clients: int) -> None:
        """Raise `InputError` if the settings do not suit this many clients."""

    @abstractmethod
    def round(self) -> Steps:
        """The process of one round."""

    def models(self) -> Models:
        """The item factors to evaluate: one for everybody, or each client's own."""
        return self.world.learner.initial

    def summary(self) -> dict[str, float]:
        """Further columns of runs.csv."""
        return {}


class TokenProtocol(Protocol):
    """In a round, tokens start at random clients. Each is a process that runs `walk`."""

    tables = LEARNING_TABLES | NETWORK_TABLES | {"graph", "defence"}

    def __init__(self, config: Any, world: World) -> None:
        super().__init__(config, world)
        self.clients = [Client(world, index, self.visit) for index in range(world.clients)]
        self._rounds = self._tokens = 0
        self._fates: Counter[str] = Counter()
        network = world.network
        self._deadline = self.deadline(
            config, network.config, network.has_churn, world.wire, world.clients
        )

    @classmethod
    def walks(cls, config: Any, clients: int) -> int:
        """Tokens in a round."""
        return clients

    @classmethod
    def legs(cls, config: Any) -> int:
        """Messages in a walk, on average. The default deadline allows for them."""
        return 2

    @classmethod
    def deadline(
        cls, config: Any, network: NetworkConfig, has_churn: bool, wire: Wire, clients: int
    ) -> float:
        """Simulated seconds after which a round ends, whatever is still under way."""
        legs = cls.legs(config) * (config.slack if isinstance(config, WalkConfig) else 1)
        server_transfers = cls.walks(config, clients) if "server" in cls.positions else 0
        return round_deadline(network, has_churn, wire.dense_bytes, legs, server_transfers)

    @abstractmethod
    def walk(self, token: Token, client: int) -> Steps:
        """The process of the token that was started for `client`."""

    def visit(self, client: Client[Token], token: Token) -> None:
        """What a client's process does with a token that visits it."""
        if token.is_to_be_trained:
            token.train()

    def round(self) -> Steps:
        env = self.world.env
        starts = self._starts()
        self._rounds += 1
        round_ = Round(env, self._rounds, len(starts), self._deadline)
        for client in starts:
            env.process(self._follow(round_, self._launch(round_, client), client))
        yield round_.ended
        self._fates.update(completed=round_.completed, lost=round_.lost, late=round_.late)

    def summary(self) -> dict[str, float]:
        if self._tokens and not self._fates["completed"]:
            warn("In some runs no walk was completed. See walks_lost and walks_late in runs.csv.")
        elif self._fates["late"] > 0.05 * self._tokens and not self.world.network.config.deadline:
            warn("Over 5% of walks missed the default deadline. Set a longer network.deadline.")
        fates = {f"walks_{fate}": self._fates[fate] for fate in ("completed", "lost", "late")}
        return fates | ({"deadline": self._deadline} if self._deadline < float("inf") else {})

    @abstractmethod
    def _origin(self, client: int) -> tuple[int, ItemFactors]:
        """Where the token for `client` starts, and with which model."""

    def _starts(self) -> list[int]:
        return self.world.choose(self.walks(self.config, self.world.clients))

    def _launch(self, round_: Round, client: int) -> Token:
        self._tokens += 1
        return Token(self.world, self.clients, round_, self._tokens - 1, *self._origin(client))

    def _follow(self, round_: Round, token: Token, client: int) -> Steps:
        try:
            yield from self.walk(token, client)
        except WalkEndedError:
            round_.report(completed=False)
        else:
            round_.report(completed=True)


class ServerProtocol(TokenProtocol):
    """Tokens start at the server with the global model, which it steps after each round."""

    positions: ClassVar[tuple[Position, ...]] = ("server", "peers", "eavesdropper")
    config: ServerConfig

    def __init__(self, config: ServerConfig, world: World) -> None:
        super().__init__(config, world)
        self.server = Server(config, world)
        visits = self.legs(config) - 1 if "graph" in self.tables else 1
        self._samples_a_walk = round(visits * world.learner.mean_samples) if visits > 1 else 0

    def return_to_server(self, token: Token) -> Steps:
        yield from token.send(SERVER)
        self.server.receive(token.model)

    def round(self) -> Steps:
        yield from super().round()
        yield from self.server.step()

    def models(self) -> Models:
        return self.server.model

    def _origin(self, client: int) -> tuple[int, ItemFactors]:
        sent = self.server.sent
        return SERVER, sent.for_walk(self._samples_a_walk) if self._samples_a_walk else sent


class MergeConfig(Config):
    merge: Literal["average", "most-trained"] = "average"
    """`most-trained` keeps the model that was trained more often, the token's on a tie."""


class ServerlessProtocol(TokenProtocol):
    """Tokens start at clients with their own models. A visited client merges, trains and keeps."""

    positions: ClassVar[tuple[Position, ...]] = ("peers", "eavesdropper")
    model_for_each_client = True
    config: MergeConfig

    def visit(self, client: Client[Token], token: Token) -> None:
        if self.config.merge == "average":
            token.model = token.model.averaged_with(client.model)
        elif client.trainings > token.trainings:
            token.start_over(client.model, client.trainings)
        super().visit(client, token)
        client.model = token.model = token.model.flattened()
        client.trainings = token.trainings

    def models(self) -> Models:
        return [client.model for client in self.clients]

    def _origin(self, client: int) -> tuple[int, ItemFactors]:
        return client, self.clients[client].model
