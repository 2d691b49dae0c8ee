"""One epoch of a sampler, to be read without moving its position."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self

from fastsampler._base import checks
from fastsampler._engine.compile import CompiledPipeline
from fastsampler._engine.loop import PositionTracker, Runner


class Epoch(Sequence[Any]):
    """The batches of one epoch, as `Sampler.epoch` gives them.

    Every loop over it gives the same batches. If the sampler has a `len`, it can be indexed too.

    >>> import fastsampler as fs
    >>> fs.Dataset.range(5).batch(2).epoch(0)[-1]
    array([4])
    """

    def __init__(self, compiled: CompiledPipeline, number: int, last: Self | None = None) -> None:
        self._compiled, self.number, self._steps = compiled, number, compiled.steps or 0
        # Batches taken by step may come in any order, which working ahead would only slow.
        self._peeks: Runner = (
            Runner(compiled, PositionTracker(), peeks=True) if last is None else last._peeks
        )
        # One epoch may go on where another stopped, which spares a mix or a Stream its replay.
        self._loops: Runner = Runner(compiled, PositionTracker()) if last is None else last._loops

    def other(self, number: int) -> Epoch:
        return Epoch(self._compiled, number, self)

    def __repr__(self) -> str:
        return f"{self._compiled.text}.epoch({self.number})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Epoch, (self._compiled, self.number)

    def __bool__(self) -> bool:
        return self._compiled.steps != 0

    def __iter__(self) -> Iterator[Any]:
        tracker = PositionTracker()
        tracker.set(self.number, 0, None)
        if self._compiled.endless:
            return Runner(self._compiled, tracker).loop()
        return self._loops.loop(tracker)

    def __len__(self) -> int:
        return self._compiled.known_steps()

    def __getitem__(self, step: Any) -> Any:
        if type(step) is int and 0 <= step < self._steps:
            return self._peeks.batch_at(self.number, step)
        steps = self._compiled.known_steps()
        if isinstance(step, slice):
            return [self[each] for each in range(steps)[step]]
        if not hasattr(step, "__index__"):
            raise TypeError(checks.refusal("step", "an integer or a slice", step))
        if not -steps <= operator.index(step) < steps:
            raise IndexError(checks.refusal("step", f"in {-steps}..{steps - 1}", step))
        return self._peeks.batch_at(self.number, operator.index(step) % steps)
