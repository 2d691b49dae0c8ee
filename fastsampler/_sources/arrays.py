"""Sources whose rows lie in memory: NumPy arrays, ranges, and the arrays of other libraries."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastsampler._base.casting import in_native_order, native_order
from fastsampler._base.specs import INDEX_SPEC, FieldSpec
from fastsampler._sources import readers
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import Source


class RangeSource(Source):
    """The values of some ranges, end to end, never materialised."""

    spec, native, join_key = INDEX_SPEC, True, "ranges"

    def __init__(self, *ranges: range) -> None:
        self.ranges, self.length = ranges, sum(map(len, ranges))

    def open(self) -> Reader:
        return readers.RangeReader(self.ranges)

    def joined(self, parts: Sequence[Self]) -> Source:
        return RangeSource(*[values for part in parts for values in part.ranges])


class ArraySource(Source):
    """NumPy arrays end to end, which agree in dtype and in the shape and strides of a row.

    With `window` they are contiguous, and each row is so many consecutive rows of theirs.
    """

    def __init__(self, held: Sequence[HeldArray], window: int = 0, listed: bool = False) -> None:
        self.listed = listed
        self.held, self.window, self.length = held, window, -max(window - 1, 0)
        stays_readable = True
        for each in held:
            array = each.array()
            self.length += len(array)
            stays_readable &= each.storage is None and array.flags.aligned
        dtype, shape = array.dtype, array.shape[1:]
        self.spec = FieldSpec(native_order(dtype), (window, *shape) if window else shape)
        self.native = dtype.isnative
        if not window and not dtype.hasobject:
            self.join_key = dtype, array.strides[1:]
            self.in_place = self.native and stays_readable
            self.on_disk = held[0].file is not None

    def __reduce__(self) -> tuple[Any, ...]:
        labels = {"added": self.added, "categories": self.categories}
        return ArraySource, (self.held, self.window, self.listed), labels

    def open(self) -> Reader:
        arrays, checks, in_tensors = [], [], False
        for each in self.held:
            arrays.append(each.array())
            in_tensors |= each.storage is not None
            if each.file is not None:
                checks.append(each.file.check)
        spec = self.spec if self.native else self.spec._replace(dtype=arrays[0].dtype)
        reader: Reader
        if arrays[0].dtype.hasobject:  # NumPy counts their references, which takes little time
            reader = readers.PythonReader(lambda rows: np.ascontiguousarray(arrays[0][rows]))
        elif in_tensors:
            reader = readers.TensorReader(arrays, spec, self.window, checks, self.held)
        else:
            reader = readers.ArrayReader(arrays, spec, self.window, checks)
        return reader if self.native else readers.TreeReader(reader, in_native_order)

    def joined(self, parts: Sequence[Self]) -> Source:
        return ArraySource([each for part in parts for each in part.held])

    def sequences(self) -> list[SequenceArray] | None:
        if not (self.in_place and self.spec.shape):
            return None
        arrays = [SequenceArray(each, offsets=None) for each in self.held]
        return arrays if all(array.in_place for array in arrays) else None

    def windows(self, length: int, step: int) -> Source | None:
        arrays = [each.array() for each in self.held]
        if self.join_key is not None and len(arrays) == 1 and step > 0:
            (array,) = arrays
            shape = (len(array) - (length - 1) * step, length, *array.shape[1:])
            strides = (array.strides[0], array.strides[0] * step, *array.strides[1:])
            # as_strided keeps only dtypes that the array interface can spell.
            cells = as_strided(array.view(f"V{array.itemsize}"), shape, strides)
            return ArraySource([HeldArray(cells.view(array.dtype))])
        if self.join_key is not None and step == 1 and all(a.flags.c_contiguous for a in arrays):
            return ArraySource(self.held, length)
        return None


class ForeignSource(Source):
    """What NumPy cannot hold, and so indexes itself: a CUDA tensor, say, or a masked array."""

    def __init__(self, data: Any) -> None:
        self.data, self.length = data, int(data.shape[0])
        self.spec = FieldSpec(None, tuple(data.shape[1:]))
        self.batch_type = f"{type(data).__name__} of {getattr(data, 'dtype', 'any type')}"

    def open(self) -> Reader:
        return readers.PythonReader(self.data.__getitem__)

    def describe(self) -> str:
        if self.spec.dtype is not None:
            return super().describe()
        return f"{type(self.data).__name__}{[self.length, *self.spec.shape]}"
