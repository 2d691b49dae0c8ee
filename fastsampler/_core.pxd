from libc.stdint cimport int64_t, uint64_t

from fastsampler._base.memory cimport Scratch
from fastsampler._sources.blocks cimport Block, Schema

cdef enum:
    UNKNOWN = -1  # a length or a number of steps


cdef class Cursor:
    cdef Schema schema
    cdef int64_t length  # UNKNOWN if endless, too
    cdef int64_t place
    cdef uint64_t epoch

    cdef int begin(self, uint64_t epoch) except -1
    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1
    cdef int seek(self, int64_t place) except -1
    cdef Py_ssize_t read(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1
    cdef Py_ssize_t top_up(self, Block out, Py_ssize_t held, Py_ssize_t wanted) except -1


cdef class DirectCursor(Cursor):
    pass


cdef class Lookahead(Cursor):
    cdef Cursor inner
    cdef Block held
    cdef Py_ssize_t head, tail
    cdef bint exhausted
    cdef Scratch scratch

    cdef Py_ssize_t hold(self, Py_ssize_t wanted) except -1
    cdef int skip(self, int64_t count) except -1


cdef Py_ssize_t rows_in(Schema schema, Py_ssize_t size) except -1
