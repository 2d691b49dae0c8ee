# Prefetching for batches that need no Python. The consumer plans and allocates; native threads
# write the bytes and never take the GIL, so a consumer that holds it does not hold them up.

cdef enum:
    SPIN_NANOSECONDS = 50_000  # about what falling asleep and being woken costs
    HAND_OVER_NANOSECONDS = 3_000
    NAP_MICROSECONDS = 50
    LEFT_UNDONE = -2  # the status of a job whose worker was told to stop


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
    cdef Rest rest
    cdef Job* job
    cdef int64_t began
    cdef int i
    while not fs_load(&queue.stopping):
        job = claim(queue)
        began = perf_counter_ns()
        if job:
            for i in range(job.task_count):
                rest = Rest(job.tasks[i], job.batch)
                while rest.batch.count and not job.status:
                    job.status = LEFT_UNDONE if fs_load(&queue.stopping) else run_slice(&rest)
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
cdef class NativePrefetcher(Reader):
    cdef Queue queue
    cdef Worker* workers
    cdef int threads, running
    cdef PyThread_type_lock nap  # always held, so that waiting for it is a sleep
    cdef Pace pace
    cdef list waiting  # plans in order, the first for (epoch, step)
    cdef uint64_t epoch
    cdef int64_t step

    def __init__(self, planner, source, int depth, int threads):
        Reader.__init__(self, planner, source, ())
        self.pace, self.waiting = Pace(HAND_OVER_NANOSECONDS, False), []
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
        cdef int i
        for i in range(self.threads):
            PyThread_free_lock(self.workers[i].wake)
            PyThread_free_lock(self.workers[i].gone)
        if self.nap:
            PyThread_free_lock(self.nap)
        PyMem_Free(self.workers)
        PyMem_Free(self.queue.ring)

    cdef void wake_workers(self) noexcept:
        cdef Worker* worker
        cdef int i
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
        cdef int i
        if self.running and self.born == forks:
            fs_store(&self.queue.stopping, True)
            self.wake_workers()
            with nogil:
                for i in range(self.running):
                    PyThread_acquire_lock(self.workers[i].gone, True)
            fs_store(&self.queue.stopping, False)
        self.running = 0

    cpdef pause(self):
        self.stop_workers()
        self.pace = Pace(HAND_OVER_NANOSECONDS, False)

    cpdef Plan fetch(self, uint64_t epoch, int64_t step):
        cdef Plan plan
        if self.waiting and (epoch != self.epoch or step != self.step):
            self.stop_workers()
            self.queue.claimed = self.queue.submitted
            self.waiting.clear()
        self.epoch, self.step = epoch, step
        if self.pace.worthwhile:
            self.submit_more()
        else:
            self.stop_workers()

        if self.waiting:
            self.finish(&(<Plan>self.waiting[0]).job)
            plan = self.waiting.pop(0)
            raise_for(plan.job.status)
            self.pace.note(plan.job.nanoseconds)
        else:
            plan = self.fetch_timed(epoch, step, self.pace)
            if plan is None:
                return None
        self.step += 1
        if self.pace.worthwhile and not self.running and not plan.last:
            self.submit_more()
        return plan

    cdef int submit_more(self) except -1:
        cdef Plan plan = self.waiting[len(self.waiting) - 1] if self.waiting else None
        while len(self.waiting) < self.queue.capacity and (plan is None or not plan.last):
            plan = self.planner.plan(self.epoch, self.step + len(self.waiting))
            if plan is None:
                break
            plan.deferring = True
            self.waiting.append(self.make(plan))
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
        cdef int i
        for i in range(job.task_count):
            job.status = job.status or run_here(&job.tasks[i], &job.batch)
        fs_store(&job.done, True)
        return 0
