/* The bits of floats, and half precision in plain C. */
#pragma once

#include "base/compiler.h"

FS_INLINE uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

FS_INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

FS_INLINE float from_half(uint16_t half) {
    const uint32_t magnitude = (uint32_t)(half & 0x7FFF) << 13;
    const uint32_t finite = float_bits(float_from_bits(magnitude) * 0x1p112f);
    const uint32_t special = magnitude >= 0x0F800000 ? 0x7F800000 : 0;
    return float_from_bits(finite | special | (uint32_t)(half & 0x8000) << 16);
}

/* To nearest, ties to even, bit for bit as the F16C instruction does it. */
FS_INLINE uint16_t to_half(float value) {
    const uint32_t bits = float_bits(value), size = bits & 0x7FFFFFFF;
    uint32_t half = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint32_t subnormal = float_bits(float_from_bits(size) + 0.5f) - 0x3F000000;
    half = size < 0x38800000 ? subnormal : half;
    half = size >= 0x47800000 ? 0x7C00 : half;
    half = size > 0x7F800000 ? 0x7E00 | (size >> 13 & 0x3FF) : half;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}
