from typing import Self, final

from fastsampler._batching.batcher import Batcher, Epochs, Extent, Ranks
from fastsampler._core import Cursor
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader

class Planner:
    def plan(self, epoch: int, step: int) -> Plan | None: ...

class FixedSizePlanner(Planner):
    def __new__(
        cls,
        cursor: Cursor,
        selection: Reader | None,
        batcher: Batcher,
        extent: Extent,
        ranks: Ranks,
    ) -> Self: ...

@final
class IndexedPlanner(FixedSizePlanner): ...

@final
class SequentialPlanner(FixedSizePlanner): ...

@final
class SharePlanner(Planner):
    def __new__(cls, inner: Planner, ranks: Ranks, pads: bool, size: int | None) -> Self: ...

@final
class EpochPlanner(Planner):
    def __new__(cls, inner: Planner, inner_extent: Extent, epochs: Epochs) -> Self: ...

@final
class ZipPlanner(Planner):
    def __new__(cls, planners: list[Planner]) -> Self: ...

def no_batch_left(rows: int, size: int) -> ValueError: ...
