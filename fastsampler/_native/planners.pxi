# Planners turn (epoch, step) into a plan: remainders and ranks.

cdef enum:
    WINDOW_ROWS = 2048  # cutting many batches from one read spreads its cost

cdef enum Remainder:
    KEEP, DROP, EVEN, PAD

cdef tuple REMAINDERS = ("keep", "drop", "even", "pad")
cdef RowType PLACES = RowType(INT64, ())


cdef class Planner:
    """Any (epoch, step) may be asked for; the next one in order is the cheapest."""

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        """None past the end of the epoch."""
        raise NotImplementedError


cdef class BatchPlanner(Planner):
    cdef Cursor cursor
    cdef Source selection  # ticket -> row; None if they are the same
    cdef bint marked, endless, begun
    cdef int64_t size, largest_share, steps, rank, world_size
    cdef Remainder remainder

    def __cinit__(
        self, Cursor cursor not None, Source selection, bint marked, int64_t size, remainder,
        steps, bint endless, int64_t rank, int64_t world_size,
    ):
        self.cursor, self.selection, self.marked = cursor, selection, marked
        self.size, self.remainder = size, <Remainder><int>REMAINDERS.index(remainder)
        self.steps, self.endless = UNKNOWN if steps is None else steps, endless
        self.rank, self.world_size = rank, world_size
        self.largest_share = (size - 1) // world_size + 1

    @cython.final
    cdef inline void share_out(self, fs_batch* batch, int64_t real) noexcept:
        """This rank's part of a global batch of `real` rows."""
        cdef int64_t share, larger
        batch.real = real
        if self.remainder == PAD:
            batch.offset, batch.count = self.rank * self.largest_share, self.largest_share
        elif self.world_size == 1:
            batch.offset, batch.count = 0, real
        else:
            share, larger = real // self.world_size, real % self.world_size
            batch.count = share + (self.rank < larger)
            batch.offset = self.rank * share + min(self.rank, larger)

    @cython.final
    cdef Plan new_plan(self, uint64_t epoch, int64_t step, int64_t start, int64_t real):
        """A plan that has no rows yet."""
        cdef Plan plan = Plan.__new__(Plan)
        plan.step, plan.rank = step, self.rank
        plan.job.batch.epoch, plan.job.batch.first_place = epoch, start
        self.share_out(&plan.job.batch, real)
        return plan

    @cython.final
    cdef Window to_window(self, cnp.ndarray tickets, Py_ssize_t count):
        rows = tickets[:count] & TICKET_MASK if self.marked else tickets
        cdef Window window = window_of(tickets, rows, count)
        if self.selection is None:
            return window
        return window_of(tickets, self.selection.take(plan_for(window)), count)

    @cython.final
    cdef int check_step(self, int64_t step) except -1:
        if step > MOST_PLACES // self.size:
            raise ValueError(f"step must lie within the first 2**62 rows of an epoch, got {step}")
        return 0


cdef cnp.ndarray padded_places(const fs_batch* batch):
    """Where in the global batch each row of a share comes from: padding starts it over."""
    cdef cnp.ndarray places = PLACES.allocate(batch.count)
    kernels.count_up(int64_data(places), batch.count, batch.offset)
    if batch.offset + batch.count > batch.real:
        np.remainder(places, batch.real, out=places)
    return places


@cython.final
cdef class IndexedPlanner(BatchPlanner):
    """For a Dataset of known or endless length, where arithmetic gives each batch's places."""

    cdef int64_t even_size, larger_batches
    cdef Window window  # this rank's shares of some consecutive steps
    cdef int64_t next_step
    cdef Py_ssize_t next_at  # where in the window the share of `next_step` starts

    def __cinit__(self, *setup):
        if self.remainder == EVEN and self.steps > 0:
            self.even_size = self.cursor.length // self.steps
            self.larger_batches = self.cursor.length % self.steps

    cdef inline int64_t start_of(self, int64_t step) noexcept:
        if self.remainder == EVEN:
            return min(step, self.steps) * self.even_size + min(step, self.larger_batches)
        if self.steps == UNKNOWN:
            return step * self.size
        return min(min(step, self.steps) * <uint64_t>self.size, <uint64_t>self.cursor.length)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        if self.steps == UNKNOWN:
            self.check_step(step + 1)
        elif step >= self.steps:
            return None
        if not self.begun or epoch != self.cursor.epoch:
            self.cursor.begin(epoch)
            self.begun, self.window, self.next_step = True, None, 0

        cdef int64_t start = self.start_of(step)
        cdef Plan plan = self.new_plan(epoch, step, start, self.start_of(step + 1) - start)
        cdef fs_batch* batch = &plan.job.batch
        plan.last = step + 1 == self.steps
        if batch.offset + batch.count > batch.real:
            self.window = None
            plan.cut(self.padded_window(batch), 0, batch.count)
        else:
            if step != self.next_step or self.window is None or self.next_at == self.window.count:
                self.read_shares(step, WINDOW_ROWS if step == self.next_step else 0)
            plan.cut(self.window, self.next_at, batch.count)
            self.next_at += batch.count
        self.next_step = step + 1
        return plan

    cdef int read_shares(self, int64_t step, Py_ssize_t wanted) except -1:
        """Make the window of this step's share and of those after, up to about `wanted` rows."""
        cdef Block block = Block(self.cursor.schema)
        cdef int64_t start, stop = step + max(1, wanted // self.largest_share)
        cdef Py_ssize_t held = 0
        cdef fs_batch share
        if self.steps != UNKNOWN:
            stop = min(stop, self.steps)
        self.window, self.next_at, start = None, 0, self.start_of(step)
        if self.world_size == 1:
            held = self.start_of(stop) - start
            block.reserve(held, 0)
            self.read_at(start, block, 0, held)
        else:
            block.reserve(min((stop - step) * self.largest_share, self.start_of(stop) - start), 0)
            for step in range(step, stop):
                start = self.start_of(step)
                self.share_out(&share, self.start_of(step + 1) - start)
                if share.offset + share.count > share.real:
                    break
                self.read_at(start + share.offset, block, held, share.count)
                held += share.count
        self.window = self.to_window(block.ticket_array, held)
        return 0

    cdef Window padded_window(self, const fs_batch* batch):
        cdef Block block = Block(self.cursor.schema)
        block.reserve(batch.real, 0)
        self.read_at(batch.first_place, block, 0, batch.real)
        return self.to_window(block.ticket_array[padded_places(batch)], batch.count)

    cdef int read_at(self, int64_t place, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        self.begun = False  # an error leaves the cursor anywhere
        self.cursor.seek(place)
        if self.cursor.read(out, at, count) < count:
            raise RuntimeError("an order ended before its length")
        self.begun = True
        return 0


@cython.final
cdef class SequentialPlanner(BatchPlanner):
    """For rows that are read to find out what they are, or where they end."""

    cdef Lookahead rows
    cdef int64_t next_step
    cdef object failure  # met while looking past a batch, and due after that batch

    def __cinit__(self, *setup):
        self.rows = Lookahead(self.cursor)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        self.check_step(step)
        cdef bint in_epoch = self.begun and epoch == self.rows.epoch
        if self.failure is not None and in_epoch and step == self.next_step:
            raise self.failure
        self.begun = False  # an error leaves the cursor anywhere
        if not in_epoch or self.failure is not None:
            self.rows.begin(epoch)
            self.failure, self.next_step = None, 0
        if step != self.next_step:
            self.rows.seek(step * self.size)
            if self.rows.place <= (step - 1) * self.size:
                raise ValueError(
                    f"step must lie within the epoch, which has {self.rows.place} rows "
                    f"in batches of {self.size}, got {step}"
                )
        self.next_step = step + 1

        cdef Block block = Block(self.rows.schema)
        if self.endless:
            block.reserve(self.size, 0)
        cdef Py_ssize_t real = self.rows.top_up(block, 0, self.size)
        cdef Py_ssize_t least = self.size if self.remainder == DROP else 1
        if real < least:
            if real and not step:
                raise no_batch_left(real, self.size)
            return None
        cdef Plan plan = self.new_plan(epoch, step, step * self.size, real)
        self.attach(plan, block)
        try:
            plan.last = not self.endless and self.rows.hold(least) < least
        except Exception as error:
            self.failure = error
        self.begun = True
        return plan

    cdef int attach(self, Plan plan, Block block) except -1:
        cdef fs_batch* batch = &plan.job.batch
        tickets = block.ticket_array
        if block.fields is not None:
            plan.streamed = block.arrays(batch.real)
        if batch.offset or batch.count != batch.real:
            places = padded_places(batch)
            tickets = tickets[places]
            if block.fields is not None:
                plan.streamed = _structure.indexed(plan.streamed, places)
        plan.cut(self.to_window(tickets, batch.count), 0, batch.count)
        return 0


def no_batch_left(rows, size):
    return ValueError(
        f'remainder="drop" leaves no batch: {rows} rows, batch size {size}. Use "keep" or "pad".'
    )
