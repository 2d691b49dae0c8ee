from typing import Any, final

from fastsampler._base.specs import Indices

@final
class Plan:
    step: int
    rank: int
    last: bool
    batch: Any
    streamed: Any
    epoch: int
    members: list[Plan]
    whole: Plan | None
    real_rows: int
    def in_whole_pairs(self) -> Plan: ...
    def slice_of(self, wider: Plan) -> slice: ...
    @property
    def row_count(self) -> int: ...
    def rows(self) -> Indices: ...
    def places(self) -> list[int]: ...
