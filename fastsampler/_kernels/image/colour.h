/* The ops that change values. Their arithmetic is only noted, and done by the next write. */
#pragma once

#include "image/forms.h"
#include "image/numbers.h"

#define STRIP 1024
#define ALPHA 3 /* in an image of four channels */

FS_INLINE ptrdiff_t value_count(const picture *p) {
    return p->channels * p->at.height * p->at.width;
}

/* Whole vectors, and about 768 values. */
FS_INLINE ptrdiff_t pattern_pixels(ptrdiff_t channels) { return 16 * FS_MAX(48 / channels, 1); }

/* Patterns of the offsets, shifts and scales, then those themselves, then room to overrun. */
FS_INLINE ptrdiff_t table_floats(ptrdiff_t channels) {
    return 3 * (pattern_pixels(channels) + 1) * channels + LANES;
}

FS_INLINE void use_tables(picture *p, float *tables) {
    p->patterns = tables, p->pattern_pixels = pattern_pixels(p->channels);
    p->offset = tables + 3 * p->pattern_pixels * p->channels;
    p->shift = p->offset + p->channels, p->scale = p->shift + p->channels;
}

FS_INLINE int has_arithmetic_left(const picture *p) { return p->stretched || p->normalised; }

/* The offsets, shifts or scales repeated for interleaved pixels; kept from image to image. */
static const float *pattern_of(picture *p, const float *values) {
    const ptrdiff_t bytes = p->channels * (ptrdiff_t)sizeof(float);
    float *pattern = p->patterns + (values - p->offset) * p->pattern_pixels;
    if (memcmp(pattern, values, (size_t)bytes))
        copy_cells((char *)pattern, bytes, (const char *)values, 0, p->pattern_pixels, bytes);
    return pattern;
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

/* Writes a readable image as `type`, with its arithmetic done; times `scale` unless normalised. */
static void write_rescaled(picture *p, char *out, int type, int planar, float scale,
                           int streaming) {
    static const ptrdiff_t sizes[] = {
        [FS_UINT8] = 1, [FS_UINT16] = 2, [FS_FLOAT16] = 2, [FS_FLOAT32] = 4, [FS_FLOAT64] = 8};
    int alike = 1;
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        if (!p->normalised) p->shift[c] = 0, p->scale[c] = scale;
        alike &= p->shift[c] == *p->shift && p->scale[c] == *p->scale &&
                 (!p->stretched || p->offset[c] == *p->offset);
    }
    terms t = {p->offset, p->shift, p->scale, p->factor, p->unit, p->stretched, !planar && !alike,
               streaming && type == FS_FLOAT32};
    if (t.each) {
        t.offset = p->stretched ? pattern_of(p, p->offset) : p->patterns;
        t.shift = pattern_of(p, p->shift), t.scale = pattern_of(p, p->scale);
    }
    const ptrdiff_t count = value_count(p), pixels = p->at.height * p->at.width;
    const ptrdiff_t period = alike ? count : t.each ? p->pattern_pixels * p->channels : pixels;
    float strip[STRIP];
    for (ptrdiff_t start = 0, plane = 0; start < count; start += period, plane++) {
        const ptrdiff_t length = FS_MIN(period, count - start);
        const char *from = p->at.data + start * p->item;
        if (type == FS_FLOAT32) {
            rescale((float *)out + start, from, length, p->type, &t, t.each ? 0 : plane, p->later);
            continue;
        }
        for (ptrdiff_t at = 0, part; at < length; at += part) {
            char *to = out + (start + at) * sizes[type];
            part = FS_MIN(STRIP, length - at);
            rescale(strip, from + at * p->item, part, p->type, &t, t.each ? at : plane, p->later);
            narrow_floats(to, strip, part, type);
        }
    }
}

/* Makes the image dense float32, with no arithmetic left. */
static const float *make_floats(picture *p, int planar) {
    make_readable(p, planar);
    if (p->type != FS_FLOAT32 || has_arithmetic_left(p)) {
        char *floats = take_scratch(p);
        write_rescaled(p, floats, FS_FLOAT32, planar, 1, 0);
        now_floats(p, floats, planar);
        if (p->normalised) p->unit = 1, p->level = 1, p->checked = 0;
        p->stretched = p->normalised = 0;
    }
    return (const float *)p->at.data;
}

/* What clips to 0..1 must start there, or the image is in other units than its user thinks. */
static int is_in_range(picture *p) {
    if (!p->checked) p->checked = all_within(make_floats(p, p->planar), value_count(p), p->unit);
    return p->checked;
}

FS_INLINE int is_plain_bytes(const picture *p) {
    return p->type == FS_UINT8 && !has_arithmetic_left(p);
}

static int brighten(picture *p, float delta) {
    if (!is_in_range(p)) return FS_OUT_OF_RANGE;
    if (p->stretched) make_floats(p, p->planar);
    for (ptrdiff_t c = 0; c < p->channels; c++) p->offset[c] = delta * p->unit;
    if (p->channels == ALPHA + 1) p->offset[ALPHA] = 0;
    p->stretched = 1, p->factor = 1;
    return FS_OK;
}

static int scale_contrast(picture *p, float factor) {
    const ptrdiff_t pixels = p->at.height * p->at.width;
    if (!is_in_range(p)) return FS_OUT_OF_RANGE;
    if (is_plain_bytes(p)) make_dense(p, 1);
    else make_floats(p, 1);
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        const void *plane = p->at.data + c * pixels * p->item;
        const float mean = p->type == FS_UINT8
                               ? (float)(BYTE_FACTOR * mean_of_bytes(plane, pixels, 0))
                               : mean_of(plane, pixels);
        p->offset[c] = mean * (1 - factor);
    }
    p->stretched = 1, p->factor = factor;
    if (p->channels == ALPHA + 1) { /* the factor is one for all channels, so put alpha back */
        const char *alpha = p->at.data + ALPHA * pixels * p->item;
        const float zero = 0, one = 1;
        const terms unchanged = {&zero, &zero, &one, 1, p->unit, 0, 0};
        const int type = p->type;
        rescale((float *)make_floats(p, 1) + ALPHA * pixels, alpha, pixels, type, &unchanged, 0,
                p->later);
    }
    return FS_OK;
}

FS_INLINE int is_plain_doubles(const picture *p) {
    return p->type == FS_FLOAT64 && !has_arithmetic_left(p);
}

/* Normalises a float64 image at once, in doubles. `step` is 0 if one pair serves all channels. */
static void normalise_doubles(picture *p, const double *means, const double *deviations, int step) {
    const ptrdiff_t pixels = p->at.height * p->at.width;
    write_dense(p, NULL, 1);
    p->checked = 0;
    double *values = (double *)p->at.data;
    for (ptrdiff_t c = 0; c < p->channels; c++, values += pixels)
        for (ptrdiff_t i = 0; i < pixels; i++)
            values[i] = (values[i] - means[c * step]) / deviations[c * step];
}

FS_INLINE void normalise(picture *p, const double *means, const double *deviations) {
    if (is_plain_doubles(p))
        for (ptrdiff_t c = 0; c < p->channels; c++)
            if (needs_doubles(means[c], deviations[c])) {
                normalise_doubles(p, means, deviations, 1);
                return;
            }
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        const double unit = p->normalised ? 1.0 / p->scale[c] : p->unit;
        p->shift[c] = (float)((p->normalised ? p->shift[c] : 0) + means[c] * unit);
        p->scale[c] = (float)(1 / (deviations[c] * unit));
    }
    p->normalised = 1;
}

static void standardise(picture *p) {
    const ptrdiff_t count = value_count(p);
    float mean;
    double deviation;
    if (is_plain_doubles(p)) {
        double exact_mean;
        make_dense(p, 1);
        measure_doubles((const double *)p->at.data, count, &exact_mean, &deviation);
        if (needs_doubles(exact_mean, deviation)) {
            deviation = FS_MAX(deviation, 1 / sqrt((double)count));
            normalise_doubles(p, &exact_mean, &deviation, 0);
            return;
        }
    }
    if (is_plain_bytes(p)) {
        make_dense(p, p->planar);
        const uint8_t *bytes = (const uint8_t *)p->at.data;
        const double level = mean_of_bytes(bytes, count, 0);
        const double variance = mean_of_bytes(bytes, count, 1) - level * level;
        mean = (float)(BYTE_FACTOR * level), deviation = BYTE_FACTOR * sqrt(FS_MAX(variance, 0));
    } else {
        const float *values = make_floats(p, 1); /* planar, so that the sums have one order */
        mean = mean_of(values, count), deviation = deviation_of(values, count, mean);
    }
    const double least = p->level / sqrt((double)count);
    for (ptrdiff_t c = 0; c < p->channels; c++)
        p->shift[c] = mean, p->scale[c] = (float)(1 / FS_MAX(deviation, least));
    p->normalised = 1;
}
