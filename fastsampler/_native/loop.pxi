# Handing out batches: next_batch, loops, and the reader that each of them uses.


@cython.final
cdef class Feed:
    """Joins a position to a pipeline, which must offer:

    `ranks()`, `reader(ranks)`, `late_stages`, `endless`, `carries_on` (whether an epoch goes on
    from the reader of the one before) and `check_abandoned(ranks)`.
    """

    cdef Tracker tracker
    cdef object pipeline, ranks
    cdef Reader reader  # None while a loop has it, and after an error
    cdef tuple late_stages  # run by the consumer
    cdef bint endless, carries_on

    def __cinit__(self, pipeline, Tracker tracker not None):
        self.pipeline, self.tracker, self.late_stages = pipeline, tracker, pipeline.late_stages
        self.endless, self.carries_on = pipeline.endless, pipeline.carries_on

    cdef int ask_ranks(self) except -1:
        ranks = self.pipeline.ranks()
        if ranks != self.ranks:
            self.ranks, self.reader = ranks, None
        return 0

    cdef inline Reader lend(self):
        cdef Reader reader = self.reader
        self.reader = None
        return reader

    cdef Plan fetch(self, Reader reader, int64_t epoch, int64_t step):
        PyErr_CheckSignals()  # list(sampler) never returns to the interpreter to look
        cdef Plan plan
        try:
            plan = reader.fetch(epoch, step)
            if plan is not None:
                for stage in self.late_stages:
                    plan.batch = stage(plan.batch, plan)
            return plan
        except BaseException as error:
            reader.pause()
            if isinstance(error, StopIteration):  # it would pass for the end of the epoch
                raise RuntimeError("a stage or a source raised StopIteration") from error
            raise

    cdef inline Reader usable(self, Reader reader):
        if reader is None or reader.born != forks:
            return self.pipeline.reader(self.ranks)
        return reader

    cdef Plan fetch_shared(self, int64_t epoch, int64_t step):
        if not step or self.reader is None:
            self.ask_ranks()
        cdef Reader reader = self.usable(self.lend())
        cdef Plan plan = self.fetch(reader, epoch, step)
        self.reader = reader
        return plan

    cpdef next_batch(self):
        cdef Tracker tracker = self.tracker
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

    def loop(self):
        cdef Loop loop = Loop.__new__(Loop)
        loop.feed = self
        return loop


@cython.final
cdef class Loop:
    """One `for` loop. It takes its place at its first `next`, and then keeps its own."""

    cdef Feed feed
    cdef Reader reader
    cdef int64_t epoch, step
    cdef readonly bint started
    cdef bint stays, finished

    def __iter__(self):
        return self

    def __next__(self):
        cdef Tracker tracker = self.feed.tracker
        cdef Plan plan
        if self.feed.endless:
            self.started = True
            return self.feed.next_batch()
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

    cdef int start(self, Tracker tracker) except -1:
        self.feed.ask_ranks()
        if self.stays or tracker.loop_starts_here():
            self.epoch, self.step, self.finished = tracker.epoch, tracker.step, tracker.ended
            if self.finished:
                tracker.move(self.epoch, self.step, True, MOVED)
        else:
            if not tracker.ended:
                self.feed.pipeline.check_abandoned(self.feed.ranks)
            self.epoch = tracker.epoch + 1
        self.started = True
        if not self.finished:
            self.reader = self.feed.lend()
        return 0

    cdef Plan advance(self, Tracker tracker):
        cdef Reader reader = self.feed.usable(self.reader)
        self.reader = None
        cdef Plan plan = self.feed.fetch(reader, self.epoch, self.step)
        self.step += plan is not None
        self.finished = plan is None or plan.last
        if self.finished:
            self.feed.reader = reader
            try:
                reader.pause()
            except BaseException:  # Ctrl-C: the batch was not handed out
                self.step, self.finished = self.step - (plan is not None), False
                raise
        else:
            self.reader = reader
        tracker.move(self.epoch, self.step, self.finished, MOVED)
        return plan

    def __del__(self):
        cdef Feed feed = self.feed
        if not self.started or self.finished:
            return
        cdef Reader reader = self.reader
        if reader is not None and reader.born == forks:
            reader.pause()
        if feed.tracker.try_acquire():
            try:
                if feed.carries_on and reader is not None:
                    feed.reader = reader
                elif feed.endless and feed.reader is not None and feed.reader.born == forks:
                    feed.reader.pause()
            finally:
                feed.tracker.release()
