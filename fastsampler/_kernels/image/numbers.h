/* Arithmetic on flat runs of pixel values, rounded alike on every backend. */
#pragma once

#include <math.h>

#include "base/half.h"
#include "base/prefetch.h"
#include "base/vectors.h"
#include "kernels.h"

/* Bytes are held as floats of three times their value: 3x * (1/765) rounds to exactly x / 255
 * for every byte, which x * (1/255) does not, and it needs no division. */
#define BYTE_FACTOR 3.0f
#define BYTE_UNIT 765.0f

#define SUM_LANES 32
#define SUM_BLOCK 4096

/* The number that means 1 in an image of this type. */
FS_INLINE double white_of(int type) {
    return type == FS_UINT8 ? 255 : type == FS_UINT16 ? 65535 : 1;
}

static void widen_floats(float *restrict to, const char *restrict from, ptrdiff_t count, int type) {
    if (type == FS_FLOAT16)
        for (ptrdiff_t i = 0; i < count; i++) to[i] = from_half(((const uint16_t *)from)[i]);
    else if (type == FS_UINT16)
        for (ptrdiff_t i = 0; i < count; i++) to[i] = ((const uint16_t *)from)[i] / 65535.0f;
    else
        for (ptrdiff_t i = 0; i < count; i++) to[i] = (float)((const double *)from)[i];
}

static void narrow_floats(char *restrict to, const float *restrict from, ptrdiff_t count,
                          int type) {
    ptrdiff_t i = 0;
    if (type == FS_UINT8) {
        for (; i < count; i++) ((uint8_t *)to)[i] = (uint8_t)(int32_t)(from[i] * 255 + 0.5f);
    } else if (type == FS_UINT16) {
        for (; i < count; i++) ((uint16_t *)to)[i] = (uint16_t)(int32_t)(from[i] * 65535 + 0.5f);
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

/* value -> (value - shift) * scale; if `stretched`, after clip(value * factor + offset, 0, top).
 * With `each`, every value has an offset, a shift and a scale of its own. With `streaming`, the
 * results are written past the cache. */
typedef struct {
    const float *offset, *shift, *scale;
    float factor, top;
    int stretched, each, streaming;
} terms;

FS_INLINE void rescale_lanes(float *restrict to, const char *restrict from, ptrdiff_t at, int bytes,
                             const terms *t, int streamed) {
    floats values;
    if (bytes) values = floats_from_bytes((const uint8_t *)from + at) * BYTE_FACTOR;
    else values = *(const floats *)((const float *)from + at);
    if (t->each) {
        if (t->stretched)
            values = clipped(values * t->factor + *(floats *)(t->offset + at), t->top);
        values = (values - *(floats *)(t->shift + at)) * *(floats *)(t->scale + at);
    } else {
        if (t->stretched) values = clipped(values * t->factor + *t->offset, t->top);
        values = (values - *t->shift) * *t->scale;
    }
    if (streamed) stream_floats(to + at, values);
    else *(floats *)(to + at) = values;
}

/* Local copies, which no store can be thought to change. Copied number by number: one wide read
 * of several fresh ones would wait for every store before it. */
FS_INLINE void rescale_run(float *restrict to, const char *restrict from, ptrdiff_t count,
                           const terms *given, ptrdiff_t first, fetcher *later, int bytes,
                           int stretched, int each) {
    const float offset = given->offset[first], shift = given->shift[first];
    const float scale = given->scale[first];
    const terms t = {each ? given->offset + first : &offset, each ? given->shift + first : &shift,
                     each ? given->scale + first : &scale, given->factor, given->top,
                     stretched, each};
    fetcher own = {later->next, later->end, later->quota, later->turns};
    ptrdiff_t at = 0;
    if (given->streaming && count >= 256) { /* only whole cache lines can be streamed */
        const ptrdiff_t head = (ptrdiff_t)((0 - (uintptr_t)to) % FS_CACHE_LINE) / 4;
        for (; at < head; at += LANES) rescale_lanes(to, from, at, bytes, &t, 0);
        for (at = head; at + 128 <= count; at += 128) {
            fetch_some(&own);
            FS_UNROLL(16)
            for (int i = 0; i < 128; i += LANES) rescale_lanes(to, from, at + i, bytes, &t, 1);
        }
    }
    for (; at + 128 <= count; at += 128) {
        fetch_some(&own);
        FS_UNROLL(16)
        for (int i = 0; i < 128; i += LANES) rescale_lanes(to, from, at + i, bytes, &t, 0);
    }
    for (; at < count; at += LANES) /* the last lanes overlap those before */
        rescale_lanes(to, from, FS_MIN(at, count - LANES), bytes, &t, 0);
    later->next = own.next, later->turns = own.turns;
}

/* Bytes or float32 through the terms from `first` on, whose tables have LANES of room to spare. */
FS_NOINLINE void rescale(float *to, const char *from, ptrdiff_t count, int type, const terms *t,
                         ptrdiff_t first, fetcher *later) {
    const int bytes = type == FS_UINT8;
    if (count < LANES) {
        float in[LANES] = {0}, out[LANES];
        memcpy(in, from, (size_t)count * (bytes ? 1 : sizeof(float)));
        rescale(out, (const char *)in, LANES, type, t, first, later);
        memcpy(to, out, (size_t)count * sizeof(float));
        return;
    }
#define CASE(n) \
    case n: rescale_run(to, from, count, t, first, later, n >> 2, n >> 1 & 1, n & 1); break;
    switch (bytes << 2 | t->stretched << 1 | t->each) {
        CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7)
    }
#undef CASE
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

/* The mean of some bytes or of their squares. The sum is exact. */
FS_INLINE double mean_of_bytes(const uint8_t *values, ptrdiff_t count, int squared) {
    uint64_t total = 0;
    for (ptrdiff_t start = 0; start < count; start += SUM_BLOCK) {
        uint32_t sum = 0;
        for (ptrdiff_t i = start; i < FS_MIN(count, start + SUM_BLOCK); i++)
            sum += (uint32_t)(squared ? values[i] * values[i] : values[i]);
        total += sum;
    }
    return (double)total / (double)count;
}

/* The mean and deviation of some doubles, in sums that no backend reorders. */
static void measure_doubles(const double *values, ptrdiff_t count, double *mean,
                            double *deviation) {
    double sum = 0, squares = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        const double gap = values[i] - values[0];
        sum += gap, squares += gap * gap;
    }
    sum /= (double)count, *mean = values[0] + sum;
    *deviation = sqrt(FS_MAX(squares / (double)count - sum * sum, 0));
}

/* Whether float32 would lose the differences between values, or overflow on their squares. */
FS_INLINE int needs_doubles(double mean, double deviation) {
    return FS_ABS(mean) > 256 * deviation || deviation > 1e15 || deviation < 1e-15;
}

FS_NOINLINE double deviation_of(const float *values, ptrdiff_t count, float mean) {
    return sqrt(mean_about(values, count, mean, 1));
}
