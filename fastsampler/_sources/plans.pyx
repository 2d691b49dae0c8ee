"""A plan says which rows one batch holds, and collects the native tasks that will write it."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Realloc

from fastsampler._base.backend cimport LONG_BYTES, kernels, release_gil_for, restore_gil
from fastsampler._base.kernels cimport (
    FS_BAD_LABEL, FS_BAD_OFFSETS, FS_BAD_SIZE, FS_LOST_VALUE, FS_NO_MEMORY, FS_OK, FS_OUT_OF_RANGE
)
from fastsampler._base.memory cimport int64_data

from fastsampler._base.trees import take_rows

cnp.import_array()

cdef enum:
    SLICE_BYTES = 1 << 25  # the most that is written between two looks for Ctrl-C


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class PlannedRows:
    """The rows of some consecutive batches, surveyed once for all of them."""


cdef PlannedRows planned_rows(cnp.ndarray indices, cnp.ndarray rows, Py_ssize_t count):
    cdef PlannedRows planned = PlannedRows.__new__(PlannedRows)
    planned.indices, planned.rows, planned.count = indices, rows, count
    cdef int64_t* values = int64_data(rows)
    released = release_gil_for(count * 8)
    planned.largest = kernels.survey(values, count, &planned.consecutive)
    restore_gil(released)
    return planned


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Plan:
    @property
    def epoch(self):
        """Like `step`, as `batch` counts it: before any `repeat` or `steps_per_epoch`."""
        return self.share.epoch

    def slice_of(self, Plan wider not None):
        """Where its rows stand among those of a plan that has them all."""
        start = self.share.offset - wider.share.offset
        return slice(start, start + self.share.count)

    @property
    def real_rows(self):
        """How many rows the global batch has, less any padding."""
        return self.share.real

    @property
    def row_count(self):
        """How many rows this rank's share has."""
        return self.share.count

    def rows(self):
        """A copy of the numbers of its rows."""
        cdef Py_ssize_t at = self.share.rows - int64_data(self.planned.rows)
        return self.planned.rows[at:at + self.share.count].copy()

    def places(self):
        """Where each row stands in its epoch. A row of padding has the place of its original."""
        first, offset, real = self.share.first_place, self.share.offset, self.share.real
        return [first + (offset + i) % real for i in range(self.share.count)]

    def __dealloc__(self):
        if self.job.tasks:
            PyMem_Free(self.job.tasks)

    cdef void cut(self, PlannedRows planned, Py_ssize_t at, Py_ssize_t count) noexcept:
        self.planned, self.share.consecutive = planned, planned.consecutive
        self.share.rows = int64_data(planned.rows) + at
        self.share.indices = int64_data(planned.indices) + at
        self.share.count, self.share.known = count, planned.count - at
        self.share.culprit = self.job.culprit

    cdef Plan part(self, int64_t offset, Py_ssize_t count):
        """Some rows of this plan, which is that of a global batch."""
        cdef Plan plan = new_plan()
        plan.share, plan.whole, plan.step, plan.last = self.share, self, self.step, self.last
        plan.cut(self.planned, self.share.rows - int64_data(self.planned.rows) + offset, count)
        plan.share.offset, plan.share.known = offset, count  # the rows after are another rank's
        if self.streamed is not None:
            plan.streamed = take_rows(self.streamed, plan.slice_of(self))
        return plan

    cpdef Plan in_whole_pairs(self):
        """This share, with the neighbours that its first and last rows are paired with."""
        cdef int64_t start = self.share.offset, stop = start + self.share.count
        if self.whole is None or not (start % 2 or stop % 2):
            return self
        start, stop = start - start % 2, min(stop + stop % 2, self.whole.share.count)
        return self.whole.part(start, stop - start)

    cdef int take_over(self, Plan other) except -1:
        """Make the tasks that another plan has deferred our own."""
        other.deferring, self.inputs = False, (self.inputs, other)
        for number in range(other.job.task_count):
            self.submit(&other.job.tasks[number].task, &other.job.tasks[number].batch)
        return 0

    cdef int submit(self, const Task* task, const fs_batch* batch) except -1:
        cdef PendingTask pending
        if self.deferring:
            grown = PyMem_Realloc(self.job.tasks, (self.job.task_count + 1) * sizeof(PendingTask))
            if not grown:
                raise MemoryError()
            self.job.tasks = <PendingTask*>grown
            self.job.tasks[self.job.task_count] = PendingTask(task[0], batch[0])
            self.job.tasks[self.job.task_count].batch.culprit = self.job.culprit
            self.job.task_count += 1
            return 0
        if <double>batch.count * row_cost(task) < LONG_BYTES:
            status = task.kernel(task.out, task.array, batch, task.parameters)
            return raise_for(status, batch.culprit)
        pending = PendingTask(task[0], batch[0])
        return raise_for(run_interruptibly(&pending), batch.culprit)


cdef Plan new_plan():
    return Plan.__new__(Plan)  # quickest in the module that has the free list


cdef Plan plan_for(PlannedRows planned):
    cdef Plan plan = new_plan()
    plan.cut(planned, 0, planned.count)
    return plan


cdef inline Py_ssize_t row_cost(const Task* task) noexcept nogil:
    return max(task.out_row_bytes, task.array.row_bytes, 1)


cdef int run_slice(PendingTask* pending) noexcept nogil:
    """Write the next rows of a task, and leave in it those that remain."""
    cdef Task* task = &pending.task
    cdef fs_batch* batch = &pending.batch
    cdef Py_ssize_t left = batch.count, count = min(left, SLICE_BYTES // row_cost(task) or 1)
    batch.count = count
    cdef int status = task.kernel(task.out, task.array, batch, task.parameters)
    task.out += count * task.out_row_bytes
    batch.rows += count
    batch.indices += count
    batch.offset += count
    if batch.offsets:
        batch.offsets += count
    batch.known -= count
    batch.count = left - count
    return status


cdef int run_interruptibly(PendingTask* pending) except -1:
    cdef int status = FS_OK
    while pending.batch.count and not status:
        PyErr_CheckSignals()
        released = release_gil_for(min(pending.batch.count, LONG_BYTES) * row_cost(&pending.task))
        status = run_slice(pending)
        restore_gil(released)
    return status


cdef int raise_for(int status, const int64_t* culprit) except -1:
    if status == FS_OUT_OF_RANGE:
        raise ValueError(
            "changes of colour, policies and an integer dtype need float images in 0..1, "
            "got a value outside that. Pass uint8 images, or divide by 255."
        )
    if status == FS_NO_MEMORY:
        raise MemoryError("there is no room for a batch, or for augment's working image")
    if status == FS_BAD_OFFSETS:
        raise ValueError(
            "offsets must stay as they were when the Dataset was made, got some that have changed. "
            "Make a new Dataset of the new rows."
        )
    if status == FS_BAD_SIZE:
        raise ValueError(
            "each image must have pixels, be as large as any crop, reflection or blur needs, and "
            "stay within the limits on sizes, such as sides of 2**14 for a rotation; got one of "
            f"{culprit[0]} x {culprit[1]}. Put a Resize first."
        )
    if status == FS_BAD_LABEL:
        raise ValueError(f"the labels of mixup must be in 0..classes-1, got {culprit[0]}")
    if status == FS_LOST_VALUE:
        raise ValueError(
            "dtype must hold every value of the sequences, got one that it would wrap, cut or "
            "overflow. Use a wider dtype, or leave it out."
        )
    return 0
