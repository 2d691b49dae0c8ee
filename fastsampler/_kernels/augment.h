/* Runs an image program: draws each op's parameters, applies it, and stores the image once. */
#include <stdlib.h>

#include "geometry.h"
#include "random.h"
#include "rows.h"

/* In the order of OPCODES in image/_instruction.py. */
enum {
    OP_SEQUENCE, OP_ORDER, OP_CHOICE, OP_RANDOM_CROP, OP_CENTER_CROP, OP_FLIP,
    OP_CUTOUT, OP_BRIGHTNESS, OP_CONTRAST, OP_NORMALIZE, OP_STANDARDIZE
};

/* An instruction is this header, its arguments, and then the instructions inside it. */
enum { OPCODE, NUMBER, LENGTH, ARGUMENT_COUNT, HEADER };

#define DRAWS_PER_OP 64 /* also the most ops in a RandomOrder */
#define PREFETCHED_BYTES (1 << 18)

typedef struct {
    picture image;
    const fs_program *program;
    uint64_t key; /* of this image's place in this epoch */
    int64_t ticket;
} run_state;

/* Whether masks follow the op, or those inside it. */
FS_INLINE int moves_pixels(int opcode) {
    return opcode == OP_SEQUENCE || opcode == OP_ORDER || opcode == OP_CHOICE ||
           opcode == OP_RANDOM_CROP || opcode == OP_CENTER_CROP || opcode == OP_FLIP;
}

static int run_op(run_state *run, const double *op);

static int run_in_random_order(run_state *run, const double *first, const double *end,
                               uint64_t draw) {
    const double *ops[DRAWS_PER_OP];
    uint64_t left = 0;
    int status = FS_OK;
    for (; first < end; first += (ptrdiff_t)first[LENGTH]) ops[left++] = first;
    for (; left && !status; left--) {
        const uint64_t chosen = fs_below(run->key, draw++, left);
        status = run_op(run, ops[chosen]);
        ops[chosen] = ops[left - 1];
    }
    return status;
}

/* Arguments: height, width, padding left, top, right and bottom, mode, and any fill levels. */
static void random_crop(run_state *run, const double *args, int has_levels, uint64_t draw) {
    picture *p = &run->image;
    const ptrdiff_t height = (ptrdiff_t)args[0], width = (ptrdiff_t)args[1];
    const ptrdiff_t rows = p->at.height + (ptrdiff_t)(args[3] + args[5]) - height + 1;
    const ptrdiff_t columns = p->at.width + (ptrdiff_t)(args[2] + args[4]) - width + 1;
    const ptrdiff_t top = (ptrdiff_t)fs_below(run->key, draw, (uint64_t)rows);
    const ptrdiff_t left = (ptrdiff_t)fs_below(run->key, draw + 1, (uint64_t)columns);
    crop(p, top - (ptrdiff_t)args[3], left - (ptrdiff_t)args[2], height, width, (int)args[6],
         has_levels && !run->program->is_mask ? args + 7 : NULL, run->program->type == FS_UINT8);
}

/* Half of the margin, a tie going to the even side as in torchvision. */
FS_INLINE ptrdiff_t centred(ptrdiff_t margin) { return margin / 2 + (margin % 4 == 3); }

/* Arguments: probability, vertical, alternate. */
FS_INLINE int draws_flip(const run_state *run, const double *args, uint64_t draw) {
    if (!args[2]) return fs_uniform(run->key, draw) < args[0];
    const uint64_t row = (uint64_t)run->ticket & ~(1ULL << FS_PARITY_BIT);
    const int drawn = fs_uniform(fs_fold(~run->program->key, row), draw) < args[0];
    return drawn ^ (int)(run->ticket >> FS_PARITY_BIT);
}

static int run_op(run_state *run, const double *op) {
    picture *p = &run->image;
    const int opcode = (int)op[OPCODE];
    const double *args = op + HEADER, *inner = args + (ptrdiff_t)op[ARGUMENT_COUNT];
    const double *end = op + (ptrdiff_t)op[LENGTH];
    const uint64_t draw = (uint64_t)(ptrdiff_t)op[NUMBER] * DRAWS_PER_OP;
    int status = FS_OK;
    if (run->program->is_mask && !moves_pixels(opcode)) return FS_OK;
    switch (opcode) {
    case OP_SEQUENCE:
        for (; inner < end && !status; inner += (ptrdiff_t)inner[LENGTH])
            status = run_op(run, inner);
        return status;
    case OP_ORDER:
        return run_in_random_order(run, inner, end, draw);
    case OP_CHOICE: /* the arguments are cumulative probabilities, ending in 1 */
        for (const double u = fs_uniform(run->key, draw); u >= *args; args++)
            inner += (ptrdiff_t)inner[LENGTH];
        return run_op(run, inner);
    case OP_RANDOM_CROP:
        random_crop(run, args, inner > args + 7, draw);
        break;
    case OP_CENTER_CROP: {
        const ptrdiff_t height = (ptrdiff_t)args[0], width = (ptrdiff_t)args[1];
        p->at = window(p->at, centred(p->at.height - height), centred(p->at.width - width),
                       height, width);
        break;
    }
    case OP_FLIP:
        if (draws_flip(run, args, draw)) p->at = args[1] ? upside_down(p->at) : mirrored(p->at);
        break;
    case OP_CUTOUT:
        cut_out(p, (ptrdiff_t)fs_below(run->key, draw, (uint64_t)p->at.height),
                (ptrdiff_t)fs_below(run->key, draw + 1, (uint64_t)p->at.width),
                (ptrdiff_t)args[0]);
        break;
    case OP_BRIGHTNESS:
        return brighten(p, (float)(args[0] * (2 * fs_uniform(run->key, draw) - 1)));
    case OP_CONTRAST:
        return scale_contrast(
            p, (float)(args[0] + (args[1] - args[0]) * fs_uniform(run->key, draw)));
    case OP_NORMALIZE:
        normalise(p, args, args + p->channels);
        break;
    case OP_STANDARDIZE:
        standardise(p);
        break;
    }
    return FS_OK;
}

static int store(picture *p, char *out, int type, int planar, int streaming) {
    if (p->type == type && !has_arithmetic_left(p) && (type == FS_UINT8 || p->unit == 1)) {
        write_dense(p, out, planar);
        return FS_OK;
    }
    if (type == FS_UINT8 && !is_in_range(p)) return FS_OUT_OF_RANGE;
    make_readable(p, planar);
    write_rescaled(p, out, type, planar, 1 / p->unit, streaming);
    return FS_OK;
}

FS_INLINE void begin_picture(picture *p, const fs_program *program, const char *data) {
    const int bytes = program->type == FS_UINT8;
    p->at = (view){data, program->height, program->width, program->channel_stride,
                   program->row_stride, program->pixel_stride};
    p->item = program->item, p->type = program->type, p->unit = bytes ? BYTE_UNIT : 1;
    p->checked = bytes, p->owned = p->stretched = p->normalised = 0;
}

FS_INLINE ptrdiff_t whole_lines(ptrdiff_t bytes) {
    return (bytes + FS_CACHE_LINE - 1) / FS_CACHE_LINE * FS_CACHE_LINE;
}

static int augment(char *out, const fs_array *array, const fs_batch *batch,
                   const fs_program *program) {
    const ptrdiff_t channels = program->channels;
    const ptrdiff_t image_bytes =
        whole_lines(program->most_pixels * channels * FS_MAX(program->item, 4));
    const ptrdiff_t table_bytes = table_floats(channels) * (ptrdiff_t)sizeof(float);
    char *memory = malloc((size_t)(2 * image_bytes + table_bytes + FS_CACHE_LINE));
    if (!memory) return FS_NO_MEMORY;
    char *scratch = memory + (0 - (uintptr_t)memory) % FS_CACHE_LINE;
    float *tables = memset(scratch + 2 * image_bytes, 0, (size_t)table_bytes);
    const int planar = program->out_planar || channels == 1;
    const int streaming = batch->count * program->out_bytes >= STREAMED_BYTES;
    fetcher later = {0};
    run_state run = {
        .image = {.channels = channels, .planar = planar, .spare = scratch,
                  .used = scratch + image_bytes, .later = &later},
        .program = program,
    };
    use_tables(&run.image, tables);
    const uint64_t epoch_key = fs_fold(program->key, batch->epoch);
    const ptrdiff_t fetched = FS_MIN(array->row_bytes, PREFETCHED_BYTES);
    const ptrdiff_t ahead = 1 + 4096 / FS_MAX(fetched, 256);
    int64_t position = batch->offset % batch->real;
    int status = FS_OK;
    for (ptrdiff_t i = 0; i < batch->count && !status; i++, out += program->out_bytes) {
        if (i + ahead < batch->known)
            fetch_next(&later, (uintptr_t)row_start(array, batch->rows[i + ahead]), fetched);
        begin_picture(&run.image, program, (const char *)row_start(array, batch->rows[i]));
        run.key = fs_fold(epoch_key, (uint64_t)(batch->first_place + position));
        run.ticket = batch->tickets[i];
        position = position + 1 < batch->real ? position + 1 : 0;
        status = run_op(&run, program->code);
        if (!status) status = store(&run.image, out, program->out_type, planar, streaming);
    }
    if (streaming) finish_streaming();
    free(memory);
    return status;
}
