# Batch memory: aligned, and recycled once nothing refers to it.

cdef enum:
    ALIGNMENT = 64
    MOST_SPARES = 16
    SPARE_BYTES = 1 << 25  # beyond two spares, a pool keeps no more than this

cdef cnp.dtype INT64 = np.dtype(np.int64)


@cython.final
@cython.no_gc
cdef class Pool:
    """Spare memory for one field. Touching fresh pages costs more than filling them."""

    cdef PyObject* spares[MOST_SPARES + 1]  # a list would reallocate as it empties and fills
    cdef Py_ssize_t count, spare_bytes

    def __dealloc__(self):
        while self.count:
            self.remove(0)

    cdef inline cnp.ndarray remove(self, Py_ssize_t at):
        cdef cnp.ndarray memory = <cnp.ndarray>self.spares[at]
        Py_DECREF(memory)
        self.spare_bytes -= cnp.PyArray_DIM(memory, 0)
        self.count -= 1
        while at < self.count:
            self.spares[at] = self.spares[at + 1]
            at += 1
        return memory

    cdef inline cnp.ndarray take(self, Py_ssize_t size):
        cdef Py_ssize_t i, capacity
        with cython.critical_section(self):
            # The latest spare is the likeliest to be in cache.
            for i in range(self.count - 1, -1, -1):
                capacity = cnp.PyArray_DIM(<cnp.ndarray>self.spares[i], 0)
                if size <= capacity and capacity // 2 <= size:
                    return self.remove(i)
        return None

    cdef inline int give(self, cnp.ndarray memory) except -1:
        with cython.critical_section(self):
            Py_INCREF(memory)
            self.spares[self.count] = <PyObject*>memory
            self.count += 1
            self.spare_bytes += cnp.PyArray_DIM(memory, 0)
            while self.count > (2 if self.spare_bytes > SPARE_BYTES else MOST_SPARES):
                self.remove(0)
        return 0


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Lease:
    """The base of a batch. It dies with the batch's last view or tensor, and returns the memory."""

    cdef Pool pool
    cdef cnp.ndarray memory

    def __getbuffer__(self, Py_buffer* view, int flags):
        # NumPy asks for this before it lets a batch be made writable again.
        PyBuffer_FillInfo(view, self, cnp.PyArray_DATA(self.memory), len(self.memory), 0, flags)

    def __dealloc__(self):
        if self.memory is not None:
            self.pool.give(self.memory)


@cython.final
@cython.no_gc
cdef class RowType:
    """The dtype and shape of a field's rows, and a maker of arrays of them."""

    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape
    cdef Py_ssize_t row_bytes, most_rows
    cdef int dims
    cdef cnp.npy_intp sizes[FS_MAX_DIMS]
    cdef bint holds_objects
    cdef object scalar_type  # of NumPy, if the rows are single numbers
    cdef Pool pool

    def __cinit__(self, cnp.dtype dtype not None, tuple shape not None, Pool pool=None):
        if len(shape) >= FS_MAX_DIMS:
            raise ValueError(f"a row must have under {FS_MAX_DIMS} dimensions, got {len(shape)}")
        self.dtype, self.shape, self.dims = dtype, shape, len(shape)
        self.holds_objects = dtype.hasobject
        if not shape and cnp.PyTypeNum_ISNUMBER(dtype.type_num):
            self.scalar_type = <object>dtype.typeobj
        self.pool = Pool() if pool is None else pool
        row_bytes = <object>dtype.itemsize
        for d, size in enumerate(shape):
            self.sizes[d] = size
            row_bytes *= size
        self.row_bytes = row_bytes
        self.most_rows = MOST_PLACES // max(self.row_bytes, 1)

    cdef cnp.ndarray allocate(self, Py_ssize_t count):
        if count > self.most_rows:
            raise self.too_large(count)
        if self.holds_objects:
            return np.empty((count, *self.shape), self.dtype)
        cdef cnp.npy_intp size = count * self.row_bytes + ALIGNMENT
        cdef Lease lease = Lease.__new__(Lease)
        lease.pool = self.pool
        lease.memory = self.pool.take(size)
        if lease.memory is None:
            try:
                lease.memory = cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, 0)
            except MemoryError:
                raise self.too_large(count) from None

        cdef cnp.npy_intp shape[FS_MAX_DIMS + 1]
        cdef int d
        shape[0] = count
        for d in range(self.dims):
            shape[d + 1] = self.sizes[d]
        cdef char* data = cnp.PyArray_BYTES(lease.memory)
        Py_INCREF(self.dtype)
        cdef cnp.ndarray array = <cnp.ndarray>PyArray_NewFromDescr(
            <PyTypeObject*>cnp.ndarray, self.dtype, self.dims + 1, shape, NULL,
            data + (-<size_t>data) % ALIGNMENT, cnp.NPY_ARRAY_CARRAY, NULL,
        )
        cnp.set_array_base(array, lease)
        return array

    cdef too_large(self, count):
        return MemoryError(
            f"{count:,} rows of {self.row_bytes:,} bytes do not fit in memory. "
            "Use a smaller batch size or buffer_size."
        )


cdef inline int64_t* int64_data(cnp.ndarray array) noexcept:
    return <int64_t*>cnp.PyArray_DATA(array)


@cython.final
@cython.no_gc
cdef class Scratch:
    """Working room for numbers, which grows to the most that was asked for."""

    cdef int64_t* data
    cdef Py_ssize_t capacity

    cdef int64_t* room(self, Py_ssize_t count) except NULL:
        cdef void* grown
        if count >= self.capacity:
            grown = PyMem_Realloc(self.data, (count + 1) * sizeof(int64_t))
            if not grown:
                raise MemoryError()
            self.data, self.capacity = <int64_t*>grown, count + 1
        return self.data

    def __dealloc__(self):
        PyMem_Free(self.data)
