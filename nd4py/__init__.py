"""Arrays, gradients and compiled graphs for the CPU, after ND4J and SameDiff."""

from nd4py import loss, nn, ops
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.cpu import get_num_threads, set_num_threads, show_config
from nd4py._core.descriptor import LongShapeDescriptor
from nd4py._core.dtypes import DataType
from nd4py._core.errors import (
    DataTypeError,
    FormatError,
    GraphError,
    ShapeError,
    UnsupportedOpError,
)
from nd4py.ops._arithmetic import (
    abs,
    add,
    divide,
    exp,
    floor_divide,
    log,
    log1p,
    maximum,
    minimum,
    multiply,
    negative,
    pow,
    remainder,
    sign,
    sqrt,
    square,
    subtract,
    tanh,
)
from nd4py.ops._creation import (
    arange,
    empty,
    full,
    full_like,
    meshgrid,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from nd4py.ops._custom_op import DynamicCustomOp
from nd4py.ops._execution import execute
from nd4py.ops._gathering import dynamic_partition, dynamic_stitch, take, unique_with_counts
from nd4py.ops._logic import (
    bitwise_and,
    bitwise_invert,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    isfinite,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    where,
)
from nd4py.ops._products import matmul
from nd4py.ops._record import LossReduce
from nd4py.ops._reductions import all, any, argmax, argmin, max, mean, min, sum
from nd4py.ops._shapes import (
    astype,
    broadcast_to,
    concat,
    expand_dims,
    reshape,
    squeeze,
    stack,
    stop_gradient,
    transpose,
)
from nd4py.ops._sizes import size
from nd4py.samediff import SameDiff, SDVariable, VariableType, grad, jit, value_and_grad

__version__ = "0.1.0"

bool = DataType.BOOL
int8 = DataType.INT8
int16 = DataType.INT16
int32 = DataType.INT32
int64 = DataType.INT64
uint8 = DataType.UINT8
uint16 = DataType.UINT16
uint32 = DataType.UINT32
uint64 = DataType.UINT64
float16 = DataType.FLOAT16
bfloat16 = DataType.BFLOAT16
float32 = DataType.FLOAT32
float64 = DataType.FLOAT64
complex64 = DataType.COMPLEX64
complex128 = DataType.COMPLEX128

__all__ = [
    "DataType",
    "DataTypeError",
    "DynamicCustomOp",
    "FormatError",
    "GraphError",
    "LongShapeDescriptor",
    "LossReduce",
    "NDArray",
    "SDVariable",
    "SameDiff",
    "ShapeError",
    "UnsupportedOpError",
    "VariableType",
    "abs",
    "add",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "asarray",
    "astype",
    "bfloat16",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_or",
    "bitwise_xor",
    "bool",
    "broadcast_to",
    "complex64",
    "complex128",
    "concat",
    "divide",
    "dynamic_partition",
    "dynamic_stitch",
    "empty",
    "equal",
    "execute",
    "exp",
    "expand_dims",
    "float16",
    "float32",
    "float64",
    "floor_divide",
    "full",
    "full_like",
    "get_num_threads",
    "grad",
    "greater",
    "greater_equal",
    "int8",
    "int16",
    "int32",
    "int64",
    "isfinite",
    "isnan",
    "jit",
    "less",
    "less_equal",
    "log",
    "log1p",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "loss",
    "matmul",
    "max",
    "maximum",
    "mean",
    "meshgrid",
    "min",
    "minimum",
    "multiply",
    "negative",
    "nn",
    "not_equal",
    "ones",
    "ones_like",
    "ops",
    "pow",
    "remainder",
    "reshape",
    "set_num_threads",
    "show_config",
    "sign",
    "size",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stop_gradient",
    "subtract",
    "sum",
    "take",
    "tanh",
    "transpose",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique_with_counts",
    "value_and_grad",
    "where",
    "zeros",
    "zeros_like",
]
