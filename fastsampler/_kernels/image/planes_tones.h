/* Changes of colour, a pixel at a time. See planes.h. Three planes are red, green and blue. */

/* (x - pivot) * factor + base, clipped to 0..top. */
static void NAMED(scale_about)(char *out, const char *in, ptrdiff_t count, double pivot,
                               double factor, double base, double top) {
    const TONES shift = NAMED(level)(pivot), scale = NAMED(factor)(factor);
    const TONES offset = NAMED(level)(base), white = NAMED(level)(top);
    FOR_VECTORS(count, TONE_WIDTH, {
        const TONES values = NAMED(load_tones)((const PIXEL *)in + at) - shift;
        NAMED(store_tones)((PIXEL *)out + at, NAMED(times)(values, scale) + offset, white);
    })
}

FS_INLINE void NAMED(load_colours)(TONES colours[3], const char *in, ptrdiff_t at,
                                   ptrdiff_t count) {
    FS_UNROLL(3)
    for (int c = 0; c < 3; c++) colours[c] = NAMED(load_tones)((const PIXEL *)in + c * count + at);
}

static void NAMED(to_grey)(char *out, const char *in, ptrdiff_t count, double top) {
    const TONES white = NAMED(level)(top);
    TONES colours[3];
    FOR_VECTORS(count, TONE_WIDTH, {
        NAMED(load_colours)(colours, in, at, count);
        NAMED(store_tones)((PIXEL *)out + at, NAMED(grey_of)(colours), white);
    })
}

FS_INLINE void NAMED(saturate_at)(PIXEL *to, const TONES colours[3], ptrdiff_t count, TONES factor,
                                  TONES white) {
    const TONES grey = NAMED(grey_of)(colours);
    FS_UNROLL(3)
    for (int c = 0; c < 3; c++)
        NAMED(store_tones)(to + c * count, NAMED(times)(colours[c] - grey, factor) + grey, white);
}

static void NAMED(saturate)(char *out, const char *in, ptrdiff_t count, double factor, double top) {
    const TONES scale = NAMED(factor)(factor), white = NAMED(level)(top);
    TONES colours[3];
    FOR_VECTORS(count, TONE_WIDTH, {
        NAMED(load_colours)(colours, in, at, count);
        NAMED(saturate_at)((PIXEL *)out + at, colours, count, scale, white);
    })
}

/* The hue is kept times the chroma, in sixths of a turn, which needs no division. A channel is the
 * largest within one sixth of its own hue, and falls to the least over the next sixth. */
FS_INLINE void NAMED(turn_hue_at)(PIXEL *to, const TONES colours[3], ptrdiff_t count, TONES sixths,
                                  TONES white) {
    const TONES red = colours[0], green = colours[1], blue = colours[2];
    const TONES most = MOST(MOST(red, green), blue), least = LEAST(LEAST(red, green), blue);
    const TONES chroma = most - least, twice = chroma + chroma, turn = twice * 3;
    TONES hue = TONES_WHERE_AT_LEAST(green, most, twice + (blue - red), twice * 2 + (red - green));
    hue = TONES_WHERE_AT_LEAST(red, most, green - blue, hue) + NAMED(times)(chroma, sixths);
    FS_UNROLL(3)
    for (int c = 0; c < 3; c++, hue -= twice) {
        const TONES ahead = MOST(hue, -hue), behind = ahead - turn;
        const TONES distance = LEAST(ahead, MOST(behind, -behind));
        TONES value = MOST(LEAST(most + chroma - distance, most), least);
#if IS_BYTES
        value += value >> 8; /* torchvision makes bytes of floats by a factor of almost 256 */
#endif
        NAMED(store_tones)(to + c * count, value, white);
    }
}

static void NAMED(turn_hue)(char *out, const char *in, ptrdiff_t count, double turns, double top) {
    const TONES sixths = NAMED(factor)(6 * turns), white = NAMED(level)(top);
    TONES colours[3];
    FOR_VECTORS(count, TONE_WIDTH, {
        NAMED(load_colours)(colours, in, at, count);
        NAMED(turn_hue_at)((PIXEL *)out + at, colours, count, sixths, white);
    })
}

/* These are simple enough for the compiler, which then does bytes as bytes. */
static void NAMED(solarize)(char *restrict out, const char *restrict in, ptrdiff_t count,
                            double threshold, double top) {
    const PIXEL *from = (const PIXEL *)in, white = (PIXEL)top;
    const PIXEL least = (PIXEL)(IS_BYTES ? ceil(threshold) : threshold);
    for (ptrdiff_t i = 0; i < count; i++)
        ((PIXEL *)out)[i] = from[i] >= least ? (PIXEL)(white - from[i]) : from[i];
}

static void NAMED(posterize)(char *restrict out, const char *restrict in, ptrdiff_t count, int bits,
                             double top) {
    const PIXEL *from = (const PIXEL *)in;
    const int levels = 1 << bits;
    const REAL up = (REAL)(levels / top), down = (REAL)(top / levels);
    for (ptrdiff_t i = 0; i < count; i++)
        ((PIXEL *)out)[i] = IS_BYTES
                                ? (PIXEL)((uint8_t)from[i] & (uint8_t)(0xFF00 >> bits))
                                : (PIXEL)((REAL)FS_MIN((int)(from[i] * up), levels - 1) * down);
}

static void NAMED(find_range)(const char *in, ptrdiff_t count, double *least, double *most) {
    const PIXEL *from = (const PIXEL *)in;
    PIXEL low = from[0], high = from[0];
    for (ptrdiff_t i = 0; i < count; i++) low = FS_MIN(low, from[i]), high = FS_MAX(high, from[i]);
    *least = low, *most = high;
}
