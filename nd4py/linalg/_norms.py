"""Norms and condition numbers."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import NDArray, try_dot, try_ravel
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.composite import composite
from nd4py._prims import reductions
from nd4py._prims.arithmetic import maximum, sign, sqrt, square
from nd4py._prims.complex import conjugate_if_complex, from_parts
from nd4py._prims.dtypes import finfo, get_real_dtype
from nd4py._prims.logic import isnan, where
from nd4py._prims.opdef import Array, ArrayLike, Ints, get_public_shape
from nd4py._prims.shape import cast, expand_dims, squeeze, transpose
from nd4py._prims.validation import check_axes
from nd4py.linalg._determinants import sign_and_log
from nd4py.linalg._matrices import (
    as_matrices,
    fill_nan_where,
    find_largest,
    find_smallest,
    make_identity_like,
    round_to_dtype,
    to_working_dtype,
)
from nd4py.linalg._solving import inverted
from nd4py.linalg._svd import singular_values

Axes = tuple[int, ...]
Order = float | str | None
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
# Beyond the first number or its reciprocal, squares need scaling by the second, which is exact.
_SCALING = {DataType.FLOAT: (2.0**40, 2.0**88), DataType.DOUBLE: (2.0**480, 2.0**600)}


@composite(internal=True)
def _plain_length(x: ArrayLike, /, axis: Ints) -> Array:
    """Return the root of the sum of squares, with the axes kept."""
    squares = square(x.real) + square(x.imag) if x.dtype.is_complex else square(x)
    return sqrt(reductions.sum(squares, axis, keepdims=True))


def _compute_scaled_length(x: Array, axis: Axes) -> Array:
    top = find_largest(maximum(abs(x.real), abs(x.imag)) if x.dtype.is_complex else abs(x), axis)
    limit, step = _SCALING[top.dtype]
    scale = cast(where(top > limit, 1 / step, where(top < 1 / limit, step, 1.0)), top.dtype)
    scaled = from_parts(x.real * scale, x.imag * scale) if x.dtype.is_complex else x * scale
    return _plain_length(scaled, axis) / scale


def _compute_length(x: Array, axis: Axes) -> Array:
    """Return the 2-norm. Outside a graph, one pass shows whether scaling is needed."""
    if isinstance(x, NDArray) and x.size:
        plain = _plain_length(x, axis)
        least, most = (plain.item(),) * 2 if plain.size == 1 else (plain.min(), plain.max())
        limit = _SCALING[plain.dtype][0]
        if 1 / limit < least and most < limit:
            return plain
    return _p_norm(x, axis, 2.0)


def _try_length(x: Any) -> Array | None:
    """Return the 2-norm of all of a contiguous array by one dot product, or None if that needs more care."""
    flat = try_ravel(x)
    if flat is None or flat.dtype not in _SCALING:
        return None
    length, limit = sqrt(try_dot(flat, flat)), _SCALING[flat.dtype][0]
    return length if 1 / limit < float(length) < limit else None  # type: ignore[arg-type]


def _p_norm_grad(grad: Array, out: Array, x: Array, *, axis: Axes, p: float) -> Array:
    if p > 1:
        # At the origin 0 is a subgradient. The root makes the derivative of that NaN instead of 0.
        out = where(out == 0, 1 + sqrt(out), fill_nan_where(out, out == math.inf))
    if p == 2:
        return grad * (conjugate_if_complex(x) / out)
    if 0 < p < 1:  # the ratio of an element to the norm may underflow
        half = (p - 1) / 2
        return grad * conjugate_if_complex(sign(x)) * square(abs(x) ** half / out**half)
    return grad * conjugate_if_complex(sign(x)) * (abs(x) / out) ** (p - 1)


def _compute_fractional_norm(sizes: Array, scale: Array, axes: Axes, p: float) -> Array:
    """Return the norm for `abs(p) < 1`, in float64 because the root multiplies errors by `1 / p`.

    Sizes count even if their ratio to `scale` is out of range, and the result's ratio may be too.
    """
    sizes, scale = cast(sizes, DataType.DOUBLE), cast(scale, DataType.DOUBLE)
    total = reductions.sum(square(sizes ** (p / 2) / scale ** (p / 2)), axes, keepdims=True)
    root, quarter = total ** (1 / p), total ** (0.25 / p)
    in_range = (root >= finfo(root.dtype).tiny) & (root < math.inf)
    return where(in_range, scale * root, scale * quarter * quarter * quarter * quarter)


@composite(internal=True, grad=(_p_norm_grad,))
def _p_norm(x: ArrayLike, /, axis: Ints, p: float) -> Array:
    """Return `sum(abs(x) ** p) ** (1 / p)` with the axes kept, scaled so that no power overflows."""
    axes = check_axes("norm", axis, x.ndim)
    if not p or get_real_dtype(x.dtype) not in _SCALING:
        raise ValueError(
            f"norm: needs floats of at least 32 bits and a power other than 0, got {x.dtype} and {p}"
        )
    if p == 2:
        return _compute_scaled_length(x, axes)
    sizes = abs(x)
    scale = find_largest(sizes, axes) if p > 0 else find_smallest(sizes, axes)
    scale = where((scale > 0) & (scale < math.inf), scale, 1)
    if abs(p) < 1:
        return cast(_compute_fractional_norm(sizes, scale, axes, p), sizes.dtype)
    return reductions.sum((sizes / scale) ** p, axes, keepdims=True) ** (1 / p) * scale


def _compute_vector_norm(x: Array, axes: Axes, order: Any, name: str) -> Array:
    """Return the norm with the axes kept."""
    if not hasattr(order, "__float__") or math.isnan(order):
        raise ValueError(f"{name}: ord must be a number for vectors, got {order!r}")
    if order == math.inf:
        return find_largest(abs(x), axes)
    if order == -math.inf:
        return find_smallest(abs(x), axes)
    if order == 0:
        return reductions.sum(x != 0, axes, get_real_dtype(x.dtype), keepdims=True)
    if order == 1:
        return reductions.sum(abs(x), axes, keepdims=True)
    return _compute_length(x, axes) if order == 2 else _p_norm(x, axes, float(order))


def _check_order(order: Order, name: str) -> None:
    if order not in _MATRIX_ORDERS:
        raise ValueError(f"{name}: ord must be one of {_MATRIX_ORDERS} for matrices, got {order!r}")


def _compute_matrix_norm(x: Array, axes: Axes, order: Any, name: str) -> Array:
    """Return the norm with the axes, those of the rows and the columns, kept."""
    _check_order(order, name)
    if order == "fro":
        return _compute_length(x, axes)
    if order in ("nuc", 2, -2):
        others = [axis for axis in range(x.ndim) if axis not in axes]
        s = singular_values(transpose(x, (*others, *axes)), name)
        inner = 1 if order == "nuc" else order * math.inf
        return expand_dims(_compute_vector_norm(s, (-1,), inner, name)[..., 0], axes)
    summed, compared = axes if abs(order) == 1 else reversed(axes)
    return _compute_vector_norm(
        _compute_vector_norm(x, (summed,), 1, name), (compared,), order * math.inf, name
    )


def _finish(x: Array, axes: Axes, keepdims: bool, dtype: DataType) -> Array:
    return round_to_dtype(x if keepdims else squeeze(x, axes), dtype)


def vector_norm(
    x: ArrayLike, /, *, axis: Ints | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` over the axes, which overflows only if the result does.

    An `ord` of inf or -inf gives the greatest or the least magnitude, and 0 counts what is not 0.

    >>> nd.linalg.vector_norm([[3, 4], [3e300, 4e300]], axis=1).tolist()
    [5.0, 5e+300]
    """
    x, dtype = to_working_dtype(x, "vector_norm")
    axes = check_axes("vector_norm", axis, x.ndim)
    return _finish(_compute_vector_norm(x, axes, ord, "vector_norm"), axes, keepdims, dtype)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Order = "fro") -> Array:
    """Return a norm of each matrix.

    `ord` is "fro" for the root of the sum of squares, "nuc" for the sum of the singular values, or
    for the greatest column sum 1, singular value 2, or row sum inf. Their negatives give the least.

    >>> nd.linalg.matrix_norm([[1, -2], [3, 4]], ord=1)
    NDArray(6.)
    """
    x, dtype = to_working_dtype(as_matrices(x, "matrix_norm"), "matrix_norm")
    axes = (x.ndim - 2, x.ndim - 1)
    result = _compute_matrix_norm(x, axes, "fro" if ord is None else ord, "matrix_norm")
    return _finish(result, axes, keepdims, dtype)


def norm(
    x: ArrayLike, ord: Order = None, axis: Ints | None = None, keepdims: bool = False
) -> Array:
    """Return `vector_norm` over one axis or `matrix_norm` over two, as NumPy does.

    Without `ord`, it is the root of the sum of squares over any axes.

    >>> nd.linalg.norm([[3, 4], [5, 12]], axis=1)
    NDArray([ 5., 13.])
    """
    if ord is None and axis is None and not keepdims and (length := _try_length(x)) is not None:
        return length
    x, dtype = to_working_dtype(x, "norm")
    axes = check_axes("norm", axis, x.ndim)
    if ord is None or len(axes) == 1:
        result = _compute_vector_norm(x, axes, 2 if ord is None else ord, "norm")
    elif len(axes) == 2:
        result = _compute_matrix_norm(x, axes, "fro" if ord == "f" else ord, "norm")
    else:
        raise ShapeError(
            f"norm: ord needs one axis or two, got {len(axes)} of shape {get_public_shape(x)}"
        )
    return _finish(result, axes, keepdims, dtype)


def cond(x: ArrayLike, p: Order = None) -> Array:
    """Return the condition number in the `matrix_norm` of order `p`, by default 2.

    That of a singular matrix is inf, or as large as rounding leaves it.

    >>> nd.linalg.cond([[4, 0], [0, 0.5]])
    NDArray(8.)
    """
    x, dtype = to_working_dtype(as_matrices(x, "cond"), "cond")
    _check_order(2 if p is None else p, "cond")
    if 0 in x._dims[-2:]:
        raise ShapeError(
            f"cond: needs matrices that are not empty, got shape {get_public_shape(x)}"
        )
    if p in (None, 2, -2):
        s = singular_values(x, "cond")
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        return round_to_dtype(where(isnan(ratio), math.inf, ratio), dtype)
    axes, singular = (x.ndim - 2, x.ndim - 1), (sign_and_log(x, "cond")[0] == 0)[..., None, None]
    inverse = inverted(where(singular, make_identity_like(x), x), "cond")
    product = _compute_matrix_norm(x, axes, p, "cond") * _compute_matrix_norm(
        inverse, axes, p, "cond"
    )
    return _finish(where(singular, math.inf, fill_nan_where(product, singular)), axes, False, dtype)
