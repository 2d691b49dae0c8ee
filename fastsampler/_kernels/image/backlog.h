/* Storing a large image only waits for memory, and resizing or warping one only computes. So the
 * store of each image is put off, and done a little at a time during the work on the next. */
#pragma once

#include "image/numbers.h"

#define MAX_BACKLOG_CHANNELS 4

/* Planes of bytes that are still to be written as float32. */
typedef struct {
    float *to;
    const char *from;
    ptrdiff_t done, pixels, count;
    ptrdiff_t quota, turns; /* values a turn; and the turns that the current image has given */
    float shift[MAX_BACKLOG_CHANNELS], scale[MAX_BACKLOG_CHANNELS];
} backlog;

FS_NOINLINE void write_backlog(backlog *b, ptrdiff_t wanted, fetcher *later) {
    const terms t = {b->shift, b->shift, b->scale, .streaming = 1};
    while (b->done < b->count && wanted > 0) {
        const ptrdiff_t plane = b->done / b->pixels;
        /* It ends on a cache line, since only whole ones can be streamed. */
        const ptrdiff_t head = (ptrdiff_t)((0 - (uintptr_t)(b->to + b->done)) % FS_CACHE_LINE) / 4;
        const ptrdiff_t part = FS_MIN(head + wanted, (plane + 1) * b->pixels - b->done);
        rescale(b->to + b->done, b->from + b->done, part, FS_UINT8, &t, plane, later);
        b->done += part, wanted -= part;
    }
}

/* For a kernel to call between its steps, every tenth of a microsecond or so. */
FS_INLINE void take_turn(backlog *b, fetcher *later) {
    b->turns++;
    fetch_some(later);
    if (b->done < b->count) write_backlog(b, b->quota, later);
}
