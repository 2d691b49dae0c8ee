/* The copies that change an image's form in memory: dense, mirrored, planar or interleaved. */
#pragma once

#include "base/copy.h"
#include "image/picture.h"
#include "image/rgb.h"

FS_INLINE void reverse_piece(char *restrict to, const char *restrict from, ptrdiff_t cell,
                             ptrdiff_t piece) {
    FS_UNROLL(1) /* unrolled, it would not be vectorised */
    for (ptrdiff_t at = 0; at < piece; at += cell) memcpy(to + at, from - at, (size_t)cell);
}

FS_INLINE void reverse_rows(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                            ptrdiff_t rows, ptrdiff_t bytes, ptrdiff_t cell, ptrdiff_t piece) {
    if (piece < cell) return;
    for (; rows > 0; rows--, to += to_step, from += from_step) {
        for (ptrdiff_t at = 0; at < bytes - piece; at += piece)
            reverse_piece(to + at, from - at, cell, piece);
        reverse_piece(to + bytes - piece, from - (bytes - piece), cell, piece);
    }
}

/* Copies between views of one size that are both in the form `planar`. A cell is a single number
 * in planes, and a whole pixel otherwise. */
static void copy_view(const picture *p, const view *to, const view *from, int planar) {
    const ptrdiff_t planes = planar ? p->channels : 1, cell = to->pixel_stride;
    const ptrdiff_t rows = from->height, width = from->width, bytes = width * cell;
    const ptrdiff_t to_step = to->row_stride, step = from->row_stride, pixel = from->pixel_stride;
    char *out = (char *)to->data;
    const char *in = from->data;
#define EACH_PLANE(call)                                                                       \
    for (ptrdiff_t c = 0; c < planes; c++) {                                                   \
        fetch_some(p->later);                                                                  \
        call;                                                                                  \
        out += to->channel_stride;                                                             \
        in += from->channel_stride;                                                            \
    }
    if (pixel == cell)
        WITH_SIZE(bytes, EACH_PLANE(copy_line(out, to_step, in, step, rows, SIZE, PIECE)));
    else if (width < 8)
        WITH_SIZE(cell, EACH_PLANE(for (ptrdiff_t x = 0; x < width; x++) copy_line(
                            out + x * cell, to_step, in + x * pixel, step, rows, SIZE, PIECE)));
    else if (pixel == -1 && cell == 1)
        WITH_PIECE(bytes, EACH_PLANE(reverse_rows(out, to_step, in, step, rows, bytes, 1, PIECE)));
    else if (pixel == -2 && cell == 2)
        WITH_PIECE(bytes, EACH_PLANE(reverse_rows(out, to_step, in, step, rows, bytes, 2, PIECE)));
#if SHUFFLES_RGB
    else if (pixel == -3 && cell == 3)
        EACH_PLANE(reverse_rgb_rows(out, to_step, in, step, rows, bytes))
#endif
    else if (pixel == -4 && cell == 4)
        WITH_PIECE(bytes, EACH_PLANE(reverse_rows(out, to_step, in, step, rows, bytes, 4, PIECE)));
    else
        EACH_PLANE(for (ptrdiff_t y = 0; y < rows; y++)
                       copy_cells(out + y * to_step, cell, in + y * step, pixel, width, cell));
#undef EACH_PLANE
}

/* Compilers turn these into shuffles only when each plane has a pointer of its own. */
#define DEFINE_TRANSPOSES(T)                                                                    \
    FS_INLINE void split_##T(T *restrict a, T *restrict b, T *restrict c, T *restrict d,        \
                             const T *restrict mixed, ptrdiff_t count, int channels) {          \
        for (ptrdiff_t i = 0; i < count; i++) {                                                 \
            a[i] = mixed[i * channels], b[i] = mixed[i * channels + 1];                         \
            if (channels > 2) c[i] = mixed[i * channels + 2];                                   \
            if (channels > 3) d[i] = mixed[i * channels + 3];                                   \
        }                                                                                       \
    }                                                                                           \
    FS_INLINE void weave_##T(const T *restrict a, const T *restrict b, const T *restrict c,     \
                             const T *restrict d, T *restrict mixed, ptrdiff_t count,           \
                             int channels) {                                                    \
        for (ptrdiff_t i = 0; i < count; i++) {                                                 \
            mixed[i * channels] = a[i], mixed[i * channels + 1] = b[i];                         \
            if (channels > 2) mixed[i * channels + 2] = c[i];                                   \
            if (channels > 3) mixed[i * channels + 3] = d[i];                                   \
        }                                                                                       \
    }                                                                                           \
    FS_INLINE void transpose_##T(char *planes, ptrdiff_t stride, char *mixed, ptrdiff_t count,  \
                                 int channels, int to_planar) {                                 \
        T *a = (T *)planes, *b = (T *)(planes + stride);                                        \
        T *c = channels > 2 ? (T *)(planes + 2 * stride) : NULL;                                \
        T *d = channels > 3 ? (T *)(planes + 3 * stride) : NULL;                                \
        if (to_planar) split_##T(a, b, c, d, (T *)mixed, count, channels);                      \
        else weave_##T(a, b, c, d, (T *)mixed, count, channels);                                \
    }
DEFINE_TRANSPOSES(uint8_t)
DEFINE_TRANSPOSES(uint16_t)
DEFINE_TRANSPOSES(uint32_t)

#define TRANSPOSED_AT_ONCE 64

/* Moves a line of `count` pixels between planes, `stride` apart, and interleaved form. */
FS_NOINLINE void transpose(const picture *p, char *planes, ptrdiff_t stride, char *mixed,
                           ptrdiff_t count, int to_planar) {
    const ptrdiff_t channels = p->channels, item = p->item, last = count - TRANSPOSED_AT_ONCE;
    /* The last block overlaps the one before, so none is ever short. */
#define TRY(T, n)                                                                              \
    if (item == sizeof(T) && channels == n && last >= 0) {                                     \
        for (ptrdiff_t block = 0; block < count; block += TRANSPOSED_AT_ONCE) {                \
            const ptrdiff_t at = FS_MIN(block, last) * (ptrdiff_t)sizeof(T);                   \
            if (block % (4 * TRANSPOSED_AT_ONCE / sizeof(T)) == 0) fetch_some(p->later);       \
            transpose_##T(planes + at, stride, mixed + at * n, TRANSPOSED_AT_ONCE, n,          \
                          to_planar);                                                          \
        }                                                                                      \
        return;                                                                                \
    }
#if SHUFFLES_RGB && !defined(__AVX512VBMI__)
    if (to_planar && item == 1 && channels == 3 && count >= 32) {
        for (ptrdiff_t block = 0; block < count; block += 32) {
            const ptrdiff_t at = FS_MIN(block, count - 32);
            if (block % 256 == 0) fetch_some(p->later);
            split_rgb(planes + at, stride, mixed + 3 * at);
        }
        return;
    }
#endif
    TRY(uint8_t, 3) TRY(uint8_t, 2) TRY(uint8_t, 4)
    TRY(uint32_t, 3) TRY(uint32_t, 2) TRY(uint32_t, 4)
    TRY(uint16_t, 3) TRY(uint16_t, 2) TRY(uint16_t, 4)
#undef TRY
    for (ptrdiff_t c = 0; c < channels; c++) {
        fetch_some(p->later);
        if (to_planar)
            copy_cells(planes + c * stride, item, mixed + c * item, channels * item, count, item);
        else
            copy_cells(mixed + c * item, channels * item, planes + c * stride, item, count, item);
    }
}

static void make_dense(picture *p, int planar);

/* Writes the image densely at `out`, or in scratch if that is NULL, and looks there from now on. */
static void write_dense(picture *p, char *out, int planar) {
    const int backward = p->at.pixel_stride < 0;
    /* Small interleaved pixels reverse faster as planes. */
    if (backward && p->channels > 1 && has_form(p, 0) &&
        (planar || (p->channels == 3 && p->item <= 2 && p->item > SHUFFLES_RGB))) {
        p->at = mirrored(p->at);
        make_dense(p, 1);
        p->at = mirrored(p->at);
    }
    const int direct = has_form(p, planar), transposed = !direct && has_form(p, !planar);
    /* Transposing pays only on long lines. */
    if (transposed && !rows_adjoin(p->at) && (backward || p->at.width < 128))
        make_dense(p, !planar);

    const view from = p->at;
    if (!out) out = take_scratch(p);
    const view to = p->at = dense_view(p, out, from.height, from.width, planar);
    if (direct) {
        copy_view(p, &to, &from, planar || p->channels == 1);
    } else if (transposed) {
        const ptrdiff_t lines = rows_adjoin(from) ? 1 : from.height;
        const view planes = planar ? to : from, mixed = planar ? from : to;
        for (ptrdiff_t y = 0; y < lines; y++)
            transpose(p, (char *)planes.data + y * planes.row_stride, planes.channel_stride,
                      (char *)mixed.data + y * mixed.row_stride,
                      lines == 1 ? from.height * from.width : from.width, planar);
    } else {
        for (ptrdiff_t c = 0; c < p->channels; c++)
            for (ptrdiff_t y = 0; y < from.height; y++)
                copy_cells(out + c * to.channel_stride + y * to.row_stride, to.pixel_stride,
                           from.data + c * from.channel_stride + y * from.row_stride,
                           from.pixel_stride, from.width, p->item);
    }
}

static void make_dense(picture *p, int planar) {
    if (!is_dense(p, planar)) write_dense(p, NULL, planar);
}
