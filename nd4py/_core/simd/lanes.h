/* Moving data between the lanes of vectors, which compilers do not find by themselves.
 * But for sorting, AVX-512 builds use the AVX2 code. Other CPUs use the scalar loops. */
#ifndef ND_LANES_H
#define ND_LANES_H
#include <stddef.h>
#include "platform.h"

#define INLINE static inline __attribute__((always_inline))

#ifdef __AVX2__
#include <immintrin.h>

#define LOAD_LANES(p) _mm256_loadu_si256((const __m256i *)(p))
#define STORE_LANES(p, x) _mm256_storeu_si256((__m256i *)(p), x)

/* Reads 2^levels vectors of items of 4 or 8 bytes column by column, by perfect shuffles. */
INLINE void transpose_vectors(__m256i *x, int levels, int size)
{
    const int count = 1 << levels;
    __m256i zipped[16];
#pragma GCC unroll 4
    for (int level = 0; level < levels; level++) {
#pragma GCC unroll 8
        for (int i = 0; i < count / 2; i++) {
            __m256i a = x[i], b = x[i + count / 2];
            __m256i low = size == 4 ? _mm256_unpacklo_epi32(a, b) : _mm256_unpacklo_epi64(a, b);
            __m256i high = size == 4 ? _mm256_unpackhi_epi32(a, b) : _mm256_unpackhi_epi64(a, b);
            zipped[2 * i] = _mm256_permute2x128_si256(low, high, 0x20);
            zipped[2 * i + 1] = _mm256_permute2x128_si256(low, high, 0x31);
        }
#pragma GCC unroll 16
        for (int i = 0; i < count; i++) x[i] = zipped[i];
    }
}

/* Transposes 16 bytes of each line of a square. The loads cross the lanes, which is cheaper than a shuffle. */
INLINE void transpose_half(char *to, ptrdiff_t row_stride, const char *from, ptrdiff_t line_stride, int size)
{
#define PAIR(i) _mm256_loadu2_m128i((const __m128i *)(from + ((i) + 16 / size) * line_stride), (const __m128i *)(from + (i) * line_stride))
    __m256i a = PAIR(0), b = PAIR(1);
    if (size == 4) {
        __m256i c = PAIR(2), d = PAIR(3), high = _mm256_unpackhi_epi32(a, b), other = _mm256_unpackhi_epi32(c, d);
        STORE_LANES(to + 2 * row_stride, _mm256_unpacklo_epi64(high, other));
        STORE_LANES(to + 3 * row_stride, _mm256_unpackhi_epi64(high, other));
        a = _mm256_unpacklo_epi32(a, b), b = _mm256_unpacklo_epi32(c, d);
    }
    STORE_LANES(to, _mm256_unpacklo_epi64(a, b));
    STORE_LANES(to + row_stride, _mm256_unpackhi_epi64(a, b));
#undef PAIR
}
#endif

#if defined(__AVX2__) && !defined(__AVX512F__)
#define PACKS_LANES 1
#else
#define PACKS_LANES 0
#endif

/* Truncates 32 integers of 4 or 8 bytes to a smaller size. Compilers cross the lanes after each step, and this once. */
INLINE void narrow_block(void *to, const void *from, int size, int from_size)
{
#if PACKS_LANES
    const __m256i *wide = from;
    __m256i x[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        if (from_size == 4) x[i] = LOAD_LANES(wide + i);
        else x[i] = (__m256i)_mm256_shuffle_ps((__m256)LOAD_LANES(wide + 2 * i), (__m256)LOAD_LANES(wide + 2 * i + 1), 0x88);
        if (from_size == 8 && size > 1) x[i] = _mm256_permute4x64_epi64(x[i], 0xD8);
        if (size == 4) STORE_LANES((__m256i *)to + i, x[i]);
        else x[i] &= _mm256_set1_epi32(size == 1 ? 0xFF : 0xFFFF);
    }
    __m256i low = _mm256_packus_epi32(x[0], x[1]), high = _mm256_packus_epi32(x[2], x[3]);
    if (size == 2) {
        STORE_LANES(to, _mm256_permute4x64_epi64(low, 0xD8));
        STORE_LANES((__m256i *)to + 1, _mm256_permute4x64_epi64(high, 0xD8));
    } else if (size == 1) {
        __m256i bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        __m256i pairs = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15));
        STORE_LANES(to, from_size == 8 ? _mm256_shuffle_epi8(bytes, pairs) : bytes);
    }
#endif
}

/* Multiplies `size` bytes of complex numbers. False if it cannot, or if a product is NaN, for which C has
 * further rules that keep compilers from using vectors. */
static int multiply_pairs(char *out, const char *a, const char *b, ptrdiff_t size, int item)
{
#ifdef __AVX2__
    __m256 lost = _mm256_setzero_ps();
    if (size % 32) return 0;
    for (ptrdiff_t i = 0; item == 8 && i < size; i += 32) {
        __m256 x = (__m256)LOAD_LANES(a + i), y = (__m256)LOAD_LANES(b + i);
        x = _mm256_addsub_ps(x * _mm256_moveldup_ps(y), _mm256_permute_ps(x, 0xB1) * _mm256_movehdup_ps(y));
        lost = _mm256_or_ps(lost, (__m256)(x != x));
        STORE_LANES(out + i, (__m256i)x);
    }
    for (ptrdiff_t i = 0; item == 16 && i < size; i += 32) {
        __m256d x = (__m256d)LOAD_LANES(a + i), y = (__m256d)LOAD_LANES(b + i);
        x = _mm256_addsub_pd(x * _mm256_movedup_pd(y), _mm256_permute_pd(x, 5) * _mm256_permute_pd(y, 15));
        lost = _mm256_or_ps(lost, (__m256)(x != x));
        STORE_LANES(out + i, (__m256i)x);
    }
    return !_mm256_movemask_ps(lost);
#else
    return 0;
#endif
}

/* memcpy, except for a target that lies just after its source within their pages, as a shifted copy's does.
 * There the string instruction that libraries use runs ten times slower on AMD's CPUs. */
INLINE void copy_bytes(char *to, const char *from, ptrdiff_t size)
{
#ifdef __AVX2__
    if (size >= 1024 && ((uintptr_t)to - (uintptr_t)from - 1) % 4096 < 63) {
        for (ptrdiff_t done = 0; done < size - 32; done += 32) {
            STORE_LANES(to + done, LOAD_LANES(from + done));
            __asm__("" : "+r"(done)); /* or the compiler would call memcpy after all */
        }
        STORE_LANES(to + size - 32, LOAD_LANES(from + size - 32));
        return;
    }
#endif
    memcpy(to, from, size);
}

#ifdef __AVX2__
#define CAN_BYPASS 1
#else
#define CAN_BYPASS 0
#endif

/* A copy whose whole cache lines are written without being read first, and without evicting others. */
static void store_nontemporal(char *to, const char *from, ptrdiff_t size)
{
    ptrdiff_t done = 0;
#ifdef __AVX2__
    done = -(uintptr_t)to % 64;
    if (done > size) done = size;
    if (done) memcpy(to, from, done);
    for (; done + 64 <= size; done += 64) {
        _mm256_stream_si256((__m256i *)(to + done), LOAD_LANES(from + done));
        _mm256_stream_si256((__m256i *)(to + done + 32), LOAD_LANES(from + done + 32));
    }
#endif
    if (done < size) memcpy(to + done, from + done, size - done);
}

/* Transposes the largest block of whole squares, and gives their side; 0 if it does nothing.
 * Row i of `to` gets item i of each of the lines of `from`. */
INLINE ptrdiff_t transpose_squares(
    char *to, ptrdiff_t row_stride, const char *from, ptrdiff_t line_stride, ptrdiff_t rows, ptrdiff_t lines, int size)
{
#ifdef __AVX2__
    const int side = 32 / size;
    if (size < 4) return 0;
    for (ptrdiff_t row = 0; row + side <= rows; row += side)
        for (ptrdiff_t line = 0; line + side <= lines; line += side) {
            const char *corner = from + line * line_stride + row * size;
            transpose_half(to + row * row_stride + line * size, row_stride, corner, line_stride, size);
            transpose_half(to + (row + side / 2) * row_stride + line * size, row_stride, corner + 16, line_stride, size);
        }
    return side;
#else
    return 0;
#endif
}
#endif
