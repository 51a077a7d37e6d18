"""What machine code calls, and the entries that pass it the values of Python and of plans."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport Py_TYPE, PyObject
from cpython.ref cimport Py_DECREF
from cpython.pystate cimport PyThreadState
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memmove, memset, strcpy

from nd4py._core.arrays.lib cimport *
from nd4py._core.free_threading cimport *
from nd4py._core.plans.lib cimport *
from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

from nd4py._core.arrays.lib import asarray, get_base_array
from nd4py._core.dtypes import BY_CODE
from nd4py._core.lazy_imports import import_module

include "../plans/interrupts.pxi"
include "state.pxi"
include "handles.pxi"
include "statements.pxi"
include "plan_calls.pxi"
include "parallel_loops.pxi"
include "numpy_objects.pxi"
include "packing.pxi"
include "unpacking.pxi"
include "python_calls.pxi"
include "tapes.pxi"
include "checkpoints.pxi"
include "entry.pxi"
include "steps.pxi"
