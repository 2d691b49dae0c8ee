# What the core uses from CPython, NumPy and the C kernels.

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF
from cpython.time cimport perf_counter_ns
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

import os
import time

import numpy as np

from fastsampler import _arrays, _fields, _structure

cnp.import_array()


cdef extern from "Python.h" nogil:
    ctypedef struct PyThreadState
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState*)

    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)
    unsigned long PyThread_get_thread_ident()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int dims, cnp.npy_intp* shape, cnp.npy_intp* strides,
        void* data, int flags, PyObject*,
    )


cdef extern from "atomics.h" nogil:
    int64_t fs_load(int64_t* cell)
    void fs_store(int64_t* cell, int64_t value)
    bint fs_replace(int64_t* cell, int64_t old, int64_t value)
    void fs_relax()


cdef extern from "random.h" nogil:
    const uint64_t FS_GOLDEN
    uint64_t fs_bits(uint64_t key, uint64_t counter)
    uint64_t fs_fold(uint64_t key, uint64_t value)


cdef extern from "kernels.h" nogil:
    enum: FS_MAX_DIMS, FS_CIPHER_ROUNDS, FS_PARITY_BIT
    enum: FS_UINT8, FS_FLOAT16, FS_FLOAT32, FS_FLOAT64, FS_OPAQUE
    enum: FS_OK, FS_NO_MEMORY, FS_OUT_OF_RANGE

    ctypedef struct fs_cipher:
        int64_t length
        int rounds, low_bits
        uint32_t high_radix
        uint32_t keys[FS_CIPHER_ROUNDS][2]

    ctypedef struct fs_part:
        int64_t first_row, base, stride

    ctypedef struct fs_array:
        const fs_part* parts
        ptrdiff_t part_count, row_bytes, run, window
        int swapped, dims
        ptrdiff_t shape[FS_MAX_DIMS]
        ptrdiff_t strides[FS_MAX_DIMS]

    ctypedef struct fs_batch:
        const int64_t* rows
        const int64_t* tickets
        ptrdiff_t count, known
        int consecutive
        uint64_t epoch
        int64_t first_place, offset, real

    ctypedef struct fs_program:
        const double* code
        uint64_t key
        int is_mask
        ptrdiff_t channels, height, width
        ptrdiff_t channel_stride, row_stride, pixel_stride, most_pixels
        int type, out_type, out_planar
        ptrdiff_t item, out_bytes

    ctypedef struct fs_kernels:
        void (*draw_slots)(int64_t*, ptrdiff_t, uint64_t, int64_t, int64_t, int) noexcept nogil
        void (*shuffle_table)(uint16_t*, ptrdiff_t, uint64_t) noexcept nogil
        void (*widen_table)(int64_t*, const uint16_t*, ptrdiff_t) noexcept nogil
        void (*encipher)(int64_t*, ptrdiff_t, const fs_cipher*, int64_t) noexcept nogil
        void (*count_up)(int64_t*, ptrdiff_t, int64_t) noexcept nogil
        void (*locate)(int64_t*, const fs_array*, const int64_t*, ptrdiff_t) noexcept nogil
        uint64_t (*survey)(const int64_t*, ptrdiff_t, int*) noexcept nogil
        void (*build_alias)(uint64_t*, const double*, ptrdiff_t, int64_t*) noexcept nogil
        void (*draw_alias)(
            int64_t*, ptrdiff_t, const uint64_t*, int64_t, uint64_t, int64_t
        ) noexcept nogil
        void (*race)(double*, const double*, ptrdiff_t, uint64_t) noexcept nogil
        void (*exchange)(
            char*, const int64_t*, char*, ptrdiff_t, ptrdiff_t, ptrdiff_t
        ) noexcept nogil
        void (*gather)(char*, const fs_array*, const fs_batch*) noexcept nogil
        int (*augment)(char*, const fs_array*, const fs_batch*, const fs_program*) noexcept nogil


cdef extern from "dispatch.h":
    const fs_kernels fs_baseline
    const fs_kernels* fs_usable_avx2()
    const fs_kernels* fs_usable_avx512()
