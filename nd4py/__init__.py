"""Arrays, gradients and compiled graphs for the CPU, after ND4J and SameDiff."""

from nd4py import _dask_protocols, _numpy_protocols, ops
from nd4py._core.arrays.lib import NDArray, _array_from_pickle, asarray, from_dlpack
from nd4py._core.constructors import *
from nd4py._core.cpu import get_num_threads, set_num_threads, show_config
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.dtypes import DataType
from nd4py._core.errors import (
    AxisError,
    DataTypeError,
    FormatError,
    GraphError,
    ShapeError,
    UnsupportedOpError,
)
from nd4py._core.printing import get_printoptions, printoptions, set_printoptions
from nd4py._core.publishing import publish as _publish
from nd4py._importing import *
from nd4py._model import SameDiff
from nd4py.formats import load, save, savez, savez_compressed
from nd4py.formats._safetensors import load_safetensors, save_safetensors
from nd4py.ops._activations import logsumexp
from nd4py.ops._aliases import *
from nd4py.ops._arithmetic import *
from nd4py.ops._axes import *
from nd4py.ops._binning import *
from nd4py.ops._bit_patterns import *
from nd4py.ops._bits import *
from nd4py.ops._clipping import *
from nd4py.ops._closeness import *
from nd4py.ops._complex import *
from nd4py.ops._contractions import *
from nd4py.ops._convolution import *
from nd4py.ops._creation import *
from nd4py.ops._custom_op import DynamicCustomOp
from nd4py.ops._editing import *
from nd4py.ops._einsum import *
from nd4py.ops._execution import execute
from nd4py.ops._exponentials import *
from nd4py.ops._gamma import *
from nd4py.ops._gathering import *
from nd4py.ops._index_arrays import *
from nd4py.ops._joining import *
from nd4py.ops._logic import *
from nd4py.ops._matrices import *
from nd4py.ops._nan_reductions import *
from nd4py.ops._orientation import *
from nd4py.ops._picking import *
from nd4py.ops._products import *
from nd4py.ops._quantiles import *
from nd4py.ops._record import LossReduce
from nd4py.ops._reductions import *
from nd4py.ops._repeating import *
from nd4py.ops._rounding import *
from nd4py.ops._scans import *
from nd4py.ops._scattering import *
from nd4py.ops._searching import *
from nd4py.ops._segments import *
from nd4py.ops._sets import *
from nd4py.ops._shapes import *
from nd4py.ops._sizes import *
from nd4py.ops._sorting import *
from nd4py.ops._spacing import *
from nd4py.ops._special import *
from nd4py.ops._standard import *
from nd4py.ops._statistics import *
from nd4py.ops._travelling import _op_from_pickle
from nd4py.ops._trigonometry import *
from nd4py.ops._types import *
from nd4py.ops._user_ops import *
from nd4py.samediff import *

__version__ = "0.1.0"
__all__ = _publish(
    globals(),
    "distributed",
    "fft",
    "image",
    "linalg",
    "loss",
    "nn",
    "ops",
    "random",
    "testing",
    "train",
)
