/* Moving bytes in pieces of constant size, which compile to single instructions. */
#pragma once

#include "base/vectors.h"
#include "kernels.h"

/* Runs `call` with the constant PIECE: the largest power of two, up to 64, that fits in `bytes`. */
#define WITH_PIECE(bytes, call)                         \
    do {                                                \
        if ((bytes) >= 64) { enum { PIECE = 64 }; call; }      \
        else if ((bytes) >= 32) { enum { PIECE = 32 }; call; } \
        else if ((bytes) >= 16) { enum { PIECE = 16 }; call; } \
        else if ((bytes) >= 8) { enum { PIECE = 8 }; call; }   \
        else if ((bytes) >= 4) { enum { PIECE = 4 }; call; }   \
        else if ((bytes) >= 2) { enum { PIECE = 2 }; call; }   \
        else if ((bytes) >= 1) { enum { PIECE = 1 }; call; }   \
    } while (0)

/* As WITH_PIECE, and with SIZE for `bytes`: a constant too, where it is exactly one piece. */
#define WITH_SIZE(bytes, call)                                             \
    WITH_PIECE(bytes, if ((bytes) == PIECE) { enum { SIZE = PIECE }; call; } \
                      else { const ptrdiff_t SIZE = (bytes); call; })

/* The last piece overlaps the one before, so no byte outside either range is touched. */
FS_INLINE void copy_pieces(char *restrict to, const char *restrict from, ptrdiff_t bytes,
                           ptrdiff_t piece) {
    if (piece < 64) {
        move_piece(to, from, piece);
    } else {
        for (ptrdiff_t at = 0; at < bytes - piece; at += piece) {
            move_piece(to + at, from + at, piece);
#ifdef __GNUC__
            __asm__("" : "+r"(at)); /* or the loop is turned back into a call to memcpy */
#endif
        }
    }
    move_piece(to + bytes - piece, from + bytes - piece, piece);
}

FS_INLINE void copy_line(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                         ptrdiff_t count, ptrdiff_t bytes, ptrdiff_t piece) {
    FS_UNROLL(4)
    for (ptrdiff_t i = 0; i < count; i++)
        copy_pieces(to + i * to_step, from + i * from_step, bytes, piece);
}

/* `count` cells of `bytes` each, at any steps. */
FS_NOINLINE void copy_cells(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                            ptrdiff_t count, ptrdiff_t bytes) {
    WITH_SIZE(bytes, copy_line(to, to_step, from, from_step, count, SIZE, PIECE));
}
