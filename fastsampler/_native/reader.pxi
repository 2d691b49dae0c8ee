# A reader makes the batch at (epoch, step).


cdef class Reader:
    """Makes each batch when it is asked for. Subclasses work ahead."""

    cdef readonly Planner planner
    cdef object source
    cdef tuple stages
    cdef int born  # the count of forks; a child must not touch its parent's threads

    def __init__(self, Planner planner not None, source, tuple stages not None):
        self.planner, self.source, self.stages, self.born = planner, source, stages, forks

    def __del__(self):
        # The collector calls this before it clears anything that threads read, and only once:
        # a reader that is brought back to life must not start them again.
        if self.born == forks:
            self.pause()
        self.born = UNKNOWN

    cpdef Plan make(self, Plan plan):
        """Write the batch of a plan. This may run on any thread."""
        batch = take(self.source, plan)
        for stage in self.stages:
            batch = stage(batch, plan)
        plan.batch = batch
        return plan

    cpdef Plan fetch(self, uint64_t epoch, int64_t step):
        """A plan that holds its batch; None past the end of the epoch."""
        cdef Plan plan = self.planner.plan(epoch, step)
        return None if plan is None else self.make(plan)

    cdef Plan fetch_timed(self, uint64_t epoch, int64_t step, Pace pace):
        """As the plain `fetch`, and tell `pace` how long it took."""
        cdef int64_t began = perf_counter_ns()
        cdef Plan plan = Reader.fetch(self, epoch, step)
        pace.note(perf_counter_ns() - began)
        return plan

    cpdef pause(self):
        """Let any threads go. Batches that are ready stay ready."""


@cython.final
cdef class Pace:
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


@cython.final
cdef class CrewPrefetcher(Reader):
    """Prefetching on a crew of Python threads, which is passed by while batches are cheap.

    The crew's threads do not refer to this, so it can die first and stop them.
    """

    cdef object crew
    cdef Pace pace
    cdef bint crew_in_use
    cdef object __weakref__

    def __init__(self, planner, source, stages, crew):
        Reader.__init__(self, planner, source, stages)
        self.crew, self.pace = crew, crew.pace

    cpdef Plan fetch(self, uint64_t epoch, int64_t step):
        if self.pace.worthwhile or self.crew_in_use and not self.crew.stand_down():
            self.crew_in_use = True
            return self.crew.fetch(epoch, step)
        self.crew_in_use = False
        return self.fetch_timed(epoch, step, self.pace)

    cpdef pause(self):
        if self.crew_in_use:
            self.crew.stop()
