from libc.stdint cimport int64_t

from fastsampler._base.kernels cimport fs_kernels


cdef extern from "Python.h" nogil:
    void* PyEval_SaveThread()
    void PyEval_RestoreThread(void*)

cdef enum:
    LONG_BYTES = 1 << 16  # below this, giving up the GIL costs more than the work

cdef const fs_kernels* kernels
cdef int forks  # how many lie between this process and the one that imported the package


cdef inline void* release_gil_for(int64_t work_bytes) noexcept:
    return PyEval_SaveThread() if work_bytes >= LONG_BYTES else NULL


cdef inline void restore_gil(void* released) noexcept:
    if released:
        PyEval_RestoreThread(released)
