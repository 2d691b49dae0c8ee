"""The planner of batches by length. `by_length.py` explains its slots and classes."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport FS_CIPHER_ROUNDS, fs_cipher, fs_fold, fs_set_cipher
from fastsampler._base.memory cimport int64_data, last_not_above
from fastsampler._batching.planners cimport Planner
from fastsampler._core cimport Cursor
from fastsampler._sources.blocks cimport Block
from fastsampler._sources.plans cimport Plan, PlannedRows, plan_for, planned_rows
from fastsampler._sources.readers cimport Reader

cnp.import_array()


@cython.final
cdef class LengthPlanner(Planner):
    """Plans global batches. `batches` gives their order, and `key` deals the rows unless None."""

    cdef Cursor batches
    cdef Block chosen
    cdef cnp.ndarray slots, batch_starts, class_starts
    cdef Reader selection
    cdef uint64_t key
    cdef bint deals, reshuffles, begun

    def __cinit__(self, Cursor batches not None, slots, cuts, Reader selection, key, reshuffles):
        self.batches, self.chosen, self.selection = batches, Block(batches.schema), selection
        self.slots, self.batch_starts, self.class_starts = slots, cuts.batches, cuts.classes
        self.key, self.deals, self.reshuffles = key or 0, key is not None, reshuffles
        self.chosen.reserve(1, 0)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        if step >= self.batches.length:
            return None
        if not self.begun or epoch != self.batches.epoch:
            self.batches.begin(epoch)
            self.begun = True
        self.batches.seek(step)
        self.batches.read(self.chosen, 0, 1)
        cdef int64_t* bounds = int64_data(self.batch_starts) + self.chosen.indices[0]
        cdef Py_ssize_t count = bounds[1] - bounds[0]
        cdef cnp.ndarray indices = self.batches.schema.index_pool.allocate(count)
        self.deal(int64_data(indices), bounds[0], count, epoch if self.reshuffles else 0)

        cdef PlannedRows planned = planned_rows(indices, indices, count)
        if self.selection is not None:
            planned = planned_rows(indices, self.selection.read(plan_for(planned)), count)
        cdef Plan plan = plan_for(planned)
        plan.step, plan.last = step, step + 1 == self.batches.length
        plan.share.epoch, plan.share.first_place, plan.share.real = epoch, bounds[0], count
        plan.share.index_bits = self.batches.schema.index_bits
        return plan

    cdef void deal(self, int64_t* out, int64_t first, Py_ssize_t count, uint64_t epoch) noexcept:
        """The rows that this epoch deals to `count` slots of one class, from `first` on."""
        cdef int64_t* starts = int64_data(self.class_starts)
        starts += last_not_above(starts, self.class_starts.shape[0], first)
        cdef fs_cipher cipher
        if self.deals:
            key = fs_fold(fs_fold(self.key, epoch), starts[0])
            fs_set_cipher(&cipher, starts[1] - starts[0], key, FS_CIPHER_ROUNDS)
            kernels.encipher(out, count, &cipher, first - starts[0])
        else:
            kernels.count_up(out, count, first - starts[0])
        cdef int64_t* slots = int64_data(self.slots) + starts[0]
        for i in range(count):
            out[i] = slots[out[i]]
