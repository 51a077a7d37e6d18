"""Running sums and products, their inverse `diff`, and `prod`, whose gradient they give."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._core.kernels.lib import Reduction
from nd4py._ops.decorators import method, takes_out
from nd4py._ops.manipulation import flip
from nd4py._prims.opdef import (
    Array,
    ArrayLike,
    DType,
    ImportMapping,
    Ints,
    get_public_shape,
    op,
    publish_as,
)
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import (
    broadcast_like,
    cast,
    check_axis,
    concat,
    expand_dims,
    reshape_like,
    transpose,
)
from nd4py._prims.symbolic_shapes import (
    as_rows,
    broadcast_scalar,
    copy_array,
    expand_to_rank,
    get_sizes,
    make_axis_key,
    make_shape,
    replace_size,
    reshape_to,
)
from nd4py._prims.validation import check_axes, check_integer, check_operand, flatten_if_no_axis


def _prepend(first: int, x: Array, axis: int) -> Array:
    return concat([broadcast_scalar(replace_size(x, axis, 1), first, x.dtype), x], axis)


def _shift_forward(first: int, x: Array, axis: int) -> Array:
    """Return `x` moved on by one place along `axis`, behind `first`."""
    return reshape_like(_prepend(first, x, axis)[make_axis_key(axis % x.ndim, slice(-1))], x)


def _recur_backward(grad: Array, factors: Array, axis: int) -> Array:
    return flip(
        linear_recurrence(flip(grad, axis), _shift_forward(0, flip(factors, axis), axis), axis),
        axis,
    )


def _recur_grad(grad: Array, out: Array, _x: Array, factors: Array, *, axis: int) -> list[Array]:
    back = _recur_backward(grad, factors, axis)
    return [back, back * _shift_forward(0, out, axis)]


@op("recur", name="recur", internal=True, grad=_recur_grad)
def linear_recurrence(x: ArrayLike, factors: ArrayLike, /, axis: int) -> Array:
    """Return y, where `y[0] = x[0]` and `y[i] = x[i] + factors[i] * y[i - 1]` along `axis`."""


def _running_sum_grad(grad: Array, _out: Array, _x: Array, *, axis: int, **_: Any) -> Array:
    return flip(_running_sum(flip(grad, axis), axis), axis)


@op(
    "cumulative_sum",
    name="cumulative_sum",
    grad=(_running_sum_grad,),
    tf=ImportMapping("Cumsum", axis=1),
    onnx=ImportMapping("CumSum"),
)
def _running_sum(x: ArrayLike, /, axis: int, dtype: DType | None = None) -> Array:
    """The op behind `cumulative_sum`, which needs an axis."""


def _running_product_grad(grad: Array, out: Array, x: Array, *, axis: int, **_: Any) -> Array:
    # No division, so zeros are fine.
    return _shift_forward(1, out, axis) * _recur_backward(grad, x, axis)


@op(
    "cumulative_prod",
    name="cumulative_prod",
    grad=(_running_product_grad,),
    tf=ImportMapping("Cumprod", axis=1),
)
def _running_product(x: ArrayLike, /, axis: int, dtype: DType | None = None) -> Array:
    """The op behind `cumulative_prod`, which needs an axis."""


def _accumulate(
    name: str, scan: Any, x: Any, axis: int | None, dtype: Any, first: int | None
) -> Array:
    x = expand_to_rank(as_operand(x, name), 1)
    if axis is None and x.ndim > 1:
        raise ShapeError(
            f"{name}: axis must be given for several dimensions, got shape {get_public_shape(x)}"
        )
    axis = check_axis(name, 0 if axis is None else axis, x.ndim)
    result: Array = scan(x, axis, dtype)
    return result if first is None else _prepend(first, result, axis)


@publish_as(_running_sum)
@takes_out
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """Return the running sum along an axis, which only a vector may leave out.

    The types are those of `sum`. Floats are added in float64. `include_initial` puts 0 first.

    >>> nd.cumulative_sum([1, 2, 3], include_initial=True).tolist()
    [0, 1, 3, 6]
    """
    initial = 0 if include_initial else None
    return _accumulate("cumulative_sum", _running_sum, x, axis, dtype, initial)


@publish_as(_running_product)
@takes_out
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """As `cumulative_sum`, with products. `include_initial` puts 1 first.

    >>> nd.cumulative_prod([2, 3, 4]).tolist()
    [2, 6, 24]
    """
    initial = 1 if include_initial else None
    return _accumulate("cumulative_prod", _running_product, x, axis, dtype, initial)


@method
@takes_out
def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: DType | None = None) -> Array:
    """Return the running sum along `axis`; None flattens `x`.

    >>> nd.cumsum([[1, 2], [3, 4]]).tolist()
    [1, 3, 6, 10]
    """
    return _running_sum(*flatten_if_no_axis("cumsum", x, axis), dtype)


@method
@takes_out
def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: DType | None = None) -> Array:
    """Return the running product along `axis`; None flattens `x`.

    >>> nd.cumprod([[1, 2], [3, 4]], axis=0).tolist()
    [[1, 2], [3, 8]]
    """
    return _running_product(*flatten_if_no_axis("cumprod", x, axis), dtype)


def _prod_grad(
    grad: Array, _out: Array, x: Array, *, axis: Ints | None, keepdims: bool, **_: Any
) -> Array:
    axes = check_axes("prod", axis, x.ndim)
    order = [*(place for place in range(x.ndim) if place not in axes), *axes]
    rows = as_rows(cast(x, get_working_dtype(grad.dtype)), axes)
    before, after = (_shift_forward(1, _running_product(r, -1), -1) for r in (rows, flip(rows, -1)))
    others = reshape_to(before * flip(after, -1), get_sizes(x, order))
    others = transpose(others, sorted(range(x.ndim), key=order.__getitem__))
    return (grad if keepdims else expand_dims(grad, axes)) * others


@op(
    Reduction("multiply", "total"),
    method=True,
    grad=(_prod_grad,),
    tf=ImportMapping("Prod", axis=1, keepdims="keep_dims"),
    onnx=ImportMapping("ReduceProd", keepdims="keepdims"),
)
def prod(
    x: ArrayLike, /, axis: Ints | None = None, dtype: DType | None = None, *, keepdims: bool = False
) -> Array:
    """Return the product. Small integer types multiply in 64 bits.

    >>> nd.prod([[1, 2], [3, 4]], axis=0).tolist()
    [3, 8]
    """


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Return the differences between neighbours along `axis`, taken `n` times.

    `prepend` and `append` are joined to `x` first. Bools differ or do not.

    >>> nd.diff([1, 4, 9], prepend=0).tolist()
    [1, 3, 5]
    """
    x = check_operand("diff", "x", x, 1)
    axis, n = check_axis("diff", axis, x.ndim), check_integer("diff", "n", n, 0)
    if not n:
        return copy_array(x)
    parts = [as_operand(part, "diff") for part in (prepend, x, append) if part is not None]
    if len(parts) > 1:
        edge = make_shape(replace_size(x, axis, 1))
        x = concat([part if part.ndim else broadcast_like(part, edge) for part in parts], axis)
    if 0 <= x._dims[axis] <= n or 0 in x._dims:  # nothing is left to subtract
        return copy_array(x[make_axis_key(axis, slice(n, None))])
    for _ in range(n if x._dims[axis] >= 0 else check_integer("diff", "n", n, most=1000)):
        later, earlier = x[make_axis_key(axis, slice(1, None))], x[make_axis_key(axis, slice(-1))]
        x = later != earlier if x.dtype is DataType.BOOL else later - earlier
    return x  # type: ignore[no-any-return]
