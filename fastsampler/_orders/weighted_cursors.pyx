"""Cursors that draw by weight: rows with and without replacement, and the sources of a mix."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil
from fastsampler._base.kernels cimport fs_fold
from fastsampler._base.memory cimport Scratch, int64_data
from fastsampler._core cimport UNKNOWN, Cursor, DirectCursor, Lookahead
from fastsampler._sources.blocks cimport Block, Schema

import numpy as np

cnp.import_array()

cdef enum:
    COUNTED_AT_ONCE = 1 << 14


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
        released = release_gil_for(count * 8)
        kernels.draw_alias(out, count, self.columns, self.length, key, place)
        restore_gil(released)


@cython.final
cdef class DrawCursor(DirectCursor):
    """`length` draws with replacement."""

    cdef AliasTable table
    cdef uint64_t key

    def __cinit__(self, Schema schema not None, uint64_t key, AliasTable table not None, length):
        self.schema, self.key, self.table, self.length = schema, key, table, length

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        self.table.draw(out.indices + at, count, fs_fold(self.key, self.epoch), self.place)
        return count


@cython.final
cdef class RaceCursor(DirectCursor):
    """`length` draws without replacement, in the order of the rows."""

    cdef uint64_t key
    cdef cnp.ndarray candidates, weights, winners

    def __cinit__(self, Schema schema not None, uint64_t key, weights, int64_t length):
        self.schema, self.key, self.length = schema, key, length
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
        memcpy(out.indices + at, int64_data(self.winners) + self.place, count * sizeof(int64_t))
        return count


@cython.final
cdef class MixCursor(Cursor):
    """Draws are numbered by attempt, and one that meets a spent source gives no row. The table is
    built anew once half of its weight is spent. So the order depends neither on how rows are asked
    for nor on whether lengths are known.

    The `schedule` changes the weights at some counts of attempts, which over endless sources are
    counts of rows.
    """

    cdef list sources, endless
    cdef int64_t[::1] offsets  # added to each source's indices
    cdef list schedule  # (attempts, weights), in order
    cdef Py_ssize_t next_stage
    cdef int64_t next_change
    cdef double[::1] live_weights
    cdef double heaviest, table_weight, spent_weight
    cdef AliasTable table  # None once the mix has ended
    cdef uint64_t key
    cdef int64_t attempts
    cdef bint stop_at_first
    cdef Scratch scratch

    def __cinit__(
        self, list cursors, list endless, offsets, schedule, uint64_t key, bint stop_at_first,
        length,
    ):
        self.sources, self.endless = [Lookahead(cursor) for cursor in cursors], endless
        self.schema = (<Cursor?>cursors[0]).schema
        self.length = UNKNOWN if length is None else length
        self.offsets, self.schedule = np.array(offsets, np.int64), list(schedule.items())
        self.live_weights = np.array(schedule[0], np.float64)
        self.key, self.stop_at_first, self.scratch = key, stop_at_first, Scratch()

    cdef int begin(self, uint64_t epoch) except -1:
        for source in self.sources:
            (<Lookahead>source).begin(epoch)
        self.attempts = self.next_stage = 0
        self.change_weights()
        return Cursor.begin(self, epoch)

    cdef int change_weights(self) except -1:
        self.live_weights = np.array(self.schedule[self.next_stage][1], np.float64)
        self.next_stage += 1
        is_last = self.next_stage == len(self.schedule)
        self.next_change = INT64_MAX if is_last else self.schedule[self.next_stage][0]
        return self.build_table()

    def passes_done(self):
        live = [source for source, weight in zip(self.sources, self.live_weights) if weight]
        return [done for source in live for done in (<Lookahead>source).inner.passes_done()]

    cdef int build_table(self) except -1:
        cdef Py_ssize_t s
        self.heaviest = self.table_weight = self.spent_weight = 0
        for s in range(len(self.sources)):
            self.heaviest = max(self.heaviest, self.live_weights[s])
        self.table = AliasTable(self.live_weights) if self.heaviest else None
        for s in range(len(self.sources) if self.heaviest else 0):
            self.table_weight += self.live_weights[s] / self.heaviest
        return 0

    cdef bint spend(self, Py_ssize_t source) except -1:
        """Note that a source has run out; tell whether that changes the draws after."""
        self.spent_weight += self.live_weights[source] / self.heaviest
        self.live_weights[source] = 0
        if self.stop_at_first:
            self.table = None
        elif 2 * self.spent_weight >= self.table_weight:
            self.build_table()
        else:
            return False
        return True

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = 0
        while done < count and self.table is not None:
            if self.attempts == self.next_change:
                self.change_weights()
            done += self.deal(out, at + done, min(count - done, self.next_change - self.attempts))
        return done

    cdef int seek(self, int64_t place) except -1:
        """While no source runs out, it is enough to count their draws, and have each jump."""
        if place < self.place:
            self.begin(self.epoch)
        if self.length != UNKNOWN:
            place = min(place, self.length)
        cdef Py_ssize_t s, count, sources = len(self.sources)
        while self.place < place and self.table is not None:
            PyErr_CheckSignals()
            if self.attempts == self.next_change:
                self.change_weights()
            count = min(place - self.place, self.next_change - self.attempts, COUNTED_AT_ONCE)
            counts = self.scratch.room(sources + count)
            self.draw(counts + sources, count)
            kernels.group_choices(NULL, counts, counts + sources, count, sources)
            if not self.have_rows(counts):
                Cursor.seek(self, self.place + count)
                continue
            for s in range(sources):
                (<Lookahead>self.sources[s]).skip(counts[s])
            self.attempts += count
            self.place += count
        return 0

    cdef bint have_rows(self, const int64_t* counts) except -1:
        """Whether each source is sure to have so many more."""
        cdef Lookahead source
        for s in range(len(self.sources)):
            source = <Lookahead>self.sources[s]
            left = max(source.inner.length - source.inner.place, 0) + source.tail - source.head
            if counts[s] > left and not self.endless[s]:
                return False
        return True

    cdef void draw(self, int64_t* choices, Py_ssize_t count) noexcept:
        """The source of each of the next attempts."""
        self.table.draw(choices, count, fs_fold(self.key, self.epoch), self.attempts)

    cdef Py_ssize_t deal(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        """Make up to `count` attempts, and return how many rows they gave."""
        cdef Py_ssize_t i = 0, s, dealt, sources = len(self.sources)
        cdef int64_t* choices = self.scratch.room(2 * count + 1 + 3 * sources)
        cdef int64_t* places = choices + count  # in `out`, grouped by source
        cdef int64_t* starts = places + count + 1
        cdef int64_t* ends = starts + sources
        cdef int64_t* limits = ends + sources
        cdef int64_t offset
        cdef Lookahead source
        cdef bint runs_out = False

        self.draw(choices, count)
        kernels.group_choices(places, limits, choices, count, sources)
        for s in range(sources):
            starts[s], i = i, i + limits[s]
            limits[s] = starts[s] + (limits[s] and (<Lookahead>self.sources[s]).hold(limits[s]))
            ends[s], runs_out = i, runs_out or limits[s] < i
        dealt = count
        if runs_out:  # so the places close up, and the draws may change from some attempt on
            memcpy(ends, starts, sources * sizeof(int64_t))
            dealt = 0
            for i in range(count):
                s = choices[i]
                if ends[s] < limits[s]:
                    places[ends[s]] = dealt
                    ends[s] += 1
                    dealt += 1
                elif self.spend(s):
                    count = i + 1
                    break
        self.attempts += count

        for s in range(sources):
            if ends[s] > starts[s]:
                source, offset = <Lookahead>self.sources[s], self.offsets[s]
                indices = source.held.indices + source.head
                kernels.mask_and_add(indices, indices, ends[s] - starts[s], -1, offset)
                out.swap(at, places + starts[s], source.held, source.head, 1, ends[s] - starts[s])
                source.head += ends[s] - starts[s]
        return dealt
