/* Moving small cells between layouts: columns to records and back, and padded pixels. */
#include "base/copy.h"

#define RECORDS_AT_ONCE 128 /* so that they stay in the nearest cache while each column passes */

#if defined(FS_X86)
#define TRANSPOSES 1
/* Four rows of four cells of 4 bytes. The same steps go from columns to records and back. */
FS_INLINE void transpose_four(char *const *to, ptrdiff_t to_at, char *const *from,
                              ptrdiff_t from_at) {
    __m128i rows[4];
    for (int i = 0; i < 4; i++) rows[i] = _mm_loadu_si128((const void *)(from[i] + from_at));
    const __m128i a = _mm_unpacklo_epi32(rows[0], rows[1]);
    const __m128i b = _mm_unpackhi_epi32(rows[0], rows[1]);
    const __m128i c = _mm_unpacklo_epi32(rows[2], rows[3]);
    const __m128i d = _mm_unpackhi_epi32(rows[2], rows[3]);
    _mm_storeu_si128((void *)(to[0] + to_at), _mm_unpacklo_epi64(a, c));
    _mm_storeu_si128((void *)(to[1] + to_at), _mm_unpackhi_epi64(a, c));
    _mm_storeu_si128((void *)(to[2] + to_at), _mm_unpacklo_epi64(b, d));
    _mm_storeu_si128((void *)(to[3] + to_at), _mm_unpackhi_epi64(b, d));
}
#else
#define TRANSPOSES 0
#define transpose_four(...) (void)0
#endif

/* Records have a cell of each column in turn, with no gaps. `sizes` must not increase. */
static void regroup(char *records, char *const *columns, const int64_t *sizes, ptrdiff_t width,
                    ptrdiff_t count, int to_records) {
    ptrdiff_t step = 0;
    for (ptrdiff_t c = 0; c < width; c++) step += sizes[c];
    for (ptrdiff_t first = 0; first < count; first += RECORDS_AT_ONCE) {
        const ptrdiff_t rows = FS_MIN(count - first, RECORDS_AT_ONCE);
        char *cell = records + first * step;
        /* Later records are fetched while these are written, a share with each column. */
        const ptrdiff_t later = to_records ? FS_MIN(count - first - rows, rows) * step : 0;
        for (ptrdiff_t c = 0, fetched = 0; c < width;) {
            const ptrdiff_t size = sizes[c];
            const ptrdiff_t due = later * FS_MIN(c + 4, width) / width;
            for (; fetched < due; fetched += FS_CACHE_LINE)
                FS_PREFETCH(records + (first + rows) * step + fetched);
            if (TRANSPOSES && size == 4 && c + 4 <= width && sizes[c + 3] == 4 && rows % 4 == 0) {
                char *const lines[4] = {cell, cell + step, cell + 2 * step, cell + 3 * step};
                char *const four[4] = {columns[c], columns[c + 1], columns[c + 2], columns[c + 3]};
                for (ptrdiff_t i = 0; i < rows; i += 4)
                    if (to_records) transpose_four(lines, i * step, four, (first + i) * 4);
                    else transpose_four(four, (first + i) * 4, lines, i * step);
                c += 4, cell += 16;
                continue;
            }
            if (to_records) copy_cells(cell, step, columns[c] + first * size, size, rows, size);
            else copy_cells(columns[c] + first * size, size, cell, step, rows, size);
            c++, cell += size;
        }
    }
}

/* From pixels of four bytes, as Pillow keeps RGB, to those of three. */
static void drop_padding(char *restrict to, const char *restrict from, ptrdiff_t pixels) {
    ptrdiff_t i = 0;
#ifdef __AVX2__
    const __m256i packs = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
    const __m256i joins = _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0);
    for (; i + 11 <= pixels; i += 8) { /* the store runs 8 bytes over, into later pixels */
        const __m256i eight = _mm256_loadu_si256((const void *)(from + 4 * i));
        _mm256_storeu_si256((void *)(to + 3 * i),
                            _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(eight, packs), joins));
    }
#endif
    for (; i + 1 < pixels; i++) memcpy(to + 3 * i, from + 4 * i, 4);
    if (i < pixels) memcpy(to + 3 * i, from + 4 * i, 3);
}
