"""Padding batches that are made already: those of Streams, items, stores and `map`."""

cimport cython
cimport numpy as cnp

from fastsampler._base.tree_walk cimport collect, unflatten
from fastsampler._sources.plans cimport Plan, plan_for, planned_rows
from fastsampler._sources.ragged_readers cimport PadReader

import numpy as np

from fastsampler._base.casting import in_native_order
from fastsampler._base.ragged import Ragged, as_ragged
from fastsampler._base.trees import Tree

cnp.import_array()


@cython.final
cdef class BatchPadder:
    """`layout_for(batch)` gives the `PadLayout` for a Tree of fields, and for all of its types."""

    cdef object layout_for
    cdef tuple known  # the structure and types of the latest batch, and their layout

    def __cinit__(self, layout_for):
        self.layout_for = layout_for

    def __call__(self, batch, Plan plan not None):
        cdef list fields = []
        with cython.critical_section(self):
            known = self.known
        if known is not None and collect(known[0], batch, fields):
            fields = [ragged_if_listed(field) for field in fields]
            if [type_but_width(field) for field in fields] == known[1]:
                return padded(fields, known[2], plan.share.real)
        tree = Tree.of(batch).map(ragged_if_listed)
        known = tree.structure, list(map(type_but_width, tree.leaves)), self.layout_for(tree)
        with cython.critical_section(self):
            self.known = known
        return padded(list(tree.leaves), known[2], plan.share.real)


cdef padded(list fields, layout, real_rows):
    readers, mask_reader, structure, budget = layout
    cdef cnp.ndarray values, offsets
    for at, reader in readers:
        values, offsets = as_kernels_read(fields[at])
        rows = cnp.PyArray_Arange(0, len(fields[at]), 1, cnp.NPY_INT64)
        plan = plan_for(planned_rows(rows, rows, len(rows)))
        fields[at] = (<PadReader?>reader).pad_batch(values, offsets, plan)
        if mask_reader is not None and at == readers[0][0]:
            fields.append((<PadReader?>mask_reader).pad_batch(values, offsets, plan))
    if budget is not None and real_rows * (width := fields[budget[0]].shape[1]) > budget[1]:
        raise ValueError(
            f"a padded batch must stay within max_tokens={budget[1]}, got {real_rows} rows of "
            f"{width}, which a stage has made longer. Make that change to the rows before "
            "batch_by_length."
        )
    return unflatten(structure, fields)


cdef ragged_if_listed(field):
    """A `map` may give a list of rows, as a tokenizer does."""
    if isinstance(field, list) and field and isinstance(field[0], (list, np.ndarray)):
        return as_ragged(field, "a list from `map`")
    return field


cdef type_but_width(field):
    if isinstance(field, Ragged):
        return Ragged, field._values.dtype, field._values.shape[1:], field._shapes is None
    if cnp.PyArray_Check(field):
        return type(field), field.dtype, field.shape[2:], field.ndim
    return None


cdef tuple as_kernels_read(field):
    if not isinstance(field, Ragged):
        return plain(field), None
    flags = cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST
    return plain(field._values), cnp.PyArray_FROMANY(field._offsets, cnp.NPY_INT64, 1, 1, flags)


cdef plain(cnp.ndarray array):
    return array if cnp.PyArray_ISCARRAY_RO(array) else np.ascontiguousarray(in_native_order(array))
