cimport numpy as cnp


cdef class RaggedField:
    cdef str name
    cdef cnp.dtype dtype  # None until a row has shown it
    cdef int rank

    cdef cnp.ndarray copy_of(self, row, bint exact)
    cdef cnp.ndarray copies_of(self, rows, bint exact)
    cdef cnp.ndarray filled(self, cnp.ndarray like, Py_ssize_t length, const char* data)
    cdef object joined(self, cnp.ndarray rows)
