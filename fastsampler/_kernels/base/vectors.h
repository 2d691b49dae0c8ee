/* The vector steps that compilers do not reliably find in plain C. */
#pragma once

#include "base/compiler.h"

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#define FS_X86
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

/* As many floats as a register holds, with the usual operators, at any alignment. */
#if defined(_MSC_VER)
#define LANES 1
typedef float floats;
#else
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
typedef float floats __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
#endif

FS_INLINE floats floats_from_bytes(const uint8_t *from) {
#if LANES == 16
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)));
#elif LANES == 8
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)));
#elif LANES == 4
    uint32_t four;
    memcpy(&four, from, sizeof four);
#if defined(FS_X86)
    const __m128i bytes = _mm_cvtsi32_si128((int)four), zero = _mm_setzero_si128();
    return _mm_cvtepi32_ps(_mm_unpacklo_epi16(_mm_unpacklo_epi8(bytes, zero), zero));
#elif defined(__ARM_NEON)
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four)))));
#else
    return (floats){from[0], from[1], from[2], from[3]};
#endif
#else
    return *from;
#endif
}

/* Values that are not NaN, brought into 0..top. */
FS_INLINE floats clipped(floats values, float top) {
#if LANES == 16
    return _mm512_min_ps(_mm512_max_ps(values, _mm512_setzero_ps()), _mm512_set1_ps(top));
#elif LANES == 8
    return _mm256_min_ps(_mm256_max_ps(values, _mm256_setzero_ps()), _mm256_set1_ps(top));
#elif LANES == 4 && defined(FS_X86)
    return _mm_min_ps(_mm_max_ps(values, _mm_setzero_ps()), _mm_set1_ps(top));
#elif LANES == 4 && defined(__ARM_NEON)
    return vminq_f32(vmaxq_f32(values, vdupq_n_f32(0)), vdupq_n_f32(top));
#else
    float *lanes = (float *)&values;
    for (int i = 0; i < LANES; i++) lanes[i] = FS_MIN(FS_MAX(lanes[i], 0), top);
    return values;
#endif
}

/* memcpy of a constant size up to 64. gcc would move only 16 bytes at a time under AVX2. */
FS_INLINE void move_piece(char *restrict to, const char *restrict from, ptrdiff_t piece) {
    if (LANES == 8 && piece >= 32)
        for (ptrdiff_t i = 0; i < piece / 32; i++) ((floats *)to)[i] = ((const floats *)from)[i];
    else
        memcpy(to, from, (size_t)piece);
}

/* A batch this large cannot stay in cache, so reading its lines before writing them is waste. */
#define STREAMED_BYTES (12 << 20)

/* Stores past the cache where that can be done. `to` is aligned. Call finish_streaming before it is
 * read. */
FS_INLINE void stream_floats(float *to, floats values) {
#if LANES == 16
    _mm512_stream_ps(to, values);
#elif LANES == 8
    _mm256_stream_ps(to, values);
#elif LANES == 4 && defined(FS_X86)
    _mm_stream_ps(to, values);
#else
    *(floats *)to = values;
#endif
}

FS_INLINE void finish_streaming(void) {
#ifdef FS_X86
    _mm_sfence();
#endif
}
