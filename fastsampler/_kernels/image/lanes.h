/* The vector steps of the image kernels. Each gives the same numbers on every backend. */
#pragma once

#include "base/vectors.h"

#if LANES == 1
typedef int32_t ints;
#define LANE(vector, i) (vector)
FS_INLINE floats floats_from_ints(ints values) { return (float)values; }
FS_INLINE ints ints_from_floats(floats values) { return (int32_t)values; }
FS_INLINE floats where_at_least(floats a, floats b, floats yes, floats no) {
    return a >= b ? yes : no;
}
#else
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
#define LANE(vector, i) (vector)[i]
FS_INLINE floats floats_from_ints(ints values) { return __builtin_convertvector(values, floats); }
FS_INLINE ints ints_from_floats(floats values) { return __builtin_convertvector(values, ints); }
FS_INLINE floats where_at_least(floats a, floats b, floats yes, floats no) {
    const ints chosen = a >= b;
    return (floats)((chosen & (ints)yes) | (~chosen & (ints)no));
}
#endif

/* The instruction of this name for a whole register, on two of them. */
#if LANES == 16
#define X86(name, a, b) _mm512_##name((__m512i)(a), (__m512i)(b))
#elif LANES == 8
#define X86(name, a, b) _mm256_##name((__m256i)(a), (__m256i)(b))
#elif LANES == 4 && defined(FS_X86)
#define X86(name, a, b) _mm_##name((__m128i)(a), (__m128i)(b))
#endif

/* Of values that are not NaN. */
#if LANES == 16
FS_INLINE floats lesser(floats a, floats b) { return _mm512_min_ps(a, b); }
FS_INLINE floats greater(floats a, floats b) { return _mm512_max_ps(a, b); }
#elif LANES == 8
FS_INLINE floats lesser(floats a, floats b) { return _mm256_min_ps(a, b); }
FS_INLINE floats greater(floats a, floats b) { return _mm256_max_ps(a, b); }
#else
FS_INLINE floats lesser(floats a, floats b) { return where_at_least(b, a, a, b); }
FS_INLINE floats greater(floats a, floats b) { return where_at_least(a, b, a, b); }
#endif

/* Stores values that lie in 0..255. */
FS_INLINE void store_bytes(uint8_t *to, ints values) {
#if LANES == 16
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)values));
#elif LANES == 8
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)values),
                                           _mm256_extracti128_si256((__m256i)values, 1));
    _mm_storel_epi64((void *)to, _mm_packus_epi16(shorts, shorts));
#elif LANES == 4 && defined(FS_X86)
    const __m128i shorts = _mm_packs_epi32((__m128i)values, (__m128i)values);
    const int32_t four = _mm_cvtsi128_si32(_mm_packus_epi16(shorts, shorts));
    memcpy(to, &four, sizeof four);
#else
    for (int i = 0; i < LANES; i++) to[i] = (uint8_t)LANE(values, i);
#endif
}

FS_INLINE floats floats_at(const float *values, ints places) {
#if LANES == 16
    return _mm512_i32gather_ps((__m512i)places, values, 4);
#elif LANES == 8
    return _mm256_i32gather_ps(values, (__m256i)places, 4);
#else
    floats found = {0};
    for (int i = 0; i < LANES; i++) LANE(found, i) = values[LANE(places, i)];
    return found;
#endif
}

/* The same for places that lie within so many vectors from the first on, which are read whole. On
 * many processors that is several times as quick. With 0 vectors they may lie anywhere. */
FS_INLINE floats floats_near(const float *values, ints places, int vectors) {
#if LANES >= 8
    if (!vectors) return floats_at(values, places);
    const floats *window = (const floats *)(values + places[0]);
    const ints picks = places - places[0];
    floats found;
    FS_UNROLL(4)
    for (int i = 0; i < vectors; i++) {
#if LANES == 16
        const __mmask16 later = _mm512_cmpge_epi32_mask((__m512i)picks, _mm512_set1_epi32(16 * i));
        found = i ? _mm512_mask_permutexvar_ps(found, later, (__m512i)picks, window[i])
                  : _mm512_permutexvar_ps((__m512i)picks, window[0]);
#else
        const floats own = _mm256_permutevar8x32_ps(window[i], (__m256i)picks);
        found = i ? (floats)_mm256_blendv_ps(own, found, (__m256)(picks - 8 * i)) : own;
#endif
    }
    return found;
#else
    return floats_at(values, places);
#endif
}

/* The low and the high halves of some 64-bit words. */
FS_INLINE void split_words(ints *low, ints *high, const uint64_t *words) {
#if LANES == 16
    const __m512i a = _mm512_loadu_si512(words), b = _mm512_loadu_si512(words + 8);
    const ints even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    *low = (ints)_mm512_permutex2var_epi32(a, (__m512i)even, b);
    *high = (ints)_mm512_permutex2var_epi32(a, (__m512i)(even + 1), b);
#elif LANES == 8
    const float *halves = (const float *)words;
    const __m256 a = _mm256_loadu2_m128(halves + 8, halves);
    const __m256 b = _mm256_loadu2_m128(halves + 12, halves + 4);
    *low = (ints)_mm256_shuffle_ps(a, b, 0x88), *high = (ints)_mm256_shuffle_ps(a, b, 0xDD);
#else
    int32_t halves[2][LANES];
    for (int i = 0; i < LANES; i++)
        halves[0][i] = (int32_t)words[i], halves[1][i] = (int32_t)(words[i] >> 32);
    *low = *(ints *)halves[0], *high = *(ints *)halves[1];
#endif
}

/* In each lane, its two 16-bit halves times those of `weights`, summed. */
FS_INLINE ints weigh_halves(ints values, ints weights) {
#ifdef X86
    return (ints)X86(madd_epi16, values, weights);
#elif defined(__aarch64__) && LANES == 4
    const int16x8_t a = (int16x8_t)values, b = (int16x8_t)weights;
    return (ints)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
    const ints low = ((weights & 0xFFFF) ^ 0x8000) - 0x8000;
    return (values & 0xFFFF) * low + (values >> 16) * (weights >> 16);
#endif
}

/* So many lanes read from one window on a row. A window is 4 bytes long for each of them. */
#define WINDOW_LANES (LANES == 8 ? 4 : LANES)

/* For each lane, two neighbouring bytes of a row as its halves. `windows` says where each window
 * starts. A lane's pick is the bytes (at, 0x80, at + 1, 0x80), for a place `at` in its window. */
FS_INLINE ints pick_pairs(const uint8_t *row, const int32_t *windows, ints picks) {
#if LANES == 16
    const __m512i window = _mm512_loadu_si512(row + windows[0]);
    return (ints)_mm512_maskz_permutexvar_epi8(0x5555555555555555, (__m512i)picks, window);
#elif LANES == 8
    const __m256i both =
        _mm256_loadu2_m128i((const void *)(row + windows[4]), (const void *)(row + windows[0]));
    return (ints)_mm256_shuffle_epi8(both, (__m256i)picks);
#elif defined(__aarch64__) && LANES == 4
    return (ints)vqtbl1q_u8(vld1q_u8(row + windows[0]), (uint8x16_t)picks);
#else
    ints pairs = {0};
    for (int i = 0; i < LANES; i++) {
        const uint8_t *pair = row + windows[0] + (LANE(picks, i) & 0xFF);
        LANE(pairs, i) = pair[0] | pair[1] << 16;
    }
    return pairs;
#endif
}

FS_INLINE ints weigh_pairs(const uint8_t *row, const int32_t *windows, ints picks, ints weights) {
    return weigh_halves(pick_pairs(row, windows, picks), weights);
}

/* Each byte through a table of 256. */
FS_INLINE void look_up(uint8_t *restrict to, const uint8_t *restrict from, ptrdiff_t count,
                       const uint8_t *restrict table) {
    ptrdiff_t i = 0;
#if LANES == 16
    const __m512i a = _mm512_loadu_si512(table), b = _mm512_loadu_si512(table + 64);
    const __m512i c = _mm512_loadu_si512(table + 128), d = _mm512_loadu_si512(table + 192);
    for (; i + 64 <= count; i += 64) {
        const __m512i x = _mm512_loadu_si512(from + i);
        _mm512_storeu_si512(to + i, _mm512_mask_blend_epi8(_mm512_movepi8_mask(x),
                                                           _mm512_permutex2var_epi8(a, x, b),
                                                           _mm512_permutex2var_epi8(c, x, d)));
    }
#elif LANES == 8
    /* A shuffle looks up 16 entries, and gives 0 where the top bit of a place is set. Adding with
     * saturation sets it for all but the 16 values in turn. */
    for (; i + 32 <= count; i += 32) {
        __m256i x = _mm256_loadu_si256((const void *)(from + i)), found = _mm256_setzero_si256();
        FS_UNROLL(16)
        for (int part = 0; part < 16; part++, x = _mm256_sub_epi8(x, _mm256_set1_epi8(16))) {
            const __m128i entries = _mm_loadu_si128((const __m128i *)table + part);
            const __m256i places = _mm256_adds_epu8(x, _mm256_set1_epi8(0x70));
            found = _mm256_or_si256(
                found, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), places));
        }
        _mm256_storeu_si256((void *)(to + i), found);
    }
#endif
    FS_UNROLL(8)
    for (; i < count; i++) to[i] = table[from[i]];
}
