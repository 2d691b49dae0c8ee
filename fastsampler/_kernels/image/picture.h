/* One image on its way through a program. */
#pragma once

#include <stdlib.h>

#include "image/backlog.h"

#define SLACK 1024 /* bytes after each piece of scratch, for whole vectors to run into */
#define MAX_VALUES 0x1p40

/* Pixels anywhere in memory. Crops and flips only move this view; strides may be negative. */
typedef struct {
    const char *data;
    ptrdiff_t height, width;
    ptrdiff_t channel_stride, row_stride, pixel_stride;
} view;

enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT };

/* A rectangle of a view that may reach outside it, and what lies there: zeros, if a constant. */
typedef struct {
    ptrdiff_t top, left, height, width;
    int mode;
} frame;

typedef struct {
    view at;
    frame frame; /* a crop that is still to be done, unless its height is 0 */
    ptrdiff_t channels, item;
    int type;
    int planar;  /* the form that copies take: planes, or interleaved channels */
    int owned;   /* `at` lies in scratch, and may be written */
    int checked; /* known to lie in 0..unit */
    float unit;  /* the stored number that means 1, before any normalisation */
    double level; /* the stored number that means 1 in the input's own units */
    /* Arithmetic that is still to be done: see `terms`. The arrays have a number a channel. */
    int stretched, normalised;
    float factor, *offset, *shift, *scale;
    const char *mask_fill; /* what a mask is padded with; NULL for an image */
    char *spare, *used;    /* two scratch images that take turns */
    char *held;            /* a third, which the backlog may be reading */
    char *work;            /* scratch for one op's tables */
    ptrdiff_t image_bytes, work_bytes, largest_item;
    void *allocations; /* a list through their first words */
    fetcher *later;
    backlog behind;
    float *patterns;    /* see pattern_of */
    ptrdiff_t pattern_pixels;
} picture;

FS_INLINE int has_frame(const picture *p) { return p->frame.height != 0; }

FS_INLINE frame frame_of(const picture *p) {
    return has_frame(p) ? p->frame : (frame){0, 0, p->at.height, p->at.width, PAD_EDGE};
}

FS_INLINE view dense_view(const picture *p, const char *data, ptrdiff_t height, ptrdiff_t width,
                          int planar) {
    const ptrdiff_t pixel = planar ? p->item : p->item * p->channels;
    return (view){data, height, width, planar ? height * width * p->item : p->item,
                  width * pixel, pixel};
}

FS_INLINE view window(view v, ptrdiff_t top, ptrdiff_t left, ptrdiff_t height, ptrdiff_t width) {
    v.data += top * v.row_stride + left * v.pixel_stride;
    v.height = height, v.width = width;
    return v;
}

FS_INLINE view mirrored(view v) {
    v.data += (v.width - 1) * v.pixel_stride;
    v.pixel_stride = -v.pixel_stride;
    return v;
}

FS_INLINE view upside_down(view v) {
    v.data += (v.height - 1) * v.row_stride;
    v.row_stride = -v.row_stride;
    return v;
}

/* Whether each row is one run of bytes in this form, forward or backward. */
FS_INLINE int has_form(const picture *p, int planar) {
    const ptrdiff_t pixel = FS_ABS(p->at.pixel_stride);
    if (planar || p->channels == 1) return pixel == p->item;
    return p->at.channel_stride == p->item && pixel == p->item * p->channels;
}

FS_INLINE int rows_adjoin(view v) {
    return v.pixel_stride > 0 && v.row_stride == v.width * v.pixel_stride;
}

FS_INLINE int is_dense(const picture *p, int planar) {
    return has_form(p, planar) && rows_adjoin(p->at) &&
           (!planar || p->channels == 1 ||
            p->at.channel_stride == p->at.height * p->at.row_stride);
}

FS_INLINE char *take_scratch(picture *p) {
    char *scratch = p->spare;
    p->spare = p->used, p->used = scratch, p->owned = 1;
    return scratch;
}

FS_INLINE ptrdiff_t whole_lines(ptrdiff_t bytes) {
    return (bytes + FS_CACHE_LINE - 1) / FS_CACHE_LINE * FS_CACHE_LINE;
}

/* Aligned memory that lasts until `free_scratch`; NULL if there is none. */
static char *allocate(picture *p, ptrdiff_t bytes) {
    void **memory = malloc((size_t)bytes + FS_CACHE_LINE + sizeof *memory);
    if (!memory) return NULL;
    *memory = p->allocations, p->allocations = memory;
    return (char *)(memory + 1) + (0 - (uintptr_t)(memory + 1)) % FS_CACHE_LINE;
}

static void free_scratch(picture *p) {
    for (void **memory; (memory = p->allocations); free(memory)) p->allocations = *memory;
}

/* Before an image takes this size. The old scratch stays, since the image may still lie in it. */
static int make_room(picture *p, ptrdiff_t height, ptrdiff_t width) {
    if ((double)height * (double)width * (double)p->channels > MAX_VALUES) return FS_BAD_SIZE;
    ptrdiff_t bytes = height * width * p->channels * p->largest_item + SLACK;
    if (bytes <= p->image_bytes) return FS_OK;
    bytes = whole_lines(FS_MAX(bytes, 2 * p->image_bytes));
    if (!(p->spare = allocate(p, 3 * bytes))) return FS_NO_MEMORY;
    p->used = p->spare + bytes, p->held = p->used + bytes, p->image_bytes = bytes;
    return FS_OK;
}

static char *work_room(picture *p, ptrdiff_t bytes) {
    if (bytes + SLACK > p->work_bytes) {
        p->work_bytes = FS_MAX(bytes + SLACK, 2 * p->work_bytes);
        p->work = allocate(p, p->work_bytes);
    }
    return p->work;
}
