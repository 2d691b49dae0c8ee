"""A loader makes the batch at (epoch, step): when it is asked for, or ahead on threads."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.time cimport perf_counter_ns

from fastsampler._base.backend cimport forks
from fastsampler._base.kernels cimport FS_OK
from fastsampler._sources.plans cimport Job, raise_for, run_interruptibly, run_slice


cdef extern from "Python.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)


cdef extern from "base/atomics.h" nogil:
    int64_t fs_load(int64_t* cell)
    void fs_store(int64_t* cell, int64_t value)
    bint fs_replace(int64_t* cell, int64_t old, int64_t value)
    void fs_relax()

cdef enum:
    SPIN_NANOSECONDS = 50_000  # about what falling asleep and being woken costs
    HAND_OVER_NANOSECONDS = 3_000
    NAP_MICROSECONDS = 50
    LEFT_UNDONE = -2  # the status of a job whose worker was told to stop


cdef class Loader:
    """Makes each batch when it is asked for. Subclasses work ahead."""

    def __init__(self, Planner planner not None, Reader reader not None, tuple early, tuple late):
        self.planner, self.reader, self.early, self.late = planner, reader, early, late
        self.born = forks

    def __del__(self):
        # The collector calls this before it clears anything that threads read, and only once:
        # a loader that is brought back to life must not start them again.
        if self.born == forks:
            self.pause()
        self.born = -1

    cpdef Plan make(self, Plan plan):
        """Write the batch of a plan. This may run on any thread."""
        batch = self.reader.read(plan)
        for transform in self.early:
            batch = transform(batch, plan)
        plan.batch = batch
        return plan

    cdef Plan fetch(self, uint64_t epoch, int64_t step):
        """A plan that holds its batch; None past the end of the epoch."""
        cdef Plan plan = self.planner.plan(epoch, step)
        return None if plan is None else self.make(plan)

    cdef int pause(self) except -1:
        """Let any threads go. Batches that are ready stay ready."""


@cython.final
cdef class CostGauge:
    """Judges, from the time that batches take, whether to hand them to threads."""

    cdef readonly bint worthwhile
    cdef int64_t least, total, count

    def __cinit__(self, int64_t least_nanoseconds, bint worthwhile):
        self.least, self.worthwhile = least_nanoseconds, worthwhile

    cpdef void note(self, int64_t nanoseconds) noexcept:
        self.total += nanoseconds
        self.count += 1
        cdef bint enough
        if self.worthwhile:  # stop on a long record, or at once if it is plainly useless
            enough = self.count >= (3 if 4 * self.total < self.least * self.count else 64)
        else:  # start once the work has outweighed starting
            enough = self.total >= 100_000 + 2 * self.least
        if enough:
            self.worthwhile = self.total >= self.least * self.count
            self.total = self.count = 0


cdef Plan fetch_timed(Loader loader, uint64_t epoch, int64_t step, CostGauge gauge):
    """As the plain `fetch`, and tell `gauge` how long it took."""
    cdef int64_t began = perf_counter_ns()
    cdef Plan plan = Loader.fetch(loader, epoch, step)
    gauge.note(perf_counter_ns() - began)
    return plan


@cython.final
cdef class ThreadPrefetcher(Loader):
    """Prefetching through a BatchQueue, which is passed by while batches are cheap.

    The queue's threads do not refer to this, so it can die first and stop them.
    """

    cdef object queue, jobs
    cdef CostGauge gauge
    cdef object __weakref__

    def __init__(self, queue):
        self.queue, self.jobs, self.gauge = queue, queue.jobs, queue.gauge
        self.late, self.born = (<Loader?>queue.loader).late, forks

    cdef Plan fetch(self, uint64_t epoch, int64_t step):
        if self.gauge.worthwhile or self.jobs:
            return self.queue.fetch(epoch, step)
        return fetch_timed(<Loader>self.queue.loader, epoch, step, self.gauge)

    cdef int pause(self) except -1:
        if not is_finalizing():
            self.queue.pause()


@cython.final
cdef class PythonLoader(Loader):
    """Leaves everything to an object that has `fetch(epoch, step)` and `pause()`."""

    cdef object inner

    def __init__(self, inner):
        self.inner, self.late, self.born = inner, (), forks

    cdef Plan fetch(self, uint64_t epoch, int64_t step):
        return self.inner.fetch(epoch, step)

    cdef int pause(self) except -1:
        if not is_finalizing():
            self.inner.pause()


cdef struct Queue:
    int64_t submitted
    char apart[120]  # the two counters have different writers, so keep their cache lines apart
    int64_t claimed
    char apart_too[120]
    int64_t stopping
    int64_t capacity
    Job** ring


cdef struct Worker:
    Queue* queue
    int64_t asleep
    PyThread_type_lock wake, gone


cdef Job* claim(Queue* queue) noexcept nogil:
    cdef int64_t number = fs_load(&queue.claimed)
    while number < fs_load(&queue.submitted):
        if fs_replace(&queue.claimed, number, number + 1):
            return queue.ring[number % queue.capacity]
        number = fs_load(&queue.claimed)
    return NULL


cdef inline bint has_news(Queue* queue) noexcept nogil:
    return fs_load(&queue.claimed) < fs_load(&queue.submitted) or fs_load(&queue.stopping)


cdef void work(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    cdef Queue* queue = worker.queue
    cdef Job* job
    cdef int64_t began
    while not fs_load(&queue.stopping):
        job = claim(queue)
        began = perf_counter_ns()
        if job:
            for i in range(job.task_count):
                task = &job.tasks[i]
                while task.batch.count and not job.status:
                    job.status = LEFT_UNDONE if fs_load(&queue.stopping) else run_slice(task)
            job.nanoseconds = perf_counter_ns() - began
            fs_store(&job.done, True)
            continue
        while not has_news(queue) and perf_counter_ns() - began < SPIN_NANOSECONDS:
            fs_relax()
        # Whoever clears `asleep` decides: if another does, it also releases `wake`.
        fs_store(&worker.asleep, True)
        if not (has_news(queue) and fs_replace(&worker.asleep, True, False)):
            PyThread_acquire_lock(worker.wake, True)
    PyThread_release_lock(worker.gone)


cdef PyThread_type_lock held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if not lock:
        raise MemoryError()
    PyThread_acquire_lock(lock, True)
    return lock


@cython.final
cdef class NativePrefetcher(Loader):
    """For batches that need no Python. The consumer plans and allocates. Native threads write the
    bytes and never take the GIL, so a consumer that holds it does not hold them up."""

    cdef Queue queue
    cdef Worker* workers
    cdef int threads, running
    cdef PyThread_type_lock nap  # always held, so that waiting for it is a sleep
    cdef CostGauge gauge
    cdef list waiting  # plans in order, the first for (epoch, step)
    cdef uint64_t epoch
    cdef int64_t step

    def __init__(self, planner, reader, late, int depth, int threads):
        Loader.__init__(self, planner, reader, (), late)
        self.gauge, self.waiting = CostGauge(HAND_OVER_NANOSECONDS, False), []
        self.queue.capacity = depth + 1
        self.queue.ring = <Job**>PyMem_Calloc(depth + 1, sizeof(Job*))
        self.workers = <Worker*>PyMem_Calloc(threads, sizeof(Worker))
        if not self.queue.ring or not self.workers:
            raise MemoryError()
        self.nap = held_lock()
        while self.threads < threads:
            self.workers[self.threads] = Worker(&self.queue, False, held_lock(), held_lock())
            self.threads += 1

    def __dealloc__(self):
        for i in range(self.threads):
            PyThread_free_lock(self.workers[i].wake)
            PyThread_free_lock(self.workers[i].gone)
        if self.nap:
            PyThread_free_lock(self.nap)
        PyMem_Free(self.workers)
        PyMem_Free(self.queue.ring)

    cdef void wake_workers(self) noexcept:
        cdef Worker* worker
        for i in range(self.running):
            worker = &self.workers[i]
            if fs_load(&worker.asleep) and fs_replace(&worker.asleep, True, False):
                PyThread_release_lock(worker.wake)

    cdef void start_workers(self) noexcept:
        # If the system has no thread to give, the consumer does the work.
        while self.running < self.threads:
            if PyThread_start_new_thread(work, &self.workers[self.running]) == <unsigned long>-1:
                return
            self.running += 1

    cdef void stop_workers(self) noexcept:
        if self.running and self.born == forks:
            fs_store(&self.queue.stopping, True)
            self.wake_workers()
            with nogil:
                for i in range(self.running):
                    PyThread_acquire_lock(self.workers[i].gone, True)
            fs_store(&self.queue.stopping, False)
        self.running = 0

    cdef int pause(self) except -1:
        self.stop_workers()
        self.gauge = CostGauge(HAND_OVER_NANOSECONDS, False)

    cdef Plan fetch(self, uint64_t epoch, int64_t step):
        cdef Plan plan
        if self.waiting and (epoch != self.epoch or step != self.step):
            self.stop_workers()
            self.queue.claimed = self.queue.submitted
            self.waiting.clear()
        self.epoch, self.step = epoch, step
        if self.gauge.worthwhile:
            self.submit_more()
        else:
            self.stop_workers()

        if self.waiting:
            self.finish(&(<Plan>self.waiting[0]).job)
            plan = self.waiting.pop(0)
            raise_for(plan.job.status, plan.job.culprit)
            self.gauge.note(plan.job.nanoseconds)
        else:
            plan = fetch_timed(self, epoch, step, self.gauge)
            if plan is None:
                return None
        self.step += 1
        if self.gauge.worthwhile and not self.running and not plan.last:
            self.submit_more()
        return plan

    cdef int submit_more(self) except -1:
        cdef Plan plan = self.waiting[len(self.waiting) - 1] if self.waiting else None
        while len(self.waiting) < self.queue.capacity and (plan is None or not plan.last):
            try:
                plan = self.planner.plan(self.epoch, self.step + len(self.waiting))
                if plan is None:
                    break
                plan.deferring = True
                self.make(plan)
            except Exception:  # it is met again, and raised, when its batch is due
                break
            self.waiting.append(plan)
            plan.deferring = False  # later stages run after the job, and do their own tasks
            self.queue.ring[self.queue.submitted % self.queue.capacity] = &plan.job
            fs_store(&self.queue.submitted, self.queue.submitted + 1)
        self.start_workers()
        # Waking a thread is a system call, so it waits until there are several batches to make.
        if 2 * (self.queue.submitted - fs_load(&self.queue.claimed)) >= len(self.waiting):
            self.wake_workers()
        return 0

    cdef int finish(self, Job* wanted) except -1:
        """Wait for a job, and do any that are unclaimed meanwhile."""
        cdef Job* job
        cdef int64_t began
        while not fs_load(&wanted.done):
            job = claim(&self.queue)
            began = perf_counter_ns()
            if job:
                self.run_claimed(job)
                job.nanoseconds = perf_counter_ns() - began
                continue
            with nogil:
                while not fs_load(&wanted.done) and perf_counter_ns() - began < SPIN_NANOSECONDS:
                    fs_relax()
                while not fs_load(&wanted.done) and perf_counter_ns() - began < 20_000_000:
                    PyThread_acquire_lock_timed(self.nap, NAP_MICROSECONDS, False)
            PyErr_CheckSignals()
        if wanted.status == LEFT_UNDONE:
            wanted.status = FS_OK
            self.run_claimed(wanted)
        return 0

    cdef int run_claimed(self, Job* job) except -1:
        for i in range(job.task_count):
            job.status = job.status or run_interruptibly(&job.tasks[i])
        fs_store(&job.done, True)
        return 0
