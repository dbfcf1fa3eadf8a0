"""Arithmetic on models that is recorded as events happen, and computed when a model is read.

Events hop between hundreds of tokens, but the tape plays one token's steps together, while its
matrix is in the processor's cache. A version that nobody holds by then is never built: the next
step takes over its memory.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from simulator.common.arrays import Floats
from simulator.learning.holders import other_holders
from simulator.learning.storage import Storage

Values: TypeAlias = "Storage | Operation"
"""Those of a model. Either kind gives its memory by `settled()`."""
Change: TypeAlias = Callable[[Storage, Any], None]

_NO_STEP = Storage.number


class Trainer(Protocol):
    """Computes the trainings that a tape has recorded."""

    def train_in_turn(self, storage: Storage, clients: list[int]) -> None:
        """The clients train one model, one after the other."""

    def train_apart(self, start: Floats, clients: list[int], total: Floats) -> None:
        """Each client trains the same matrix, and their updates are added to `total`."""

    def count_next_rows(self, client: int) -> int | None:
        """How many rows its next training will change, if that is known without training."""


class Operation:
    """The values of `source` after one change to them. With no `change`, that is a training."""

    __slots__ = ("after", "argument", "change", "number", "result", "source", "tape")

    tape: Tape
    number: int
    source: Values
    """Deleted once it has been played."""
    change: Change | None
    argument: Any
    """What `change` is called with, or the client who trains."""
    after: int
    """Another step that it waits for. By number, since a reference would count as a holder."""
    result: Storage | None

    def settled(self) -> Storage:
        if self.result is None:
            self.tape.play(self)
        assert self.result is not None
        return self.result

    def __reduce__(self) -> tuple[Any, ...]:
        """A deep copy or a pickle gets the values, and not the learner behind the tape."""
        return Storage.shared, (self.settled(),)


class Tape:
    """A step waits for the steps that made its inputs, and a training for its client's last one.

    So in whatever order they are played, the numbers are those of computing each at once.
    """

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self._waiting: dict[int, Operation] = {}
        self._last_training: dict[int, int] = {}
        self._recorded = 0

    def record(self, source: Values, change: Change | None, argument: Any) -> Operation:
        """`change(storage, argument)` works in place. The argument may be `Values` too.

        Without a change, the step is a training, and the argument its client.
        """
        step = Operation()
        step.number = self._recorded = number = self._recorded + 1
        step.tape, step.source, step.change, step.argument = self, source, change, argument
        if change is None:
            step.after = self._last_training.get(argument, _NO_STEP)
            self._last_training[argument] = number
        else:
            step.after = argument.number if isinstance(argument, Operation) else _NO_STEP
        step.result, self._waiting[number] = None, step
        return step

    def play(self, last: Operation) -> None:
        """Compute that step, and all that it needs."""
        self._waiting.pop(last.number, None)
        steps = self._take_in_order(last)
        while steps:
            self._play_chain(steps)

    def play_all(self) -> None:
        """Bring every client's private state up to date."""
        while self._waiting:  # the latest first, which is the end of a whole walk
            self.play(self._waiting.popitem()[1])

    def is_next_training_of(self, step: Operation, start: Storage) -> bool:
        """Whether `step` trains the matrix of `start`, and waits for nothing."""
        waiting = self._waiting
        is_waiting_training = step.change is None and step.result is None
        if not is_waiting_training or step.after in waiting or step.source.number in waiting:
            return False
        source = step.source.settled()
        return source.base is start.base and not (source.overlay or start.overlay)

    def add_updates(self, steps: list[Operation], start: Storage, total: Floats) -> None:
        """Add such trainings' updates to `total`. They get no result, so nobody may read them."""
        clients = [self._waiting.pop(step.number).argument for step in steps]
        self.trainer.train_apart(start.base, clients, total)

    def _take_in_order(self, last: Operation) -> deque[Operation]:
        """Depth first, and a step's source last, so that the steps of a walk end up together."""
        waiting, path = self._waiting, [last]
        ordered: deque[Operation] = deque()
        while path:
            step = path.pop()
            while step.after in waiting or step.source.number in waiting:
                path.append(step)
                step = waiting.pop(step.after if step.after in waiting else step.source.number)
            ordered.append(step)
        return ordered

    def _play_chain(self, steps: deque[Operation]) -> None:
        """Play the first step, and in the same memory each next one that alone holds the last."""
        storage, clients = steps[0].source.settled().shared(), []
        while True:
            step = steps.popleft()
            del step.source  # if nothing else held it, its memory may now be written to
            if step.change is None:
                clients.append(step.argument)
            else:
                if clients:
                    self.trainer.train_in_turn(storage, clients)
                    clients = []
                step.change(storage, step.argument)
            if not steps or steps[0].source is not step:
                break
            if other_holders(steps[0], "source") > 1:  # the one is `step`
                break
        if clients:
            self.trainer.train_in_turn(storage, clients)
        step.result, step.argument = storage, None
