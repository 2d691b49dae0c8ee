from collections.abc import Iterator
from typing import Any, Self, final

from fastsampler._base.conversion import FrameColumns
from fastsampler._base.trees import Tree

@final
class Schema:
    columns: FrameColumns
    index_bits: int
    lane_bits: int
    lanes_together: int
    ragged: tuple[Any, ...]
    def __new__(
        cls, index_bits: int = 62, columns: FrameColumns | None = None, ragged: tuple[Any, ...] = ()
    ) -> Self: ...
    def declare_ragged(self, fields: tuple[Any, ...]) -> None: ...
    def ragged_in(self, tree: Tree[Any]) -> set[int]: ...

def stack_rows(rows: Iterator[Any], count: int, schema: Schema, exact: bool = False) -> Any: ...
