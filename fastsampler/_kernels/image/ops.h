/* All image ops. Each declares its parameters, makes its draws, and calls a kernel. */
#include "image/ops_colour.h"
#include "image/ops_geometry.h"
#include "image/ops_policy.h"
#include "image/ops_structure.h"

enum { IMAGES_ONLY = 0, MASKS_TOO = 1, KEEPS_FRAME = 2 /* it needs no pixels: see crop_later */ };
#define OP(name, traits) {#name, name##_members, run_##name, traits}

/* Python finds an op here by its name, so the order does not matter. */
static const fs_op image_ops[] = {
    OP(sequence, MASKS_TOO | KEEPS_FRAME),
    OP(random_order, MASKS_TOO | KEEPS_FRAME),
    OP(random_choice, MASKS_TOO | KEEPS_FRAME),
    OP(view, MASKS_TOO | KEEPS_FRAME),
    OP(flip, MASKS_TOO | KEEPS_FRAME),
    OP(normalize, IMAGES_ONLY | KEEPS_FRAME),
    OP(random_crop, MASKS_TOO),    OP(center_crop, MASKS_TOO),   OP(resize, MASKS_TOO),
    OP(resized_crop, MASKS_TOO),   OP(affine, MASKS_TOO),        OP(policy, MASKS_TOO),
    OP(cutout, IMAGES_ONLY),       OP(erasing, IMAGES_ONLY),     OP(brightness, IMAGES_ONLY),
    OP(contrast, IMAGES_ONLY),     OP(color_jitter, IMAGES_ONLY), OP(grayscale, IMAGES_ONLY),
    OP(solarize, IMAGES_ONLY),     OP(blur, IMAGES_ONLY),        OP(standardize, IMAGES_ONLY),
    {NULL},
};

FS_INLINE int run_op(run_state *run, const fs_instruction *op) {
    const fs_op *kind = image_ops + op->opcode;
    if (run->program->is_mask && !(kind->traits & MASKS_TOO)) return FS_OK;
    if (has_frame(&run->image) && !(kind->traits & KEEPS_FRAME)) settle_frame(&run->image);
    return kind->run(run, op);
}
