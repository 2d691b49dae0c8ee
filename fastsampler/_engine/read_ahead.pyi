from collections.abc import Sequence
from typing import final

from fastsampler._batching.planners import Planner
from fastsampler._engine.thread_pool import ThreadPool
from fastsampler._sources.cached import MemberCache

@final
class ReadAheadPlanner(Planner):
    def __init__(
        self, inner: Planner, caches: Sequence[MemberCache], pool: ThreadPool, batch_size: int
    ) -> None: ...
