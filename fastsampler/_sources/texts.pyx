"""Strings, from their bytes end to end."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t

from fastsampler._base.memory cimport int64_data

import numpy as np

cnp.import_array()


def as_texts(cnp.ndarray values not None, cnp.ndarray offsets not None, bint is_utf8, where):
    """An array of `str` or `bytes`, from a fresh batch of a Ragged of bytes."""
    cdef cnp.ndarray out = np.empty(offsets.shape[0] - 1, object)
    cdef PyObject** texts = <PyObject**>out.data
    cdef int64_t* at = int64_data(offsets)
    cdef object text
    cdef Py_ssize_t i = 0
    try:
        for i in range(out.shape[0]):
            if is_utf8:  # Python's own strings may hold lone surrogates, and `save` keeps them
                text = PyUnicode_DecodeUTF8(values.data + at[i], at[i + 1] - at[i], "surrogatepass")
            else:
                text = PyBytes_FromStringAndSize(values.data + at[i], at[i + 1] - at[i])
            Py_INCREF(text)
            Py_XDECREF(texts[i])
            texts[i] = <PyObject*>text
    except UnicodeDecodeError as error:
        raise ValueError(f"{where(i)} must be text in UTF-8: {error}") from None
    return out
