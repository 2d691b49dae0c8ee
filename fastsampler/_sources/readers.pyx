"""Readers turn a plan's rows into a batch. `Source.open` gives one."""

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.time cimport perf_counter_ns
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil
from fastsampler._base.kernels cimport fs_part
from fastsampler._base.memory cimport int64_data
from fastsampler._base.tree_walk cimport unflatten, walk
from fastsampler._sources.plans cimport Task, plan_for, planned_rows

import numpy as np

from fastsampler._base.specs import INDEX_SPEC, FieldSpec

cnp.import_array()

cdef enum:
    # A check is a system call. A loop that does any work of its own has one at each step.
    NANOSECONDS_BETWEEN_CHECKS = 20_000


cdef class Reader:
    """Several threads may call `read` at once."""

    cdef object read(self, Plan plan):
        raise NotImplementedError

    def take(self, rows):
        """The batch of `rows`, an array of indices."""
        # A copy, so that nobody can change the rows once they are checked.
        own = np.array(rows, np.int64).reshape(-1)
        return self.read(plan_for(planned_rows(own, own, len(own))))


@cython.final
cdef class PythonReader(Reader):
    """Gives `function(rows)`, for an array of the rows."""

    cdef object function

    def __cinit__(self, function):
        self.function = function

    cdef object read(self, Plan plan):
        return self.function(plan.rows())


@cython.final
cdef class TreeReader(Reader):
    """Reads from readers in tuples and dicts, and gives `finish` of the result if that is set."""

    cdef object readers, finish

    def __cinit__(self, readers, finish=None):
        self.readers, self.finish = readers, finish

    cdef object read(self, Plan plan):
        batch = walk(self.readers, read_field, plan)
        return batch if self.finish is None else self.finish(batch)


@cython.final
cdef class DecodingReader(Reader):
    """Gives `decode(batch, rows)` of another reader's batch."""

    cdef Reader inner
    cdef object decode

    def __cinit__(self, Reader inner not None, decode):
        self.inner, self.decode = inner, decode

    cdef object read(self, Plan plan):
        return self.decode(self.inner.read(plan), plan.rows())


cdef read_field(reader, plan):
    return (<Reader>reader).read(<Plan>plan)


cdef class PartsReader(Reader):
    """Rows that stand in several evenly spaced parts, end to end. A part is (rows, base, step)."""

    def __init__(self, spec, list parts):
        self.pool, self.part_memory = Pool(spec), Scratch()
        cdef fs_part* table = <fs_part*>self.part_memory.room(3 * len(parts))
        self.layout.parts, self.layout.part_count = table, len(parts)
        for number, (rows, base, stride) in enumerate(parts):
            table[number] = fs_part(self.length, base, stride)
            self.length += rows

    cdef int check_rows(self, Plan plan) except -1:
        cdef uint64_t largest = plan.planned.largest
        if plan.share.count and largest >= <uint64_t>self.length:
            raise IndexError(f"rows must be in 0..{self.length - 1}, got {<int64_t>largest}")
        if self.checks and perf_counter_ns() > self.next_check:
            for check in self.checks:
                check()
            self.next_check = perf_counter_ns() + len(self.checks) * NANOSECONDS_BETWEEN_CHECKS
        return 0


@cython.final
cdef class RangeReader(PartsReader):
    def __init__(self, ranges):
        parts = [(len(each), each.start, each.step if len(each) > 1 else 1) for each in ranges]
        PartsReader.__init__(self, INDEX_SPEC, parts)

    cdef object read(self, Plan plan):
        self.check_rows(plan)
        cdef cnp.ndarray out = self.pool.allocate(plan.share.count)
        cdef int64_t* values = int64_data(out)
        released = release_gil_for(plan.share.count * 8)
        kernels.locate(values, &self.layout, plan.share.rows, plan.share.count)
        restore_gil(released)
        return out


cdef class ArrayReader(PartsReader):
    """Gathers from arrays of plain bytes that agree in dtype and in the layout of a row.

    With `window`, the arrays are contiguous and each row is so many of theirs. `checks` are
    functions that raise if the arrays can no longer be read.
    """

    def __init__(self, arrays, spec, Py_ssize_t window=0, list checks=None):
        self.arrays, self.checks = tuple(arrays), checks
        parts = [(len(a), <size_t>cnp.PyArray_DATA(a), cnp.PyArray_STRIDE(a, 0)) for a in arrays]
        PartsReader.__init__(self, spec, parts)
        describe_row(&self.layout, arrays[0])
        self.layout.window, self.layout.row_bytes = window, self.pool.row_bytes
        self.length -= max(window - 1, 0)

    cdef object read(self, Plan plan):
        self.check_rows(plan)
        cdef cnp.ndarray out = self.pool.allocate(plan.share.count)
        cdef Task task = Task(
            kernels.gather, cnp.PyArray_BYTES(out), self.layout.row_bytes, &self.layout, NULL
        )
        plan.submit(&task, &plan.share)
        return out


@cython.final
cdef class TensorReader(ArrayReader):
    """For arrays that lie in tensors, whose memory torch may move at any time that it has the GIL.

    So this looks them up for each batch, and gathers at once, without giving the GIL up.
    """

    cdef list places  # for each tensor: its part, a function that gives its address, an offset

    def __init__(self, arrays, spec, window, checks, held):
        ArrayReader.__init__(self, arrays, spec, window, checks)
        tensors = [(at, each) for at, each in enumerate(held) if each.storage is not None]
        self.places = [(at, each.storage.data_ptr, each.offset) for at, each in tensors]

    cdef object read(self, Plan plan):
        self.check_rows(plan)
        cdef cnp.ndarray out = self.pool.allocate(plan.share.count)
        for part, address, offset in self.places:
            (<fs_part*>self.layout.parts)[<int>part].base = <int64_t>address() + <int64_t>offset
        kernels.gather(cnp.PyArray_BYTES(out), &self.layout, &plan.share, NULL)
        return out


cdef void describe_row(fs_array* layout, cnp.ndarray array) noexcept:
    """Merge dimensions that adjoin in memory, and make the longest run of bytes."""
    cdef Py_ssize_t size, stride
    for axis in range(1, cnp.PyArray_NDIM(array)):
        size, stride = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
        if size == 1:
            continue
        if layout.dims and layout.strides[layout.dims - 1] == size * stride:
            layout.dims -= 1
            size *= layout.shape[layout.dims]
        layout.shape[layout.dims], layout.strides[layout.dims] = size, stride
        layout.dims += 1
    layout.run = cnp.PyArray_ITEMSIZE(array)
    if layout.dims and layout.strides[layout.dims - 1] == layout.run:
        layout.dims -= 1
        layout.run *= layout.shape[layout.dims]


@cython.final
cdef class RowListReader(Reader):
    """The rows' own numbers, as a list."""

    cdef object read(self, Plan plan):
        cdef object row
        rows = PyList_New(plan.share.count)
        for i in range(plan.share.count):
            row = plan.share.rows[i]
            Py_INCREF(row)
            PyList_SET_ITEM(rows, i, row)
        return rows


@cython.final
cdef class ValidReader(Reader):
    """Which rows are real, and not padding."""

    cdef Pool pool

    def __cinit__(self):
        self.pool = Pool(FieldSpec(np.dtype(bool)))

    cdef object read(self, Plan plan):
        cdef Py_ssize_t count = plan.share.count
        cdef Py_ssize_t real = max(0, min(count, plan.share.real - plan.share.offset))
        cdef cnp.ndarray out = self.pool.allocate(count)
        memset(cnp.PyArray_BYTES(out), True, real)
        memset(cnp.PyArray_BYTES(out) + real, False, count - real)
        return out


@cython.final
cdef class StreamReader(Reader):
    """The rows that a Stream's plan brings with it."""

    cdef object read(self, Plan plan):
        return plan.streamed


@cython.final
cdef class ZipReader(Reader):
    """Reads each member of a zip by that member's own plan."""

    cdef object structure
    cdef list readers

    def __cinit__(self, structure, list readers):
        self.structure, self.readers = structure, readers

    cdef object read(self, Plan plan):
        parts = []
        for at in range(len(self.readers)):
            member = <Plan?>plan.members[at]
            member.deferring = plan.deferring
            parts.append((<Reader?>self.readers[at]).read(member))
            plan.take_over(member)
        return unflatten(self.structure, parts)


@cython.final
cdef class WiderReader(Reader):
    """Reads the rows of `widen(plan)`, and not only this rank's share."""

    cdef Reader inner
    cdef object widen

    def __cinit__(self, Reader inner not None, widen):
        self.inner, self.widen = inner, widen

    cdef object read(self, Plan plan):
        return self.inner.read(<Plan?>self.widen(plan))


@cython.final
cdef class RenewedReader(Reader):
    """Reads with `open()`, and opens anew once `arrays_of` some owner gives other arrays."""

    cdef object owners, arrays_of, open
    cdef tuple opened  # a reader, and the arrays that it reads
    cdef int64_t next_check

    def __cinit__(self, owners, arrays_of, open):
        self.owners, self.arrays_of, self.open, self.opened = owners, arrays_of, open, (None, [])

    cdef object read(self, Plan plan):
        with cython.critical_section(self):
            reader, known = self.opened
        if reader is None or perf_counter_ns() >= self.next_check:
            arrays = [array for owner in self.owners for array in self.arrays_of(owner)]
            if reader is None or any([now is not then for now, then in zip(arrays, known)]):
                reader = self.open()
                with cython.critical_section(self):
                    self.opened = reader, arrays
            pause = (len(self.owners) - 1) * NANOSECONDS_BETWEEN_CHECKS
            self.next_check = perf_counter_ns() + pause
        plan.inputs = plan.inputs, reader
        return (<Reader?>reader).read(plan)
