"""The data types by name, their limits, and the rules between them."""

from __future__ import annotations

import builtins
import math
from typing import Any, Literal, NoReturn

from nd4py._core.arrays.lib import Operand, as_operand, asarray, find_common_dtype, promote_dtypes
from nd4py._core.arrays.lib import promote_operands as promote_operands
from nd4py._core.devices import check_device
from nd4py._core.dtypes import DataType, KindType, as_data_type, parse_stored_type
from nd4py._core.errors import DataTypeError
from nd4py._core.lazy_imports import import_lock
from nd4py._core.numpy_interop import has_array_protocol
from nd4py._prims import shape
from nd4py._prims.opdef import Array, ArrayLike, DType, publish_as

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

Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
# The bits after the point, and the least power of 2 that overflows.
_FORMATS = {float16: (10, 16), bfloat16: (7, 128), float32: (23, 128), float64: (52, 1024)}


def get_real_dtype(dtype: DataType) -> DataType:
    """Return the type of a complex type's parts, or else the type itself."""
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def get_inexact_dtype(dtype: DataType) -> DataType:
    """Return float64 for bool and the integers, as a mean does, or else the type itself."""
    return dtype if dtype.kind in "fc" else float64


def _get_dtype(value: Any, what: str) -> DataType:
    if isinstance(value, Operand):
        return value.dtype
    is_array = hasattr(type(value), "ndim") and hasattr(value, "dtype")  # a dtype has `ndim` too
    return parse_stored_type(value.dtype if is_array else value, what)[0]


def _read_promotable(value: Any) -> Any:
    is_weak = type(value) in (builtins.bool, int, float, complex) or getattr(value, "_weak", False)
    return value if is_weak else _get_dtype(value, "result_type: each data type")


@publish_as(shape.astype)
def astype(
    x: ArrayLike,
    /,
    dtype: DType,
    *,
    copy: builtins.bool = True,
    device: str | None = None,
    out: Any = None,
) -> Array:
    """Return `x` converted to `dtype`; with `copy=False`, `x` itself if it has that type already.

    Floats are cut toward zero when they become integers, and integers wrap.

    >>> nd.astype(nd.asarray([1.9, -1.9]), nd.int32)
    NDArray([ 1, -1], dtype=int32)
    """
    check_device("astype", device)
    if not isinstance(x, Operand) and has_array_protocol(x):
        x = as_operand(x, "astype", dtype)  # refuses missing values that `dtype` cannot hold
    if copy is False and out is None and isinstance(x, Operand) and x.dtype == dtype:
        return x
    return shape.astype(x, dtype, copy=copy, out=out)  # type: ignore[call-arg]


def result_type(*arrays_and_dtypes: Any) -> DataType:
    """Return the type that arrays, data types and Python numbers promote to.

    >>> nd.result_type(nd.int8, nd.zeros(1, nd.uint8), 1000), nd.result_type(nd.float32, 1j)
    (nd.int16, nd.complex64)
    """
    if not arrays_and_dtypes:
        raise ValueError("result_type: needs at least one array or data type, got none")
    return find_common_dtype([_read_promotable(value) for value in arrays_and_dtypes])


def promote_types(type1: DType, type2: DType, /) -> DataType:
    """Return the smallest type that holds both.

    >>> nd.promote_types(nd.int32, nd.float32)
    nd.float64
    """
    first, second = (as_data_type(t, "promote_types: each type") for t in (type1, type2))
    return promote_dtypes(first, second)


def can_cast(from_: Any, to: DType, /, casting: Casting = "safe") -> builtins.bool:
    """Return whether a type, or an array's, converts to `to` under NumPy's rule `casting`.

    >>> nd.can_cast(nd.int8, nd.int16), nd.can_cast(nd.int8, nd.uint64)
    (True, False)
    """
    source, target = _get_dtype(from_, "can_cast: from_"), as_data_type(to, "can_cast: to")
    answers = {
        "no": source is target,
        "equiv": source is target,
        "safe": promote_dtypes(source, target) is target,
        "same_kind": "buifc".index(source.kind) <= "buifc".index(target.kind),
        "unsafe": True,
    }
    if casting not in answers:
        raise ValueError(f"can_cast: casting must be one of {', '.join(answers)}, got {casting!r}")
    return answers[casting]


def check_cast(name: str, what: str, source: DataType, target: DataType, casting: Casting) -> None:
    """Raise unless NumPy's rule `casting` lets the function `name` convert its argument `what`."""
    if not can_cast(source, target, casting):
        raise DataTypeError(
            f"{name}: {what} must convert to {target} by the rule {casting!r}, got {source}"
        )


def check_castable(name: str, what: str, x: Any, dtype: DataType, casting: Casting) -> Array:
    """Return `x` as an operand that passes `check_cast`. A Python number takes `dtype` if it is of that kind."""
    is_weak = type(x) in (int, float, complex) and result_type(dtype, x) is dtype
    operand = asarray(x, dtype) if is_weak else as_operand(x, name)
    check_cast(name, what, operand.dtype, dtype, casting)
    return operand


def isdtype(dtype: DType, kind: Any) -> builtins.bool:
    """Return whether a type is `kind`: a type, the standard's name for a kind, or a tuple of these.

    >>> nd.isdtype(nd.uint8, "integral"), nd.isdtype(nd.uint8, ("real floating", nd.bool))
    (True, False)
    """
    own = parse_stored_type(dtype, "isdtype: dtype")[0]
    if isinstance(kind, tuple):
        return any([isdtype(own, one) for one in kind])  # noqa: C419 (checks each of them)
    if not isinstance(kind, str):
        return own is as_data_type(kind, "isdtype: kind")
    if kind not in _KINDS:
        raise ValueError(f"isdtype: kind must be a type or one of {list(_KINDS)}, got {kind!r}")
    return own.kind in _KINDS[kind]


def issubdtype(arg1: Any, arg2: Any) -> builtins.bool:
    """Return whether a type is `arg2`, or falls under it, as float32 does under `nd.floating`.

    NumPy's classes serve too, and bfloat16 counts as a float.

    >>> nd.issubdtype(nd.uint8, nd.integer), nd.issubdtype(nd.float32, nd.float64)
    (True, False)
    """
    if isinstance(arg1, DataType) and isinstance(arg2, KindType):
        return arg1.kind in arg2._kinds
    with import_lock:
        import numpy

    arg1, arg2 = (
        getattr(numpy, t.__name__) if isinstance(t, KindType) else t for t in (arg1, arg2)
    )
    if arg1 is bfloat16 or (not isinstance(arg1, type) and bfloat16 == arg1):
        families = (numpy.floating, numpy.inexact, numpy.number, numpy.generic)
        return any(arg2 is family for family in families) or bfloat16 == arg2
    return numpy.issubdtype(arg1, arg2)


class _Limits:
    """Read-only facts that follow from a data type."""

    dtype: DataType
    bits: int

    def __init__(self, dtype: DataType, **facts: float) -> None:
        vars(self).update(dtype=dtype, bits=8 * dtype.width, **facts)

    def __setattr__(self, name: str, _value: object = None) -> NoReturn:
        raise AttributeError(f"{type(self).__name__}: {name} is read-only")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> builtins.bool:
        return isinstance(other, _Limits) and self.dtype is other.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dtype,)

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({facts})"


class FloatInfo(_Limits):
    """What `finfo` returns. `tiny` is NumPy's other name for `smallest_normal`."""

    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    nmant: int

    def __init__(self, type: Any, /) -> None:
        dtype = get_real_dtype(_get_dtype(type, "finfo: type"))
        if dtype not in _FORMATS:
            raise DataTypeError(
                f"finfo: type must be a float or complex type, got {dtype}; see iinfo"
            )
        digits, limit = _FORMATS[dtype]
        eps, tiny = 2.0**-digits, 2.0 ** (2 - limit)
        largest = (2 - eps) * 2.0 ** (limit - 1)
        super().__init__(
            dtype,
            eps=eps,
            max=largest,
            min=-largest,
            smallest_normal=tiny,
            smallest_subnormal=tiny * eps,
            tiny=tiny,
            nmant=digits,
        )

    @property
    def precision(self) -> int:
        """The number of decimal digits that the type holds."""
        return int(-math.log10(self.eps))

    @property
    def resolution(self) -> float:
        """`10 ** -precision`, rounded to the type."""
        return float(asarray(10.0**-self.precision, self.dtype))

    @property
    def epsneg(self) -> float:
        """The distance from 1 to the next number below."""
        return self.eps / 2

    @property
    def maxexp(self) -> int:
        """The least power of 2 that overflows."""
        return _FORMATS[self.dtype][1]

    @property
    def minexp(self) -> int:
        """The least power of 2 that is a normal number."""
        return 2 - self.maxexp


class IntegerInfo(_Limits):
    """What `iinfo` returns."""

    max: int
    min: int

    def __init__(self, type: Any, /) -> None:
        dtype = _get_dtype(type, "iinfo: type")
        if not dtype.is_int_type:
            raise DataTypeError(f"iinfo: type must be an integer type, got {dtype}; see finfo")
        count = 256**dtype.width
        least = -count // 2 if dtype.is_signed else 0
        super().__init__(dtype, max=least + count - 1, min=least)


def finfo(type: Any, /) -> FloatInfo:
    """Return the limits of a float type, of a complex type's parts, or of an array's type.

    >>> nd.finfo(nd.float16).max
    65504.0
    """
    return FloatInfo(type)


def iinfo(type: Any, /) -> IntegerInfo:
    """Return the limits of an integer type, or of an array's type.

    >>> nd.iinfo(nd.int8).min
    -128
    """
    return IntegerInfo(type)
