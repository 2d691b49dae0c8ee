/* Byte shuffles for three-byte pixels, the commonest kind, which compilers do badly for x86. */
#pragma once

#include "base/vectors.h"

#ifdef __AVX2__
#define SHUFFLES_RGB 1

#define FOUR(f, i, a) f(i, a), f(i + 1, a), f(i + 2, a), f(i + 3, a)
#define SIXTEEN(f, a) _mm_setr_epi8(FOUR(f, 0, a), FOUR(f, 4, a), FOUR(f, 8, a), FOUR(f, 12, a))
#define REVERSED(i, lead) ((13 - (lead) - ((i) - (lead)) / 3 * 3 + ((i) - (lead)) % 3) & 15)
#define EVERY_THIRD(i, first) ((i) % 3 == (first) % 3 ? -1 : 0)
#define OF_CHANNEL(i, channel) ((3 * (i) + (channel)) % 16)
#define BOTH_HALVES(f, a) _mm256_broadcastsi128_si256(SIXTEEN(f, a))

/* Rows of at least 6 pixels, read backward from the pixel at `from`, five pixels a step. */
FS_INLINE void reverse_rgb_rows(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                                ptrdiff_t rows, ptrdiff_t bytes) {
    for (; rows > 0; rows--, to += to_step, from += from_step) {
        for (ptrdiff_t at = 0; at < bytes - 15; at += 15) {
            const __m128i five = _mm_loadu_si128((const void *)(from - at - 13));
            _mm_storeu_si128((void *)(to + at), _mm_shuffle_epi8(five, SIXTEEN(REVERSED, 0)));
        }
        /* The last five end with the row, and the sixteenth byte before them is put back. */
        const __m128i five = _mm_loadu_si128((const void *)(from + 3 - bytes));
        _mm_storeu_si128((void *)(to + bytes - 16), _mm_shuffle_epi8(five, SIXTEEN(REVERSED, 1)));
        to[bytes - 16] = from[3 - bytes + 17];
    }
}

/* Splits 32 pixels into planes. Each of three loads holds a channel at different places. */
FS_INLINE void split_rgb(char *planes, ptrdiff_t stride, const char *mixed) {
    const __m128i *parts = (const void *)mixed;
    const __m256i a = _mm256_loadu2_m128i(parts + 3, parts);
    const __m256i b = _mm256_loadu2_m128i(parts + 4, parts + 1);
    const __m256i c = _mm256_loadu2_m128i(parts + 5, parts + 2);
    FS_UNROLL(3)
    for (int channel = 0; channel < 3; channel++) {
        __m256i values = _mm256_blendv_epi8(a, b, BOTH_HALVES(EVERY_THIRD, channel + 2));
        values = _mm256_blendv_epi8(values, c, BOTH_HALVES(EVERY_THIRD, channel + 1));
        values = _mm256_shuffle_epi8(values, BOTH_HALVES(OF_CHANNEL, channel));
        _mm256_storeu_si256((void *)(planes + channel * stride), values);
    }
}
#else
#define SHUFFLES_RGB 0
#endif
