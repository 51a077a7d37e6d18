"""Reading and writing by keys. Integers, slices, None and the ellipsis are arithmetic on sizes and strides."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

from nd4py._backend.elementwise import combine
from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import BOOL, Array, Op, Selection, Span
from nd4py._backend.statements import count_elements, make_leaf, run_statement
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._prims.dtypes import can_cast
from nd4py._script.semantics import library, selection
from nd4py._script.semantics.constants import check_immutable
from nd4py._script.semantics.elementwise import (
    cast_node,
    convert_scalar,
    get_shape,
    to_expression,
)
from nd4py._script.semantics.fields import describe
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.numbers import to_integer, to_python_integer
from nd4py._script.semantics.values import (
    Const,
    Lazy,
    List,
    Number,
    PythonError,
    Range,
    Slice,
    Tuple,
    Value,
    is_none,
    is_number,
    is_python_number,
    materialise,
)

ELLIPSIS = Const(...)


def _is_ellipsis(x: Value) -> bool:
    return isinstance(x, Const) and x.value is ...


def list_entries(key: Value) -> tuple[Value, ...]:
    """Return the entries of a key."""
    return key.items if isinstance(key, Tuple) and key.kind is not list else (key,)


def is_plain_key(key: Value) -> bool:
    """Return whether a key has no arrays, lists or bools."""

    def is_plain(x: Value) -> bool:
        if isinstance(x, Const):
            return type(x.value) is not bool
        return (
            x.dtype is not BOOL
            if isinstance(x, Number)
            else not isinstance(x, Array | Lazy | List | Tuple | Range)
        )

    return all(map(is_plain, list_entries(key)))


def _clip_bound(b: Builder, bound: Op, size: Op, low: int) -> Op:
    """Count a bound from the front, and keep it from `low` to `size + low`."""
    from_end = b.apply("maximum", b.apply("add", bound, size), low)
    inside = b.apply("minimum", bound, b.apply("add", size, low))
    return b.select(b.apply("less", bound, 0), from_end, inside)


def _count_steps(b: Builder, span: Op, step: Op) -> Op:
    """Return how many positive steps start inside a span, which may be negative."""
    if step.constant == 1:
        return b.apply("maximum", span, 0)
    count = b.apply("add", b.apply("floor_divide", b.apply("subtract", span, 1), step), 1)
    return b.apply("maximum", count, 0)


def resolve_slice(t: Context, entry: Slice, size: Op) -> tuple[Op, Op, Op]:
    """Return the start, the step and the length of a slice. The start of an empty one may be out of range."""
    b = t.b
    start, stop, step = (
        None if is_none(x) else to_integer(t, x, "a slice's bound")
        for x in (entry.start, entry.stop, entry.step)
    )
    step = step or b.const(1)
    b.check(b.apply("not_equal", step, 0), ValueError, "slice step cannot be zero")
    step = b.apply("maximum", step, -(2**63) + 1)

    def go_forward() -> tuple[Op, Op]:
        front, back = (
            0 if start is None else start.constant,
            None if stop is None else stop.constant,
        )
        if front is not None and front >= 0 and (stop is None or (back is not None and back < 0)):
            # So [1:-1], [2:] and [:-2] have the very same length, and need no check against each other.
            cut = min(front - (back or 0), 2**62)
            span = b.apply("subtract", size, cut)
            return b.const(front), span if not cut and step.constant == 1 else _count_steps(
                b, span, step
            )
        first = b.const(0) if start is None else _clip_bound(b, start, size, 0)
        last = size if stop is None else _clip_bound(b, stop, size, 0)
        return first, _count_steps(b, b.apply("subtract", last, first), step)

    def go_backward() -> tuple[Op, Op]:
        first = b.apply("subtract", size, 1) if start is None else _clip_bound(b, start, size, -1)
        if start is stop is None and step.constant == -1:
            return first, size
        last = b.const(-1) if stop is None else _clip_bound(b, stop, size, -1)
        return first, _count_steps(
            b, b.apply("subtract", first, last), b.apply("subtract", 0, step)
        )

    if step.constant is not None:
        first, length = go_forward() if step.constant > 0 else go_backward()
        return first, step, length
    ahead = b.apply("greater", step, 0)
    first, length = (
        b.select(ahead, *pair) for pair in zip(go_forward(), go_backward(), strict=True)
    )
    return first, step, length


def _is_short(entry: Slice) -> bool:
    """Return whether a slice, such as 0:1, has at most one element."""
    bounds = [getattr(x, "value", "") for x in (entry.start, entry.stop, entry.step)]
    start, stop = bounds[0] or 0, bounds[1]
    return bounds[2] is None and type(start) is type(stop) is int and 0 <= start == stop - 1


def select_view(t: Context, x: Array, entries: Sequence[Value]) -> Array:
    """Return the view at a plain key."""
    b, named = t.b, sum(not (is_none(e) or _is_ellipsis(e)) for e in entries)
    ellipses = sum(map(_is_ellipsis, entries))
    if ellipses > 1 or named > len(x.shape):
        raise PythonError(
            IndexError,
            f"index: {len(x.shape)} dimensions take as many indices and one ellipsis, got {named} and {ellipses}",
        )
    axes = iter(enumerate(zip(x.shape, x.strides, strict=True)))
    data, layout, is_contiguous, has_axis = x.data, [], x.is_contiguous, False
    origin = Selection(copy.copy(x), {})
    for entry in entries if ellipses else (*entries, ELLIPSIS):
        if is_none(entry):
            layout.append((b.const(1), b.const(0)))
        elif _is_ellipsis(entry):
            layout += (next(axes)[1] for _ in range(len(x.shape) - named))
            has_axis |= named < len(x.shape)
        elif isinstance(entry, Slice):
            axis, (size, stride) = next(axes)
            start, step, length = origin.entries[axis] = Span(*resolve_slice(t, entry, size))
            data = b.offset(data, b.apply("multiply", start, stride))
            layout.append(
                (length, b.const(0) if _is_short(entry) else b.apply("multiply", stride, step))
            )
            is_contiguous &= step.constant == 1 and (length is size or not has_axis)
            has_axis = True
        else:
            axis, (size, stride) = next(axes)
            message = f"index {{}} is out of range for axis {axis} of size {{}}"
            place = b.index(to_integer(t, entry, "an index", IndexError), size, message)
            data, origin.entries[axis] = (
                b.offset(data, b.apply("multiply", place, stride)),
                place,
            )
            is_contiguous &= not has_axis
    shape, strides = (tuple(pair[side] for pair in layout) for side in range(2))
    return Array(
        x.handle, data, shape, strides, x.dtype, x.writable, is_contiguous, b.block, origin
    )


def _select_by_plan(t: Context, x: Array, key: Value) -> Value:
    return library.call_library(t, "indexing by arrays", operator.getitem, [x, key])


def _check_mask(b: Builder, x: Array, mask: Value) -> None:
    """Check the shape of a mask. An empty one fits any array."""
    is_empty = b.apply("equal", count_elements(b, get_shape(mask)), 0)
    for own, size in zip(get_shape(mask), x.shape, strict=True):
        message = "a mask must have the array's shape, got size {} for an axis of size {}"
        b.check(
            b.apply("logical_or", is_empty, b.apply("equal", own, size)),
            IndexError,
            message,
            own,
            size,
        )


def _select_masked(t: Context, x: Array, mask: Value) -> Value:
    """The call of the plan is dropped if an assignment by the same mask takes its place."""
    b, key = t.b, selection.identify_mask(t, mask)
    _check_mask(b, x, mask)
    mask = b.recall(key)[0] if b.recall(key) else materialise(b, mask)
    result = _select_by_plan(t, x, mask)
    call = result.handle.args[0].args[0]
    if call.attr == "plan":
        call.site.is_pure = True
        selection.note_masked(t, x, mask, key, result)
    return result


def get_item(t: Context, x: Array, key: Value) -> Value:
    """Return `x[key]`."""
    if selection.is_mask(x, key):
        return _select_masked(t, x, key)
    if not is_plain_key(key):
        found = selection.gather(t, x, list_entries(key)) if t.b.loop_depth else NotImplemented
        return _select_by_plan(t, x, key) if found is NotImplemented else found
    entries = list_entries(key)
    view = select_view(t, x, entries)
    if view.shape or any(map(_is_ellipsis, entries)):
        return view
    return Number(t.b.load(view))


def _check_writable(x: Array) -> None:
    if not x.writable:
        raise PythonError(
            ValueError,
            "assignment: the array must be writable, got a read-only, byte-swapped or unaligned one",
        )


def check_broadcast(b: Builder, own: Sequence[Op], shape: Sequence[Op]) -> None:
    """Raise at run time unless a value of one shape can be assigned to another."""
    padded = [b.const(1)] * (len(own) - len(shape)) + list(shape)
    for size, wanted in zip(reversed(own), reversed(padded), strict=False):
        if size is not wanted and not b.recall(("covers", wanted, size)):
            fits = b.apply("logical_or", b.apply("equal", size, 1), b.apply("equal", size, wanted))
            message = (
                "the value must broadcast to the array's shape, got size {} for an axis of size {}"
            )
            b.check(fits, ShapeError, message, size, wanted)


def _convert_element(t: Context, value: Value, x: Array) -> Op:
    """As in NumPy, a scalar goes to a signed integer as a Python number does, with its errors."""
    is_narrowed = (
        isinstance(value, Number) and x.dtype.kind == "i" and not can_cast(value.dtype, x.dtype)
    )
    if is_narrowed and not value.dtype.is_complex:
        value = Number(to_python_integer(t.b, value.op), True)
    return convert_scalar(t, value, x.dtype)


def assign(t: Context, x: Array, value: Value, is_new: bool = False) -> None:
    """Write a value, broadcast and cast, to all of an array."""
    b = t.b
    _check_writable(x)
    if isinstance(value, Tuple | List | Range):
        value = library.call_library(t, "array", _make_converter(x), [value])
    if not (isinstance(value, Number | Array | Lazy) or is_python_number(value)):
        check_immutable(value)
        raise PythonError(
            TypeError, f"assignment: needs an array or a number, got {describe(value)}"
        )
    shape = get_shape(value)
    if shape and not x.shape:
        raise PythonError(
            ValueError, "assignment: one element needs a number, got an array with axes"
        )
    check_broadcast(b, shape, x.shape)
    if len(shape) > len(x.shape):  # its leading sizes are 1
        value = select_view(t, materialise(b, value), [Const(0)] * (len(shape) - len(x.shape)))
    source = to_expression(b, value, x.shape) if shape else _convert_element(t, value, x)
    source = cast_node(b, source, x.dtype)
    if x.shape:
        run_statement(b, x, source, is_new)
    else:
        b.store(x, source)
    if not is_new:
        t.note_write()


def _make_converter(x: Array) -> Any:
    return lambda value: asarray(value, x.dtype)


def check_result(name: str, x: Array, dtype: DataType) -> None:
    """Raise unless an array can take a result of this type."""
    _check_writable(x)
    if not can_cast(dtype, x.dtype, "same_kind"):
        raise PythonError(
            DataTypeError, f"{name}: the result is {dtype}, which {x.dtype} cannot hold"
        )


def store_result(t: Context, name: str, x: Array, result: Value) -> None:
    """Write the result of an in-place operator, or of a call with `out`."""
    check_result(name, x, result.dtype)
    if len(get_shape(result)) > len(x.shape):
        raise PythonError(
            ShapeError, f"{name}: the result has more dimensions than the array that takes it"
        )
    assign(t, x, result)


def _update(x: Any, key: Any, value: Any) -> Any:
    return x.at[key].set(value)


def _assign_masked(t: Context, x: Array, mask: Value, value: Value) -> bool:
    """Assign a number, or what was computed from elements at that very mask, in one pass. False for other values."""
    b = t.b
    if is_number(value):
        source = convert_scalar(t, value, x.dtype)
    elif found := selection.spread_masked(t, selection.identify_mask(t, mask), value):
        mask, source = found[0], cast_node(b, found[1], x.dtype)
    else:
        return False
    _check_mask(b, x, mask)
    own = dataclasses.replace(x, shape=get_shape(mask))
    chosen = combine(
        b, "apply", "where", x.dtype, to_expression(b, mask, own.shape), source, make_leaf(own)
    )
    run_statement(b, own, chosen)
    t.note_write()
    return True


def set_item(t: Context, x: Array, key: Value, value: Value) -> None:
    """Do `x[key] = value`."""
    _check_writable(x)
    if is_plain_key(key):
        assign(t, select_view(t, x, list_entries(key)), value)
    elif selection.is_mask(x, key) and _assign_masked(t, x, key, value):
        pass
    elif (
        library.call_library(t, "assignment by arrays", _update, [x, key, value], True)
        is NotImplemented
    ):
        library.call_eagerly_with(t, "assignment by arrays", operator.setitem, [x, key, value])
