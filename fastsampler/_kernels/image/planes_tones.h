/* Changes of colour, a pixel at a time. See planes.h. Three planes are red, green and blue. */

/* (x - pivot) * factor + base, clipped to 0..top. */
static void NAMED(scale_about)(char *out, const char *in, ptrdiff_t count, double pivot,
                               double factor, double base, double top) {
    const PIXEL *from = (const PIXEL *)in;
    const VECTOR shift = ALL(pivot), scale = ALL(factor), offset = ALL(base);
    FOR_VECTORS(count,
                STORE((PIXEL *)out + at, CLIP((LOAD(from + at) - shift) * scale + offset, top)))
}

FS_INLINE VECTOR NAMED(grey_of)(VECTOR red, VECTOR green, VECTOR blue) {
    return red * (REAL)0.2989 + green * (REAL)0.587 + blue * (REAL)0.114;
}

static void NAMED(to_grey)(char *out, const char *in, ptrdiff_t count) {
    const PIXEL *red = (const PIXEL *)in, *green = red + count, *blue = green + count;
    FOR_VECTORS(count, STORE((PIXEL *)out + at,
                             NAMED(grey_of)(LOAD(red + at), LOAD(green + at), LOAD(blue + at))))
}

FS_INLINE void NAMED(saturate_at)(PIXEL *to, const PIXEL *from, ptrdiff_t count, REAL factor,
                                  REAL top) {
    const VECTOR colours[3] = {LOAD(from), LOAD(from + count), LOAD(from + 2 * count)};
    VECTOR grey = NAMED(grey_of)(colours[0], colours[1], colours[2]);
    if (IS_BYTES) grey = FROM_WHOLES(TO_WHOLES(grey));
    FS_UNROLL(3)
    for (int c = 0; c < 3; c++) STORE(to + c * count, CLIP((colours[c] - grey) * factor + grey, top));
}

static void NAMED(saturate)(char *out, const char *in, ptrdiff_t count, double factor, double top) {
    FOR_VECTORS(count, NAMED(saturate_at)((PIXEL *)out + at, (const PIXEL *)in + at, count,
                                          (REAL)factor, (REAL)top))
}

/* The hue is kept times the chroma, in sixths of a turn, which needs no division. A channel is the
 * largest within one sixth of its own hue, and falls to the least over the next sixth. */
FS_INLINE void NAMED(turn_hue_at)(PIXEL *to, const PIXEL *from, ptrdiff_t count, REAL sixths) {
    const VECTOR red = LOAD(from), green = LOAD(from + count), blue = LOAD(from + 2 * count);
    const VECTOR most = GREATER(GREATER(red, green), blue);
    const VECTOR chroma = most - LESSER(LESSER(red, green), blue), twice = chroma + chroma;
    VECTOR hue = WHERE_AT_LEAST(green, most, twice + (blue - red), twice + twice + (red - green));
    hue = WHERE_AT_LEAST(red, most, green - blue, hue) + chroma * sixths;
    FS_UNROLL(3)
    for (int c = 0; c < 3; c++, hue -= twice) {
        const VECTOR ahead = GREATER(hue, -hue), behind = ahead - twice * 3;
        const VECTOR distance = LESSER(ahead, GREATER(behind, -behind));
        const VECTOR value = most - LESSER(GREATER(distance - chroma, ALL(0)), chroma);
        STORE(to + c * count, value * (REAL)(IS_BYTES ? 255.999 / 255 : 1));
    }
}

static void NAMED(turn_hue)(char *out, const char *in, ptrdiff_t count, double turns) {
    FOR_VECTORS(count, NAMED(turn_hue_at)((PIXEL *)out + at, (const PIXEL *)in + at, count,
                                          (REAL)(6 * turns)))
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
        ((PIXEL *)out)[i] = IS_BYTES ? (PIXEL)((uint8_t)from[i] & (uint8_t)(0xFF00 >> bits))
                                     : (PIXEL)((REAL)FS_MIN((int)(from[i] * up), levels - 1) * down);
}

static void NAMED(find_range)(const char *in, ptrdiff_t count, double *least, double *most) {
    const PIXEL *from = (const PIXEL *)in;
    PIXEL low = from[0], high = from[0];
    for (ptrdiff_t i = 0; i < count; i++) low = FS_MIN(low, from[i]), high = FS_MAX(high, from[i]);
    *least = low, *most = high;
}
