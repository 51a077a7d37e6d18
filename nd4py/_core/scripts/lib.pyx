"""What compiled scripts call, and the entry that passes Python's values to them."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport Py_TYPE, PyObject
from libc.stdlib cimport free, realloc
from libc.string cimport memcmp, memcpy, memmove, memset

from nd4py._core.arrays.lib cimport *
from nd4py._core.plans.lib cimport begin_run, end_run, result_of, take_buffer
from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

from nd4py._core.arrays.lib import asarray, get_base_array
from nd4py._core.dtypes import BY_CODE
from nd4py._core.plans.lib import guards_hold

include "../plans/interrupts.pxi"
include "state.pxi"
include "handles.pxi"
include "statements.pxi"
include "plan_calls.pxi"
include "packing.pxi"
include "unpacking.pxi"
include "python_calls.pxi"
include "entry.pxi"
