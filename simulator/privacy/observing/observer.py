"""Turns the messages that the attacker sees into views."""

from dataclasses import replace

import numpy as np

from simulator.common.arrays import Ints, freeze
from simulator.engine.world import World
from simulator.learning.factors import ItemFactors
from simulator.learning.provenance import contents
from simulator.network.message import SERVER, GroupSum, Message
from simulator.privacy.observing.access import Access
from simulator.privacy.observing.log import ObservationLog
from simulator.privacy.observing.pairing import Pairing
from simulator.privacy.observing.views import View


class Observer:
    """A view's models have no record of who trained them. That stays in the log."""

    def __init__(
        self, world: World, access: Access, log: ObservationLog, items: int, has_server: bool
    ) -> None:
        self._world, self._access, self._log, self._items = world, access, log, items
        self.pairing = Pairing(has_server)

    def view_of(self, event: Message | GroupSum) -> View | None:
        """None for a repeat of a model that it has seen."""
        return self._of_sum(event) if isinstance(event, GroupSum) else self._of_message(event)

    def of_published(self, before: ItemFactors, after: ItemFactors) -> View:
        round_, now, conceal = self._world.rounds + 1, self._world.env.now, self._log.conceal
        earlier = self._of_server_model(round_, now, conceal(before))
        return earlier._replace(kind="published", model=conceal(after), earlier=earlier)

    def _of_message(self, message: Message) -> View | None:
        outside = message.sent, message.sender, message.receiver, message.size
        if not self._access.reads(message):
            return View(self._world.rounds + 1, *outside)
        walk, payload = message.walk, message.payload
        round_, number = (walk.round, walk.number) if walk else (self._world.rounds + 1, None)
        view = View(round_, *outside, message.delivered, message.kind, number)
        if not (walk and isinstance(payload, ItemFactors)):
            return view

        if message.sum_from is not None and not self.pairing.knows_start_of(walk):
            self._learn_start(message, payload, message.sum_from)
        rows = None
        if message.changes_from is not None:
            freeze(rows := payload.rows_changed_from(message.changes_from))
            if message.receiver == SERVER and not self.pairing.knows_start_of(walk):
                payload = _only_rows(payload, rows)
        view = view._replace(
            model=self._log.conceal(payload),
            is_own_model=message.is_own_model,
            changed_rows=rows,
            items=self._items,
            length=walk.length,
        )
        if self.pairing.is_new(walk, message.hop):
            return self._paired(view, message)
        if message.kind == "retry":
            self.pairing.note_arrival(view, self._world.env.now)
        return None

    def _learn_start(self, message: Message, payload: ItemFactors, start: ItemFactors) -> None:
        """A running sum shows all that was added since the start, as if that had been seen too."""
        assert message.walk is not None
        (_, root), *_ = contents(payload.provenance).roots
        model = self._log.conceal(start.with_provenance(root))
        view = self._of_server_model(message.walk.round, message.sent, model)
        self.pairing.pair(view, replace(message, hop=0), self._world.env.now)

    def _paired(self, view: View, message: Message) -> View:
        view, earlier = self.pairing.pair(view, message, self._world.env.now)
        if view.receiver == SERVER and SERVER in self._access.insiders:
            view = self._as_the_server_measures(view)
        if view.sender != SERVER and view.sender not in self._access.insiders:
            if not view.is_own_model:
                self._log.record_blame(view)
            if earlier:
                since = earlier.time if view.baseline == "sender" else 0.0
                hops = message.hop - (earlier.hop if view.baseline == "token" else 0)
                self._log.record(view, since, is_one_hop=hops == 1)
        return view

    def _as_the_server_measures(self, view: View) -> View:
        """After a swap or a merge, an upload may stem from another step than its token does."""
        if not (view.model and view.earlier and view.earlier.model):
            return view
        if (start := self._log.other_start(view.model, view.earlier.model)) is None:
            return view
        sent = self._of_server_model(view.round, view.time, start)
        return view._replace(earlier=sent, baseline="server")

    def _of_sum(self, total: GroupSum) -> View:
        sent, mean = self._log.conceal(total.sent), self._log.conceal(total.mean)
        start = self._of_server_model(total.walks[0].round, self._world.env.now, sent)
        trainers = {client for _, client in contents(total.mean.provenance).updates}
        idle = self._access.insiders - trainers
        group = tuple(one for one in total.senders if one not in idle)
        view = start._replace(
            kind="group sum", model=mean, group=group, earlier=start, baseline="server"
        )
        self._log.record(view, since=0.0, is_one_hop=False)
        return view

    def _of_server_model(self, round_: int, time: float, model: ItemFactors) -> View:
        """A model of the server's that the attacker knows, though it saw no such message."""
        return View(
            round=round_,
            time=time,
            sender=SERVER,
            receiver=SERVER,
            size=0,
            delivered=True,
            kind="download",
            model=model,
            items=self._items,
        )


def _only_rows(model: ItemFactors, rows: Ints) -> ItemFactors:
    """An upload of changed rows, for a reader who lacks the model that they are changes to."""
    matrix = np.zeros(model.shape, np.float32)
    matrix[rows] = model.take(rows)
    return model.with_values(matrix)
