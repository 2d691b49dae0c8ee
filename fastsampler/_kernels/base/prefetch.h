/* Asking for memory before it is needed. */
#pragma once

#include "base/compiler.h"

#define MAX_ROWS_AHEAD 32
#define BYTES_AHEAD 6144 /* about what memory delivers while one fetch is under way */

FS_INLINE ptrdiff_t rows_ahead(ptrdiff_t bytes) {
    return bytes * MAX_ROWS_AHEAD <= BYTES_AHEAD ? MAX_ROWS_AHEAD : 1 + BYTES_AHEAD / bytes;
}

FS_INLINE void prefetch_bytes(const char *start, ptrdiff_t bytes) {
    for (ptrdiff_t at = 0; at < bytes; at += FS_CACHE_LINE) FS_PREFETCH(start + at);
    FS_PREFETCH(start + bytes - 1);
}

/* Prefetches a later image a few lines at a time, between the steps of the work on this one.
 * Asked for all at once, most lines are dropped. */
typedef struct {
    uintptr_t next, end;
    ptrdiff_t quota, turns;
} fetcher;

FS_INLINE void fetch_some(fetcher *f) {
    const uintptr_t stop = FS_MIN(f->next + (uintptr_t)f->quota, f->end);
    uintptr_t at = f->next;
    for (; at < stop; at += FS_CACHE_LINE) FS_PREFETCH((const char *)at);
    f->next = at, f->turns++;
}

/* Finishes the last image, and spreads the next over as many turns as that had. */
FS_INLINE void fetch_next(fetcher *f, uintptr_t start, ptrdiff_t bytes) {
    f->quota = bytes / (f->turns + 1) + 1;
    for (; f->next < f->end; f->next += FS_CACHE_LINE) FS_PREFETCH((const char *)f->next);
    f->next = start - start % FS_CACHE_LINE, f->end = start + (uintptr_t)bytes, f->turns = 0;
}
