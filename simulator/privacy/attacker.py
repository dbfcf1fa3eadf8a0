"""The attacker process. It only listens, so a run is the same with it and without."""

from simulator.learning.factors import ItemFactors
from simulator.network.mailbox import Mailbox
from simulator.network.message import GroupSum, Message, Sketches
from simulator.privacy.config import AttackerConfig
from simulator.privacy.observer import Observation, Observer
from simulator.privacy.referee import Referee
from simulator.privacy.vantage import Vantage
from simulator.protocols.world import World


class Attacker:
    """Hands what it makes of each message to the referee, who alone knows the truth."""

    def __init__(self, config: AttackerConfig, world: World, has_server: bool) -> None:
        self.config = config
        self.vantage = Vantage(config.position or (), config.fraction, world.clients, world.streams)
        rng = world.streams.scalar("attacker", "sample")
        self.referee = Referee(world.keep_trails(), self.vantage, config.samples, rng)
        self.sketches_seen: set[int] = set()
        self._env = world.env
        self._observer = Observer(self.vantage.insiders, has_server)
        self._inbox: Mailbox[Message | GroupSum] = Mailbox(world.env)
        world.network.taps.append(self._tap)
        world.env.process(self._inbox.serve(self._read))

    def _tap(self, event: Message | GroupSum) -> None:
        if self.vantage.sees(event):
            self._inbox.put(event)

    def _read(self, event: Message | GroupSum) -> None:
        if isinstance(event, GroupSum):
            observation = Observation(event.walks[0].round, "server", event.sent, event.mean)
            self.referee.enter_sum(observation, event.walks)
        elif isinstance(event.payload, Sketches):
            self.sketches_seen.update(event.payload.owners)
        elif isinstance(event.payload, ItemFactors) and self._observer.is_new(event):
            if event.visits and event.sender not in self.vantage.insiders:
                self.referee.enter_blame(event)
            if observed := self._observer.observe(event, self._env.now):
                self.referee.enter(*observed, event)
        elif event.kind == "retry":
            self._observer.note_arrival(event, self._env.now)
