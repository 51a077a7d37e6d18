"""The primitives by name. One module from many files, since each module pays for memoryviews."""

from libc.string cimport memcpy, memset

from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

include "rules.pxi"
include "lending.pxi"
include "complex.pxi"
include "complex_maths.pxi"
include "complex_order.pxi"
include "libm.pxi"
include "parts.pxi"
include "elementwise.pxi"
include "generated_kernels.pxi"
include "folding.pxi"
include "reductions.pxi"
include "fused.pxi"
include "reshaping.pxi"
include "slicing.pxi"
include "checks.pxi"
include "creation.pxi"
include "joining.pxi"
include "gathering.pxi"
include "routing.pxi"
include "unique.pxi"
include "matmul.pxi"
include "random_streams.pxi"
include "random_laws.pxi"
include "random_draws.pxi"
include "random_choices.pxi"
