from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, final

from fastsampler._base.specs import Indices
from fastsampler._core import Cursor
from fastsampler._sources.blocks import Schema

class StreamCursor(Cursor):
    def __new__(
        cls,
        schema: Schema,
        open: Callable[[int], Iterable[Any]],
        on_end: Callable[[int], None] | None = None,
        inner: Cursor | None = None,
    ) -> Self: ...

@final
class RowCursor(StreamCursor): ...

@final
class ChunkCursor(StreamCursor): ...

@final
class IndexedChunk:
    indices: Indices
    chunk: Any
    def __new__(cls, indices: Indices, chunk: Any) -> Self: ...

def read_chunks(cursor: Cursor, epoch: int, max_rows: int) -> Iterator[IndexedChunk]: ...
