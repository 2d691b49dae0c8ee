"""The source of a Ragged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base.casting import in_native_order
from fastsampler._base.ragged import Ragged, check_offsets, spec_of
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._sources.arrays import ArraySource
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.ragged_readers import RaggedReader, SequenceReader
from fastsampler._sources.readers import PythonReader, Reader, TreeReader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import Source


class RaggedSource(Source):
    shapes: ArraySource | None = None  # of the rows, if the values are flat

    def __init__(self, ragged: Ragged) -> None:
        values, offsets = HeldArray(ragged.values), HeldArray(ragged.offsets)
        check_offsets(offsets.array(), len(ragged.values))
        if values.storage is not None:  # torch may move it under the threads that read it
            values = HeldArray(values.array().copy())
        self.array = SequenceArray(values, offsets, sealed=True)
        self.length, self.spec, self.native = len(ragged), spec_of(ragged), self.array.in_place
        self.on_disk = values.file is not None
        if not self.spec.is_sequence:
            self.shapes = ArraySource([HeldArray(ragged.shapes.copy())])

    @property
    def row_bytes(self) -> int:
        return self.array.values.array().nbytes // max(self.length, 1)

    def sequences(self) -> list[SequenceArray] | None:
        return [self.array] if self.native and self.spec.is_sequence else None

    def ragged_arrays(self) -> tuple[list[SequenceArray], Indices] | None:
        if not self.native:
            return None
        shapes = self._whole().shapes if self.shapes is None else self.shapes.held[0].array()
        return [self.array], shapes

    def row_lengths(self, rows: Indices) -> Indices:
        if self.shapes is not None:
            return self.shapes.held[0].array().take(rows, 0)[:, 0]
        return lengths_in([self.array], rows)

    def open(self) -> Reader:
        reader = gathering([self.array], self.spec) if self.native else self._slicing()
        if self.shapes is None:
            return reader
        return TreeReader((reader, self.shapes.open()), with_shapes)

    def _whole(self) -> Ragged:
        assert self.array.offsets is not None
        return Ragged._of(self.array.values.array(), self.array.offsets.array())

    def _slicing(self) -> Reader:
        """For strided or byte-swapped values, and for text and objects."""
        whole, checker = self._whole(), SequenceReader([self.array], np.dtype(bool))

        def read(rows: Indices) -> Ragged:
            checker.lengths(rows)
            batch = whole[rows]
            return Ragged._of(np.ascontiguousarray(in_native_order(batch.values)), batch.offsets)

        return PythonReader(read)


def gathering(arrays: Sequence[SequenceArray], spec: FieldSpec) -> Reader:
    assert spec.dtype is not None
    return RaggedReader(arrays, spec.dtype, Ragged._of)


def lengths_in(arrays: Sequence[SequenceArray], rows: Indices) -> Indices:
    return SequenceReader(arrays, np.dtype(bool)).lengths(rows)


def with_shapes(pair: tuple[Ragged, Any]) -> Ragged:
    flat, shapes = pair
    return Ragged._of(flat.values, flat.offsets, shapes)
