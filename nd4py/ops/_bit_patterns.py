"""Counting and rotating the bits of integers."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError
from nd4py.ops._record import Array, ArrayLike
from nd4py.ops._shapes import cast
from nd4py.ops._types import iinfo

__all__ = ["bitwise_count", "bitwise_rotate"]


def _integers(name: str, what: str, x: ArrayLike) -> Any:
    found = as_operand(x, name)
    if not found.dtype.is_int_type:
        raise DataTypeError(f"{name}: {what} must be integers, got {found.dtype}")
    return found


def _unsigned(x: Array) -> tuple[Any, int]:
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
    bits, width = _unsigned(abs(_integers("bitwise_count", "x", given)))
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
    given = _integers(name, "x", x)
    bits, width = _unsigned(given)
    left: Any = cast(_integers(name, "shift", shift) & (width - 1), bits.dtype)
    return cast((bits << left) | (bits >> (width - left)), given.dtype)
