from libc.stdint cimport int64_t, uint64_t

from fastsampler._sources.plans cimport Plan


cdef class Planner:
    cpdef Plan plan(self, uint64_t epoch, int64_t step)
