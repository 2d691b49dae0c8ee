"""Batch memory: aligned, and recycled once nothing refers to it."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF

import weakref

import numpy as np

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int dims, cnp.npy_intp* shape, cnp.npy_intp* strides,
        void* data, int flags, PyObject*,
    )

cdef enum:
    ALIGNMENT = 64
    MAX_SPARE_BYTES = 1 << 25  # beyond two spares, a pool keeps no more than this
    LARGE_BYTES = 1 << 25  # memory of this size is kept only while a loop runs

cdef set large_pools = set()  # weak references to those that have had such memory since they rested


@cython.final
@cython.no_gc
cdef class Pool:
    """Makes the arrays of one field. Touching fresh pages costs more than filling them, so it
    keeps the memory of those that have died."""

    def __cinit__(self, spec):
        dtype, shape = spec
        if len(shape) >= FS_MAX_DIMS:
            raise ValueError(f"a row must have under {FS_MAX_DIMS} dimensions, got {len(shape)}")
        self.spec, self.dtype, self.dims = spec, dtype, len(shape)
        self.holds_objects, row_bytes = dtype.hasobject, dtype.itemsize
        for axis, size in enumerate(shape):
            self.shape[axis], row_bytes = size, row_bytes * size
        self.row_bytes = row_bytes
        self.max_rows = (<int64_t>1 << 62) // max(self.row_bytes, 1)

    def __dealloc__(self):
        while self.spare_count:
            remove_spare(self, 0)

    def empty(self, Py_ssize_t count):
        """`allocate`, for Python."""
        return self.allocate(max(count, 0))

    cdef cnp.ndarray allocate(self, Py_ssize_t count):
        if count > self.max_rows:
            raise too_large(self, count)
        if self.holds_objects:
            return np.empty((count, *self.spec.shape), self.dtype)
        return leased(self, count, &count, 1)

    cdef cnp.ndarray allocate_padded(self, Py_ssize_t count, Py_ssize_t width):
        """`count` sequences, each of `width` of this pool's rows."""
        cdef Py_ssize_t[2] leading = [count, width]
        try:
            if not width or count <= self.max_rows // width:
                return leased(self, count * width, leading, 2)
        except MemoryError:
            pass
        raise MemoryError(
            f"{count:,} rows padded to {width:,} values do not fit in memory. "
            "Use a smaller batch size, length or multiple."
        )


cdef inline cnp.ndarray leased(Pool pool, Py_ssize_t count, const Py_ssize_t* leading, int axes):
    """An array of `count` rows, which stand along so many `leading` axes."""
    cdef Lease lease = Lease.__new__(Lease)
    lease.pool, lease.memory = pool, memory_for(pool, count)

    cdef cnp.npy_intp shape[FS_MAX_DIMS + 1]
    for axis in range(axes + pool.dims):
        shape[axis] = leading[axis] if axis < axes else pool.shape[axis - axes]
    cdef char* data = cnp.PyArray_BYTES(lease.memory)
    Py_INCREF(pool.dtype)
    cdef cnp.ndarray array = <cnp.ndarray>PyArray_NewFromDescr(
        <PyTypeObject*>cnp.ndarray, pool.dtype, axes + pool.dims, shape, NULL,
        data + (-<size_t>data) % ALIGNMENT, cnp.NPY_ARRAY_CARRAY, NULL,
    )
    cnp.set_array_base(array, lease)
    return array


cdef inline cnp.ndarray memory_for(Pool pool, Py_ssize_t count):
    cdef cnp.npy_intp capacity, size = count * pool.row_bytes + ALIGNMENT
    if size >= LARGE_BYTES:
        pool.resting = False
        large_pools.add(weakref.ref(pool, large_pools.discard))
    with cython.critical_section(pool):
        # The latest spare is the likeliest to be in cache.
        for at in range(pool.spare_count - 1, -1, -1):
            capacity = cnp.PyArray_DIM(<cnp.ndarray>pool.spares[at], 0)
            if capacity // 2 <= size <= capacity:
                return remove_spare(pool, at)
    try:
        return cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, 0)
    except MemoryError:
        raise too_large(pool, count) from None


cdef inline cnp.ndarray remove_spare(Pool pool, Py_ssize_t at):
    cdef cnp.ndarray memory = <cnp.ndarray>pool.spares[at]
    Py_DECREF(memory)
    pool.spare_bytes -= cnp.PyArray_DIM(memory, 0)
    pool.spare_count -= 1
    for at in range(at, pool.spare_count):
        pool.spares[at] = pool.spares[at + 1]
    return memory


cdef inline int add_spare(Pool pool, cnp.ndarray memory) except -1:
    if pool.resting and cnp.PyArray_DIM(memory, 0) >= LARGE_BYTES:
        return 0
    with cython.critical_section(pool):
        Py_INCREF(memory)
        pool.spares[pool.spare_count] = <PyObject*>memory
        pool.spare_count += 1
        pool.spare_bytes += cnp.PyArray_DIM(memory, 0)
        while pool.spare_count > (2 if pool.spare_bytes > MAX_SPARE_BYTES else MAX_SPARES):
            remove_spare(pool, 0)
    return 0


cdef int release_large_spares() except -1:
    """At the end of a loop. Large batches that are still alive will not be kept either."""
    cdef Pool pool
    while large_pools:
        pool = large_pools.pop()()
        if pool is not None:
            with cython.critical_section(pool):
                pool.resting = True
                while pool.spare_bytes >= LARGE_BYTES:
                    remove_spare(pool, 0)
    return 0


cdef too_large(Pool pool, count):
    return MemoryError(
        f"{count:,} rows of {pool.row_bytes:,} bytes do not fit in memory. "
        "Use a smaller batch size or buffer_size."
    )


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
            add_spare(self.pool, self.memory)


@cython.final
@cython.no_gc
cdef class Scratch:
    """Working room for numbers, which grows to the most that was asked for."""

    cdef int64_t* room(self, Py_ssize_t count) except NULL:
        if count >= self.capacity:
            grown = <int64_t*>PyMem_Realloc(self.data, (count + 1) * sizeof(int64_t))
            if not grown:
                raise MemoryError()
            self.data, self.capacity = grown, count + 1
        return self.data

    def __dealloc__(self):
        PyMem_Free(self.data)
