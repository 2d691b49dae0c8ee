"""Copying a decoded picture into its batch."""

cimport numpy as cnp

from fastsampler._base.backend cimport kernels, release_gil_for, restore_gil

cnp.import_array()


def write_rgb(cnp.ndarray out not None, bytes padded not None):
    """From pixels of four bytes. Pillow's own packing is slower, and holds the GIL."""
    cdef Py_ssize_t pixels = len(padded) // 4
    if not cnp.PyArray_ISCARRAY(out) or cnp.PyArray_NBYTES(out) != 3 * pixels:
        raise ValueError(f"out must have room for just {pixels} pixels")
    cdef const char* source = padded
    cdef char* target = out.data
    released = release_gil_for(4 * pixels)
    kernels.drop_padding(target, source, pixels)
    restore_gil(released)
