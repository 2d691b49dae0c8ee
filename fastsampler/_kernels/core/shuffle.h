/* Permutations, and the slots of the shuffle buffer. */
#pragma once

#include "base/random.h"
#include "base/vectors.h"
#include "kernels.h"

#define BLOCK 256

#if defined(__AVX2__) && defined(__GNUC__)
typedef uint64_t four_words __attribute__((vector_size(32), aligned(1), may_alias));

FS_INLINE four_words low_halves_times(four_words a, four_words b) {
    return (four_words)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

/* Compilers do not see that 32-bit products are enough here. Tells how many slots are sure. */
FS_INLINE ptrdiff_t draw_slots_by_fours(int64_t *out, ptrdiff_t count, uint64_t state, int64_t fill,
                                        int draining) {
    const four_words lanes = {0, 1, 2, 3};
    four_words states = state + (lanes + 1) * FS_GOLDEN, doubt = {0};
    four_words bounds = (uint64_t)fill - lanes * (uint64_t)draining;
    for (ptrdiff_t i = 0; i + 4 <= count; i += 4, states += 4 * FS_GOLDEN, bounds -= 4 * draining) {
        four_words words = states;
        FS_SCRAMBLE(words);
        const four_words top =
            low_halves_times(words >> 32, bounds) + (low_halves_times(words, bounds) >> 32);
        doubt |= (top & UINT32_MAX) - 1;
        *(four_words *)(out + i) = top >> 32;
    }
    return (doubt[0] | doubt[1] | doubt[2] | doubt[3]) >> 63 ? 0 : count / 4 * 4;
}
#else
#define draw_slots_by_fours(...) 0
#endif

/* The slot emitted at each place from `place` on, while the buffer holds `fill` rows; when it is
 * draining, one fewer at each place. */
static void draw_slots(int64_t *restrict out, ptrdiff_t count, uint64_t key, int64_t place,
                       int64_t fill, int draining) {
    /* These loops are fs_below without its rare redraw, in the form that each target is best at. */
    const uint64_t shrinking = 0 - (uint64_t)draining;
    uint64_t state = key + (uint64_t)place * FS_GOLDEN;
    ptrdiff_t sure = 0;
#ifdef __AVX512DQ__
    if (fill <= UINT32_MAX) {
        uint64_t doubt = 0;
        for (ptrdiff_t i = 0; i < count; i++, state += FS_GOLDEN) {
            uint64_t word = fs_bits(state, 0), bound = (uint64_t)fill - ((uint64_t)i & shrinking);
            uint64_t top = (word >> 32) * bound + (((word & UINT32_MAX) * bound) >> 32);
            doubt |= (top & UINT32_MAX) - 1;
            out[i] = (int64_t)(top >> 32);
        }
        sure = doubt >> 63 ? 0 : count;
    }
#else
    if (fill <= UINT32_MAX) sure = draw_slots_by_fours(out, count, state, fill, draining);
    state += (uint64_t)sure * FS_GOLDEN;
    for (ptrdiff_t i = sure; i < count; i++, state += FS_GOLDEN)
        out[i] = (int64_t)fs_bits(state, 0);
    for (; sure < count; sure++) {
        uint64_t low, bound = (uint64_t)fill - ((uint64_t)sure & shrinking);
        out[sure] = (int64_t)fs_multiply((uint64_t)out[sure], bound, &low);
        if (low < bound) break;
    }
#endif
    for (ptrdiff_t i = sure; i < count; i++)
        out[i] = (int64_t)fs_below(key, (uint64_t)(place + i), (uint64_t)(fill - draining * i));
}

/* Fisher-Yates. */
static void shuffle_table(uint16_t *table, ptrdiff_t length, uint64_t key) {
    int64_t slots[BLOCK];
    for (ptrdiff_t i = 0; i < length; i++) table[i] = (uint16_t)i;
    for (ptrdiff_t place = 0; place < length; place += BLOCK) {
        ptrdiff_t count = FS_MIN(length - place, BLOCK);
        draw_slots(slots, count, key, place, length - place, 1);
        for (ptrdiff_t i = 0; i < count; i++) {
            uint16_t *rest = table + place + i, chosen = rest[slots[i]];
            rest[slots[i]] = rest[0];
            rest[0] = chosen;
        }
    }
}

static void widen_table(int64_t *restrict out, const uint16_t *restrict table, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) out[i] = table[i];
}

#define LANE_BITS 16
#define LANE uint16_t
#define PAIR uint32_t
#define MULTIPLIER_A 0x9E37u
#define MULTIPLIER_B 0xA54Fu
#define NAMED(name) name##_narrow
#include "core/feistel.h"

#define LANE_BITS 32
#define LANE uint32_t
#define PAIR uint64_t
#define MULTIPLIER_A 0x9E3779B1u
#define MULTIPLIER_B 0xA54FF53Bu
#define NAMED(name) name##_wide
#include "core/feistel.h"

static void encipher(int64_t *out, ptrdiff_t count, const fs_cipher *cipher, int64_t place) {
    const uint32_t high = cipher->high_radix, low = 1u << cipher->low_bits;
    if (cipher->length <= 1 << 30)
        encipher_narrow(out, count, cipher, place, (uint16_t)high, (uint16_t)low);
    else
        encipher_wide(out, count, cipher, place, high, low);
}

static void mask_and_add(int64_t *out, const int64_t *in, ptrdiff_t count, int64_t mask,
                         int64_t addend) {
    for (ptrdiff_t i = 0; i < count; i++) out[i] = (in[i] & mask) + addend;
}

static void count_up(int64_t *out, ptrdiff_t count, int64_t first) {
    for (ptrdiff_t i = 0; i < count; i++) out[i] = first + i;
}
