"""The plan runner, and the fast parts of finding the plan for a call."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from nd4py._core.arrays.lib cimport *
from nd4py._core.free_threading cimport *
from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport Size, bits64, int64

from nd4py._core.arrays.lib import PythonKernel

include "interrupts.pxi"
include "../arrays/driver.pxi"
include "runner.pxi"
include "control.pxi"
include "subroutines.pxi"
include "plan.pxi"
include "trees.pxi"
include "cache_keys.pxi"
include "guards.pxi"
