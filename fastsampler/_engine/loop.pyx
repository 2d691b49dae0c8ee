"""Handing out batches: where a sampler stands, `next_batch`, and loops."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t

from fastsampler._base.backend cimport forks
from fastsampler._base.memory cimport release_large_spares
from fastsampler._engine.loaders cimport Loader, is_finalizing
from fastsampler._sources.plans cimport Plan

import time


cdef enum Arrival:
    MOVED  # by handing out a batch
    SET  # by set_epoch; a loop starts here even if nothing is left
    LOADED  # by a state; like SET, except that an ended epoch gives way to the next
    RESUMED  # at a step that set_epoch of the same epoch leaves alone


@cython.final
@cython.no_gc
cdef class PositionTracker:
    cdef int64_t epoch, step
    cdef bint ended  # the epoch has no batch at `step`
    cdef Arrival arrival
    cdef readonly bint placed  # ever, by set_epoch or a state
    cdef readonly bint resumed  # ever, by a state or a step
    cdef unsigned long holder, waiter  # the thread that may move it, and one that waits to
    cdef int holder_forks

    def __cinit__(self):
        self.arrival = SET

    def __reduce__(self):
        return PositionTracker, (), (*self.snapshot(), self.arrival, self.placed)

    def __setstate__(self, state):
        self.epoch, self.step, self.ended, self.arrival, self.placed = state

    @cython.critical_section
    def snapshot(self):
        """(epoch, step, ended)."""
        return self.epoch, self.step, self.ended

    def load(self, int64_t epoch, int64_t step, bint ended):
        self.jump(epoch, step, ended, LOADED)

    def set(self, int64_t epoch, step, steps):
        """With no `step`, the top of the epoch, unless a step of it was just loaded or set."""
        if step is None and self.arrival in (LOADED, RESUMED) and epoch == self.epoch:
            self.jump(epoch, self.step, self.ended, RESUMED)
        else:
            self.jump(epoch, step or 0, step and step == steps, RESUMED if step else SET)

    def begin_epoch(self, int64_t epoch):
        """Move on as loops do, which is not to have been placed."""
        self.acquire()
        self.move(epoch, 0, False, SET)
        self.release()

    def epoch_that_was_set(self):
        """That of the next loop, if set_epoch or a state has chosen it since the last batch."""
        if self.placed and self.arrival != MOVED:
            return self.epoch + (not self.loop_starts_here())

    cdef int jump(self, int64_t epoch, int64_t step, bint ended, Arrival arrival) except -1:
        self.acquire()
        self.move(epoch, step, ended, arrival)
        self.placed = True
        self.resumed |= arrival != SET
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
                self.holder, self.waiter, self.holder_forks = 0, 0, forks
            if self.holder or self.waiter not in (0, me):
                return False
            self.holder, self.waiter = me, 0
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
                    self.waiter = self.waiter or me  # or a busy holder would always be back first
                time.sleep(2e-5)
        finally:
            with cython.critical_section(self):
                self.waiter = 0 if self.waiter == me else self.waiter
        return 0

    cdef inline void release(self) noexcept:
        with cython.critical_section(self):
            self.holder = 0


@cython.final
cdef class Runner:
    """Joins a position to a compiled pipeline, and keeps a loader between steps and loops."""

    cdef PositionTracker tracker
    cdef object compiled, ranks
    cdef Loader loader  # None while a loop has it, and after an error
    cdef bint peeks, endless, by_chance, carries_on, keeps_loader

    def __cinit__(self, compiled, PositionTracker tracker not None, bint peeks=False):
        self.compiled, self.tracker, self.peeks = compiled, tracker, peeks
        self.endless, self.carries_on = compiled.endless, compiled.carries_on
        self.by_chance, self.keeps_loader = compiled.by_chance, compiled.keeps_loader

    cdef int ask_ranks(self, PositionTracker tracker) except -1:
        ranks = self.compiled.ranks() if self.peeks else self.compiled.start(tracker)
        if ranks != self.ranks:
            self.ranks, self.loader = ranks, None
        return 0

    cdef int announce(self, int64_t epoch) except -1:
        if self.compiled.on_loop is not None:
            self.compiled.on_loop(epoch)
        return 0

    cdef int rest(self) except -1:
        """After a loop, let large memory go."""
        self.compiled.rest()
        return release_large_spares()

    cdef inline Loader lend(self):
        cdef Loader loader
        with cython.critical_section(self):
            loader, self.loader = self.loader, None
        return loader

    cdef Plan fetch(self, Loader loader, int64_t epoch, int64_t step):
        PyErr_CheckSignals()  # list(sampler) never returns to the interpreter to look
        cdef Plan plan
        try:
            plan = loader.fetch(epoch, step)
            if plan is not None:
                for transform in loader.late:
                    plan.batch = transform(plan.batch, plan)
            return plan
        except BaseException as error:
            loader.pause()
            if isinstance(error, StopIteration):  # it would pass for the end of the epoch
                raise RuntimeError("a stage or a source raised StopIteration") from error
            raise

    cdef inline Loader usable(self, Loader loader):
        if loader is None or loader.born != forks:
            return self.compiled.loader(self.ranks, not self.peeks)
        return loader

    cdef Plan fetch_shared(self, int64_t epoch, int64_t step):
        if not step or self.loader is None or self.loader.born != forks:
            self.ask_ranks(self.tracker)
        cdef Loader loader = self.usable(self.lend())
        cdef Plan plan = self.fetch(loader, epoch, step)
        self.loader = loader
        return plan

    cpdef next_batch(self):
        cdef PositionTracker tracker = self.tracker
        cdef Plan plan = None
        cdef int64_t epoch, step
        tracker.acquire()
        try:
            epoch, step = tracker.epoch, tracker.step
            if not tracker.ended:
                plan = self.fetch_shared(epoch, step)
            if plan is None and (step or tracker.ended):
                epoch, step = epoch + 1, 0
                plan = self.fetch_shared(epoch, step)
            while plan is None and self.by_chance:  # the planner gives up in the end
                epoch += 1
                plan = self.fetch_shared(epoch, step)
            if plan is None:
                raise ValueError("next_batch needs at least 1 batch an epoch, got 0 rows")
            tracker.move(epoch, step + 1, plan.last, MOVED)
        finally:
            tracker.release()
        return plan.batch

    def batch_at(self, int64_t epoch, int64_t step):
        self.tracker.acquire()
        try:
            return self.fetch_shared(epoch, step).batch
        finally:
            self.tracker.release()

    def loop(self, PositionTracker tracker=None):
        """With a `tracker`, a finite loop that shares only this runner's loader."""
        cdef Loop loop = Loop.__new__(Loop)
        loop.runner, loop.tracker = self, self.tracker if tracker is None else tracker
        return loop


@cython.final
cdef class Loop:
    """One `for` loop. It takes its place at its first `next`, and then keeps its own."""

    cdef Runner runner
    cdef PositionTracker tracker
    cdef Loader loader
    cdef int64_t epoch, step
    cdef readonly bint started
    cdef bint stays, finished

    def __iter__(self):
        return self

    def __next__(self):
        cdef PositionTracker tracker = self.tracker
        cdef Plan plan
        if self.runner.endless:
            if not self.started:
                self.runner.announce(tracker.epoch)
            self.started = True
            return self.runner.next_batch()
        tracker.acquire()
        try:
            if not self.started:
                self.start(tracker)
            plan = None if self.finished else self.advance(tracker)
        finally:
            tracker.release()
        if plan is None:
            raise StopIteration
        return plan.batch

    def stay_in_epoch(self):
        """Have this loop finish the epoch of the position, even if nothing of it is left."""
        self.stays = True

    cdef int start(self, PositionTracker tracker) except -1:
        self.runner.ask_ranks(tracker)
        if self.stays or tracker.loop_starts_here():
            self.epoch, self.step, self.finished = tracker.epoch, tracker.step, tracker.ended
            if self.finished:
                tracker.move(self.epoch, self.step, True, MOVED)
        else:
            if not tracker.ended:
                self.runner.compiled.check_abandoned(self.runner.ranks)
            self.epoch = tracker.epoch + 1
        if self.stays or not self.finished:
            self.runner.announce(self.epoch)
        if not self.finished:
            self.loader = self.runner.lend()
        self.started = True
        return 0

    cdef Plan advance(self, PositionTracker tracker):
        cdef Loader loader = self.runner.usable(self.loader)
        self.loader = None
        cdef Plan plan = self.runner.fetch(loader, self.epoch, self.step)
        self.step += plan is not None
        self.finished = plan is None or plan.last
        if self.finished:
            try:
                loader.pause()
                if self.runner.keeps_loader:
                    self.runner.loader = loader
                loader = None
                self.runner.rest()
            except BaseException:  # Ctrl-C: the batch was not handed out
                self.step, self.finished = self.step - (plan is not None), False
                raise
        else:
            self.loader = loader
        tracker.move(self.epoch, self.step, self.finished, MOVED)
        return plan

    def __del__(self):
        cdef Runner runner = self.runner
        if not self.started or self.finished or is_finalizing():
            return
        cdef Loader loader = self.loader
        if loader is not None and loader.born == forks:
            loader.pause()
        self.loader = None
        if runner.tracker.try_acquire():
            try:
                if runner.carries_on and loader is not None:
                    runner.loader = loader
                elif runner.endless and runner.loader is not None and runner.loader.born == forks:
                    runner.loader.pause()
            finally:
                runner.tracker.release()
        loader = None
        runner.rest()
