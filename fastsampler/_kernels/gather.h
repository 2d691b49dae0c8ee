/* Copying chosen rows: out of a source, and in and out of a shuffle buffer. */
#include "copy.h"
#include "vectors.h"

#define ROWS_AT_ONCE 256
#define MOST_ROWS_AHEAD 32
#define BYTES_AHEAD 6144 /* about what memory delivers while one fetch is under way */

/* Where each row starts. For an array that describes ranges, that is the row's value. */
static void locate(int64_t *restrict out, const fs_array *array, const int64_t *restrict rows,
                   ptrdiff_t count) {
    const fs_part *parts = array->parts;
    const int64_t base = parts->base, stride = parts->stride;
    int few_and_alike = array->part_count <= 8;
    for (ptrdiff_t k = 1; few_and_alike && k < array->part_count; k++)
        few_and_alike = parts[k].stride == stride;
    if (!few_and_alike) {
        for (ptrdiff_t i = 0; i < count; i++) out[i] = row_start(array, rows[i]);
        return;
    }
    if (stride == 1)
        for (ptrdiff_t i = 0; i < count; i++) out[i] = base + rows[i];
    else
        for (ptrdiff_t i = 0; i < count; i++) out[i] = base + rows[i] * stride;
    /* Each later part is the one before it, moved: a vector pass beats a search for each row. */
    for (ptrdiff_t k = 1; k < array->part_count; k++) {
        const int64_t first = parts[k].first_row;
        const int64_t move =
            parts[k].base - parts[k - 1].base - (first - parts[k - 1].first_row) * stride;
        for (ptrdiff_t i = 0; i < count; i++) out[i] += move & ((first - 1 - rows[i]) >> 63);
    }
}

/* The largest of the rows, a negative one counting as huge; and whether they count up by one. */
static uint64_t survey(const int64_t *rows, ptrdiff_t count, int *consecutive) {
    uint64_t largest = 0, gaps = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        largest = FS_MAX(largest, (uint64_t)rows[i]);
        gaps |= (uint64_t)rows[i] - (uint64_t)rows[0] - (uint64_t)i;
    }
    *consecutive = !gaps;
    return largest;
}

FS_INLINE ptrdiff_t rows_ahead(ptrdiff_t bytes) {
    return bytes * MOST_ROWS_AHEAD <= BYTES_AHEAD ? MOST_ROWS_AHEAD : 1 + BYTES_AHEAD / bytes;
}

/* Rows by address: row i starts at base + rows[i] * stride. */
typedef struct {
    uintptr_t base;
    ptrdiff_t stride;
    const int64_t *rows;
    ptrdiff_t count, known;
} picks;

FS_INLINE const char *picked(picks from, ptrdiff_t i) {
    return (const char *)(from.base + (uintptr_t)(from.rows[i] * from.stride));
}

FS_INLINE void pick_runs(char *restrict out, ptrdiff_t step, picks from, ptrdiff_t bytes,
                         ptrdiff_t piece) {
    const ptrdiff_t ahead = rows_ahead(bytes), fetching = FS_MIN(from.count, from.known - ahead);
    ptrdiff_t i = 0;
    for (; i < fetching; i++, out += step) {
        const char *row = picked(from, i), *later = picked(from, i + ahead);
        if (bytes <= 8) {
            FS_PREFETCH(later);
        } else if (piece < 64) {
            FS_PREFETCH(later), FS_PREFETCH(later + bytes - 1);
        } else { /* a line fetched for each line copied keeps the memory queue level */
            for (ptrdiff_t at = 0; at < bytes - piece; at += piece) {
                FS_PREFETCH(later + at);
                memcpy(out + at, row + at, (size_t)piece);
            }
            FS_PREFETCH(later + bytes - piece), FS_PREFETCH(later + bytes - 1);
            memcpy(out + bytes - piece, row + bytes - piece, (size_t)piece);
            continue;
        }
        copy_pieces(out, row, bytes, piece);
    }
    for (; i < from.count; i++, out += step) copy_pieces(out, picked(from, i), bytes, piece);
}

/* One run of `bytes` from each row, written `step` apart. */
FS_NOINLINE void gather_runs(char *out, ptrdiff_t step, const picks *from, ptrdiff_t bytes) {
    if (bytes > BYTES_AHEAD) /* the processor's own prefetcher takes over */
        for (ptrdiff_t i = 0; i < from->count; i++)
            memcpy(out + i * step, picked(*from, i), (size_t)bytes);
    else
        WITH_SIZE(bytes, pick_runs(out, step, *from, SIZE, PIECE));
}

static void stream_rows(char *out, picks from, ptrdiff_t bytes) {
    for (ptrdiff_t i = 0; i < from.count; i++) stream_bytes(out + i * bytes, picked(from, i), bytes);
    finish_streaming();
}

/* Moves `offset` to the next cell of the first `dims` dimensions; false after the last. */
FS_INLINE int next_cell(const fs_array *array, int dims, ptrdiff_t *index, ptrdiff_t *offset) {
    for (int d = dims - 1; d >= 0; d--) {
        *offset += array->strides[d];
        if (++index[d] < array->shape[d]) return 1;
        *offset -= array->strides[d] * array->shape[d];
        index[d] = 0;
    }
    return 0;
}

static void gather_strided(char *out, const fs_array *array, picks from) {
    const int last = array->dims - 1;
    ptrdiff_t index[FS_MAX_DIMS], offset = 0;
    memset(index, 0, (size_t)array->dims * sizeof *index);
    if (FS_ABS(array->parts->stride) < FS_ABS(array->strides[last]) ||
        array->row_bytes < 8 * array->run) {
        /* Rows lie closer together than their cells, or have few: go cell by cell. */
        const uintptr_t base = from.base;
        from.known = 0;
        do {
            from.base = base + (uintptr_t)offset;
            gather_runs(out, array->row_bytes, &from, array->run);
            out += array->run;
        } while (next_cell(array, last + 1, index, &offset));
        return;
    }
    const ptrdiff_t span = FS_MIN(array->parts->stride, BYTES_AHEAD), ahead = rows_ahead(span);
    for (ptrdiff_t i = 0; i < from.count; i++) {
        if (span > 0 && i + ahead < from.known) prefetch_bytes(picked(from, i + ahead), span);
        do {
            copy_cells(out, array->run, picked(from, i) + offset, array->strides[last],
                       array->shape[last], array->run);
            out += array->shape[last] * array->run;
        } while (next_cell(array, last, index, &offset));
    }
}

static void gather(char *out, const fs_array *array, const fs_batch *batch) {
    const fs_part *part = array->parts;
    picks from = {(uintptr_t)part->base, part->stride, batch->rows, batch->count, batch->known};
    if (!array->row_bytes || !batch->count) return;
    if (array->part_count == 1 && !array->dims) {
        if (batch->consecutive && part->stride == array->row_bytes)
            memcpy(out, picked(from, 0), (size_t)(batch->count * array->row_bytes));
        else if (array->row_bytes > BYTES_AHEAD && from.count * array->row_bytes >= STREAMED_BYTES)
            stream_rows(out, from, array->row_bytes);
        else
            gather_runs(out, array->row_bytes, &from, array->row_bytes);
        return;
    }
    int64_t addresses[ROWS_AT_ONCE + MOST_ROWS_AHEAD];
    for (ptrdiff_t done = 0; done < batch->count; done += ROWS_AT_ONCE) {
        from.rows = batch->rows + done;
        from.count = FS_MIN(batch->count - done, ROWS_AT_ONCE);
        from.known = FS_MIN(batch->known - done, from.count + rows_ahead(array->row_bytes));
        if (array->part_count > 1) {
            locate(addresses, array, from.rows, from.known);
            from = (picks){0, 1, addresses, from.count, from.known};
        }
        if (array->dims)
            gather_strided(out + done * array->row_bytes, array, from);
        else
            gather_runs(out + done * array->row_bytes, array->row_bytes, &from, array->row_bytes);
    }
}

FS_INLINE void swap_pieces(char *a, char *b, ptrdiff_t bytes, ptrdiff_t piece) {
    char last_a[64], last_b[64], held[64];
    /* The last piece overlaps the one before, so it is read first and written last. */
    memcpy(last_a, a + bytes - piece, (size_t)piece);
    memcpy(last_b, b + bytes - piece, (size_t)piece);
    for (ptrdiff_t at = 0; at < bytes - piece; at += piece) {
        memcpy(held, a + at, (size_t)piece);
        memcpy(a + at, b + at, (size_t)piece);
        memcpy(b + at, held, (size_t)piece);
    }
    memcpy(a + bytes - piece, last_b, (size_t)piece);
    memcpy(b + bytes - piece, last_a, (size_t)piece);
}

FS_INLINE void swap_rows(char *cells, const int64_t *slots, char *rows, ptrdiff_t step,
                         ptrdiff_t count, ptrdiff_t bytes, ptrdiff_t piece) {
    const ptrdiff_t ahead = rows_ahead(bytes);
    for (ptrdiff_t i = 0; i < count; i++, rows += step) {
        char *cell = cells + slots[i] * bytes;
        if (piece >= 32 && i + ahead < count)
            prefetch_bytes(cells + slots[i + ahead] * bytes, FS_MIN(bytes, BYTES_AHEAD));
        if (piece < 32 || cell != rows) swap_pieces(cell, rows, bytes, piece);
    }
}

/* Swaps row i, at rows + i * step, with cell slots[i], in order; with no slots, with cell i.
 * Swapping, unlike copying, leaves the reference counts of Python objects right. */
static void exchange(char *cells, const int64_t *slots, char *rows, ptrdiff_t step,
                     ptrdiff_t count, ptrdiff_t bytes) {
    if (slots)
        WITH_SIZE(bytes, swap_rows(cells, slots, rows, step, count, SIZE, PIECE));
    else
        WITH_PIECE(count * bytes, swap_pieces(cells, rows, count * bytes, PIECE));
}
