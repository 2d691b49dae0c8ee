"""Has the kernels mix the rows of a batch, or write its targets."""

cimport cython
cimport numpy as cnp

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport FS_NUMBER, fs_array, fs_batch, fs_mixing
from fastsampler._base.memory cimport Pool, int64_data
from fastsampler._sources.plans cimport Plan, Task
from fastsampler._sources.readers cimport ArrayReader, Reader

import numpy as np

from fastsampler._base.specs import FieldSpec

cnp.import_array()


@cython.final
cdef class MixupReader(Reader):
    """The rows of `inner`, mixed in place; or, with a `target_spec`, the targets of its labels."""

    cdef Reader inner
    cdef Pool target_pool
    cdef fs_mixing mixing
    cdef fs_array no_rows

    def __cinit__(self, mixing, Reader inner, target_spec):
        self.inner, self.target_pool = inner, target_spec and Pool(target_spec)
        planes, height, width, cell = mixing.shape
        self.mixing = fs_mixing(
            key=mixing.key, alpha=mixing.alpha, cutmix=mixing.cutmix, smoothing=mixing.smoothing,
            planes=planes, height=height, width=width, cell=cell, classes=mixing.classes, type=0,
        )

    cdef object read(self, Plan plan):
        cdef Plan pairs = plan.in_whole_pairs()
        if pairs is plan:
            return self.apply(self.inner.read(plan), plan)
        pairs.deferring = plan.deferring
        mixed = self.apply(self.inner.read(pairs), pairs)
        plan.take_over(pairs)
        return mixed[plan.slice_of(pairs)]

    cpdef apply(self, cnp.ndarray field, Plan plan):
        """For a fresh batch, which the plan's earlier tasks may have yet to write."""
        cdef fs_batch batch = plan.share
        if not field.ndim or field.shape[0] != batch.count:
            raise ValueError(
                f"mixup needs one row for each of the batch's {batch.count}, got shape "
                f"{(<object>field).shape}. Call it before a map that changes their number."
            )
        batch.first_paired = batch.offset
        batch.last_paired = min(batch.real, batch.offset + batch.count) - 1
        self.mixing.type = FS_NUMBER(field.descr.kind, field.itemsize)
        cdef Task task
        if self.target_pool is None:
            row_bytes = cnp.PyArray_NBYTES(field) // batch.count
            task = Task(kernels.mix_rows, field.data, row_bytes, &self.no_rows, &self.mixing)
            plan.submit(&task, &batch)
            return field
        labels = ArrayReader((field,), FieldSpec(field.dtype, (<object>field).shape[1:]))
        rows = np.arange(batch.count, dtype=np.int64)
        batch.rows, plan.inputs = int64_data(rows), (plan.inputs, labels, rows)
        cdef cnp.ndarray out = self.target_pool.allocate(batch.count)
        task = Task(
            kernels.mix_targets, out.data, self.target_pool.row_bytes, &labels.layout, &self.mixing
        )
        plan.submit(&task, &batch)
        return out
