from collections.abc import Callable
from typing import Self, final

from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._sources.readers import Reader

@final
class PartwiseReader(Reader):
    def __new__(cls, starts: Indices, reader_of: Callable[[int], Reader]) -> Self: ...

@final
class UnlikeArraysReader(Reader):
    def __new__(cls, starts: Indices, readers: list[Reader], spec: FieldSpec) -> Self: ...
