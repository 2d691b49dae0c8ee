from typing import Any, Self, final

from fastsampler._base.specs import Indices
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader

@final
class Chunk:
    columns: list[Any]
    joined: list[int]
    first: int
    last_used: int
    def __new__(cls, first: int, columns: list[Any], joined: list[int]) -> Self: ...

class HeldChunks:
    bounds: Indices
    held: dict[int, Chunk]
    clock: int
    capacity: int
    column_count: int
    def __init__(self, bounds: Indices, capacity: int, column_count: int) -> None: ...
    def check_process(self) -> None: ...
    def missing_for(self, plan: Plan, first_row: int) -> list[int]: ...
    def gather(self, rows: Indices) -> list[Any]: ...

@final
class CachedReader(Reader):
    def __new__(cls, cache: HeldChunks, column: int) -> Self: ...
