"""Federated learning over anonymous random walks (O'Reilly-Morgan et al.).

The server sees what a whole walk did to Q, and not who was on it.
"""

from simulator.network.mailbox import Steps
from simulator.protocols.base import ServerProtocol
from simulator.protocols.routing import WalkConfig
from simulator.protocols.server import ServerConfig
from simulator.protocols.token import Token
from simulator.registry import register


class FederatedWalksConfig(ServerConfig, WalkConfig):
    pass


@register
class FederatedWalks(ServerProtocol):
    name = "fl-arw"
    config: FederatedWalksConfig

    @classmethod
    def walks(cls, config: FederatedWalksConfig, clients: int) -> int:
        return config.walks(clients)

    @classmethod
    def legs(cls, config: FederatedWalksConfig) -> int:
        return config.walk_length + 1

    def walk(self, token: Token, client: int) -> Steps:
        beta, rule = self.config.beta, self.config.step
        yield from token.send(client)
        yield token.visit(beta)
        for _ in range(self.config.draw_length(token.rng) - 1):
            yield from token.step(rule)
            yield token.visit(beta)
        yield from self.return_to_server(token)
