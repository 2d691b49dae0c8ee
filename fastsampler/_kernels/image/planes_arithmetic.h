/* The arithmetic of colour changes and blurs for one type. See planes.h.
 *
 * Bytes are worked on in fixed point, with three bits below the level in a change of colour and six
 * in a blur. Floats are worked on as they are. */
#if IS_BYTES
#define TONE int16_t
#define TONES shorts
#define TONE_WIDTH SHORT_LANES
#define LEAST lesser_shorts
#define MOST greater_shorts
#define TONES_WHERE_AT_LEAST shorts_where_at_least

FS_INLINE TONES NAMED(load_tones)(const PIXEL *from) { return shorts_from_bytes(from) * 8; }

/* Cut down to a whole level, as torchvision does. */
FS_INLINE void NAMED(store_tones)(PIXEL *to, TONES values, TONES top) {
    store_shorts_as_bytes(to, values >> 3);
}

FS_INLINE TONES NAMED(level)(double level) { return all_shorts((int)fs_round(level * 8)); }
FS_INLINE TONES NAMED(factor)(double factor) { return all_shorts((int)fs_round(factor * 4096)); }
FS_INLINE TONES NAMED(times)(TONES values, TONES factor) {
    return high_product(values * 16, factor);
}

/* A whole level, too. */
FS_INLINE TONES NAMED(grey_of)(const TONES colours[3]) {
    const TONES sum = high_product(colours[0] * 16, all_shorts(9794)) +
                      high_product(colours[1] * 16, all_shorts(19235)) +
                      high_product(colours[2] * 16, all_shorts(3736));
    return (sum + 1) >> 3 & -8;
}

/* To the nearest level. */
FS_INLINE TONES NAMED(thirteenth)(TONES sum) {
    return (high_product(sum, all_shorts(5041)) + 4) & -8;
}

FS_INLINE TONES NAMED(load_pair)(const PIXEL *one, const PIXEL *other) {
    return (shorts_from_bytes(one) + shorts_from_bytes(other)) * 64;
}

/* For a weight of up to a half. */
FS_INLINE TONE NAMED(weight)(double weight) { return (int16_t)FS_MIN(weight * 65536 + 0.5, 32767); }
FS_INLINE TONES NAMED(weighed)(TONES pair, TONE w) { return high_product(pair, all_shorts(w)); }

/* Each product is rounded down, and so loses a half on average. */
FS_INLINE TONES NAMED(sum_start)(ptrdiff_t products) { return all_shorts((int)products / 2); }
FS_INLINE void NAMED(store_sum)(PIXEL *to, TONES sum) {
    store_shorts_as_bytes(to, (sum + 32) >> 6);
}
#else
#define TONE REAL
#define TONES VECTOR
#define TONE_WIDTH WIDTH
#define LEAST LESSER
#define MOST GREATER
#define TONES_WHERE_AT_LEAST WHERE_AT_LEAST

FS_INLINE TONES NAMED(load_tones)(const PIXEL *from) { return LOAD(from); }

FS_INLINE void NAMED(store_tones)(PIXEL *to, TONES values, TONES top) {
    STORE(to, LESSER(GREATER(values, ALL(0)), top));
}

FS_INLINE TONES NAMED(level)(double level) { return ALL(level); }
FS_INLINE TONES NAMED(factor)(double factor) { return ALL(factor); }
FS_INLINE TONES NAMED(times)(TONES values, TONES factor) { return values * factor; }

FS_INLINE TONES NAMED(grey_of)(const TONES colours[3]) {
    return colours[0] * (REAL)0.2989 + colours[1] * (REAL)0.587 + colours[2] * (REAL)0.114;
}

FS_INLINE TONES NAMED(thirteenth)(TONES sum) { return sum * (REAL)(1.0 / 13); }

FS_INLINE TONES NAMED(load_pair)(const PIXEL *one, const PIXEL *other) {
    return LOAD(one) + LOAD(other);
}

FS_INLINE TONE NAMED(weight)(double weight) { return (REAL)weight; }
FS_INLINE TONES NAMED(weighed)(TONES pair, TONE w) { return pair * w; }
FS_INLINE TONES NAMED(sum_start)(ptrdiff_t products) { return ALL(0); }
FS_INLINE void NAMED(store_sum)(PIXEL *to, TONES sum) { STORE(to, sum); }
#endif
