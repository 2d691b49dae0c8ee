/* The backends that were built and that this processor can run; NULL for the others. */
#pragma once

#include "kernels.h"

#ifdef _MSC_VER
#define NOMINMAX
#include <windows.h>
#endif

/* A universal build for macOS compiles this for both processors. */
#if !defined(__x86_64__) && !defined(_M_X64)
#undef FS_HAS_AVX2
#undef FS_HAS_AVX512
#endif

extern const fs_kernels fs_baseline, fs_avx2, fs_avx512;

static const fs_kernels *fs_usable_avx2(void) {
#if !defined(FS_HAS_AVX2)
    return NULL;
#elif defined(_MSC_VER)
    return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE) ? &fs_avx2 : NULL;
#else
    /* Every processor with both also has F16C, which older compilers cannot ask about. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? &fs_avx2 : NULL;
#endif
}

static const fs_kernels *fs_usable_avx512(void) {
#ifdef FS_HAS_AVX512
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi"))
        return &fs_avx512;
#endif
    return NULL;
}
