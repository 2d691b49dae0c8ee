"""Which part of a source each row of a batch lies in, and the way back to the batch's order."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastsampler._base.memory cimport int64_data, last_not_above

cnp.import_array()


cdef inline cnp.ndarray as_indices(values):
    return cnp.PyArray_FROMANY(values, cnp.NPY_INT64, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)


cdef inline cnp.ndarray new_indices(cnp.npy_intp count):
    return cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, 0)


def by_part(starts, rows):
    """Each part that holds some of `rows`: its number, where those stand among them all, and
    which of its own rows they are."""
    cdef cnp.ndarray bounds = as_indices(starts), wanted = as_indices(rows)
    cdef Py_ssize_t i, first = 0, count = wanted.shape[0]
    if not count:
        return [(0, wanted, wanted)]
    # One number that holds both the part and the place sorts quicker than a stable argsort.
    cdef cnp.ndarray places = new_indices(count), own = new_indices(count)
    cdef int64_t* keys = int64_data(places)
    cdef int bits = (<object>count).bit_length()
    for i in range(count):
        keys[i] = last_not_above(int64_data(bounds), bounds.shape[0], int64_data(wanted)[i])
        keys[i] = keys[i] << bits | i
    cnp.PyArray_Sort(places, 0, cnp.NPY_QUICKSORT)
    groups = []
    for i in range(count):
        part = keys[i] >> bits
        if i + 1 == count or keys[i + 1] >> bits != part:
            groups.append((part, places[first:i + 1], own[first:i + 1]))
            first = i + 1
        keys[i] -= part << bits
        int64_data(own)[i] = int64_data(wanted)[keys[i]] - int64_data(bounds)[part]
    return groups


def way_back(places):
    """Where each row of a batch stands among its pieces, end to end; None if they are in order."""
    cdef cnp.ndarray targets
    cdef Py_ssize_t i, done = 0, count = sum([len(each) for each in places])
    cdef cnp.ndarray back = new_indices(count)
    cdef bint in_order = True
    for each in places:
        targets = as_indices(each)
        for i in range(targets.shape[0]):
            place = int64_data(targets)[i]
            if not 0 <= place < count:
                raise IndexError(f"places must be in 0..{count - 1}, got {place}")
            int64_data(back)[place], in_order = done, in_order and place == done
            done += 1
    return None if in_order else back
