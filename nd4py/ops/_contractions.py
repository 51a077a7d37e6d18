"""Products that sum over any axes. Each is arranged as one matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.ops._arguments import check_axes, integer, is_sequence, operand
from nd4py.ops._complex import conjugated
from nd4py.ops._dimensions import at_least, moved, reshaped, resized, sized, sizes_of
from nd4py.ops._joining import stack
from nd4py.ops._record import Array, ArrayLike, op, shown_shape
from nd4py.ops._reductions import working_dtype
from nd4py.ops._replaying import replayed
from nd4py.ops._shapes import cast, check_axis, expand_dims, merge_axes, require_shape, transpose
from nd4py.ops._types import promoted
from nd4py.ops._wrapping import method, takes_out

__all__ = ["cross", "dot", "inner", "kron", "outer", "tensordot", "vdot", "vecdot"]


def contracted(name: str, a: Array, b: Array, batch: int, summed: int) -> Array:
    """Sum over the last `summed` axes of `a`, and those of `b` that follow the `batch` axes of both."""
    rows, columns = sizes_of(a)[batch : a.ndim - summed], sizes_of(b)[batch + summed :]
    if a._dims[a.ndim - summed :] != b._dims[batch : batch + summed]:
        wanted = sized([*sizes_of(b)[:batch], *sizes_of(a)[a.ndim - summed :], *columns])
        need = (
            "the summed axes must be equal, which needs a second operand, once arranged, of shape"
        )
        b = require_shape(b, wanted, name, need)
    left = merge_axes(a, [*[1] * batch, len(rows), summed])
    right = merge_axes(b, [*[1] * batch, summed, len(columns)])
    if batch and summed and not rows + columns:  # a matrix product for each would be all overhead
        return vecdot(conjugated(left[..., 0, :]), right[..., 0])
    product = left @ right if summed else left * right
    return reshaped(product, [*sizes_of(product)[:batch], *rows, *columns])


def _summed(name: str, a: Array, b: Array, a_axes: Sequence[int], b_axes: Sequence[int]) -> Array:
    for one, other in zip(a_axes, b_axes, strict=True):
        if 0 <= a._dims[one] != b._dims[other] >= 0:
            raise ShapeError(
                f"{name}: axis {one} of the first shape must equal axis {other} of the second, "
                f"got {shown_shape(a)} and {shown_shape(b)}"
            )
    a = transpose(a, [*(axis for axis in range(a.ndim) if axis not in a_axes), *a_axes])
    b = transpose(b, [*b_axes, *(axis for axis in range(b.ndim) if axis not in b_axes)])
    return contracted(name, a, b, 0, len(a_axes))


@replayed
def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Array:
    """Return the sum of products over the last `axes` axes of `x1` and the first of `x2`.

    `axes` may also be a pair that lists them for each.

    >>> nd.tensordot(nd.ones((2, 3, 4)), nd.ones((4, 3)), ([1, 2], [1, 0])).tolist()
    [12.0, 12.0]
    """
    name = "tensordot"
    a, b = as_operand(x1, name), as_operand(x2, name)
    if not is_sequence(axes):
        count = integer(name, "axes", axes, 0, RANK_LIMIT)
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise ValueError(f"{name}: axes must be a number or a pair, got {axes!r}")
    a_axes, b_axes = check_axes(name, axes[0], a.ndim), check_axes(name, axes[1], b.ndim)
    if len(a_axes) != len(b_axes):
        raise ShapeError(f"{name}: axes must list equally many for both, got {axes!r}")
    return _summed(name, a, b, a_axes, b_axes)


@method
@takes_out
def dot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the sum of products over the last axis of `x1`, and the last but one of `x2`.

    A vector is summed along its only axis, and a scalar just multiplies.

    >>> nd.dot([1, 2], [3, 4])
    NDArray(11)
    """
    a, b = as_operand(x1, "dot"), as_operand(x2, "dot")
    if not (a.ndim and b.ndim):
        return a * b
    if b.ndim <= 2 and a._dims[-1] == b._dims[0]:
        return a @ b
    return _summed("dot", a, b, [a.ndim - 1], [max(b.ndim - 2, 0)])


def inner(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the sum of products over the last axis of both.

    >>> nd.inner([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
    a, b = as_operand(x1, "inner"), as_operand(x2, "inner")
    return _summed("inner", a, b, [a.ndim - 1], [b.ndim - 1]) if a.ndim and b.ndim else a * b


def _vectors(name: str, *values: ArrayLike) -> list[Array]:
    return [merge_axes(x, x.ndim) for x in (as_operand(value, name) for value in values)]


def vdot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the sum of `conj(x1) * x2` over all elements.

    >>> nd.vdot([1j, 2], [1j, 2])
    NDArray(5.+0.j)
    """
    a, b = _vectors("vdot", x1, x2)
    return _summed("vdot", conjugated(a), b, [0], [0])


@takes_out
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the matrix of each element of `x1` times each of `x2`. Both are flattened.

    >>> nd.outer([1, 2], [1, 10]).tolist()
    [[1, 10], [2, 20]]
    """
    a, b = _vectors("outer", x1, x2)
    return expand_dims(a, 1) * b


def kron(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the Kronecker product: `x2` times each element of `x1`, in blocks.

    >>> nd.kron([1, 10], [1, 2, 3]).tolist()
    [1, 2, 3, 10, 20, 30]
    """
    a, b = as_operand(x1, "kron"), as_operand(x2, "kron")
    ndim = max(a.ndim, b.ndim)
    a = expand_dims(at_least(a, ndim), range(1, 2 * ndim, 2))
    b = expand_dims(at_least(b, ndim), range(0, 2 * ndim, 2))
    return merge_axes(a * b, [2] * ndim)


@op()
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the sum of `conj(x1) * x2` along an axis of equal size. The other axes broadcast.

    >>> nd.vecdot([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
    a, b = (moved(x, check_axis("vecdot", axis, x.ndim), -1) for x in promoted("vecdot", x1, x2))
    need = "the vectors must be equally long, which needs an x2, with that axis last, of shape"
    b = require_shape(b, sized(resized(b, -1, sizes_of(a)[-1])), "vecdot", need)
    if a.dtype is DataType.BOOL:
        return (a & b).any(-1)
    working = working_dtype(a.dtype)
    return cast((conjugated(cast(a, working)) * cast(b, working)).sum(-1, working), a.dtype)


@replayed
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the cross products of vectors of three elements, which lie along `axis`.

    >>> nd.cross([1, 0, 0], [0, 1, 0]).tolist()
    [0, 0, 1]
    """
    need = "each vector must have 3 elements, which needs, with that axis last, the shape"
    given = (operand("cross", "each operand", x, 1) for x in promoted("cross", x1, x2))
    rows = (moved(x, check_axis("cross", axis, x.ndim), -1) for x in given)
    a, b = (require_shape(x, sized(resized(x, -1, 3)), "cross", need) for x in rows)
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, axis)
