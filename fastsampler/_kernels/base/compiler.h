/* The few things that compilers spell differently. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#include <intrin.h>
#pragma fp_contract(off) /* before 2022, /fp:precise may fuse multiplications and additions */
#define FS_INLINE static __forceinline
#define FS_NOINLINE static __declspec(noinline)
#ifdef _M_ARM64
#define FS_PREFETCH(address) __prefetch(address)
#else
#define FS_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#endif
#define FS_UNROLL(times)
#else
#define FS_INLINE static inline __attribute__((always_inline))
#define FS_NOINLINE static __attribute__((noinline))
#define FS_PREFETCH(address) __builtin_prefetch(address)
#define FS_PRAGMA(text) _Pragma(#text)
#define FS_UNROLL(times) FS_PRAGMA(GCC unroll times)
#endif

#define FS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FS_ABS(a) ((a) < 0 ? -(a) : (a))
#define FS_CACHE_LINE 64

/* The high half of the product. */
FS_INLINE uint64_t fs_multiply(uint64_t a, uint64_t b, uint64_t *low) {
#ifdef _MSC_VER
    *low = a * b;
    return __umulh(a, b);
#else
    const unsigned __int128 product = (unsigned __int128)a * b;
    *low = (uint64_t)product;
    return (uint64_t)(product >> 64);
#endif
}
