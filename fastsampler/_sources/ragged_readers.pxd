from fastsampler._base.kernels cimport fs_output
from fastsampler._base.memory cimport Scratch
from fastsampler._sources.readers cimport PartsReader


cdef class SequenceReader(PartsReader):
    cdef tuple arrays
    cdef Scratch descriptions
    cdef fs_output output


cdef int describe_output(fs_output* output, spec, fill) except -1
