"""The primitives by name. One module from many files, since each module pays for memoryviews."""

from libc.string cimport memcpy, memset

from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

include "rules.pxi"
include "lending.pxi"
include "complex.pxi"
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
include "scattering.pxi"
include "masking.pxi"
include "routing.pxi"
include "unique.pxi"
include "sorting.pxi"
include "searching.pxi"
include "scanning.pxi"
include "matmul.pxi"
include "convolving.pxi"
