cimport numpy as cnp
from libc.stdint cimport int64_t

from fastsampler._base.kernels cimport fs_array, fs_output, fs_ragged, fs_task_kernel
from fastsampler._base.memory cimport Pool, Scratch
from fastsampler._sources.plans cimport Plan
from fastsampler._sources.readers cimport PartsReader


cdef class SequenceReader(PartsReader):
    cdef tuple arrays
    cdef Scratch descriptions
    cdef fs_output output


cdef class RaggedReader(SequenceReader):
    cdef Pool offset_pool
    cdef object finish

    cdef object gather(self, Plan plan, const fs_array* layout)


cdef class PadReader(SequenceReader):
    cdef str name
    cdef object given  # the list of arrays, which tells readers of the same rows
    cdef int64_t multiple, fixed_width
    cdef fs_task_kernel kernel

    cdef cnp.ndarray pad_batch(self, cnp.ndarray values, cnp.ndarray offsets, Plan plan)
    cdef cnp.ndarray submit(self, Plan plan, const fs_array* layout, int64_t longest)


cdef int describe_output(fs_output* output, spec, fill) except -1
cdef int64_t describe(fs_ragged* ragged, cnp.ndarray values, cnp.ndarray offsets) except -1
