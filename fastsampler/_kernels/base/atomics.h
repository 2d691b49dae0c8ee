/* Sequentially consistent counters, for threads that never take the GIL. */
#pragma once

#include "base/compiler.h"

#ifdef _MSC_VER
#define fs_load(cell) _InterlockedCompareExchange64(cell, 0, 0)
#define fs_store(cell, value) _InterlockedExchange64(cell, value)
#define fs_replace(cell, old, value) (_InterlockedCompareExchange64(cell, value, old) == (old))
#ifdef _M_ARM64
#define fs_relax() __yield()
#else
#define fs_relax() _mm_pause()
#endif
#else
#define fs_load(cell) __atomic_load_n(cell, __ATOMIC_SEQ_CST)
#define fs_store(cell, value) __atomic_store_n(cell, value, __ATOMIC_SEQ_CST)
#define fs_replace(cell, old, value) __sync_bool_compare_and_swap(cell, old, value)
#if defined(__x86_64__)
#define fs_relax() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define fs_relax() __asm__ volatile("isb")
#else
#define fs_relax() ((void)0)
#endif
#endif
