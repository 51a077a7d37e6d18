"""Slicing, gathering and scattering."""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import (
    check_indices,
    gather,
    read_fixed_axis,
    read_number,
    read_numbers,
    read_sizes,
    take_slice,
)
from nd4py._io.tensorflow.registry import converts, register_formulas
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._ops.searching import argwhere, unravel_index
from nd4py._prims.asserts import assert_shape
from nd4py._prims.complex import conj
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import int64
from nd4py._prims.gather_scatter import Mode, gather_nd, scatter, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import broadcast_like, cast, check_axis, expand_dims, reshape_like
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    broadcast_scalar,
    get_sizes,
    is_traced,
    make_shape,
)


@converts("Slice")
def _slice(node: ForeignNode) -> Any:
    x, starts, lengths = node.inputs[0], *map(read_numbers, node.inputs[1:])
    for axis, start, length in zip(range(x.ndim), starts, lengths, strict=True):
        if is_traced(length):
            length = length if length._weak else where(length == -1, size(x, axis) - start, length)
        elif length == -1:
            if not is_traced(start) and start == 0:
                continue
            length = size(x, axis) - start
        x = take_slice("Slice", x, axis, start, length)
    return x


def _read_strided_key(node: ForeignNode, x: Array) -> Array:
    kinds = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = [node.attribute(f"{kind}_mask", 0) for kind in kinds]
    key: list[Any] = []
    picks = []  # the places in `key` of traced indices, which would otherwise move their axes
    for place, (start, stop, step) in enumerate(
        zip(*map(read_numbers, node.inputs[1:4]), strict=True)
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


converts("StridedSlice")(lambda node: _read_strided_key(node, node.inputs[0]))


@converts("TensorStridedSliceUpdate")
def _strided_update(node: ForeignNode) -> Any:
    x = node.inputs[0]
    places = _read_strided_key(node, make_positions(x))
    return reshape_like(
        scatter(reshape(x, -1), node.inputs[4], [places], node.op_type, 0, "set"), x
    )


@converts("Gather", "GatherV2", "ResourceGather")
def _gather(node: ForeignNode) -> Any:
    node._ignore("validate_indices", "dtype")
    x, indices = node.inputs[:2]
    axis, batch = (
        read_fixed_axis(node, 2, x.ndim) if node.input(2) is not None else 0,
        node.attribute("batch_dims", 0),
    )
    batch += indices.ndim * (batch < 0)
    if not batch:
        return gather(node.op_type, x, indices, axis)
    axis, rest = axis or batch, indices.ndim - batch
    leading = [align_to_axis(make_positions(x, own), own, axis + rest) for own in range(axis)]
    spread = expand_dims(check_indices(node.op_type, indices, x, axis), range(batch, axis))
    return gather_nd(x, [*leading, spread], node.op_type, 0)


def _split_columns(node: ForeignNode, indices: Array, x: Array) -> list[Array]:
    """Return an array of indices for each of the first axes of `x`."""
    node._read_choice("bad_indices_policy", ["", "DEFAULT", "ERROR"], "")
    if indices._dims[-1] < 0:
        raise UnsupportedOpError(
            "the last size of indices must be known, got one that is computed at run time"
        )
    return [
        check_indices(node.op_type, indices[..., axis], x, axis)
        for axis in range(indices._dims[-1])
    ]


def _make_dummy_indices(indices: Array) -> Array:
    """Return the indices of an added axis of size 1, for rows that index no axis."""
    return broadcast_scalar(get_sizes(indices)[:-1], 0, int64)


@converts("GatherNd", "ResourceGatherNd")
def _gather_nd(node: ForeignNode) -> Any:
    node._ignore("dtype")
    x, indices = node.inputs
    columns = _split_columns(node, indices, x)
    return gather_nd(
        x if columns else x[None], columns or [_make_dummy_indices(indices)], node.op_type, 0
    )


def _scatter_nd(node: ForeignNode, x: Array, indices: Array, updates: Array, mode: Mode) -> Any:
    columns = _split_columns(
        node, indices[:, None] if indices.ndim == 1 and updates.ndim >= x.ndim else indices, x
    )
    if x.dtype is DataType.BOOL and mode == "add":
        mode = "max"
    if not columns:
        return scatter(x[None], updates, [_make_dummy_indices(indices)], node.op_type, 0, mode)[0]
    return scatter(x, updates, columns, node.op_type, 0, mode)


@converts("ScatterNd")
def _scatter_new(node: ForeignNode) -> Any:
    indices, updates, _ = node.inputs
    return _scatter_nd(
        node, broadcast_scalar(read_sizes(node, 2), 0, updates.dtype), indices, updates, "add"
    )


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
    x = assert_shape(
        x, make_shape(read_sizes(node, 2)), node.op_type, "the dense tensor must have shape"
    )
    return _scatter_nd(node, x, indices, values, "add")


@converts("SparseToDense")
def _sparse_to_dense(node: ForeignNode) -> Any:
    node._ignore("validate_indices")  # their order does not matter here
    indices, _, values, default = node.inputs
    x = broadcast_like(default, make_shape(read_sizes(node, 1)))
    return _scatter_nd(
        node, x, indices if indices.ndim == 2 else reshape(indices, (-1, 1)), values, "set"
    )


@converts("SparseTensorDenseMatMul")
def _sparse_product(node: ForeignNode) -> Any:
    indices, values, _, b = node.inputs
    turned = node.attribute("adjoint_a", False)
    b = conj(b.T) if node.attribute("adjoint_b", False) else b
    terms = (conj(values) if turned else values)[:, None] * gather(
        node.op_type, b, indices[:, 1 - turned], 0
    )
    start = broadcast_scalar([read_sizes(node, 2)[turned], *get_sizes(b, [1])], 0, b.dtype)
    return _scatter_nd(node, start, indices[:, int(turned), None], terms, "add")


@converts("OneHot")
def _one_hot(node: ForeignNode) -> Any:
    indices, depth, on, off = node.inputs
    axis = check_axis("OneHot", node.attribute("axis", -1), indices.ndim + 1)
    classes = align_to_axis(arange(read_number(depth)), axis, indices.ndim + 1)
    return where(expand_dims(indices, axis) == classes, on, off)


register_formulas(
    Where=argwhere,
    UnravelIndex=lambda places, shape: cast(
        stack(unravel_index(places, read_numbers(shape))), places.dtype
    ),
)
