from collections.abc import Mapping, Sequence
from typing import Self, final

from fastsampler._base.specs import Array
from fastsampler._core import Cursor
from fastsampler._sources.blocks import Schema

@final
class AliasTable:
    def __new__(cls, weights: Array) -> Self: ...

@final
class DrawCursor(Cursor):
    def __new__(cls, schema: Schema, key: int, table: AliasTable, length: int) -> Self: ...

@final
class RaceCursor(Cursor):
    def __new__(cls, schema: Schema, key: int, weights: Array, length: int) -> Self: ...

@final
class MixCursor(Cursor):
    def __new__(
        cls,
        cursors: list[Cursor],
        endless: list[bool],
        offsets: Sequence[int],
        schedule: Mapping[int, Array],
        key: int,
        stop_at_first: bool,
        length: int | None,
    ) -> Self: ...
