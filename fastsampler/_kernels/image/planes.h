/* The kernels that work on dense planes, made once for each type that an image may have meanwhile:
 * bytes, float32 and float64. They may read and write up to SLACK bytes past their planes. */
#pragma once

#include "base/maths.h"
#include "image/colour.h"
#include "image/shorts.h"

/* Which source pixels make each pixel along one axis of a resize. */
typedef struct {
    ptrdiff_t whole, start, size; /* of the `whole` axis, it makes `size` pixels from `start` on */
    ptrdiff_t taps, step;
    int32_t *first;  /* of the `taps` neighbours that make each pixel */
    double *weights; /* for each tap, `step` of them: one for each pixel */
} resampling;

/* Where in a source some pixels of one row lie: the first at (x, y), and each next a step on. */
typedef struct {
    double x, y, x_step, y_step;
    ptrdiff_t last_x, last_y, row_stride, pixel_stride;
} source_line;

typedef struct {
    void (*scale_about)(char *, const char *, ptrdiff_t, double, double, double, double);
    void (*to_grey)(char *, const char *, ptrdiff_t, double);
    void (*saturate)(char *, const char *, ptrdiff_t, double, double);
    void (*turn_hue)(char *, const char *, ptrdiff_t, double, double);
    void (*solarize)(char *, const char *, ptrdiff_t, double, double);
    void (*posterize)(char *, const char *, ptrdiff_t, int, double);
    void (*find_range)(const char *, ptrdiff_t, double *, double *);
    void (*sharpen)(char *, const char *, ptrdiff_t, ptrdiff_t, double, double);
    void (*blur)(char *, const char *, ptrdiff_t, ptrdiff_t, const double *const[2],
                 const ptrdiff_t[2], char *);
    void (*resize)(char *, const char *, ptrdiff_t, ptrdiff_t, const resampling *,
                   const resampling *, char *, fetcher *);
    void (*locate)(int32_t *, char *, char *, ptrdiff_t, const source_line *);
    void (*interpolate)(char *, const char *, ptrdiff_t, const int32_t *, const char *,
                        const char *, ptrdiff_t);
} plane_kernels;

/* Runs `step` at each vector's `at`. The last overlaps the one before, if there is one. */
#define FOR_VECTORS(count, width, step)                                                        \
    for (ptrdiff_t next = 0, last = FS_MAX((count) - (width), 0); next < (count); next += width) { \
        const ptrdiff_t at = FS_MIN(next, last);                                               \
        step;                                                                                  \
    }
#define ALL(value) ((VECTOR){0} + (REAL)(value))
#define CLIP(x, top) LESSER(GREATER(x, ALL(0)), ALL(top))
#define BLURRED_AT_ONCE 4096
#define MAX_BLUR_RADIUS 511
/* Past these, the fixed point of bytes would overflow, or its rounding would show. */
#define MAX_BYTE_FACTOR 7.99
#define MAX_BYTE_RADIUS 24

/* PIXEL is what a plane holds. Arithmetic is in REAL, a VECTOR of WIDTH at a time. */
#define REAL float
#define VECTOR floats
#define WHOLES ints
#define WIDTH LANES
#define LESSER lesser
#define GREATER greater
#define WHERE_AT_LEAST where_at_least
#define TO_WHOLES ints_from_floats
#define FROM_WHOLES floats_from_ints
#define VALUES_AT floats_near

#define PIXEL uint8_t
#define IS_BYTES 1
#define LOAD(from) floats_from_bytes(from)
#define STORE(to, values) store_bytes(to, ints_from_floats(values))
#define NAMED(name) name##_bytes
#include "image/planes_typed.h"

#define PIXEL float
#define IS_BYTES 0
#define LOAD(from) (*(const floats *)(from))
#define STORE(to, values) (*(floats *)(to) = (values))
#define NAMED(name) name##_floats
#include "image/planes_typed.h"

#undef REAL
#undef VECTOR
#undef WHOLES
#undef WIDTH
#undef LESSER
#undef GREATER
#undef WHERE_AT_LEAST
#undef TO_WHOLES
#undef FROM_WHOLES
#undef VALUES_AT

FS_INLINE double lesser_double(double a, double b) { return a < b ? a : b; }
FS_INLINE double greater_double(double a, double b) { return a > b ? a : b; }

#define REAL double
#define VECTOR double
#define WHOLES int32_t
#define WIDTH 1
#define LESSER lesser_double
#define GREATER greater_double
#define WHERE_AT_LEAST(a, b, yes, no) ((a) >= (b) ? (yes) : (no))
#define TO_WHOLES (int32_t)
#define FROM_WHOLES (double)
#define VALUES_AT(values, places, vectors) (values)[places]

#define PIXEL double
#define IS_BYTES 0
#define LOAD(from) (*(from))
#define STORE(to, values) (*(to) = (values))
#define NAMED(name) name##_doubles
#include "image/planes_typed.h"

FS_INLINE const plane_kernels *kernels_for(const picture *p) {
    return p->type == FS_UINT8 ? &kernels_bytes : p->type == FS_FLOAT32 ? &kernels_floats
                                                                        : &kernels_doubles;
}

FS_INLINE ptrdiff_t pixel_count(const picture *p) { return p->at.height * p->at.width; }

/* The stored number that means 1. */
FS_INLINE double top_of(const picture *p) { return p->type == FS_UINT8 ? 255 : p->unit; }

/* Gives the image a type that has kernels, and does any arithmetic that is left. */
FS_INLINE void make_workable(picture *p) {
    if (has_arithmetic_left(p) || p->type == FS_UINT16 || p->type == FS_FLOAT16) make_floats(p, 1);
}

/* Workable, in dense planes. In the user's own memory, only if no kernel will read past them. */
static const plane_kernels *make_planes(picture *p) {
    make_workable(p);
    if (!is_dense(p, 1) || (!p->owned && pixel_count(p) < 128)) write_dense(p, NULL, 1);
    return kernels_for(p);
}

/* As is_in_range, but float64 stays what it is. */
static int lies_in_range(picture *p) {
    if (p->checked || !is_plain_doubles(p)) return is_in_range(p);
    make_dense(p, 1);
    const double *values = (const double *)p->at.data;
    int outside = 0;
    for (ptrdiff_t i = 0; i < value_count(p); i++) outside |= !(values[i] >= 0) | !(values[i] <= 1);
    return p->checked = !outside;
}

/* After a filter, whose rounding or overshoot may have left the range that the image was in. */
static void keep_in_range(picture *p) {
    if (!p->checked || p->type == FS_UINT8) return;
    const plane_kernels *kernels = make_planes(p);
    char *values = (char *)p->at.data;
    kernels->scale_about(values, values, value_count(p), 0, 1, 0, p->unit);
}
