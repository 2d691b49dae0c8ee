from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, final

from numpy.typing import ArrayLike

from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.plans import Plan

class Reader:
    def take(self, rows: ArrayLike) -> Any: ...

@final
class PythonReader(Reader):
    def __new__(cls, function: Callable[[Indices], object]) -> Self: ...

@final
class TreeReader(Reader):
    def __new__(cls, readers: object, finish: Callable[[Any], object] | None = None) -> Self: ...

@final
class DecodingReader(Reader):
    def __new__(cls, inner: Reader, decode: Callable[[Any, Indices], object]) -> Self: ...

@final
class RangeReader(Reader):
    def __init__(self, ranges: Iterable[range]) -> None: ...

class ArrayReader(Reader):
    def __init__(
        self,
        arrays: Sequence[Array],
        spec: FieldSpec,
        window: int = 0,
        checks: list[Callable[[], None]] | None = None,
    ) -> None: ...

@final
class TensorReader(ArrayReader):
    def __init__(
        self,
        arrays: Sequence[Array],
        spec: FieldSpec,
        window: int,
        checks: list[Callable[[], None]],
        held: Iterable[HeldArray],
    ) -> None: ...

@final
class RowListReader(Reader): ...

@final
class ValidReader(Reader): ...

@final
class StreamReader(Reader): ...

@final
class ZipReader(Reader):
    def __new__(cls, structure: object, readers: list[Reader]) -> Self: ...

@final
class WiderReader(Reader):
    def __new__(cls, inner: Reader, widen: Callable[[Plan], Plan]) -> Self: ...

@final
class RenewedReader(Reader):
    def __new__(
        cls,
        owners: Sequence[object],
        arrays_of: Callable[[Any], Iterable[Array]],
        open: Callable[[], Reader],
    ) -> Self: ...
