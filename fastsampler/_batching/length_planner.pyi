from typing import Self, final

from fastsampler._base.specs import Indices
from fastsampler._batching.by_length import Cuts
from fastsampler._batching.planners import Planner
from fastsampler._core import Cursor
from fastsampler._sources.readers import Reader

@final
class LengthPlanner(Planner):
    def __new__(
        cls,
        batches: Cursor,
        slots: Indices,
        cuts: Cuts,
        selection: Reader | None,
        key: int | None,
        reshuffles: bool,
    ) -> Self: ...
