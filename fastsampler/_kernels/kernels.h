/* What a backend offers the core. Kernels trust their arguments: the core checks them. */
#pragma once

#include "base/random.h"

#define FS_MAX_DIMS 64
#define FS_CIPHER_ROUNDS 12

/* A permutation of 0..length-1. */
typedef struct {
    int64_t length;
    int rounds;
    int low_bits;
    uint32_t high_radix;
    uint32_t keys[FS_CIPHER_ROUNDS][2];
} fs_cipher;

FS_INLINE void fs_set_cipher(fs_cipher *cipher, int64_t length, uint64_t key, int rounds) {
    int bits = 0;
    while ((length - 1) >> bits) bits++;
    cipher->length = length, cipher->rounds = rounds, cipher->low_bits = bits / 2;
    cipher->high_radix = (uint32_t)((length - 1) >> cipher->low_bits) + 1;
    for (int r = 0; r < rounds; r++) {
        const uint64_t word = fs_bits(key, (uint64_t)r);
        cipher->keys[r][0] = (uint32_t)word, cipher->keys[r][1] = (uint32_t)(word >> 32);
    }
}

/* One array among several that stand end to end. */
typedef struct {
    int64_t first_row, base, stride;
} fs_part;

/* Rows in memory. A row is a grid of `dims` dimensions whose cells are `run` adjacent bytes. */
typedef struct {
    const fs_part *parts;
    ptrdiff_t part_count;
    ptrdiff_t row_bytes, run;
    ptrdiff_t window; /* if a row is so many runs, those of consecutive rows of the parts */
    const int64_t *sizes; /* if the rows are ragged images, the height and width of each */
    int dims;
    ptrdiff_t shape[FS_MAX_DIMS], strides[FS_MAX_DIMS];
} fs_array;

/* The rows of one batch, and what their random draws are keyed by. */
typedef struct {
    const int64_t *rows;    /* in the source */
    const int64_t *indices; /* in the dataset; the bits above `index_bits` count passes */
    int index_bits;
    ptrdiff_t count;
    ptrdiff_t known; /* rows beyond `count` belong to the next batch, and may be prefetched */
    int consecutive;
    uint64_t epoch;
    int64_t first_place; /* of the global batch */
    int64_t offset;      /* of these rows in the global batch */
    int64_t real;        /* rows of the global batch; padding repeats them */
    int64_t width;       /* to which ragged rows are padded */
    int64_t first_paired, last_paired; /* the rows of the global batch that mixup may pair */
    const int64_t *offsets; /* where ragged rows go, if they are not padded */
    int64_t *culprit;       /* where a kernel that fails notes a bad label, or a height and width */
} fs_batch;

/* A NumPy type, by the letter of its kind and its size. */
#define FS_NUMBER(kind, bytes) ((kind) << 8 | (int)(bytes))

/* Rows of different lengths. The `base` of each part of a ragged fs_array points to one of these,
 * and its `run` is the size of an average row. A value is one step along a row, and may be several
 * numbers. */
typedef struct {
    const char *values, *offsets;
    const uint32_t *seal; /* the low bits that the offsets had, if they could change */
    int64_t value_count, fixed_length; /* of every row, if there are no offsets */
    ptrdiff_t value_bytes;
    int offset_bytes, type;
} fs_ragged;

enum { FS_VALUES, FS_SEGMENT_IDS, FS_POSITION_IDS };

/* How ragged rows are written. */
typedef struct {
    char fill[FS_CACHE_LINE];
    ptrdiff_t numbers, value_bytes; /* in one value */
    int type, left, field;
} fs_output;

/* In each of a group of packed rows, `count` pieces of one length. All pieces of that length are
 * a class. The group's first row has those from `place` on, and its other rows the next ones. */
typedef struct {
    int64_t length, count, place, class_start, class_size;
} fs_run;

/* Sequences packed into rows. The `base` of each part of a packed fs_array points to one. */
typedef struct {
    const fs_array *sequences;
    int64_t width, row_count;
    /* First come the rows that a piece of a long sequence fills: those from its start on. */
    const int64_t *long_rows, *long_starts;
    /* Then groups of rows that are laid out alike: the first row and the first run of each. */
    const int64_t *group_rows, *group_runs;
    ptrdiff_t long_count, group_count;
    const fs_run *runs;
    const int64_t *slots; /* the sequences that end in a shorter piece, by class */
    uint64_t key;
    int shuffled;
} fs_packing;

enum { FS_UINT8, FS_UINT16, FS_FLOAT16, FS_FLOAT32, FS_FLOAT64, FS_OPAQUE };
enum {
    FS_OK, FS_NO_MEMORY, FS_OUT_OF_RANGE, FS_BAD_OFFSETS, FS_LOST_VALUE, FS_BAD_SIZE, FS_BAD_LABEL
};

/* One op of an image program, with the ops inside it. */
typedef struct fs_instruction {
    ptrdiff_t opcode;       /* its place in `image_ops` */
    uint64_t number;        /* its place in the program, which keys its draws */
    const void *parameters; /* the op's own struct */
    const struct fs_instruction *inner;
    ptrdiff_t inner_count;
} fs_instruction;

struct run_state;

typedef struct {
    const char *name, *members; /* of the struct of its parameters, as written in C */
    int (*run)(struct run_state *run, const fs_instruction *op);
    int traits;
} fs_op;

/* An image program and the images that it was compiled for. */
typedef struct {
    const fs_instruction *root;
    uint64_t key;
    int is_mask;
    const char *mask_fill; /* one value, unless it is zero */
    int needs_range;       /* whether anything needs float images to lie in 0..1 */
    ptrdiff_t channels, height, width;
    ptrdiff_t channel_stride, row_stride, pixel_stride;
    ptrdiff_t max_pixels; /* of any size that an op is known to give */
    int type, out_type, in_planar, out_planar;
    ptrdiff_t item, out_bytes, out_height, out_width;
} fs_program;

/* Mixup and CutMix. A row is `planes` of `height` x `width` cells, each of `cell` numbers. */
typedef struct {
    uint64_t key;
    double alpha, cutmix, smoothing;
    ptrdiff_t planes, height, width, cell, classes;
    int type; /* of the rows or of the labels */
} fs_mixing;

/* Writes one field of a batch, and returns a status. */
typedef int (*fs_task_kernel)(char *out, const fs_array *array, const fs_batch *batch,
                              const void *parameters);

typedef struct {
    void (*draw_slots)(int64_t *out, ptrdiff_t count, uint64_t key, int64_t place, int64_t fill,
                       int draining);
    void (*shuffle_table)(uint16_t *table, ptrdiff_t length, uint64_t key);
    void (*widen_table)(int64_t *out, const uint16_t *table, ptrdiff_t count);
    void (*encipher)(int64_t *out, ptrdiff_t count, const fs_cipher *cipher, int64_t place);
    void (*count_up)(int64_t *out, ptrdiff_t count, int64_t first);
    void (*mask_and_add)(int64_t *out, const int64_t *in, ptrdiff_t count, int64_t mask,
                         int64_t addend);
    void (*locate)(int64_t *out, const fs_array *array, const int64_t *rows, ptrdiff_t count);
    uint64_t (*survey)(const int64_t *rows, ptrdiff_t count, int *consecutive);
    void (*build_alias)(uint64_t *table, const double *weights, ptrdiff_t length, int64_t *work);
    void (*draw_alias)(int64_t *out, ptrdiff_t count, const uint64_t *table, int64_t length,
                       uint64_t key, int64_t place);
    void (*group_choices)(int64_t *places, int64_t *counts, const int64_t *choices, ptrdiff_t count,
                          ptrdiff_t sources);
    void (*race)(double *times, const double *weights, ptrdiff_t count, uint64_t key);
    void (*exchange)(char *cells, const int64_t *slots, char *rows, ptrdiff_t step,
                     ptrdiff_t count, ptrdiff_t bytes);
    int (*measure_ragged)(int64_t *offsets, int64_t *longest, const fs_array *array,
                          const fs_batch *batch);
    void (*regroup)(char *records, char *const *columns, const int64_t *sizes, ptrdiff_t width,
                    ptrdiff_t count, int to_records);
    void (*drop_padding)(char *to, const char *from, ptrdiff_t pixels);
    fs_task_kernel gather, gather_ragged, pad_ragged, mask_ragged, pack;
    fs_task_kernel augment, mix_rows, mix_targets;
    const fs_op *image_ops; /* the last has no name */
} fs_kernels;
