/* Vectors of 16-bit numbers, in which bytes are worked on twice as fast as in floats. */
#pragma once

#include "image/lanes.h"

#if LANES == 1
#define SHORT_LANES 1
typedef int16_t shorts;
#else
#define SHORT_LANES (2 * LANES)
typedef int16_t shorts __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
#endif

#define EACH_SHORT(value)                                       \
    shorts result = {0};                                        \
    for (int i = 0; i < SHORT_LANES; i++) LANE(result, i) = (int16_t)(value); \
    return result

FS_INLINE shorts all_shorts(int value) { return (shorts){0} + (int16_t)value; }

#ifdef X86
/* a * b / 65536, rounded down. */
FS_INLINE shorts high_product(shorts a, shorts b) { return (shorts)X86(mulhi_epi16, a, b); }
FS_INLINE shorts lesser_shorts(shorts a, shorts b) { return (shorts)X86(min_epi16, a, b); }
FS_INLINE shorts greater_shorts(shorts a, shorts b) { return (shorts)X86(max_epi16, a, b); }
#else
FS_INLINE shorts high_product(shorts a, shorts b) { EACH_SHORT(LANE(a, i) * LANE(b, i) >> 16); }
FS_INLINE shorts lesser_shorts(shorts a, shorts b) { EACH_SHORT(FS_MIN(LANE(a, i), LANE(b, i))); }
FS_INLINE shorts greater_shorts(shorts a, shorts b) { EACH_SHORT(FS_MAX(LANE(a, i), LANE(b, i))); }
#endif

FS_INLINE shorts shorts_where_at_least(shorts a, shorts b, shorts yes, shorts no) {
    const shorts chosen = LANES == 1 ? -(a >= b) : a >= b;
    return (chosen & yes) | (~chosen & no);
}

FS_INLINE shorts shorts_from_bytes(const uint8_t *from) {
#if LANES == 16
    return (shorts)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from));
#elif LANES == 8
    return (shorts)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from));
#elif defined(X86)
    return (shorts)X86(unpacklo_epi8, _mm_loadl_epi64((const void *)from), _mm_setzero_si128());
#else
    EACH_SHORT(from[i]);
#endif
}

#ifdef X86
/* Packing works within each 16 bytes. This puts all that came from its first register first. */
FS_INLINE shorts in_order(shorts packed) {
#if LANES == 16
    const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
    return (shorts)_mm512_permutexvar_epi64(order, (__m512i)packed);
#elif LANES == 8
    return (shorts)_mm256_permute4x64_epi64((__m256i)packed, 0xD8);
#else
    return packed;
#endif
}
#endif

/* As many vectors of ints as make one of shorts, each brought into its range. */
FS_INLINE shorts shorts_from_ints(const ints parts[SHORT_LANES / LANES]) {
#ifdef X86
    return in_order((shorts)X86(packs_epi32, parts[0], parts[1]));
#else
    EACH_SHORT(FS_MIN(FS_MAX(((const int32_t *)parts)[i], INT16_MIN), INT16_MAX));
#endif
}

/* Each brought into 0..255. */
FS_INLINE void store_shorts_as_bytes(uint8_t *to, shorts values) {
#ifdef X86
    const shorts packed = in_order((shorts)X86(packus_epi16, values, values));
#if LANES == 16
    _mm256_storeu_si256((void *)to, _mm512_castsi512_si256((__m512i)packed));
#elif LANES == 8
    _mm_storeu_si128((void *)to, _mm256_castsi256_si128((__m256i)packed));
#else
    _mm_storel_epi64((void *)to, (__m128i)packed);
#endif
#else
    for (int i = 0; i < SHORT_LANES; i++) to[i] = (uint8_t)FS_MIN(FS_MAX(LANE(values, i), 0), 255);
#endif
}
