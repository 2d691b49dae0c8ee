from typing import Any, final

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
    share_slice: slice
    real_rows: int
    def places(self) -> list[int]: ...
