/* Copying numbers into another type, and filling. Values may lie at any alignment. */
#pragma once

#include "base/copy.h"
#include "base/half.h"

#define STEPS_AT_ONCE 16
#define WIDE_BLOCK 256

/* Runs `step` for each `i` below `count`. Whole groups of steps vectorise with no remainder, so the
 * last group overlaps the one before, and `step` must be harmless to repeat. */
#define FOR_EACH(count, step)                                                    \
    do {                                                                         \
        const ptrdiff_t last = (count) - STEPS_AT_ONCE;                          \
        if (last < 0) {                                                          \
            for (ptrdiff_t i = 0; i < (count); i++) { step; }                    \
            break;                                                               \
        }                                                                        \
        for (ptrdiff_t at = 0; at < last + STEPS_AT_ONCE; at += STEPS_AT_ONCE) { \
            const ptrdiff_t first = FS_MIN(at, last);                            \
            FS_UNROLL(1)                                                         \
            for (ptrdiff_t lane = 0; lane < STEPS_AT_ONCE; lane++) {             \
                const ptrdiff_t i = first + lane;                                \
                step;                                                            \
            }                                                                    \
        }                                                                        \
    } while (0)

#define FOR_EACH_READ(T, step) \
    FOR_EACH(count, T value; memcpy(&value, from + i * (ptrdiff_t)sizeof(T), sizeof(T)); step)

#define NARROW_INTEGERS(X) \
    X('i', int8_t) X('u', uint8_t) X('i', int16_t) X('u', uint16_t) X('i', int32_t) X('u', uint32_t)

/* Every conversion goes by way of int64 or double. Each half tells whether it lost a value. */
FS_INLINE int to_int64(int64_t *restrict to, const char *restrict from, ptrdiff_t count, int type) {
    uint64_t any = 0;
    switch (type) {
#define CASE(kind, T) \
    case FS_NUMBER(kind, sizeof(T)): FOR_EACH_READ(T, to[i] = value); break;
        case FS_NUMBER('b', 1):
        NARROW_INTEGERS(CASE)
        CASE('i', int64_t)
#undef CASE
        default: FOR_EACH_READ(uint64_t, to[i] = (int64_t)value; any |= value);
    }
    return (int)(any >> 63);
}

FS_NOINLINE int from_int64(char *restrict to, const int64_t *restrict from, ptrdiff_t count,
                           int type) {
    int64_t lost = 0;
    switch (type) {
#define CASE(kind, T)                                                                \
    case FS_NUMBER(kind, sizeof(T)):                                                 \
        FOR_EACH(count, ((T *)to)[i] = (T)from[i]; lost |= (T)from[i] ^ from[i]);    \
        break;
        NARROW_INTEGERS(CASE)
#undef CASE
        case FS_NUMBER('b', 1): FOR_EACH(count, to[i] = (char)from[i]; lost |= from[i] >> 1); break;
        default: FOR_EACH(count, ((int64_t *)to)[i] = from[i]; lost |= from[i] >> 63);
    }
    return lost != 0;
}

FS_NOINLINE int to_double(double *restrict to, const char *restrict from, ptrdiff_t count,
                          int type) {
    int lost = 0;
    switch (type) {
#define CASE(kind, T) \
    case FS_NUMBER(kind, sizeof(T)): FOR_EACH_READ(T, to[i] = value); break;
        case FS_NUMBER('b', 1):
        NARROW_INTEGERS(CASE)
        CASE('f', float)
        CASE('f', double)
#undef CASE
        case FS_NUMBER('f', 2): FOR_EACH_READ(uint16_t, to[i] = from_half(value)); break;
        case FS_NUMBER('i', 8):
            FOR_EACH_READ(int64_t, to[i] = (double)value;
                          lost |= to[i] >= 0x1p63 || (int64_t)to[i] != value);
            break;
        default:
            FOR_EACH_READ(uint64_t, to[i] = (double)value;
                          lost |= to[i] >= 0x1p64 || (uint64_t)to[i] != value);
    }
    return lost;
}

/* Rounded to odd, so that rounding it again to a half is as rounding once. */
FS_INLINE float on_the_way_to_half(double value) {
    const float near = (float)value;
    const uint32_t inexact = near != value && value == value;
    return float_from_bits((float_bits(near) - (FS_ABS(near) > FS_ABS(value))) | inexact);
}

FS_INLINE int is_lost(double value, double kept, int may_round) {
    return may_round ? (value - value == 0) & (kept - kept != 0) : kept != value;
}

/* With `may_round`, a float is lost only if it overflows. */
FS_NOINLINE int from_double(char *restrict to, const double *restrict from, ptrdiff_t count,
                            int type, int may_round) {
    const int kind = type >> 8, bits = 8 * (type & 0xFF);
    int lost = 0;
    if (kind == 'f' && bits == 32) {
        FOR_EACH(count, ((float *)to)[i] = (float)from[i];
                 lost |= is_lost(from[i], (float)from[i], may_round));
    } else if (kind == 'f') {
        FOR_EACH(count, const uint16_t half = to_half(on_the_way_to_half(from[i]));
                 ((uint16_t *)to)[i] = half; lost |= is_lost(from[i], from_half(half), may_round));
    } else if (kind == 'u' && bits == 64) {
        FOR_EACH(count, const uint64_t whole = from[i] >= 0 && from[i] < 0x1p64 ? from[i] : 0;
                 ((uint64_t *)to)[i] = whole; lost |= (double)whole != from[i]);
    } else {
        int64_t block[WIDE_BLOCK], *whole = bits == 64 ? (int64_t *)to : block;
        FOR_EACH(count, whole[i] = from[i] >= -0x1p63 && from[i] < 0x1p63 ? (int64_t)from[i] : 0;
                 lost |= (double)whole[i] != from[i]);
        if (bits < 64) lost |= from_int64(to, whole, count, type);
    }
    return lost;
}

FS_NOINLINE int convert_in_blocks(char *to, int to_type, const char *from, int from_type,
                                  ptrdiff_t count) {
    const int from_float = from_type >> 8 == 'f', by_double = from_float || to_type >> 8 == 'f';
    if (to_type == FS_NUMBER('f', 8)) return to_double((double *)to, from, count, from_type);
    int lost = 0;
    for (; count > 0; count -= WIDE_BLOCK) {
        const ptrdiff_t part = FS_MIN(count, WIDE_BLOCK);
        if (by_double) {
            double wide[WIDE_BLOCK];
            lost |= to_double(wide, from, part, from_type);
            lost |= from_double(to, wide, part, to_type, from_float);
        } else {
            int64_t wide[WIDE_BLOCK];
            lost |= to_int64(wide, from, part, from_type);
            lost |= from_int64(to, wide, part, to_type);
        }
        to += part * (to_type & 0xFF), from += part * (from_type & 0xFF);
    }
    return lost;
}

FS_INLINE void copy_bytes(char *restrict to, const char *restrict from, ptrdiff_t bytes) {
    if (bytes > 4096) memcpy(to, from, (size_t)bytes);
    else WITH_PIECE(bytes, copy_pieces(to, from, bytes, PIECE));
}

/* Copies `count` numbers, and tells whether `to_type` could not hold one of them. */
FS_INLINE int convert(char *to, int to_type, const char *from, int from_type, ptrdiff_t count) {
    if (to_type == from_type) return copy_bytes(to, from, count * (to_type & 0xFF)), 0;
    if (to_type == FS_NUMBER('i', 8) && from_type >> 8 != 'f')
        return to_int64((int64_t *)to, from, count, from_type);
    return convert_in_blocks(to, to_type, from, from_type, count);
}

/* `line` is one number over and over, and `to` is aligned for that number. */
FS_INLINE void fill_bytes(char *restrict to, const char *restrict line, ptrdiff_t bytes) {
    if (bytes < FS_CACHE_LINE) {
        WITH_PIECE(bytes, copy_pieces(to, line, bytes, PIECE));
        return;
    }
    char *const last = to + bytes - FS_CACHE_LINE;
    move_piece(to, line, FS_CACHE_LINE);
    for (to += FS_CACHE_LINE - (uintptr_t)to % FS_CACHE_LINE; to < last; to += FS_CACHE_LINE)
        move_piece(to, line, FS_CACHE_LINE);
    move_piece(last, line, FS_CACHE_LINE);
}
