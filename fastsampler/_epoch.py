"""One epoch of a sampler, to be read without moving its position."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

from fastsampler import _checks, _core
from fastsampler._pipeline import Pipeline


class Epoch(Sequence[Any]):
    """Each loop gives the same batches. Where there is a `len`, they can be taken by step too."""

    def __init__(self, pipeline: Pipeline, number: int, sibling: "Epoch | None" = None) -> None:
        self._pipeline, self.number, self._steps = pipeline, number, pipeline.steps or 0
        # Batches taken by step may come in any order, which working ahead would only slow.
        self._peeks: _core.Feed = (
            _core.Feed(pipeline._replace(prefetch=None), _core.Tracker())
            if sibling is None
            else sibling._peeks
        )

    def __repr__(self) -> str:
        return f"{self._pipeline.text}.epoch({self.number})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Epoch, (self._pipeline, self.number)

    def __bool__(self) -> bool:
        return self._pipeline.steps != 0

    def __iter__(self) -> Iterator[Any]:
        tracker = _core.Tracker()
        tracker.set(self.number, 0, None)
        return _core.Feed(self._pipeline, tracker).loop()

    def __len__(self) -> int:
        return self._pipeline.known_steps()

    def __getitem__(self, step: Any) -> Any:
        if type(step) is int and 0 <= step < self._steps:
            return self._peeks.batch_at(self.number, step)
        steps = self._pipeline.known_steps()
        if isinstance(step, slice):
            return [self[each] for each in range(steps)[step]]
        if not hasattr(step, "__index__"):
            raise TypeError(_checks.refusal("step", "an integer or a slice", step))
        if not -steps <= operator.index(step) < steps:
            raise IndexError(_checks.refusal("step", f"in {-steps}..{steps - 1}", step))
        return self._peeks.batch_at(self.number, operator.index(step) % steps)
