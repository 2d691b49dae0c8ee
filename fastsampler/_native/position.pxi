# Where a sampler stands, and where its next loop will start.

cdef enum Arrival:
    MOVED  # by handing out a batch
    SET  # by set_epoch; a loop starts here even if nothing is left
    LOADED  # by a state; like SET, except that an ended epoch gives way to the next
    RESUMED  # by a state, and then set_epoch of its epoch


@cython.final
@cython.no_gc
cdef class Tracker:
    cdef int64_t epoch, step
    cdef bint ended  # the epoch has no batch at `step`
    cdef Arrival arrival
    cdef readonly bint placed  # ever, by set_epoch or a state
    cdef unsigned long holder, heir  # the thread that may move it, and one that waits to
    cdef int holder_forks

    def __cinit__(self):
        self.arrival = SET

    def __reduce__(self):
        return Tracker, (), (*self.snapshot(), self.arrival, self.placed)

    def __setstate__(self, state):
        self.epoch, self.step, self.ended, self.arrival, self.placed = state

    @cython.critical_section
    def snapshot(self):
        """(epoch, step, ended)."""
        return self.epoch, self.step, self.ended

    def load(self, int64_t epoch, int64_t step, bint ended):
        self.jump(epoch, step, ended, LOADED)

    def set(self, int64_t epoch, step, steps):
        """With no `step`, the top of the epoch, unless a state in that epoch was just loaded."""
        if step is None and self.arrival in (LOADED, RESUMED) and epoch == self.epoch:
            self.jump(epoch, self.step, self.ended, RESUMED)
        else:
            self.jump(epoch, step or 0, step and step == steps, SET)

    cdef int jump(self, int64_t epoch, int64_t step, bint ended, Arrival arrival) except -1:
        self.acquire()
        self.move(epoch, step, ended, arrival)
        self.placed = True
        self.release()
        return 0

    cdef inline void move(self, int64_t epoch, int64_t step, bint ended, Arrival arrival) noexcept:
        with cython.critical_section(self):
            self.epoch, self.step, self.ended, self.arrival = epoch, step, ended, arrival

    cdef inline bint loop_starts_here(self) noexcept:
        """Otherwise it starts the next epoch."""
        return self.arrival != MOVED and not (self.arrival == LOADED and self.ended)

    cdef inline bint try_acquire(self) noexcept:
        cdef unsigned long me = PyThread_get_thread_ident()
        with cython.critical_section(self):
            if self.holder_forks != forks:
                self.holder, self.heir, self.holder_forks = 0, 0, forks
            if self.holder or self.heir not in (0, me):
                return False
            self.holder, self.heir = me, 0
            return True

    cdef inline int acquire(self) except -1:
        return 0 if self.try_acquire() else self.wait()

    cdef int wait(self) except -1:
        # A flag and a poll, not a lock: it costs one thread nothing, and survives a fork.
        cdef unsigned long me = PyThread_get_thread_ident()
        if self.holder == me:
            raise RuntimeError("a sampler cannot be moved from within one of its own steps")
        try:
            while not self.try_acquire():
                with cython.critical_section(self):
                    self.heir = self.heir or me  # or a busy holder would always be back first
                time.sleep(2e-5)
        finally:
            with cython.critical_section(self):
                self.heir = 0 if self.heir == me else self.heir
        return 0

    cdef inline void release(self) noexcept:
        with cython.critical_section(self):
            self.holder = 0
