from typing import Self, final

from fastsampler._base.specs import Indices
from fastsampler._sources.blocks import Schema

class Cursor:
    def passes_done(self) -> list[int]: ...
    def indices(self, epoch: int) -> Indices: ...

@final
class InOrderCursor(Cursor):
    def __new__(cls, schema: Schema, length: int) -> Self: ...

@final
class RepeatCursor(Cursor):
    def __new__(cls, inner: Cursor, count: int | None) -> Self: ...

@final
class PermutationCursor(Cursor):
    def __new__(
        cls, inner: Cursor, key: int, reshuffle: bool, passes: int, rounds: int = ...
    ) -> Self: ...

@final
class DealCursor(Cursor):
    def __new__(cls, inner: Cursor, deals: int) -> Self: ...

@final
class BufferCursor(Cursor):
    def __new__(
        cls, inner: Cursor, key: int, reshuffle: bool, size: int, endless: bool, streamed: bool
    ) -> Self: ...

def random_words(key: int, counters: list[int]) -> list[int]: ...
