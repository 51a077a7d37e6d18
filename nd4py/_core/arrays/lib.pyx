"""NDArray and the eager executor: one module, so that a small op makes no call that leaves it."""

cimport cython
from cpython.exc cimport PyErr_Occurred
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject, PyTypeObject, destructor
from cpython.ref cimport Py_DECREF, Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.string cimport memcmp, memcpy, memset

from nd4py._core.free_threading cimport *
from nd4py._core.runtime.lib cimport *
from nd4py._core.scalars cimport *

from nd4py._core import dataframes, numpy_interop, printing
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.devices import check_device
from nd4py._core.dtypes import BY_CODE, as_data_type
from nd4py._core.errors import AxisError, DataTypeError, GraphError, ShapeError

include "free_list.pxi"
include "storage.pxi"
include "borrowing.pxi"
include "modes.pxi"
include "conversion/numbers.pxi"
include "conversion/buffers.pxi"
include "conversion/dlpack.pxi"
include "conversion/raw.pxi"
include "conversion/lists.pxi"
include "conversion/asarray.pxi"
include "attributes.pxi"
include "driver.pxi"
include "executor.pxi"
include "layouts.pxi"
include "fast_paths.pxi"
include "dispatch.pxi"
include "error_checks.pxi"
include "python_kernels.pxi"
include "op.pxi"
include "index_fast_paths.pxi"
include "indexing.pxi"
include "operand.pxi"
include "resizing.pxi"
include "ndarray.pxi"
include "arguments.pxi"
include "shortcuts.pxi"
include "eager.pxi"
include "random_keys.pxi"
include "immortal.pxi"
