/* The ops that move or cover pixels. */
#pragma once

#include "image/run.h"
#include "image/warp.h"

PARAMETERS(random_crop, int64_t height, width, left, top, right, bottom, repeats_edge, reflects;
           const double *fill;);
static int run_random_crop(run_state *run, const fs_instruction *op) {
    const random_crop_parameters *c = op->parameters;
    const view *at = &run->image.at;
    const ptrdiff_t rows = c->top + at->height + c->bottom - c->height + 1;
    const ptrdiff_t columns = c->left + at->width + c->right - c->width + 1;
    if (rows < 1 || columns < 1 || (c->reflects && (FS_MAX(c->top, c->bottom) >= at->height ||
                                                    FS_MAX(c->left, c->right) >= at->width)))
        return FS_BAD_SIZE;
    const ptrdiff_t y = draw_below(run, op, 0, rows), x = draw_below(run, op, 1, columns);
    const int mode = c->reflects ? PAD_REFLECT : c->repeats_edge ? PAD_EDGE : PAD_CONSTANT;
    crop_later(&run->image, (frame){y - c->top, x - c->left, c->height, c->width, mode},
               run->program->is_mask ? NULL : c->fill, white_of(run->program->type));
    return FS_OK;
}

/* Half of the margin, a tie going to the even side as in torchvision. */
FS_INLINE ptrdiff_t centred(ptrdiff_t margin) { return margin / 2 + (margin % 4 == 3); }

PARAMETERS(center_crop, int64_t height, width;);
static int run_center_crop(run_state *run, const fs_instruction *op) {
    const center_crop_parameters *c = op->parameters;
    view *at = &run->image.at;
    if (c->height > at->height || c->width > at->width) return FS_BAD_SIZE;
    *at = window(*at, centred(at->height - c->height), centred(at->width - c->width), c->height,
                 c->width);
    return FS_OK;
}

PARAMETERS(flip, double probability; int64_t vertical, alternate;);
static int run_flip(run_state *run, const fs_instruction *op) {
    const flip_parameters *flip = op->parameters;
    const uint64_t key = flip->alternate ? run->row_key : run->key;
    const int inverted = flip->alternate && run->pass % 2;
    if ((draw_uniform(key, op) < flip->probability) != inverted)
        flip_image(&run->image, (int)flip->vertical);
    return FS_OK;
}

PARAMETERS(cutout, int64_t size;);
static int run_cutout(run_state *run, const fs_instruction *op) {
    const cutout_parameters *cutout = op->parameters;
    cut_out(&run->image, draw_below(run, op, 0, run->image.at.height),
            draw_below(run, op, 1, run->image.at.width), cutout->size);
    return FS_OK;
}

/* To `height` and `width`. Or, with no width, the shorter side to `height` if that is given, and
 * the longer to at most `longest` if that is. A crop that follows may keep only the middle. */
PARAMETERS(resize, int64_t height, width, longest, filter, kept_height, kept_width;);
static int run_resize(run_state *run, const fs_instruction *op) {
    const resize_parameters *r = op->parameters;
    const view *at = &run->image.at;
    const int filter = prepare_filter(run, (int)r->filter), upright = at->width <= at->height;
    int64_t height = r->height, width = r->width;
    if (!width) {
        int64_t shorter = FS_MIN(at->height, at->width), longer = FS_MAX(at->height, at->width);
        if (r->height) longer = r->height * longer / shorter, shorter = r->height;
        if (r->longest && (!r->height || longer > r->longest))
            shorter = FS_MAX(r->longest * shorter / longer, 1), longer = r->longest;
        height = upright ? longer : shorter, width = upright ? shorter : longer;
    }
    if (!r->kept_height || r->kept_height > height || r->kept_width > width)
        return resize(&run->image, height, width, filter);
    const frame middle = {centred(height - r->kept_height), centred(width - r->kept_width),
                          r->kept_height, r->kept_width};
    return resize_part(&run->image, height, width, middle, filter);
}

typedef struct {
    ptrdiff_t height, width;
} box;

/* A box whose share of the image is uniform in `scale`, and whose width over its height is
 * log-uniform in `ratio`. */
FS_INLINE box draw_box(draws *d, const view *at, const double *scale, const double *log_ratio) {
    const double area =
        (double)at->height * (double)at->width * next_between(d, scale[0], scale[1]);
    const double ratio = fs_exp(next_between(d, log_ratio[0], log_ratio[1]));
    return (box){(ptrdiff_t)fs_round(sqrt(area / ratio)), (ptrdiff_t)fs_round(sqrt(area * ratio))};
}

FS_INLINE view window_anywhere(draws *d, view at, ptrdiff_t height, ptrdiff_t width) {
    const ptrdiff_t top = next_below(d, at.height - height + 1);
    return window(at, top, next_below(d, at.width - width + 1), height, width);
}

#define ATTEMPTS 10

PARAMETERS(resized_crop, int64_t height, width, filter; const double *scale, *ratio;);
static int run_resized_crop(run_state *run, const fs_instruction *op) {
    const resized_crop_parameters *c = op->parameters;
    const double log_ratio[2] = {fs_log(c->ratio[0]), fs_log(c->ratio[1])};
    view *at = &run->image.at;
    draws d = draws_of(run, op);
    int attempt = 0;
    for (; attempt < ATTEMPTS; attempt++) {
        const box b = draw_box(&d, at, c->scale, log_ratio);
        if (b.height < 1 || b.width < 1 || b.height > at->height || b.width > at->width) continue;
        *at = window_anywhere(&d, *at, b.height, b.width);
        break;
    }
    if (attempt == ATTEMPTS) { /* the middle, as large as the ratios allow */
        const double own_height = (double)at->height, own_width = (double)at->width;
        const double high = FS_MIN(own_width / c->ratio[0], own_height);
        const double wide = FS_MIN(own_height * c->ratio[1], own_width);
        const ptrdiff_t height = (ptrdiff_t)FS_MAX(fs_round(high), 1);
        const ptrdiff_t width = (ptrdiff_t)FS_MAX(fs_round(wide), 1);
        *at = window(*at, (at->height - height) / 2, (at->width - width) / 2, height, width);
    }
    return resize(&run->image, c->height, c->width, prepare_filter(run, (int)c->filter));
}

FS_INLINE int warp_image(run_state *run, affine map, int64_t filter, const double *fill) {
    const int used = prepare_filter(run, (int)filter);
    return warp(&run->image, &map, used, run->program->is_mask ? NULL : fill);
}

/* Each range is two numbers. `center` is NULL for the middle, and `sense` turns the angle. */
PARAMETERS(affine, int64_t filter; double sense, move_x, move_y;
           const double *degrees, *scale, *shear, *center, *fill;);
static int run_affine(run_state *run, const fs_instruction *op) {
    const affine_parameters *a = op->parameters;
    const double height = (double)run->image.at.height, width = (double)run->image.at.width;
    draws d = draws_of(run, op);
    const double angle = a->sense * next_between(&d, a->degrees[0], a->degrees[1]);
    const double move_x = fs_round(next_between(&d, -a->move_x, a->move_x) * width);
    const double move_y = fs_round(next_between(&d, -a->move_y, a->move_y) * height);
    const double scale = next_between(&d, a->scale[0], a->scale[1]);
    const double shear_x = next_between(&d, a->shear[0], a->shear[1]);
    const double shear_y = next_between(&d, a->shear[2], a->shear[3]);
    const double x = a->center ? a->center[0] - width / 2 : 0;
    const double y = a->center ? a->center[1] - height / 2 : 0;
    const affine map = inverse_affine(angle, shear_x, shear_y, scale, move_x, move_y, x, y);
    return warp_image(run, map, a->filter, a->fill);
}

/* Fills a part of a float32 or float64 image from the normal distribution. */
static int cover_with_noise(picture *p, view part, uint64_t key) {
    const ptrdiff_t pairs = (part.height * part.width + 1) / 2;
    double *noise = (double *)work_room(p, 2 * pairs * (ptrdiff_t)sizeof *noise);
    if (!noise) return FS_NO_MEMORY;
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        uint64_t state = fs_fold(key, (uint64_t)c);
        for (ptrdiff_t i = 0; i < pairs; i++, state += FS_GOLDEN) {
            const direction pair = normal_pair(fs_bits(state, 0));
            noise[i] = pair.sine * p->level, noise[pairs + i] = pair.cosine * p->level;
        }
        for (ptrdiff_t y = 0; y < part.height; y++) {
            char *row = (char *)part.data + c * part.channel_stride + y * part.row_stride;
            const double *values = noise + y * part.width;
            if (p->type == FS_FLOAT64) memcpy(row, values, (size_t)part.width * sizeof *values);
            else for (ptrdiff_t x = 0; x < part.width; x++) ((float *)row)[x] = (float)values[x];
        }
    }
    p->checked = 0;
    return FS_OK;
}

/* `tallness` is the range of the height over the width. */
PARAMETERS(erasing, double probability; int64_t noisy; const double *scale, *tallness, *value;);
static int run_erasing(run_state *run, const fs_instruction *op) {
    const erasing_parameters *e = op->parameters;
    picture *p = &run->image;
    draws d = draws_of(run, op);
    if (next_uniform(&d) >= e->probability) return FS_OK;
    const double log_ratio[2] = {-fs_log(e->tallness[0]), -fs_log(e->tallness[1])};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const box b = draw_box(&d, &p->at, e->scale, log_ratio);
        if (b.height >= p->at.height || b.width >= p->at.width) continue;
        if (!b.height || !b.width) break;
        if (!e->noisy) {
            make_writable(p);
            cover(p, window_anywhere(&d, p->at, b.height, b.width), p->planar, e->value,
                  input_white(p));
            break;
        }
        if (!is_plain_doubles(p)) make_floats(p, 1);
        if (!p->owned || !is_dense(p, 1)) write_dense(p, NULL, 1);
        return cover_with_noise(p, window_anywhere(&d, p->at, b.height, b.width), ~d.key);
    }
    return FS_OK;
}
