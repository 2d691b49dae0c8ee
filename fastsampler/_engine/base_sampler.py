"""What a Sampler and its index-only form share: loops, and the position."""

import copy
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from fastsampler._base import checks
from fastsampler._engine import state as saved_state
from fastsampler._engine.compile import CompiledPipeline
from fastsampler._engine.loop import PositionTracker, Runner
from fastsampler._engine.pipeline import Pipeline


class Position(NamedTuple):
    """The place of a batch: `step` counts batches from the top of `epoch`."""

    epoch: int
    step: int


class BaseSampler:
    """A pipeline and a position in it. `text` is the calls that made the pipeline."""

    def __init__(
        self, pipeline: Pipeline, text: str, tracker: PositionTracker | None = None
    ) -> None:
        self._pipeline, self._text, self._tracker = pipeline, text, tracker or PositionTracker()
        self._compiled = self._compile()
        self._runner = Runner(self._compiled, self._tracker)

    def _compile(self) -> CompiledPipeline:
        return CompiledPipeline(self._pipeline, self._text)

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._pipeline, self._text, self._tracker)

    def __copy__(self) -> Self:
        return type(self)(self._pipeline, self._text, copy.copy(self._tracker))

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        """The steps of a whole epoch, wherever the position is."""
        return self._compiled.known_steps()

    def __iter__(self) -> Iterator[Any]:
        """One epoch. The loop takes its place at its first `next`.

        It starts at the position if that was just set, and otherwise at the top of the next
        epoch. Loops on an endless sampler all draw from the position.
        """
        return self._runner.loop()

    @property
    def position(self) -> Position:
        """The place of the batch that `next_batch` would give."""
        epoch, step, ended = self._tracker.snapshot()
        return Position(epoch + 1, 0) if ended else Position(epoch, step)

    def set_epoch(self, epoch: int, step: int | None = None) -> None:
        """Make the next loop start at `step` of `epoch`.

        With no `step` that is the top, unless a step of this epoch was just loaded or set.
        """
        epoch = checks.integer("epoch", epoch, 0)
        if step is not None:
            step = saved_state.checked_step("step", step, self._compiled.steps)
        self._tracker.set(epoch, step, self._compiled.steps)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out: plain JSON values, equal on all ranks."""
        return saved_state.save(self._identity, *self._tracker.snapshot())

    def load_state_dict(self, state: Mapping[str, Any], *, rebatch: bool = False) -> None:
        """Go on from a saved position. World size, threads and stages may have changed.

        A state of another pipeline is refused, and leaves the sampler as it was. With `rebatch`
        the batch size may differ too, if the state's row is the start of a step at the new size.
        """
        rebatch = checks.flag("rebatch", rebatch)
        self._tracker.load(*saved_state.load(state, self._pipeline, self._identity, rebatch))

    @property
    def sampler(self) -> Self:
        """This object: frameworks look here for `set_epoch`."""
        return self

    @property
    def batch_size(self) -> int | None:
        """The global batch size; None for a zip, by length and under "even", which have none."""
        return self._pipeline.batcher.fixed_size

    @property
    def drop_last(self) -> bool:
        """Whether the remainder is "drop"."""
        return self._pipeline.batcher.remainder == "drop"

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        return saved_state.identity(self._pipeline)
