"""The token of a plugin's protocol, which notices slips that would pass in silence."""

import sys
from pathlib import Path
from types import FrameType

import simpy

from simulator.common.errors import RunError
from simulator.engine.routing import StepRule
from simulator.engine.token import COPIED, Token
from simulator.engine.world import DISCARDED
from simulator.learning.provenance import contents
from simulator.network.mailbox import Steps

DERIVE_INSTEAD = (
    "Nobody could tell who trained it, so no attack could be scored. Derive it with "
    "model.with_values(matrix) or ItemFactors.weighted_sum, in place of ItemFactors(matrix)"
)


class CheckedToken(Token):
    """Without the `yield`, no message would be sent and no time would pass, in silence."""

    _is_ours = False
    _unmade_move: str | None = None
    """What to tell the user, until the move has begun."""
    _event: simpy.Event | None = None
    _waited_for_before: simpy.Event | None = None

    def visit(self, beta: float = 0.0) -> simpy.Event:
        self.check_last_move()
        return self._to_be_yielded(super().visit(beta))

    def wait(self, seconds: float) -> simpy.Event:
        self.check_last_move()
        return self._to_be_yielded(super().wait(seconds))

    def step(self, rule: StepRule = "uniform") -> Steps:
        self.check_last_move()
        return self._to_be_yielded_from(super().step(rule))

    def send(self, receiver: int) -> Steps:
        self.check_last_move()
        return self._to_be_yielded_from(super().send(receiver))

    def signal(self, receiver: int, kind: str, size: int) -> Steps:
        self.check_last_move()
        return self._to_be_yielded_from(super().signal(receiver, kind, size))

    def check_last_move(self) -> None:
        event = self._event
        if event and (event.processed or self._last_waited_for() is not self._waited_for_before):
            self._unmade_move = self._event = None
        if self._unmade_move:
            raise RunError(self._unmade_move)

    def pack(self) -> None:
        roots = contents(self.model.provenance).roots
        if any(root.origin is None and root is not DISCARDED for _, root in roots):
            raise RunError(f"A token sent a model made from a bare array. {DERIVE_INSTEAD}.")
        super().pack()

    def _to_be_yielded(self, event: simpy.Event) -> simpy.Event:
        self._unmade_move = f"{_plugin_line()}: write `yield` before this move, or no time passes."
        self._event, self._waited_for_before = event, self._last_waited_for()
        return event

    def _to_be_yielded_from(self, steps: Steps) -> Steps:
        def made() -> Steps:
            if self._is_in_transit:  # a second process is moving it
                raise RunError(COPIED)
            self._unmade_move = None
            yield from steps

        self._unmade_move = (
            f"{_plugin_line()}: write `yield from` before this move, or it sends nothing."
        )
        return made()

    def _last_waited_for(self) -> simpy.Event | None:
        process = self._world.env.active_process
        return process.target if process else None


def _plugin_line() -> str:
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("simulator."):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}, line {frame.f_lineno}"
