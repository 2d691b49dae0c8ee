# Weighted draws, with and without replacement.


@cython.final
cdef class AliasTable:
    """Draws numbers in proportion to finite, non-negative weights, not all zero."""

    cdef cnp.ndarray memory
    cdef uint64_t* columns
    cdef Py_ssize_t length

    def __cinit__(self, const double[::1] weights not None):
        self.length = weights.shape[0]
        if not self.length:
            raise ValueError("weights must not be empty")
        self.memory = np.empty(self.length, np.uint64)
        self.columns = <uint64_t*>cnp.PyArray_DATA(self.memory)
        cdef int64_t[::1] work = np.empty(self.length, np.int64)
        with nogil:
            kernels.build_alias(self.columns, &weights[0], self.length, &work[0])

    cdef void draw(self, int64_t* out, Py_ssize_t count, uint64_t key, int64_t place) noexcept:
        cdef PyThreadState* released = release_gil_for(count * 8)
        kernels.draw_alias(out, count, self.columns, self.length, key, place)
        restore_gil(released)


@cython.final
cdef class DrawCursor(DirectCursor):
    """`length` draws with replacement."""

    cdef AliasTable table
    cdef uint64_t key

    def __cinit__(
        self, Schema schema not None, bint marked, uint64_t key, AliasTable table not None,
        int64_t length,
    ):
        self.schema, self.marked, self.length = schema, marked, length
        self.key, self.table = key, table

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        self.table.draw(out.tickets + at, count, fs_fold(self.key, self.epoch), self.place)
        self.mark(out.tickets + at, count)
        return count


@cython.final
cdef class RaceCursor(DirectCursor):
    """`length` draws without replacement, in the order of the rows."""

    cdef uint64_t key
    cdef cnp.ndarray candidates, weights, winners

    def __cinit__(self, Schema schema not None, bint marked, uint64_t key, weights, int64_t length):
        self.schema, self.marked, self.key, self.length = schema, marked, key, length
        self.candidates = np.flatnonzero(weights).astype(np.int64, copy=False)
        self.weights = weights[self.candidates] / weights.max()

    cdef int begin(self, uint64_t epoch) except -1:
        self.winners = None
        return Cursor.begin(self, epoch)

    cdef cnp.ndarray race(self):
        cdef double[::1] weights = self.weights
        times = np.empty_like(self.weights)
        cdef double[::1] written = times
        cdef uint64_t key = fs_fold(self.key, self.epoch)
        with nogil:
            kernels.race(&written[0], &weights[0], weights.shape[0], key)
        cutoff = np.partition(times, self.length - 1)[self.length - 1]
        won = times < cutoff
        won[np.flatnonzero(times == cutoff)[:self.length - np.count_nonzero(won)]] = True
        return self.candidates[np.flatnonzero(won)]

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        if self.winners is None:
            self.winners = self.race()
        memcpy(out.tickets + at, int64_data(self.winners) + self.place, count * sizeof(int64_t))
        self.mark(out.tickets + at, count)
        return count
