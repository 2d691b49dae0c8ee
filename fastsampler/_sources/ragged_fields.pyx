"""A ragged field of rows that come one at a time. A block holds each row as an array of its own."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy

from fastsampler._base.kernels cimport FS_MAX_DIMS
from fastsampler._base.memory cimport int64_data

import numpy as np

from fastsampler._base.casting import cast_exactly
from fastsampler._base.conversion import as_stream_field
from fastsampler._base.libraries import as_objects
from fastsampler._base.ragged import Ragged, as_row, check_offsets, joined_rows

cnp.import_array()


cdef inline bint is_plain(cnp.ndarray array) noexcept:
    return cnp.PyArray_ISNUMBER(array) and cnp.PyArray_ISCARRAY_RO(array)


@cython.final
cdef class RaggedField:
    """The first row that holds a value sets the dtype and the rank, which `[]` cannot tell."""

    def __cinit__(self, str name):
        self.name = name

    cdef cnp.ndarray copy_of(self, row, bint exact):
        """Unless it must be `exact`, a row of another dtype will do if none of it is lost."""
        cdef cnp.ndarray array
        if cnp.PyArray_CheckExact(row):
            array = <cnp.ndarray>row
            if array.descr is self.dtype and cnp.PyArray_NDIM(array) == self.rank:
                if is_plain(array):
                    return self.filled(array, array.shape[0], array.data)
                return cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
        array = as_stream_field(as_row(row, self.name))
        if (<object>array).shape == (0,):  # tokens are the likeliest, if no row ever tells
            return np.empty(0, array.dtype if hasattr(row, "dtype") else np.int64)
        with cython.critical_section(self):
            if self.dtype is None and cnp.PyArray_SIZE(array):
                self.rank, self.dtype = array.ndim, array.descr
        if self.dtype is None:
            return array.copy()
        fits = array.dtype == self.dtype or not (exact and array.size)
        cast = cast_exactly(array, self.dtype) if fits and array.ndim == self.rank else None
        if cast is None:
            raise ValueError(
                f"{self.name} must keep the type of its first row, {self.dtype} of rank "
                f"{self.rank}, got {array.dtype} of rank {array.ndim}. Give all rows one rank, "
                "and one dtype that holds their values."
            )
        return cast.copy()

    cdef cnp.ndarray copies_of(self, rows, bint exact):
        """An array of the copy of each row of a Ragged."""
        cdef cnp.ndarray values = rows.values
        fits = self.dtype is not None and values.descr == self.dtype and values.ndim == self.rank
        if not (fits and rows._shapes is None and is_plain(values)):
            return as_objects([self.copy_of(row, exact) for row in rows])
        cdef cnp.ndarray offsets = rows.offsets.astype(np.int64)
        check_offsets(offsets, values.shape[0])
        cdef int64_t* at = int64_data(offsets)
        cdef Py_ssize_t step = cnp.PyArray_NBYTES(values) // max(values.shape[0], 1)
        return as_objects([
            self.filled(values, at[i + 1] - at[i], values.data + at[i] * step)
            for i in range(offsets.shape[0] - 1)
        ])

    cdef cnp.ndarray filled(self, cnp.ndarray like, Py_ssize_t length, const char* data):
        """A new row of `length` values, each shaped as those of `like`."""
        cdef cnp.npy_intp shape[FS_MAX_DIMS]
        memcpy(shape, like.shape, like.ndim * sizeof(cnp.npy_intp))
        shape[0] = length
        cdef cnp.ndarray row = cnp.PyArray_EMPTY(like.ndim, shape, self.dtype.type_num, 0)
        memcpy(row.data, data, cnp.PyArray_NBYTES(row))
        return row

    cdef object joined(self, cnp.ndarray rows):
        """The Ragged of an array of what `copy_of` gave."""
        cdef list listed = rows.tolist()
        if self.dtype is None:
            return joined_rows(listed, self.name)
        cdef cnp.ndarray row, first = listed[0]
        cdef cnp.ndarray offsets = np.zeros(len(listed) + 1, np.int64)
        cdef int64_t* ends = int64_data(offsets) + 1
        cdef size_t rest = (self.rank - 1) * sizeof(cnp.npy_intp)
        cdef bint alike = not self.dtype.hasobject
        for at in range(len(listed)):
            row = <cnp.ndarray>listed[at]
            alike = alike and row.descr is self.dtype and cnp.PyArray_NDIM(row) == self.rank
            alike = alike and not memcmp(row.shape + 1, first.shape + 1, rest)
            ends[at] = ends[at - 1] + row.shape[0]
        if not alike:
            return joined_rows(listed, self.name, self.dtype, self.rank)
        shape = ends[len(listed) - 1], *(<object>first).shape[1:]
        cdef cnp.ndarray values = np.empty(shape, self.dtype)
        cdef char* out = cnp.PyArray_BYTES(values)
        for row in listed:
            memcpy(out, cnp.PyArray_DATA(row), cnp.PyArray_NBYTES(row))
            out += cnp.PyArray_NBYTES(row)
        return Ragged._of(values, offsets)
