# Checking rows that Python code made against the first, and copying them into blocks.


cdef int collect(structure, value, list fields) except -1:
    """Append the fields of `value`; give 1 if it does not have `structure`."""
    cdef Py_ssize_t i
    if structure is None:
        fields.append(value)
        return isinstance(value, (tuple, dict))
    if isinstance(structure, tuple):
        if not isinstance(value, tuple) or len(<tuple>value) != len(<tuple>structure):
            return 1
        for i in range(len(<tuple>value)):
            if collect((<tuple>structure)[i], (<tuple>value)[i], fields):
                return 1
        return 0
    if not (type(value) is dict or _structure.is_mapping(value)) or len(value) != len(structure):
        return 1
    for key, inner in (<dict>structure).items():
        if key not in value or collect(inner, value[key], fields):
            return 1
    return 0


cdef list fields_of(Schema schema, value, int leading_dims):
    if schema.types is None:
        schema.learn(value, leading_dims)
    cdef list fields = []
    if collect(schema.structure, value, fields):
        raise ValueError(
            f"every row must have the structure of the first, "
            f"{_structure.sketch(schema.structure)}, got {_structure.sketch(value)}"
        )
    return fields


cdef inline bint has_type(cnp.ndarray array, RowType expected, int leading_dims) noexcept:
    return (
        cnp.PyArray_NDIM(array) == expected.dims + leading_dims
        and (
            cnp.PyArray_DESCR(array) == <cnp.PyArray_Descr*>expected.dtype
            or cnp.PyArray_EquivTypes(array.descr, expected.dtype)
        )
        and (
            not expected.dims
            or not memcmp(
                cnp.PyArray_DIMS(array) + leading_dims, expected.sizes,
                expected.dims * sizeof(cnp.npy_intp),
            )
        )
    )


cdef cnp.ndarray checked_field(Schema schema, Py_ssize_t field, value, int leading_dims):
    cdef RowType expected = <RowType>schema.types[field]
    if cnp.PyArray_CheckExact(value) and has_type(<cnp.ndarray>value, expected, leading_dims):
        return <cnp.ndarray>value
    cdef cnp.ndarray array = _fields.as_stream_field(value)
    if not has_type(array, expected, leading_dims):
        raise ValueError(
            f"{_structure.field_names(schema.structure)[field]} must keep the type of its first "
            f"row, {expected.dtype} of shape {expected.shape}, "
            f"got {array.dtype} of shape {(<object>array).shape[leading_dims:]}. "
            "Rows that differ need Dataset.from_items with a `collate`."
        )
    return array


cdef inline bint is_plain_memory(cnp.ndarray array, RowType row_type) noexcept:
    return cnp.PyArray_IS_C_CONTIGUOUS(array) and not row_type.holds_objects


cdef int write_row(Block out, Py_ssize_t at, row) except -1:
    cdef list fields = fields_of(out.schema, row, 0)
    cdef Py_ssize_t field
    cdef RowType row_type
    cdef cnp.ndarray array
    cdef char* target
    cdef int overflow
    for field in range(len(fields)):
        value, row_type = fields[field], <RowType>out.schema.types[field]
        target = out.field_at(field, at)
        if not row_type.dims:
            if type(value) is int and row_type.dtype is INT64:
                (<int64_t*>target)[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
                if not overflow:
                    continue
            elif type(value) is float and row_type.dtype.type_num == cnp.NPY_DOUBLE:
                (<double*>target)[0] = value
                continue
            elif type(value) is row_type.scalar_type:
                cnp.PyArray_ScalarAsCtype(value, target)
                continue
            elif type(value) is str and row_type.dtype.type_num == cnp.NPY_OBJECT:
                out.fields[field][at] = value
                continue
            elif type(value) is bool and row_type.dtype.type_num == cnp.NPY_BOOL:
                target[0] = value is True
                continue
        array = checked_field(out.schema, field, value, 0)
        if is_plain_memory(array, row_type):
            memcpy(target, cnp.PyArray_DATA(array), row_type.row_bytes)
        else:
            out.fields[field][at, ...] = array
    return 0


def stack_rows(rows, Py_ssize_t count, Pool pool):
    """A batch of the `count` rows that `rows` yields, each copied before the next is made."""
    cdef Block block = Block(Schema(pool))
    cdef Py_ssize_t done = 0
    block.reserve(count, 0)
    for row in rows:
        if done == count:
            done += 1
            break
        write_row(block, done, row)
        done += 1
    if done != count or not count:
        raise ValueError(f"expected {count} items, got {'more' if done > count else done}")
    return block.arrays(count)
