"""NumPy's other names for types, and their hierarchy."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.dtypes import DataType, KindType, as_data_type
from nd4py._core.lazy_imports import import_module
from nd4py._prims.dtypes import get_inexact_dtype, result_type
from nd4py._prims.opdef import ArrayLike

ndarray, dtype, asanyarray = NDArray, DataType, asarray
bool_ = DataType.BOOL
byte, short, intc = DataType.INT8, DataType.INT16, DataType.INT32
ubyte, ushort, uintc = DataType.UINT8, DataType.UINT16, DataType.UINT32
int_ = intp = long = longlong = DataType.INT64
uint = uintp = ulong = ulonglong = DataType.UINT64
half, single, double = DataType.FLOAT16, DataType.FLOAT32, DataType.FLOAT64
csingle, cdouble = DataType.COMPLEX64, DataType.COMPLEX128
True_, False_ = bool_(True), bool_(False)
euler_gamma = 0.5772156649015329
little_endian = True  # the engine builds for no other byte order


class generic(metaclass=KindType):
    """Every type. This class and those below it are for `issubdtype`, and for `isinstance` of scalars.

    >>> nd.issubdtype(nd.uint8, nd.integer), isinstance(nd.float32(1), nd.floating)
    (True, True)
    """

    _kinds = "biufc"


class number(generic):
    """Every type but bool."""

    _kinds = "iufc"


class integer(number):
    """The integer types."""

    _kinds = "iu"


class signedinteger(integer):
    """The signed integer types."""

    _kinds = "i"


class unsignedinteger(integer):
    """The unsigned integer types."""

    _kinds = "u"


class inexact(number):
    """The float and the complex types."""

    _kinds = "fc"


class floating(inexact):
    """The float types."""

    _kinds = "f"


class complexfloating(inexact):
    """The complex types."""

    _kinds = "c"


def common_type(*arrays: ArrayLike) -> DataType:
    """Return the float or complex type that holds all the arrays; integers count as float64.

    >>> nd.common_type(nd.zeros(1, nd.float32), [1])
    nd.float64
    """
    types = (get_inexact_dtype(as_operand(x, "common_type").dtype) for x in arrays)
    return result_type(*types) if arrays else half


def min_scalar_type(a: Any, /) -> DataType:
    """Return the smallest type of its kind that holds a number, or else an array's own type.

    >>> nd.min_scalar_type(-260)
    nd.int16
    """
    numpy = import_module("numpy")
    return as_data_type(numpy.min_scalar_type(numpy.asarray(a)), "min_scalar_type: the type of a")
