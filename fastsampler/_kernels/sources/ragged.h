/* Rows of different lengths: finding them, and writing them end to end or padded. */
#pragma once

#include "base/convert.h"
#include "base/prefetch.h"
#include "sources/rows.h"

#define STRETCHES_AT_ONCE 128
#define STRETCH_FETCH_BYTES 1024 /* the processor's own prefetcher takes over from there */

/* Some consecutive values of a row. */
typedef struct {
    const char *start;
    int64_t length;
    const fs_ragged *owner;
} stretch;

FS_INLINE int64_t offset_at(const fs_ragged *ragged, int64_t at) {
    if (ragged->offset_bytes == 8) return ((const volatile int64_t *)ragged->offsets)[at];
    if (ragged->offset_bytes == 4) return ((const volatile uint32_t *)ragged->offsets)[at];
    return at * ragged->fixed_length;
}

FS_INLINE void prefetch_offsets(const fs_array *array, int64_t row) {
    const fs_part *part = part_of(array, row);
    const fs_ragged *ragged = (const fs_ragged *)part->base;
    const int64_t at = row - part->first_row;
    if (ragged->offsets) FS_PREFETCH(ragged->offsets + at * ragged->offset_bytes);
    if (ragged->seal) FS_PREFETCH(ragged->seal + at);
}

/* The offsets are the user's, so each is read once and checked. False if they have gone bad. */
FS_INLINE int find_row(stretch *found, const fs_array *array, int64_t row) {
    const fs_part *part = part_of(array, row);
    const fs_ragged *ragged = (const fs_ragged *)part->base;
    const int64_t at = row - part->first_row;
    const uint64_t start = (uint64_t)offset_at(ragged, at);
    const uint64_t stop = (uint64_t)offset_at(ragged, at + 1);
    if (start > stop || stop > (uint64_t)ragged->value_count) return 0;
    const uint32_t *seal = ragged->seal;
    if (seal && (seal[at] != (uint32_t)start || seal[at + 1] != (uint32_t)stop)) return 0;
    found->start = ragged->values + start * ragged->value_bytes;
    found->length = (int64_t)(stop - start), found->owner = ragged;
    return 1;
}

FS_INLINE void prefetch_stretch(const stretch *later) {
    const ptrdiff_t bytes = FS_MIN(later->length * later->owner->value_bytes, STRETCH_FETCH_BYTES);
    if (bytes) prefetch_bytes(later->start, bytes);
}

FS_INLINE int write_stretch(char *to, const stretch *from, const fs_output *output) {
    const ptrdiff_t numbers = from->length * output->numbers;
    return convert(to, output->type, from->start, from->owner->type, numbers);
}

/* Sets `longest`; and unless it is NULL `offsets`, where each row would start in a batch. */
static int measure_ragged(int64_t *offsets, int64_t *longest, const fs_array *array,
                          const fs_batch *batch) {
    int64_t total = 0, most = 0;
    /* Unless the batch before has asked for them, as it has if it knew of these rows. */
    if (batch->known == batch->count)
        for (ptrdiff_t i = 0; i < FS_MIN(batch->count, MAX_ROWS_AHEAD); i++)
            prefetch_offsets(array, batch->rows[i]);
    for (ptrdiff_t i = 0; i < batch->count; i++) {
        stretch row;
        if (i + MAX_ROWS_AHEAD < batch->known)
            prefetch_offsets(array, batch->rows[i + MAX_ROWS_AHEAD]);
        if (!find_row(&row, array, batch->rows[i])) return FS_BAD_OFFSETS;
        if (offsets) offsets[i] = total;
        total += row.length, most = FS_MAX(most, row.length);
        if (total < 0) return FS_NO_MEMORY;
    }
    if (offsets) offsets[batch->count] = total;
    *longest = most;
    return FS_OK;
}

FS_INLINE int write_rows(char *out, const fs_array *array, const fs_batch *batch,
                         const fs_output *output, int padded) {
    const ptrdiff_t size = output->value_bytes;
    const ptrdiff_t ahead = rows_ahead(FS_MIN(array->run + FS_CACHE_LINE, STRETCH_FETCH_BYTES));
    int lost = 0;
    stretch rows[STRETCHES_AT_ONCE + MAX_ROWS_AHEAD];
    for (ptrdiff_t done = 0; done < batch->count; done += STRETCHES_AT_ONCE) {
        const ptrdiff_t count = FS_MIN(batch->count - done, STRETCHES_AT_ONCE);
        ptrdiff_t found = 0;
        while (found < FS_MIN(batch->known - done, count + ahead) &&
               find_row(rows + found, array, batch->rows[done + found]))
            found++;
        if (found < count) return FS_BAD_OFFSETS;
        if (!done && batch->known == batch->count)
            for (ptrdiff_t i = 0; i < FS_MIN(found, ahead); i++) prefetch_stretch(rows + i);
        for (ptrdiff_t i = 0; i < count; i++) {
            const int64_t length = rows[i].length;
            if (i + ahead < found) prefetch_stretch(rows + i + ahead);
            if (padded) {
                if (length > batch->width) return FS_BAD_OFFSETS;
                const ptrdiff_t rest = (batch->width - length) * size;
                lost |= write_stretch(out + (output->left ? rest : 0), rows + i, output);
                fill_bytes(out + (output->left ? 0 : length * size), output->fill, rest);
                out += batch->width * size;
            } else {
                const int64_t *offsets = batch->offsets + done + i;
                if (length != offsets[1] - offsets[0]) return FS_BAD_OFFSETS;
                lost |= write_stretch(out + offsets[0] * size, rows + i, output);
            }
        }
    }
    return lost ? FS_LOST_VALUE : FS_OK;
}

static int gather_ragged(char *out, const fs_array *array, const fs_batch *batch,
                         const void *output) {
    return write_rows(out, array, batch, output, 0);
}

static int pad_ragged(char *out, const fs_array *array, const fs_batch *batch, const void *output) {
    return write_rows(out, array, batch, output, 1);
}

/* Which places of the padded rows hold values. */
static int mask_ragged(char *out, const fs_array *array, const fs_batch *batch,
                       const void *output) {
    enum { LINE = FS_CACHE_LINE };
    const int left = ((const fs_output *)output)->left;
    const ptrdiff_t width = batch->width;
    /* Each line of a row is a window on this, so no branch depends on a row's length. */
    char step[2 * LINE];
    memset(step, !left, LINE), memset(step + LINE, left, LINE);
    for (ptrdiff_t i = 0; i < batch->count; i++, out += width) {
        stretch row;
        if (!find_row(&row, array, batch->rows[i]) || row.length > width) return FS_BAD_OFFSETS;
        const ptrdiff_t edge = left ? width - row.length : row.length;
        if (width < LINE) {
            WITH_PIECE(width, copy_pieces(out, step + LINE - edge, width, PIECE));
            continue;
        }
        for (ptrdiff_t next = 0; next < width; next += LINE) {
            const ptrdiff_t at = FS_MIN(next, width - LINE), before = FS_MAX(edge - at, 0);
            move_piece(out + at, step + LINE - FS_MIN(before, LINE), LINE);
        }
    }
    return FS_OK;
}
