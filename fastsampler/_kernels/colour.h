/* The ops that change values. Normalisation is only noted, and applied by the next write. */
#ifndef FS_COLOUR_H
#define FS_COLOUR_H

#include "forms.h"
#include "numbers.h"

#define PATTERN_PIXELS 64
#define STRIP 1024

FS_INLINE ptrdiff_t value_count(const picture *p) {
    return p->channels * p->at.height * p->at.width;
}

FS_INLINE void begin_normalising(picture *p) {
    if (!p->normalised)
        for (ptrdiff_t c = 0; c < p->channels; c++) p->shift[c] = 0, p->scale[c] = 1 / p->unit;
}

/* Shifts, then scales, repeated for PATTERN_PIXELS interleaved pixels; kept between images. */
static const float *interleaved_patterns(picture *p) {
    const size_t bytes = (size_t)p->channels * sizeof(float);
    for (int half = 0; half < 2; half++) {
        float *pattern = p->patterns + half * PATTERN_PIXELS * p->channels;
        const float *values = half ? p->scale : p->shift;
        if (memcmp(pattern, values, bytes))
            copy_cells((char *)pattern, (ptrdiff_t)bytes, (const char *)values, 0, PATTERN_PIXELS,
                       (ptrdiff_t)bytes);
    }
    return p->patterns;
}

FS_INLINE void now_floats(picture *p, const char *data, int planar) {
    p->type = FS_FLOAT32, p->item = sizeof(float);
    p->at = dense_view(p, data, p->at.height, p->at.width, planar);
}

/* Makes the image dense, and bytes or float32: the two types that arithmetic reads. */
static void make_readable(picture *p, int planar) {
    make_dense(p, planar);
    if (p->type == FS_UINT8 || p->type == FS_FLOAT32) return;
    char *floats = take_scratch(p);
    widen_floats((float *)floats, p->at.data, value_count(p), p->type);
    now_floats(p, floats, planar);
}

/* Writes a readable image as `type`, through its shifts and scales. */
static void write_rescaled(picture *p, char *out, int type, int planar, int streaming) {
    static const ptrdiff_t sizes[] = {1, 2, 4, 8};
    int alike = 1;
    for (ptrdiff_t c = 1; c < p->channels; c++)
        alike &= p->shift[c] == p->shift[0] && p->scale[c] == p->scale[0];
    const int each = !planar && !alike;
    const ptrdiff_t count = value_count(p);
    const ptrdiff_t pixels = p->at.height * p->at.width;
    const ptrdiff_t period = alike ? count : each ? PATTERN_PIXELS * p->channels : pixels;
    const float *shift = each ? interleaved_patterns(p) : p->shift;
    const float *scale = each ? shift + period : p->scale;
    float strip[STRIP];
    for (ptrdiff_t start = 0; start < count; start += period, shift += !each, scale += !each) {
        const ptrdiff_t length = FS_MIN(period, count - start);
        const char *from = p->at.data + start * p->item;
        if (type == FS_FLOAT32 && !streaming) {
            rescale((float *)out + start, from, length, p->type, shift, scale, each, p->later);
            continue;
        }
        for (ptrdiff_t at = 0, part; at < length; at += part) {
            char *to = out + (start + at) * sizes[type];
            /* Strips end on cache lines, since only whole lines can be streamed. */
            part = FS_MIN(STRIP - (ptrdiff_t)((uintptr_t)to % FS_CACHE_LINE) / 4, length - at);
            rescale(strip, from + at * p->item, part, p->type, shift + at * each,
                    scale + at * each, each, p->later);
            if (type == FS_FLOAT32) stream_bytes(to, (const char *)strip, part * 4);
            else narrow_floats(to, strip, part, type);
        }
    }
}

/* Makes the image dense, writable float32, with no normalisation left to apply. */
static float *make_floats(picture *p, int planar) {
    static const float zero = 0, one = 1;
    make_readable(p, planar);
    if (p->type == FS_FLOAT32 && p->owned && !p->normalised) return (float *)p->at.data;
    char *floats = take_scratch(p);
    if (p->normalised) {
        write_rescaled(p, floats, FS_FLOAT32, planar, 0);
        p->normalised = 0, p->unit = 1;
    } else {
        rescale((float *)floats, p->at.data, value_count(p), p->type, &zero, &one, 0, p->later);
    }
    now_floats(p, floats, planar);
    return (float *)floats;
}

/* As make_floats, for what clips to 0..1: NULL if the image was outside that to begin with. */
static float *make_unit_floats(picture *p, int planar) {
    float *values = make_floats(p, planar);
    p->checked = p->checked || all_within(values, value_count(p), p->unit);
    return p->checked ? values : NULL;
}

static int brighten(picture *p, float delta) {
    float *values = make_unit_floats(p, p->planar);
    if (!values) return FS_OUT_OF_RANGE;
    stretch(values, value_count(p), 1, delta * p->unit, p->unit);
    return FS_OK;
}

static int scale_contrast(picture *p, float factor) {
    const ptrdiff_t pixels = p->at.height * p->at.width;
    float *plane = make_unit_floats(p, 1);
    if (!plane) return FS_OUT_OF_RANGE;
    for (ptrdiff_t c = 0; c < p->channels; c++, plane += pixels)
        stretch(plane, pixels, factor, mean_of(plane, pixels) * (1 - factor), p->unit);
    return FS_OK;
}

FS_INLINE void normalise(picture *p, const double *means, const double *deviations) {
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        const double unit = p->normalised ? 1.0 / p->scale[c] : p->unit;
        p->shift[c] = (float)((p->normalised ? p->shift[c] : 0) + means[c] * unit);
        p->scale[c] = (float)(1 / (deviations[c] * unit));
    }
    p->normalised = 1;
}

static void standardise(picture *p) {
    const float *values = make_floats(p, 1);
    const ptrdiff_t count = value_count(p);
    const float mean = mean_of(values, count);
    const double least = (p->unit == BYTE_UNIT ? BYTE_FACTOR : 1) / sqrt((double)count);
    const double deviation = deviation_of(values, count, mean);
    for (ptrdiff_t c = 0; c < p->channels; c++)
        p->shift[c] = mean, p->scale[c] = (float)(1 / FS_MAX(deviation, least));
    p->normalised = 1;
}

#endif
