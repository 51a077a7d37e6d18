"""The C interface. It is loaded when the first extension asks for it."""

cimport cython
from cpython.exc cimport PyErr_Clear, PyErr_Occurred
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, strcmp

from nd4py._core.arrays.lib cimport *
from nd4py._core.free_threading cimport *
from nd4py._core.plans.lib cimport begin_run, end_run, result_of
from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

import threading

from nd4py._core.dtypes import BY_CODE

include "header.pxi"
include "failures.pxi"
include "tensors.pxi"
include "../arrays/driver.pxi"
include "executor.pxi"
include "handles.pxi"
include "tasks.pxi"
include "user_kernels.pxi"
include "table.pxi"
