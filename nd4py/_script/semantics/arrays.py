"""The functions that make arrays and views, which are too cheap for a plan.

Each takes abstract values, and returns NotImplemented for arguments that it leaves to the library.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

from nd4py._backend.ir.nodes import FLOAT64, Array, Op
from nd4py._backend.statements import (
    allocate_array,
    compute_array,
    compute_strides,
    count_elements,
    make_leaf,
)
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._prims.dtypes import get_real_dtype, promote_types
from nd4py._prims.validation import check_axes
from nd4py._script.semantics import lists
from nd4py._script.semantics.elementwise import (
    apply_elementwise,
    cast_node,
    convert_scalar,
    get_shape,
    make_result,
    to_expression,
)
from nd4py._script.semantics.fields import get_type
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.indexing import ELLIPSIS, assign, select_view
from nd4py._script.semantics.numbers import to_integer
from nd4py._script.semantics.reductions import get_static, multiply_matrices
from nd4py._script.semantics.values import (
    NONE,
    Const,
    Lazy,
    List,
    Number,
    PythonError,
    Slice,
    Tuple,
    Union,
    Value,
    is_array,
    is_none,
    is_number,
    is_python_number,
    materialise,
)

_WHOLE, _REVERSED = Slice(NONE, NONE, NONE), Slice(NONE, NONE, Const(-1))


def read_dtype(dtype: Value, default: DataType) -> DataType:
    """Return the type that a `dtype` argument names."""
    try:
        return default if is_none(dtype) else as_data_type(get_static(dtype), "dtype")
    except DataTypeError as error:
        raise PythonError(DataTypeError, str(error)) from None


def _read_sizes(t: Context, shape: Value) -> list[Op] | None:
    sizes = shape.items if isinstance(shape, Tuple) else (shape,)
    if not all(is_number(x) or isinstance(x, Union) for x in sizes):
        return None
    return [to_integer(t, x, "a size") for x in sizes]


def full(t: Context, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    """Also `empty`, with None for the value."""
    sizes = _read_sizes(t, shape)
    if sizes is None or not (is_none(fill_value) or is_number(fill_value)):
        return NotImplemented
    for size in sizes:
        t.b.check(
            t.b.apply("greater_equal", size, 0),
            ShapeError,
            "a size must not be negative, got {}",
            size,
        )
    x = allocate_array(
        t.b,
        sizes,
        read_dtype(dtype, FLOAT64 if is_none(fill_value) else get_type(fill_value).dtype),
    )
    if not is_none(fill_value):
        assign(t, x, Number(convert_scalar(t, fill_value, x.dtype)), is_new=True)
    return x


def _make_filler(value: Any) -> Any:
    def fill(t: Context, shape: Value, dtype: Value = NONE) -> Value:
        return full(t, shape, Const(value), dtype)

    return fill


def full_like(t: Context, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    """The result is row-major, whatever the order of `a`."""
    if not is_array(a):
        return NotImplemented
    shape = Tuple(tuple(Number(size, True) for size in get_shape(a)))
    return full(t, shape, fill_value, Const(read_dtype(dtype, a.dtype)))


def _make_like_filler(value: Any) -> Any:
    def fill(t: Context, a: Value, dtype: Value = NONE) -> Value:
        return full_like(t, a, Const(value), dtype)

    return fill


def astype(t: Context, x: Value, dtype: Value) -> Value:
    """Also `copy`, with None for the type."""
    if isinstance(x, Number):
        return Number(cast_node(t.b, x.op, read_dtype(dtype, x.dtype)))
    if not is_array(x):
        return NotImplemented
    shape = get_shape(x)
    return make_result(
        t, cast_node(t.b, to_expression(t.b, x, shape), read_dtype(dtype, x.dtype)), shape
    )


def _list_elements(x: Value) -> tuple[tuple[int, ...], list[Value]] | None:
    """Return the shape and the numbers of nested tuples."""
    if not isinstance(x, Tuple):
        return ((), [x]) if is_number(x) else None
    parts = [_list_elements(item) for item in x.items]
    if not parts or None in parts or len({part[0] for part in parts if part}) > 1:
        return None
    found = [part for part in parts if part]
    return (len(found), *found[0][0]), [number for part in found for number in part[1]]


def array(t: Context, object: Value, dtype: Value = NONE) -> Value:
    """Nested numbers are stored one by one."""
    if isinstance(object, List) and t.knowledge.is_differentiated:
        object = lists.to_array(t, object)
    if isinstance(object, List) and (view := lists.view_numbers(t, object)):
        is_checked = (
            object.type.item.weak
            and read_dtype(dtype, view.dtype).is_int_type
            and not is_none(dtype)
        )
        return NotImplemented if is_checked else materialise(t.b, astype(t, view, dtype))
    if is_array(object):
        return astype(t, object, dtype)
    found = _list_elements(object)
    if (
        found is None
        or len(found[1]) > 64
        or any(
            type(getattr(x, "value", 0)) is int and abs(getattr(x, "value", 0)) >= 2**63
            for x in found[1]
        )
    ):
        return NotImplemented
    b, (shape, numbers) = t.b, found
    common = functools.reduce(promote_types, (get_type(x).dtype for x in numbers))
    x = allocate_array(b, [b.const(size) for size in shape], read_dtype(dtype, common))
    for place, number in enumerate(numbers):
        element = dataclasses.replace(
            x, data=b.offset(x.data, place * x.dtype.width), shape=(), strides=()
        )
        b.store(element, convert_scalar(t, number, x.dtype))
    return x


def asarray(t: Context, a: Value, dtype: Value = NONE) -> Value:
    """An array of the right type stays as it is."""
    is_same = isinstance(a, Array | Lazy) and read_dtype(dtype, a.dtype) is a.dtype
    return a if is_same else array(t, a, dtype)


def _permute(t: Context, x: Array, order: list[int]) -> Array:
    shape, strides = (tuple(own[axis] for axis in order) for own in (x.shape, x.strides))
    is_contiguous = x.is_contiguous and order == sorted(order)
    return dataclasses.replace(
        x, shape=shape, strides=strides, is_contiguous=is_contiguous, home=t.b.block
    )


def _read_axes(name: str, axes: Value, rank: int) -> list[int] | None:
    try:
        return (
            None
            if get_static(axes) is NotImplemented
            else list(check_axes(name, get_static(axes), rank))
        )
    except (ShapeError, TypeError) as error:
        raise PythonError(type(error), str(error)) from None


def transpose(t: Context, a: Value, axes: Value = NONE) -> Value:
    """Return a view with the axes in another order."""
    order = _read_axes("transpose", axes, len(get_shape(a))) if is_array(a) else None
    if order is None or len(order) != len(get_shape(a)):
        return NotImplemented
    return _permute(t, materialise(t.b, a), order[::-1] if is_none(axes) else order)


def flip(t: Context, m: Value, axis: Value = NONE) -> Value:
    """Return a view with some axes reversed."""
    axes = _read_axes("flip", axis, len(get_shape(m))) if is_array(m) else None
    if axes is None:
        return NotImplemented
    x = materialise(t.b, m)
    return select_view(
        t, x, [_REVERSED if place in axes else _WHOLE for place in range(len(x.shape))]
    )


def reshape(t: Context, a: Value, shape: Value) -> Value:
    """Only a contiguous array is sure to have a view of any shape."""
    x = materialise(t.b, a)
    sizes = _read_sizes(t, shape) if isinstance(x, Array) and x.is_contiguous else None
    if sizes is None:
        return NotImplemented
    b, total, t.findings.uses_order = t.b, count_elements(t.b, x.shape), True
    message = "reshape: the sizes, of which one may be -1, must multiply to {}"
    known, open_count = b.const(1), b.const(0)
    for size in sizes:
        is_open = b.apply("less", size, 0)
        known = b.checked(
            "multiply",
            known,
            b.select(is_open, 1, size),
            ShapeError,
            "reshape: the shape is too large",
        )
        open_count = b.apply("add", open_count, b.cast(is_open, size.type))
    rest = b.apply("floor_divide", total, known)
    sizes = [b.select(b.apply("less", size, 0), rest, size) for size in sizes]
    is_clear = b.apply("less_equal", open_count, b.cast(b.apply("not_equal", known, 0), total.type))
    fits = b.apply("logical_and", is_clear, b.apply("equal", count_elements(b, sizes), total))
    b.check(fits, ShapeError, message, total)
    return dataclasses.replace(
        x, shape=tuple(sizes), strides=compute_strides(b, sizes, x.dtype), home=b.block
    )


def ravel(t: Context, a: Value) -> Value:
    """Return a contiguous array as a vector."""
    x = materialise(t.b, a)
    if not (isinstance(x, Array) and x.is_contiguous):
        return NotImplemented
    t.findings.uses_order = True
    shape, strides = (count_elements(t.b, x.shape),), (t.b.const(x.dtype.width),)
    return dataclasses.replace(x, shape=shape, strides=strides, home=t.b.block)


def flatten(t: Context, a: Value) -> Value:
    """Return a copy as a vector."""
    return ravel(t, astype(t, a, NONE)) if is_array(a) else NotImplemented


def repeat(t: Context, a: Value, repeats: Value, axis: Value = NONE) -> Value:
    """Repeat each slice along an axis equally often."""
    axes = (
        _read_axes("repeat", axis, len(get_shape(a)))
        if is_array(a) and type(get_static(axis)) is int
        else None
    )
    if not (axes and is_number(repeats) and get_type(repeats).dtype.kind == "i"):
        return NotImplemented
    b, x, count, after = t.b, materialise(t.b, a), to_integer(t, repeats, "repeats"), axes[0] + 1
    b.check(
        b.apply("greater_equal", count, 0),
        ValueError,
        "repeat: repeats must not be negative, got {}",
        count,
    )
    view = select_view(t, x, [*[_WHOLE] * after, NONE])
    result = compute_array(b, make_leaf(view), (*x.shape[:after], count, *x.shape[after:]), x.dtype)
    shape = (
        *x.shape[: after - 1],
        b.apply("multiply", x.shape[after - 1], count),
        *x.shape[after:],
    )
    return dataclasses.replace(result, shape=shape, strides=compute_strides(b, shape, x.dtype))


def take_part(t: Context, x: Value, name: str) -> Value:
    """Return `real` or `imag`: for a complex array, a view."""
    if not (is_number(x) or is_array(x)):
        return NotImplemented
    dtype = get_type(x).dtype
    if not dtype.is_complex:
        if is_array(x):
            return x if name == "real" else NotImplemented
        dtype = DataType.INT64 if is_python_number(x) and dtype is DataType.BOOL else dtype
        return Number(
            convert_scalar(t, x if name == "real" else Const(0), dtype), is_python_number(x)
        )
    part = get_real_dtype(dtype)
    if not is_array(x):
        return Number(
            t.b.share("apply", part, convert_scalar(t, x, dtype), attr=name), is_python_number(x)
        )
    x = materialise(t.b, x)
    data = t.b.offset(x.data, part.width * (name == "imag"))
    return dataclasses.replace(x, data=data, dtype=part, is_contiguous=False, home=None)


def apply_outer(t: Context, name: str, a: Value, b: Value) -> Value:
    """Apply an element-wise op to every pair of elements."""
    if not (is_array(a) and is_array(b)):
        return NotImplemented
    spread = select_view(t, materialise(t.b, a), [ELLIPSIS, *[NONE] * len(get_shape(b))])
    return apply_elementwise(t, name, spread, b)


def outer(t: Context, a: Value, b: Value) -> Value:
    """Return the outer product of two vectors."""
    return (
        apply_outer(t, "multiply", a, b)
        if len(get_shape(a)) == len(get_shape(b)) == 1
        else NotImplemented
    )


def dot(t: Context, a: Value, b: Value) -> Value:
    """For vectors and matrices, this is `@`."""
    return (
        multiply_matrices(t, a, b) if is_array(a) and 0 < len(get_shape(b)) <= 2 else NotImplemented
    )


def where(t: Context, condition: Value, x: Value, y: Value, /) -> Value:
    """The form with three arguments is element-wise."""
    return apply_elementwise(t, "where", condition, x, y)


def clip(t: Context, a: Value, a_min: Value, a_max: Value) -> Value:
    """A Python integer beyond the range of the array's type is no limit, which the library knows."""
    is_narrow = (
        isinstance(a, Number | Array | Lazy)
        and a.dtype.kind in "biu"
        and a.dtype is not DataType.INT64
    )
    for limit in (a_min, a_max) if is_narrow else ():
        if is_python_number(limit) and not (
            isinstance(limit, Const) and 0 <= limit.value.real < 128
        ):
            return NotImplemented
    return apply_elementwise(t, "clip", a, a_min, a_max)


def fill(t: Context, a: Value, value: Value) -> Value:
    """Set every element."""
    if not (is_array(a) and is_number(value)):
        return NotImplemented
    assign(t, materialise(t.b, a), value)
    return NONE


FUNCTIONS: dict[str, Any] = {
    "full": full,
    "zeros": _make_filler(0.0),
    "ones": _make_filler(1.0),
    "empty": _make_filler(None),
    "NDArray": _make_filler(None),
    "full_like": full_like,
    "zeros_like": _make_like_filler(0),
    "ones_like": _make_like_filler(1),
    "empty_like": _make_like_filler(None),
    "astype": astype,
    "copy": lambda t, a: astype(t, a, NONE),
    "array": array,
    "asarray": asarray,
    "transpose": transpose,
    "flip": flip,
    "reshape": reshape,
    "ravel": ravel,
    "flatten": flatten,
    "repeat": repeat,
    "real": lambda t, x: take_part(t, x, "real"),
    "imag": lambda t, x: take_part(t, x, "imag"),
    "outer": outer,
    "dot": dot,
    "matmul": multiply_matrices,
    "where": where,
    "clip": clip,
    "fill": fill,
}
