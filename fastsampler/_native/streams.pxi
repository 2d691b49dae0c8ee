# Cursors over rows that Python code yields, singly or in chunks.


cdef object END = object()


cdef class StreamCursor(Cursor):
    """`open(epoch)` gives an iterable; `on_end(rows)` hears how many rows were in it."""

    cdef object open, on_end, iterator

    def __cinit__(self, Schema schema not None, open, on_end):
        self.schema, self.length, self.open, self.on_end = schema, UNKNOWN, open, on_end

    cdef int begin(self, uint64_t epoch) except -1:
        self.iterator = None
        return Cursor.begin(self, epoch)

    @cython.final
    cdef object next_item(self, int64_t rows_so_far):
        if self.iterator is None:
            self.iterator = iter(self.open(self.epoch))
        elif self.iterator is END:
            return END
        item = next(self.iterator, END)
        if item is END:
            self.iterator = END
            if self.on_end is not None:
                self.on_end(rows_so_far)
        return item

    @cython.final
    cdef inline int64_t ticket(self, Py_ssize_t ahead) noexcept:
        return self.place + ahead | (self.epoch & 1) * MOST_PLACES


@cython.final
cdef class RowCursor(StreamCursor):
    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done
        for done in range(count):
            row = self.next_item(self.place + done)
            if row is END:
                return done
            write_row(out, at + done, row)
            out.tickets[at + done] = self.ticket(done)
        return count


@cython.final
cdef class Ticketed:
    """A chunk whose rows already have their tickets."""

    cdef readonly cnp.ndarray tickets
    cdef readonly object chunk

    def __cinit__(self, tickets, chunk):
        self.tickets, self.chunk = np.array(tickets, np.int64), chunk


@cython.final
cdef class ChunkCursor(StreamCursor):
    cdef list fields
    cdef cnp.ndarray tickets
    cdef Py_ssize_t head, tail

    cdef int begin(self, uint64_t epoch) except -1:
        self.fields, self.head, self.tail = None, 0, 0
        return StreamCursor.begin(self, epoch)

    cdef bint next_chunk(self, int64_t rows_so_far) except -1:
        self.fields = self.tickets = None  # so that two chunks are never held at once
        chunk = self.next_item(rows_so_far)
        if chunk is END:
            return False
        if type(chunk) is Ticketed:
            self.tickets, chunk = (<Ticketed>chunk).tickets, (<Ticketed>chunk).chunk
        chunk, self.tail = _fields.as_chunk(chunk)
        self.head = 0
        if self.tail:  # an empty chunk may be of any type
            self.fields = [
                checked_field(self.schema, field, value, 1)
                for field, value in enumerate(fields_of(self.schema, chunk, 1))
            ]
        return True

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t i, part, done = 0
        while done < count:
            if self.head == self.tail:
                PyErr_CheckSignals()
                if not self.next_chunk(self.place + done):
                    break
                continue
            part = min(count - done, self.tail - self.head)
            for i in range(len(self.fields)):
                self.copy_field(i, out, at + done, part)
            if self.tickets is None:
                kernels.count_up(out.tickets + at + done, part, self.ticket(done))
            else:
                memcpy(out.tickets + at + done, int64_data(self.tickets) + self.head, part * 8)
            self.head += part
            done += part
        return done

    cdef int copy_field(self, int field, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef cnp.ndarray array = <cnp.ndarray>self.fields[field]
        cdef RowType row_type = <RowType>self.schema.types[field]
        cdef char* target = out.field_at(field, at)
        if not is_plain_memory(array, row_type):
            out.fields[field][at:at + count] = array[self.head:self.head + count]
            return 0
        cdef char* rows = cnp.PyArray_BYTES(array) + self.head * row_type.row_bytes
        cdef PyThreadState* released = release_gil_for(count * row_type.row_bytes)
        memcpy(target, rows, count * row_type.row_bytes)
        restore_gil(released)
        return 0


def read_chunks(Cursor cursor not None, uint64_t epoch, Py_ssize_t most):
    """Yield an epoch as Ticketed chunks, which start small so that the first row comes at once."""
    cdef Block block
    cdef Py_ssize_t count = 1
    cursor.begin(epoch)
    while True:
        block = Block(cursor.schema)
        block.reserve(count, 0)
        count = cursor.read(block, 0, count)
        if not count:
            return
        chunk = None if block.fields is None else block.arrays(count)
        yield Ticketed(block.ticket_array[:count], chunk)
        count = min(2 * count, rows_in(cursor.schema, SKIP_BYTES // 4), most)
