/* Moving rows in and out of a shuffle buffer. */
#include "base/copy.h"
#include "base/prefetch.h"

FS_INLINE void swap_pieces(char *a, char *b, ptrdiff_t bytes, ptrdiff_t piece) {
    char last_a[64], last_b[64], held[64];
    /* The last piece overlaps the one before, so it is read first and written last. */
    move_piece(last_a, a + bytes - piece, piece);
    move_piece(last_b, b + bytes - piece, piece);
    for (ptrdiff_t at = 0; at < bytes - piece; at += piece) {
        move_piece(held, a + at, piece);
        move_piece(a + at, b + at, piece);
        move_piece(b + at, held, piece);
    }
    move_piece(a + bytes - piece, last_b, piece);
    move_piece(b + bytes - piece, last_a, piece);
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
