# Sources turn a plan's rows into arrays. A dataset's sources stand in tuples and dicts, in the
# structure that its batches will have.


cdef class Source:
    """One field. A subclass in Python writes `read(rows)`."""

    cdef object take(self, Plan plan):
        return self.read(plan.row_array())

    def __reduce__(self):
        return type(self), self.arguments()

    def arguments(self):
        """What the constructor needs to make this source again."""
        return ()


cdef object take(tree, Plan plan):
    cdef Py_ssize_t i
    if type(tree) is tuple:
        batch = PyTuple_New(len(<tuple>tree))
        for i in range(len(<tuple>tree)):
            field = take((<tuple>tree)[i], plan)
            Py_INCREF(field)
            PyTuple_SET_ITEM(batch, i, field)
        return batch
    if type(tree) is dict:
        return {key: take(inner, plan) for key, inner in (<dict>tree).items()}
    if isinstance(tree, Source):
        return (<Source>tree).take(plan)
    return type(tree)(*take(tuple(tree), plan))  # a named tuple


def take_rows(tree, rows):
    """The batch of `rows`, an array of indices."""
    # A copy, so that nobody can change the rows once they are checked.
    cdef cnp.ndarray own = np.array(rows, np.int64).reshape(-1)
    return take(tree, plan_for(window_of(own, own, len(own))))


cdef class TypedSource(Source):
    """A source whose rows are known before any is read."""

    cdef RowType row_type
    cdef readonly int64_t length

    @property
    def dtype(self):
        return self.row_type.dtype

    @property
    def row_shape(self):
        return self.row_type.shape


cdef class PartedSource(TypedSource):
    """Rows that stand in several evenly spaced runs, end to end."""

    cdef fs_array layout
    cdef Scratch part_memory

    cdef int set_parts(self, parts) except -1:
        """Each part is (rows, base, stride)."""
        self.part_memory = Scratch()
        cdef fs_part* table = <fs_part*>self.part_memory.room(3 * len(parts))
        self.layout.parts, self.layout.part_count = table, len(parts)
        for rows, base, stride in parts:
            table[0] = fs_part(self.length, base, stride)
            table += 1
            self.length += rows
        return 0

    cdef object take(self, Plan plan):
        plan.check_rows(self.length)
        cdef cnp.ndarray out = self.row_type.allocate(plan.job.batch.count)
        plan.submit(Task(cnp.PyArray_BYTES(out), self.layout.row_bytes, &self.layout, NULL))
        return out


@cython.final
cdef class RangeSource(PartedSource):
    """The values of some ranges, never materialised."""

    cdef readonly tuple ranges

    def __cinit__(self, *ranges):
        self.ranges, self.row_type = ranges, RowType(INT64, ())
        self.set_parts([(len(r), r.start, r.step if len(r) > 1 else 1) for r in ranges])

    def arguments(self):
        return self.ranges

    cdef object take(self, Plan plan):
        plan.check_rows(self.length)
        cdef const fs_batch* batch = &plan.job.batch
        cdef cnp.ndarray out = self.row_type.allocate(batch.count)
        cdef int64_t* values = int64_data(out)
        cdef PyThreadState* released = release_gil_for(batch.count * 8)
        kernels.locate(values, &self.layout, batch.rows, batch.count)
        restore_gil(released)
        return out


@cython.final
cdef class ArraySource(PartedSource):
    """Arrays of plain bytes that agree in dtype and in the shape and strides of a row."""

    cdef readonly tuple arrays
    cdef list pins

    def __cinit__(self, *arrays):
        # Views of our own, whose shape and dtype no one else can change.
        self.arrays = tuple([(<cnp.ndarray?>array).view(np.ndarray) for array in arrays])
        first = self.arrays[0]
        if first.dtype.hasobject or len({_arrays.row_layout(a) for a in self.arrays}) > 1:
            raise TypeError("an ArraySource takes arrays of plain bytes and of one layout")
        self.pins = [_arrays.pin(array) for array in self.arrays]
        self.layout.swapped = _arrays.swapped_size(first.dtype)
        dtype = first.dtype.newbyteorder("=") if self.layout.swapped else first.dtype
        self.row_type = RowType(dtype, first.shape[1:])
        self.set_parts([
            (len(a), <size_t>cnp.PyArray_DATA(<cnp.ndarray>a), a.strides[0]) for a in self.arrays
        ])
        self.describe_row(first)

    cdef void describe_row(self, cnp.ndarray array) noexcept:
        """Merge dimensions that adjoin in memory, and make the longest run of bytes."""
        cdef fs_array* layout = &self.layout
        cdef Py_ssize_t size, stride
        cdef int d
        for d in range(1, cnp.PyArray_NDIM(array)):
            size, stride = cnp.PyArray_DIM(array, d), cnp.PyArray_STRIDE(array, d)
            if size == 1:
                continue
            if layout.dims and layout.strides[layout.dims - 1] == size * stride:
                layout.dims -= 1
                size *= layout.shape[layout.dims]
            layout.shape[layout.dims], layout.strides[layout.dims] = size, stride
            layout.dims += 1
        layout.row_bytes, layout.run = self.row_type.row_bytes, cnp.PyArray_ITEMSIZE(array)
        if layout.dims and layout.strides[layout.dims - 1] == layout.run:
            layout.dims -= 1
            layout.run *= layout.shape[layout.dims]

    def arguments(self):
        return tuple([_arrays.portable(array) for array in self.arrays])


@cython.final
cdef class SpanningSource(PartedSource):
    """Windows of `window` consecutive rows, over contiguous arrays that stand end to end."""

    cdef ArraySource inner

    def __cinit__(self, ArraySource inner not None, Py_ssize_t window):
        if not 0 < window <= inner.length or not all(a.flags.c_contiguous for a in inner.arrays):
            raise ValueError("a SpanningSource takes contiguous arrays, and a window that fits")
        self.inner, self.layout, self.length = inner, inner.layout, inner.length - window + 1
        self.row_type = RowType(inner.dtype, (window, *inner.row_shape))
        self.layout.window, self.layout.row_bytes = window, self.row_type.row_bytes

    def arguments(self):
        return self.inner, self.layout.window


@cython.final
cdef class RowListSource(Source):
    """The rows' own numbers, as a list."""

    cdef object take(self, Plan plan):
        cdef Py_ssize_t i
        rows = PyList_New(plan.job.batch.count)
        for i in range(plan.job.batch.count):
            row = <object>plan.job.batch.rows[i]
            Py_INCREF(row)
            PyList_SET_ITEM(rows, i, row)
        return rows


@cython.final
cdef class ValidSource(TypedSource):
    """Which rows are real, and not padding."""

    def __cinit__(self):
        self.row_type = RowType(np.dtype(np.bool_), ())

    cdef object take(self, Plan plan):
        cdef const fs_batch* batch = &plan.job.batch
        cdef cnp.ndarray out = self.row_type.allocate(batch.count)
        cdef Py_ssize_t real = max(0, min(batch.count, batch.real - batch.offset))
        memset(cnp.PyArray_BYTES(out), True, real)
        memset(cnp.PyArray_BYTES(out) + real, False, batch.count - real)
        return out


@cython.final
cdef class StreamedSource(Source):
    """The rows that a Stream's plan brings with it."""

    cdef object take(self, Plan plan):
        return plan.streamed


@cython.final
cdef class AppendedSource(Source):
    """One more field after a source whose structure shows only in its batches."""

    cdef readonly object inner, name, extra

    def __cinit__(self, inner, name, extra):
        self.inner, self.name, self.extra = inner, name, extra

    def arguments(self):
        return self.inner, self.name, self.extra

    cdef object take(self, Plan plan):
        return _structure.with_field(take(self.inner, plan), self.name, take(self.extra, plan))


def map_plain_arrays(fn, batch):
    """`fn` of an array, or of each in a flat tuple or dict; None unless all are writable,
    contiguous arrays of native numbers, as fresh batches are."""
    if type(batch) is tuple:
        for field in <tuple>batch:
            if not is_plain_array(field):
                return None
        return tuple([fn(field) for field in <tuple>batch])
    if type(batch) is dict:
        for field in (<dict>batch).values():
            if not is_plain_array(field):
                return None
        return {key: fn(field) for key, field in (<dict>batch).items()}
    return fn(batch) if is_plain_array(batch) else None


cdef inline bint is_plain_array(value) noexcept:
    if not cnp.PyArray_CheckExact(value) or not cnp.PyArray_ISCARRAY(<cnp.ndarray>value):
        return False
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>value)
    return number <= cnp.NPY_DOUBLE or number == cnp.NPY_FLOAT16
