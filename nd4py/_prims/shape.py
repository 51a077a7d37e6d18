"""Ops that move, view or convert elements without computing with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from nd4py._core.arrays.lib import as_operand
from nd4py._core.arrays.lib import cast as cast
from nd4py._core.arrays.lib import check_axis as check_axis
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array, ArrayLike, DType, ImportMapping, Ints, identity_grad, op

SECOND = slice(1, 2)
Order = Literal["C", "F"]


@op(
    "astype",
    method=True,
    grad=(identity_grad,),
    tf=ImportMapping("Cast", dtype="DstT"),
    onnx=ImportMapping("Cast", dtype=("to", onnx_type)),
)
def astype(x: ArrayLike, /, dtype: DType, *, copy: bool = True) -> Array:
    """Return `x` converted to `dtype`; with `copy=False`, a view if it has that type already."""


@op("copy", no_grad="stopping it is the purpose", tf=ImportMapping("StopGradient"))
def stop_gradient(x: ArrayLike, /) -> Array:
    """Return the values of `x`, as a constant to any gradient.

    >>> nd.grad(lambda x: x * nd.stop_gradient(x))(3.0)
    NDArray(3.)
    """


def _reshape_like_grad(
    grad: Array, _out: Array, x: Array, *_like: Array, **_attributes: Any
) -> Array:
    return reshape_like(grad, x)


@op("reshape_like", internal=True, grad=(_reshape_like_grad, None), shape_only=SECOND)
def reshape_like(x: ArrayLike, like: ArrayLike, /) -> Array:
    """Return `x` in the shape of `like`."""


@op("merge_axes", internal=True, grad=(_reshape_like_grad,))
def merge_axes(x: ArrayLike, /, counts: Ints) -> Array:
    """Return `x` with its first `counts[0]` axes as one, its next `counts[1]` as one, and so on."""


@op(
    "expand_dims",
    axes_of_result=True,
    grad=(_reshape_like_grad,),
    tf=ImportMapping("ExpandDims", axis=1),
    onnx=ImportMapping("Unsqueeze"),
)
def expand_dims(x: ArrayLike, /, axis: Ints = 0) -> Array:
    """Return a view with new axes of size 1, at the positions `axis` of the result.

    >>> nd.expand_dims(nd.zeros(3), (0, -1)).shape
    (1, 3, 1)
    """


@op(
    "squeeze",
    method=True,
    grad=(_reshape_like_grad,),
    tf=ImportMapping("Squeeze", axis=("squeeze_dims", lambda axes: axes or None)),
    onnx=ImportMapping("Squeeze"),
)
def squeeze(x: ArrayLike, /, axis: Ints | None = None) -> Array:
    """Return a view without the given axes of size 1, or without all of them.

    >>> nd.squeeze(nd.zeros((1, 3, 1)), 0).shape
    (3, 1)
    """


def _transpose_grad(grad: Array, _out: Array, x: Array, *, axes: tuple[int, ...] | None) -> Array:
    if axes is None:
        return transpose(grad)
    return transpose(grad, sorted(range(x.ndim), key=lambda place: axes[place] % x.ndim))


@op(
    "transpose",
    method="unpacked",
    grad=(_transpose_grad,),
    tf=ImportMapping("Transpose", axes=1),
    onnx=ImportMapping("Transpose", axes="perm"),
)
def transpose(x: ArrayLike, /, axes: Ints | None = None) -> Array:
    """Return a view with the axes in the order `axes`, reversed by default.

    >>> nd.transpose(nd.zeros((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """


@op("broadcast_like", internal=True, grad=(identity_grad, None), shape_only=SECOND)
def broadcast_like(x: ArrayLike, like: ArrayLike, /) -> Array:
    """Return a read-only view that repeats `x` to the shape of `like`."""


def broadcast_scalar_like(like: Array, value: Any, dtype: DType) -> Array:
    """Return a read-only view of one number in the shape of `like`."""
    return broadcast_like(as_operand(value, "full_like", dtype), like)


def _index_grad(grad: Array, _out: Array, x: Array, *, key: Ints) -> Array:
    return update_slice(broadcast_scalar_like(x, 0, grad.dtype), grad, key)


@op("slice", internal=True, grad=(_index_grad,))
def index(x: ArrayLike, /, key: Ints) -> Array:
    """Return the view `x[key]`, for a key that the engine has encoded."""


def _update_rest_grad(grad: Array, *_others: Array, key: Ints) -> Array:
    return update_slice(grad, 0, key)


def _update_values_grad(grad: Array, *_others: Array, key: Ints) -> Array:
    return index(grad, key)


@op("update_slice", internal=True, grad=(_update_rest_grad, _update_values_grad))
def update_slice(x: ArrayLike, values: ArrayLike, /, key: Ints) -> Array:
    """Return `x` with `values` at such a key."""


def _concat_grad(
    grad: Array, _out: Array, arrays: list[Array], *, axis: int | None
) -> Sequence[Array]:
    if axis is not None:
        return split_like(grad, arrays, axis)
    parts = split_like(grad, [merge_axes(x, x.ndim) for x in arrays], 0)
    return [reshape_like(part, x) for part, x in zip(parts, arrays, strict=True)]


@op(
    "concat",
    grad=_concat_grad,
    tf=ImportMapping("ConcatV2", axis=-1),
    onnx=ImportMapping("Concat", axis="axis"),
)
def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0) -> Array:
    """Return the arrays joined along an existing axis; `axis=None` flattens them first.

    >>> nd.concat([nd.asarray([1, 2]), nd.asarray([3])]).tolist()
    [1, 2, 3]
    """


def _split_grad(
    grads: Sequence[Array], _outs: Any, _x: Array, likes: list[Array], *, axis: int
) -> Sequence[Array | None]:
    return [concat(grads, axis), *[None] * len(likes)]


@op("split_like", internal=True, grad=_split_grad, shape_only=slice(1, None))
def split_like(x: ArrayLike, likes: Sequence[ArrayLike], /, axis: int) -> tuple[Array, ...]:
    """Return the views of `x` that `concat(likes, axis)` would have filled."""


@op("template", name="template", internal=True, no_grad="has no values", shape_only=slice(None))
def shape_token(sources: Sequence[ArrayLike], /, dims: Ints) -> Array:
    """Return a shape token with sizes taken from `sources`, for inputs that give only a shape."""


@op("extent", internal=True, no_grad="has no values")
def extent(count: ArrayLike, /, name: str) -> Array:
    """Return a shape token for a vector of `count` elements, for the function `name`."""


@op("size", internal=True, no_grad="does not depend on values", shape_only=slice(1))
def size(x: ArrayLike, /, axis: Ints | None, dtype: DType) -> Array:
    """Return the number of elements in the given axes, which a graph may not know yet."""
