"""Readers of rows of different lengths, which give them end to end, or padded."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport FS_CACHE_LINE, FS_NUMBER, fs_batch, fs_ragged, fs_task_kernel
from fastsampler._base.memory cimport Pool, int64_data
from fastsampler._sources.plans cimport Plan, Task, plan_for, planned_rows, raise_for

import math

import numpy as np

from fastsampler._base.specs import INDEX_SPEC, FieldSpec

cnp.import_array()


cdef int number_type(dtype) except -1:
    return FS_NUMBER(ord(dtype.kind), dtype.itemsize)


cdef int describe_output(fs_output* output, spec, fill) except -1:
    """For values of `spec`, padded with `fill`, which is an array of one number, or None."""
    output.type, output.numbers = number_type(spec.dtype), math.prod(spec.shape)
    output.value_bytes = output.numbers * spec.dtype.itemsize
    cdef bytes line
    if fill is not None:
        line = fill.astype(spec.dtype).tobytes() * FS_CACHE_LINE
        memcpy(output.fill, <char*>line, FS_CACHE_LINE)
    return 0


cdef tuple describe(fs_ragged* ragged, array):
    """Describe a SequenceArray. Give its number of rows, and the shape of one value."""
    cdef cnp.ndarray offsets, values = array.values.array()
    shape = (<object>values).shape
    memset(ragged, 0, sizeof(fs_ragged))
    if array.offsets is None:
        rows, ragged.fixed_length, *rest = shape
        ragged.value_count = rows * ragged.fixed_length
    else:
        offsets = array.offsets.array()
        rows, (ragged.value_count, *rest) = len(offsets) - 1, shape
        ragged.offsets, ragged.offset_bytes = cnp.PyArray_BYTES(offsets), offsets.itemsize
    if array.seal is not None:
        ragged.seal = <uint32_t*>cnp.PyArray_DATA(array.seal)
    ragged.values, ragged.type = cnp.PyArray_BYTES(values), number_type(values.dtype)
    ragged.value_bytes = math.prod(rest) * values.itemsize
    return rows, tuple(rest)


cdef class SequenceReader(PartsReader):
    """Finds rows among SequenceArrays end to end. Subclasses write their values as `dtype`."""

    def __init__(self, arrays, dtype, fill=None):
        self.arrays, self.descriptions = tuple(arrays), Scratch()
        described = <fs_ragged*>self.descriptions.room(len(arrays) * sizeof(fs_ragged) // 8)
        parts, value_count = [], 0
        for array in arrays:
            rows, shape = describe(described, array)
            parts.append((rows, <size_t>described, 0))
            value_count += described.value_count
            described += 1
        PartsReader.__init__(self, FieldSpec(dtype, shape), parts)
        describe_output(&self.output, self.pool.spec, fill)
        self.layout.row_bytes = value_count * self.pool.row_bytes // max(self.length, 1)
        held = [each for array in arrays for each in (array.values, array.offsets)]
        self.checks = [each.file.check for each in held if each and each.file]

    def lengths(self, rows):
        """Of `rows`, an array of indices."""
        own = np.array(rows, np.int64)
        cdef Plan plan = plan_for(planned_rows(own, own, len(own)))
        offsets = np.empty(len(own) + 1, np.int64)
        measure(self, plan, int64_data(offsets))
        return np.diff(offsets)


cdef inline int64_t measure(SequenceReader reader, Plan plan, int64_t* offsets) except -1:
    """The length of the plan's longest row."""
    cdef int64_t longest = 0
    reader.check_rows(plan)
    raise_for(kernels.measure_ragged(offsets, &longest, &reader.layout, &plan.share))
    return longest


@cython.final
cdef class RaggedReader(SequenceReader):
    """Gives `finish(values, offsets)` of the rows end to end."""

    cdef Pool offset_pool
    cdef object finish

    def __init__(self, arrays, dtype, finish):
        SequenceReader.__init__(self, arrays, dtype)
        self.offset_pool, self.finish = Pool(INDEX_SPEC), finish

    cdef object read(self, Plan plan):
        cdef fs_batch batch = plan.share
        cdef cnp.ndarray offsets = self.offset_pool.allocate(batch.count + 1)
        measure(self, plan, int64_data(offsets))
        batch.offsets = int64_data(offsets)
        cdef cnp.ndarray out = self.pool.allocate(batch.offsets[batch.count])
        cdef Task task = Task(
            kernels.gather_ragged, cnp.PyArray_BYTES(out), 0, &self.layout, &self.output
        )
        if plan.deferring:
            plan.inputs = plan.inputs, offsets
        plan.submit(&task, &batch)
        return self.finish(out, offsets)


@cython.final
cdef class PadReader(SequenceReader):
    """Gives the rows at one width, padded with `fill`; with no `fill`, the mask of that."""

    cdef str name
    cdef int64_t multiple, fixed_width
    cdef fs_task_kernel kernel

    def __init__(self, arrays, dtype, fill, padding, str name):
        SequenceReader.__init__(self, arrays, dtype, fill)
        self.name, self.output.left = name, padding.side == "left"
        self.multiple, self.fixed_width = padding.multiple, padding.length or 0
        self.kernel = kernels.pad_ragged
        if fill is None:
            self.kernel = kernels.mask_ragged
            self.pool, self.layout.row_bytes = Pool(FieldSpec(dtype)), 1

    cdef object read(self, Plan plan):
        cdef fs_batch batch = plan.share
        cdef int64_t longest = measure(self, plan if plan.whole is None else plan.whole, NULL)
        rounded = (longest + self.multiple - 1) // self.multiple * self.multiple
        batch.width = self.fixed_width or rounded
        if longest > batch.width:
            raise ValueError(
                f"length must hold every row of {self.name}, got {batch.width} and a row of "
                f"{longest}. Leave length out, or filter or cut the longer rows."
            )
        cdef cnp.ndarray out = self.pool.allocate_padded(batch.count, batch.width)
        cdef Task task = Task(
            self.kernel, cnp.PyArray_BYTES(out), batch.width * self.pool.row_bytes, &self.layout,
            &self.output,
        )
        plan.submit(&task, &batch)
        return out
