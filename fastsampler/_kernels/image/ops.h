/* The image ops. Each declares its parameters, makes its draws, and has its pixels moved by
 * geometry.h or changed by colour.h. */
#include "base/random.h"
#include "image/geometry.h"

#define DRAWS_PER_OP 64 /* also the most ops in a RandomOrder */

/* Declares an op's struct and keeps its text, from which Python fills the members by name. They
 * are int64_t, double, or const double * (NULL for an empty list). C allows no empty struct. */
#define PARAMETERS(op, ...)                                  \
    typedef struct { __VA_ARGS__ char end; } op##_parameters; \
    static const char op##_members[] = "" #__VA_ARGS__

typedef struct run_state {
    picture image;
    const fs_program *program;
    uint64_t key;         /* of this image's place in this epoch */
    uint64_t index, pass; /* which row of the dataset it is, and on which pass over the data */
} run_state;

FS_INLINE int run_op(run_state *run, const fs_instruction *op);

FS_INLINE ptrdiff_t draw_below(const run_state *run, const fs_instruction *op, uint64_t draw,
                               ptrdiff_t bound) {
    return (ptrdiff_t)fs_below(run->key, op->number * DRAWS_PER_OP + draw, (uint64_t)bound);
}

FS_INLINE double draw_uniform(uint64_t key, const fs_instruction *op) {
    return fs_uniform(key, op->number * DRAWS_PER_OP);
}

PARAMETERS(sequence, );
static int run_sequence(run_state *run, const fs_instruction *op) {
    int status = FS_OK;
    for (ptrdiff_t i = 0; i < op->inner_count && !status; i++) status = run_op(run, op->inner + i);
    return status;
}

PARAMETERS(random_order, );
static int run_random_order(run_state *run, const fs_instruction *op) {
    const fs_instruction *waiting[DRAWS_PER_OP];
    int status = FS_OK;
    for (ptrdiff_t i = 0; i < op->inner_count; i++) waiting[i] = op->inner + i;
    for (ptrdiff_t left = op->inner_count; left && !status; left--) {
        const ptrdiff_t chosen = draw_below(run, op, (uint64_t)(op->inner_count - left), left);
        status = run_op(run, waiting[chosen]);
        waiting[chosen] = waiting[left - 1];
    }
    return status;
}

PARAMETERS(random_choice, const double *cumulative; /* probabilities, ending in 1 */);
static int run_random_choice(run_state *run, const fs_instruction *op) {
    const random_choice_parameters *choice = op->parameters;
    const double drawn = draw_uniform(run->key, op);
    ptrdiff_t branch = 0;
    while (drawn >= choice->cumulative[branch]) branch++;
    return run_op(run, op->inner + branch);
}

PARAMETERS(random_crop, int64_t height, width, left, top, right, bottom, repeats_edge, reflects;
           const double *fill;);
static int run_random_crop(run_state *run, const fs_instruction *op) {
    const random_crop_parameters *c = op->parameters;
    const view *at = &run->image.at;
    const ptrdiff_t y = draw_below(run, op, 0, c->top + at->height + c->bottom - c->height + 1);
    const ptrdiff_t x = draw_below(run, op, 1, c->left + at->width + c->right - c->width + 1);
    const int mode = c->reflects ? PAD_REFLECT : c->repeats_edge ? PAD_EDGE : PAD_CONSTANT;
    crop(&run->image, y - c->top, x - c->left, c->height, c->width, mode,
         run->program->is_mask ? NULL : c->fill, white_of(run->program->type));
    return FS_OK;
}

/* Half of the margin, a tie going to the even side as in torchvision. */
FS_INLINE ptrdiff_t centred(ptrdiff_t margin) { return margin / 2 + (margin % 4 == 3); }

PARAMETERS(center_crop, int64_t height, width;);
static int run_center_crop(run_state *run, const fs_instruction *op) {
    const center_crop_parameters *c = op->parameters;
    view *at = &run->image.at;
    *at = window(*at, centred(at->height - c->height), centred(at->width - c->width), c->height,
                 c->width);
    return FS_OK;
}

PARAMETERS(flip, double probability; int64_t vertical, alternate;);
static int run_flip(run_state *run, const fs_instruction *op) {
    const flip_parameters *flip = op->parameters;
    view *at = &run->image.at;
    const uint64_t key = flip->alternate ? fs_fold(~run->program->key, run->index) : run->key;
    const int inverted = flip->alternate && run->pass % 2;
    if ((draw_uniform(key, op) < flip->probability) != inverted)
        *at = flip->vertical ? upside_down(*at) : mirrored(*at);
    return FS_OK;
}

PARAMETERS(cutout, int64_t size;);
static int run_cutout(run_state *run, const fs_instruction *op) {
    const cutout_parameters *cutout = op->parameters;
    cut_out(&run->image, draw_below(run, op, 0, run->image.at.height),
            draw_below(run, op, 1, run->image.at.width), cutout->size);
    return FS_OK;
}

PARAMETERS(brightness, double max_delta;);
static int run_brightness(run_state *run, const fs_instruction *op) {
    const brightness_parameters *range = op->parameters;
    return brighten(&run->image, (float)(range->max_delta * (2 * draw_uniform(run->key, op) - 1)));
}

PARAMETERS(contrast, double lower, upper;);
static int run_contrast(run_state *run, const fs_instruction *op) {
    const contrast_parameters *range = op->parameters;
    const double factor = range->lower + (range->upper - range->lower) * draw_uniform(run->key, op);
    return scale_contrast(&run->image, (float)factor);
}

PARAMETERS(normalize, const double *mean, *std;);
static int run_normalize(run_state *run, const fs_instruction *op) {
    const normalize_parameters *levels = op->parameters;
    normalise(&run->image, levels->mean, levels->std);
    return FS_OK;
}

PARAMETERS(standardize, );
static int run_standardize(run_state *run, const fs_instruction *op) {
    standardise(&run->image);
    return FS_OK;
}

enum { IMAGES_ONLY, MASKS_TOO };
#define OP(name, reach) {#name, name##_members, run_##name, reach}

/* Python finds an op here by its name, so the order does not matter. */
static const fs_op image_ops[] = {
    OP(sequence, MASKS_TOO),     OP(random_order, MASKS_TOO),  OP(random_choice, MASKS_TOO),
    OP(random_crop, MASKS_TOO),  OP(center_crop, MASKS_TOO),   OP(flip, MASKS_TOO),
    OP(cutout, IMAGES_ONLY),     OP(brightness, IMAGES_ONLY),  OP(contrast, IMAGES_ONLY),
    OP(normalize, IMAGES_ONLY),  OP(standardize, IMAGES_ONLY), {NULL},
};

FS_INLINE int run_op(run_state *run, const fs_instruction *op) {
    const fs_op *kind = image_ops + op->opcode;
    return run->program->is_mask && !kind->moves_masks ? FS_OK : kind->run(run, op);
}
