/* Mixup and CutMix of neighbouring rows, in place, and the soft targets that go with them. */
#include "base/convert.h"
#include "base/maths.h"
#include "sources/rows.h"

/* What one pair of rows draws. Each keeps `own` of itself; under CutMix they swap a box. */
typedef struct {
    double own;
    int cuts;
    ptrdiff_t top, left, bottom, right;
} blend;

/* For the pair whose first row stands at `position` in the global batch. */
static blend draw_blend(const fs_mixing *m, const fs_batch *batch, int64_t position) {
    draws d = {fs_fold(fs_fold(m->key, batch->epoch), (uint64_t)(batch->first_place + position)),
               0};
    blend b = {.cuts = m->alpha && m->cutmix ? (int)next_below(&d, 2) : m->cutmix > 0};
    b.own = next_beta(&d, b.cuts ? m->cutmix : m->alpha);
    if (!b.cuts) return b;
    const double half = 0.5 * sqrt(1 - b.own);
    const ptrdiff_t y = next_below(&d, m->height), high = (ptrdiff_t)(half * (double)m->height);
    const ptrdiff_t x = next_below(&d, m->width), wide = (ptrdiff_t)(half * (double)m->width);
    b.top = FS_MAX(y - high, 0), b.bottom = FS_MIN(y + high, m->height);
    b.left = FS_MAX(x - wide, 0), b.right = FS_MIN(x + wide, m->width);
    b.own = 1 - (double)((b.bottom - b.top) * (b.right - b.left)) / (double)(m->height * m->width);
    return b;
}

/* A pair is worked on at its second row, since a batch may be written in several slices. */
FS_INLINE int ends_pair(const fs_mixing *m, const fs_batch *batch, int64_t position) {
    return (position - batch->first_paired) % 2 && position <= batch->last_paired &&
           (m->alpha || m->cutmix);
}

#define BLEND_ROWS(T, REAL, load, store)                                     \
    {                                                                        \
        T *restrict a = (T *)first, *restrict b = (T *)second;               \
        const REAL kept = (REAL)own, given = (REAL)(1 - own);                \
        for (ptrdiff_t i = 0; i < count; i++) {                              \
            const REAL x = load(a[i]), y = load(b[i]);                       \
            a[i] = store(x * kept + y * given), b[i] = store(y * kept + x * given); \
        }                                                                    \
    }

static void blend_rows(char *first, char *second, ptrdiff_t count, int type, double own) {
    if (type == FS_NUMBER('f', 4)) BLEND_ROWS(float, float, +, +)
    else if (type == FS_NUMBER('f', 8)) BLEND_ROWS(double, double, +, +)
    else BLEND_ROWS(uint16_t, float, from_half, to_half)
}

FS_INLINE void swap_lines(char *a, char *b, ptrdiff_t stride, ptrdiff_t lines, ptrdiff_t bytes,
                          ptrdiff_t piece) {
    for (; lines > 0; lines--, a += stride, b += stride) {
        char last_a[64], last_b[64], held[64];
        /* The last piece overlaps the one before, so it is read before that is swapped. */
        move_piece(last_a, a + bytes - piece, piece), move_piece(last_b, b + bytes - piece, piece);
        for (ptrdiff_t at = 0; at < bytes - piece; at += piece) {
            move_piece(held, a + at, piece), move_piece(a + at, b + at, piece);
            move_piece(b + at, held, piece);
        }
        move_piece(a + bytes - piece, last_b, piece), move_piece(b + bytes - piece, last_a, piece);
    }
}

static int mix_rows(char *out, const fs_array *unused, const fs_batch *batch, const void *mixing) {
    const fs_mixing *m = mixing;
    const ptrdiff_t cell = m->cell * (m->type & 0xFF), line = m->width * cell;
    const ptrdiff_t plane = m->height * line, row = m->planes * plane;
    for (ptrdiff_t i = 0; i < batch->count; i++, out += row) {
        if (!ends_pair(m, batch, batch->offset + i)) continue;
        const blend b = draw_blend(m, batch, batch->offset + i - 1);
        if (!b.cuts) blend_rows(out - row, out, row / (m->type & 0xFF), m->type, b.own);
        const ptrdiff_t bytes = (b.right - b.left) * cell;
        for (ptrdiff_t c = 0; b.cuts && c < m->planes; c++) {
            char *corner = out + c * plane + b.top * line + b.left * cell;
            WITH_PIECE(bytes,
                       swap_lines(corner - row, corner, line, b.bottom - b.top, bytes, PIECE));
        }
    }
    return FS_OK;
}

/* `labels` has the label of each of the batch's rows. */
static int mix_targets(char *out, const fs_array *labels, const fs_batch *batch,
                       const void *mixing) {
    const fs_mixing *m = mixing;
    const double floor = m->smoothing / (double)m->classes, rest = 1 - m->smoothing;
    float *target = (float *)out;
    for (ptrdiff_t i = 0; i < batch->count; i++, target += m->classes) {
        int64_t label = 0, before = 0;
        const char *stored = (const char *)row_start(labels, batch->rows[i]);
        if (to_int64(&label, stored, 1, m->type) || label < 0 || label >= m->classes)
            return *batch->culprit = label, FS_BAD_LABEL;
        for (ptrdiff_t c = 0; c < m->classes; c++) target[c] = (float)floor;
        target[label] = (float)(floor + rest);
        if (!ends_pair(m, batch, batch->offset + i)) continue;
        to_int64(&before, (const char *)row_start(labels, batch->rows[i - 1]), 1, m->type);
        if (before < 0 || before >= m->classes) return *batch->culprit = before, FS_BAD_LABEL;
        if (before == label) continue;
        const double own = draw_blend(m, batch, batch->offset + i - 1).own;
        target[label] = target[before - m->classes] = (float)(floor + rest * own);
        target[before] = target[label - m->classes] = (float)(floor + rest * (1 - own));
    }
    return FS_OK;
}
