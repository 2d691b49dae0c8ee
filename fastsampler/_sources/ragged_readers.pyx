"""Readers of rows of different lengths, which give them end to end, or padded."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport FS_CACHE_LINE, FS_NUMBER, fs_batch, fs_part
from fastsampler._base.memory cimport Pool, int64_data
from fastsampler._sources.plans cimport Plan, Task, plan_for, planned_rows, raise_for

import math

import numpy as np

from fastsampler._base.specs import INDEX_SPEC, FieldSpec

cnp.import_array()


cdef int number_type(cnp.dtype dtype) except -1:
    return FS_NUMBER(dtype.kind, dtype.itemsize)


cdef int describe_output(fs_output* output, spec, fill) except -1:
    """For values of `spec`, padded with `fill`, which is an array of one number, or None."""
    output.type, output.numbers = number_type(spec.dtype), math.prod(spec.shape)
    output.value_bytes = output.numbers * spec.dtype.itemsize
    cdef bytes line
    if fill is not None:
        line = fill.astype(spec.dtype).tobytes() * FS_CACHE_LINE
        memcpy(output.fill, <char*>line, FS_CACHE_LINE)
    return 0


cdef int64_t describe(fs_ragged* ragged, cnp.ndarray values, cnp.ndarray offsets) except -1:
    """Describe contiguous arrays as a SequenceArray has them, and give the number of rows."""
    cdef int64_t rows = values.shape[0]
    memset(ragged, 0, sizeof(fs_ragged))
    if offsets is None:
        ragged.fixed_length, ragged.value_count = values.shape[1], rows * values.shape[1]
    else:
        ragged.offsets, ragged.offset_bytes = cnp.PyArray_BYTES(offsets), offsets.itemsize
        ragged.value_count, rows = rows, offsets.shape[0] - 1
    ragged.values, ragged.type = cnp.PyArray_BYTES(values), number_type(values.descr)
    ragged.value_bytes = values.itemsize
    for axis in range(1 + (offsets is None), values.ndim):
        ragged.value_bytes *= values.shape[axis]
    return rows


cdef class SequenceReader(PartsReader):
    """Finds rows among SequenceArrays end to end. Subclasses write their values as `dtype`."""

    def __init__(self, arrays, dtype, fill=None):
        self.arrays, self.descriptions = tuple(arrays), Scratch()
        described = <fs_ragged*>self.descriptions.room(len(arrays) * sizeof(fs_ragged) // 8)
        parts, value_count, total_bytes = [], 0, 0
        for array in arrays:
            values, offsets = array.values.array(), array.offsets and array.offsets.array()
            parts.append((describe(described, values, offsets), <size_t>described, 0))
            if array.seal is not None:
                described.seal = <uint32_t*>cnp.PyArray_DATA(array.seal)
            value_count += described.value_count
            total_bytes += described.value_count * described.value_bytes
            described += 1
        PartsReader.__init__(self, FieldSpec(dtype, values.shape[1 + (offsets is None):]), parts)
        describe_output(&self.output, self.pool.spec, fill)
        self.layout.row_bytes = value_count * self.pool.row_bytes // max(self.length, 1)
        self.layout.run = total_bytes // max(self.length, 1)
        held = [each for array in arrays for each in (array.values, array.offsets)]
        self.checks = [each.file.check for each in held if each and each.file]

    def lengths(self, rows):
        """Of `rows`, an array of indices."""
        own = np.array(rows, np.int64)
        cdef Plan plan = plan_for(planned_rows(own, own, len(own)))
        offsets = np.empty(len(own) + 1, np.int64)
        self.check_rows(plan)
        measure(&self.layout, &plan.share, int64_data(offsets))
        return np.diff(offsets)


cdef int64_t measure(const fs_array* rows, const fs_batch* batch, int64_t* offsets) except -1:
    """The length of the batch's longest row."""
    cdef int64_t longest = 0
    raise_for(kernels.measure_ragged(offsets, &longest, rows, batch), batch.culprit)
    return longest


@cython.final
cdef class RaggedReader(SequenceReader):
    """Gives `finish(values, offsets)` of the rows end to end."""

    def __init__(self, arrays, dtype, finish):
        SequenceReader.__init__(self, arrays, dtype)
        self.offset_pool, self.finish = Pool(INDEX_SPEC), finish

    cdef object read(self, Plan plan):
        self.check_rows(plan)
        return self.gather(plan, &self.layout)

    cdef object gather(self, Plan plan, const fs_array* layout):
        cdef fs_batch batch = plan.share
        cdef cnp.ndarray offsets = self.offset_pool.allocate(batch.count + 1)
        measure(layout, &plan.share, int64_data(offsets))
        batch.offsets = int64_data(offsets)
        cdef cnp.ndarray out = self.pool.allocate(batch.offsets[batch.count])
        cdef Task task = Task(kernels.gather_ragged, out.data, 0, layout, &self.output)
        if plan.deferring:
            plan.inputs = plan.inputs, offsets
        plan.submit(&task, &batch)
        return self.finish(out, offsets)


@cython.final
cdef class PadReader(SequenceReader):
    """Gives the rows at one width, padded with `fill`; with no `fill`, the mask of that."""

    def __init__(self, arrays, dtype, fill, padding, str name):
        SequenceReader.__init__(self, arrays, dtype, fill)
        self.given = arrays
        self.name, self.output.left = name, padding.side == "left"
        self.multiple, self.fixed_width = padding.multiple, padding.length or 0
        self.kernel = kernels.pad_ragged
        if fill is None:
            self.kernel = kernels.mask_ragged
            self.pool, self.layout.row_bytes = Pool(FieldSpec(dtype)), 1

    cdef object read(self, Plan plan):
        cdef Plan whole = plan if plan.whole is None else plan.whole
        self.check_rows(whole)
        if whole.measured is not self.given:  # a mask has the rows of its field
            whole.longest = measure(&self.layout, &whole.share, NULL)
            whole.measured = self.given
        return self.submit(plan, &self.layout, whole.longest)

    cdef cnp.ndarray pad_batch(self, cnp.ndarray values, cnp.ndarray offsets, Plan plan):
        """Pad a batch that is of the type of the reader's own rows. `plan` has all its rows."""
        cdef fs_ragged ragged
        cdef fs_part part = fs_part(0, <size_t>&ragged, 0)
        cdef fs_array layout = self.layout
        layout.parts, layout.part_count = &part, 1
        describe(&ragged, values, offsets)
        return self.submit(plan, &layout, measure(&layout, &plan.share, NULL))

    cdef cnp.ndarray submit(self, Plan plan, const fs_array* layout, int64_t longest):
        cdef fs_batch batch = plan.share
        rounded = (longest + self.multiple - 1) // self.multiple * self.multiple
        batch.width = self.fixed_width or rounded
        if longest > batch.width:
            raise ValueError(
                f"length must hold every row of {self.name}, got {batch.width} and a row of "
                f"{longest}. Leave length out, or filter or cut the longer rows."
            )
        cdef cnp.ndarray out = self.pool.allocate_padded(batch.count, batch.width)
        cdef Task task = Task(
            self.kernel, cnp.PyArray_BYTES(out), batch.width * self.pool.row_bytes, layout,
            &self.output,
        )
        plan.submit(&task, &batch)
        return out
