"""The source of SciPy's sparse matrices. CSR keeps its rows as two ragged arrays."""

import copy
import functools
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastsampler._base.casting import in_native_order
from fastsampler._base.libraries import is_instance
from fastsampler._base.specs import Array, Indices
from fastsampler._sources.arrays import ForeignSource
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.ragged_readers import RaggedReader
from fastsampler._sources.readers import Reader, RenewedReader, TreeReader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import Source

_arrays_of = operator.attrgetter("data", "indices", "indptr")


def sparse_source(matrix: Any) -> Source:
    rows = matrix.tocsr()
    plain = is_instance(rows, "scipy.sparse.csr_matrix", "scipy.sparse.csr_array")
    if plain and type(rows).__module__.startswith("scipy.") and rows.ndim == 2:
        return CsrSource([rows])
    return SparseSource(rows)


class SparseSource(ForeignSource):
    """What must index itself: a subclass of the user's, or an array of one axis."""

    def windows(self, length: int, step: int) -> Source:
        raise TypeError("windows need rows that can gain an axis, got a sparse matrix")


class CsrSource(SparseSource):
    """CSR matrices of one type and width, end to end."""

    native = True

    def __init__(self, matrices: Sequence[Any]) -> None:
        super().__init__(matrices[0])
        self.matrices, self.length = matrices, sum(matrix.shape[0] for matrix in matrices)
        self.join_key = self.batch_type

    @property
    def row_bytes(self) -> int:
        total = sum(matrix.data.nbytes + matrix.indices.nbytes for matrix in self.matrices)
        return int(total) // max(self.length, 1)

    def joined(self, parts: Sequence[Self]) -> Source:
        return CsrSource([matrix for part in parts for matrix in part.matrices])

    def open(self) -> Reader:
        # Changes to a matrix show, as those to an array do, and many give it new arrays.
        return RenewedReader(self.matrices, _arrays_of, self._reader)

    def _reader(self) -> Reader:
        kind, dtype = type(self.data), np.result_type(*[each.dtype for each in self.matrices])
        index_dtype = np.result_type(*[each.indices.dtype for each in self.matrices])

        @functools.lru_cache(8)
        def blank(rows: int) -> Any:
            return kind((rows, *self.spec.shape), dtype=dtype)

        def matrix(parts: tuple[Array, tuple[Array, Array]]) -> Any:
            # The constructor would read the arrays, which a thread may yet have to write.
            data, (indices, indptr) = parts
            batch = copy.copy(blank(len(indptr) - 1))
            batch.data, batch.indices, batch.indptr = data, indices, indptr
            return batch

        data = RaggedReader(self._sequences("data"), dtype, lambda values, _: values)
        indices = RaggedReader(self._sequences("indices"), index_dtype, _with_indptr)
        return TreeReader((data, indices), matrix)

    def _sequences(self, name: str) -> list[SequenceArray]:
        def held(array: Array) -> HeldArray:
            return HeldArray(np.ascontiguousarray(in_native_order(array)))

        return [SequenceArray(held(getattr(m, name)), held(m.indptr)) for m in self.matrices]


def _with_indptr(indices: Array, offsets: Indices) -> tuple[Array, Array]:
    if len(indices) >= 2**31 and indices.itemsize < 8:
        raise ValueError(
            f"a batch must have under 2**31 values where indices are int32, got {len(indices)}. "
            "Use a smaller batch size."
        )
    return indices, offsets.astype(indices.dtype)
