/* From bytes straight to planes of float32. Cropping, padding, flipping, splitting the channels and
 * normalising are then one pass, which takes little longer than its stores do. */
#pragma once

#include "image/geometry.h"
#include "image/lanes.h"

#if LANES >= 8
#define WINDOW_BYTES (4 * WINDOW_LANES)
#define NO_PIXEL 0x80 /* as a pick, it gives zero */
#define UPPER_BYTES ((int32_t)0x80808000) /* of a lane, which are zero too */

/* For each lane of one of a row's vectors: where its window on a source row starts, and which byte
 * of the window is the first of its pixel. The last vector overlaps the one before. */
typedef struct {
    ints windows, picks;
} column_plan;

typedef struct {
    ptrdiff_t width, plane;
    uint64_t readable; /* the bytes of a window that lie in a row */
    floats shift[4], scale[4];
} plane_writer;

FS_INLINE ints lesser_ints(ints a, ints b) { return (ints)X86(min_epi32, a, b); }
FS_INLINE ints greater_ints(ints a, ints b) { return (ints)X86(max_epi32, a, b); }

/* How many lanes share a window, if a pixel has so many bytes. */
FS_INLINE int window_lanes(ptrdiff_t step) { return step <= 2 ? LANES : WINDOW_LANES; }

FS_INLINE void plan_columns(column_plan *plan, const picture *p, const frame *f) {
    static const int32_t counting[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const ints zero = {0}, last = zero + (int32_t)(p->at.width - 1);
    const int32_t step = (int32_t)FS_ABS(p->at.pixel_stride);
    const ints latest = greater_ints((last + 1) * step - WINDOW_BYTES, zero);
    const ints backward = zero - (p->at.pixel_stride < 0), lanes = *(const ints *)counting;
    const ints blank = zero + (f->mode == PAD_CONSTANT ? NO_PIXEL : 0);
    for (ptrdiff_t next = 0; next < f->width; next += LANES, plan++) {
        const ints x = lanes + (int32_t)(f->left + FS_MIN(next, f->width - LANES));
        const ints at = (x ^ backward) + ((last + 1) & backward); /* from the lowest address */
        const ints low = at - ((lanes ^ backward) & (window_lanes(step) - 1));
        ints place = greater_ints(at, zero), lowest = greater_ints(low, zero);
        if (f->mode == PAD_REFLECT) {
            const ints high = low + (window_lanes(step) - 1);
            place = lesser_ints(greater_ints(at, -at), 2 * last - at);
            lowest = lesser_ints(greater_ints(lowest, -high), 2 * last - high);
        }
        place = lesser_ints(place, last);
        plan->windows = lesser_ints(lowest * step, latest);
        plan->picks = (place * step - plan->windows) | (blank & (place != at)) | UPPER_BYTES;
    }
}

FS_INLINE ptrdiff_t source_row(ptrdiff_t y, ptrdiff_t last, int mode) {
    return mode == PAD_REFLECT ? last - FS_ABS(last - FS_ABS(y)) : FS_MIN(FS_MAX(y, 0), last);
}

FS_INLINE ints load_window(const char *row, const column_plan *plan, int step, uint64_t readable) {
#if LANES == 16
    return (ints)_mm512_maskz_loadu_epi8(readable, row + plan->windows[0]);
#else
    if (window_lanes(step) == LANES)
        return (ints)_mm256_broadcastsi128_si256(_mm_loadu_si128((void *)(row + plan->windows[0])));
    return (ints)_mm256_loadu2_m128i((const void *)(row + plan->windows[4]),
                                     (const void *)(row + plan->windows[0]));
#endif
}

FS_INLINE ints pick_channel(ints window, ints picks, int channel) {
#if LANES == 16
    const __mmask64 wanted = _mm512_testn_epi8_mask((__m512i)picks, _mm512_set1_epi8(-NO_PIXEL));
    return (ints)_mm512_maskz_permutexvar_epi8(wanted, (__m512i)(picks + channel), (__m512i)window);
#else
    return (ints)X86(shuffle_epi8, window, picks + channel);
#endif
}

FS_INLINE floats normalised_channel(ints window, ints picks, int channel, const plane_writer *w) {
    const floats values = floats_from_ints(pick_channel(window, picks, channel));
    return (values * BYTE_FACTOR - w->shift[channel]) * w->scale[channel];
}

/* Several rows at once, so that each plan serves several stores. */
FS_INLINE void store_rows(float *restrict out, const char *row, ptrdiff_t row_stride, int rows,
                          int channels, const column_plan *plan, int32_t blank,
                          const plane_writer *w) {
    for (ptrdiff_t next = 0; next < w->width; next += LANES, plan++) {
        const ints picks = plan->picks | blank;
        float *to = out + FS_MIN(next, w->width - LANES);
        FS_UNROLL(4)
        for (int y = 0; y < rows; y++, to += w->width) {
            const ints window = load_window(row + y * row_stride, plan, channels, w->readable);
            FS_UNROLL(4)
            for (int c = 0; c < channels; c++)
                *(floats *)(to + c * w->plane) = normalised_channel(window, picks, c, w);
        }
    }
}

/* One plane after another, since stores past the cache are slow unless they follow each other. */
FS_INLINE void stream_row(float *restrict out, const char *row, int channels,
                          const column_plan *plans, int32_t blank, const plane_writer *w) {
    FS_UNROLL(4)
    for (int c = 0; c < channels; c++)
        for (ptrdiff_t i = 0; i < w->width / LANES; i++) {
            const ints window = load_window(row, plans + i, channels, w->readable);
            stream_floats(out + c * w->plane + i * LANES,
                          normalised_channel(window, plans[i].picks | blank, c, w));
        }
}

/* The `channels` from `first` on, which are interleaved in the source. */
FS_INLINE void write_channels(float *restrict out, const picture *p, const frame *f,
                              const column_plan *plans, ptrdiff_t first, int channels,
                              int streamed) {
    const view from = p->at.pixel_stride < 0 ? mirrored(p->at) : p->at;
    const char *data = from.data + first * from.channel_stride;
    plane_writer w;
    w.width = f->width, w.plane = f->height * f->width;
    w.readable = ~0ULL >> FS_MAX(64 - from.width * channels, 0);
    for (int c = 0; c < channels; c++) {
        w.shift[c] = (p->normalised ? p->shift[first + c] : 0) - (floats){0};
        w.scale[c] = (p->normalised ? p->scale[first + c] : 1 / p->unit) - (floats){0};
    }
    fetcher later = {p->later->next, p->later->end, p->later->quota, p->later->turns};
    const int rows = streamed ? 1 : channels == 1 ? 4 : 2, mode = f->mode;
    const ptrdiff_t bottom = f->top + f->height, inner_bottom = FS_MIN(bottom, from.height);
    out += first * w.plane;
    for (ptrdiff_t y = f->top; y < bottom;) {
        for (; y >= 0 && y + rows <= inner_bottom; y += rows, out += rows * w.width) {
            fetch_some(&later);
            const char *row = data + y * from.row_stride;
            if (streamed) stream_row(out, row, channels, plans, 0, &w);
            else store_rows(out, row, from.row_stride, rows, channels, plans, 0, &w);
        }
        if (y == bottom) break;
        const ptrdiff_t place = source_row(y, from.height - 1, mode);
        const int32_t blank = mode == PAD_CONSTANT && place != y ? NO_PIXEL : 0;
        const char *row = data + place * from.row_stride;
        if (streamed) stream_row(out, row, channels, plans, blank, &w);
        else store_rows(out, row, 0, 1, channels, plans, blank, &w);
        y++, out += w.width;
    }
    p->later->next = later.next, p->later->turns = later.turns;
}

/* Tells whether the image was one that it can write. */
FS_NOINLINE int write_directly(picture *p, float *out, int streaming) {
    const frame f = frame_of(p);
    const ptrdiff_t together = has_form(p, 1) ? 1 : has_form(p, 0) ? p->channels : 0;
    const int in_whole_lines = f.width % 16 == 0 && (uintptr_t)out % FS_CACHE_LINE == 0;
    if (p->type != FS_UINT8 || p->stretched || !together || together > 4 || f.width < LANES ||
        p->at.width * together < 16 || FS_MAX(p->at.height, p->at.width) > 1 << 24 ||
        (streaming && !in_whole_lines))
        return 0;
    column_plan *plans = (column_plan *)work_room(p, (f.width / LANES + 1) * sizeof *plans);
    if (!plans) return 0;
    plan_columns(plans, p, &f);
#define CASE(n)                                                       \
    case n:                                                           \
        if (streaming) write_channels(out, p, &f, plans, c, n, 1);    \
        else write_channels(out, p, &f, plans, c, n, 0);              \
        break;
    for (ptrdiff_t c = 0; c < p->channels; c += together)
        switch (together) { CASE(1) CASE(2) CASE(3) CASE(4) }
#undef CASE
    return 1;
}
#else
FS_INLINE int write_directly(picture *p, float *out, int streaming) { return 0; }
#endif
