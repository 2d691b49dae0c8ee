from typing import Protocol, Self, final

from fastsampler._batching.planners import Planner
from fastsampler._engine.batch_queue import BatchQueue
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader
from fastsampler._transforms.transform import Apply

@final
class CostGauge:
    worthwhile: bool
    def __new__(cls, least_nanoseconds: int, worthwhile: bool) -> Self: ...
    def note(self, nanoseconds: int) -> None: ...

class Loader:
    planner: Planner
    early: tuple[Apply, ...]
    late: tuple[Apply, ...]
    def __init__(
        self, planner: Planner, reader: Reader, early: tuple[Apply, ...], late: tuple[Apply, ...]
    ) -> None: ...
    def make(self, plan: Plan) -> Plan: ...

@final
class ThreadPrefetcher(Loader):
    def __init__(self, queue: BatchQueue) -> None: ...

@final
class NativePrefetcher(Loader):
    def __init__(
        self, planner: Planner, reader: Reader, late: tuple[Apply, ...], depth: int, threads: int
    ) -> None: ...

class _Fetcher(Protocol):
    def fetch(self, epoch: int, step: int) -> Plan | None: ...
    def pause(self) -> None: ...

@final
class PythonLoader(Loader):
    def __init__(self, inner: _Fetcher) -> None: ...
