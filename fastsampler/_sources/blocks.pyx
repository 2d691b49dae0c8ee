"""Blocks of rows: what orders move about, and what rows made by Python code are copied into.

Every row has an index, which is its number before any ordering. A Dataset's rows are only their
indices, since they can be gathered later. A Stream's rows also bring their fields along.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memcmp, memcpy

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil
from fastsampler._base.memory cimport int64_data
from fastsampler._base.tree_walk cimport collect, unflatten
from fastsampler._sources.ragged_fields cimport RaggedField

import numpy as np

from fastsampler._base.casting import cast_exactly
from fastsampler._base.conversion import as_stream_field, merge_columns
from fastsampler._base.libraries import column_names
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import INDEX_SPEC, FieldSpec
from fastsampler._base.trees import Tree, field_name, ragged_cure

cnp.import_array()

cdef cnp.dtype INT64 = INDEX_SPEC.dtype


@cython.final
cdef class Schema:
    """What all blocks of one order share. The fields' structure and types come from the first row.

    An index fills the low `index_bits` of its word. The bits above hold the row's pass over the
    data, less the epoch, so they are zero unless an epoch has several passes.

    Where batches are laid out by the lanes of `shuffle_chunks`, the top `lane_bits` of an index say
    where in its batch the row belongs. So many `lanes_together` are interleaved there.
    """

    def __cinit__(self, int index_bits=62, dict columns=None, tuple ragged=()):
        self.index_bits, self.index_pool = index_bits, Pool(INDEX_SPEC)
        self.lanes_together = 1
        self.columns, self.ragged = {} if columns is None else columns, ragged

    def declare_ragged(self, tuple fields):
        self.ragged += tuple([field for field in fields if field not in self.ragged])

    def ragged_in(self, tree):
        """The numbers of those of a row's or a chunk's fields that are ragged."""
        named = {tree.number_of(field, "each of ragged") for field in self.ragged}
        return named | {at for at, leaf in enumerate(tree.leaves) if isinstance(leaf, Ragged)}


@cython.final
cdef class Block:
    def __cinit__(self, Schema schema not None):
        self.schema = schema

    cdef int reserve(self, Py_ssize_t capacity, Py_ssize_t kept) except -1:
        """Grow to `capacity` rows, keeping the first `kept`."""
        if capacity <= self.capacity:
            return 0
        cdef Block old = None
        if kept:
            old = Block(self.schema)
            old.index_array, old.indices, old.fields = self.index_array, self.indices, self.fields
        self.index_array = self.schema.index_pool.allocate(capacity)
        self.indices, self.capacity, self.fields = int64_data(self.index_array), capacity, None
        return self.swap(0, NULL, old, 0, 1, kept)

    cdef int swap(
        self, Py_ssize_t at, const int64_t* slots, Block other, Py_ssize_t start, int step,
        Py_ssize_t count,
    ) except -1:
        """Swap row `start + i * step` of `other` with row `at + slots[i]`, or `at + i`, here."""
        if not count:
            return 0
        exchange(<char*>(self.indices + at), slots, <char*>(other.indices + start), step, count, 8)
        if self.schema.pools is not None:
            for field in range(len(self.schema.pools)):
                exchange(
                    cell(self, field, at), slots, cell(other, field, start), step, count,
                    (<Pool>self.schema.pools[field]).row_bytes,
                )
        return 0

    cdef object arrays(self, Py_ssize_t count):
        """The first `count` rows, in their structure."""
        fields = self.fields if count == self.capacity else [f[:count] for f in self.fields]
        for at, ragged in enumerate(self.schema.ragged_fields):
            if ragged is not None:
                fields = [*fields[:at], (<RaggedField>ragged).joined(fields[at]), *fields[at + 1:]]
        return unflatten(self.schema.structure, fields)

    cdef int write_row(self, Py_ssize_t at, row, bint exact) except -1:
        """Unless it must be `exact`, a value of another dtype will do if none of it is lost."""
        cdef list fields = fields_of(self.schema, row, 0)
        for field in range(len(fields)):
            value, pool = fields[field], <Pool>self.schema.pools[field]
            target = cell(self, field, at)
            ragged = <RaggedField>self.schema.ragged_fields[field]
            if ragged is not None:
                write_object(target, ragged_row(ragged, value, exact))
                continue
            if not pool.dims:
                if write_number(target, pool.dtype, value, exact):
                    continue
                if type(value) is str and pool.dtype.type_num == cnp.NPY_OBJECT:
                    write_object(target, value)
                    continue
            elif type(value) is list and write_numbers(target, pool, <list>value, exact):
                continue
            array = checked_field(self.schema, field, value, 0, exact)
            if cnp.PyArray_IS_C_CONTIGUOUS(array) and not pool.holds_objects:
                memcpy(target, cnp.PyArray_DATA(array), pool.row_bytes)
            else:
                self.fields[field][at, ...] = array
        return 0

    cdef int write_rows(self, Py_ssize_t at, chunk, Py_ssize_t start, Py_ssize_t count) except -1:
        """Copy `count` rows, from `start` on, of what `checked_chunk` gave."""
        for field in range(len(chunk)):
            array, pool = <cnp.ndarray?>chunk[field], <Pool>self.schema.pools[field]
            target = cell(self, field, at)
            if cnp.PyArray_IS_C_CONTIGUOUS(array) and not pool.holds_objects:
                rows = cnp.PyArray_BYTES(array) + start * pool.row_bytes
                released = release_gil_for(count * pool.row_bytes)
                memcpy(target, rows, count * pool.row_bytes)
                restore_gil(released)
            else:
                self.fields[field][at:at + count] = array[start:start + count]
        return 0


cdef inline char* cell(Block block, Py_ssize_t field, Py_ssize_t row) except NULL:
    if block.fields is None:
        block.fields = [(<Pool>pool).allocate(block.capacity) for pool in block.schema.pools]
    cdef Py_ssize_t row_bytes = (<Pool>block.schema.pools[field]).row_bytes
    return cnp.PyArray_BYTES(<cnp.ndarray>block.fields[field]) + row * row_bytes


cdef inline void exchange(
    char* cells, const int64_t* slots, char* rows, int step, Py_ssize_t count, Py_ssize_t size
) noexcept:
    released = release_gil_for(count * size)
    kernels.exchange(cells, slots, rows, step * size, count, size)
    restore_gil(released)


cdef inline void write_object(char* target, value) noexcept:
    cdef PyObject* old = (<PyObject**>target)[0]
    Py_INCREF(value)
    (<PyObject**>target)[0] = <PyObject*>value
    Py_XDECREF(old)


cdef inline bint write_number(char* target, cnp.dtype dtype, value, bint exact) except -1:
    """The common cases, without an array on the way. Tell whether this was one."""
    cdef int overflow = False
    cdef int64_t whole
    if type(value) is int:
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if dtype is INT64:
            (<int64_t*>target)[0] = whole
        elif dtype.type_num == cnp.NPY_DOUBLE and not exact and whole == <int>whole:
            (<double*>target)[0] = whole
        else:
            return False
    elif type(value) is float and dtype.type_num == cnp.NPY_DOUBLE:
        (<double*>target)[0] = value
    elif type(value) is bool and dtype.type_num == cnp.NPY_BOOL:
        target[0] = value is True
    elif type(value) is <object>dtype.typeobj and cnp.PyTypeNum_ISNUMBER(dtype.type_num):
        cnp.PyArray_ScalarAsCtype(value, target)
    else:
        return False
    return not overflow


cdef inline bint write_numbers(char* target, Pool pool, list values, bint exact) except -1:
    if pool.dims != 1 or len(values) != pool.shape[0]:
        return False
    cdef Py_ssize_t item = pool.dtype.itemsize
    for at in range(pool.shape[0]):
        if not write_number(target + at * item, pool.dtype, values[at], exact):
            return False
    return True


cdef cnp.ndarray ragged_row(RaggedField field, row, bint exact):
    """A list of numbers, as a tokenizer gives, is written without an array on the way."""
    if type(row) is not list or field.dtype is None or field.rank != 1:
        return field.copy_of(row, exact)
    cdef cnp.npy_intp length = len(<list>row), item = field.dtype.itemsize
    cdef cnp.ndarray array = np.empty(length, field.dtype)
    for at in range(length):
        if not write_number(cnp.PyArray_BYTES(array) + at * item, field.dtype, row[at], exact):
            return field.copy_of(row, exact)
    return array


cdef Pool pool_for(value, str name, int leading_dims):
    array = as_stream_field(value, name)
    return Pool(FieldSpec(array.dtype, array.shape[leading_dims:]))


cdef list fields_of(Schema schema, value, int leading_dims):
    if schema.pools is None:
        first = Tree.of(value)
        if not first.leaves:
            raise ValueError(f"a row must have at least one field, got {value!r}")
        names = [(path, field_name(path)) for path in first.paths()]
        numbers, ragged, pools = schema.ragged_in(first), [], []
        for at, (_, name) in enumerate(names):
            ragged.append(RaggedField(name) if at in numbers else None)
            pools.append(pool_for(None if at in numbers else first.leaves[at], name, leading_dims))
        structure = first.structure
        with cython.critical_section(schema):
            if schema.pools is None:  # another thread may have been quicker
                schema.structure, schema.names, schema.ragged_fields = structure, names, ragged
                schema.pools = pools
    cdef list fields = []
    if not collect(schema.structure, value, fields):
        raise ValueError(
            f"every row must have the structure of the first, "
            f"{Tree.of(schema.structure).sketch()}, got {Tree.of(value).sketch()}"
        )
    return fields


cdef inline bint has_type(cnp.ndarray array, Pool pool, int leading_dims) noexcept:
    if cnp.PyArray_NDIM(array) != pool.dims + leading_dims:
        return False
    if array.descr is not pool.dtype and not cnp.PyArray_EquivTypes(array.descr, pool.dtype):
        return False
    cdef size_t size = pool.dims * sizeof(cnp.npy_intp)
    return not size or not memcmp(cnp.PyArray_DIMS(array) + leading_dims, pool.shape, size)


cdef cnp.ndarray checked_field(Schema schema, int field, value, int leading_dims, bint exact):
    cdef Pool pool = <Pool>schema.pools[field]
    if cnp.PyArray_CheckExact(value) and has_type(<cnp.ndarray>value, pool, leading_dims):
        return <cnp.ndarray>value
    path, name = schema.names[field]
    if isinstance(value, Ragged):
        raise ValueError(f"{name} must keep one shape, got {value}. {ragged_cure(path)}.")
    if columns := column_names(value):
        merge_columns(schema.columns, {path: columns})
    array = as_stream_field(value, name)
    if has_type(array, pool, leading_dims):
        return array
    if array.shape[leading_dims:] != pool.spec.shape:
        cure = ragged_cure(path)
    elif not exact and (cast := cast_exactly(array, pool.dtype)) is not None:
        return cast
    elif array.dtype.kind == "f" and pool.dtype.kind in "biu" and np.isnan(array).any():
        cure = "A missing value has made it floats. Fill those, or read it as floats from the start"
    else:
        cure = "Give all rows one dtype that holds their values"
    raise ValueError(
        f"{name} must keep the type of its first row, {pool.dtype} of shape "
        f"{pool.spec.shape}, got {array.dtype} of shape {array.shape[leading_dims:]}. {cure}."
    )


cdef list checked_chunk(Schema schema, chunk, bint exact):
    """The fields of a block of rows, which must be like those before it."""
    cdef RaggedField ragged
    fields = fields_of(schema, chunk, 1)
    for field, ragged in enumerate(schema.ragged_fields):
        if ragged is None:
            fields[field] = checked_field(schema, field, fields[field], 1, exact)
        else:
            fields[field] = ragged.copies_of(fields[field], exact)
    return fields


def stack_rows(rows, Py_ssize_t count, Schema schema, bint exact=False):
    """A batch of the `count` rows that `rows` yields, each copied before the next is made."""
    cdef Block block = Block(schema)
    block.reserve(count, 0)
    for at in range(count):
        block.write_row(at, next(rows), exact)
    return block.arrays(count)
