/* Arithmetic on flat runs of pixel values, rounded alike on every backend. */
#ifndef FS_NUMBERS_H
#define FS_NUMBERS_H

#include <math.h>

#include "kernels.h"
#include "prefetch.h"
#include "vectors.h"

/* Bytes are held as floats of three times their value: 3x * (1/765) rounds to exactly x / 255
 * for every byte, which x * (1/255) does not, and it needs no division. */
#define BYTE_FACTOR 3.0f
#define BYTE_UNIT 765.0f

#define SUM_LANES 32
#define SUM_BLOCK 4096

FS_INLINE uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

FS_INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

FS_INLINE float from_half(uint16_t half) {
    const uint32_t magnitude = (uint32_t)(half & 0x7FFF) << 13;
    const uint32_t finite = float_bits(float_from_bits(magnitude) * 0x1p112f);
    const uint32_t special = magnitude >= 0x0F800000 ? 0x7F800000 : 0;
    return float_from_bits(finite | special | (uint32_t)(half & 0x8000) << 16);
}

/* To nearest, ties to even, bit for bit as the F16C instruction does it. */
FS_INLINE uint16_t to_half(float value) {
    const uint32_t bits = float_bits(value), size = bits & 0x7FFFFFFF;
    uint32_t half = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint32_t subnormal = float_bits(float_from_bits(size) + 0.5f) - 0x3F000000;
    half = size < 0x38800000 ? subnormal : half;
    half = size >= 0x47800000 ? 0x7C00 : half;
    half = size > 0x7F800000 ? 0x7E00 | (size >> 13 & 0x3FF) : half;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

static void widen_floats(float *restrict to, const char *restrict from, ptrdiff_t count, int type) {
    if (type == FS_FLOAT16)
        for (ptrdiff_t i = 0; i < count; i++) to[i] = from_half(((const uint16_t *)from)[i]);
    else
        for (ptrdiff_t i = 0; i < count; i++) to[i] = (float)((const double *)from)[i];
}

static void narrow_floats(char *restrict to, const float *restrict from, ptrdiff_t count,
                          int type) {
    ptrdiff_t i = 0;
    if (type == FS_UINT8) {
        for (; i < count; i++) ((uint8_t *)to)[i] = (uint8_t)(int32_t)(from[i] * 255 + 0.5f);
    } else if (type == FS_FLOAT16) {
#ifdef __F16C__
        for (; i + 8 <= count; i += 8)
            _mm_storeu_si128((__m128i *)(to + 2 * i),
                             _mm256_cvtps_ph(_mm256_loadu_ps(from + i), 0));
#endif
        for (; i < count; i++) ((uint16_t *)to)[i] = to_half(from[i]);
    } else {
        for (; i < count; i++) ((double *)to)[i] = from[i];
    }
}

FS_INLINE void rescale_lanes(float *restrict to, const char *restrict from, ptrdiff_t at, int bytes,
                             const float *restrict shift, const float *restrict scale, int each) {
    floats values;
    if (bytes) values = floats_from_bytes((const uint8_t *)from + at) * BYTE_FACTOR;
    else values = *(const floats *)((const float *)from + at);
    if (each)
        *(floats *)(to + at) = (values - *(floats *)(shift + at)) * *(floats *)(scale + at);
    else
        *(floats *)(to + at) = (values - *shift) * *scale;
}

FS_INLINE void rescale_run(float *restrict to, const char *restrict from, ptrdiff_t count,
                           int bytes, const float *restrict shift, const float *restrict scale,
                           int each, fetcher *later) {
    const float one_shift = *shift, one_scale = *scale;
    if (!each) shift = &one_shift, scale = &one_scale;
    ptrdiff_t at = 0;
    for (; count < LANES && at < count; at++) {
        const float value = bytes ? ((const uint8_t *)from)[at] * BYTE_FACTOR : ((float *)from)[at];
        to[at] = (value - shift[at * each]) * scale[at * each];
    }
    for (; at + 128 <= count; at += 128) {
        fetch_some(later);
        FS_UNROLL(16)
        for (int i = 0; i < 128; i += LANES)
            rescale_lanes(to, from, at + i, bytes, shift, scale, each);
    }
    for (; at < count; at += LANES) /* the last lanes overlap those before */
        rescale_lanes(to, from, FS_MIN(at, count - LANES), bytes, shift, scale, each);
}

/* to = (from - shift) * scale, for bytes or float32; with `each`, one pair for each value. */
FS_NOINLINE void rescale(float *to, const char *from, ptrdiff_t count, int type,
                         const float *shift, const float *scale, int each, fetcher *later) {
    fetcher own = *later;
    if (type == FS_UINT8 && !each) rescale_run(to, from, count, 1, shift, scale, 0, &own);
    else if (type == FS_UINT8) rescale_run(to, from, count, 1, shift, scale, 1, &own);
    else if (!each) rescale_run(to, from, count, 0, shift, scale, 0, &own);
    else rescale_run(to, from, count, 0, shift, scale, 1, &own);
    *later = own;
}

/* values = clip(values * factor + offset, 0, top). */
static void stretch(float *values, ptrdiff_t count, float factor, float offset, float top) {
    for (ptrdiff_t i = 0; i < count; i++) {
        float value = values[i] * factor + offset;
        value = value > 0 ? value : 0;
        values[i] = value < top ? value : top;
    }
}

static int all_within(const float *values, ptrdiff_t count, float top) {
    int outside = 0;
    for (ptrdiff_t i = 0; i < count; i++) outside |= !(values[i] >= 0) | !(values[i] <= top);
    return !outside;
}

/* The mean of (value - centre), or of its square, summed in an order that no backend changes. */
FS_INLINE double mean_about(const float *values, ptrdiff_t count, float centre, int squared) {
    double total = 0;
    for (ptrdiff_t start = 0; start < count; start += SUM_BLOCK) {
        const ptrdiff_t stop = FS_MIN(count, start + SUM_BLOCK);
        floats sums[SUM_LANES / LANES] = {0};
        float lanes[LANES], rest = 0;
        ptrdiff_t i = start;
        for (; i + SUM_LANES <= stop; i += SUM_LANES)
            for (int k = 0; k < SUM_LANES / LANES; k++) {
                floats gap = ((const floats *)(values + i))[k] - centre;
                if (squared) gap *= gap;
                sums[k] += gap;
            }
        for (; i < stop; i++) {
            float gap = values[i] - centre;
            rest += squared ? gap * gap : gap;
        }
        FS_UNROLL(8)
        for (int half = SUM_LANES / LANES / 2; half; half /= 2)
            for (int k = 0; k < half; k++) sums[k] += sums[k + half];
        *(floats *)lanes = sums[0];
        FS_UNROLL(8)
        for (int half = LANES / 2; half; half /= 2)
            for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
        total += (double)lanes[0] + rest;
    }
    return total / (double)count;
}

/* Taken about the first value, so that a flat image has its exact mean. */
FS_NOINLINE float mean_of(const float *values, ptrdiff_t count) {
    return (float)(values[0] + mean_about(values, count, values[0], 0));
}

FS_NOINLINE double deviation_of(const float *values, ptrdiff_t count, float mean) {
    return sqrt(mean_about(values, count, mean, 1));
}

#endif
