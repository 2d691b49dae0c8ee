"""Lists of row indices, for a torch DataLoader over the user's own dataset."""

from collections.abc import Iterator, Mapping
from typing import Any

from fastsampler._base.specs import INDEX_SPEC
from fastsampler._base.trees import Tree
from fastsampler._engine.base_sampler import BaseSampler
from fastsampler._engine.loop import Loop
from fastsampler._engine.pipeline import Pipeline
from fastsampler._engine.ranks import ALONE
from fastsampler._sources.readers import RowListReader
from fastsampler._sources.source import PlanSource


class BatchSampler(BaseSampler):
    """What `Sampler.as_batch_sampler` gives. It shares that sampler's position.

    A DataLoader with workers asks for batches ahead of training, so save through torchdata's
    StatefulDataLoader, or at the end of an epoch.
    """

    def __iter__(self) -> Iterator[list[int]]:
        return _Loop(self._runner.loop())


class _Loop:
    """A loop with a state of its own, which StatefulDataLoader restores after the sampler's.

    If the saved loop had ended, that loader still reads ahead from the restored one before it
    starts another. So a restored loop must stay in the saved epoch, or an epoch is skipped.
    """

    def __init__(self, loop: Loop) -> None:
        self._loop = loop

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
    if pipeline.table is None:
        obstacle = "a Stream, whose rows have no index"
    elif any(order.kind == "mix" for order in pipeline.order.walk()):
        obstacle = "a mix"
    elif pipeline.batcher.remainder == "pad":
        obstacle = 'remainder="pad" and its mask'
    elif pipeline.transforms:
        obstacle = f"the stages {', '.join(each.kind for each in pipeline.transforms)}"
    else:
        table = pipeline.table._replace(sources=Tree.of(PlanSource(RowListReader, INDEX_SPEC)))
        # Alone by default, and without the guard of a Sampler, since accelerate shards it.
        return pipeline._replace(table=table, ranks=pipeline.ranks or ALONE, prefetch=None)
    raise ValueError(f"as_batch_sampler gives only indices, which cannot carry {obstacle}")
