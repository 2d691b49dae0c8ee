/* torchvision's changes of colour, on images of 1, 3 or 4 channels. Each leaves alpha alone. */
#pragma once

#include "image/planes.h"

enum {
    BRIGHTNESS, CONTRAST, SATURATION, HUE, GREY,
    SHARPNESS, POSTERIZE, SOLARIZE, AUTOCONTRAST, EQUALIZE
};

static double mean_of_plane(const picture *p, const char *plane) {
    double mean, deviation;
    if (p->type == FS_UINT8) return mean_of_bytes((const uint8_t *)plane, pixel_count(p), 0);
    if (p->type == FS_FLOAT32) return mean_of((const float *)plane, pixel_count(p));
    measure_doubles((const double *)plane, pixel_count(p), &mean, &deviation);
    return mean;
}

static void equalize_bytes(uint8_t *restrict to, const uint8_t *restrict from, ptrdiff_t count) {
    /* Neighbours are often equal, and each would wait for the last in a single histogram. */
    int64_t counts[256] = {0}, total = 0;
    for (ptrdiff_t start = 0; start < count; start += 1 << 17) {
        uint16_t parts[4][256] = {{0}};
        const ptrdiff_t stop = FS_MIN(count, start + (1 << 17));
        ptrdiff_t i = start;
        for (; i + 4 <= stop; i += 4) {
            parts[0][from[i]]++, parts[1][from[i + 1]]++;
            parts[2][from[i + 2]]++, parts[3][from[i + 3]]++;
        }
        for (; i < stop; i++) parts[0][from[i]]++;
        for (int v = 0; v < 256; v++)
            counts[v] += parts[0][v] + parts[1][v] + parts[2][v] + parts[3][v];
    }
    int brightest = 255;
    while (!counts[brightest]) brightest--;
    const int64_t step = (count - counts[brightest]) / 255;
    if (!step) {
        memcpy(to, from, (size_t)count);
        return;
    }
    uint8_t table[256];
    const double inverse = 1 / (double)step, half = (double)(step / 2) + 0.5;
    for (int v = 0; v < 256; total += counts[v++]) {
        const double level = ((double)total + half) * inverse;
        table[v] = (uint8_t)(int)FS_MIN(level, 255);
    }
    look_up(to, from, count, table);
}

/* By way of bytes, as torchvision does it. */
static int equalize_plane(picture *p, char *to, const char *from) {
    const ptrdiff_t count = pixel_count(p);
    if (p->type == FS_UINT8) return equalize_bytes((uint8_t *)to, (const uint8_t *)from, count), 1;
    uint8_t *given = (uint8_t *)work_room(p, 2 * count), *made = given + count;
    if (!given) return 0;
    const int wide = p->type == FS_FLOAT64;
    const double up = 255.999 / p->unit, down = p->unit / 255.0;
    for (ptrdiff_t i = 0; i < count; i++)
        given[i] =
            (uint8_t)(int)((wide ? ((const double *)from)[i] : ((const float *)from)[i]) * up);
    equalize_bytes(made, given, count);
    for (ptrdiff_t i = 0; i < count; i++) {
        if (wide) ((double *)to)[i] = made[i] * down;
        else ((float *)to)[i] = (float)(made[i] * down);
    }
    return 1;
}

/* As the kernel of that name, at any factor. */
static void scale_about(const picture *p, char *to, const char *from, ptrdiff_t count, double pivot,
                        double factor, double base) {
    if (p->type != FS_UINT8 || factor <= MAX_BYTE_FACTOR) {
        kernels_for(p)->scale_about(to, from, count, pivot, factor, base, top_of(p));
        return;
    }
    uint8_t table[256];
    for (int v = 0; v < 256; v++)
        table[v] = (uint8_t)(int)FS_MIN(FS_MAX((v - pivot) * factor + base, 0), 255);
    look_up((uint8_t *)to, (const uint8_t *)from, count, table);
}

FS_INLINE void autocontrast_plane(const picture *p, char *to, const char *from) {
    double least, most;
    kernels_for(p)->find_range(from, pixel_count(p), &least, &most);
    if (most - least < 1e-30) least = 0, most = top_of(p);
    /* Bytes are cut down, and the brightest must not be cut to 254 by rounding. */
    const double base = p->type == FS_UINT8 ? 0.125 : 0;
    scale_about(p, to, from, pixel_count(p), least, top_of(p) / (most - least), base);
}

/* `amount` is a factor, a part of a turn, a number of bits, or a threshold in 0..1. */
static int change_tones(picture *p, int change, double amount) {
    if (!lies_in_range(p)) return FS_OUT_OF_RANGE;
    const ptrdiff_t colours = FS_MIN(p->channels, 3), height = p->at.height, width = p->at.width;
    if ((change == SATURATION || change == HUE || change == GREY) && colours < 3) return FS_OK;
    if (change == SHARPNESS && FS_MIN(height, width) < 3) return FS_OK;
    if (change == SATURATION && amount > MAX_BYTE_FACTOR && p->type == FS_UINT8) make_floats(p, 1);
    const plane_kernels *kernels = make_planes(p);
    const ptrdiff_t pixels = height * width, count = colours * pixels, plane = pixels * p->item;
    const double top = top_of(p);
    const char *from = p->at.data;
    char *to = take_scratch(p);
    p->at = dense_view(p, to, height, width, 1);
    switch (change) {
        case BRIGHTNESS: scale_about(p, to, from, count, 0, amount, 0); break;
        case CONTRAST: {
            if (colours == 3) kernels->to_grey(to, from, pixels, top);
            const double mean = mean_of_plane(p, colours == 3 ? to : from);
            scale_about(p, to, from, count, 0, amount, mean * (1 - amount));
            break;
        }
        case SATURATION: kernels->saturate(to, from, pixels, amount, top); break;
        case GREY:
            kernels->to_grey(to, from, pixels, top);
            if (p->channels == 3) p->at.channel_stride = 0; /* one plane serves as all three */
            else memcpy(to + plane, to, (size_t)plane), memcpy(to + 2 * plane, to, (size_t)plane);
            break;
        case HUE: kernels->turn_hue(to, from, pixels, amount, top); break;
        case POSTERIZE: kernels->posterize(to, from, count, (int)amount, top); break;
        case SOLARIZE: /* a whole level must not become a little more by way of 0..1 */
            kernels->solarize(to, from, count, amount * top - (p->type == FS_UINT8) * 1e-9, top);
            break;
        default:
            for (ptrdiff_t at = 0; at < colours * plane; at += plane) {
                if (change == SHARPNESS)
                    kernels->sharpen(to + at, from + at, height, width, amount, top);
                else if (change == AUTOCONTRAST) autocontrast_plane(p, to + at, from + at);
                else if (!equalize_plane(p, to + at, from + at)) return FS_NO_MEMORY;
            }
    }
    if (p->channels > ALPHA) memcpy(to + ALPHA * plane, from + ALPHA * plane, (size_t)plane);
    return FS_OK;
}
