"""The walk over fields that stand in tuples and dicts, nested or not.

A structure is such a nest with None for each leaf. `trees.py` builds the rest on this.
"""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

cnp.import_array()


cdef extern from *:
    # What a `match` statement asks. It is far quicker than isinstance(node, Mapping).
    """#define is_mapping(node) PyType_HasFeature(Py_TYPE(node), Py_TPFLAGS_MAPPING)"""
    bint is_mapping(object node)


cdef walk(node, Visit visit, context):
    """`node` with `visit(leaf, context)` in place of each leaf. Any mapping becomes a dict."""
    if is_mapping(node):
        return {key: walk(child, visit, context) for key, child in node.items()}
    if not isinstance(node, tuple):
        return visit(node, context)
    children = PyTuple_New(len(<tuple>node))
    for i in range(len(<tuple>node)):
        child = walk((<tuple>node)[i], visit, context)
        Py_INCREF(child)
        PyTuple_SET_ITEM(children, i, child)
    is_named = type(node) is not tuple and hasattr(node, "_fields")
    return type(node)(*children) if is_named else children


cdef bint collect(structure, node, list leaves) except -1:
    """Append the leaves of `node` in the order of `structure`; tell whether it has that."""
    if structure is None:
        leaves.append(node)
        return not (isinstance(node, tuple) or is_mapping(node))
    if isinstance(structure, tuple):
        if not isinstance(node, tuple) or len(<tuple>node) != len(<tuple>structure):
            return False
        if type(node) is not type(structure) and has_other_names(structure, node):
            return False
        for i in range(len(<tuple>node)):
            if not collect((<tuple>structure)[i], (<tuple>node)[i], leaves):
                return False
        return True
    if not is_mapping(node) or len(node) != len(structure):
        return False
    for key, child in (<dict>structure).items():
        if key not in node or not collect(child, node[key], leaves):
            return False
    return True


cdef bint has_other_names(one, other) except -1:
    return hasattr(one, "_fields") and hasattr(other, "_fields") and one._fields != other._fields


cdef append_leaf(leaf, leaves):
    (<list>leaves).append(leaf)


cdef next_leaf(_, leaves):
    return next(leaves)


cdef call(leaf, function):
    return function(leaf)


cpdef bint is_plain_numbers(value) noexcept:
    """Whether it is an array as fresh batches are, of a type that other libraries know."""
    if not (cnp.PyArray_CheckExact(value) and cnp.PyArray_ISCARRAY(<cnp.ndarray>value)):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>value
    # NumPy calls an array contiguous whatever the strides of its axes of length 1.
    for axis in range(array.ndim):
        if array.strides[axis] < 0 or array.strides[axis] % max(array.itemsize, 1):
            return False
    return cnp.PyArray_ISNUMBER(array) and cnp.PyArray_TYPE(array) != cnp.NPY_ULONGLONG


cdef call_by_kind(leaf, functions):
    return (<tuple>functions)[0 if is_plain_numbers(leaf) else 1](leaf)


def flatten(node):
    """(structure, leaves)."""
    leaves = []
    return walk(node, append_leaf, leaves), tuple(leaves)


cpdef unflatten(structure, leaves):
    return walk(structure, next_leaf, iter(leaves))


def leaves_like(structure, node):
    """The leaves of `node` in the order of `structure`; None if it has another."""
    leaves = []
    return leaves if collect(structure, node, leaves) else None


def map_leaves(function, node):
    return walk(node, call, function)


def map_plain_arrays(function, otherwise, node):
    """As `map_leaves`, with `otherwise` for each leaf that is not plain numbers."""
    return walk(node, call_by_kind, (function, otherwise))
