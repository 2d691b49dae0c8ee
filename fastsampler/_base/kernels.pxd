# What Cython uses of the C kernels. `_kernels/kernels.h` explains each name.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t


cdef extern from "base/random.h" nogil:
    const uint64_t FS_GOLDEN
    uint64_t fs_bits(uint64_t key, uint64_t counter)
    uint64_t fs_fold(uint64_t key, uint64_t value)


cdef extern from "kernels.h" nogil:
    enum: FS_MAX_DIMS, FS_CIPHER_ROUNDS
    enum: FS_UINT8, FS_UINT16, FS_FLOAT16, FS_FLOAT32, FS_FLOAT64, FS_OPAQUE
    enum: FS_OK, FS_NO_MEMORY, FS_OUT_OF_RANGE, FS_BAD_OFFSETS, FS_LOST_VALUE
    enum: FS_BAD_SIZE, FS_BAD_LABEL
    enum: FS_VALUES, FS_SEGMENT_IDS, FS_POSITION_IDS
    enum: FS_CACHE_LINE
    int FS_NUMBER(int kind, int bytes)

    ctypedef struct fs_cipher:
        int64_t length
        int rounds, low_bits
        uint32_t high_radix
        uint32_t keys[FS_CIPHER_ROUNDS][2]

    void fs_set_cipher(fs_cipher* cipher, int64_t length, uint64_t key, int rounds)

    ctypedef struct fs_part:
        int64_t first_row, base, stride

    ctypedef struct fs_array:
        const fs_part* parts
        ptrdiff_t part_count, row_bytes, run, window
        const int64_t* sizes
        int dims
        ptrdiff_t shape[FS_MAX_DIMS]
        ptrdiff_t strides[FS_MAX_DIMS]

    ctypedef struct fs_batch:
        const int64_t* rows
        const int64_t* indices
        int index_bits, consecutive
        ptrdiff_t count, known
        uint64_t epoch
        int64_t first_place, offset, real, width, first_paired, last_paired
        const int64_t* offsets
        int64_t* culprit

    ctypedef struct fs_ragged:
        const char* values
        const char* offsets
        const uint32_t* seal
        int64_t value_count, fixed_length
        ptrdiff_t value_bytes
        int offset_bytes, type

    ctypedef struct fs_output:
        char fill[FS_CACHE_LINE]
        ptrdiff_t numbers, value_bytes
        int type, left, field

    ctypedef struct fs_run:
        pass

    ctypedef struct fs_packing:
        const fs_array* sequences
        int64_t width, row_count
        const int64_t* long_rows
        const int64_t* long_starts
        const int64_t* group_rows
        const int64_t* group_runs
        ptrdiff_t long_count, group_count
        const fs_run* runs
        const int64_t* slots
        uint64_t key
        int shuffled

    ctypedef struct fs_instruction:
        ptrdiff_t opcode, inner_count
        uint64_t number
        const void* parameters
        const fs_instruction* inner

    ctypedef struct fs_op:
        const char* name
        const char* members

    ctypedef struct fs_program:
        const fs_instruction* root
        uint64_t key
        const char* mask_fill
        int is_mask, needs_range, type, out_type, in_planar, out_planar
        ptrdiff_t channels, height, width, max_pixels, item, out_bytes, out_height, out_width
        ptrdiff_t channel_stride, row_stride, pixel_stride

    ctypedef struct fs_mixing:
        uint64_t key
        double alpha, cutmix, smoothing
        ptrdiff_t planes, height, width, cell, classes
        int type

    ctypedef int (*fs_task_kernel)(char*, const fs_array*, const fs_batch*, const void*)

    ctypedef struct fs_kernels:
        void draw_slots(int64_t*, ptrdiff_t, uint64_t, int64_t, int64_t, int) nogil
        void shuffle_table(uint16_t*, ptrdiff_t, uint64_t) nogil
        void widen_table(int64_t*, const uint16_t*, ptrdiff_t) nogil
        void encipher(int64_t*, ptrdiff_t, const fs_cipher*, int64_t) nogil
        void count_up(int64_t*, ptrdiff_t, int64_t) nogil
        void mask_and_add(int64_t*, const int64_t*, ptrdiff_t, int64_t, int64_t) nogil
        void locate(int64_t*, const fs_array*, const int64_t*, ptrdiff_t) nogil
        uint64_t survey(const int64_t*, ptrdiff_t, int*) nogil
        void build_alias(uint64_t*, const double*, ptrdiff_t, int64_t*) nogil
        void draw_alias(int64_t*, ptrdiff_t, const uint64_t*, int64_t, uint64_t, int64_t) nogil
        void group_choices(int64_t*, int64_t*, const int64_t*, ptrdiff_t, ptrdiff_t) nogil
        void race(double*, const double*, ptrdiff_t, uint64_t) nogil
        void exchange(char*, const int64_t*, char*, ptrdiff_t, ptrdiff_t, ptrdiff_t) nogil
        int measure_ragged(int64_t*, int64_t*, const fs_array*, const fs_batch*) nogil
        void regroup(char*, char**, const int64_t*, ptrdiff_t, ptrdiff_t, int) nogil
        void drop_padding(char*, const char*, ptrdiff_t) nogil
        fs_task_kernel gather, gather_ragged, pad_ragged, mask_ragged, pack
        fs_task_kernel augment, mix_rows, mix_targets
        const fs_op* image_ops
