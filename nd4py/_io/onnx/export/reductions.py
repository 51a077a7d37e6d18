"""Exporting reductions, products and orderings."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import Reduction
from nd4py._io.onnx.export.shapes import LONG, list_sizes
from nd4py._io.onnx.export.trace import ExportCall, exports
from nd4py._io.onnx.registry import as_double, choose_branch, widen
from nd4py._prims import reductions
from nd4py._prims.activations import shift_logit
from nd4py._prims.arithmetic import minimum
from nd4py._prims.logic import isnan, where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_scalar_like, cast, reshape_like
from nd4py._prims.symbolic_shapes import (
    as_rows,
    broadcast_scalar,
    copy_array,
    get_sizes,
    make_shape,
)
from nd4py._transforms.control_flow.tracing import Values, trace_loop

_TOP_BIT = -(2**63)


def _to_key(x: Array) -> Array:
    """Return numbers in the same order, of a type that runtimes compare."""
    if x.dtype is DataType.UINT64:
        return cast(x, LONG) ^ _TOP_BIT
    if x.dtype.is_fp_type:
        return widen(x)
    return cast(x, DataType.INT if x.dtype.width < 4 or x.dtype is DataType.INT else LONG)


def _from_key(key: Array, dtype: DataType) -> Array:
    return key ^ _TOP_BIT if dtype is DataType.UINT64 else key


def _reduce(use: ExportCall, op_type: str, x: Array, axes: list[int], keepdims: bool) -> Any:
    return use(op_type, x, asarray(axes), keepdims=int(keepdims), dtype=x.dtype) if axes else x


def _find_extreme(use: ExportCall, rows: Array) -> Any:
    """ONNX does not say what NaN does. Ours wins."""

    def find(op_type: str, keys: Array) -> Any:
        return use.step(
            op_type, [_to_key(keys)], LONG, rows.ndim - 1, axis=rows.ndim - 1, keepdims=0
        )

    found = find(use.op_type, rows)
    if not rows.dtype.is_fp_type:
        return found
    return where(isnan(rows).any(-1), find("ArgMax", isnan(rows)), found)


def _combine_integers(name: str, rows: Array) -> Array:
    """onnxruntime's reductions of integers go through floats, which round them and do not wrap."""
    if name == "sum":
        return rows @ broadcast_scalar(get_sizes(rows, [-1]), 1, rows.dtype)

    def multiply(product: Values, column: Values, _fixed: Values) -> tuple[Values, Values]:
        return [product[0] * column[0]], []

    ones = broadcast_scalar(get_sizes(rows)[:-1], 1, rows.dtype)
    return trace_loop(name, multiply, [ones], [rows.transpose(-1, *range(rows.ndim - 1))])[0][0]


@exports(Reduction)
def _reduction(use: ExportCall, x: Array, *, axis: Any, keepdims: bool, **_: Any) -> Any:
    name = use.opdef.name
    axes = sorted(a % x.ndim for a in (range(x.ndim) if axis is None else axis))

    def restore_axes(found: Array) -> Array:
        kept = [1 if a in axes else n for a, n in enumerate(get_sizes(x))]
        return reshape_like(found, make_shape(kept)) if keepdims else found

    if name in ("any", "all"):
        hits = cast((x != 0) if name == "any" else (x == 0), DataType.FLOAT)
        count = _reduce(use, "ReduceSum", hits, axes, keepdims)
        return count > 0 if name == "any" else count == 0
    if name.startswith("arg"):
        return restore_axes(_find_extreme(use, as_rows(x, axes)))
    if name in ("max", "min"):
        found = _from_key(_reduce(use, use.op_type, _to_key(x), axes, keepdims), x.dtype)
        has_nan = isnan(x).any(axes, keepdims=keepdims) if x.dtype.is_fp_type else None
        return found if has_nan is None else where(has_nan, math.nan, found)
    if not use.dtype.is_fp_type and name != "mean":
        return restore_axes(_combine_integers(name, as_rows(cast(cast(x, use.dtype), LONG), axes)))
    keeps_type = x.dtype.is_fp_type and use.dtype.is_fp_type and use.dtype.width <= x.dtype.width
    y = x if keeps_type else cast(x, use.dtype)
    y = widen(y) if y.dtype.is_fp_type else as_double(y)
    if name == "mean" and any(x._dims[a] <= 0 for a in axes):  # that of nothing is NaN
        count = math.prod(list_sizes(use, x)[a] for a in axes)
        return _reduce(use, "ReduceSum", y, axes, keepdims) / cast(asarray(count), y.dtype)
    return _reduce(use, use.op_type, y, axes, keepdims)


@exports("sum_like")
def _sum_like(use: ExportCall, x: Array, like: Array) -> Any:
    x, added = widen(x), x.ndim - like.ndim
    x = reductions.sum(x, range(added), x.dtype)
    ones = [axis for axis, n in enumerate(like._dims) if n == 1]
    x = reductions.sum(x, ones, x.dtype, keepdims=True)
    for axis, n in enumerate(list_sizes(use, like)):
        if like._dims[axis] < 0 and like._dims[axis] != x._dims[axis]:  # it may yet be 1
            x = choose_branch(
                n == 1,
                functools.partial(reductions.sum, x, axis, x.dtype, keepdims=True),
                functools.partial(copy_array, x),
            )
    return x


@exports("softmax", "log_softmax")
def _softmax(use: ExportCall, x: Array, *, axis: int) -> Any:
    x = widen(cast(x, use.dtype))
    if x.dtype is DataType.DOUBLE and use.op_type == "LogSoftmax":  # onnxruntime cuts off its tail
        return use.opdef.decompose([x], (axis,))
    greatest = use.step("ReduceMax", [x, asarray([axis % x.ndim])], x.dtype, x.ndim, keepdims=1)
    # A runtime's own shift gives NaN at a logit of +inf.
    return use(use.op_type, shift_logit(x, greatest), axis=axis, dtype=x.dtype)


@exports("matmul")
def _product(use: ExportCall, a: Array, b: Array) -> Any:
    return use("MatMul", cast(a, use.dtype), cast(b, use.dtype))


@exports("cumulative_sum")
def _running_sum(use: ExportCall, x: Array, *, axis: int, **_: Any) -> Any:
    x = widen(cast(x, use.dtype))
    return use("CumSum", x, asarray(axis), dtype=x.dtype)


@exports("sort", "argsort")
def _sorted(
    use: ExportCall, x: Array, *, descending: bool, head: int | None = None, **_: Any
) -> Any:
    if 0 in (head, x._dims[-1]):  # which TopK refuses
        return broadcast_scalar_like(x[..., :0], 0, use.dtype)
    length = list_sizes(use, x)[-1]

    def order(keys: Array, count: Any) -> Array:
        specs = [(dtype, (-1,) * x.ndim) for dtype in (keys.dtype, LONG)]
        inputs = [keys, asarray(count, LONG)[None]]
        return use.graph.add_node("TopK", inputs, specs, largest=int(descending))[1]

    def gather(values: Array, places: Array) -> Any:
        return use.step("GatherElements", [values, places], values.dtype, x.ndim, axis=-1)

    count = length if head is None else head
    if x.dtype is DataType.DOUBLE:  # TopK is stable, so a second one puts NaN beyond infinity
        first = order(where(isnan(x), math.inf, x), length)
        places = gather(first, order(gather(_to_key(isnan(x)), first), count))
    elif x.dtype.is_fp_type:  # float64 has room for both
        places = order(where(isnan(x), math.inf, minimum(as_double(x), sys.float_info.max)), count)
    else:
        places = order(_to_key(x), count)
    return places if use.opdef.name == "argsort" else gather(x, places)


@exports("det")
def _determinant(use: ExportCall, x: Array, **_: Any) -> Any:
    return use("Det", cast(x, use.dtype))
