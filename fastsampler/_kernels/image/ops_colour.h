/* The ops that change values. */
#include "image/blur.h"
#include "image/run.h"
#include "image/tones.h"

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
    run->normalised = 1;
    normalise(&run->image, levels->mean, levels->std);
    return FS_OK;
}

PARAMETERS(standardize, );
static int run_standardize(run_state *run, const fs_instruction *op) {
    run->normalised = 1;
    standardise(&run->image);
    return FS_OK;
}

/* `ranges` has two numbers for each of the first four changes of tone. */
PARAMETERS(color_jitter, const double *ranges;);
static int run_color_jitter(run_state *run, const fs_instruction *op) {
    const double *ranges = ((const color_jitter_parameters *)op->parameters)->ranges;
    int waiting[] = {BRIGHTNESS, CONTRAST, SATURATION, HUE}, status = FS_OK;
    draws d = draws_of(run, op);
    for (int left = 4; left && !status; left--) {
        const ptrdiff_t chosen = next_below(&d, left);
        const int change = waiting[chosen];
        const double amount = next_between(&d, ranges[2 * change], ranges[2 * change + 1]);
        if (amount != (change != HUE)) status = change_tones(&run->image, change, amount);
        waiting[chosen] = waiting[left - 1];
    }
    return status;
}

PARAMETERS(grayscale, double probability;);
static int run_grayscale(run_state *run, const fs_instruction *op) {
    const grayscale_parameters *grey = op->parameters;
    if (draw_uniform(run->key, op) >= grey->probability) return FS_OK;
    return change_tones(&run->image, GREY, 0);
}

PARAMETERS(solarize, double probability, threshold; /* in 0..1 */);
static int run_solarize(run_state *run, const fs_instruction *op) {
    const solarize_parameters *s = op->parameters;
    if (draw_uniform(run->key, op) >= s->probability) return FS_OK;
    return change_tones(&run->image, SOLARIZE, s->threshold);
}

PARAMETERS(blur, int64_t x_radius, y_radius; const double *sigma;);
static int run_blur(run_state *run, const fs_instruction *op) {
    const blur_parameters *b = op->parameters;
    draws d = draws_of(run, op);
    prepare_filter(run, 1);
    return blur(&run->image, b->x_radius, b->y_radius, next_between(&d, b->sigma[0], b->sigma[1]));
}
