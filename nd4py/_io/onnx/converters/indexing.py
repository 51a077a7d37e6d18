"""ONNX's ops that gather and scatter."""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.registry import converts, read_number, widen
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._ops.scatter import make_indices_along
from nd4py._ops.searching import nonzero
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import flatnonzero, gather_nd, scatter, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import broadcast_scalar_like, cast, check_axis, expand_dims
from nd4py._prims.symbolic_shapes import align_to_axis, move_axis
from nd4py._prims.validation import check_integer
from nd4py.nn._sequences import reverse_sequence

_MODES = {
    "none": "set",
    "add": "add",
    "mul": "multiply",
    "max": "max",
    "min": "min",
    "mean": "mean",
}


def _make_element_indices(node: ForeignNode) -> list[Array]:
    x, indices = node.inputs[:2]
    if indices.ndim != x.ndim:
        raise ShapeError(f"indices must have {x.ndim} dimensions, got {indices.ndim}")
    return make_indices_along(
        indices, indices, check_axis(node.op_type, node.attribute("axis"), x.ndim)
    )


def _split_tuples(indices: Array) -> list[Array]:
    if indices._dims[-1] < 0:
        raise UnsupportedOpError("the last size of indices must be known before run time")
    count = check_integer("indices", "the last size", indices._dims[-1], most=RANK_LIMIT)
    return [indices[..., place] for place in range(count)]


def _apply_scatter(node: ForeignNode, x: Array, indices: list[Array]) -> Array:
    mode, values = node._read_choice("reduction", _MODES, "none"), node.inputs[2]
    if mode in ("add", "multiply"):
        return cast(scatter(widen(x), values, indices, node.op_type, 0, mode), x.dtype)
    if mode != "mean":
        return scatter(x, values, indices, node.op_type, 0, mode)
    totals = scatter(
        cast(x, get_working_dtype(x.sum().dtype)), values, indices, node.op_type, 0, "add"
    )
    counts = scatter(broadcast_scalar_like(x, 1, totals.dtype), 1, indices, node.op_type, 0, "add")
    return cast(totals / counts if x.dtype.is_fp_type else totals // counts, x.dtype)


converts("GatherElements")(
    lambda node: gather_nd(node.inputs[0], _make_element_indices(node), node.op_type, 0)
)
converts("Scatter", "ScatterElements")(
    lambda node: _apply_scatter(node, node.inputs[0], _make_element_indices(node))
)


@converts("GatherND")
def _gather_nd(node: ForeignNode) -> Array:
    x, indices = node.inputs
    axes = range(node.attribute("batch_dims", 0))
    batch = [align_to_axis(make_positions(indices, axis), axis, indices.ndim - 1) for axis in axes]
    return gather_nd(x, [*batch, *_split_tuples(indices)], "GatherND", 0)


@converts("ScatterND")
def _scatter_nd(node: ForeignNode) -> Array:
    x, indices = node.inputs[:2]
    if indices._dims[-1]:
        return _apply_scatter(node, x, _split_tuples(indices))
    return _apply_scatter(node, x[None], [indices.sum(-1)])[
        0
    ]  # each empty tuple stands for all of x


@converts("TensorScatter")
def _write_cache(node: ForeignNode) -> Array:
    cache, update = node.inputs[:2]
    axis = check_axis("TensorScatter", node.attribute("axis"), cache.ndim)
    places = make_positions(update, axis) + (
        0 if node.input(2) is None else expand_dims(node.inputs[2], 1)
    )
    if node._read_choice("mode", ("linear", "circular")) == "circular":
        places = places % size(cache, axis)
    indices = [expand_dims(make_positions(cache, 0), 1), places]
    return move_axis(
        scatter(
            move_axis(cache, axis, 1),
            move_axis(update, axis, 1),
            indices,
            "TensorScatter",
            0,
            "set",
        ),
        1,
        axis,
    )


@converts("Compress")
def _compress(node: ForeignNode) -> Array:
    return take(node.inputs[0], flatnonzero(node.inputs[1]), node.attribute("axis", None))


@converts("NonZero")
def _nonzero(node: ForeignNode) -> Array:
    x = node.inputs[0]
    return stack(nonzero(x)) if x.ndim else flatnonzero(x)[None][:0]


@converts("OneHot")
def _one_hot(node: ForeignNode) -> Array:
    ids, values = cast(node.inputs[0], DataType.LONG), node.inputs[2]
    depth: Any = read_number(node, 1)
    depth = cast(depth, DataType.LONG) if hasattr(depth, "dtype") else int(depth)
    axis = check_axis("OneHot", node.attribute("axis"), ids.ndim + 1)
    hits = expand_dims(where(ids < 0, ids + depth, ids), axis) == align_to_axis(
        arange(depth), axis, ids.ndim + 1
    )
    return where(hits, values[1], values[0])


@converts("ReverseSequence")
def _reverse(node: ForeignNode) -> Array:
    x, lengths = node.inputs
    return reverse_sequence(x, lengths, node.attribute("time_axis"), node.attribute("batch_axis"))
