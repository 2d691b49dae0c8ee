"""Reading a field whose parts each have a reader of their own."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil
from fastsampler._base.kernels cimport fs_array, fs_batch
from fastsampler._base.memory cimport Pool, Scratch, int64_data, last_not_above
from fastsampler._sources.plans cimport Plan, plan_for, planned_rows
from fastsampler._sources.readers cimport ArrayReader, Reader

import numpy as np

from fastsampler._sources.part_places import by_part, way_back
from fastsampler._sources.pieces import end_to_end, reordered

cnp.import_array()


@cython.final
cdef class PartwiseReader(Reader):
    """`reader_of(part)` reads the part that begins at `starts[part]`, in the type of the whole."""

    cdef object starts, reader_of
    cdef bytes key

    def __cinit__(self, starts, reader_of):
        self.starts, self.reader_of, self.key = starts, reader_of, starts.tobytes()

    cdef object read(self, Plan plan):
        # The fields of a part share its plan, and so find their rows in a cache only once.
        if plan.located is None:
            plan.located = {}
        if self.key not in plan.located:
            plan.located[self.key] = self.split(plan.rows())
        plans, back = plan.located[self.key]
        pieces = [(<Reader?>self.reader_of(part)).read(<Plan>own) for part, own in plans]
        if back is not None and are_plain_and_alike(pieces):  # the commonest, without Python
            return np.concatenate(pieces).take(back, 0)
        return reordered(end_to_end(pieces), back)

    cdef tuple split(self, rows):
        groups = by_part(self.starts, rows)
        plans = [(part, plan_for(planned_rows(own, own, len(own)))) for part, _, own in groups]
        return plans, way_back([places for _, places, _ in groups])


@cython.final
cdef class UnlikeArraysReader(Reader):
    """For arrays in memory of one type but of different strides, as frames of different lengths
    have. `readers` has an ArrayReader for each, and `starts` its first row and then the end."""

    cdef list readers
    cdef cnp.ndarray starts
    cdef Pool pool

    def __cinit__(self, starts, list readers, spec):
        self.starts, self.pool = np.array(starts, np.int64), Pool(spec)
        self.readers = [<ArrayReader?>reader for reader in readers]

    cdef object read(self, Plan plan):
        cdef fs_batch own = plan.share
        cdef Py_ssize_t i, part, done = 0, count = own.count, parts = len(self.readers)
        cdef int64_t* starts = int64_data(self.starts)
        if count and plan.planned.largest >= <uint64_t>starts[parts]:
            raise IndexError(
                f"rows must be in 0..{starts[parts] - 1}, got {<int64_t>plan.planned.largest}"
            )
        cdef Scratch scratch = Scratch()
        cdef int64_t* rows = scratch.room(2 * count + 1 + parts)  # at first, each row's part
        cdef int64_t* places = rows + count
        cdef int64_t* counts = places + count + 1
        for i in range(count):
            rows[i] = last_not_above(starts, parts, plan.share.rows[i])
        kernels.group_choices(places, counts, rows, count, parts)

        cdef cnp.ndarray grouped = self.pool.allocate(count), out = self.pool.allocate(count)
        cdef Py_ssize_t size = self.pool.row_bytes
        cdef const fs_array* layout
        own.rows, own.consecutive = rows, False
        for part in range(parts):
            if not counts[part]:
                continue
            own.count = own.known = counts[part]
            for i in range(own.count):
                rows[i] = plan.share.rows[places[done + i]] - starts[part]
            layout, piece = &(<ArrayReader>self.readers[part]).layout, grouped.data + done * size
            released = release_gil_for(own.count * size)
            kernels.gather(piece, layout, &own, NULL)
            kernels.exchange(out.data, places + done, piece, size, own.count, size)
            restore_gil(released)
            done += own.count
        return out


cdef bint are_plain_and_alike(list pieces) except -1:
    for piece in pieces:
        if not cnp.PyArray_CheckExact(piece):
            return False
        if piece.dtype != pieces[0].dtype or piece.shape[1:] != pieces[0].shape[1:]:
            return False
    return True
