"""What the protocols that send tokens have in common: launching them, and counting their fates."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import simpy

from simulator.common.errors import warn
from simulator.common.parts import Metric, Summary
from simulator.common.plugins import is_ours
from simulator.engine.base import (
    DEADLINE_LABEL,
    LEARNING_TABLES,
    NETWORK_TABLES,
    TrainingProtocol,
)
from simulator.engine.checked import CheckedToken
from simulator.engine.client import Client, Clients
from simulator.engine.design import Design
from simulator.engine.rounds import Fate, Round
from simulator.engine.routing import WalkConfig
from simulator.engine.server import Published
from simulator.engine.token import Token, WalkEndedError
from simulator.engine.world import TrainingWorld
from simulator.learning.factors import ItemFactors
from simulator.network.config import NetworkConfig
from simulator.network.mailbox import Steps
from simulator.network.message import Cohort, Walk
from simulator.network.timeouts import round_deadline
from simulator.network.wire import Wire


class TokenProtocol(TrainingProtocol):
    """In a round, tokens start at random clients. Each is a process that runs `walk`."""

    tables = LEARNING_TABLES | NETWORK_TABLES | {"graph", "defence"}
    labels = DEADLINE_LABEL | {
        "walks_completed": Metric("Walks completed", "count", "higher", "walks"),
        "walks_lost": Metric("Walks lost", "count", "lower", "walks"),
        "walks_late": Metric("Walks late", "count", "lower", "walks"),
        "walks_absorbed": Metric("Walks absorbed", "count", None, "walks"),
        "walks_forked": Metric("Walks that began at a fork", "count", None, "walks"),
        "walks_under_way": Metric("Walks under way at the end", "count", None, "walks"),
    }

    def __init__(self, config: Any, world: TrainingWorld) -> None:
        super().__init__(config, world)
        self.clients = Clients(world, self.visit)
        self._tokens, self._forks, self._cohort = 0, 0, Cohort(0)
        self._fates: Counter[str] = Counter()
        self._open_rounds: dict[Round, dict[int, Token]] = {}
        """Each with its tokens under way, by number."""
        network = world.network
        self._deadline = self.deadline(
            config, network.config, network.has_churn, world.wire, world.clients
        )

    @classmethod
    def walks(cls, config: Any, clients: int) -> int:
        """Tokens in a round, or under way at once with a buffer."""
        return clients

    @classmethod
    def messages_per_walk(cls, config: Any) -> int:
        """On average. The default deadline allows for them."""
        return 2

    @classmethod
    def deadline(
        cls, config: Any, network: NetworkConfig, has_churn: bool, wire: Wire, clients: int
    ) -> float:
        """Simulated seconds after which a round ends, whatever is still under way."""
        slack = config.slack if isinstance(config, WalkConfig) else 1
        messages = cls.messages_per_walk(config) * slack
        server_transfers = cls.walks(config, clients) if "server" in cls.positions else 0
        return round_deadline(network, has_churn, wire.dense_bytes, messages, server_transfers)

    @classmethod
    def design(cls, config: Any) -> Design:
        """A plugin whose keys have the names of `WalkConfig` is understood as well."""
        return Design(
            walk_length=getattr(config, "walk_length", None),
            is_geometric=getattr(config, "length", None) == "geometric",
            beta=getattr(config, "beta", None) or 0.0,
        )

    @abstractmethod
    def walk(self, token: Token, client: int) -> Steps:
        """The process of the token that was started for `client`."""

    def visit(self, client: Client[Token], token: Token) -> None:
        """What a client's process does with a token that visits it."""
        if token.is_to_be_trained:
            token.train()

    def fork(self, token: Token, walk: Callable[[Token], Steps]) -> Token:
        """Start a second token where this one rests, with its model. Its process runs `walk`."""
        branch = token.branch(self._tokens)
        self._tokens, self._forks = self._tokens + 1, self._forks + 1
        self._open_rounds[token._round][branch.walk.number] = branch
        self.world.env.process(self._follow(branch, lambda one, _: walk(one), token.at))
        return branch

    def round(self) -> Steps:
        yield self._launch(self._starts()).ended

    def summary(self) -> Summary:
        fates, has_own_deadline = self._fates.copy(), self.world.network.config.deadline
        for round_ in self._open_rounds:  # with a buffer, a lost walk may still await its deadline
            fates.update(round_.fates.elements())
        if fates.total() and not fates["completed"]:
            warn(
                "In some runs no walk was completed. See walks_lost, walks_late and "
                "walks_absorbed in runs.csv."
            )
        elif fates["late"] > 0.05 * self._tokens and not has_own_deadline:
            warn("Over 5% of walks missed the default deadline. Set a longer network.deadline.")
        summary: Summary = {
            f"walks_{fate}": fates[fate] for fate in ("completed", "lost", "late", "absorbed")
        }
        summary["walks_under_way"] = self._tokens - fates.total()
        if self._forks:
            summary["walks_forked"] = self._forks
        return summary | ({"deadline": self._deadline} if self._deadline < math.inf else {})

    @abstractmethod
    def _origin(self, client: int) -> tuple[int, ItemFactors, Published | None]:
        """Where the token for `client` starts, with which model, and what the server sent."""

    def _token_type(self) -> type[Token]:
        return Token if is_ours(type(self)) else CheckedToken

    def _fate(self, token: Token) -> Fate:
        """Of a token whose `walk` has run to its end."""
        return "completed"

    def _starts(self) -> list[int]:
        return self.world.choose(self.walks(self.config, self.world.clients))

    def _launch(self, starts: list[int]) -> Round:
        world = self.world
        under_way: dict[int, Token] = {}
        round_ = Round(world.env, len(starts), self._deadline)
        self._open_rounds[round_] = under_way
        round_.ended.callbacks.append(partial(self._count_fates, round_))
        if self._cohort.round <= world.rounds:
            self._cohort = Cohort(world.rounds + 1)
        token_type = self._token_type()
        for number, client in enumerate(starts, self._tokens):
            walk = Walk(number, self._cohort)
            token = token_type(world, self.clients, round_, walk, *self._origin(client))
            under_way[number] = token
            world.env.process(self._follow(token, self.walk, client))
        self._tokens += len(starts)
        return round_

    def _follow(self, token: Token, walk: Callable[[Token, int], Steps], client: int) -> Steps:
        try:
            yield from walk(token, client)
            if isinstance(token, CheckedToken):
                token.check_last_move()
        except WalkEndedError:
            token.end("lost")
        else:
            token.end(self._fate(token))
        self._open_rounds.get(token._round, {}).pop(token.walk.number, None)

    def _count_fates(self, round_: Round, _: simpy.Event) -> None:
        under_way = self._open_rounds.pop(round_)
        self._fates.update(round_.fates, late=round_.under_way)
        while under_way:
            under_way.popitem()[1].let_go()
