"""Exporting the ops that reshape, index and route."""

from __future__ import annotations

import functools
import math
from typing import Any

from nd4py._core.arrays.lib import asarray, promote_dtypes
from nd4py._core.dtypes import DataType
from nd4py._io.importer.const_eval import make_vector
from nd4py._io.onnx.export.trace import ExportCall, exports
from nd4py._io.onnx.registry import choose
from nd4py._ops.elementwise.rounding import ceil
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import flatnonzero, gather_nd, scatter, take
from nd4py._prims.logic import isnan, where
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import find_extreme, get_working_dtype
from nd4py._prims.shape import (
    broadcast_like,
    cast,
    concat,
    expand_dims,
    index,
    merge_axes,
    reshape_like,
)
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    as_size,
    broadcast_scalar,
    get_sizes,
    is_traced,
    make_shape,
    move_axis,
)

_INDEX, _SLICE, _NEW_AXIS, _ELLIPSIS = range(4)
_END = 2**63 - 1
LONG = DataType.LONG


def list_sizes(use: ExportCall, x: Any) -> list[Any]:
    """Return each size of a tensor as a number or a scalar tensor."""
    if is_traced(x) and x in use.graph.sizes:
        return use.graph.sizes[x]
    shape = use.step("Shape", [x], LONG, 1) if min(x._dims, default=0) < 0 else None
    return [
        n if n >= 0 else use.step("Gather", [shape, axis], LONG, 0)
        for axis, n in enumerate(x._dims)
    ]


def _make_shape_token(use: ExportCall, shape: list[Any]) -> Any:
    result = use("Expand", False, make_vector(shape))
    use.graph.sizes[result] = shape
    return result


@exports("template")
def _template(use: ExportCall, sources: list[Array], *, dims: tuple[int, ...]) -> Any:
    pairs = zip(dims[::2], dims[1::2], strict=True)
    shape = [n if source < 0 else list_sizes(use, sources[source])[n] for source, n in pairs]
    return _make_shape_token(use, shape) if any(map(is_traced, shape)) else make_shape(shape)


exports("extent")(lambda use, count, **_: _make_shape_token(use, [cast(count, LONG)]))


@exports("size")
def _size(use: ExportCall, x: Array, *, axis: Any, **_: Any) -> Any:
    shape = list_sizes(use, x)
    return asarray(math.prod(shape if axis is None else [shape[a] for a in axis]))


def _reshape_to(use: ExportCall, x: Array, shape: list[Any]) -> Any:
    return (
        x
        if x._dims == use.dims
        else use(
            "Reshape",
            x,
            make_vector(shape),
            allowzero=int(-1 not in [n for n in shape if not is_traced(n)]),
        )
    )


@exports("reshape")
def _reshape(use: ExportCall, x: Array, *, shape: tuple[int, ...], order: str, **_: Any) -> Any:
    return _reshape_to(use, x, list(shape)) if order == "C" else x.T.reshape(shape[::-1]).T


exports("reshape_like")(lambda use, x, like: _reshape_to(use, x, list_sizes(use, like)))


@exports("merge_axes")
def _merge(use: ExportCall, x: Array, *, counts: tuple[int, ...]) -> Any:
    rest = iter(list_sizes(use, x))
    return _reshape_to(use, x, [math.prod(next(rest) for _ in range(count)) for count in counts])


@exports("expand_dims")
def _expand_dims(use: ExportCall, x: Array, *, axis: tuple[int, ...]) -> Any:
    return use("Unsqueeze", x, axis) if axis else x


@exports("squeeze")
def _squeeze(use: ExportCall, x: Array, *, axis: Any) -> Any:
    return (
        x
        if x.ndim == len(use.dims)
        else use(
            "Squeeze",
            x,
            [a for a in range(x.ndim) if x._dims[a] == 1]
            if axis is None
            else sorted(a % x.ndim for a in axis),
        )
    )


@exports("transpose")
def _transpose(use: ExportCall, x: Array, *, axes: Any) -> Any:
    order = [a % x.ndim for a in (range(x.ndim)[::-1] if axes is None else axes)]
    return x if order == sorted(order) else use("Transpose", x, perm=order)


@exports("broadcast_to", "broadcast_like")
def _broadcast(use: ExportCall, x: Array, like: Any = None, *, shape: Any = None) -> Any:
    return (
        x
        if x._dims == use.dims
        else use("Expand", x, make_vector(list_sizes(use, like) if shape is None else list(shape)))
    )


@exports("index")
def _index(use: ExportCall, x: Array, *, key: tuple[int, ...]) -> Any:
    entries = [key[start : start + 4] for start in range(0, len(key), 4)]
    added: list[int]
    skipped, axis, rank, added = (
        x.ndim - sum(entry[0] <= _SLICE for entry in entries),
        0,
        x.ndim,
        [],
    )
    for kind, start, stop, step in entries:
        if kind == _INDEX:
            rank -= 1
            x = use.step("Gather", [x, start], x.dtype, rank, axis=axis)
        elif kind == _SLICE and (start, stop, step) != (0, _END, 1):
            if step < 0 and stop in (2**31 - 1, _END):  # which onnxruntime reads as "to the front"
                stop = choose(list_sizes(use, x)[axis] <= stop, -1, stop)
            if step < 0 and start < -1:  # from before the first element, ONNX takes that one
                stop = choose(list_sizes(use, x)[axis] + start < 0, 0, stop)
            x = use.step("Slice", [x, [start], make_vector([stop]), [axis], [step]], x.dtype, rank)
        elif kind == _NEW_AXIS:
            added.append(axis + len(added))
        axis += skipped if kind == _ELLIPSIS else kind == _SLICE
    return expand_dims(x, added)


@exports("update_slice")
def _update_slice(_use: ExportCall, x: Array, values: Array, *, key: tuple[int, ...]) -> Array:
    flat = scatter(
        merge_axes(x, x.ndim), values, [index(make_positions(x), key)], "index", 0, "set"
    )
    return reshape_like(flat, x)


@exports("concat")
def _concat(use: ExportCall, arrays: list[Array], *, axis: int | None) -> Any:
    parts = [cast(merge_axes(x, x.ndim) if axis is None else x, use.dtype) for x in arrays]
    return use("Concat", *parts, axis=axis or 0)


@exports("split_like")
def _split(use: ExportCall, x: Array, likes: list[Array], *, axis: int) -> Any:
    lengths = make_vector([list_sizes(use, like)[axis] for like in likes])
    return tuple(use.graph.add_node("Split", [x, lengths], use.specs, axis=axis))


@exports("fit_like")
def _fit(use: ExportCall, x: Array, like: Array) -> Any:
    if not x.ndim:
        return x
    wanted = list_sizes(use, like)
    more = [
        choose(new > old, new - old, 0) for new, old in zip(wanted, list_sizes(use, x), strict=True)
    ]
    padded = use.step("Pad", [x, make_vector([0] * x.ndim + more)], x.dtype, x.ndim)
    return use("Slice", padded, [0] * x.ndim, make_vector(wanted))


@exports("range")
def _range(use: ExportCall, *bounds: Array, **_: Any) -> Any:
    """Runtimes count the elements in other types than we do, and add up the steps."""
    if not any(x.dtype.is_fp_type for x in bounds):
        start, stop, step = (cast(x, LONG) for x in bounds)
        if not any(x.dtype is DataType.UINT64 for x in bounds):
            return use("Range", start, stop, step, dtype=LONG)
        return use("Range", 0, stop - start, step, dtype=LONG) + start
    dtype = get_working_dtype(functools.reduce(promote_dtypes, (x.dtype for x in bounds)))
    start, stop, step = (cast(x, DataType.DOUBLE) for x in bounds)
    count = maximum(cast(ceil(cast(stop - start, dtype) / cast(step, dtype)), LONG), 1)
    count = where((stop != start) & ((stop > start) == (step > 0)), count, 0)
    return use("Range", 0, count, 1, dtype=LONG) * step + start


@exports("meshgrid")
def _meshgrid(_use: ExportCall, *arrays: Array, indexing: str) -> Any:
    flat, axes = [merge_axes(x, x.ndim) for x in arrays], list(range(len(arrays)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    like = make_shape([get_sizes(flat[axis])[0] for axis in axes])
    return tuple(
        broadcast_like(align_to_axis(x, axis, len(flat)), like)
        for x, axis in zip(flat, axes, strict=True)
    )


@exports("nd4py.unfold")
def _unfold(use: ExportCall, x: Array, *, width: int) -> Array:
    starts = arange(list_sizes(use, x)[-1] - width + 1)
    return gather_nd(x, [starts[:, None] + arange(width)], "sliding_window_view", x.ndim - 1)


@exports("diagonal")
def _diagonal(use: ExportCall, x: Array, *, offset: int) -> Array:
    rows, columns = list_sizes(use, x)[-2:]
    steps = arange(minimum(rows + min(offset, 0), columns - max(offset, 0)))
    return gather_nd(x, [steps - min(offset, 0), steps + max(offset, 0)], "diagonal", x.ndim - 2)


@exports("take")
def _take(use: ExportCall, x: Array, indices: Array, *, axis: int | None) -> Any:
    return use(
        "Gather", merge_axes(x, x.ndim) if axis is None else x, cast(indices, LONG), axis=axis or 0
    )


def _as_one_axis(use: ExportCall, x: Array, indices: list[Array], axis: int) -> tuple[Array, Array]:
    """Return `x` with its indexed axes merged, and the places along that axis."""
    places: Any = 0
    for own, length in zip(indices, list_sizes(use, x)[axis:], strict=False):
        own = cast(own, LONG)
        places = places * length + where(own < 0, own + length, own)
    counts = [*[1] * axis, len(indices), *[1] * (x.ndim - axis - len(indices))]
    return merge_axes(x, counts), places


@exports("pick")
def _pick(use: ExportCall, x: Array, indices: list[Array], *, axis: int, **_: Any) -> Array:
    return take(*(_as_one_axis(use, x, indices, axis) if indices[1:] else (x, indices[0])), axis)


@exports("scatter")
def _scatter(
    use: ExportCall,
    x: Array,
    values: Array,
    indices: list[Array],
    *,
    axis: int,
    mode: str,
    **_: Any,
) -> Any:
    rows, places = _as_one_axis(use, x, indices, axis)
    like = make_shape([*get_sizes(rows)[:axis], *get_sizes(places), *get_sizes(rows)[axis + 1 :]])
    values = broadcast_like(cast(1 / values if mode == "divide" else values, x.dtype), like)
    values = move_axis(
        merge_axes(values, [*[1] * axis, places.ndim, *[1] * (rows.ndim - axis - 1)]), axis, 0
    )
    inputs = move_axis(rows, axis, 0), expand_dims(merge_axes(places, places.ndim), 1), values
    reduction = {"set": "none", "multiply": "mul", "divide": "mul"}.get(mode, mode)
    found = use.step("ScatterND", inputs, x.dtype, rows.ndim, reduction=reduction)
    if mode in ("max", "min") and x.dtype.is_fp_type:  # ONNX does not say that NaN wins
        spoilt = (where(isnan(y), y, 0) for y in (inputs[0], values))
        inputs = next(spoilt), inputs[1], next(spoilt)
        found = found + use.step("ScatterND", inputs, x.dtype, rows.ndim, reduction="add")
    return reshape_like(move_axis(found, 0, axis), x)


@exports("flatnonzero")
def _flatnonzero(use: ExportCall, x: Array) -> Any:
    return use.step("NonZero", [cast(merge_axes(x, x.ndim), DataType.BOOL)], LONG, 2)[0]


exports("masked")(lambda _, x, mask: take(x, flatnonzero(mask)))


@exports("dynamic_partition")
def _partition(_use: ExportCall, data: Array, ids: Array, *, num_partitions: int) -> Any:
    rows = merge_axes(data, [ids.ndim, *[1] * (data.ndim - ids.ndim)])
    return tuple(take(rows, flatnonzero(ids == part), 0) for part in range(num_partitions))


@exports("dynamic_stitch")
def _stitch(use: ExportCall, indices: list[Array], data: list[Array]) -> Array:
    places = cast(concat(indices, None), LONG)
    rows = concat(
        [
            merge_axes(x, [i.ndim, *[1] * (x.ndim - i.ndim)])
            for x, i in zip(data, indices, strict=True)
        ]
    )
    count = as_size("dynamic_stitch", find_extreme(places, "max", -1) + 1)
    return scatter(
        broadcast_scalar([count, *get_sizes(rows)[1:]], 0, use.dtype),
        rows,
        [places],
        "dynamic_stitch",
        0,
        "set",
    )


@exports("unique", "unique_with_counts")
def _unique(use: ExportCall, x: Array, *, axis: int | None, **_: Any) -> Any:
    x, axis = (merge_axes(x, x.ndim), 0) if axis is None else (x, axis % x.ndim)
    keys = merge_axes(move_axis(x, axis, 0), (1, x.ndim - 1))
    if x.dtype.is_fp_type:  # NaN equals nothing, so a slice that has one is told apart by its place
        tags = where(isnan(keys).any(1), make_positions(keys, 0), -1)
        keys = concat([cast(where(isnan(keys), 0, keys), DataType.DOUBLE), expand_dims(tags, 1)], 1)
    specs = [(keys.dtype, (-1, -1)), *[(LONG, (-1,))] * 3]
    _values, first, places, counts = use.graph.add_node("Unique", [keys], specs, axis=0, sorted=0)
    return (take(x, first, axis), places, counts)[: len(use.specs)]
