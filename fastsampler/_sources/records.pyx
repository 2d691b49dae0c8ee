"""Columns of single numbers, kept row by row.

A row that is picked from twenty columns misses the processor's cache twenty times, and a record
only once or twice.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil
from fastsampler._base.memory cimport Scratch

import numpy as np

cnp.import_array()

cdef enum:
    MIN_COLUMNS = 4


def worth_joining(dtypes):
    """Of the numbers of some columns and their dtypes, the numbers in the order of a record."""
    narrow = [at for at, dtype in dtypes.items() if dtype.kind in "biufcmM" and dtype.itemsize <= 8]
    return sorted(narrow, key=lambda at: -dtypes[at].itemsize) if len(narrow) >= MIN_COLUMNS else []


def joined(list columns not None, cnp.ndarray records not None):
    """Fill bytes of (rows, record), from columns in the order of `worth_joining`."""
    columns = [np.ascontiguousarray(column) for column in columns]
    shape = len(columns[0]), sum([column.itemsize for column in columns])
    if (<object>records).shape != shape or any([each.shape != shape[:1] for each in columns]):
        raise ValueError(f"records of shape {shape} need room and columns of that length")
    regroup(records, columns, True)
    return records


def views(records, dtypes):
    """Each column of some records, where it lies."""
    starts = np.cumsum([0, *[dtype.itemsize for dtype in dtypes]]).tolist()
    spans = zip(starts, starts[1:], dtypes)
    return [records[:, start:stop].view(dtype)[:, 0] for start, stop, dtype in spans]


cdef int regroup(cnp.ndarray records, list columns, bint to_records) except -1:
    cdef Scratch memory = Scratch()
    cdef Py_ssize_t at, width = len(columns)
    cdef int64_t* sizes = memory.room(2 * width)
    cdef char** starts = <char**>(sizes + width)
    for at in range(width):
        column = <cnp.ndarray>columns[at]
        sizes[at], starts[at] = column.itemsize, column.data
    cdef char* data = records.data
    cdef Py_ssize_t count = records.shape[0]
    released = release_gil_for(cnp.PyArray_NBYTES(records))
    kernels.regroup(data, starts, sizes, width, count, to_records)
    restore_gil(released)
    return 0
