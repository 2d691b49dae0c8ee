from typing import Any, Self, final

from fastsampler._core import Cursor
from fastsampler._sources.blocks import Schema

@final
class LaneCursor(Cursor):
    def __new__(cls, schema: Schema, order: Any, key: int, turns_between_deals: int) -> Self: ...

@final
class ByLaneCursor(Cursor):
    def __new__(cls, schema: Schema, inner: Cursor, size: int, larger: int) -> Self: ...
