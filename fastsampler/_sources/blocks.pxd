cimport numpy as cnp
from libc.stdint cimport int64_t

from fastsampler._base.memory cimport Pool


cdef class Schema:
    cdef readonly int index_bits
    cdef public int lane_bits, lanes_together
    cdef Pool index_pool
    cdef object structure
    cdef list names  # the path and name of each field
    cdef readonly dict columns  # their names, for each field that has come from a frame
    cdef list pools  # of the fields; None until there are any
    cdef public tuple ragged  # the fields whose rows may differ in shape, as users name them
    cdef list ragged_fields  # for each field a RaggedField, or None


cdef class Block:
    cdef Schema schema
    cdef Py_ssize_t capacity
    cdef cnp.ndarray index_array
    cdef int64_t* indices
    cdef list fields

    cdef int reserve(self, Py_ssize_t capacity, Py_ssize_t kept) except -1
    cdef int swap(
        self, Py_ssize_t at, const int64_t* slots, Block other, Py_ssize_t start, int step,
        Py_ssize_t count,
    ) except -1
    cdef object arrays(self, Py_ssize_t count)
    cdef int write_row(self, Py_ssize_t at, row, bint exact) except -1
    cdef int write_rows(self, Py_ssize_t at, chunk, Py_ssize_t start, Py_ssize_t count) except -1


cdef list checked_chunk(Schema schema, chunk, bint exact)
