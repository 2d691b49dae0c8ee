# A plan: which rows one batch holds, and the native tasks that will write it.

cdef enum:
    SLICE_BYTES = 1 << 25  # the most that is written between two looks for Ctrl-C


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Window:
    """The rows of some consecutive batches."""

    cdef cnp.ndarray tickets, rows
    cdef Py_ssize_t count
    cdef uint64_t largest
    cdef int consecutive


cdef Window window_of(cnp.ndarray tickets, cnp.ndarray rows, Py_ssize_t count):
    cdef Window window = Window.__new__(Window)
    window.tickets, window.rows, window.count = tickets, rows, count
    cdef int64_t* values = int64_data(rows)
    cdef PyThreadState* released = release_gil_for(count * 8)
    window.largest = kernels.survey(values, count, &window.consecutive)
    restore_gil(released)
    return window


cdef struct Task:
    char* out
    Py_ssize_t out_row_bytes
    const fs_array* array
    const fs_program* program  # NULL for a plain gather


cdef struct Job:
    fs_batch batch
    Task* tasks
    int task_count, status
    int64_t nanoseconds, done


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Plan:
    cdef Job job
    cdef Window window
    cdef object streamed  # a Stream's rows, which are already arrays
    cdef bint deferring  # whether tasks are noted for a worker, or run at once
    cdef readonly int64_t step, rank
    cdef readonly bint last
    cdef public object batch

    @property
    def epoch(self):
        """Like `step`, as `batch` counts it: before any `repeat` or `steps_per_epoch`."""
        return self.job.batch.epoch

    def __dealloc__(self):
        if self.job.tasks:
            PyMem_Free(self.job.tasks)

    cdef void cut(self, Window window, Py_ssize_t at, Py_ssize_t count) noexcept:
        self.window = window
        self.job.batch.rows = int64_data(window.rows) + at
        self.job.batch.tickets = int64_data(window.tickets) + at
        self.job.batch.count, self.job.batch.known = count, window.count - at
        self.job.batch.consecutive = window.consecutive

    cdef cnp.ndarray row_array(self):
        cdef Py_ssize_t at = self.job.batch.rows - int64_data(self.window.rows)
        return self.window.rows[at:at + self.job.batch.count].copy()

    cdef int check_rows(self, int64_t length) except -1:
        if self.job.batch.count and self.window.largest >= <uint64_t>length:
            raise IndexError(
                f"rows must be in 0..{length - 1}, got {<int64_t>self.window.largest}"
            )
        return 0

    cdef int submit(self, Task task) except -1:
        if not self.deferring:
            return raise_for(run_here(&task, &self.job.batch))
        cdef void* grown = PyMem_Realloc(self.job.tasks, (self.job.task_count + 1) * sizeof(Task))
        if not grown:
            raise MemoryError()
        self.job.tasks = <Task*>grown
        self.job.tasks[self.job.task_count] = task
        self.job.task_count += 1
        return 0


cdef Plan plan_for(Window window):
    cdef Plan plan = Plan.__new__(Plan)
    plan.cut(window, 0, window.count)
    plan.job.batch.real = max(window.count, 1)
    return plan


cdef inline int run_task(const Task* task, const fs_batch* batch) noexcept nogil:
    if task.program:
        return kernels.augment(task.out, task.array, batch, task.program)
    kernels.gather(task.out, task.array, batch)
    return FS_OK


cdef struct Rest:  # what is left of a task
    Task task
    fs_batch batch


cdef inline Py_ssize_t row_cost(const Task* task) noexcept nogil:
    return max(task.out_row_bytes, task.array.row_bytes, 1)


cdef int run_slice(Rest* rest) noexcept nogil:
    cdef Py_ssize_t left = rest.batch.count
    cdef Py_ssize_t count = min(left, SLICE_BYTES // row_cost(&rest.task) or 1)
    rest.batch.count = count
    cdef int status = run_task(&rest.task, &rest.batch)
    rest.task.out += count * rest.task.out_row_bytes
    rest.batch.rows += count
    rest.batch.tickets += count
    rest.batch.offset += count
    rest.batch.known -= count
    rest.batch.count = left - count
    return status


cdef int run_here(const Task* task, const fs_batch* batch) except -1:
    """As run_task, from a thread that holds the GIL and may be interrupted."""
    if <double>batch.count * row_cost(task) < LONG_BYTES:
        return run_task(task, batch)
    cdef Rest rest = Rest(task[0], batch[0])
    cdef int status = FS_OK
    while rest.batch.count and not status:
        PyErr_CheckSignals()
        with nogil:
            status = run_slice(&rest)
    return status


cdef inline int raise_for(int status) except -1:
    if status == FS_OUT_OF_RANGE:
        raise ValueError(
            'RandomBrightness, RandomContrast and dtype="uint8" need float images in 0..1, '
            "got a value outside that. Pass uint8 images, or divide by 255."
        )
    if status == FS_NO_MEMORY:
        raise MemoryError("augment has no room for its working image")
    return 0
