"""What a Sampler and its index-only form share: loops, and the position."""

import copy
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from fastsampler import _checks, _core, _state
from fastsampler._pipeline import Pipeline


class Position(NamedTuple):
    """The place of a batch: `step` counts batches from the top of `epoch`."""

    epoch: int
    step: int


class Delivery:
    """A pipeline and a position in it."""

    def __init__(self, pipeline: Pipeline, tracker: _core.Tracker | None = None) -> None:
        self._pipeline, self._tracker = pipeline, tracker or _core.Tracker()
        self._feed = _core.Feed(pipeline, self._tracker)

    def __repr__(self) -> str:
        return self._pipeline.text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._pipeline, self._tracker)

    def __copy__(self) -> Self:
        return type(self)(self._pipeline, copy.copy(self._tracker))

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        """The steps of a whole epoch, wherever the position is."""
        return self._pipeline.known_steps()

    def __iter__(self) -> Iterator[Any]:
        """One epoch. The loop takes its place at its first `next`.

        It starts at the position if that was just set, and otherwise at the top of the next
        epoch. Loops on an endless sampler all draw from the position.
        """
        return self._feed.loop()

    @property
    def position(self) -> Position:
        """The place of the batch that `next_batch` would give."""
        epoch, step, ended = self._tracker.snapshot()
        return Position(epoch + 1, 0) if ended else Position(epoch, step)

    def set_epoch(self, epoch: int, step: int | None = None) -> None:
        """Make the next loop start at `step` of `epoch`.

        With no `step` that is the top, unless a state saved in this epoch was just loaded.
        """
        epoch = _checks.integer("epoch", epoch, 0)
        if step is not None:
            step = _state.checked_step("step", step, self._pipeline.steps)
        self._tracker.set(epoch, step, self._pipeline.steps)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out: plain JSON values, equal on all ranks."""
        return _state.save(self._identity, *self._tracker.snapshot())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved position. World size, threads and stages may have changed.

        A state of another pipeline is refused, and leaves the sampler as it was.
        """
        pipeline = self._pipeline
        self._tracker.load(*_state.load(state, self._identity, pipeline.steps, pipeline.endless))

    @property
    def sampler(self) -> Self:
        """This object: frameworks look here for `set_epoch`."""
        return self

    @property
    def batch_size(self) -> int | None:
        """The global batch size; None under "even", whose batches may all be smaller."""
        return None if self._pipeline.remainder == "even" else self._pipeline.size

    @property
    def drop_last(self) -> bool:
        """Whether the remainder is "drop"."""
        return self._pipeline.remainder == "drop"

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        return _state.identity(self._pipeline)
