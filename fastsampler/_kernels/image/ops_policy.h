/* RandAugment and TrivialAugmentWide, which draw from the same fourteen changes. */
#include "image/ops_geometry.h"
#include "image/tones.h"

enum {
    IDENTITY, SHEAR_X, SHEAR_Y, MOVE_X, MOVE_Y, ROTATE,
    BY_BRIGHTNESS, BY_SATURATION, BY_CONTRAST, BY_SHARPNESS,
    BY_POSTERIZE, BY_SOLARIZE, BY_AUTOCONTRAST, BY_EQUALIZE, POLICY_CHANGES
};

/* `count` changes, each at the strength `level / last_level`, or at a drawn level if that is -1.
 * The rest is what the full strength is. A move is `pixels`, and a `share` of the image's side. */
PARAMETERS(policy, int64_t count, level, last_level, filter;
           double shear, pixels, share, degrees, factor, bits; const double *fill;);

static int move_image(run_state *run, ptrdiff_t right, ptrdiff_t down, const double *fill) {
    picture *p = &run->image;
    const ptrdiff_t height = p->at.height, width = p->at.width;
    if (has_arithmetic_left(p)) make_floats(p, p->planar);
    const frame moved = {-FS_MAX(FS_MIN(down, height), -height),
                         -FS_MAX(FS_MIN(right, width), -width), height, width, PAD_CONSTANT};
    crop(p, moved, run->program->is_mask ? NULL : fill, input_white(p));
    return FS_OK;
}

static int apply_change(run_state *run, const policy_parameters *policy, ptrdiff_t change,
                        double level, double sign) {
    picture *p = &run->image;
    const double height = (double)p->at.height, width = (double)p->at.width;
    const double strength = level / (double)policy->last_level, signed_strength = sign * strength;
    const double shear = policy->shear * signed_strength,
                 factor = 1 + policy->factor * signed_strength;
    if (change == MOVE_X || change == MOVE_Y) {
        const double most = policy->pixels + policy->share * (change == MOVE_X ? width : height);
        const ptrdiff_t pixels = (ptrdiff_t)(sign * most * level / (double)policy->last_level);
        return move_image(run, change == MOVE_X ? pixels : 0, change == MOVE_Y ? pixels : 0,
                          policy->fill);
    }
    if (change == IDENTITY || (change > ROTATE && run->program->is_mask)) return FS_OK;
    affine map = {1, 0, 0, 0, 1, 0};
    switch (change) { /* shears are about the top left corner */
        case SHEAR_X: map.xy = shear, map.x0 = shear * height / 2; break;
        case SHEAR_Y: map.yx = shear, map.y0 = shear * width / 2; break;
        case ROTATE:
            map = inverse_affine(-policy->degrees * signed_strength, 0, 0, 1, 0, 0, 0, 0);
            break;
        case BY_BRIGHTNESS: return change_tones(p, BRIGHTNESS, factor);
        case BY_SATURATION: return change_tones(p, SATURATION, factor);
        case BY_CONTRAST: return change_tones(p, CONTRAST, factor);
        case BY_SHARPNESS: return change_tones(p, SHARPNESS, factor);
        case BY_POSTERIZE: return change_tones(p, POSTERIZE, fs_round(8 - policy->bits * strength));
        case BY_SOLARIZE: return change_tones(p, SOLARIZE, 1 - strength);
        case BY_AUTOCONTRAST: return change_tones(p, AUTOCONTRAST, 0);
        default: return change_tones(p, EQUALIZE, 0);
    }
    return warp_image(run, map, policy->filter, policy->fill);
}

static int run_policy(run_state *run, const fs_instruction *op) {
    const policy_parameters *policy = op->parameters;
    /* At once, or an image in the wrong units would pass until a change of colour was drawn. */
    int status = run->program->is_mask || lies_in_range(&run->image) ? FS_OK : FS_OUT_OF_RANGE;
    draws d = draws_of(run, op);
    for (int64_t i = 0; i < policy->count && !status; i++) {
        const ptrdiff_t change = next_below(&d, POLICY_CHANGES);
        const ptrdiff_t level =
            policy->level < 0 ? next_below(&d, policy->last_level + 1) : policy->level;
        status = apply_change(run, policy, change, (double)level, next_below(&d, 2) ? 1 : -1);
    }
    return status;
}
