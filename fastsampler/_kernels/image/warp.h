/* Rotating, shearing, scaling and moving an image within its own frame. */
#pragma once

#include "image/geometry.h"
#include "image/resize.h"

#define WARPED_AT_ONCE 256
#define MAX_WARPED_SIDE (1 << 14) /* so that 32 bits can say where a pixel lies */

/* The pixel at (x, y) from the middle is read from (xx x + xy y + x0, yx x + yy y + y0). */
typedef struct {
    double xx, xy, x0, yx, yy, y0;
} affine;

/* Surrounds the image with its fill: one pixel before it, and two after. So whatever is read needs
 * no test of whether it is inside. */
static void add_rim(picture *p, int planar, const double *fill) {
    if (!has_form(p, planar)) write_dense(p, NULL, planar);
    const view from = p->at;
    const ptrdiff_t height = from.height, width = from.width;
    const view to = p->at = dense_view(p, take_scratch(p), height + 3, width + 3, planar);
    const view inside = window(to, 1, 1, height, width);
    const double white = input_white(p);
    cover(p, window(to, 0, 0, 1, width + 4), planar, fill, white);
    cover(p, window(to, 1, width + 1, height, 3), planar, fill, white); /* into the next row */
    cover(p, window(to, height + 1, 0, 2, width + 3), planar, fill, white);
    copy_view(p, &inside, &from, planar || p->channels == 1);
}

/* One byte of each of two words, as the two halves of a word. */
FS_INLINE ints byte_of_both(ints one, ints other, int byte) {
    ints halves = (one >> 16 & 0xFFFF) | (other & ~0xFFFF);
    if (byte < 2) halves = (one & 0xFFFF) | (other & 0xFFFF) * 0x10000;
    return halves >> 8 * (byte % 2) & 0x00FF00FF;
}

/* Bytes of up to four interleaved channels: one load brings a whole pixel, or two neighbours. */
FS_INLINE void warp_words(uint8_t *to, ptrdiff_t plane, const view *from, const int32_t *cells,
                          const float *across, const float *down, ptrdiff_t count, int channels) {
    const char *data = from->data, *next_row = data + from->row_stride;
    if (!across) {
        int32_t pixels[WARPED_AT_ONCE + 16];
        FS_UNROLL(8)
        for (ptrdiff_t i = 0; i < count; i++) memcpy(pixels + i, data + cells[i], 4);
        for (int c = 0; c < channels; c++)
            for (ptrdiff_t at = 0; at < count; at += LANES)
                store_bytes(to + c * plane + at, *(ints *)(pixels + at) >> 8 * c & 0xFF);
        return;
    }
    uint64_t above[WARPED_AT_ONCE + 16], below[WARPED_AT_ONCE + 16];
    FS_UNROLL(4)
    for (ptrdiff_t i = 0; i < count; i++) {
        const ptrdiff_t cell = cells[i];
        memcpy(above + i, data + cell, 8), memcpy(below + i, next_row + cell, 8);
    }
    for (ptrdiff_t at = 0; at < count; at += LANES) {
        const floats right = *(const floats *)(across + at) * (1.0f / WEIGHT_ONE);
        const floats left = 1.0f / WEIGHT_ONE - right;
        const ints lower_weight = ints_from_floats(*(const floats *)(down + at) * WEIGHT_ONE);
        const ints weights = (WEIGHT_ONE - lower_weight) | lower_weight << 16;
        ints upper[2], lower[2];
        split_words(upper, upper + 1, above + at), split_words(lower, lower + 1, below + at);
        FS_UNROLL(4)
        for (int c = 0; c < channels; c++) {
            const int word = (c + channels) / 4, byte = (c + channels) % 4; /* of the neighbour */
            const ints a = weigh_halves(byte_of_both(upper[0], lower[0], c), weights);
            const ints b = weigh_halves(byte_of_both(upper[word], lower[word], byte), weights);
            const floats blend = floats_from_ints(a) * left + floats_from_ints(b) * right;
            store_bytes(to + c * plane + at, ints_from_floats(blend + 0.5f));
        }
    }
}

/* Writes `count` pixels of each plane, from the pixel `done` on. */
static void warp_some(const picture *p, const view *from, ptrdiff_t done, ptrdiff_t count,
                      const int32_t *cells, const char *across, const char *down) {
    char *to = (char *)p->at.data + done * p->item;
    const ptrdiff_t plane = p->at.channel_stride;
#define CASE(n)                                                                                   \
    case n:                                                                                       \
        warp_words((uint8_t *)to, plane, from, cells, (const float *)across, (const float *)down, \
                   count, n);                                                                     \
        return;
    switch (p->type == FS_UINT8 ? p->channels : 0) { CASE(1) CASE(2) CASE(3) CASE(4) }
#undef CASE
    for (ptrdiff_t c = 0; c < p->channels; c++, to += plane) {
        const char *source = from->data + c * from->channel_stride;
        if (across)
            kernels_for(p)->interpolate(to, source, from->width, cells, across, down, count);
        else WITH_SIZE(p->item, pick_cells(to, source, cells, count, SIZE, PIECE));
    }
}

/* `fill` is in the input's units, or normalised ones; NULL is zero. */
static int warp(picture *p, const affine *m, int filter, const double *fill) {
    const ptrdiff_t height = p->at.height, width = p->at.width;
    if (FS_MAX(height, width) > MAX_WARPED_SIDE) return FS_BAD_SIZE;
    const int status = make_room(p, height + 3, width + 3);
    if (status) return status;
    if (filter != NEAREST || has_arithmetic_left(p)) make_workable(p);
    const int in_words = p->type == FS_UINT8 && p->channels <= 4;
    add_rim(p, !in_words, fill);

    const view from = p->at;
    p->at = dense_view(p, take_scratch(p), height, width, 1);
    /* Whole vectors would run from the end of one plane into the next, which is already written. */
    if (in_words) p->at.channel_stride = (height * width + 15) / 16 * 16;
    const ptrdiff_t stride = in_words ? p->channels : 1;
    source_line line = {0, 0, m->xx, m->yx, width + 1, height + 1, from.width * stride, stride};
    const double middle_x = (double)(width - 1) / 2, middle_y = (double)(height - 1) / 2;
    const double rim = filter == NEAREST ? 1.5 : 1;
    /* Every type is located alike for its nearest pixel, so that masks match their images. */
    const plane_kernels *kernels = filter == NEAREST ? &kernels_floats : kernels_for(p);
    const ptrdiff_t real = kernels == &kernels_doubles ? 8 : 4;
    int32_t cells[WARPED_AT_ONCE + 16];
    double fractions[2][WARPED_AT_ONCE + 16];
    char *across = filter == NEAREST ? NULL : (char *)fractions[0], *down = (char *)fractions[1];
    for (ptrdiff_t done = 0, x = 0, y = 0, count; done < height * width; done += count) {
        for (count = 0; count < WARPED_AT_ONCE && y < height;) {
            const ptrdiff_t part = FS_MIN(width - x, WARPED_AT_ONCE - count);
            const double dx = (double)x - middle_x, dy = (double)y - middle_y;
            line.x = m->xx * dx + m->xy * dy + m->x0 + middle_x + rim;
            line.y = m->yx * dx + m->yy * dy + m->y0 + middle_y + rim;
            kernels->locate(cells + count, across ? across + count * real : NULL,
                            down + count * real, part, &line);
            count += part, x += part;
            if (x == width) x = 0, y++;
        }
        take_turn(&p->behind, p->later);
        warp_some(p, &from, done, count, cells, across, down);
    }
    if (filter != NEAREST) keep_in_range(p);
    return FS_OK;
}

/* The inverse of torchvision's affine map about (x, y) from the middle. Angles are in degrees. */
static affine inverse_affine(double angle, double shear_x, double shear_y, double scale,
                             double move_x, double move_y, double x, double y) {
    const direction turn = direction_of(angle), slant = direction_of(shear_x);
    const direction less = direction_of(angle - shear_y);
    const double tangent = slant.sine / slant.cosine, cosine = direction_of(shear_y).cosine;
    const double a = less.cosine / cosine, c = less.sine / cosine;
    affine m = {(turn.cosine - c * tangent) / scale, (a * tangent + turn.sine) / scale, 0,
                -c / scale, a / scale, 0};
    m.x0 = x - m.xx * (x + move_x) - m.xy * (y + move_y);
    m.y0 = y - m.yx * (x + move_x) - m.yy * (y + move_y);
    return m;
}
