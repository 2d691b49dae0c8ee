# What orders move about. Every row has a ticket: its number before any ordering. A Dataset's
# rows are only their tickets; a Stream's rows also bring their fields along.

cdef int64_t TICKET_MASK = MOST_PLACES - 1


@cython.final
cdef class Schema:
    """The structure and types that all rows of one pipeline share, learnt from the first row."""

    cdef RowType ticket_type
    cdef object structure
    cdef list types  # of the fields; None until there are any
    cdef Pool pool

    def __cinit__(self, Pool pool=None):
        self.ticket_type = RowType(INT64, ())
        self.pool = pool

    cdef int learn(self, example, int leading_dims) except -1:
        arrays = [_fields.as_stream_field(leaf) for leaf in _structure.leaves(example)]
        if not arrays:
            raise ValueError(f"a row must have at least one field, got {example!r}")
        self.structure = _structure.outline(example)
        self.types = [RowType(a.dtype, a.shape[leading_dims:], self.pool) for a in arrays]
        return 0


@cython.final
cdef class Block:
    """Room for some rows."""

    cdef Schema schema
    cdef Py_ssize_t capacity
    cdef cnp.ndarray ticket_array
    cdef int64_t* tickets
    cdef list fields

    def __cinit__(self, Schema schema not None):
        self.schema = schema

    cdef int reserve(self, Py_ssize_t capacity, Py_ssize_t kept) except -1:
        """Grow to `capacity` rows, keeping the first `kept`."""
        if capacity <= self.capacity:
            return 0
        cdef Block old = None
        if kept:
            old = Block(self.schema)
            old.ticket_array, old.tickets, old.fields = self.ticket_array, self.tickets, self.fields
        self.ticket_array = self.schema.ticket_type.allocate(capacity)
        self.tickets, self.capacity, self.fields = int64_data(self.ticket_array), capacity, None
        return self.swap(0, NULL, old, 0, 1, kept)

    cdef char* field_at(self, Py_ssize_t field, Py_ssize_t row) except NULL:
        if self.fields is None:
            self.fields = [(<RowType>each).allocate(self.capacity) for each in self.schema.types]
        return (
            cnp.PyArray_BYTES(<cnp.ndarray>self.fields[field])
            + row * (<RowType>self.schema.types[field]).row_bytes
        )

    cdef int swap(
        self, Py_ssize_t at, const int64_t* slots, Block other, Py_ssize_t start, int step,
        Py_ssize_t count,
    ) except -1:
        """Swap row `start + i * step` of `other` with row `at + slots[i]`, or `at + i`, here."""
        if not count:
            return 0
        exchange(<char*>(self.tickets + at), slots, <char*>(other.tickets + start), step, count, 8)
        cdef Py_ssize_t field
        if self.schema.types is not None:
            for field in range(len(self.schema.types)):
                exchange(
                    self.field_at(field, at), slots, other.field_at(field, start), step, count,
                    (<RowType>self.schema.types[field]).row_bytes,
                )
        return 0

    cdef object arrays(self, Py_ssize_t count):
        """The first `count` rows, in their structure."""
        fields = self.fields if count == self.capacity else [f[:count] for f in self.fields]
        structure = self.schema.structure
        if structure is None:
            return fields[0]
        if type(structure) is tuple and (<tuple>structure).count(None) == len(<tuple>structure):
            return tuple(fields)
        return _structure.fill(structure, fields)


cdef inline void exchange(
    char* cells, const int64_t* slots, char* rows, int step, Py_ssize_t count, Py_ssize_t size
) noexcept:
    cdef PyThreadState* released = release_gil_for(count * size)
    kernels.exchange(cells, slots, rows, step * size, count, size)
    restore_gil(released)
