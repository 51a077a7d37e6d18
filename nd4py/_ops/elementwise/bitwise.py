"""Operations on the bits of integers."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.dtypes import iinfo
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, DType, ImportMapping, op
from nd4py._prims.shape import cast


@op(
    Elementwise("bitwise_and", bools="logical_and"),
    no_grad=DISCRETE,
    tf=ImportMapping("BitwiseAnd"),
    onnx=ImportMapping("BitwiseAnd"),
)
def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 & x2` for integers or bools.

    >>> nd.bitwise_and([6], 5).tolist()
    [4]
    """


@op(
    Elementwise("bitwise_or", bools="logical_or"),
    no_grad=DISCRETE,
    tf=ImportMapping("BitwiseOr"),
    onnx=ImportMapping("BitwiseOr"),
)
def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 | x2` for integers or bools.

    >>> nd.bitwise_or([6], 5).tolist()
    [7]
    """


@op(
    Elementwise("bitwise_xor", bools="logical_xor"),
    no_grad=DISCRETE,
    tf=ImportMapping("BitwiseXor"),
    onnx=ImportMapping("BitwiseXor"),
)
def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 ^ x2` for integers or bools.

    >>> nd.bitwise_xor([6], 5).tolist()
    [3]
    """


@op(
    Elementwise("bitwise_invert", bools="logical_not"),
    no_grad=DISCRETE,
    tf=ImportMapping("Invert"),
    onnx=ImportMapping("BitwiseNot"),
)
def bitwise_invert(x: ArrayLike, /) -> Array:
    """Return `~x` for integers or bools.

    >>> nd.bitwise_invert([0, 5]).tolist()
    [-1, -6]
    """


@op(Elementwise("bitwise_left_shift"), no_grad=DISCRETE, tf=ImportMapping("LeftShift"))
def bitwise_left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 << x2`. A count that is negative or at least the width gives 0.

    >>> nd.bitwise_left_shift([1, 3], 2).tolist()
    [4, 12]
    """


@op(Elementwise("bitwise_right_shift"), no_grad=DISCRETE, tf=ImportMapping("RightShift"))
def bitwise_right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 >> x2`. A count that is negative or at least the width leaves only the sign.

    >>> nd.bitwise_right_shift([12, -12], 2).tolist()
    [3, -3]
    """


@op(
    "bitcast",
    internal=True,
    no_grad="bits have no derivative",
    tf=ImportMapping("Bitcast", dtype="type"),
)
def bitcast(x: ArrayLike, /, dtype: DType) -> Array:
    """Return the bytes of `x` as another type. A last axis holds the parts of the wider of the two."""


def _check_integer_array(name: str, what: str, x: ArrayLike) -> Any:
    found = as_operand(x, name)
    if not found.dtype.is_int_type:
        raise DataTypeError(f"{name}: {what} must be integers, got {found.dtype}")
    return found


def _to_unsigned(x: Array) -> tuple[Any, int]:
    width = iinfo(x.dtype).bits
    return cast(x, as_data_type(f"uint{width}", "dtype")), width


def bitwise_count(x: ArrayLike, /) -> Array:
    """Return the number of bits that are 1 in the absolute value of each integer, as uint8.

    >>> nd.bitwise_count([0, 7, -8]).tolist()
    [0, 3, 1]
    """
    given = as_operand(x, "bitwise_count")
    if given.dtype is DataType.BOOL:
        return cast(given, DataType.UINT8)
    bits, width = _to_unsigned(abs(_check_integer_array("bitwise_count", "x", given)))
    full = (1 << width) - 1
    # Count in pairs of bits, then in fours, then in bytes. The product adds all bytes in the top one.
    bits = bits - ((bits >> 1) & (full // 3))
    bits = (bits & (full // 5)) + ((bits >> 2) & (full // 5))
    bits = (bits + (bits >> 4)) & (full // 17)
    return cast((bits * (full // 255)) >> (width - 8), DataType.UINT8)


def bitwise_rotate(x: ArrayLike, shift: ArrayLike, /) -> Array:
    """Return `x` shifted left, or for a negative `shift` right; bits that leave come in at the other end.

    >>> nd.bitwise_rotate(nd.asarray(3, nd.uint8), [1, 7, -1]).tolist()
    [6, 129, 129]
    """
    name = "bitwise_rotate"
    given = _check_integer_array(name, "x", x)
    bits, width = _to_unsigned(given)
    left: Any = cast(_check_integer_array(name, "shift", shift) & (width - 1), bits.dtype)
    return cast((bits << left) | (bits >> (width - left)), given.dtype)
