"""Lists of row indices, for a torch DataLoader over the user's own dataset."""

from collections.abc import Iterator, Mapping
from typing import Any

from fastsampler import _core
from fastsampler._delivery import Delivery
from fastsampler._pipeline import Pipeline


class BatchSampler(Delivery):
    """What `Sampler.as_batch_sampler` gives. It shares that sampler's position.

    A DataLoader with workers asks for batches ahead of training, so save through torchdata's
    StatefulDataLoader, or at the end of an epoch.
    """

    def __iter__(self) -> Iterator[list[int]]:
        return _Loop(self._feed.loop(), self._tracker)


class _Loop:
    """A loop with a state of its own, which StatefulDataLoader restores after the sampler's.

    If the saved loop had ended, that loader still reads ahead from the restored one before it
    starts another. So a restored loop must stay in the saved epoch, or an epoch is skipped.
    """

    def __init__(self, loop: _core.Loop, tracker: _core.Tracker) -> None:
        self._loop, self._tracker = loop, tracker

    def __iter__(self) -> Iterator[list[int]]:
        return self

    def __next__(self) -> list[int]:
        return next(self._loop)  # type: ignore[no-any-return]

    def state_dict(self) -> dict[str, Any]:
        return {"started": self._loop.started}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["started"]:
            self._loop.stay_in_epoch()


def index_pipeline(pipeline: Pipeline) -> Pipeline:
    obstacles = {
        "a Stream, whose rows have no index": pipeline.table is None,
        "a mix": any(stage.kind == "mix" for stage in pipeline.order.stages()),
        'remainder="pad" and its mask': pipeline.remainder == "pad",
        f"the stages {', '.join(pipeline.stage_kinds)}": bool(pipeline.stage_kinds),
    }
    for obstacle, present in obstacles.items():
        if present:
            raise ValueError(f"as_batch_sampler gives only indices, which cannot carry {obstacle}")
    source = _core.RowListSource()
    return pipeline.then("as_batch_sampler()", source=source, prefetch=None, sharded_elsewhere=True)
