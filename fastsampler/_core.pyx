"""The shuffle core: index permutations and the buffered shuffle, and the cursors that feed them.

A cursor reads one order forward, a block of rows at a time. Most wrap another cursor.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint16_t
from libc.string cimport memset

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil
from fastsampler._base.kernels cimport (
    FS_CIPHER_ROUNDS, FS_GOLDEN, fs_bits, fs_cipher, fs_fold, fs_set_cipher
)
from fastsampler._base.memory cimport Pool

cdef enum:
    CHUNK = 1 << 14  # the most rows that a cursor makes between two looks for Ctrl-C
    SKIP_BYTES = 1 << 20
    LARGEST_TABLE = 1 << 16  # a longer permutation is a cipher, which needs no table


cdef class Cursor:
    """Subclasses write `produce`; also `begin` if they keep state, and `seek` if they can jump."""

    cdef int begin(self, uint64_t epoch) except -1:
        self.epoch, self.place = epoch, 0
        return 0

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        """Write the rows from `self.place` on; fewer than `count` only at the end."""
        raise NotImplementedError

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

    def passes_done(self):
        """For each source that still has rows, how many times an endless repeat has gone round."""
        return [0]

    def indices(self, uint64_t epoch):
        """The indices of a whole epoch of known length."""
        cdef Block block = Block(self.schema)
        self.begin(epoch)
        block.reserve(max(self.length, 1), 0)
        return block.index_array[:self.read(block, 0, self.length)]


cdef Py_ssize_t rows_in(Schema schema, Py_ssize_t size) except -1:
    cdef Py_ssize_t row_bytes = sizeof(int64_t)
    for pool in schema.pools or ():
        row_bytes += (<Pool>pool).row_bytes
    return min(max(size // row_bytes, 1), CHUNK)


cdef class DirectCursor(Cursor):
    """An order in which the row at any place is known without those before it."""

    cdef int seek(self, int64_t place) except -1:
        self.place = place if self.length == UNKNOWN else min(place, self.length)
        return 0


@cython.final
cdef class InOrderCursor(DirectCursor):
    def __cinit__(self, Schema schema not None, int64_t length):
        self.schema, self.length = schema, length

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        kernels.count_up(out.indices + at, count, self.place)
        return count


cdef inline uint64_t first_pass(uint64_t epoch, int64_t count) noexcept:
    """Where an epoch of `count` passes starts. Endless epochs lie too far apart to meet."""
    return epoch * (FS_GOLDEN if count == UNKNOWN else <uint64_t>count)


cdef inline int64_t pass_bits(Cursor cursor, uint64_t number) noexcept:
    """What to add to an index to say that it belongs to the pass of this number."""
    return <int64_t>((number - cursor.epoch) << cursor.schema.index_bits)


@cython.final
cdef class RepeatCursor(Cursor):
    cdef Cursor inner
    cdef int64_t count, pass_number

    def __cinit__(self, Cursor inner not None, count):
        self.schema, self.inner = inner.schema, inner
        self.count = UNKNOWN if count is None else count
        self.length = UNKNOWN if count is None or inner.length == UNKNOWN else count * inner.length

    cdef int begin(self, uint64_t epoch) except -1:
        Cursor.begin(self, epoch)
        return self.begin_pass(0)

    def passes_done(self):
        return [self.pass_number if self.count == UNKNOWN else 0]

    cdef int begin_pass(self, int64_t number) except -1:
        self.pass_number = number
        return self.inner.begin(first_pass(self.epoch, self.count) + number)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = self.read_pass(out, at, count)
        while done < count and self.pass_number + 1 != self.count:
            if self.count == UNKNOWN and not self.inner.place:
                raise ValueError("repeat() without end needs at least 1 row a pass, got 0 rows")
            self.begin_pass(self.pass_number + 1)
            done += self.read_pass(out, at + done, count - done)
        return done

    cdef Py_ssize_t read_pass(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        count = self.inner.read(out, at, count)
        indices = out.indices + at
        kernels.mask_and_add(indices, indices, count, -1, pass_bits(self, self.inner.epoch))
        return count

    cdef int seek(self, int64_t place) except -1:
        if self.inner.length <= 0:
            return Cursor.seek(self, place)
        cdef int64_t number = place // self.inner.length
        if self.count != UNKNOWN:
            place, number = min(place, self.length), min(number, self.count - 1)
        if number != self.pass_number:
            self.begin_pass(number)
        self.place = place
        return self.inner.seek(place - number * self.inner.length)


@cython.final
cdef class Lookahead(Cursor):
    """Another cursor's rows, some of which can be counted before they are taken."""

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

    cdef int skip(self, int64_t count) except -1:
        """Pass over rows that are sure to exist."""
        cdef Py_ssize_t held = min(count, self.tail - self.head)
        self.head += held
        return self.inner.seek(self.inner.place + count - held) if count > held else 0

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done = min(count, self.tail - self.head)
        out.swap(at, NULL, self.held, self.head, 1, done)
        self.head += done
        if done < count and not self.exhausted:
            done += self.inner.read(out, at + done, count - done)
            self.exhausted = done < count
        return done


@cython.final
cdef class PermutationCursor(DirectCursor):
    """Permutes the rows of `inner`.

    If those are `passes` whole passes over the data, their order cannot matter and they are never
    read. With no `passes` they are read into memory once an epoch. Only tests weaken `rounds`.
    """

    cdef Cursor inner
    cdef int64_t passes
    cdef uint64_t key
    cdef bint reshuffle, ready
    cdef int rounds
    cdef fs_cipher cipher
    cdef Scratch table
    cdef Block listed

    def __cinit__(
        self, Cursor inner not None, uint64_t key, bint reshuffle, int64_t passes,
        int rounds=FS_CIPHER_ROUNDS,
    ):
        if inner.length == UNKNOWN or not 0 <= rounds <= FS_CIPHER_ROUNDS or rounds % 2:
            raise ValueError("a permutation needs a length and an even number of rounds")
        self.schema, self.inner, self.length = inner.schema, inner, inner.length
        self.key, self.reshuffle = key, reshuffle
        self.passes, self.rounds = passes, rounds
        self.table, self.listed = Scratch(), Block(inner.schema)

    cdef int begin(self, uint64_t epoch) except -1:
        self.ready = False
        return Cursor.begin(self, epoch)

    cdef int prepare(self) except -1:
        cdef uint64_t key = fs_fold(self.key, self.epoch if self.reshuffle else 0)
        cdef uint16_t* table
        if self.length > LARGEST_TABLE:
            fs_set_cipher(&self.cipher, self.length, key, self.rounds)
        else:
            table = <uint16_t*>self.table.room(self.length // 4)
            released = release_gil_for(self.length * 8)
            kernels.shuffle_table(table, self.length, key)
            restore_gil(released)
        if not self.passes:
            self.inner.begin(self.epoch)
            self.inner.top_up(self.listed, 0, self.length)
        self.ready = True
        return 0

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef int64_t* indices = out.indices + at
        cdef int64_t rows, number
        cdef Py_ssize_t i
        if not self.ready:
            self.prepare()
        released = release_gil_for(count * 8)
        if self.length > LARGEST_TABLE:
            kernels.encipher(indices, count, &self.cipher, self.place)
        else:
            kernels.widen_table(indices, <uint16_t*>self.table.data + self.place, count)
        restore_gil(released)

        if not self.passes:
            for i in range(count):
                indices[i] = self.listed.indices[indices[i]]
        elif self.passes > 1:
            rows, first = self.length // self.passes, first_pass(self.epoch, self.passes)
            for i in range(count):
                number = indices[i] // rows
                indices[i] += pass_bits(self, first + number) - number * rows
        return count


@cython.final
cdef class DealCursor(Cursor):
    """Takes each pass from the next of `deals` tables, end to end and each as long as `inner`."""

    cdef Cursor inner
    cdef uint64_t deals

    def __cinit__(self, Cursor inner not None, uint64_t deals):
        self.schema, self.inner, self.length, self.deals = inner.schema, inner, inner.length, deals

    cdef int begin(self, uint64_t epoch) except -1:
        Cursor.begin(self, epoch)
        return self.inner.begin(epoch)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        count = self.inner.read(out, at, count)
        indices = out.indices + at
        kernels.mask_and_add(indices, indices, count, -1, self.epoch % self.deals * self.length)
        return count

    cdef int seek(self, int64_t place) except -1:
        self.place = min(place, self.length)
        return self.inner.seek(place)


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

    def passes_done(self):
        return self.inner.passes_done()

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
                memset(self.buffer.indices, 0, self.size * sizeof(int64_t))
                self.inner.seek(start + self.size)
                self.place, self.fill, self.filled, self.draining = start, self.size, True, False
        return Cursor.seek(self, place)

    cdef int64_t replay_start(self, int64_t place) except -1:
        """A late place such that every slot is refilled between it and `place`; or 0."""
        if self.length != UNKNOWN:
            place = min(place, self.length - self.size)
        if place <= self.size:
            return 0
        cdef bytearray flags = bytearray(self.size)
        cdef char* seen = flags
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


def random_words(uint64_t key, list counters):
    """32 bits for each counter, to seed the generators of other libraries with."""
    return [fs_bits(key, counter) >> 32 for counter in counters]
