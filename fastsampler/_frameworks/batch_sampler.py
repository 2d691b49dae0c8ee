"""Lists of row indices, for a torch DataLoader over the user's own dataset."""

import copy
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fastsampler._base import callers
from fastsampler._base.specs import INDEX_SPEC
from fastsampler._base.trees import Tree
from fastsampler._engine import ranks, state
from fastsampler._engine.loop import Loop, PositionTracker
from fastsampler._engine.pipeline import Pipeline
from fastsampler._frameworks import accelerate
from fastsampler._frameworks.base import FrameworkSampler
from fastsampler._sources.readers import RowListReader
from fastsampler._sources.source import PlanSource


class BatchSampler(FrameworkSampler):
    """Lists of row indices, for `DataLoader(dataset, batch_sampler=...)`.

    `Sampler.as_batch_sampler` makes one, and the two share a position. Loops, `len`, `set_epoch`
    and states work as on a Sampler. A state allows for the batches that the DataLoader's workers
    have asked for ahead, and torchdata's `StatefulDataLoader` saves it too.

    Prefer `Sampler.to_dataloader`, which also makes the dataset's random transforms reproducible,
    and resumes in every framework.

    >>> import fastsampler as fs
    >>> list(fs.Dataset.range(5).batch(2).as_batch_sampler())
    [[0, 1], [2, 3], [4]]
    """

    _epoch_offset = 0  # from accelerate's count of its loops
    _loop: Callable[[], _Loop | None] = staticmethod(lambda: None)

    def __iter__(self) -> Iterator[list[int]]:
        return _Loop(self._runner.loop(), self)

    def set_epoch(self, epoch: int, step: int | None = None) -> None:
        if not accelerate.is_counting_its_loops():
            self._epoch_offset = 0
        elif (start := self._tracker.epoch_that_was_set()) is not None:
            self._epoch_offset, epoch = start - epoch, start
        else:
            epoch += self._epoch_offset
        super().set_epoch(epoch, step)

    def state_dict(self) -> dict[str, Any]:
        loop = self._loop()
        if loop is None or callers.caller()[0].startswith("torchdata"):  # which keeps count itself
            return super().state_dict()
        epoch, step, ended = self._tracker.snapshot()
        ahead = loop.batches_ahead()
        return state.save(self._identity, epoch, step - ahead, ended and not ahead)


class _Loop:
    """A loop with a state of its own, which StatefulDataLoader restores after the sampler's.

    If the saved loop had ended, that loader still reads ahead from the restored one before it
    starts another. So a restored loop must stay in the saved epoch, or an epoch is skipped.
    """

    _handed_out = 0
    _through_accelerate = False
    _reader: Callable[[], Any] = staticmethod(lambda: None)  # torch's iterator, if it has workers

    def __init__(self, loop: Loop, sampler: BatchSampler) -> None:
        self._loop, self._sampler = loop, sampler

    def __iter__(self) -> Iterator[list[int]]:
        return self

    def __next__(self) -> list[int]:
        rows: list[int] = next(self._loop) if self._handed_out else self._first()
        self._handed_out += 1
        return rows

    def _first(self) -> list[int]:
        sampler = self._sampler
        accelerate.check_sharing(sampler._pipeline, sampler._compiled.ranks()[1])
        rows: list[int] = next(self._loop)
        accelerate.check_trainers_epoch(sampler._tracker.snapshot()[0])
        self._through_accelerate = accelerate.is_reading()
        module, frame = callers.caller()
        if module == "torch.utils.data.dataloader" and hasattr(frame.f_locals["self"], "_workers"):
            self._reader = weakref.ref(frame.f_locals["self"])
        sampler._loop = weakref.ref(self)
        return rows

    def batches_ahead(self) -> int:
        """How many of the lists that it has given out the training loop has yet to see."""
        if self._through_accelerate and not self._sampler._tracker.snapshot()[2]:
            raise RuntimeError(
                "a prepared DataLoader reads ahead, so a state saved inside its loop would lose "
                f"batches. {accelerate.INSTEAD}"
            )
        reader = self._reader()
        moved_since = self._sampler._tracker.epoch_that_was_set() is not None
        if reader is None or moved_since:
            return 0
        return max(0, self._handed_out - int(reader._num_yielded))

    def state_dict(self) -> dict[str, Any]:
        return {"started": self._loop.started}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["started"]:
            self._loop.stay_in_epoch()


def batch_sampler(pipeline: Pipeline, text: str, tracker: PositionTracker) -> BatchSampler:
    class Rebuildable(BatchSampler):
        """Lightning makes a batch sampler anew, with torch's arguments, to predict or to shard."""

        def __init__(
            self, sampler: object = None, batch_size: object = None, drop_last: bool = True
        ) -> None:
            shards = isinstance(
                sampler, getattr(sys.modules.get("torch.utils.data"), "DistributedSampler", ())
            )
            if shards and pipeline.ranks is None:
                raise ValueError(f"Lightning cannot share out {text}. Add distribute() to it.")
            if pipeline.batcher.remainder == "drop" and not drop_last:
                raise ValueError('predictions need every row, got remainder="drop". Use "keep".')
            # Alone by default, and without the guard of a Sampler, since accelerate shards it.
            super().__init__(pipeline._replace(ranks=pipeline.ranks or ranks.ALONE), text, tracker)

        def __reduce__(self) -> tuple[Any, ...]:
            return batch_sampler, (pipeline, text, tracker)

        def __copy__(self) -> Any:
            return batch_sampler(pipeline, text, copy.copy(tracker))

    return Rebuildable()


def index_pipeline(pipeline: Pipeline, call: str, carries_mask: bool) -> Pipeline:
    """The pipeline that gives lists of its rows' numbers."""
    if pipeline.members is not None:
        obstacle = "a zip"
    elif pipeline.table is None:
        obstacle = "a Stream, whose rows have no index"
    elif any(order.kind == "mix" for order in pipeline.order.walk()):
        obstacle = "a mix"
    elif pipeline.table.is_packed():
        obstacle = "packed rows"
    elif pipeline.batcher.remainder == "pad" and not carries_mask:
        obstacle = 'remainder="pad" and its mask'
    elif pipeline.transforms:
        obstacle = f"the stages {', '.join(each.kind for each in pipeline.transforms)}"
    else:
        table = pipeline.table._replace(sources=Tree.of(PlanSource(RowListReader, INDEX_SPEC)))
        return pipeline._replace(table=table, prefetch=None)
    raise ValueError(f"{call} gives only indices, which cannot carry {obstacle}")
