/* Resizing, with filters that widen as an image shrinks, so that it never aliases. */
#pragma once

#include "image/planes.h"

enum { NEAREST, BILINEAR, BICUBIC }; /* also how many pixels each filter reaches */

#define MAX_RESIZED_SIDE (1 << 30)
#define WEIGHT_ONE 16384
/* Within these, the bytes that make a window's pixels lie in that window, and few rows make one. */
#define MAX_QUICK_SHRINK 4
#define MAX_QUICK_TAPS 16
#define RING_ROWS 32

FS_INLINE ptrdiff_t whole_vectors(ptrdiff_t count) { return (count + 31) / 32 * 32; }

FS_INLINE resampling measure_axis(ptrdiff_t given, ptrdiff_t whole, ptrdiff_t start, ptrdiff_t size,
                                  int filter) {
    const ptrdiff_t reach = (2 * filter * FS_MAX(given, whole) + whole - 1) / whole;
    const ptrdiff_t taps = FS_MAX(FS_MIN(reach, given), 1);
    const ptrdiff_t step = taps > MAX_QUICK_TAPS ? size : whole_vectors(size);
    return (resampling){whole, start, size, taps, step};
}

FS_INLINE ptrdiff_t axis_bytes(const resampling *axis) {
    return whole_lines(axis->step * (axis->taps + 1) * 8 + whole_vectors(axis->size) * 4);
}

FS_INLINE void weigh_axis(const resampling *axis, double scale, int filter) {
    const int count = (int)axis->step, last = (int)axis->size - 1;
    const double narrowing = 1 / FS_MAX(scale, 1), centre = (double)axis->start + 0.5;
    const int32_t *restrict first = axis->first;
    double *restrict totals = axis->weights + axis->taps * count;
    for (int t = 0; t < axis->taps; t++) {
        double *restrict weights = axis->weights + (ptrdiff_t)t * count;
        for (int i = 0; i < count; i++) {
            const double gap =
                (first[i] + t + 0.5 - (FS_MIN(i, last) + centre) * scale) * narrowing;
            const double x = FS_MIN(FS_ABS(gap), filter);
            weights[i] = filter == BILINEAR ? 1 - x
                         : x < 1            ? (1.5 * x - 2.5) * x * x + 1
                                            : ((2.5 - 0.5 * x) * x - 4) * x + 2;
            totals[i] = weights[i] + (t ? totals[i] : 0);
        }
    }
    for (int i = 0; i < count; i++) totals[i] = 1 / totals[i];
    for (ptrdiff_t t = 0; t < axis->taps; t++)
        for (int i = 0; i < count; i++) axis->weights[t * count + i] *= totals[i];
}

/* Fills in an axis, in `memory`. Pixels past its size repeat the last. */
static void plan_axis(resampling *axis, char *memory, ptrdiff_t given, int filter) {
    const int count = (int)axis->step, last = (int)axis->size - 1;
    const int latest = (int)(given - axis->taps);
    const double whole = (double)axis->whole, scale = (double)given / whole;
    const double back = filter * FS_MAX(scale, 1) - 0.5, centre = (double)axis->start + 0.5;
    axis->weights = (double *)memory;
    int32_t *restrict first = axis->first = (int32_t *)(axis->weights + (axis->taps + 1) * count);
    for (ptrdiff_t i = count; i < whole_vectors(axis->size); i++) first[i] = 0;
    if (filter == NEAREST) {
        for (int i = 0; i < count; i++)
            first[i] = (int)((FS_MIN(i, last) + centre) * (double)given / whole);
        for (int i = 0; i < count; i++) axis->weights[i] = 1;
        return;
    }
    for (int i = 0; i < count; i++) {
        const int start = (int)FS_MAX((FS_MIN(i, last) + centre) * scale - back, 0);
        first[i] = FS_MIN(start, latest);
    }
    if (filter == BILINEAR) weigh_axis(axis, scale, BILINEAR);
    else weigh_axis(axis, scale, BICUBIC);
}

/* Counts source pixels from the first that the axis reads, and tells which that is. */
FS_INLINE ptrdiff_t skip_unread(resampling *axis) {
    const int32_t skipped = axis->first[0];
    for (ptrdiff_t i = 0; skipped && i < axis->step; i++) axis->first[i] -= skipped;
    return skipped;
}

FS_INLINE ptrdiff_t pixels_read(const resampling *axis) {
    return axis->first[axis->size - 1] + axis->taps;
}

/* The quick way, for bytes: across with 14-bit weights into a ring of rows in 16 bits, and then
 * down. The ring has seven bits below the level, and a sum five. */
typedef struct {
    ptrdiff_t width, pairs; /* the width is in whole vectors */
    int32_t *windows, *picks, *weights; /* for `weigh_pairs`; weights for each pair of taps */
    int16_t *ring, *down; /* and the weights down, in the layout of their `resampling` */
    int overshoots;
} byte_resizer;

FS_INLINE ptrdiff_t resizer_bytes(const byte_resizer *r, const resampling *ys) {
    return r->width * (4 * (2 + r->pairs) + 2 * RING_ROWS) + 2 * ys->taps * ys->step;
}

/* In its low 16 bits. It is lifted above zero, where cutting down after adding a half rounds. */
FS_INLINE int fixed_weight(double weight) { return (int)(weight * WEIGHT_ONE + (0x10000 + 0.5)); }

static void plan_resizer(byte_resizer *r, char *memory, const resampling *xs,
                         const resampling *ys) {
    const ptrdiff_t width = r->width;
    int32_t *restrict windows = r->windows = (int32_t *)memory;
    int32_t *restrict picks = r->picks = windows + width;
    r->weights = picks + width, r->ring = (int16_t *)(r->weights + r->pairs * width);
    int16_t *restrict down = r->down = r->ring + RING_ROWS * width;
    for (ptrdiff_t i = 0; i < ys->taps * ys->step; i++)
        down[i] = (int16_t)fixed_weight(ys->weights[i]);
    for (ptrdiff_t x = 0; x < width; x += WINDOW_LANES)
        for (int i = 0; i < WINDOW_LANES; i++) windows[x + i] = xs->first[x];
    for (ptrdiff_t x = 0; x < width; x++)
        picks[x] = (int32_t)((uint32_t)(xs->first[x] - windows[x]) * 0x10001 + 0x80018000);
    for (ptrdiff_t t = 0; t < xs->taps; t++) {
        int32_t *restrict pairs = r->weights + t / 2 * width;
        for (ptrdiff_t x = 0; x < width; x++) {
            const int weight = fixed_weight(xs->weights[t * width + x]);
            pairs[x] = t % 2 ? pairs[x] | (int32_t)((uint32_t)weight << 16) : weight & 0xFFFF;
        }
    }
}

/* Some rows at once, so that a vector's picks and weights are read once for all of them. */
FS_INLINE void resize_across(const byte_resizer *r, const uint8_t *plane, ptrdiff_t row_stride,
                             ptrdiff_t first, ptrdiff_t stop, ptrdiff_t pairs, int overshoots) {
    enum { PARTS = SHORT_LANES / LANES };
    for (ptrdiff_t x = 0; x < r->width; x += SHORT_LANES) {
        ints picks[PARTS], weights[PARTS][MAX_QUICK_TAPS / 2];
        int32_t windows[PARTS][LANES];
        FS_UNROLL(2)
        for (int i = 0; i < PARTS; i++) {
            const ptrdiff_t at = x + i * LANES;
            picks[i] = *(const ints *)(r->picks + at);
            for (int lane = 0; lane < LANES; lane += WINDOW_LANES)
                windows[i][lane] = r->windows[at + lane];
            for (ptrdiff_t t = 0; t < pairs; t++)
                weights[i][t] = *(const ints *)(r->weights + t * r->width + at);
        }
        for (ptrdiff_t y = first; y < stop; y++) {
            const uint8_t *row = plane + y * row_stride;
            ints sums[PARTS];
            FS_UNROLL(2)
            for (int i = 0; i < PARTS; i++) {
                ints sum = weigh_pairs(row, windows[i], picks[i], weights[i][0]);
                for (ptrdiff_t t = 1; t < pairs; t++)
                    sum += weigh_pairs(row + 2 * t, windows[i], picks[i], weights[i][t]);
                sums[i] = sum >> 7;
            }
            shorts values = shorts_from_ints(sums);
            if (overshoots)
                values = lesser_shorts(greater_shorts(values, all_shorts(0)), all_shorts(255 << 7));
            *(shorts *)(r->ring + (y & (RING_ROWS - 1)) * r->width + x) = values;
        }
    }
}

FS_INLINE void resize_plane(uint8_t *to, const uint8_t *from, ptrdiff_t row_stride, ptrdiff_t size,
                            const byte_resizer *resizer, const resampling *ys, picture *p,
                            ptrdiff_t pairs, ptrdiff_t taps, int overshoots) {
    const byte_resizer r = *resizer;
    const resampling down = *ys;
    const shorts half =
        all_shorts(16 + (int)taps / 2); /* and what rounding the products down loses */
    for (ptrdiff_t y = 0, unread = 0; y < down.size; y++, to += size) {
        const ptrdiff_t first = down.first[y];
        if (unread < first + taps) {
            const ptrdiff_t stop = FS_MIN(first + RING_ROWS, down.first[down.size - 1] + taps);
            resize_across(&r, from, row_stride, FS_MAX(unread, first), stop, pairs, overshoots);
            unread = stop;
        }
        const int16_t *rows[MAX_QUICK_TAPS];
        shorts weights[MAX_QUICK_TAPS];
        for (ptrdiff_t t = 0; t < taps; t++) {
            rows[t] = r.ring + ((first + t) & (RING_ROWS - 1)) * r.width;
            weights[t] = all_shorts(r.down[t * down.step + y]);
        }
        if (y % 2 == 0) take_turn(&p->behind, p->later);
        for (ptrdiff_t x = 0; x < size; x += SHORT_LANES) {
            shorts sums = half;
            for (ptrdiff_t t = 0; t < taps; t++)
                sums += high_product(*(const shorts *)(rows[t] + x), weights[t]);
            store_shorts_as_bytes(to + x, sums >> 5);
        }
    }
}

static void resize_quickly(char *to, const char *from, ptrdiff_t row_stride, ptrdiff_t size,
                           const byte_resizer *r, const resampling *ys, picture *p) {
#define RESIZE(pairs, taps, overshoots)                                                         \
    resize_plane((uint8_t *)to, (const uint8_t *)from, row_stride, size, r, ys, p, pairs, taps, \
                 overshoots)
    if (r->overshoots && r->pairs == 2 && ys->taps == 4) RESIZE(2, 4, 1);
    else if (r->overshoots && r->pairs == 3 && ys->taps == 5) RESIZE(3, 5, 1);
    else if (r->overshoots) RESIZE(r->pairs, ys->taps, 1);
    else if (r->pairs == 1 && ys->taps == 1) RESIZE(1, 1, 0);
    else if (r->pairs == 1 && ys->taps == 2) RESIZE(1, 2, 0);
    else if (r->pairs == 1 && ys->taps == 3) RESIZE(1, 3, 0);
    else if (r->pairs == 2 && ys->taps == 2) RESIZE(2, 2, 0);
    else if (r->pairs == 2 && ys->taps == 3) RESIZE(2, 3, 0);
    else RESIZE(r->pairs, ys->taps, 0);
#undef RESIZE
}

FS_INLINE void pick_cells(char *restrict to, const char *restrict from, const int32_t *cells,
                          ptrdiff_t count, ptrdiff_t item, ptrdiff_t piece) {
    FS_UNROLL(4)
    for (ptrdiff_t i = 0; i < count; i++)
        copy_pieces(to + i * item, from + cells[i] * item, item, piece);
}

static void resize_by_picking(char *to, const char *from, ptrdiff_t row_stride, ptrdiff_t item,
                              const resampling *xs, const resampling *ys, fetcher *later) {
    const ptrdiff_t bytes = xs->size * item;
    for (ptrdiff_t y = 0; y < ys->size; y++, to += bytes) {
        fetch_some(later);
        const char *row = from + ys->first[y] * row_stride;
        if (y && ys->first[y] == ys->first[y - 1]) memcpy(to, to - bytes, (size_t)bytes);
        else WITH_SIZE(item, pick_cells(to, row, xs->first, xs->size, SIZE, PIECE));
    }
}

/* Resizes to `height` x `width`, and keeps that `part` of the result. */
static int resize_part(picture *p, ptrdiff_t height, ptrdiff_t width, frame part, int filter) {
    if (height == p->at.height && width == p->at.width) {
        p->at = window(p->at, part.top, part.left, part.height, part.width);
        return FS_OK;
    }
    if (FS_MAX(FS_MAX(height, width), FS_MAX(p->at.height, p->at.width)) > MAX_RESIZED_SIDE)
        return FS_BAD_SIZE;
    const int status = make_room(p, height, width);
    if (status) return status;
    if (filter != NEAREST) make_workable(p);

    const view given = p->at;
    resampling xs = measure_axis(given.width, width, part.left, part.width, filter);
    resampling ys = measure_axis(given.height, height, part.top, part.height, filter);
    byte_resizer resizer = {xs.step, (xs.taps + 1) / 2, .overshoots = filter == BICUBIC};
    const int quick = p->type == FS_UINT8 && given.width <= MAX_QUICK_SHRINK * width &&
                      ys.taps <= MAX_QUICK_TAPS;
    const ptrdiff_t planned = axis_bytes(&xs) + axis_bytes(&ys);
    char *work =
        work_room(p, planned + (quick ? resizer_bytes(&resizer, &ys) : planned + 8 * given.width));
    if (!work) return FS_NO_MEMORY;
    plan_axis(&xs, work, given.width, filter);
    plan_axis(&ys, work + axis_bytes(&xs), given.height, filter);
    const ptrdiff_t top = skip_unread(&ys), left = skip_unread(&xs);
    if (quick) plan_resizer(&resizer, work + planned, &xs, &ys);

    p->at = window(given, top, left, pixels_read(&ys), pixels_read(&xs));
    const int reads_past = filter != NEAREST || p->type == FS_UINT8; /* picking never does */
    if ((reads_past && !p->owned) || p->at.pixel_stride != p->item) write_dense(p, NULL, 1);
    const view from = p->at;
    p->at = dense_view(p, take_scratch(p), part.height, part.width, 1);
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        const char *plane = from.data + c * from.channel_stride;
        char *to = (char *)p->at.data + c * p->at.channel_stride;
        if (quick) resize_quickly(to, plane, from.row_stride, part.width, &resizer, &ys, p);
        else if (filter == NEAREST)
            resize_by_picking(to, plane, from.row_stride, p->item, &xs, &ys, p->later);
        else
            kernels_for(p)->resize(to, plane, from.width, from.row_stride, &xs, &ys,
                                   work + planned, p->later);
    }
    if (filter != NEAREST) keep_in_range(p);
    return FS_OK;
}

FS_INLINE int resize(picture *p, ptrdiff_t height, ptrdiff_t width, int filter) {
    return resize_part(p, height, width, (frame){0, 0, height, width}, filter);
}
