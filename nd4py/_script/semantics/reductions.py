"""Sums, extremes and short products, fused with the expression that they reduce."""

from __future__ import annotations

import dataclasses
from typing import Any

from nd4py._backend.elementwise import HALVES
from nd4py._backend.ir.nodes import BOOL, FLOAT64, Array, Op
from nd4py._backend.statements import (
    REDUCTIONS,
    count_elements,
    make_reduction,
    reduce_all,
    reduce_some,
)
from nd4py._core.dtypes import DataType
from nd4py._core.errors import AxisError, ShapeError
from nd4py._prims.dtypes import promote_types
from nd4py._prims.matmul import matmul
from nd4py._prims.validation import check_axes
from nd4py._script.semantics import library
from nd4py._script.semantics.constants import check_immutable
from nd4py._script.semantics.elementwise import (
    apply_elementwise,
    cast_node,
    get_shape,
    to_expression,
)
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.indexing import ELLIPSIS, select_view
from nd4py._script.semantics.values import (
    NONE,
    Const,
    Lazy,
    Number,
    PythonError,
    Tuple,
    Value,
    is_array,
    materialise,
)

FUNCTIONS = (*REDUCTIONS, "mean")
_FALSE = Const(False)
_FEW_TERMS = 3  # in each sum, up to which a product is little more than a pass over its result
_SMALL_PRODUCT = (
    1024  # multiplications up to which a plan's own cost would outweigh the matrix product's
)


def get_static(x: Value) -> Any:
    """Return a constant or a tuple of them as a Python value, and NotImplemented for anything else."""
    if isinstance(x, Tuple):
        items = tuple(map(get_static, x.items))
        return NotImplemented if any(item is NotImplemented for item in items) else items
    check_immutable(x)
    return x.value if isinstance(x, Const) else NotImplemented


def reduce_axes(
    t: Context, name: str, x: Value, axes: tuple[int, ...], dtype: DataType, keepdims: bool
) -> Value:
    """Return a reduction that is computed in `dtype`."""
    b, shape = t.b, get_shape(x)
    source = cast_node(b, to_expression(b, x, shape), dtype)
    for axis in axes if name in ("max", "min") else ():
        b.check(
            b.apply("not_equal", shape[axis], 0),
            ShapeError,
            f"{name}: axis {axis} must not be empty",
        )
    reduction = make_reduction(b, "sum" if name == "mean" else name, axes, dtype)
    if len(axes) == len(shape) and not keepdims:
        return Number(reduce_all(b, source, shape, reduction))
    result = reduce_some(b, source, shape, reduction)
    if not keepdims:
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        result.shape, result.strides = (
            tuple(own[axis] for axis in kept) for own in (result.shape, result.strides)
        )
    return result


def reduce(
    t: Context, name: str, x: Value, axis: Value = NONE, *, keepdims: Value = _FALSE
) -> Value:
    """Return `sum`, `max` or their kin, or NotImplemented where the engine's own reduction is as good."""
    wanted, keeps = get_static(axis), get_static(keepdims)
    if not is_array(x) or wanted is NotImplemented or keeps is NotImplemented or x.dtype in HALVES:
        return NotImplemented
    is_computed = not isinstance(x, Lazy) or x.array is not None or x.epoch != t.b.epoch
    rank = len(get_shape(x))
    if (is_computed and rank > 1 and not (t.b.loop_depth or t.knowledge.is_differentiated)) or (
        name in ("max", "min") and x.dtype.kind in "bc"
    ):
        return NotImplemented
    try:
        axes = check_axes(name, wanted, rank)
    except (AxisError, ShapeError, TypeError) as error:
        raise PythonError(type(error), str(error)) from None
    if not axes or (name == "prod" and (x.dtype.is_complex or t.knowledge.is_differentiated)):
        return NotImplemented
    dtype = BOOL if name in ("any", "all") else x.dtype
    if name in ("sum", "prod", "mean") and dtype.kind in "biu":
        dtype = (
            FLOAT64 if name == "mean" else DataType.UINT64 if dtype.kind == "u" else DataType.INT64
        )
    result = reduce_axes(t, name, x, axes, dtype, bool(keeps))
    if name != "mean":
        return result
    count = count_elements(t.b, [get_shape(x)[axis] for axis in axes])
    return apply_elementwise(t, "divide", result, Number(t.b.cast(count, dtype)))


def _check_terms(t: Context, first: Op, second: Op) -> None:
    message = "matmul: the summed axes must be equal, got sizes {} and {}"
    t.b.check(t.b.apply("equal", first, second), ShapeError, message, first, second)


def _with_size(x: Array, axis: int, size: Op) -> Array:
    shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
    return dataclasses.replace(x, shape=shape, is_contiguous=False)


def _multiply_inline(t: Context, x: Array, y: Array, dtype: DataType) -> Value:
    y = _with_size(y, 0, x.shape[-1])
    left = select_view(t, x, [ELLIPSIS, NONE]) if len(y.shape) == 2 else x
    return reduce_axes(
        t, "sum", apply_elementwise(t, "multiply", left, y), (len(x.shape) - 1,), dtype, False
    )


def multiply_matrices(t: Context, x: Value, y: Value) -> Value:
    """Return `x @ y`. Dot products are inline, and so are small matrix products inside a loop."""
    b, ranks = t.b, (len(get_shape(x)), len(get_shape(y)))

    def call_plan() -> Value:
        return library.call_library(t, "matmul", matmul, [x, y])

    if not (is_array(x) and is_array(y)) or max(ranks) > 2:
        return call_plan()
    dtype = promote_types(x.dtype, y.dtype)
    # The gradient of a product with a vector is then added in place, without a whole matrix in between.
    is_inline = t.knowledge.is_differentiated and min(ranks) == 1
    if dtype is BOOL or dtype in HALVES or (max(ranks) == 2 and not (b.loop_depth or is_inline)):
        return call_plan()
    _check_terms(t, get_shape(x)[-1], get_shape(y)[0])
    if ranks == (1, 1):
        b.remember(("covers", get_shape(x)[0], get_shape(y)[0]), get_shape(x)[0])
        return reduce_axes(t, "sum", apply_elementwise(t, "multiply", x, y), (0,), dtype, False)
    x, y = materialise(b, x), materialise(b, y)
    if is_inline:
        return _multiply_inline(t, x, y, dtype)
    work = b.apply(
        "multiply", *(b.cast(count_elements(b, shape), FLOAT64) for shape in (x.shape, y.shape[1:]))
    )
    has_few_terms = b.apply("less_equal", y.shape[0], _FEW_TERMS)
    return t.choose(
        b.apply("logical_or", b.apply("less_equal", work, float(_SMALL_PRODUCT)), has_few_terms),
        lambda: _multiply_inline(t, x, y, dtype),
        call_plan,
    )
