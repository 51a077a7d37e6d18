/* Exact products of 8-bit integers on one thread, as dot products of contiguous rows of A and columns of B.
 *
 * The integer instructions that saturate are never used. CPUs with a dot product of bytes (VNNI, or Arm's SDOT)
 * multiply four pairs in each lane. The others widen B in the tile, and multiply two pairs of 16 bits. */
#ifndef ND_INTEGER_GEMM_H
#define ND_INTEGER_GEMM_H
#include "gemm.h"
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef int32_t Sums __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int16_t Shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t SignedBytes __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));
typedef uint8_t UnsignedBytes __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));
typedef int32_t FourSums __attribute__((vector_size(16), aligned(4), may_alias));

#define SUM_ROWS (TILE_VECTORS == 4 ? 6 : 3)
#define SUM_COLUMNS 4
#define CHUNK_COLUMNS 16 /* a cache line of C */
#define ROW_HEADER 64    /* before a packed row: its sum, and what its elements are too large by */

INLINE Sums widen_bytes(const char *x, int is_signed)
{
#if VECTOR_BYTES == 64 && defined(__AVX512BW__)
    return (Sums)(is_signed ? _mm512_cvtepi8_epi16(LOAD_LANES(x)) : _mm512_cvtepu8_epi16(LOAD_LANES(x)));
#elif VECTOR_BYTES == 32 && defined(__AVX2__)
    __m128i bytes = _mm_loadu_si128((const __m128i *)x);
    return (Sums)(is_signed ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
#else
    if (is_signed) return (Sums)__builtin_convertvector(*(const SignedBytes *)x, Shorts);
    return (Sums)__builtin_convertvector(*(const UnsignedBytes *)x, Shorts);
#endif
}

INLINE Sums add_pairs(Sums sums, Sums a, Sums b)
{
#if VECTOR_BYTES == 64 && defined(__AVX512BW__)
    return sums + (Sums)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32 && defined(__AVX2__)
    return sums + (Sums)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif VECTOR_BYTES == 16 && defined(__SSE2__)
    return sums + (Sums)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return sums + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

/* B's bytes are signed, and A's have the sign that the instruction wants. Assembly needs no compiler flags. */
#if defined(ND_EMULATES_DOTS) || !(defined(__AVX2__) || (defined(__aarch64__) && defined(__linux__)))
#define LEAST_BYTE 0
#ifdef ND_EMULATES_DOTS
#define has_byte_dots() 1
#else
#define has_byte_dots() 0
#endif
INLINE Sums add_quads(Sums sums, Sums a, Sums b)
{
    EACH(byte, 4) sums += (a >> 8 * byte & 255) * (b << (24 - 8 * byte) >> 24);
    return sums;
}
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define LEAST_BYTE -128
#define has_byte_dots() ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
INLINE Sums add_quads(Sums sums, Sums a, Sums b)
{
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
}
#else
#define LEAST_BYTE 0
static int has_byte_dots(void)
{
    unsigned a, b, c, d;
    if (VECTOR_BYTES == 64) return __get_cpuid_count(7, 0, &a, &b, &c, &d) && c >> 11 & 1;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
}
INLINE Sums add_quads(Sums sums, Sums a, Sums b)
{
#if VECTOR_BYTES == 64
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#else
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#endif
    return sums;
}
#endif

#if VECTOR_BYTES == 16
#define LANE_INDICES(f) f(0)
#elif VECTOR_BYTES == 32
#define LANE_INDICES(f) f(0), f(4)
#else
#define LANE_INDICES(f) f(0), f(4), f(8), f(12)
#endif
#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, LANE_INDICES(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (Sums){LANE_INDICES(f)})
#endif
#define OTHER (VECTOR_BYTES / 4)
#define LOW_WORDS(i) i, OTHER + i, i + 1, OTHER + i + 1
#define HIGH_WORDS(i) i + 2, OTHER + i + 2, i + 3, OTHER + i + 3
#define LOW_PAIRS(i) i, i + 1, OTHER + i, OTHER + i + 1
#define HIGH_PAIRS(i) i + 2, i + 3, OTHER + i + 2, OTHER + i + 3

/* The sum of the lanes of each of four vectors. */
INLINE FourSums add_lanes(const Sums *x)
{
    Sums a = SHUFFLE(x[0], x[1], LOW_WORDS) + SHUFFLE(x[0], x[1], HIGH_WORDS);
    Sums b = SHUFFLE(x[2], x[3], LOW_WORDS) + SHUFFLE(x[2], x[3], HIGH_WORDS);
    union { Sums whole; FourSums parts[VECTOR_BYTES / 16]; } lanes = {SHUFFLE(a, b, LOW_PAIRS) + SHUFFLE(a, b, HIGH_PAIRS)};
    FourSums total = lanes.parts[0];
    EACH(part, VECTOR_BYTES / 16 - 1) total += lanes.parts[part + 1];
    return total;
}

/* A packed row has whole vectors. If k leaves a rest, the last is for B's last vector of terms, and begins with zeros. */
INLINE ptrdiff_t count_step_terms(int bytes) { return bytes ? VECTOR_BYTES : VECTOR_BYTES / 2; }

static ptrdiff_t measure_integer_row(ptrdiff_t k)
{
    return ROW_HEADER + (2 * k + 2 * VECTOR_BYTES + 63) / 64 * 64;
}

INLINE void pack_integer_row(int bytes, char *to, const uint8_t *x, ptrdiff_t k, int is_signed, int zero)
{
    const ptrdiff_t step = count_step_terms(bytes), whole = k / step * step, gap = whole + step - k;
    const uint8_t flip = is_signed ? 128 : 0;
    const int16_t offset = zero + flip; /* of x ^ flip */
    char *row = to + ROW_HEADER;
    int32_t sum = 0;
    memset(row + whole * (2 - bytes), 0, VECTOR_BYTES);
    for (int part = 0; part < 2; part++) {
        char *restrict out = row + part * (whole + gap) * (2 - bytes);
        const uint8_t *restrict from = x + part * whole;
        for (ptrdiff_t p = 0; p < (part ? k - whole : whole); p++) {
            uint8_t value = from[p] ^ flip;
            sum += value;
            if (bytes) out[p] = value + LEAST_BYTE;
            else ((int16_t *)out)[p] = value - offset;
        }
    }
    ((int32_t *)to)[0] = sum - k * offset, ((int32_t *)to)[1] = bytes ? offset + LEAST_BYTE : 0;
}

/* The dot products of `rows` packed rows with four columns. All but the pointers are constants after inlining. */
INLINE void integer_tile(
    int bytes, int is_signed, int rows, FourSums *out, const char *a, ptrdiff_t pitch, const char *const *b, ptrdiff_t k,
    const char *ahead)
{
    const ptrdiff_t step = count_step_terms(bytes);
    Sums sums[SUM_ROWS][SUM_COLUMNS];
    EACH(i, rows) EACH(j, SUM_COLUMNS) sums[i][j] = (Sums){0};
#define TERMS(at)                                                                                          \
    EACH(j, SUM_COLUMNS) {                                                                                 \
        Sums column = bytes ? *(const Sums *)(b[j] + (at)) : widen_bytes(b[j] + (at), is_signed);          \
        if (bytes && !is_signed) column ^= (int32_t)0x80808080;                                            \
        EACH(i, rows) {                                                                                    \
            Sums row = *(const Sums *)(a + i * pitch);                                                     \
            sums[i][j] = bytes ? add_quads(sums[i][j], row, column) : add_pairs(sums[i][j], row, column);  \
            IN_REGISTER(sums[i][j]);                                                                       \
        }                                                                                                  \
        if (SUM_ROWS == 3) AS_WRITTEN(a); /* 16 registers cannot hold the rows too */                      \
    }
    ptrdiff_t p = 0;
    for (; p + step <= k; p += step, a += VECTOR_BYTES) {
        EACH(line, (int)(SUM_COLUMNS * step + 63) / 64) __builtin_prefetch(ahead + SUM_COLUMNS * p + 64 * line, 0, 2);
        TERMS(p)
    }
    if (p < k) TERMS(k - step)
#undef TERMS
    EACH(i, rows) out[i] = add_lanes(sums[i]);
}

/* C = A (B - zeros), for packed rows of A and columns of B that are `stride` apart. k is at least 64.
 * `ones` is a packed row of ones, and `zeros` can be read up to a whole chunk. */
INLINE void multiply_integers(
    int bytes, int is_signed, Strided c, const char *a, const char *ones, const char *b, ptrdiff_t stride,
    const int32_t *zeros, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k)
{
    const ptrdiff_t pitch = measure_integer_row(k);
    for (ptrdiff_t first = 0; first < n; first += CHUNK_COLUMNS) {
        FourSums column_sums[CHUNK_COLUMNS / SUM_COLUMNS] = {{0}}, found[SUM_ROWS];
        for (ptrdiff_t i = 0, rows, strip = 0; i < m; i += rows, strip++) {
            rows = m - i >= SUM_ROWS ? SUM_ROWS : m - i >= 3 ? 3 : m - i;
            for (ptrdiff_t j = first, tile = 0; j < SMALLER(first + CHUNK_COLUMNS, n); j += SUM_COLUMNS, tile++) {
                const char *columns[SUM_COLUMNS], *own = a + i * pitch + ROW_HEADER;
                EACH(q, SUM_COLUMNS) columns[q] = b + SMALLER(j + q, n - 1) * stride;
                /* The strips take turns to fetch the next chunk. */
                int fetches = strip == tile % ((m + SUM_ROWS - 1) / SUM_ROWS);
                const char *ahead = columns[0] + (fetches ? (m > 1 ? CHUNK_COLUMNS : 2 * SUM_COLUMNS) * stride : 0);
                if (bytes && !i) integer_tile(bytes, is_signed, 1, column_sums + tile, ones + ROW_HEADER, 0, columns, k, ahead);
                if (rows == SUM_ROWS) integer_tile(bytes, is_signed, SUM_ROWS, found, own, pitch, columns, k, ahead);
                else if (rows == 3) integer_tile(bytes, is_signed, 3, found, own, pitch, columns, k, ahead);
                else if (rows == 2) integer_tile(bytes, is_signed, 2, found, own, pitch, columns, k, ahead);
                else integer_tile(bytes, is_signed, 1, found, own, pitch, columns, k, ahead);
                FourSums offsets = *(const FourSums *)(zeros + j) - (bytes && !is_signed ? 128 : 0);
                for (ptrdiff_t r = 0; r < rows; r++) {
                    const int32_t *header = (const int32_t *)(a + (i + r) * pitch);
                    FourSums result = found[r] - offsets * header[0];
                    int32_t *out = (int32_t *)(c.data + (i + r) * c.row_stride) + j;
                    if (bytes) result -= column_sums[tile] * header[1];
                    if (j + SUM_COLUMNS <= n) *(FourSums *)out = result;
                    else memcpy(out, &result, (n - j) * sizeof(int32_t));
                }
            }
        }
    }
}

#define INTEGER_LOOPS(bytes, name)                                                                                  \
    static void pack_##name(char *to, const char *x, ptrdiff_t k, int is_signed, int zero)                          \
    {                                                                                                               \
        pack_integer_row(bytes, to, (const uint8_t *)x, k, is_signed, zero);                                        \
    }                                                                                                               \
    static void multiply_##name(                                                                                    \
        Strided c, const char *a, const char *ones, const char *b, ptrdiff_t stride, int is_signed,                 \
        const int32_t *zeros, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k)                                                \
    {                                                                                                               \
        if (is_signed) multiply_integers(bytes, 1, c, a, ones, b, stride, zeros, m, n, k);                          \
        else multiply_integers(bytes, 0, c, a, ones, b, stride, zeros, m, n, k);                                    \
    }
INTEGER_LOOPS(0, shorts)
INTEGER_LOOPS(1, bytes)

/* The row by which `multiply_bytes` adds up the columns of B. */
static void pack_ones(char *to, ptrdiff_t k)
{
    const ptrdiff_t whole = k / VECTOR_BYTES * VECTOR_BYTES;
    memset(to + ROW_HEADER, 1, whole + VECTOR_BYTES);
    memset(to + ROW_HEADER + whole, 0, whole + VECTOR_BYTES - k);
}
#endif
