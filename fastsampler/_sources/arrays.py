"""Sources whose rows lie in memory: NumPy arrays, ranges, and the arrays of other libraries."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastsampler._base.conversion import in_native_order, native_order
from fastsampler._base.specs import INDEX_SPEC, Array, FieldSpec
from fastsampler._sources import ownership
from fastsampler._sources.readers import ArrayReader, PythonReader, RangeReader, Reader, TreeReader
from fastsampler._sources.source import Source


class RangeSource(Source):
    """The values of some ranges, end to end, never materialised."""

    spec, native = INDEX_SPEC, True

    def __init__(self, *ranges: range) -> None:
        self.ranges, self.length = ranges, sum(map(len, ranges))

    def open(self) -> Reader:
        return RangeReader(self.ranges)

    def joined(self, parts: Sequence[Self]) -> Source:
        return RangeSource(*[values for part in parts for values in part.ranges])


class ArraySource(Source):
    """NumPy arrays end to end, which agree in dtype and in the shape and strides of a row."""

    def __init__(self, *arrays: Array) -> None:
        # Views of our own, whose shape and dtype no one else can change.
        self.arrays = tuple([array.view(np.ndarray) for array in arrays])
        self.pins, self.length = list(map(ownership.pin, arrays)), sum(map(len, arrays))
        self.dtype, self.native = arrays[0].dtype, arrays[0].dtype.isnative
        self.spec = FieldSpec(native_order(self.dtype), arrays[0].shape[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(map(ownership.portable, self.arrays))

    def open(self) -> Reader:
        reader: Reader
        if self.dtype.hasobject:  # NumPy counts their references, which takes little time
            reader = PythonReader(lambda rows: np.ascontiguousarray(self.arrays[0][rows]))
        else:
            reader = ArrayReader(self.arrays, FieldSpec(self.dtype, self.spec.shape))
        return reader if self.native else TreeReader(reader, in_native_order)

    def joined(self, parts: Sequence[Self]) -> Source | None:
        arrays = [array for part in parts for array in part.arrays if len(array)]
        layouts = {(array.dtype, array.strides[1:]) for array in arrays}
        return ArraySource(*arrays) if len(layouts) == 1 and not self.dtype.hasobject else None

    def windows(self, length: int, step: int) -> Source | None:
        array = self.arrays[0]
        if array.dtype.hasobject:
            return None
        if len(self.arrays) == 1 and step > 0:
            shape = (len(array) - (length - 1) * step, length, *array.shape[1:])
            strides = (array.strides[0], array.strides[0] * step, *array.strides[1:])
            # as_strided keeps only dtypes that the array interface can spell.
            cells = as_strided(array.view(f"V{array.itemsize}"), shape, strides)
            return ArraySource(cells.view(array.dtype))
        if step == 1 and self.native and all(each.flags.c_contiguous for each in self.arrays):
            return SpanningWindowSource(self, length)
        return None


class SpanningWindowSource(Source):
    """Windows of consecutive rows, over contiguous arrays that stand end to end."""

    native = True

    def __init__(self, inner: ArraySource, window: int) -> None:
        self.inner, self.window, self.length = inner, window, inner.length - window + 1
        self.spec = FieldSpec(inner.spec.dtype, (window, *inner.spec.shape))

    def open(self) -> Reader:
        return ArrayReader(self.inner.arrays, self.spec, self.window)


class ForeignSource(Source):
    """What NumPy cannot hold, and so indexes itself: a CUDA tensor, say, or a masked array."""

    def __init__(self, data: Any) -> None:
        self.data, self.length = data, int(data.shape[0])
        self.spec = FieldSpec(None, tuple(data.shape[1:]))

    def open(self) -> Reader:
        return PythonReader(self.data.__getitem__)

    def describe(self) -> str:
        if self.spec.dtype is not None:
            return super().describe()
        return f"{type(self.data).__name__}{[self.length, *self.spec.shape]}"


class SparseSource(ForeignSource):
    def windows(self, length: int, step: int) -> Source:
        raise TypeError("windows need rows that can gain an axis, got a sparse matrix")
