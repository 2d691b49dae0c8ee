/* The ops that move or cover pixels. */
#pragma once

#include "image/colour.h"

/* The number that means 1 in the input's units; or 1, if the image has been normalised. */
FS_INLINE double input_white(const picture *p) { return p->unit / p->level; }

/* Writes one number as the image stores it. `level` is in units in which `white` means 1. */
FS_INLINE void write_level(picture *p, char *to, double level, double white) {
    const float value = (float)(level * p->unit / white);
    if (level < 0 || level > white) p->checked = white_of(p->type) > 1;
    if (p->type == FS_UINT8) *(uint8_t *)to = (uint8_t)FS_MIN(FS_MAX(level, 0), 255);
    else if (p->type == FS_UINT16) *(uint16_t *)to = (uint16_t)FS_MIN(FS_MAX(level, 0), 65535);
    else if (p->type == FS_FLOAT32) *(float *)to = value;
    else if (p->type == FS_FLOAT16) *(uint16_t *)to = to_half(value);
    else *(double *)to = level;
}

/* Covers a part of a dense image with one level for each channel, or with zeros for NULL. A mask
 * has its own fill instead. */
static void cover(picture *p, view part, int planar, const double *levels, double white) {
    const ptrdiff_t planes = planar ? p->channels : 1, bytes = part.width * part.pixel_stride;
    char *first = (char *)part.data;
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        if (p->mask_fill) memcpy(first + c * part.channel_stride, p->mask_fill, (size_t)p->item);
        else if (levels) write_level(p, first + c * part.channel_stride, levels[c], white);
    }
    for (ptrdiff_t c = 0; c < planes; c++, first += part.channel_stride) {
        if (levels || p->mask_fill)
            copy_cells(first + part.pixel_stride, part.pixel_stride, first, 0, part.width - 1,
                       part.pixel_stride);
        else
            memset(first, 0, (size_t)bytes);
        if (part.height > 1)
            copy_cells(first + part.row_stride, part.row_stride, first, 0, part.height - 1, bytes);
    }
}

/* A stretch of a crop along one axis: `length` cells at `at`, read from `source` by `step`. */
typedef struct {
    ptrdiff_t at, length, source, step;
} span;

/* The parts of start..start+length that lie before, inside and after 0..size. */
FS_INLINE void split_axis(span spans[3], ptrdiff_t start, ptrdiff_t length, ptrdiff_t size,
                          int mode) {
    const ptrdiff_t before = FS_MIN(FS_MAX(-start, 0), length);
    const ptrdiff_t after = FS_MIN(FS_MAX(start + length - size, 0), length);
    const ptrdiff_t end = length - after, reflect = mode == PAD_REFLECT;
    spans[0] = (span){0, before, reflect ? -start : 0, -reflect};
    spans[1] = (span){before, end - before, start + before, 1};
    spans[2] = (span){end, after, reflect ? 2 * size - 2 - start - end : size - 1, -reflect};
}

FS_INLINE int lies_inside(const view *at, frame f) {
    return f.top >= 0 && f.left >= 0 && f.top + f.height <= at->height &&
           f.left + f.width <= at->width;
}

/* Copies a rectangle that reaches outside the image. Any arithmetic that is left stays so. */
static void copy_padded(picture *p, frame f, const double *levels, double white) {
    const ptrdiff_t top = f.top, left = f.left, height = f.height, width = f.width;
    const int mode = f.mode;
    /* Interleaved pixels are cropped as they lie: fewer, longer rows. */
    const int interleaved = p->channels > 1 && has_form(p, 0) && p->at.pixel_stride > 0;
    const int planar = p->planar && !interleaved;
    if (!interleaved && !(planar && has_form(p, 1))) make_dense(p, planar);
    const view from = p->at;
    const view to = p->at = dense_view(p, take_scratch(p), height, width, planar);
    const int outer = mode != PAD_CONSTANT;
    if (!outer && (levels || p->mask_fill)) cover(p, to, planar, levels, white);
    else if (!outer) memset((char *)to.data, 0, (size_t)(value_count(p) * p->item));
    span rows[3], columns[3];
    split_axis(rows, top, height, from.height, mode);
    split_axis(columns, left, width, from.width, mode);
    for (const span *y = rows + 1 - outer; y <= rows + 1 + outer; y++)
        for (const span *x = columns + 1 - outer; x <= columns + 1 + outer; x++) {
            if (y->length <= 0 || x->length <= 0) continue;
            view part = window(from, y->source, x->source, y->length, x->length);
            part.row_stride *= y->step, part.pixel_stride *= x->step;
            const view place = window(to, y->at, x->at, y->length, x->length);
            copy_view(p, &place, &part, planar);
        }
}

static void crop(picture *p, frame f, const double *levels, double white) {
    if (lies_inside(&p->at, f)) {
        p->at = window(p->at, f.top, f.left, f.height, f.width);
        return;
    }
    if (has_arithmetic_left(p) && f.mode == PAD_CONSTANT) make_floats(p, p->planar);
    copy_padded(p, f, levels, white);
}

/* As `crop`, but bytes are padded only once an op needs that. The last write may not: direct.h. */
FS_INLINE void crop_later(picture *p, frame f, const double *levels, double white) {
    const int plain = is_plain_bytes(p) && !levels && !p->mask_fill;
    if (plain && !lies_inside(&p->at, f)) p->frame = f;
    else crop(p, f, levels, white);
}

FS_INLINE void flip_image(picture *p, int vertical) {
    frame *f = &p->frame;
    if (vertical) f->top = p->at.height - f->top - f->height, p->at = upside_down(p->at);
    else f->left = p->at.width - f->left - f->width, p->at = mirrored(p->at);
}

static void settle_frame(picture *p) {
    const int backward = p->at.pixel_stride < 0; /* rows are quicker to copy forward */
    if (backward) flip_image(p, 0);
    copy_padded(p, p->frame, NULL, 1);
    if (backward) p->at = mirrored(p->at);
    p->frame.height = 0;
}

/* Makes the image one that may be written, with no arithmetic left, in the form of its copies. */
static void make_writable(picture *p) {
    if (has_arithmetic_left(p)) make_floats(p, p->planar);
    if (!p->owned || !is_dense(p, p->planar)) write_dense(p, NULL, p->planar);
}

/* Zeroes the square of `size` about (y, x), as far as it lies in the image. */
static void cut_out(picture *p, ptrdiff_t y, ptrdiff_t x, ptrdiff_t size) {
    make_writable(p);
    y -= size / 2, x -= size / 2;
    const ptrdiff_t top = FS_MAX(y, 0), bottom = FS_MIN(y + size, p->at.height);
    const ptrdiff_t left = FS_MAX(x, 0), right = FS_MIN(x + size, p->at.width);
    cover(p, window(p->at, top, left, bottom - top, right - left), p->planar, NULL, 1);
}
