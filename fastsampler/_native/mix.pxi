# Rows from several cursors, each row's source drawn by weight.


@cython.final
cdef class MixCursor(Cursor):
    """Draws are numbered by attempt. One that meets a spent source drops that source, or ends the
    mix, so the order depends neither on how rows are asked for nor on whether lengths are known.
    """

    cdef list sources
    cdef int64_t[::1] offsets  # added to each source's tickets
    cdef object weights, live_weights
    cdef AliasTable whole_table, table
    cdef uint64_t key
    cdef int64_t attempts
    cdef bint stop_at_first
    cdef Scratch scratch

    def __cinit__(self, list cursors, offsets, weights, uint64_t key, bint stop_at_first, length):
        self.sources = [Lookahead(cursor) for cursor in cursors]
        self.schema = (<Cursor?>cursors[0]).schema
        self.length = UNKNOWN if length is None else length
        self.offsets, self.weights = np.array(offsets, np.int64), np.array(weights, np.float64)
        self.key, self.stop_at_first, self.scratch = key, stop_at_first, Scratch()
        self.whole_table = AliasTable(self.weights) if self.weights.any() else None

    cdef int begin(self, uint64_t epoch) except -1:
        for source in self.sources:
            (<Lookahead>source).begin(epoch)
        self.attempts, self.table, self.live_weights = 0, self.whole_table, self.weights.copy()
        return Cursor.begin(self, epoch)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = 0
        while done < count and self.table is not None:
            done += self.deal(out, at + done, count - done)
        return done

    cdef Py_ssize_t deal(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        """Write up to `count` rows, stopping at the first draw of a spent source."""
        cdef Py_ssize_t i, s, dealt = count, sources = len(self.sources)
        cdef int64_t* choices = self.scratch.room(2 * count + 3 * sources)
        cdef int64_t* places = choices + count  # in `out`, grouped by source
        cdef int64_t* starts = places + count
        cdef int64_t* ends = starts + sources
        cdef int64_t* limits = ends + sources
        cdef Lookahead source

        self.table.draw(choices, count, fs_fold(self.key, self.epoch), self.attempts)
        memset(limits, 0, sources * sizeof(int64_t))
        for i in range(count):
            limits[choices[i]] += 1
        i = 0
        for s in range(sources):
            starts[s] = ends[s] = i
            i += limits[s]
            limits[s] = starts[s] + (<Lookahead>self.sources[s]).hold(limits[s])
        for i in range(count):
            s = choices[i]
            if ends[s] == limits[s]:
                dealt = i
                break
            places[ends[s]] = i
            ends[s] += 1

        for s in range(sources):
            source = <Lookahead>self.sources[s]
            for i in range(source.head, source.head + ends[s] - starts[s]):
                source.held.tickets[i] += self.offsets[s]
            out.swap(at, places + starts[s], source.held, source.head, 1, ends[s] - starts[s])
            source.head += ends[s] - starts[s]
        self.attempts += dealt
        if dealt < count:
            self.attempts += 1
            self.drop(choices[dealt])
        return dealt

    cdef int drop(self, Py_ssize_t source) except -1:
        self.live_weights[source] = 0
        going_on = not self.stop_at_first and self.live_weights.any()
        self.table = AliasTable(self.live_weights) if going_on else None
        return 0
