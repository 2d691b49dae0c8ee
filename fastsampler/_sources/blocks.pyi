from collections.abc import Iterator
from typing import Any, Self, final

@final
class Schema:
    def __new__(cls, index_bits: int = 62) -> Self: ...

def stack_rows(rows: Iterator[Any], count: int, schema: Schema) -> Any: ...
