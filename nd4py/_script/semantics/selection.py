"""Keys with arrays that need no plan: short vectors of indices in a loop, and masks that fuse with an assignment."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any

from nd4py._backend.ir.nodes import BOOL, Array, Op, Selection
from nd4py._backend.statements import (
    Expression,
    allocate_array,
    make_key,
    make_leaf,
    walk_expression,
)
from nd4py._core.dtypes import DataType
from nd4py._script.semantics.elementwise import get_shape, to_expression
from nd4py._script.semantics.flow import Context, State
from nd4py._script.semantics.numbers import to_integer
from nd4py._script.semantics.values import Lazy, Number, Value, is_array, materialise


def is_mask(x: Array, key: Value) -> bool:
    """Return whether a key has a bool for each element of an array."""
    return is_array(key) and key.dtype is BOOL and len(get_shape(key)) == len(x.shape)


def identify_mask(t: Context, mask: Array | Lazy) -> Hashable:
    """Return what is equal for masks that are sure to be, as long as memory stays as it is."""
    if isinstance(mask, Lazy) and mask.epoch == t.b.epoch:
        return "mask", t.b.epoch, make_key(mask.expression)
    return "mask", t.b.epoch, make_key(make_leaf(materialise(t.b, mask)))


def note_masked(t: Context, x: Array, mask: Array, key: Hashable, result: Array) -> None:
    """Remember that `result` is `x[mask]`. All that one mask selects has the very same size."""
    b = t.b
    if not b.recall(key):
        b.remember(key, (mask, result.shape))
    result.shape = b.recall(key)[1]
    b.remember((key, result.data), dataclasses.replace(x, shape=mask.shape))


def spread_masked(t: Context, key: Hashable, value: Value) -> tuple[Array, Expression] | None:
    """Return the mask, and a value as an expression of whole arrays, if it is computed from what that mask selects."""
    b = t.b
    if not (is_array(value) and (known := b.recall(key)) and get_shape(value) == known[1]):
        return None
    spread: dict[Any, Any] = {}
    source = to_expression(b, value, known[1])
    for x in walk_expression(source):
        if not isinstance(x, Expression):
            spread[x] = x
        elif x.kind != "leaf":
            spread[x] = dataclasses.replace(x, args=tuple(spread[arg] for arg in x.args))
        elif (whole := b.recall((key, x.attr.data))) and (
            x.dtype,
            x.attr.shape,
            x.attr.strides[0].constant,
        ) == (whole.dtype, known[1], x.dtype.width):
            spread[x] = make_leaf(whole)
        else:
            return None
    return known[0], spread[source]


def gather(t: Context, x: Array, entries: tuple[Value, ...]) -> Value:
    """Return the elements at one vector of indices, with integers for the other axes, or NotImplemented."""
    b, vectors = t.b, [entry for entry in entries if is_array(entry)]
    if len(entries) != len(x.shape) or len(vectors) != 1 or len(get_shape(vectors[0])) != 1:
        return NotImplemented
    if not all(_is_integer(entry) for entry in entries) or vectors[0].dtype is DataType.UINT64:
        return NotImplemented
    indices = materialise(b, vectors[0])

    def check(axis: int, index: Value) -> Op:
        message = f"index {{}} is out of range for axis {axis} of size {{}}"
        return b.index(to_integer(t, index, "an index", IndexError), x.shape[axis], message)

    fixed = {
        axis: check(axis, entry) for axis, entry in enumerate(entries) if entry is not vectors[0]
    }
    (axis,) = set(range(len(entries))) - fixed.keys()
    result, epoch = allocate_array(b, indices.shape, x.dtype), b.epoch

    def step(place: Op, state: State) -> State:
        found = check(axis, Number(b.load(_select_element(t, indices, {0: place}))))
        b.store(
            _select_element(t, result, {0: place}),
            b.load(_select_element(t, x, fixed | {axis: found})),
        )
        return state

    t.repeat("gather", indices.shape[0], {}, step)
    b.epoch = epoch  # it has written only to a new array
    return result


def _is_integer(x: Value) -> bool:
    return (
        x.dtype.is_int_type
        if isinstance(x, Number | Array | Lazy)
        else type(getattr(x, "value", None)) is int
    )


def _select_element(t: Context, x: Array, places: dict[int, Op]) -> Array:
    data = x.data
    for axis, place in places.items():
        data = t.b.offset(data, t.b.apply("multiply", place, x.strides[axis]))
    return Array(
        x.handle, data, (), (), x.dtype, selection=Selection(dataclasses.replace(x), dict(places))
    )
