/* Products of bfloat16 with AVX-512 BF16. A lane holds two neighbouring terms, and the tile of gemm.h moves such
 * pairs as if they were floats. */
#ifndef ND_BFLOAT16_GEMM_H
#define ND_BFLOAT16_GEMM_H
#include "gemm.h"

#if VECTOR_BYTES == 64 && !defined(ND_EMULATES_DOTS)
/* On Intel's CPUs the instruction is no faster than the two multiply-adds that it replaces. */
static int has_bfloat16_dots(void)
{
    unsigned a, b, c, d;
    return __builtin_cpu_is("amd") && __get_cpuid_count(7, 0, &a, &b, &c, &d) && a >= 1
        && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 5 & 1;
}
#define MULTIPLY_ADD_bfloat16_pairs(sum, x, y) __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y))
#else
#ifdef ND_EMULATES_DOTS
#define has_bfloat16_dots() 1
#else
#define has_bfloat16_dots() 0
#endif
#define HIGH_HALF(x) ((VECTOR)((vector_int32)(x) >> 16 << 16))
#define LOW_HALF(x) ((VECTOR)((vector_int32)(x) << 16))
#define MULTIPLY_ADD_bfloat16_pairs(sum, x, y) (sum = sum + HIGH_HALF(x) * HIGH_HALF(y) + LOW_HALF(x) * LOW_HALF(y))
#endif

#define ITEM float
#define NAMED(name) name##_bfloat16_pairs
#include "gemm_tile.h"

/* The instruction takes subnormal terms and sums for 0. There are none if each element is 0 or at least 2^-56. */
static int has_tiny_bfloat16(const uint16_t *x, ptrdiff_t count)
{
    uint16_t least = 0xFFFF;
    for (ptrdiff_t i = 0; i < count; i++) {
        uint16_t below = (x[i] & 0x7FFF) - 1;
        least = SMALLER(below, least);
    }
    return least < ((127 - 56) << 7) - 1;
}

/* Copies rows of k terms as a matrix of pairs. Either the rows are contiguous or the columns, and they stay so. */
static Strided pair_terms(char *to, Strided x, ptrdiff_t rows, ptrdiff_t k)
{
    const ptrdiff_t pairs = (k + 1) / 2;
    if (x.column_stride == 2) {
        for (ptrdiff_t i = 0; i < rows; i++) {
            memset(to + 4 * (i * pairs + pairs - 1), 0, 4);
            memcpy(to + 4 * i * pairs, x.data + i * x.row_stride, 2 * k);
        }
        return (Strided){to, 4 * pairs, 4};
    }
    for (ptrdiff_t p = 0; p < pairs; p++) {
        const uint32_t mask = 2 * p + 1 < k ? 0xFFFF : 0;
        const uint16_t *low = (const uint16_t *)(x.data + 2 * p * x.column_stride);
        const uint16_t *high = mask ? (const uint16_t *)((const char *)low + x.column_stride) : low;
        uint32_t *restrict out = (uint32_t *)to + p * rows;
        for (ptrdiff_t i = 0; i < rows; i++) out[i] = low[i] | (high[i] & mask) << 16;
    }
    return (Strided){to, 4, 4 * rows};
}
#endif
