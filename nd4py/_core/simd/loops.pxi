# Everything that is compiled once per instruction set. Importing the module installs its loops.
#
# A function named op_NAME, or op_NAME__ANYTHING, is the scalar maths of the element-wise function
# NAME. The build writes a loop for each type that its signature allows (buildtools/loopgen.py).
# A comment after the signature may have these words.
#   cost N          the cheap operations per element, from which the work is split among threads
#   reduces         also write folds along axes
#   screened        first offer a row of floats to screened_NAME
#   by rows         also write float loops that take one operand per row
#   libm beyond F   leave arguments larger than the function F gives to the C library's NAME
#   quick           use quick_NAME on blocks where rarity_for_NAME is nowhere negative
#   fast path       first offer each block of a binary function to fast_path_NAME
#   uniform         first offer a run in which the second operand has one value to uniform_NAME

from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

include "maths/arithmetic.pxi"
include "maths/logic.pxi"
include "maths/rounding.pxi"
include "maths/polynomials.pxi"
include "maths/division.pxi"
include "maths/exponential.pxi"
include "maths/power.pxi"
include "maths/trigonometry.pxi"
include "maths/hyperbolic.pxi"
include "maths/special.pxi"
include "maths/activations.pxi"
include "random.pxi"
include "casts.pxi"
include "movement.pxi"
include "gemm.pxi"
include "implicit_gemm.pxi"
include "attention.pxi"
include "quantized.pxi"
include "selection.pxi"
include "generated_simd.pxi"
