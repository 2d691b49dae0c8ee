# Rows that Python code yields, singly or in chunks, checked and copied into blocks.


cdef int collect(structure, value, list fields) except -1:
    """Append the fields of `value`; give 1 if it does not have `structure`."""
    cdef Py_ssize_t i
    if structure is None:
        fields.append(value)
        return isinstance(value, (tuple, dict))
    if isinstance(structure, tuple):
        if not isinstance(value, tuple) or len(<tuple>value) != len(<tuple>structure):
            return 1
        for i in range(len(<tuple>value)):
            if collect((<tuple>structure)[i], (<tuple>value)[i], fields):
                return 1
        return 0
    if not (type(value) is dict or _structure.is_mapping(value)) or len(value) != len(structure):
        return 1
    for key, inner in (<dict>structure).items():
        if key not in value or collect(inner, value[key], fields):
            return 1
    return 0


cdef list fields_of(Schema schema, value, int leading_dims):
    if schema.types is None:
        schema.learn(value, leading_dims)
    cdef list fields = []
    if collect(schema.structure, value, fields):
        raise ValueError(
            f"every row must have the structure of the first, "
            f"{_structure.sketch(schema.structure)}, got {_structure.sketch(value)}"
        )
    return fields


cdef inline bint has_type(cnp.ndarray array, RowType expected, int leading_dims) noexcept:
    return (
        cnp.PyArray_NDIM(array) == expected.dims + leading_dims
        and (
            cnp.PyArray_DESCR(array) == <cnp.PyArray_Descr*>expected.dtype
            or cnp.PyArray_EquivTypes(array.descr, expected.dtype)
        )
        and (
            not expected.dims
            or not memcmp(
                cnp.PyArray_DIMS(array) + leading_dims, expected.sizes,
                expected.dims * sizeof(cnp.npy_intp),
            )
        )
    )


cdef cnp.ndarray checked_field(Schema schema, Py_ssize_t field, value, int leading_dims):
    cdef RowType expected = <RowType>schema.types[field]
    if cnp.PyArray_CheckExact(value) and has_type(<cnp.ndarray>value, expected, leading_dims):
        return <cnp.ndarray>value
    cdef cnp.ndarray array = _fields.as_stream_field(value)
    if not has_type(array, expected, leading_dims):
        raise ValueError(
            f"{_structure.field_names(schema.structure)[field]} must keep the type of its first "
            f"row, {expected.dtype} of shape {expected.shape}, "
            f"got {array.dtype} of shape {(<object>array).shape[leading_dims:]}"
        )
    return array


cdef inline bint is_plain_memory(cnp.ndarray array, RowType row_type) noexcept:
    return cnp.PyArray_IS_C_CONTIGUOUS(array) and not row_type.holds_objects


cdef int write_row(Block out, Py_ssize_t at, row) except -1:
    cdef list fields = fields_of(out.schema, row, 0)
    cdef Py_ssize_t field
    cdef RowType row_type
    cdef cnp.ndarray array
    cdef char* target
    cdef int overflow
    for field in range(len(fields)):
        value, row_type = fields[field], <RowType>out.schema.types[field]
        target = out.field_at(field, at)
        if not row_type.dims:
            if type(value) is int and row_type.dtype is INT64:
                (<int64_t*>target)[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
                if not overflow:
                    continue
            elif type(value) is float and row_type.dtype.type_num == cnp.NPY_DOUBLE:
                (<double*>target)[0] = value
                continue
            elif type(value) is row_type.scalar_type:
                cnp.PyArray_ScalarAsCtype(value, target)
                continue
            elif type(value) is str and row_type.dtype.type_num == cnp.NPY_OBJECT:
                out.fields[field][at] = value
                continue
            elif type(value) is bool and row_type.dtype.type_num == cnp.NPY_BOOL:
                target[0] = value is True
                continue
        array = checked_field(out.schema, field, value, 0)
        if is_plain_memory(array, row_type):
            memcpy(target, cnp.PyArray_DATA(array), row_type.row_bytes)
        else:
            out.fields[field][at, ...] = array
    return 0


def stack_rows(rows, Py_ssize_t count, Pool pool):
    """A batch of the `count` rows that `rows` yields, each copied before the next is made."""
    cdef Block block = Block(Schema(pool))
    cdef Py_ssize_t done = 0
    block.reserve(count, 0)
    for row in rows:
        if done == count:
            done += 1
            break
        write_row(block, done, row)
        done += 1
    if done != count or not count:
        raise ValueError(f"expected {count} items, got {'more' if done > count else done}")
    return block.arrays(count)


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
