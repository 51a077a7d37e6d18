/* Matrix products on one thread, for the vector width that this module is compiled for. */
#ifndef ND_PRODUCT_H
#define ND_PRODUCT_H
#include <stddef.h>
#include "lanes.h"
#include "platform.h"

#ifndef VECTOR_BYTES
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#endif

/* The register tile: six rows of two vectors with 16 registers, of four with 32. */
#define TILE_ROWS 6
#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif

#define DEPTH 256         /* terms per pass: six rows of A stay in the L1 cache */
#define STRIP_BYTES 64    /* packed rows of A per term */
#define ROW_BYTES 8192    /* of the sums of a single row, which stay in the L1 cache */
#define SOME_ROWS (8 * VECTOR_BYTES) /* up to which waiting for B is a notable part of the time */
#define FETCHING_ROWS 48  /* whose tiles can fetch all of a block of B */
#define FEW_TERMS 8       /* of a slim product, whose B stays in registers */
/* Packed columns of B per term: all of them stay in the L2 cache, which is larger on CPUs with AVX-512. */
#define PANELS_BYTES (VECTOR_BYTES == 64 ? 2048 : 1024)
#define PANEL_BYTES (TILE_VECTORS * VECTOR_BYTES)
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

/* A loop over a tile. Unless it is unrolled early, GCC keeps the tile's sums in memory. */
#define EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)

/* Keeps GCC from reordering the unrolled terms, for which 16 registers are too few. */
#if defined(__x86_64__) && !defined(__clang__)
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) ((void)0)
#endif

/* For the counter of a loop that is too short to repay vectorising, or a call of memcpy. */
#define AS_WRITTEN(i) __asm__("" : "+r"(i))

typedef struct { char *data; ptrdiff_t row_stride, column_stride; } Strided;

static inline Strided transposed(Strided x) { return (Strided){x.data, x.column_stride, x.row_stride}; }

/* If B is `packed`, its data are what `pack_all` wrote, and its row stride that of a padded row; the product is
 * with the columns from `first_column` on, a whole number of panels. `bias` is a row to add, or NULL. */
typedef struct { int packed; ptrdiff_t first_column; const char *bias; } Weights;

static ptrdiff_t product_scratch(ptrdiff_t k, ptrdiff_t row_bytes)
{
    ptrdiff_t padded = row_bytes + PANEL_BYTES;
    return SMALLER(k, DEPTH) * (STRIP_BYTES + SMALLER(padded, PANELS_BYTES));
}

/* Every element of a product goes through the same vector code, so contraction is safe here. */
#if defined(__clang__)
#define CONTRACTED
#define CONTRACT _Pragma("clang fp contract(fast)")
#else
#define CONTRACTED __attribute__((optimize("fp-contract=fast")))
#define CONTRACT
#endif

/* sum += x * y in a tile. Left to choose the instruction, GCC moves the sums between registers. */
#define BY_COMPILER(sum, x, y) do { sum += x * y; IN_REGISTER(sum); } while (0)
#if defined(__FMA__) && !defined(__clang__)
#define BY_INSTRUCTION(name, sum, x, y) __asm__ volatile(name " %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y))
#else
#define BY_INSTRUCTION(name, sum, x, y) BY_COMPILER(sum, x, y)
#endif
#define MULTIPLY_ADD_float32(sum, x, y) BY_INSTRUCTION("vfmadd231ps", sum, x, y)
#define MULTIPLY_ADD_float64(sum, x, y) BY_INSTRUCTION("vfmadd231pd", sum, x, y)
#define MULTIPLY_ADD_int32 BY_COMPILER
#define MULTIPLY_ADD_int64 BY_COMPILER

#define ITEM float
#define NAMED(name) name##_float32
#include "gemm_tile.h"

#define ITEM double
#define NAMED(name) name##_float64
#include "gemm_tile.h"

#define ITEM uint32_t
#define NAMED(name) name##_int32
#include "gemm_tile.h"

#define ITEM uint64_t
#define NAMED(name) name##_int64
#include "gemm_tile.h"

/* Widens a vector of float16 or of bfloat16 as it is loaded. Only CPUs that convert the former get it here. */
INLINE vector_float32 load_halves(const char *x, int is_brain)
{
#if VECTOR_BYTES == 64 && defined(__AVX512F__)
    if (is_brain) return (vector_float32)_mm512_slli_epi32(_mm512_cvtepu16_epi32(LOAD_LANES(x)), 16);
    return (vector_float32)_mm512_cvtph_ps(LOAD_LANES(x));
#elif VECTOR_BYTES == 32 && defined(__F16C__)
    __m128i halves = _mm_loadu_si128((const __m128i *)x);
    if (is_brain) return (vector_float32)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16);
    return (vector_float32)_mm256_cvtph_ps(halves);
#else
    typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES / 2), aligned(2), may_alias));
    return (vector_float32)(__builtin_convertvector(*(const Halves *)x, vector_int32) << 16);
#endif
}

/* As `dots`, for few rows of float32 and columns of 16 bits. k is a whole number of vectors. */
INLINE CONTRACTED void dot_halves(int is_brain, Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k)
{
    CONTRACT
    const ptrdiff_t lanes = VECTOR_BYTES / 4;
    for (ptrdiff_t j = 0; j < n; j += 4)
        for (ptrdiff_t i = 0; i < m; i++) {
            const char *columns[4];
            vector_float32 totals[4] = {{0}};
            EACH(q, 4) columns[q] = b.data + SMALLER(j + q, n - 1) * b.column_stride;
            for (ptrdiff_t first = 0; first < k; first += DEPTH * lanes) {
                vector_float32 sums[4] = {{0}};
                for (ptrdiff_t p = first; p < SMALLER(first + DEPTH * lanes, k); p += lanes) {
                    vector_float32 terms = *(const vector_float32 *)(a.data + i * a.row_stride + 4 * p);
                    EACH(line, (VECTOR_BYTES + 31) / 32) __builtin_prefetch(columns[0] + 8 * (b.column_stride + p) + 64 * line, 0, 2);
                    EACH(q, 4) sums[q] += load_halves(columns[q] + 2 * p, is_brain) * terms;
                }
                EACH(q, 4) totals[q] += sums[q];
            }
            EACH(q, 4) {
                float sum = 0;
                for (int lane = 0; lane < lanes; lane++) sum += totals[q][lane];
                if (j + q < n) *(float *)(c.data + i * c.row_stride + (j + q) * c.column_stride) = sum;
            }
        }
}

#define HALF_DOTS(name, is_brain)                                                                                  \
    static CONTRACTED void name(                                                                                   \
        Strided c, Strided a, Strided b, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, const Weights *unused, char *scratch) \
    {                                                                                                              \
        dot_halves(is_brain, c, a, b, m, n, k);                                                                    \
    }
HALF_DOTS(dots_bfloat16, 1)
#if VECTOR_BYTES > 16 && defined(__F16C__)
HALF_DOTS(dots_float16, 0)
#else
#define dots_float16 NULL
#endif
#endif
