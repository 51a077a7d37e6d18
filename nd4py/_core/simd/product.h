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
#define PANELS_BYTES 1024 /* packed columns of B per term: all of them stay in the L2 cache */
#define STRIP_BYTES 64    /* packed rows of A per term */
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

typedef struct { char *data; ptrdiff_t row_stride, column_stride; } Strided;

static ptrdiff_t product_scratch(ptrdiff_t k, ptrdiff_t row_bytes)
{
    ptrdiff_t padded = row_bytes + TILE_VECTORS * VECTOR_BYTES;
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

#define ITEM float
#define NAMED(name) name##_float32
#include "product_tile.h"

#define ITEM double
#define NAMED(name) name##_float64
#include "product_tile.h"

#define ITEM uint32_t
#define NAMED(name) name##_int32
#include "product_tile.h"

#define ITEM uint64_t
#define NAMED(name) name##_int64
#include "product_tile.h"
#endif
