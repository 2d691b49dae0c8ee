/* Counter-based random bits. Every released order rests on these: they must not change. */
#pragma once

#include "base/compiler.h"

#define FS_GOLDEN 0x9E3779B97F4A7C15ULL

/* SplitMix64's step from a state to its output, for a word or a vector of them. */
#define FS_SCRAMBLE(z)                              \
    (z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL,   \
     z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL, z ^= z >> 31)

/* Output `counter` of the SplitMix64 generator whose state is `key`. */
FS_INLINE uint64_t fs_bits(uint64_t key, uint64_t counter) {
    uint64_t z = key + (counter + 1) * FS_GOLDEN;
    FS_SCRAMBLE(z);
    return z;
}

/* A key for `value` under `key`, unrelated to the bits that `key` itself gives. */
FS_INLINE uint64_t fs_fold(uint64_t key, uint64_t value) {
    return fs_bits(fs_bits(~key, 0), value);
}

/* Exactly uniform in 0..bound-1: Lemire's multiplication, redrawn in its biased zone. */
FS_INLINE uint64_t fs_below(uint64_t key, uint64_t counter, uint64_t bound) {
    for (uint64_t low;; key = fs_fold(key, counter)) {
        const uint64_t high = fs_multiply(fs_bits(key, counter), bound, &low);
        if (low >= bound || low >= (0 - bound) % bound) return high;
    }
}

/* Uniform in [0, 1). */
FS_INLINE double fs_uniform(uint64_t key, uint64_t counter) {
    return (double)(int64_t)(fs_bits(key, counter) >> 11) * (1.0 / 9007199254740992.0);
}
