/* What Cython cannot say: atomics, CPU features, bit casts and compiler hints. */
#ifndef ND_PLATFORM_H
#define ND_PLATFORM_H

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define nd_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define nd_store(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
#define nd_fetch_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST)
#define nd_exchange(p, v) __atomic_exchange_n(p, v, __ATOMIC_ACQ_REL)
#define nd_try_lock(p) (!__atomic_exchange_n(p, 1, __ATOMIC_ACQUIRE))
#define nd_unlock(p) __atomic_store_n(p, 0, __ATOMIC_RELEASE)

#if defined(__x86_64__)
#define ND_IS_X86 1
#define nd_pause() __builtin_ia32_pause()
#include <cpuid.h>
static inline int nd_has_f16c(void) /* older compilers' __builtin_cpu_supports does not know it */
{
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}
#define nd_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && nd_has_f16c())
#define nd_has_avx512()                                                                        \
    (nd_has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") \
     && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
#else
#define ND_IS_X86 0
#if defined(__aarch64__)
#define nd_pause() __asm__ volatile("yield")
#else
#define nd_pause() ((void)0)
#endif
#define nd_has_avx2() 0
#define nd_has_avx512() 0
#endif

#ifdef MADV_HUGEPAGE
#define nd_prefer_huge_pages(p, n) madvise(p, n, MADV_HUGEPAGE)
#else
#define nd_prefer_huge_pages(p, n) ((void)0)
#endif

#ifdef __x86_64__
#define nd_store_fence() __builtin_ia32_sfence()
#else
#define nd_store_fence() ((void)0)
#endif

#ifdef __GLIBC__
#include <malloc.h>
#define nd_trim_heap() ((void)malloc_trim(0))
#else
#define nd_trim_heap() ((void)0)
#endif

/* A sanitizer sees a stray access only if each buffer comes from malloc, at its exact size. */
#ifndef ND_CACHES_BUFFERS
#define ND_CACHES_BUFFERS 1
#endif

/* The build turns contraction off, so that a loop's vector body and its tail round alike. */
#if defined(__FMA__) || defined(__aarch64__)
#define ND_HAS_FMA 1
#define nd_fma32 __builtin_fmaf
#define nd_fma64 __builtin_fma
#else
#define ND_HAS_FMA 0
#define nd_fma32(a, b, c) ((a) * (b) + (c))
#define nd_fma64(a, b, c) ((a) * (b) + (c))
#endif

#define ND_BIT_CAST(name, From, To) \
    static inline To name(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
ND_BIT_CAST(nd_bits32, float, uint32_t)
ND_BIT_CAST(nd_bits64, double, uint64_t)
ND_BIT_CAST(nd_real32, uint32_t, float)
ND_BIT_CAST(nd_real64, uint64_t, double)

#define nd_complex64(x, y) __builtin_complex((float)(x), (float)(y))
#define nd_complex128(x, y) __builtin_complex((double)(x), (double)(y))

/* Records an error in a Call and gives -1. Padding lets it take up to five details. */
#define nd_fail(call, kind, ...) nd_fail_with(call, kind, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define nd_fail_with(call, kind, text, a, b, c, d, e, ...)                                     \
    ((call)->error = (kind), (call)->format = (text), (call)->details[0] = (intptr_t)(a),     \
     (call)->details[1] = (intptr_t)(b), (call)->details[2] = (intptr_t)(c),                  \
     (call)->details[3] = (intptr_t)(d), (call)->details[4] = (intptr_t)(e), -1)

#endif
