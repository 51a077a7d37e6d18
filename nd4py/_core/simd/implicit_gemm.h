/* Sums and maxima over windows, on the register tile of gemm.h. kernels/conv/implicit_gemm.pxi drives them.
 *
 * No patch is ever copied: term p of row i is at `a + rows[i] + terms[p]`, offsets in bytes. */
#include "lanes.h"
#include "gemm.h"

/* As in runtime/lib.pxd. */
enum { PATCH_MIXED, PATCH_DEPTHWISE, PATCH_MAXIMUM, PATCH_PLACE };
#define PATCH_PITCH 576

#define ITEM float
#define WORD int32_t
#define NAMED(name) name##_float32
#include "implicit_gemm_tile.h"

#define ITEM double
#define WORD int64_t
#define NAMED(name) name##_float64
#include "implicit_gemm_tile.h"
