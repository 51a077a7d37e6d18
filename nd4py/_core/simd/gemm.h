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
#define FEW_ROWS 36       /* up to which reading a packed B takes longer than the arithmetic */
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
#endif
