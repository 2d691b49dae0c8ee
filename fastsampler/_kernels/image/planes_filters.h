/* Kernels that make each pixel of several. See planes.h. */

FS_INLINE void NAMED(store_rounded)(PIXEL *to, VECTOR values) {
    if (IS_BYTES) values += (REAL)0.5;
    STORE(to, values);
}

FS_INLINE TONES NAMED(sharpened)(const PIXEL *centre, ptrdiff_t width, TONES softening) {
    const TONES own = NAMED(load_tones)(centre);
    TONES sum = own * 5 + (NAMED(load_tones)(centre - 1) + NAMED(load_tones)(centre + 1));
    FS_UNROLL(3)
    for (int x = -1; x <= 1; x++)
        sum += NAMED(load_tones)(centre - width + x) + NAMED(load_tones)(centre + width + x);
    return own + NAMED(times)(NAMED(thirteenth)(sum) - own, softening);
}

/* A plane of at least 3 x 3 as if it were one line, and then its rim is put back. */
static void NAMED(sharpen)(char *out, const char *in, ptrdiff_t height, ptrdiff_t width,
                           double factor, double top) {
    const PIXEL *from = (const PIXEL *)in;
    PIXEL *to = (PIXEL *)out;
    const ptrdiff_t last_row = (height - 1) * width;
    const TONES softening = NAMED(factor)(1 - factor), white = NAMED(level)(top);
    FOR_VECTORS(last_row - width - 2, TONE_WIDTH, {
        const TONES values = NAMED(sharpened)(from + width + 1 + at, width, softening);
        NAMED(store_tones)(to + width + 1 + at, values, white);
    })
    for (ptrdiff_t at = width; at <= last_row; at += width)
        to[at - 1] = from[at - 1], to[at] = from[at];
    memcpy(to, from, (size_t)width * sizeof *to);
    memcpy(to + last_row, from + last_row, (size_t)width * sizeof *to);
}

#define LOAD_REALS(from) (*(const VECTOR *)(from))
#define ADD_PAIR(one, other) (*(const TONES *)(one) + *(const TONES *)(other))

/* Four vectors of a filter whose `weights` run from its middle outward, `step` apart. */
#define SYMMETRIC_FILTER(sums, add_pair, middle, step, weights, radius)                          \
    TONES sums[4];                                                                               \
    FS_UNROLL(4)                                                                                 \
    for (int k = 0; k < 4; k++) sums[k] = NAMED(sum_start)(radius + 1);                          \
    for (ptrdiff_t t = 0; t <= radius; t++) {                                                    \
        FS_UNROLL(4)                                                                             \
        for (int k = 0; k < 4; k++)                                                              \
            sums[k] += NAMED(weighed)(add_pair(middle + k * TONE_WIDTH - t * step,               \
                                               middle + k * TONE_WIDTH + t * step), weights[t]); \
    }

/* A padded plane as if it were one line: down, and then across. The result has the plane's own
 * width, and starts at its first pixel. `weights` and `radii` are for x and then y. */
static void NAMED(blur)(char *out, const char *in, ptrdiff_t count, ptrdiff_t width,
                        const double *const weights[2], const ptrdiff_t radii[2], char *work) {
    const ptrdiff_t x_radius = radii[0], y_radius = radii[1];
    const PIXEL *from = (const PIXEL *)in + y_radius * width;
    TONE *line = (TONE *)work, own[2][MAX_BLUR_RADIUS + 1];
    for (int axis = 0; axis < 2; axis++) /* the middle is taken as a pair too */
        for (ptrdiff_t t = 0; t <= radii[axis]; t++)
            own[axis][t] = NAMED(weight)(weights[axis][t] / (t ? 1 : 2));
    for (ptrdiff_t start = 0; start < count; start += BLURRED_AT_ONCE) {
        const ptrdiff_t length = FS_MIN(count - start, BLURRED_AT_ONCE);
        for (ptrdiff_t at = 0; at < length + 2 * x_radius; at += 4 * TONE_WIDTH) {
            SYMMETRIC_FILTER(sums, NAMED(load_pair), from + start + at, width, own[1], y_radius)
            FS_UNROLL(4)
            for (int k = 0; k < 4; k++) *(TONES *)(line + at + k * TONE_WIDTH) = sums[k];
        }
        for (ptrdiff_t at = 0; at < length; at += 4 * TONE_WIDTH) {
            SYMMETRIC_FILTER(sums, ADD_PAIR, line + x_radius + at, 1, own[0], x_radius)
            FS_UNROLL(4)
            for (int k = 0; k < 4; k++)
                NAMED(store_sum)((PIXEL *)out + start + at + k * TONE_WIDTH, sums[k]);
        }
    }
}

/* One row. Neighbouring pixels of a vector come from so many `vectors` of the line: floats_near. */
FS_INLINE void NAMED(resize_line)(PIXEL *to, const REAL *line, const resampling *across,
                                  const REAL *weights, int vectors) {
    for (ptrdiff_t at = 0; at < across->size; at += WIDTH) {
        const WHOLES first = *(const WHOLES *)(across->first + at);
        VECTOR sum = ALL(0);
        for (ptrdiff_t t = 0; t < across->taps; t++) {
            const VECTOR weight = LOAD_REALS(weights + t * across->step + at);
            sum += VALUES_AT(line + t, first, vectors) * weight;
        }
        if (IS_BYTES) sum = CLIP(sum, 255);
        NAMED(store_rounded)(to + at, sum);
    }
}

/* Down and then across, at any scale. `work` has room for a source row and all weights. */
static void NAMED(resize)(char *out, const char *in, ptrdiff_t width, ptrdiff_t row_stride,
                          const resampling *xs, const resampling *ys, char *work, fetcher *later) {
    const resampling across = *xs, down = *ys;
    REAL *line = (REAL *)work, *y_weights = line + width + 4 * WIDTH;
    REAL *x_weights = y_weights + down.taps;
    for (ptrdiff_t i = 0; i < across.taps * across.step; i++)
        x_weights[i] = (REAL)across.weights[i];
    PIXEL *to = (PIXEL *)out;
    for (ptrdiff_t y = 0; y < down.size; y++, to += across.size) {
        fetch_some(later);
        const char *top = in + down.first[y] * row_stride;
        for (ptrdiff_t t = 0; t < down.taps; t++)
            y_weights[t] = (REAL)down.weights[t * down.step + y];
        for (ptrdiff_t at = 0; at < width; at += 4 * WIDTH) {
            VECTOR sums[4] = {0};
            for (ptrdiff_t t = 0; t < down.taps; t++) {
                const PIXEL *row = (const PIXEL *)(top + t * row_stride) + at;
                FS_UNROLL(4)
                for (int k = 0; k < 4; k++) sums[k] += LOAD(row + k * WIDTH) * y_weights[t];
            }
            FS_UNROLL(4)
            for (int k = 0; k < 4; k++) *(VECTOR *)(line + at + k * WIDTH) = sums[k];
        }
        if (width <= across.size) NAMED(resize_line)(to, line, &across, x_weights, 1);
        else if (width <= 2 * across.size) NAMED(resize_line)(to, line, &across, x_weights, 2);
        else if (width <= 4 * across.size) NAMED(resize_line)(to, line, &across, x_weights, 4);
        else NAMED(resize_line)(to, line, &across, x_weights, 0);
    }
}

/* The cell in which each pixel lies, and how far across and down it. Outside, the nearest one. */
static void NAMED(locate)(int32_t *cells, char *across, char *down, ptrdiff_t count,
                          const source_line *line) {
    static const REAL counting[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const REAL x = (REAL)line->x, y = (REAL)line->y;
    const REAL x_step = (REAL)line->x_step, y_step = (REAL)line->y_step;
    const VECTOR last_x = ALL(line->last_x), last_y = ALL(line->last_y);
    const int32_t row_stride = (int32_t)line->row_stride, stride = (int32_t)line->pixel_stride;
    VECTOR steps = LOAD_REALS(counting);
    for (ptrdiff_t at = 0; at < count; at += WIDTH, steps += WIDTH) {
        const VECTOR xs = LESSER(GREATER(steps * x_step + x, ALL(0)), last_x);
        const VECTOR ys = LESSER(GREATER(steps * y_step + y, ALL(0)), last_y);
        const WHOLES columns = TO_WHOLES(xs), rows = TO_WHOLES(ys);
        *(WHOLES *)(cells + at) = rows * row_stride + columns * stride;
        if (!across) continue;
        *(VECTOR *)((REAL *)across + at) = xs - FROM_WHOLES(columns);
        *(VECTOR *)((REAL *)down + at) = ys - FROM_WHOLES(rows);
    }
}

/* Bilinear, at what `locate` found in a plane of this width. */
static void NAMED(interpolate)(char *restrict out, const char *restrict in, ptrdiff_t width,
                               const int32_t *cells, const char *across, const char *down,
                               ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const PIXEL *above = (const PIXEL *)in + cells[i], *below = above + width;
        const REAL x = ((const REAL *)across)[i], y = ((const REAL *)down)[i];
        const REAL upper = above[0] + (above[1] - above[0]) * x;
        const REAL lower = below[0] + (below[1] - below[0]) * x;
        ((PIXEL *)out)[i] = (PIXEL)(upper + (lower - upper) * y + (REAL)(IS_BYTES ? 0.5 : 0));
    }
}

#undef SYMMETRIC_FILTER
#undef ADD_PAIR
#undef LOAD_REALS
