cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from fastsampler._base.kernels cimport FS_MAX_DIMS

cdef enum:
    MAX_SPARES = 16


cdef class Pool:
    cdef object spec
    cdef cnp.dtype dtype
    cdef int dims
    cdef cnp.npy_intp shape[FS_MAX_DIMS]
    cdef Py_ssize_t row_bytes, max_rows, spare_count, spare_bytes
    cdef bint holds_objects, resting
    cdef object __weakref__
    cdef PyObject* spares[MAX_SPARES + 1]  # a list would reallocate as it empties and fills

    cdef cnp.ndarray allocate(self, Py_ssize_t count)
    cdef cnp.ndarray allocate_padded(self, Py_ssize_t count, Py_ssize_t width)


cdef class Scratch:
    cdef int64_t* data
    cdef Py_ssize_t capacity

    cdef int64_t* room(self, Py_ssize_t count) except NULL


cdef int release_large_spares() except -1


cdef inline int64_t* int64_data(cnp.ndarray array) noexcept:
    return <int64_t*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t last_not_above(
    const int64_t* ascending, Py_ssize_t count, int64_t value
) noexcept:
    """Where the last of `count` numbers stands that is at most `value`, as the first must be."""
    cdef Py_ssize_t at = 0
    while count > 1:
        at += count // 2 if ascending[at + count // 2] <= value else 0
        count -= count // 2
    return at
