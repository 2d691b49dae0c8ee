/* Copying chosen rows out of a source. */
#include "base/copy.h"
#include "base/prefetch.h"
#include "sources/rows.h"

#define ROWS_AT_ONCE 256
#define LONG_RUN 2048 /* from this on, the processor's own prefetcher does best */
#define RUNS_AT_ONCE 4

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
                move_piece(out + at, row + at, piece);
            }
            FS_PREFETCH(later + bytes - piece), FS_PREFETCH(later + bytes - 1);
            move_piece(out + bytes - piece, row + bytes - piece, piece);
            continue;
        }
        copy_pieces(out, row, bytes, piece);
    }
    for (; i < from.count; i++, out += step) copy_pieces(out, picked(from, i), bytes, piece);
}

/* Several rows side by side, since the processor follows each with a prefetcher of its own. */
static void pick_long_runs(char *restrict out, ptrdiff_t step, picks from, ptrdiff_t bytes) {
    ptrdiff_t i = 0;
    for (; i + RUNS_AT_ONCE <= from.count; i += RUNS_AT_ONCE, out += RUNS_AT_ONCE * step) {
        const char *rows[RUNS_AT_ONCE];
        for (int k = 0; k < RUNS_AT_ONCE; k++) {
            const char *later = picked(from, FS_MIN(i + k + 2 * RUNS_AT_ONCE, from.known - 1));
            FS_PREFETCH(later), FS_PREFETCH(later + bytes - 1);
            rows[k] = picked(from, i + k);
        }
        for (ptrdiff_t next = 0; next < bytes; next += FS_CACHE_LINE) {
            const ptrdiff_t at = FS_MIN(next, bytes - FS_CACHE_LINE);
            FS_UNROLL(4)
            for (int k = 0; k < RUNS_AT_ONCE; k++)
                move_piece(out + k * step + at, rows[k] + at, FS_CACHE_LINE);
        }
    }
    for (; i < from.count; i++, out += step) memcpy(out, picked(from, i), (size_t)bytes);
}

/* One run of `bytes` from each row, written `step` apart. */
FS_NOINLINE void gather_runs(char *out, ptrdiff_t step, const picks *from, ptrdiff_t bytes) {
    if (bytes >= LONG_RUN)
        pick_long_runs(out, step, *from, bytes);
    else
        WITH_SIZE(bytes, pick_runs(out, step, *from, SIZE, PIECE));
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

/* One cell of every row, while the same rows' next cell, `onward` bytes on, is fetched. */
FS_INLINE void pick_cell(char *restrict out, ptrdiff_t step, picks from, ptrdiff_t onward,
                         ptrdiff_t bytes, ptrdiff_t piece) {
    FS_UNROLL(4)
    for (ptrdiff_t i = 0; i < from.count; i++) {
        FS_PREFETCH((const char *)((uintptr_t)picked(from, i) + (uintptr_t)onward));
        copy_pieces(out + i * step, picked(from, i), bytes, piece);
    }
}

static void gather_by_cell(char *out, const fs_array *array, picks from) {
    ptrdiff_t index[FS_MAX_DIMS], offset = 0;
    const uintptr_t base = from.base;
    const ptrdiff_t onward = array->strides[array->dims - 1];
    memset(index, 0, (size_t)array->dims * sizeof *index);
    do {
        from.base = base + (uintptr_t)offset;
        WITH_SIZE(array->run, pick_cell(out, array->row_bytes, from, onward, SIZE, PIECE));
        out += array->run;
    } while (next_cell(array, array->dims, index, &offset));
}

FS_INLINE void pick_lines(char *restrict out, const fs_array *array, picks from, ptrdiff_t bytes,
                          ptrdiff_t piece) {
    const int last = array->dims - 1;
    const ptrdiff_t cells = array->shape[last], step = array->strides[last];
    const ptrdiff_t span = FS_MIN(array->parts->stride, BYTES_AHEAD);
    const ptrdiff_t ahead = span > 0 ? rows_ahead(span) : from.known;
    ptrdiff_t index[FS_MAX_DIMS], offset = 0;
    fetcher later = {0};
    memset(index, 0, (size_t)array->dims * sizeof *index);
    for (ptrdiff_t i = 0; i < from.count; i++) {
        if (i + ahead < from.known) fetch_next(&later, (uintptr_t)picked(from, i + ahead), span);
        do {
            const char *line = picked(from, i) + offset;
            ptrdiff_t done = 0;
            for (; done + 32 <= cells; done += 32) {
                fetch_some(&later);
                copy_line(out + done * bytes, bytes, line + done * step, step, 32, bytes, piece);
            }
            copy_line(out + done * bytes, bytes, line + done * step, step, cells - done, bytes,
                      piece);
            out += cells * bytes;
        } while (next_cell(array, last, index, &offset));
    }
}

static void gather_strided(char *out, const fs_array *array, picks from) {
    /* Go cell by cell where rows lie closer together than their cells do, or have few. */
    if (FS_ABS(array->parts->stride) < FS_ABS(array->strides[array->dims - 1]) ||
        array->row_bytes < 8 * array->run)
        gather_by_cell(out, array, from);
    else
        WITH_SIZE(array->run, pick_lines(out, array, from, SIZE, PIECE));
}

static void gather_bytes(char *out, const fs_array *array, const fs_batch *batch) {
    const fs_part *part = array->parts;
    picks from = {(uintptr_t)part->base, part->stride, batch->rows, batch->count, batch->known};
    if (array->part_count == 1 && !array->dims) {
        if (batch->consecutive && part->stride == array->row_bytes)
            memcpy(out, picked(from, 0), (size_t)(batch->count * array->row_bytes));
        else
            gather_runs(out, array->row_bytes, &from, array->row_bytes);
        return;
    }
    int64_t addresses[ROWS_AT_ONCE + MAX_ROWS_AHEAD];
    for (ptrdiff_t done = 0; done < batch->count; done += ROWS_AT_ONCE) {
        from.rows = batch->rows + done;
        from.count = FS_MIN(batch->count - done, ROWS_AT_ONCE);
        from.known = FS_MIN(batch->known - done, from.count + MAX_ROWS_AHEAD);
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

/* Each output row is `window` consecutive rows of contiguous parts, and may span several. */
static void gather_windows(char *out, const fs_array *array, const fs_batch *batch) {
    const fs_part *last_part = array->parts + array->part_count - 1;
    const ptrdiff_t ahead = rows_ahead(array->row_bytes);
    for (ptrdiff_t i = 0; i < batch->count; i++) {
        if (i + ahead < batch->known)
            prefetch_bytes((const char *)row_start(array, batch->rows[i + ahead]),
                           FS_MIN(array->row_bytes, BYTES_AHEAD / 4));
        int64_t row = batch->rows[i];
        const int64_t end = row + array->window;
        for (const fs_part *part = part_of(array, row); row < end; part++) {
            const int64_t stop = part == last_part ? end : FS_MIN(end, part[1].first_row);
            memcpy(out, (const char *)start_in(part, row), (size_t)((stop - row) * array->run));
            out += (stop - row) * array->run, row = stop;
        }
    }
}

static int gather(char *out, const fs_array *array, const fs_batch *batch, const void *unused) {
    if (array->row_bytes && batch->count)
        (array->window ? gather_windows : gather_bytes)(out, array, batch);
    return FS_OK;
}
