cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from fastsampler._base.kernels cimport fs_array, fs_batch, fs_task_kernel


cdef struct Task:  # one field of one batch, to be written without Python
    fs_task_kernel kernel
    char* out
    Py_ssize_t out_row_bytes
    const fs_array* array
    const void* parameters

cdef struct PendingTask:
    Task task
    fs_batch batch  # the rows that are still to be written

cdef struct Job:  # the tasks of one batch, in the order in which they must run
    PendingTask* tasks
    int task_count, status
    int64_t nanoseconds, done
    int64_t culprit[2]  # see fs_batch


cdef class PlannedRows:
    cdef cnp.ndarray indices, rows
    cdef Py_ssize_t count
    cdef uint64_t largest
    cdef int consecutive


cdef class Plan:
    cdef fs_batch share  # this rank's rows of the batch
    cdef PlannedRows planned
    cdef public object streamed  # a Stream's rows, which are already arrays
    cdef readonly list members  # for a zip, the plan of each
    cdef readonly Plan whole  # of the global batch, where a stage needs more than the share
    cdef bint deferring  # whether tasks are put in `job` for a worker, or run at once
    cdef Job job
    cdef object inputs  # what the tasks read, if nothing else keeps it alive
    cdef dict located  # where its rows lie in caches and parts, for all fields to share
    cdef object measured  # the sequences whose `longest` row in this plan is known
    cdef int64_t longest
    cdef readonly int64_t step, rank
    cdef readonly bint last
    cdef public object batch

    cdef void cut(self, PlannedRows planned, Py_ssize_t at, Py_ssize_t count) noexcept
    cdef Plan part(self, int64_t offset, Py_ssize_t count)
    cpdef Plan in_whole_pairs(self)
    cdef int take_over(self, Plan other) except -1
    cdef int submit(self, const Task* task, const fs_batch* batch) except -1


cdef PlannedRows planned_rows(cnp.ndarray indices, cnp.ndarray rows, Py_ssize_t count)
cdef Plan new_plan()
cdef Plan plan_for(PlannedRows planned)
cdef int run_slice(PendingTask* pending) noexcept nogil
cdef int run_interruptibly(PendingTask* pending) except -1
cdef int raise_for(int status, const int64_t* culprit) except -1
