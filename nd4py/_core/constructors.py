"""NumPy's other ways to make an array from what exists."""

from __future__ import annotations

import operator
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray, wrap_bytes
from nd4py._core.dtypes import parse_stored_type
from nd4py._core.errors import ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
    device: str | None = None,
) -> NDArray:
    """Return a copy of whatever `asarray` takes, with leading axes of size 1 up to `ndmin`.

    >>> nd.array([1, 2], nd.float32, ndmin=2)
    NDArray([[1., 2.]], dtype=float32)
    """
    result = asarray(object, dtype, order, device=device, copy=copy)
    if ndmin > RANK_LIMIT:
        raise ShapeError(f"array: ndmin must be at most {RANK_LIMIT}, got {ndmin}")
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


def copy(a: Any, order: str = "K") -> NDArray:
    """Return a copy, which by default keeps the order of the axes in memory.

    >>> nd.copy(nd.zeros((2, 3)).T).strides
    (8, 24)
    """
    return asarray(a, order=order, copy=True)


def ascontiguousarray(a: Any, dtype: Any = None) -> NDArray:
    """Return `a` in row-major order and with at least one axis, copied only if need be.

    >>> nd.ascontiguousarray(nd.zeros((2, 3)).T).strides
    (16, 8)
    """
    return array(a, dtype, copy=None, order="C", ndmin=1)


def frombuffer(buffer: Any, dtype: Any = float, count: int = -1, offset: int = 0) -> NDArray:
    """Return a vector over `count` items of a buffer, from byte `offset` on; -1 takes all.

    Unaligned and big-endian data is copied.

    >>> nd.frombuffer(bytes([1, 0, 2, 0]), nd.int16)
    NDArray([1, 2], dtype=int16)
    """
    own, big_endian = parse_stored_type(dtype, "frombuffer: dtype")
    count, offset = operator.index(count), operator.index(offset)
    try:
        view = memoryview(buffer)
    except TypeError:
        raise TypeError(f"frombuffer: needs a buffer, got {type(buffer).__name__}") from None
    if not view.c_contiguous:
        raise ValueError(f"frombuffer: buffer must be contiguous, got strides {view.strides}")
    if not 0 <= offset <= view.nbytes:
        raise ValueError(f"frombuffer: offset must be in [0, {view.nbytes}], got {offset}")
    available = view.nbytes - offset
    size = available if count < 0 else count * own.width
    if size > available or size % own.width:
        wanted = "a whole number of" if count < 0 else count
        raise ValueError(
            f"frombuffer: buffer must hold {wanted} {own} items, got {available} bytes"
        )
    part = wrap_bytes("frombuffer", view, "uint8", (view.nbytes,))[offset : offset + size]
    return wrap_bytes("frombuffer", part, own, (size // own.width,), False, big_endian)
