# Everything that is compiled once per instruction set. Importing the module installs its loops.
#
# A function named op_NAME, or op_NAME__ANYTHING, is the scalar maths of the element-wise function
# NAME. The build writes a loop for each type that its signature allows (buildtools/loopgen.py).
# A comment after the signature may say "reduces", for folds along axes; "screened", which first offers
# a row of floats to screened_NAME; "by rows", for float loops
# that take one operand per row; "cost N", in cheap operations per element; "libm beyond F",
# which leaves arguments larger than the function F gives to the C library's NAME; "quick", which
# uses quick_NAME on blocks where rarity_for_NAME is nowhere negative; and "shortcut", which first offers
# each block of a binary function to the function that has "shortcut" for "op" in its name.

from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

include "arithmetic.pxi"
include "logic.pxi"
include "rounding.pxi"
include "polynomials.pxi"
include "division.pxi"
include "exponential.pxi"
include "power.pxi"
include "trigonometry.pxi"
include "hyperbolic.pxi"
include "special.pxi"
include "activations.pxi"
include "random.pxi"
include "casts.pxi"
include "movement.pxi"
include "products.pxi"
include "patches.pxi"
include "selection.pxi"
include "generated_simd.pxi"
