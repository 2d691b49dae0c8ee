# The full shuffle: an exactly uniform table while that is small, a cipher after.

cdef enum:
    LARGEST_TABLE = 1 << 16


cdef int set_cipher(fs_cipher* cipher, int64_t length, uint64_t key, int rounds) except -1:
    cdef int r, bits = 0
    while (length - 1) >> bits:
        bits += 1
    cipher.length, cipher.rounds, cipher.low_bits = length, rounds, bits // 2
    cipher.high_radix = ((length - 1) >> cipher.low_bits) + 1
    for r in range(rounds):
        cipher.keys[r][0] = <uint32_t>fs_bits(key, r)
        cipher.keys[r][1] = fs_bits(key, r) >> 32
    return 0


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
        self, Cursor inner not None, bint marked, uint64_t key, bint reshuffle, int64_t passes,
        int rounds=FS_CIPHER_ROUNDS,
    ):
        if inner.length == UNKNOWN or not 0 <= rounds <= FS_CIPHER_ROUNDS or rounds % 2:
            raise ValueError("a permutation needs a length and an even number of rounds")
        self.schema, self.inner, self.length = inner.schema, inner, inner.length
        self.marked, self.key, self.reshuffle = marked, key, reshuffle
        self.passes, self.rounds = passes, rounds
        self.table, self.listed = Scratch(), Block(inner.schema)

    cdef int begin(self, uint64_t epoch) except -1:
        self.ready = False
        return Cursor.begin(self, epoch)

    cdef int prepare(self) except -1:
        cdef uint64_t key = fs_fold(self.key, self.epoch if self.reshuffle else 0)
        cdef uint16_t* table
        cdef PyThreadState* released
        if self.length > LARGEST_TABLE:
            set_cipher(&self.cipher, self.length, key, self.rounds)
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
        cdef int64_t* tickets = out.tickets + at
        cdef int64_t rows, number
        cdef Py_ssize_t i
        if not self.ready:
            self.prepare()
        cdef PyThreadState* released = release_gil_for(count * 8)
        if self.length > LARGEST_TABLE:
            kernels.encipher(tickets, count, &self.cipher, self.place)
        else:
            kernels.widen_table(tickets, <uint16_t*>self.table.data + self.place, count)
        restore_gil(released)

        if self.passes == 1:
            self.mark(tickets, count)
        elif self.passes:
            rows = self.length // self.passes
            for i in range(count):
                number = tickets[i] // rows
                tickets[i] -= number * rows
                if self.marked:
                    tickets[i] |= ((first_pass(self.epoch, self.passes) + number) & 1) * MOST_PLACES
        else:
            for i in range(count):
                tickets[i] = self.listed.tickets[tickets[i]]
        return count
