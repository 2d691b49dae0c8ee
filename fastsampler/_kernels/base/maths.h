/* Functions and distributions in our own arithmetic. The C library's differ between platforms. */
#pragma once

#include <math.h>

#include "base/random.h"

#define LOG_OF_TWO 0.6931471805599453

FS_INLINE double double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* -log(u) for 0 < u <= 1, to 1e-13. */
FS_INLINE double minus_log(double u) {
    const uint64_t root_half = 0x3FE6A09E667F3BCDULL, two_to_52 = 0x4330000000000000ULL;
    uint64_t bits;
    memcpy(&bits, &u, sizeof bits);
    uint64_t halvings = (root_half - 1 - bits + (1ULL << 52)) >> 52;
    double near_one = double_from_bits(bits + (halvings << 52));
    double s = (1 - near_one) / (1 + near_one), series = 0;
    for (int power = 15; power >= 1; power -= 2) series = series * (s * s) + 2.0 / power;
    double exponent = double_from_bits(two_to_52 | halvings) - double_from_bits(two_to_52);
    return exponent * LOG_OF_TWO + s * series;
}

FS_INLINE double fs_log(double x) { return x < 1 ? -minus_log(x) : minus_log(1 / x); }

/* To the nearest whole number, a tie going to the even one as in Python. For |x| < 2**51. */
FS_INLINE double fs_round(double x) { return (x + 0x1.8p52) - 0x1.8p52; }

/* It stops at e**-700 and e**700. */
FS_INLINE double fs_exp(double x) {
    x = FS_MIN(FS_MAX(x, -700), 700);
    const double doublings = fs_round(x * (1 / LOG_OF_TWO));
    /* The logarithm of 2 in two parts, the first of which multiplies exactly. */
    const double rest = (x - doublings * 0x1.62e42feep-1) - doublings * 0x1.a39ef35793c76p-33;
    double series = 1;
    FS_UNROLL(13)
    for (int power = 13; power >= 1; power--) series = 1 + series * (rest * (1.0 / power));
    return series * double_from_bits((uint64_t)((int64_t)doublings + 1023) << 52);
}

typedef struct {
    double sine, cosine;
} direction;

/* Exact at every right angle. */
FS_INLINE direction direction_of(double degrees) {
    const double quarters = fs_round(degrees * (1.0 / 90));
    const double x = (degrees - 90 * quarters) * 0.017453292519943295;
    double sine = 1, cosine = 1;
    FS_UNROLL(8)
    for (int power = 16; power >= 2; power -= 2) {
        sine = 1 - sine * (x * x * (1.0 / (power * (power + 1))));
        cosine = 1 - cosine * (x * x * (1.0 / (power * (power - 1))));
    }
    sine *= x;
    const double turn = quarters - 4 * fs_round(quarters * 0.25); /* -2..2 */
    const double along = 1 - FS_ABS(turn), across = turn * (2 - FS_ABS(turn));
    return (direction){sine * along + cosine * across, cosine * along - sine * across};
}

/* Draws that are taken one after another from one key. */
typedef struct {
    uint64_t key, count;
} draws;

FS_INLINE double next_uniform(draws *d) { return fs_uniform(d->key, d->count++); }

FS_INLINE double next_between(draws *d, double low, double high) {
    return low + (high - low) * next_uniform(d);
}

FS_INLINE ptrdiff_t next_below(draws *d, ptrdiff_t bound) {
    return (ptrdiff_t)fs_below(d->key, d->count++, (uint64_t)bound);
}

/* Two normal numbers from 64 bits, by the method of Box and Muller. */
FS_INLINE direction normal_pair(uint64_t bits) {
    const double radius = sqrt(2 * minus_log(((int32_t)(bits >> 33) + 0.5) * 0x1p-31));
    const direction way = direction_of((int32_t)(bits & 0x7FFFFFFF) * (360 * 0x1p-31));
    return (direction){radius * way.sine, radius * way.cosine};
}

FS_INLINE double next_log_uniform(draws *d) { return -minus_log(1 - next_uniform(d)); }

/* The logarithm of a Gamma draw, by the method of Marsaglia and Tsang. A draw of a small shape
 * would itself underflow. */
static double next_log_gamma(draws *d, double shape) {
    const double boost = shape < 1 ? next_log_uniform(d) / shape : 0;
    const double centre = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    for (;;) {
        const double x = normal_pair(fs_bits(d->key, d->count++)).sine;
        const double root = 1 + x / sqrt(9 * centre), cube = root * root * root;
        if (cube <= 0) continue;
        const double log_cube = fs_log(cube);
        if (next_log_uniform(d) < x * x / 2 + centre * (1 - cube + log_cube))
            return log_cube + boost;
    }
}

/* From Beta(shape, shape). The Gamma draws lack a factor, which they have in common. */
static double next_beta(draws *d, double shape) {
    if (shape == 1) return next_uniform(d);
    const double first = next_log_gamma(d, shape);
    return 1 / (1 + fs_exp(next_log_gamma(d, shape) - first));
}
