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
    """Where a sampler stands: an `epoch`, and a `step` that counts its batches. Both start at 0.

    >>> import fastsampler as fs
    >>> fs.Dataset.range(10).batch(2).position
    Position(epoch=0, step=0)
    """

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
        """The batches of one epoch. Nothing moves until the first batch is asked for.

        On a new sampler, or after `set_epoch` or `load_state_dict`, a loop starts at the position.
        If the current epoch was already begun, it starts the next epoch. All loops over an endless
        sampler go on from the position.
        """
        return self._runner.loop()

    @property
    def position(self) -> Position:
        """The epoch and step of the next batch. Prefetching never moves it ahead.

        >>> import fastsampler as fs
        >>> sampler = fs.Dataset.range(4).batch(2)
        >>> [tuple(sampler.position) for batch in sampler]
        [(0, 1), (1, 0)]
        """
        epoch, step, ended = self._tracker.snapshot()
        return Position(epoch + 1, 0) if ended else Position(epoch, step)

    def set_epoch(self, epoch: int, step: int | None = None) -> None:
        """Choose where the next loop starts. Plain loops move on to the next epoch without it.

        Parameters
        ----------
        epoch
            The epoch, counted from 0.
        step
            How many of its batches to skip. By default none, but a step of this same epoch that was
            just loaded or set is kept, so that a framework's call does not undo a resume.

        Examples
        --------
        >>> import fastsampler as fs
        >>> sampler = fs.Dataset.range(6).batch(2)
        >>> sampler.set_epoch(3, 1)
        >>> [b.tolist() for b in sampler]
        [[2, 3], [4, 5]]
        """
        epoch = checks.integer("epoch", epoch, 0)
        if step is not None:
            step = saved_state.checked_step("step", step, self._compiled.steps)
        self._tracker.set(epoch, step, self._compiled.steps)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that you were given, for `load_state_dict`.

        It is a small dict of plain JSON values, and is the same on every distributed process.

        >>> import json, fastsampler as fs
        >>> sampler = fs.Dataset.range(6).batch(2)
        >>> _ = sampler.next_batch()
        >>> saved = json.loads(json.dumps(sampler.state_dict()))
        >>> saved["epoch"], saved["step"]
        (0, 1)
        """
        return saved_state.save(self._identity, *self._tracker.snapshot())

    def load_state_dict(self, state: Mapping[str, Any], *, rebatch: bool = False) -> None:
        """Go on from a saved position. Build the whole pipeline first, and call this last.

        The number of processes, the threads and the transforms may have changed. A state that was
        saved with other rows, another order or other batches is refused, and leaves the sampler as
        it was.

        Parameters
        ----------
        state
            What `state_dict` returned.
        rebatch
            If True, the batch size may differ too, as long as the rows used so far are a whole
            number of the new batches.

        Examples
        --------
        >>> import fastsampler as fs
        >>> first, second = fs.Dataset.range(6).batch(2), fs.Dataset.range(6).batch(2)
        >>> _ = first.next_batch()
        >>> second.load_state_dict(first.state_dict())
        >>> [b.tolist() for b in second]
        [[2, 3], [4, 5]]
        """
        rebatch = checks.flag("rebatch", rebatch)
        self._tracker.load(*saved_state.load(state, self._pipeline, self._identity, rebatch))

    @property
    def sampler(self) -> Self:
        """This same object, since frameworks call `loader.sampler.set_epoch(...)`.

        >>> import fastsampler as fs
        >>> loader = fs.Dataset.range(6).batch(2)
        >>> loader.sampler is loader
        True
        """
        return self

    @property
    def batch_size(self) -> int | None:
        """The rows in a batch, over all processes together.

        It is None where there is no one size: for `remainder="even"`, `batch_by_length` and `zip`.

        >>> import fastsampler as fs
        >>> fs.Dataset.range(8).batch(4).distribute(0, 2).batch_size
        4
        """
        return self._pipeline.batcher.fixed_size

    @property
    def drop_last(self) -> bool:
        """Whether a short last batch is left out, under the name that DataLoader has for it.

        >>> import fastsampler as fs
        >>> fs.Dataset.range(5).batch(2, remainder="drop").drop_last
        True
        """
        return self._pipeline.batcher.remainder == "drop"

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        return saved_state.identity(self._pipeline)
