# A cursor reads one order forward. Here: what all share, and the orders that draw nothing.

cdef enum:
    CHUNK = 1 << 14  # the most rows that a cursor makes between two looks for Ctrl-C
    SKIP_BYTES = 1 << 20


cdef class Cursor:
    """Subclasses write `produce`; also `begin` if they keep state, and `seek` if they can jump."""

    cdef Schema schema
    cdef int64_t length  # UNKNOWN if endless, too
    cdef int64_t place
    cdef uint64_t epoch

    cdef int begin(self, uint64_t epoch) except -1:
        self.epoch, self.place = epoch, 0
        return 0

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        """Write the rows from `self.place` on; fewer than `count` only at the end."""
        raise NotImplementedError

    @cython.final
    cdef Py_ssize_t read(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = 0, wanted, got
        if self.length != UNKNOWN:
            count = min(count, self.length - self.place)
        while done < count:
            PyErr_CheckSignals()
            wanted = min(count - done, CHUNK)
            got = self.produce(out, at + done, wanted)
            self.place += got
            done += got
            if got < wanted:
                break
        return done

    @cython.final
    cdef Py_ssize_t top_up(self, Block out, Py_ssize_t held, Py_ssize_t wanted) except -1:
        """Read until `out` holds `wanted` rows or none is left; return how many it holds."""
        cdef Py_ssize_t goal
        if self.length != UNKNOWN:
            wanted = min(wanted, held + self.length - self.place)
        while held < wanted:
            # Rows may run out long before `wanted`, so room grows in steps that end on it.
            goal = wanted
            while self.length == UNKNOWN and goal > out.capacity and goal // 8 > max(held, 512):
                goal //= 8
            out.reserve(goal, held)
            held += self.read(out, held, goal - held)
            if held < goal:
                break
        return held

    cdef int seek(self, int64_t place) except -1:
        if place < self.place:
            self.begin(self.epoch)
        if place == self.place:
            return 0
        cdef Block skipped = Block(self.schema)
        cdef Py_ssize_t count = 1
        while self.place < place:
            count = min(place - self.place, count)
            skipped.reserve(count, 0)
            if self.read(skipped, 0, count) < count:
                break
            count = rows_in(self.schema, SKIP_BYTES)
        return 0

    def rows(self, uint64_t epoch):
        """The tickets of a whole epoch of known length."""
        cdef Block block = Block(self.schema)
        self.begin(epoch)
        block.reserve(max(self.length, 1), 0)
        return block.ticket_array[:self.read(block, 0, self.length)]


cdef Py_ssize_t rows_in(Schema schema, Py_ssize_t size) except -1:
    cdef Py_ssize_t row_bytes = sizeof(int64_t)
    for each in schema.types or ():
        row_bytes += (<RowType>each).row_bytes
    return min(max(size // row_bytes, 1), CHUNK)


cdef class DirectCursor(Cursor):
    """An order in which the row at any place is known without those before it."""

    cdef bint marked  # whether tickets carry the parity of their pass

    cdef int seek(self, int64_t place) except -1:
        self.place = place if self.length == UNKNOWN else min(place, self.length)
        return 0

    @cython.final
    cdef void mark(self, int64_t* tickets, Py_ssize_t count) noexcept:
        cdef Py_ssize_t i
        if self.marked and self.epoch & 1:
            for i in range(count):
                tickets[i] |= MOST_PLACES


@cython.final
cdef class InOrderCursor(DirectCursor):
    def __cinit__(self, Schema schema not None, bint marked, int64_t length):
        self.schema, self.marked, self.length = schema, marked, length

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        kernels.count_up(out.tickets + at, count, self.place)
        self.mark(out.tickets + at, count)
        return count


cdef inline uint64_t first_pass(uint64_t epoch, int64_t count) noexcept:
    """Where an epoch of `count` passes starts. Endless epochs lie too far apart to meet."""
    return epoch * (FS_GOLDEN if count == UNKNOWN else <uint64_t>count)


@cython.final
cdef class RepeatCursor(Cursor):
    cdef Cursor inner
    cdef int64_t count, passes_done

    def __cinit__(self, Cursor inner not None, count):
        self.schema, self.inner = inner.schema, inner
        self.count = UNKNOWN if count is None else count
        self.length = UNKNOWN if count is None or inner.length == UNKNOWN else count * inner.length

    cdef int begin(self, uint64_t epoch) except -1:
        Cursor.begin(self, epoch)
        return self.begin_pass(0)

    cdef int begin_pass(self, int64_t number) except -1:
        self.passes_done = number
        return self.inner.begin(first_pass(self.epoch, self.count) + number)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = self.inner.read(out, at, count)
        while done < count and self.passes_done + 1 != self.count:
            if self.count == UNKNOWN and not self.inner.place:
                raise ValueError("repeat() without end needs at least 1 row a pass, got 0 rows")
            self.begin_pass(self.passes_done + 1)
            done += self.inner.read(out, at + done, count - done)
        return done

    cdef int seek(self, int64_t place) except -1:
        if self.inner.length <= 0:
            return Cursor.seek(self, place)
        cdef int64_t number = place // self.inner.length
        if self.count != UNKNOWN:
            place, number = min(place, self.length), min(number, self.count - 1)
        if number != self.passes_done:
            self.begin_pass(number)
        self.place = place
        return self.inner.seek(place - number * self.inner.length)


@cython.final
cdef class Lookahead(Cursor):
    """Another cursor's rows, some of which can be counted before they are taken."""

    cdef Cursor inner
    cdef Block held
    cdef Py_ssize_t head, tail
    cdef bint exhausted
    cdef Scratch scratch

    def __cinit__(self, Cursor inner not None):
        self.schema, self.inner, self.length = inner.schema, inner, inner.length
        self.held, self.scratch = Block(inner.schema), Scratch()

    cdef int begin(self, uint64_t epoch) except -1:
        self.head = self.tail = self.exhausted = 0
        Cursor.begin(self, epoch)
        return self.inner.begin(epoch)

    cdef Py_ssize_t hold(self, Py_ssize_t wanted) except -1:
        """Have `wanted` rows at `held[head:]`, as far as they exist; return how many do."""
        cdef Py_ssize_t count = self.tail - self.head
        cdef int64_t* front
        if count < wanted and not self.exhausted:
            front = self.scratch.room(count)
            kernels.count_up(front, count, 0)
            self.held.swap(0, front, self.held, self.head, 1, count)
            count = self.inner.top_up(self.held, count, wanted)
            self.head, self.tail, self.exhausted = 0, count, count < wanted
        return min(count, wanted)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = min(count, self.tail - self.head)
        out.swap(at, NULL, self.held, self.head, 1, done)
        self.head += done
        if done < count and not self.exhausted:
            done += self.inner.read(out, at + done, count - done)
            self.exhausted = done < count
        return done
