from libc.stdint cimport int64_t

from fastsampler._base.kernels cimport fs_array
from fastsampler._base.memory cimport Pool, Scratch
from fastsampler._sources.plans cimport Plan


cdef class Reader:
    cdef object read(self, Plan plan)


cdef class PartsReader(Reader):
    cdef Pool pool
    cdef int64_t length, next_check
    cdef list checks
    cdef fs_array layout
    cdef Scratch part_memory

    cdef int check_rows(self, Plan plan) except -1


cdef class ArrayReader(PartsReader):
    cdef tuple arrays
