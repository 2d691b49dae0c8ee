/* Weighted draws. Only + - * / touch the weights, so every platform agrees. */
#include "base/maths.h"
#include "kernels.h"

/* A column of an alias table is one word: the alias in these low bits, under a threshold. The coin
 * that meets the threshold has no more bits than are left, so nothing is lost. */
FS_INLINE uint64_t alias_bits(int64_t length) {
    uint64_t mask = 0;
    while (mask < (uint64_t)length - 1) mask = 2 * mask + 1;
    return mask;
}

/* Vose's alias method. `work` has room for `length` numbers; some weight is positive. */
static void build_alias(uint64_t *table, const double *weights, ptrdiff_t length, int64_t *work) {
    ptrdiff_t heaviest = 0, light = 0, heavy = length;
    double most = 0, total = 0;
    for (ptrdiff_t i = 0; i < length; i++)
        if (weights[i] > most) most = weights[heaviest = i];
    for (ptrdiff_t i = 0; i < length; i++) total += weights[i] / most;
    const double scale = (double)length / total;
    /* Light columns stack up from the front of `work`, heavy ones from its back. */
    for (ptrdiff_t i = 0; i < length; i++) {
        int is_light = weights[i] / most * scale < 1;
        work[light] = work[heavy - 1] = i;
        light += is_light;
        heavy -= !is_light;
        table[i] = (uint64_t)(weights[i] > 0 ? i : heaviest);
    }
    const uint64_t threshold_bits = ~alias_bits(length);
    ptrdiff_t donor = -1;
    double spare = 0;
    while (light > 0 || donor >= 0) {
        ptrdiff_t column;
        double mass;
        if (donor >= 0 && spare < 1) { /* a spent donor needs topping up like any light column */
            column = donor, mass = spare, donor = -1;
        } else if (light > 0) {
            column = work[--light], mass = weights[column] / most * scale;
        } else {
            break;
        }
        if (donor < 0) {
            if (heavy == length) break; /* what is left is whole, up to rounding */
            donor = work[heavy++], spare = weights[donor] / most * scale;
        }
        table[column] = ((uint64_t)(mass * 0x1p64) & threshold_bits) | (uint64_t)donor;
        spare = (spare + mass) - 1;
    }
}

/* One word a draw: its product with the length gives the column, and the fraction the coin. */
static void draw_alias(int64_t *restrict out, ptrdiff_t count, const uint64_t *restrict table,
                       int64_t length, uint64_t key, int64_t place) {
    const uint64_t mask = alias_bits(length);
    uint64_t state = key + (uint64_t)place * FS_GOLDEN, coin;
    for (ptrdiff_t i = 0; i < count; i++, state += FS_GOLDEN) out[i] = (int64_t)fs_bits(state, 0);
    for (ptrdiff_t i = 0; i < count; i++) {
        if (length > 1 << 12 && i + 48 < count)
            FS_PREFETCH(table + fs_multiply((uint64_t)out[i + 48], (uint64_t)length, &coin));
        const uint64_t column = fs_multiply((uint64_t)out[i], (uint64_t)length, &coin);
        const uint64_t entry = table[column], keep = 0 - (uint64_t)(coin < (entry & ~mask));
        out[i] = (int64_t)((column & keep) | (entry & mask & ~keep));
    }
}

/* How many of `choices` fall on each source; and unless it is NULL `places`, where those stand,
 * source by source. It has room for one more. */
static void group_choices(int64_t *restrict places, int64_t *restrict counts,
                          const int64_t *restrict choices, ptrdiff_t count, ptrdiff_t sources) {
    if (sources <= 4) { /* a pass for each beats counters that wait on their own last store */
        for (ptrdiff_t s = 0; s < sources; s++) {
            int64_t found = 0;
            if (places) {
                FS_UNROLL(4)
                for (ptrdiff_t i = 0; i < count; i++) places[found] = i, found += choices[i] == s;
                places += found;
            } else {
                for (ptrdiff_t i = 0; i < count; i++) found += choices[i] == s;
            }
            counts[s] = found;
        }
        return;
    }
    memset(counts, 0, (size_t)sources * sizeof *counts);
    for (ptrdiff_t i = 0; i < count; i++) counts[choices[i]]++;
    if (!places) return;
    for (ptrdiff_t s = 0, start = 0; s < sources; s++)
        start += counts[s], counts[s] = start - counts[s];
    for (ptrdiff_t i = 0; i < count; i++) places[counts[choices[i]]++] = i;
    for (ptrdiff_t s = sources - 1; s > 0; s--) counts[s] -= counts[s - 1];
}

/* Exponential finishing times: the k earliest rows are k weighted draws without replacement. */
static void race(double *restrict times, const double *restrict weights, ptrdiff_t count,
                 uint64_t key) {
    for (ptrdiff_t i = 0; i < count; i++, key += FS_GOLDEN) {
        double one_to_two = double_from_bits(0x3FF0000000000001ULL | fs_bits(key, 0) >> 12);
        times[i] = minus_log(one_to_two - 1) / weights[i];
    }
}
