"""Reductions. `axis` is an integer, a tuple of them, or None for all axes."""

from __future__ import annotations

import builtins
from typing import Any, Literal

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import Reduction
from nd4py._prims.complex import real
from nd4py._prims.logic import where
from nd4py._prims.opdef import (
    DISCRETE,
    Array,
    ArrayLike,
    DType,
    ImportMapping,
    Ints,
    may_be_empty,
    op,
)
from nd4py._prims.shape import SECOND, broadcast_like, cast, concat, expand_dims, size

Axes = tuple[int, ...] | None


def get_working_dtype(dtype: DataType) -> DataType:
    """Return the type that values of `dtype` are computed in."""
    return DataType.FLOAT if dtype.is_fp_type and dtype.width == 2 else dtype


def restore_axes(x: Array, axis: Axes, keepdims: bool) -> Array:
    """Put back the axes that a reduction dropped, as far as broadcasting needs them."""
    return x if keepdims or axis is None else expand_dims(x, axis)


def _sum_grad(grad: Array, _out: Array, x: Array, *, axis: Axes, keepdims: bool, **_: Any) -> Array:
    return broadcast_like(restore_axes(grad, axis, keepdims), x)


def _mean_grad(grad: Array, out: Array, x: Array, *, axis: Axes, keepdims: bool, **_: Any) -> Array:
    dtype = get_working_dtype(grad.dtype)
    share = cast(grad, dtype) / size(x, axis, dtype)
    share = share if share.dtype.is_complex else cast(share, x.dtype)
    return _sum_grad(share, out, x, axis=axis, keepdims=keepdims)


def _extreme_grad(grad: Array, out: Array, x: Array, *, axis: Axes, keepdims: bool) -> Array:
    chosen = (x == restore_axes(out, axis, keepdims)) | (x != x)
    ties = sum(chosen, axis, get_working_dtype(grad.dtype), keepdims=True)
    return where(chosen, restore_axes(grad, axis, keepdims) / ties, 0)


@op(
    Reduction("add", "total"),
    method=True,
    grad=(_sum_grad,),
    tf=ImportMapping("Sum", axis=1, keepdims="keep_dims"),
    onnx=ImportMapping("ReduceSum", keepdims="keepdims"),
)
def sum(
    x: ArrayLike, /, axis: Ints | None = None, dtype: DType | None = None, *, keepdims: bool = False
) -> Array:
    """Return the sum, added pairwise along every axis. Small integer types sum in 64 bits.

    >>> nd.sum([[1, 2], [3, 4]], axis=0).tolist()
    [4, 6]
    """


@op(
    Reduction("add", "mean"),
    method=True,
    grad=(_mean_grad,),
    tf=ImportMapping("Mean", axis=1, keepdims="keep_dims"),
    onnx=ImportMapping("ReduceMean", keepdims="keepdims"),
)
def mean(
    x: ArrayLike, /, axis: Ints | None = None, dtype: DType | None = None, *, keepdims: bool = False
) -> Array:
    """Return the mean; that of integers is float64, and that of nothing is NaN.

    >>> nd.mean([[1, 2], [3, 4]], axis=1).tolist()
    [1.5, 3.5]
    """


@op(
    Reduction("maximum", "extreme"),
    method=True,
    grad=(_extreme_grad,),
    tf=ImportMapping("Max", axis=1, keepdims="keep_dims"),
    onnx=ImportMapping("ReduceMax", keepdims="keepdims"),
)
def max(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the greatest element; NaN wins. Ties share the gradient equally.

    >>> nd.max([[1, 5], [3, 4]], axis=1).tolist()
    [5, 4]
    """


@op(
    Reduction("minimum", "extreme"),
    method=True,
    grad=(_extreme_grad,),
    tf=ImportMapping("Min", axis=1, keepdims="keep_dims"),
    onnx=ImportMapping("ReduceMin", keepdims="keepdims"),
)
def min(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the least element; NaN wins. Ties share the gradient equally.

    >>> nd.min([[1, 5], [3, 4]], axis=1).tolist()
    [1, 3]
    """


@op(
    Reduction("maximum", "place"),
    method=True,
    no_grad=DISCRETE,
    onnx=ImportMapping("ArgMax", axis="axis", keepdims=("keepdims", bool)),
    tf=ImportMapping("ArgMax", axis=1),
)
def argmax(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the index of the first greatest element, or of the first NaN.

    Over several axes, the index counts through them in row-major order.

    >>> nd.argmax([[1, 5], [4, 4]], axis=1).tolist()
    [1, 0]
    """


@op(
    Reduction("minimum", "place"),
    method=True,
    no_grad=DISCRETE,
    onnx=ImportMapping("ArgMin", axis="axis", keepdims=("keepdims", bool)),
    tf=ImportMapping("ArgMin", axis=1),
)
def argmin(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the index of the first least element, or of the first NaN.

    >>> nd.argmin([[5, 1], [4, 4]], axis=1).tolist()
    [1, 0]
    """


@op(
    Reduction("logical_or", "any"),
    method=True,
    no_grad=DISCRETE,
    tf=ImportMapping("Any", axis=1, keepdims="keep_dims"),
)
def any(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return whether any element is true.

    >>> nd.any([[0, 0], [0, 2]], axis=1).tolist()
    [False, True]
    """


@op(
    Reduction("logical_and", "all"),
    method=True,
    no_grad=DISCRETE,
    tf=ImportMapping("All", axis=1, keepdims="keep_dims"),
)
def all(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return whether every element is true.

    >>> nd.all([[1, 3], [0, 2]], axis=1).tolist()
    [True, False]
    """


@op(
    "sum_like",
    internal=True,
    grad=(lambda grad, _out, x, _like: broadcast_like(grad, x), None),
    shape_only=SECOND,
)
def sum_like(x: ArrayLike, like: ArrayLike, /) -> Array:
    """Return `x` summed over the axes along which `like` was broadcast to it."""


def find_extreme(x: Array, which: Literal["min", "max"], default: float) -> Array:
    """Return the least or the greatest element, or `default` if there is none."""
    if builtins.any(map(may_be_empty, x._dims)):
        x = concat([x, concat([x, asarray(default, x.dtype)], None)[:1]], None)
    return min(x) if which == "min" else max(x)


def unbroadcast(grad: Array, x: Array) -> Array:
    """Return a gradient in the shape and the type of `x`."""
    if grad.dtype.is_complex and not x.dtype.is_complex:
        grad = real(grad)
    return cast(grad if grad._dims == x._dims else sum_like(grad, x), x.dtype)
