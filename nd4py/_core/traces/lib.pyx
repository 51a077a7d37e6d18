"""The parts of tracing that run for each op: variables, tracers and the tape. Python classes derive from these."""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from libc.string cimport memset

from nd4py._core.arrays.lib cimport *
from nd4py._core.free_threading cimport *
from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

import threading

from nd4py._core.dtypes import BY_CODE
from nd4py._core.errors import GraphError

cdef extern from *:
    """
    #define nd_new_instance(kind, none) ((kind)->tp_new((kind), (none), NULL))
    """
    object new_instance "nd_new_instance"(PyTypeObject* kind, tuple no_arguments)

include "variables.pxi"
include "tracers.pxi"
include "tape.pxi"
