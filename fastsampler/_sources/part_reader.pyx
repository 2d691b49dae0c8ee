"""Reading a field whose parts each have a reader of their own."""

cimport cython
cimport numpy as cnp

from fastsampler._sources.plans cimport Plan, plan_for, planned_rows
from fastsampler._sources.readers cimport Reader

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


cdef bint are_plain_and_alike(list pieces) except -1:
    for piece in pieces:
        if not cnp.PyArray_CheckExact(piece):
            return False
        if piece.dtype != pieces[0].dtype or piece.shape[1:] != pieces[0].shape[1:]:
            return False
    return True
