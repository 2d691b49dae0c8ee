/* A Feistel network on (high, low) digits. Included once for each lane width, with LANE_BITS,
 * LANE (a digit), PAIR (twice as wide), two odd MULTIPLIERs and NAMED defined. */

FS_INLINE LANE NAMED(round)(LANE digit, LANE other, const uint32_t key[2], LANE radix) {
    LANE hash = (LANE)((LANE)(other ^ (LANE)key[0]) * MULTIPLIER_A);
    hash ^= (LANE)(hash >> (LANE_BITS / 2));
    hash = (LANE)((LANE)(hash + (LANE)key[1]) * MULTIPLIER_B);
    /* The radix leaves the lane's top bit free, so the wrapped difference is the larger one. */
    LANE sum = (LANE)(digit + (LANE)(((PAIR)hash * radix) >> LANE_BITS));
    LANE reduced = (LANE)(sum - radix);
    return FS_MIN(sum, reduced);
}

FS_INLINE void NAMED(mix)(LANE *restrict high, LANE *restrict low, ptrdiff_t count,
                          const fs_cipher *restrict cipher, LANE high_radix, LANE low_radix) {
    for (int r = 0; r < cipher->rounds; r += 2)
        for (ptrdiff_t i = 0; i < count; i++) {
            high[i] = NAMED(round)(high[i], low[i], cipher->keys[r], high_radix);
            low[i] = NAMED(round)(low[i], high[i], cipher->keys[r + 1], low_radix);
        }
}

/* The radices arrive as lanes, out of line, so that the compiler keeps the products narrow. */
FS_NOINLINE void NAMED(encipher)(int64_t *restrict out, ptrdiff_t count,
                                 const fs_cipher *restrict cipher, int64_t place,
                                 LANE high_radix, LANE low_radix) {
    const int bits = cipher->low_bits;
    LANE high[BLOCK], low[BLOCK];
    for (; count > 0; count -= BLOCK, out += BLOCK, place += BLOCK) {
        const ptrdiff_t wanted = FS_MIN(count, BLOCK), lanes = (wanted + 31) & ~(ptrdiff_t)31;
        PAIR value = (PAIR)place, largest = 0;
        for (ptrdiff_t i = 0; i < lanes; i++, value++) {
            high[i] = (LANE)(value >> bits);
            low[i] = (LANE)(value & (low_radix - 1u));
        }
        NAMED(mix)(high, low, lanes, cipher, high_radix, low_radix);
        for (ptrdiff_t i = 0; i < wanted; i++) {
            value = (PAIR)high[i] << bits | low[i];
            largest = FS_MAX(largest, value);
            out[i] = (int64_t)value;
        }
        /* The domain is a little larger than the length: walk the cycle back into range. */
        if ((int64_t)largest >= cipher->length)
            for (ptrdiff_t i = 0; i < wanted; i++)
                while (out[i] >= cipher->length) {
                    NAMED(mix)(high + i, low + i, 1, cipher, high_radix, low_radix);
                    out[i] = (int64_t)high[i] << bits | low[i];
                }
    }
}

#undef LANE_BITS
#undef LANE
#undef PAIR
#undef MULTIPLIER_A
#undef MULTIPLIER_B
#undef NAMED
