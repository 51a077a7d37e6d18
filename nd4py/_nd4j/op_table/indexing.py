"""ND4J's ops that pick elements, or write them."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._io.importer.const_eval import make_vector
from nd4py._io.tensorflow.operands import check_indices, read_number, read_numbers
from nd4py._nd4j.op_table.operands import call_tensorflow, choose, count_along
from nd4py._nd4j.op_table.registry import BArg, Context, DArg, IArg, IArgs, Integers, TArg, defines
from nd4py._ops.cumulative import cumulative_sum
from nd4py._ops.joining import stack
from nd4py._ops.searching import argwhere, nonzero, where
from nd4py._prims.arithmetic import maximum
from nd4py._prims.dtypes import float32, int64
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import find_extreme
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import broadcast_scalar_like, cast, check_axis, expand_dims, reshape_like
from nd4py._prims.symbolic_shapes import align_to_axis, is_traced


@defines("gather")
def _gather(
    x: Array,
    index_input: Integers | None = None,
    axis_input: Integers | None = None,
    *,
    axis: IArg = 0,
    indices: IArgs = (),
    checks: BArg = True,
) -> Array:
    listed = indices[0] if len(indices) == 1 else indices or None
    return call_tensorflow(
        "GatherV2",
        x,
        choose("the indices", index_input, listed),
        choose("the axis", axis_input, axis),
    )


@defines("gather_nd")
def _gather_nd(x: Array, indices: Integers, *, checks: BArg = True) -> Array:
    return call_tensorflow("GatherNd", x, indices)


@defines("embedding_lookup")
def _embedding_lookup(table: Array, indices: Integers, *, partition_mode: IArg = 0) -> Array:
    return call_tensorflow("GatherV2", table, indices, 0)


@defines("slice")
def _slice(
    x: Array,
    starts: Integers | None = None,
    sizes: Integers | None = None,
    *,
    starts_then_sizes: IArgs = (),
) -> Array:
    given = list(starts_then_sizes)
    if starts is not None and sizes is not None:
        given = read_numbers(starts) + read_numbers(sizes)
    if len(given) != 2 * x.ndim or any(not is_traced(n) and n < 0 for n in given[: x.ndim]):
        raise ValueError(f"needs a start from 0 and a size for each of {x.ndim} axes, got {given}")
    if sizes is not None:
        return call_tensorflow("Slice", x, starts, sizes)
    return call_tensorflow("Slice", x, given[: x.ndim], given[x.ndim :])


@defines("strided_slice stridedslice")
def _strided_slice(
    x: Array,
    starts: Integers | None = None,
    stops: Integers | None = None,
    steps: Integers | None = None,
    *,
    begin_mask: IArg,
    ellipsis_mask: IArg,
    end_mask: IArg,
    new_axis_mask: IArg,
    shrink_axis_mask: IArg,
    starts_stops_steps: IArgs = (),
) -> Array:
    count, extra = divmod(len(starts_stops_steps), 3)
    if extra or not (count or stops is not None):
        raise ValueError(
            f"needs equally many starts, stops and steps, got {list(starts_stops_steps)}"
        )
    bounds: list[Any] = [starts_stops_steps[n * count : (n + 1) * count] for n in range(3)]
    if not count and stops is not None:
        bounds = [starts, stops, choose("the steps", steps, [1] * len(read_numbers(stops)))]
    return call_tensorflow(
        "StridedSlice",
        x,
        *bounds,
        begin_mask=begin_mask,
        ellipsis_mask=ellipsis_mask,
        end_mask=end_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


def _define_scatter(names: str, method: str) -> None:
    @defines(names)
    def combine(
        x: Array, indices: Integers, updates: Array, *, locks: BArg = False, checks: BArg = False
    ) -> Array:
        rows = x.at[check_indices(names.split()[0], indices, x, 0)]
        return cast(getattr(rows, method)(updates), x.dtype)


def _define_scatter_nd(name: str, op_type: str) -> None:
    @defines(name)
    def combine(
        x: Array, indices: Integers, updates: Array, *, locks: BArg = False, checks: BArg = False
    ) -> Array:
        return call_tensorflow(op_type, x, indices, updates)


_define_scatter("scatter_add", "add")
_define_scatter("scatter_sub", "subtract")
_define_scatter("scatter_mul", "multiply")
_define_scatter("scatter_div", "divide")
_define_scatter("scatter_max", "max")
_define_scatter("scatter_min", "min")
_define_scatter("scatter_upd scatter_update", "set")
_define_scatter_nd("scatter_nd_add", "TensorScatterAdd")
_define_scatter_nd("scatter_nd_sub", "TensorScatterSub")
_define_scatter_nd("scatter_nd_update", "TensorScatterUpdate")


@defines("scatter_nd")
def _scatter_nd(
    indices: Integers, updates: Array, shape: Integers, *, locks: BArg = False, checks: BArg = False
) -> Array:
    return call_tensorflow("ScatterNd", indices, updates, shape)


@defines("compat_sparse_to_dense")
def _sparse_to_dense(
    indices: Integers, shape: Integers, values: Array, default: Array | None = None
) -> Array:
    rows = reshape(indices, (-1, len(read_numbers(shape))))
    return call_tensorflow(
        "SparseToDense",
        rows,
        shape,
        values,
        choose("the default", default, asarray(0, values.dtype)),
    )


@defines("onehot")
def _one_hot(
    indices: Array,
    depth_input: Integers | None = None,
    on_input: Array | None = None,
    off_input: Array | None = None,
    *,
    axis: IArg = -1,
    depth: IArg | None = None,
    on: TArg = 1.0,
    off: TArg = 0.0,
    dtype: DArg = float32,
    context: Context,
) -> Array:
    count = read_number(as_operand(choose("the depth", depth, depth_input), "onehot"))
    axis = check_axis("onehot", axis, indices.ndim + 1)
    classes = align_to_axis(count_along(context.zero, [count], 0), axis, indices.ndim + 1)
    values = (
        cast(as_operand(choose("a value", *pair), "onehot"), dtype)
        for pair in ((on_input, on), (off_input, off))
    )
    return where(expand_dims(cast(indices, int64), axis) == classes, *values)


@defines("sequence_mask")
def _sequence_mask(
    lengths: Integers,
    width_input: Integers | None = None,
    *,
    width: IArg | None = None,
    code: IArg | None = None,
    dtype: DArg = DataType.BOOL,
    context: Context,
) -> Array:
    """The mask is never narrower than the longest sequence."""
    if width_input is not None:
        width, code = read_number(width_input), width
    lengths = cast(lengths, int64)
    count = read_number(maximum(find_extreme(lengths, "max", 0), choose("the width", width, 0)))
    found = count_along(context.zero, [count], 0) < lengths[..., None]
    return cast(found, dtype if code is None else DataType.from_int(code))


def _chooses_rows(condition: Array, x: Array) -> bool:
    if condition.ndim != x.ndim:
        return bool(condition.ndim and x.ndim)
    return any(a == 1 < b for a, b in zip(condition._dims, x._dims, strict=True))


@defines("select")
def _select(condition: Array, x: Array, y: Array) -> Array:
    """Conditions of another shape than `x` choose its rows, also if they are a row themselves."""
    chosen = cast(condition, DataType.BOOL)
    if _chooses_rows(chosen, x):
        chosen = align_to_axis(reshape(chosen, -1), 0, x.ndim)
    return where(chosen, x, y)


@defines("Where")
def _where(condition: Array, x: Array | None = None, y: Array | None = None) -> Array:
    return argwhere(condition) if x is None else _select(condition, x, choose("y", y))


@defines("where_np", outputs=-1)
def _where_numpy(condition: Array, x: Array | None = None, y: Array | None = None) -> Any:
    """With a condition for each element, the elements of `y` take the places of the chosen ones in turn."""
    if x is None:
        return nonzero(condition)
    y, chosen = choose("y", y), cast(condition, DataType.BOOL)
    if chosen.ndim != x.ndim or _chooses_rows(chosen, x):
        return _select(chosen, x, y)
    turns = reshape_like(cumulative_sum(reshape(chosen, -1)), chosen) - 1
    return where(chosen, take(reshape(y, -1), maximum(turns, 0)) if y.ndim else y, x)


@defines("listdiff", outputs=2)
def _list_diff(x: Array, y: Array) -> list[Array]:
    values, places = call_tensorflow("ListDiff", x, y)
    return [values, cast(places, int64)]


@defines("confusion_matrix")
def _confusion_matrix(
    labels: Array,
    predictions: Array,
    weights: Array | None = None,
    *,
    classes: IArg | None = None,
    dtype: DArg = int64,
) -> Array:
    pairs = stack([cast(labels, int64), cast(predictions, int64)], -1)
    count = read_number(find_extreme(pairs, "max", -1)) + 1 if classes is None else classes
    terms = broadcast_scalar_like(labels, 1, dtype) if weights is None else weights
    return cast(call_tensorflow("ScatterNd", pairs, terms, make_vector([count, count])), dtype)
