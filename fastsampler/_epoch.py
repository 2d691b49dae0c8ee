"""One epoch of a sampler, to be read without moving its position."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

from fastsampler import _checks, _core
from fastsampler._pipeline import Pipeline


class Epoch(Sequence[Any]):
    """Each loop gives the same batches. Where there is a `len`, they can be taken by step too."""

    def __init__(self, pipeline: Pipeline, number: int, peeks: _core.Feed | None = None) -> None:
        self._pipeline, self._number, self._peeks = pipeline, number, peeks or peek_feed(pipeline)

    def __repr__(self) -> str:
        return f"{self._pipeline.text}.epoch({self._number})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Epoch, (self._pipeline, self._number)

    def __bool__(self) -> bool:
        return self._pipeline.steps != 0

    def __iter__(self) -> Iterator[Any]:
        tracker = _core.Tracker()
        tracker.set(self._number, 0, None)
        return _core.Feed(self._pipeline, tracker).loop()

    def __len__(self) -> int:
        return self._pipeline.known_steps()

    def __getitem__(self, step: Any) -> Any:
        steps = self._pipeline.known_steps()
        if isinstance(step, slice):
            return [self[each] for each in range(steps)[step]]
        if not -steps <= operator.index(step) < steps:
            raise IndexError(_checks.refusal("step", f"in {-steps}..{steps - 1}", step))
        return self._peeks.batch_at(self._number, operator.index(step) % steps)


def peek_feed(pipeline: Pipeline) -> _core.Feed:
    """For batches taken in any order, which working ahead would only slow."""
    return _core.Feed(pipeline._replace(prefetch=None), _core.Tracker())
