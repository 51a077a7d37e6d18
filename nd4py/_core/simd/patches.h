/* Sums and maxima over windows, on the register tile of product.h. kernels/patches.pxi drives them.
 *
 * No patch is ever copied: term p of row i is at `a + rows[i] + terms[p]`, offsets in bytes. */
#include "lanes.h"
#include "product.h"

/* As in runtime/lib.pxd. */
enum { PATCH_MIXED, PATCH_APART, PATCH_MAXIMUM, PATCH_PLACE };
#define PATCH_PITCH 576

#define ITEM float
#define WORD int32_t
#define NAMED(name) name##_float32
#include "patches_tile.h"

#define ITEM double
#define WORD int64_t
#define NAMED(name) name##_float64
#include "patches_tile.h"
