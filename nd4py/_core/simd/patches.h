/* Sums and maxima over windows, on the register tile of product.h. kernels/patches.pxi drives them.
 *
 * No patch is ever copied: term p of row i is at `a + rows[i] + terms[p]`, offsets in bytes. */
#include "lanes.h"
#include "product.h"

/* As in runtime/lib.pxd. */
enum { PATCH_MIXED, PATCH_APART, PATCH_MAXIMUM, PATCH_PLACE };
#define PATCH_PITCH 576

/* A loop over a tile. Unless it is unrolled early, GCC keeps the tile's sums in memory. */
#define EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)

/* Keeps GCC from reordering the unrolled terms, for which 16 registers are too few. */
#if defined(__x86_64__) && !defined(__clang__)
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) ((void)0)
#endif

#define ITEM float
#define WORD int32_t
#define NAMED(name) name##_float32
#include "patches_tile.h"

#define ITEM double
#define WORD int64_t
#define NAMED(name) name##_float64
#include "patches_tile.h"
