"""Slicing, gathering and scattering."""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._tensorflow.operands import (
    checked_indices,
    fixed_axis,
    gathered,
    number_of,
    numbers_of,
    sizes_in,
    sliced,
)
from nd4py.formats._tensorflow.table import converts, formulas
from nd4py.ops._complex import conj
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import filled, is_traced, lined_up, sized, sizes_of
from nd4py.ops._index_arrays import unravel_index
from nd4py.ops._joining import stack
from nd4py.ops._logic import where
from nd4py.ops._picking import Mode, pick, scatter, take
from nd4py.ops._record import Array
from nd4py.ops._searching import argwhere
from nd4py.ops._shapes import (
    broadcast_like,
    cast,
    check_axis,
    expand_dims,
    require_shape,
    reshape,
    reshape_like,
)
from nd4py.ops._sizes import size
from nd4py.ops._types import int64


@converts("Slice")
def _slice(node: ForeignNode) -> Any:
    x, starts, lengths = node.inputs[0], *map(numbers_of, node.inputs[1:])
    for axis, start, length in zip(range(x.ndim), starts, lengths, strict=True):
        if is_traced(length):
            length = length if length._weak else where(length == -1, size(x, axis) - start, length)
        elif length == -1:
            if not is_traced(start) and start == 0:
                continue
            length = size(x, axis) - start
        x = sliced("Slice", x, axis, start, length)
    return x


def _strided(node: ForeignNode, x: Array) -> Array:
    kinds = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = [node.attribute(f"{kind}_mask", 0) for kind in kinds]
    key: list[Any] = []
    picks = []  # the places in `key` of traced indices, which would otherwise move their axes
    for place, (start, stop, step) in enumerate(
        zip(*map(numbers_of, node.inputs[1:4]), strict=True)
    ):
        whole_start, whole_stop, is_rest, is_new, shrinks = (mask >> place & 1 for mask in masks)
        if is_rest or is_new:
            key.append(... if is_rest else None)
        elif shrinks and is_traced(start):
            picks.append((place, start))
            key.append(slice(None))
        else:
            key.append(
                start
                if shrinks
                else slice(None if whole_start else start, None if whole_stop else stop, step)
            )
    y = x[tuple(key)]
    for place, start in reversed(picks):
        kept = [not isinstance(entry, int) for entry in key]
        behind = any(entry is ... for entry in key[:place])
        y = take(y, start, -sum(kept[place:]) if behind else sum(kept[:place]))
        key[place] = 0
    return y


converts("StridedSlice")(lambda node: _strided(node, node.inputs[0]))


@converts("TensorStridedSliceUpdate")
def _strided_update(node: ForeignNode) -> Any:
    x = node.inputs[0]
    places = _strided(node, positions(x))
    return reshape_like(
        scatter(reshape(x, -1), node.inputs[4], [places], node.op_type, 0, "set"), x
    )


@converts("Gather", "GatherV2")
def _gather(node: ForeignNode) -> Any:
    node._ignore("validate_indices")
    x, indices = node.inputs[:2]
    axis, batch = (
        fixed_axis(node, 2, x.ndim) if node.input(2) is not None else 0,
        node.attribute("batch_dims", 0),
    )
    batch += indices.ndim * (batch < 0)
    if not batch:
        return gathered(node.op_type, x, indices, axis)
    axis, rest = axis or batch, indices.ndim - batch
    leading = [lined_up(positions(x, own), own, axis + rest) for own in range(axis)]
    spread = expand_dims(checked_indices(node.op_type, indices, x, axis), range(batch, axis))
    return pick(x, [*leading, spread], node.op_type, 0)


def _columns(node: ForeignNode, indices: Array, x: Array) -> list[Array]:
    """Return an array of indices for each of the first axes of `x`."""
    node._choice("bad_indices_policy", ["", "DEFAULT", "ERROR"], "")
    if indices._dims[-1] < 0:
        raise UnsupportedOpError(
            "the last size of indices must be known, got one that is computed at run time"
        )
    return [
        checked_indices(node.op_type, indices[..., axis], x, axis)
        for axis in range(indices._dims[-1])
    ]


def _nowhere(indices: Array) -> Array:
    """Return the indices of an added axis of size 1, for rows that index no axis."""
    return filled(sizes_of(indices)[:-1], 0, int64)


@converts("GatherNd")
def _gather_nd(node: ForeignNode) -> Any:
    x, indices = node.inputs
    columns = _columns(node, indices, x)
    return pick(x if columns else x[None], columns or [_nowhere(indices)], node.op_type, 0)


def _scatter_nd(node: ForeignNode, x: Array, indices: Array, updates: Array, mode: Mode) -> Any:
    columns = _columns(
        node, indices[:, None] if indices.ndim == 1 and updates.ndim >= x.ndim else indices, x
    )
    if x.dtype is DataType.BOOL and mode == "add":
        mode = "max"
    if not columns:
        return scatter(x[None], updates, [_nowhere(indices)], node.op_type, 0, mode)[0]
    return scatter(x, updates, columns, node.op_type, 0, mode)


@converts("ScatterNd")
def _scatter_new(node: ForeignNode) -> Any:
    indices, updates, _ = node.inputs
    return _scatter_nd(node, filled(sizes_in(node, 2), 0, updates.dtype), indices, updates, "add")


_MODES: dict[str, Mode] = {
    "TensorScatterUpdate": "set",
    "TensorScatterAdd": "add",
    "TensorScatterSub": "add",
    "TensorScatterMin": "min",
    "TensorScatterMax": "max",
    "ScatterNdNonAliasingAdd": "add",
}


@converts(*_MODES)
def _scatter_into(node: ForeignNode) -> Any:
    x, indices, updates = node.inputs
    return _scatter_nd(
        node,
        x,
        indices,
        -updates if node.op_type.endswith("Sub") else updates,
        _MODES[node.op_type],
    )


@converts("SparseTensorDenseAdd")
def _sparse_add(node: ForeignNode) -> Any:
    indices, values, _, x = node.inputs
    x = require_shape(x, sized(sizes_in(node, 2)), node.op_type, "the dense tensor must have shape")
    return _scatter_nd(node, x, indices, values, "add")


@converts("SparseToDense")
def _sparse_to_dense(node: ForeignNode) -> Any:
    node._ignore("validate_indices")  # their order does not matter here
    indices, _, values, default = node.inputs
    x = broadcast_like(default, sized(sizes_in(node, 1)))
    return _scatter_nd(
        node, x, indices if indices.ndim == 2 else reshape(indices, (-1, 1)), values, "set"
    )


@converts("SparseTensorDenseMatMul")
def _sparse_product(node: ForeignNode) -> Any:
    indices, values, _, b = node.inputs
    turned = node.attribute("adjoint_a", False)
    b = conj(b.T) if node.attribute("adjoint_b", False) else b
    terms = (conj(values) if turned else values)[:, None] * gathered(
        node.op_type, b, indices[:, 1 - turned], 0
    )
    start = filled([sizes_in(node, 2)[turned], *sizes_of(b, [1])], 0, b.dtype)
    return _scatter_nd(node, start, indices[:, int(turned), None], terms, "add")


@converts("OneHot")
def _one_hot(node: ForeignNode) -> Any:
    indices, depth, on, off = node.inputs
    axis = check_axis("OneHot", node.attribute("axis", -1), indices.ndim + 1)
    classes = lined_up(arange(number_of(depth)), axis, indices.ndim + 1)
    return where(expand_dims(indices, axis) == classes, on, off)


formulas(
    Where=argwhere,
    UnravelIndex=lambda places, shape: cast(
        stack(unravel_index(places, numbers_of(shape))), places.dtype
    ),
)
