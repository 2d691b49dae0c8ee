/* What an op is given, and how it declares its parameters and makes its draws. */
#pragma once

#include "base/maths.h"
#include "image/planes.h"

#define DRAWS_PER_OP 64 /* also the most ops in a RandomOrder */

/* Declares an op's struct and keeps its text, from which Python fills the members by name. They
 * are int64_t, double, or const double * (NULL for an empty list). C allows no empty struct. */
#define PARAMETERS(op, ...)                                  \
    typedef struct { __VA_ARGS__ char end; } op##_parameters; \
    static const char op##_members[] = "" #__VA_ARGS__

typedef struct run_state {
    picture image;
    const fs_program *program;
    int normalised;       /* by any op so far */
    uint64_t key;         /* of this image's place in this epoch */
    uint64_t row_key;     /* of this row of the dataset, in every epoch */
    uint64_t pass;        /* over the data */
} run_state;

FS_INLINE int run_op(run_state *run, const fs_instruction *op);

FS_INLINE ptrdiff_t draw_below(const run_state *run, const fs_instruction *op, uint64_t draw,
                               ptrdiff_t bound) {
    return (ptrdiff_t)fs_below(run->key, op->number * DRAWS_PER_OP + draw, (uint64_t)bound);
}

FS_INLINE double draw_uniform(uint64_t key, const fs_instruction *op) {
    return fs_uniform(key, op->number * DRAWS_PER_OP);
}

/* For an op that may make any number of draws. */
FS_INLINE draws draws_of(const run_state *run, const fs_instruction *op) {
    return (draws){fs_fold(run->key, op->number), 0};
}

/* Masks are only ever read at their nearest pixel. An image that a later op needs in 0..1 is
 * checked before a filter, which can then keep it there. */
FS_INLINE int prepare_filter(run_state *run, int filter) {
    if (run->program->is_mask) return 0;
    if (filter && run->program->needs_range && !run->normalised) lies_in_range(&run->image);
    return filter;
}
