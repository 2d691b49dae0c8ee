/* Checking row numbers, and finding rows among the parts of an array. */
#pragma once

#include "kernels.h"

/* Halves the `left` parts, from `first` on, among which a row lies. */
FS_INLINE int64_t search_step(const fs_part *parts, int64_t first, ptrdiff_t left, int64_t row) {
    return first + ((left / 2) & -(int64_t)(parts[first + left / 2].first_row <= row));
}

FS_INLINE const fs_part *part_of(const fs_array *array, int64_t row) {
    int64_t first = 0;
    for (ptrdiff_t left = array->part_count; left > 1; left -= left / 2)
        first = search_step(array->parts, first, left, row);
    return array->parts + first;
}

FS_INLINE int64_t start_in(const fs_part *part, int64_t row) {
    return part->base + (row - part->first_row) * part->stride;
}

FS_INLINE int64_t row_start(const fs_array *array, int64_t row) {
    return start_in(part_of(array, row), row);
}

/* Where each row starts. For an array that describes ranges, that is the row's value. */
static void locate(int64_t *restrict out, const fs_array *array, const int64_t *restrict rows,
                   ptrdiff_t count) {
    const fs_part *parts = array->parts;
    const int64_t base = parts->base, stride = parts->stride;
    int few_and_alike = array->part_count <= 8;
    for (ptrdiff_t k = 1; few_and_alike && k < array->part_count; k++)
        few_and_alike = parts[k].stride == stride;
    if (!few_and_alike) {
        /* All rows take each step of the search together, so that none waits on its last step. */
        memset(out, 0, (size_t)count * sizeof *out);
        for (ptrdiff_t left = array->part_count; left > 1; left -= left / 2)
            for (ptrdiff_t i = 0; i < count; i++)
                out[i] = search_step(parts, out[i], left, rows[i]);
        for (ptrdiff_t i = 0; i < count; i++) out[i] = start_in(parts + out[i], rows[i]);
        return;
    }
    if (stride == 1)
        for (ptrdiff_t i = 0; i < count; i++) out[i] = base + rows[i];
    else
        for (ptrdiff_t i = 0; i < count; i++) out[i] = base + rows[i] * stride;
    /* Each later part is the one before it, moved: a vector pass beats a search for each row. */
    for (ptrdiff_t k = 1; k < array->part_count; k++) {
        const int64_t first = parts[k].first_row;
        const int64_t move =
            parts[k].base - parts[k - 1].base - (first - parts[k - 1].first_row) * stride;
        for (ptrdiff_t i = 0; i < count; i++) out[i] += move & ((first - 1 - rows[i]) >> 63);
    }
}

/* The largest of the rows, a negative one counting as huge; and whether they count up by one. */
static uint64_t survey(const int64_t *rows, ptrdiff_t count, int *consecutive) {
    uint64_t any = 0, gaps = !count || rows[count - 1] - rows[0] != count - 1;
    uint32_t largest_low = 0; /* only AVX-512 has a 64-bit maximum */
    for (ptrdiff_t i = 0; i < count; i++) {
        any |= (uint64_t)rows[i];
        largest_low = FS_MAX(largest_low, (uint32_t)rows[i]);
    }
    uint64_t largest = largest_low;
    if (any >> 32)
        for (ptrdiff_t i = 0; i < count; i++) largest = FS_MAX(largest, (uint64_t)rows[i]);
    if (!gaps)
        for (ptrdiff_t i = 0; i < count; i++) gaps |= (uint64_t)(rows[i] - rows[0] - i);
    *consecutive = !gaps;
    return largest;
}
