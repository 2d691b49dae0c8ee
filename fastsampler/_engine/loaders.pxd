from libc.stdint cimport int64_t, uint64_t

from fastsampler._batching.planners cimport Planner
from fastsampler._sources.plans cimport Plan
from fastsampler._sources.readers cimport Reader


cdef class Loader:
    cdef readonly Planner planner
    cdef Reader reader
    cdef readonly tuple early, late  # transforms that may run ahead, and those that may not
    cdef int born  # the count of forks; a child must not touch its parent's threads

    cpdef Plan make(self, Plan plan)
    cdef Plan fetch(self, uint64_t epoch, int64_t step)
    cdef int pause(self) except -1


cdef extern from "Python.h":
    # At exit, the modules that Python code needs may be gone already, and its threads have stopped.
    bint is_finalizing "Py_IsFinalizing" ()
