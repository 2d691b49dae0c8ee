/* The Gaussian blur. */
#pragma once

#include "base/maths.h"
#include "image/geometry.h"
#include "image/planes.h"

/* From the middle outward, less those too small to show. It returns how far they reach. */
static ptrdiff_t gaussian_weights(double *weights, ptrdiff_t radius, double sigma, double least) {
    double total = weights[0] = 1;
    ptrdiff_t reach = 0;
    for (; reach < radius; total += 2 * weights[++reach]) {
        const double far = (double)(reach + 1) / sigma;
        if ((weights[reach + 1] = fs_exp(-far * far / 2)) < least) break;
    }
    for (ptrdiff_t t = 0; t <= reach; t++) weights[t] /= total;
    return reach;
}

static int blur(picture *p, ptrdiff_t x_radius, ptrdiff_t y_radius, double sigma) {
    const ptrdiff_t height = p->at.height, width = p->at.width;
    if (x_radius >= width || y_radius >= height) return FS_BAD_SIZE;
    make_workable(p);
    const double least = p->type == FS_UINT8 ? 2e-4 : p->type == FS_FLOAT32 ? 1e-8 : 1e-17;
    double across[MAX_BLUR_RADIUS + 1], down[MAX_BLUR_RADIUS + 1];
    const double *const weights[2] = {across, down};
    const ptrdiff_t radii[2] = {gaussian_weights(across, x_radius, sigma, least),
                                gaussian_weights(down, y_radius, sigma, least)};
    if (!radii[0] && !radii[1]) return FS_OK;
    if (p->type == FS_UINT8 && FS_MAX(radii[0], radii[1]) > MAX_BYTE_RADIUS) make_floats(p, 1);
    const ptrdiff_t padded_height = height + 2 * radii[1], padded_width = width + 2 * radii[0];
    const int status = make_room(p, padded_height, padded_width);
    char *work = work_room(p, 8 * (BLURRED_AT_ONCE + 2 * radii[0]));
    if (status || !work) return status ? status : FS_NO_MEMORY;

    const int planar = p->planar;
    if (!has_form(p, 1)) write_dense(p, NULL, 1);
    p->planar = 1;
    crop(p, (frame){-radii[1], -radii[0], padded_height, padded_width, PAD_REFLECT}, NULL, 1);
    p->planar = planar;
    const char *from = p->at.data;
    p->at.data = take_scratch(p), p->at.height = height, p->at.width = width;
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        const ptrdiff_t plane = c * p->at.channel_stride;
        fetch_some(p->later);
        kernels_for(p)->blur((char *)p->at.data + plane, from + plane,
                             (height - 1) * padded_width + width, padded_width, weights, radii,
                             work);
    }
    keep_in_range(p);
    return FS_OK;
}
