# The buffered reservoir shuffle, for a Dataset's tickets and a Stream's rows alike.


@cython.final
cdef class BufferCursor(Cursor):
    """Fill a buffer; emit a uniformly chosen slot and refill it; drain at the end."""

    cdef Cursor inner
    cdef Block buffer
    cdef Scratch scratch
    cdef Py_ssize_t size, fill
    cdef uint64_t key, epoch_key
    cdef bint reshuffle, endless, jumps, filled, draining

    def __cinit__(
        self, Cursor inner not None, uint64_t key, bint reshuffle, Py_ssize_t size, bint endless,
        bint streamed,
    ):
        self.schema, self.inner, self.length = inner.schema, inner, inner.length
        self.key, self.reshuffle, self.endless = key, reshuffle, endless
        self.jumps = not streamed and (endless or inner.length != UNKNOWN)
        self.size = size if inner.length == UNKNOWN else min(size, inner.length)
        self.buffer, self.scratch = Block(inner.schema), Scratch()

    cdef int begin(self, uint64_t epoch) except -1:
        self.filled = False
        self.epoch_key = fs_fold(self.key, epoch if self.reshuffle else 0)
        Cursor.begin(self, epoch)
        return self.inner.begin(epoch)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef int64_t* slots = self.scratch.room(count)
        cdef Py_ssize_t i, swapped = 0
        if not self.filled:
            if self.endless:  # it is sure to fill, so a buffer too large for memory fails now
                self.buffer.reserve(self.size, 0)
            self.fill = self.inner.top_up(self.buffer, 0, self.size)
            self.filled, self.draining = True, self.fill < self.size

        if not self.draining:
            # The incoming rows land in `out`, and trade places with the rows that go out.
            swapped = self.inner.read(out, at, count)
            kernels.draw_slots(slots, swapped, self.epoch_key, self.place, self.fill, False)
            self.buffer.swap(0, slots, out, at, 1, swapped)
            self.draining = swapped < count

        # A drained slot trades places with the buffer's last row, which then goes out.
        cdef Py_ssize_t drained = min(count - swapped, self.fill)
        kernels.draw_slots(slots, drained, self.epoch_key, self.place + swapped, self.fill, True)
        self.buffer.swap(0, slots, self.buffer, self.fill - 1, -1, drained)
        for i in range(drained):
            slots[i] = self.fill - 1 - i
        self.buffer.swap(0, slots, out, at + swapped, 1, drained)
        self.fill -= drained
        return swapped + drained

    cdef int seek(self, int64_t place) except -1:
        cdef int64_t start
        if self.jumps and not 0 <= place - self.place <= 16 * <double>self.size:
            start = self.replay_start(place)
            if place < self.place:
                self.begin(self.epoch)
            # Never backward if that can be helped: the inner order may have to start over.
            if start > self.place:
                # Whatever the buffer holds is replaced before `place`.
                self.buffer.reserve(self.size, 0)
                memset(self.buffer.tickets, 0, self.size * sizeof(int64_t))
                self.inner.seek(start + self.size)
                self.place, self.fill, self.filled, self.draining = start, self.size, True, False
        return Cursor.seek(self, place)

    cdef int64_t replay_start(self, int64_t place) except -1:
        """A late place such that every slot is refilled between it and `place`; or 0."""
        if self.length != UNKNOWN:
            place = min(place, self.length - self.size)
        if place <= self.size:
            return 0
        cdef unsigned char[::1] seen = np.zeros(self.size, np.uint8)
        cdef Py_ssize_t i, count, unseen = self.size
        cdef int64_t* slots = self.scratch.room(CHUNK)
        while unseen and place:
            PyErr_CheckSignals()
            count = min(place, self.size, CHUNK)
            place -= count
            with nogil:
                kernels.draw_slots(slots, count, self.epoch_key, place, self.size, False)
                for i in range(count):
                    unseen -= not seen[slots[i]]
                    seen[slots[i]] = True
        return place
