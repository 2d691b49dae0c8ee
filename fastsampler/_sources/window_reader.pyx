"""Reading windows as the single rows that they are made of."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from fastsampler._base.memory cimport int64_data
from fastsampler._base.tree_walk cimport walk
from fastsampler._sources.plans cimport Plan, plan_for, planned_rows
from fastsampler._sources.readers cimport Reader

import numpy as np

cnp.import_array()


@cython.final
cdef class WindowReader(Reader):
    """Row r is the `length` rows r, r + step, ... of `inner`."""

    cdef Reader inner
    cdef int64_t length, step
    cdef tuple key

    def __cinit__(self, Reader inner not None, int64_t length, int64_t step):
        self.inner, self.length, self.step, self.key = inner, length, step, (length, step)

    cdef object read(self, Plan plan):
        # The fields share one plan of the single rows, and so find them in a cache only once.
        if plan.located is None:
            plan.located = {}
        if self.key not in plan.located:
            plan.located[self.key] = self.single_rows(plan)
        flat = self.inner.read(<Plan>plan.located[self.key])
        return walk(flat, in_windows, (plan.share.count, self.length))

    cdef Plan single_rows(self, Plan plan):
        cdef cnp.ndarray rows = np.empty((plan.share.count, self.length), np.int64).reshape(-1)
        cdef int64_t* out = int64_data(rows)
        for i in range(plan.share.count):
            for k in range(self.length):
                out[i * self.length + k] = plan.share.rows[i] + k * self.step
        return plan_for(planned_rows(rows, rows, rows.shape[0]))


cdef in_windows(field, leading):
    return field.reshape(<tuple>leading + tuple(field.shape[1:]))
