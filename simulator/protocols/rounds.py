"""When a round is over."""

import math

import simpy


class Round:
    """Ends when all its tasks are complete, or at its deadline.

    Nobody can tell a lost task from a slow one, so a loss means waiting for the deadline.
    """

    def __init__(self, env: simpy.Environment, number: int, tasks: int, deadline: float) -> None:
        self.number, self.tasks = number, tasks
        self.completed = self.lost = 0
        self.is_open = True
        self.ended = env.event()
        self.expires = env.now + deadline
        if deadline < math.inf:
            env.timeout(deadline).callbacks.append(lambda _: self._close())
        self._close_if_done()

    @property
    def late(self) -> int:
        """Tasks that were still under way when the round ended."""
        return self.tasks - self.completed - self.lost

    def report(self, completed: bool) -> None:
        if self.is_open:
            self.completed += completed
            self.lost += not completed
            self._close_if_done()

    def _close_if_done(self) -> None:
        if not self.late and not (self.lost and self.expires < math.inf):
            self._close()

    def _close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.ended.succeed()
