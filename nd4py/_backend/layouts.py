"""The codes that describe words to the run-time support, as in _core/scripts/state.pxi."""

from __future__ import annotations

from nd4py._core.dtypes import CODES, DataType

NUMBER, ARRAY, TUPLE, LIST, OBJECT, SOURCE, UNION = range(7)
ANY_ORDER, ROW_MAJOR = -1, -2


def encode_number(dtype: DataType, weak: bool = False) -> list[int]:
    """Return the layout of a scalar, or of a Python number if it is `weak`."""
    return [NUMBER, CODES[dtype], weak]


def encode_array(dtype: DataType, rank: int, order: int, writable: bool = True) -> list[int]:
    """Return the layout of an array. `order` may also be an axis along which the elements are adjacent."""
    return [ARRAY, CODES[dtype], rank, order, writable]
