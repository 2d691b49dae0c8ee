from collections.abc import Iterator
from typing import Any, Self, final

from fastsampler._base.conversion import FrameColumns

@final
class Schema:
    columns: FrameColumns
    def __new__(cls, index_bits: int = 62, columns: FrameColumns | None = None) -> Self: ...

def stack_rows(rows: Iterator[Any], count: int, schema: Schema, exact: bool = False) -> Any: ...
