cimport numpy as cnp


cdef int regroup(cnp.ndarray records, list columns, bint to_records) except -1
