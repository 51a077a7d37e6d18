"""Further ways to make, join and rearrange arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, Literal

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.constructors import array
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import AxisError, DataTypeError
from nd4py._ops.array_api import size
from nd4py._ops.creation import diag, linspace
from nd4py._ops.cumulative import cumprod
from nd4py._ops.editing import assign
from nd4py._ops.joining import split
from nd4py._ops.manipulation import flip, ravel
from nd4py._ops.padding import pad, pad_or_crop_axis, tile
from nd4py._prims.asserts import assert_that
from nd4py._prims.creation import arange, empty, zeros
from nd4py._prims.dtypes import get_inexact_dtype, promote_operands, promote_types
from nd4py._prims.exponentials import log10
from nd4py._prims.logic import isfinite
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.shape import broadcast_like, cast, check_axis, concat, merge_axes
from nd4py._prims.symbolic_shapes import (
    broadcast_scalar,
    expand_to_rank,
    get_sizes,
    make_shape,
    move_axis,
)
from nd4py._prims.validation import (
    check_integer,
    check_integers,
    check_operand,
    flatten_if_no_axis,
    get_known_size,
)

BitOrder = Literal["big", "little"]


def _measure_depth(arrays: Any) -> int:
    if isinstance(arrays, tuple):
        raise TypeError("block: arrays must be nested lists, got a tuple")
    if not isinstance(arrays, list):
        return 0
    if len(depths := set(map(_measure_depth, arrays))) != 1:
        raise ValueError(
            f"block: each list must have entries, all equally deep, got the depths {sorted(depths)}"
        )
    return depths.pop() + 1


def block(arrays: Any) -> Array:
    """Return nested lists of arrays as one: the innermost lists join along the last axis, and so on.

    >>> nd.block([[nd.eye(1), 2], [3, 4]]).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """

    def join(entry: Any, depth: int) -> Array:
        if not depth:
            return as_operand(entry, "block")
        parts = [join(part, depth - 1) for part in entry]
        rank = max(depth, *(x.ndim for x in parts))
        return concat([expand_to_rank(x, rank) for x in parts], -depth)

    depth = _measure_depth(arrays)
    return join(arrays, depth) if depth else array(arrays)


def dsplit(ary: ArrayLike, indices_or_sections: Ints) -> list[Array]:
    """As `split`, along axis 2.

    >>> [part.shape for part in nd.dsplit(nd.zeros((1, 1, 4)), 2)]
    [(1, 1, 2), (1, 1, 2)]
    """
    return split(check_operand("dsplit", "ary", ary, 3), indices_or_sections, 2)


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """Return a view with `axis` before the axis that is at `start`. `moveaxis` is plainer.

    >>> nd.rollaxis(nd.zeros((2, 3, 4)), 2).shape
    (4, 2, 3)
    """
    a = as_operand(a, "rollaxis")
    axis = check_axis("rollaxis", axis, a.ndim)
    if not -a.ndim <= check_integer("rollaxis", "start", start) <= a.ndim:
        raise AxisError(f"rollaxis: start must be from {-a.ndim} to {a.ndim}, got {start}")
    start += a.ndim * (start < 0)
    return move_axis(a, axis, start - (axis < start))[...]  # a view, even if nothing moves


def resize(a: ArrayLike, new_shape: Ints) -> Array:
    """Return a new array of this shape, filled with the elements of `a` again and again.

    >>> nd.resize([1, 2], (2, 3)).tolist()
    [[1, 2, 1], [2, 1, 2]]
    """
    flat, shape = ravel(a), check_integers("resize", "new_shape", new_shape, 0)
    length, wanted = get_known_size("resize", flat, 0), math.prod(shape)
    if not length:
        return zeros(shape, flat.dtype)
    return tile(flat, -(-wanted // length))[:wanted].reshape(shape)


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """Return the matrix that has the elements of `v` on its diagonal `k`.

    >>> nd.diagflat([[1], [2]]).tolist()
    [[1, 0], [0, 2]]
    """
    return diag(ravel(v), k)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """Return the matrix whose columns are the powers of the vector `x`, from `N - 1` down to 0.

    >>> nd.vander([2, 3], 3).tolist()
    [[4, 2, 1], [9, 3, 1]]
    """
    x = check_operand("vander", "x", x, 1, 1)
    count = get_known_size("vander", x, 0) if N is None else check_integer("vander", "N", N, 0)
    x, rows = cast(x, promote_types(x.dtype, DataType.LONG)), get_sizes(x)
    factors = broadcast_like(x[:, None], make_shape([*rows, max(count - 1, 0)]))
    powers = cumprod(concat([broadcast_scalar([*rows, min(count, 1)], 1, x.dtype), factors], 1), 1)
    return asarray(powers if increasing else flip(powers, 1), order="C")


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType | None = None,
    axis: int = 0,
) -> Array:
    """Return `num` numbers from `start` to `stop`, each a fixed multiple of the one before.

    >>> nd.geomspace(1, 1000, 4).tolist()
    [1.0, 10.0, 100.0, 1000.0]
    """
    pair = promote_operands("geomspace", *(as_operand(x, "geomspace") for x in (start, stop)))
    wanted = (
        get_inexact_dtype(pair[0].dtype)
        if dtype is None
        else as_data_type(dtype, "geomspace: dtype")
    )
    working = promote_types(promote_types(pair[0].dtype, wanted), DataType.DOUBLE)
    first, last = (cast(x, working) for x in pair)
    holds = ((first != 0) & (last != 0)).all()
    first = assert_that(first, holds, 0, "geomspace", "start and stop must not be 0")
    direction = first / abs(first)
    exponents = linspace(log10(first / direction), log10(last / direction), num, endpoint)
    values: Any = 10.0**exponents * direction
    if num > 0:
        values = values.at[0].set(first)
    if num > 1 and endpoint:
        values = values.at[-1].set(last)
    values = move_axis(values, 0, check_axis("geomspace", axis, values.ndim))
    return cast(values, promote_types(wanted, DataType.DOUBLE) if dtype is None else wanted)


def _make_bit_shifts(name: str, bitorder: str) -> Array:
    if bitorder not in ("big", "little"):
        raise ValueError(f"{name}: bitorder must be 'big' or 'little', got {bitorder!r}")
    return arange(8, dtype=DataType.UINT8)[:: -1 if bitorder == "big" else 1]


def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: BitOrder = "big") -> Array:
    """Return bytes with a bit for each element along `axis`, set unless it is 0; None flattens `a`.

    >>> nd.packbits([1, 0, 1]).tolist()
    [160]
    """
    x, axis = flatten_if_no_axis("packbits", a, axis)
    if x.dtype.kind not in "biu":
        raise DataTypeError(f"packbits: a must be integers or bools, got {x.dtype}")
    bits = move_axis(cast(x != 0, DataType.UINT8), axis, -1)
    spare = -get_known_size("packbits", bits, -1) % 8
    bits = pad(bits, [*[(0, 0)] * (bits.ndim - 1), (0, spare)])
    groups = bits.reshape((*(size(bits, i) for i in range(bits.ndim - 1)), bits._dims[-1] // 8, 8))
    packed = (groups << _make_bit_shifts("packbits", bitorder)).sum(-1, DataType.UINT8)
    return asarray(move_axis(packed, -1, axis), order="C")


def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: BitOrder = "big"
) -> Array:
    """Return the bits of each byte along `axis`: `count` of them, or all but `-count`.

    >>> nd.unpackbits(nd.asarray([160], nd.uint8), count=3).tolist()
    [1, 0, 1]
    """
    x, axis = flatten_if_no_axis("unpackbits", a, axis)
    if x.dtype is not DataType.UINT8:
        raise DataTypeError(f"unpackbits: a must be uint8, got {x.dtype}")
    bits = move_axis(x, axis, -1)[..., None] >> _make_bit_shifts("unpackbits", bitorder) & 1
    bits = merge_axes(bits, [*[1] * (x.ndim - 1), 2])
    if count is not None:
        length = get_known_size("unpackbits", bits, -1)
        count = check_integer("unpackbits", "count", count, -length)
        bits = pad_or_crop_axis(bits, bits.ndim - 1, count + length * (count < 0))
    return asarray(move_axis(bits, -1, axis), order="C")


def fromiter(iter: Iterable[Any], dtype: DType, count: int = -1) -> NDArray:
    """Return a vector of the first `count` numbers that an iterable gives; -1 takes all.

    With a `dtype` such as `(int, 2)`, a type and a shape, each item is an array of that shape.

    >>> nd.fromiter((n * n for n in range(3)), float).tolist()
    [0.0, 1.0, 4.0]
    """
    count = check_integer("fromiter", "count", count)
    items = [*iter] if count < 0 else [x for _, x in zip(range(count), iter, strict=False)]
    if len(items) < count:
        raise ValueError(f"fromiter: iter must give {count} numbers, got {len(items)}")
    base, shape = (
        dtype if isinstance(dtype, tuple) else getattr(dtype, "subdtype", None) or (dtype, ())
    )
    if not (sizes := check_integers("fromiter", "the shape in dtype", shape, 0)):
        return check_operand("fromiter", "the items together", asarray(items, base), 1, 1)  # type: ignore[return-value]
    result = empty((len(items), *sizes), base)
    for place, item in enumerate(items):
        assign("fromiter", result, place, item)
    return result


def asfortranarray(a: Any, dtype: DType | None = None) -> NDArray:
    """Return `a` in column-major order and with at least one axis, copied only if need be.

    >>> nd.asfortranarray(nd.zeros((2, 3))).strides
    (8, 16)
    """
    return array(a, dtype, copy=None, order="F", ndmin=1)


def asarray_chkfinite(a: Any, dtype: DType | None = None, order: str | None = None) -> NDArray:
    """As `asarray`, but NaN and infinities are a `ValueError`.

    >>> nd.asarray_chkfinite([1.0, nd.nan])
    Traceback (most recent call last):
    ValueError: asarray_chkfinite: the number of NaNs and infinities must be 0, got 1
    """
    x = asarray(a, dtype, order)
    count, need = (~isfinite(x)).sum(), "the number of NaNs and infinities must be 0"
    checked: Any = assert_that(x, count == 0, count, "asarray_chkfinite", need)
    return x if isinstance(checked, NDArray) else checked


def require(a: Any, dtype: DType | None = None, requirements: Any = None) -> NDArray:
    """Return `a`, or a copy if it lacks a property.

    `requirements` names "C" or "F" order, "W" for writable and "O" for owning its memory.

    >>> nd.require(nd.zeros((2, 3)), requirements="F").strides
    (8, 16)
    """
    wanted = {str(flag)[:1].upper() for flag in requirements or ()}
    if wanted - set("CFAWOE") or wanted >= {"C", "F"}:
        raise ValueError(
            f"require: requirements must be among C or F, A, W, O and E, got {requirements!r}"
        )
    order = "C" if "C" in wanted else "F" if "F" in wanted else "K"
    x = asarray(a, dtype, order)
    lacks = ("W" in wanted and not x.flags.writeable) or ("O" in wanted and not x.flags.owndata)
    return x.copy(order) if lacks else x
