"""ONNX's ops that gather and scatter."""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._onnx.table import converts, number, wide
from nd4py.nn._sequences import reverse_sequence
from nd4py.ops._arguments import integer
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import lined_up, moved
from nd4py.ops._joining import stack
from nd4py.ops._logic import where
from nd4py.ops._picking import flatnonzero, pick, scatter, take
from nd4py.ops._record import Array
from nd4py.ops._reductions import working_dtype
from nd4py.ops._scattering import indices_along
from nd4py.ops._searching import nonzero
from nd4py.ops._shapes import cast, check_axis, expand_dims, filled_like
from nd4py.ops._sizes import size

_MODES = {
    "none": "set",
    "add": "add",
    "mul": "multiply",
    "max": "max",
    "min": "min",
    "mean": "mean",
}


def _element_indices(node: ForeignNode) -> list[Array]:
    x, indices = node.inputs[:2]
    if indices.ndim != x.ndim:
        raise ShapeError(f"indices must have {x.ndim} dimensions, got {indices.ndim}")
    return indices_along(indices, indices, check_axis(node.op_type, node.attribute("axis"), x.ndim))


def _tuples(indices: Array) -> list[Array]:
    if indices._dims[-1] < 0:
        raise UnsupportedOpError("the last size of indices must be known before run time")
    count = integer("indices", "the last size", indices._dims[-1], most=RANK_LIMIT)
    return [indices[..., place] for place in range(count)]


def _scattered(node: ForeignNode, x: Array, indices: list[Array]) -> Array:
    mode, values = node._choice("reduction", _MODES, "none"), node.inputs[2]
    if mode in ("add", "multiply"):
        return cast(scatter(wide(x), values, indices, node.op_type, 0, mode), x.dtype)
    if mode != "mean":
        return scatter(x, values, indices, node.op_type, 0, mode)
    totals = scatter(cast(x, working_dtype(x.sum().dtype)), values, indices, node.op_type, 0, "add")
    counts = scatter(filled_like(x, 1, totals.dtype), 1, indices, node.op_type, 0, "add")
    return cast(totals / counts if x.dtype.is_fp_type else totals // counts, x.dtype)


converts("GatherElements")(
    lambda node: pick(node.inputs[0], _element_indices(node), node.op_type, 0)
)
converts("Scatter", "ScatterElements")(
    lambda node: _scattered(node, node.inputs[0], _element_indices(node))
)


@converts("GatherND")
def _gather_nd(node: ForeignNode) -> Array:
    x, indices = node.inputs
    axes = range(node.attribute("batch_dims", 0))
    batch = [lined_up(positions(indices, axis), axis, indices.ndim - 1) for axis in axes]
    return pick(x, [*batch, *_tuples(indices)], "GatherND", 0)


@converts("ScatterND")
def _scatter_nd(node: ForeignNode) -> Array:
    x, indices = node.inputs[:2]
    if indices._dims[-1]:
        return _scattered(node, x, _tuples(indices))
    return _scattered(node, x[None], [indices.sum(-1)])[0]  # each empty tuple stands for all of x


@converts("TensorScatter")
def _write_cache(node: ForeignNode) -> Array:
    cache, update = node.inputs[:2]
    axis = check_axis("TensorScatter", node.attribute("axis"), cache.ndim)
    places = positions(update, axis) + (
        0 if node.input(2) is None else expand_dims(node.inputs[2], 1)
    )
    if node._choice("mode", ("linear", "circular")) == "circular":
        places = places % size(cache, axis)
    indices = [expand_dims(positions(cache, 0), 1), places]
    return moved(
        scatter(moved(cache, axis, 1), moved(update, axis, 1), indices, "TensorScatter", 0, "set"),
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
    depth: Any = number(node, 1)
    depth = cast(depth, DataType.LONG) if hasattr(depth, "dtype") else int(depth)
    axis = check_axis("OneHot", node.attribute("axis"), ids.ndim + 1)
    hits = expand_dims(where(ids < 0, ids + depth, ids), axis) == lined_up(
        arange(depth), axis, ids.ndim + 1
    )
    return where(hits, values[1], values[0])


@converts("ReverseSequence")
def _reverse(node: ForeignNode) -> Array:
    x, lengths = node.inputs
    return reverse_sequence(x, lengths, node.attribute("time_axis"), node.attribute("batch_axis"))
