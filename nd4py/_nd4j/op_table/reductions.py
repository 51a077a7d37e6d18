"""ND4J's reductions, scans and searches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._nd4j.op_table.conditions import match_condition
from nd4py._nd4j.op_table.operands import (
    call_tensorflow,
    choose,
    merge_last,
    read_axes,
)
from nd4py._nd4j.op_table.registry import (
    BArg,
    DArg,
    IArg,
    IArgs,
    Integers,
    TArg,
    TArgs,
    define_unary,
    defines,
)
from nd4py._ops.array_api import size
from nd4py._ops.cumulative import prod
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._ops.scatter import take_along_axis
from nd4py._ops.searching import where
from nd4py._ops.softmax import logsumexp
from nd4py._ops.sorting import sort
from nd4py._ops.statistics.moments import std, var
from nd4py._prims.arithmetic import maximum, minimum, square
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import int64
from nd4py._prims.exponentials import log, log2
from nd4py._prims.logic import less, less_equal
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import mean
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast, expand_dims
from nd4py._prims.symbolic_shapes import as_rows
from nd4py.linalg._norms import vector_norm

Reduction = Callable[..., Array]  # takes its arrays, `axis` and `keepdims`


def _define_reduction(names: str, function: Reduction, keeps_type: bool = False) -> None:
    @defines(names)
    def reduce(
        x: Array,
        axis_input: Integers | None = None,
        *,
        axes: IArgs = (),
        keepdims: BArg = False,
        keepdims_number: TArg = 0.0,
    ) -> Array:
        axis = read_axes(x, axis_input, axes)
        found = function(x, axis=axis, keepdims=bool(keepdims or keepdims_number))
        return cast(found, x.dtype) if keeps_type else found


def _compute_entropy(x: Array, logarithm: Callable[[Array], Array] = log, **how: Any) -> Array:
    return -(x * logarithm(x)).sum(**how)


_KEEPING_TYPE: dict[str, Reduction] = {
    "reduce_sum": lambda x, **how: x.sum(**how),
    "reduce_max": lambda x, axis, keepdims: call_tensorflow("Max", x, axis, keep_dims=keepdims),
    "reduce_min": lambda x, axis, keepdims: call_tensorflow("Min", x, axis, keep_dims=keepdims),
    "reduce_prod": prod,
    "asum": lambda x, **how: abs(x).sum(**how),
    "amax": lambda x, **how: abs(x).max(**how),
    "amin": lambda x, **how: abs(x).min(**how),
}
_OTHERS: dict[str, Reduction] = {
    "reduce_mean": mean,
    "amean": lambda x, **how: abs(x).mean(**how),
    "reduce_norm1": lambda x, **how: abs(x).sum(**how),
    "reduce_norm2": lambda x, **how: vector_norm(x, **how),
    "reduce_norm_max reduce_normmax": lambda x, **how: abs(x).max(**how),
    "reduce_sqnorm": lambda x, **how: square(x).sum(**how),
    "reduce_logsumexp": logsumexp,
    "entropy": _compute_entropy,
    "logentropy": lambda x, **how: log(_compute_entropy(x, **how)),
    "shannonentropy": lambda x, **how: _compute_entropy(x, log2, **how),
    "countNonZero": lambda x, **how: (x != 0).sum(**how),
    "countZero": lambda x, **how: (x == 0).sum(**how),
    "all": lambda x, **how: x.all(**how),
    "any": lambda x, **how: x.any(**how),
}
for _names, _function in (_KEEPING_TYPE | _OTHERS).items():
    _define_reduction(_names, _function, _names in _KEEPING_TYPE)


def _define_spread(name: str, function: Reduction) -> None:
    @defines(name)
    def reduce(
        x: Array,
        axis_input: Integers | None = None,
        *,
        axes: IArgs = (),
        keepdims: BArg = False,
        bias_corrected: BArg = False,
        flags: TArgs = (),
    ) -> Array:
        keeps, corrects = (*flags, 0, 0)[:2] if flags else (keepdims, bias_corrected)
        return function(
            x, axis=read_axes(x, axis_input, axes), keepdims=bool(keeps), ddof=int(bool(corrects))
        )


_define_spread("reduce_variance", var)
_define_spread("reduce_stdev", std)


def _compute_cosine(x: Array, y: Array, **how: Any) -> Array:
    return (x * y).sum(**how) / (vector_norm(x, **how) * vector_norm(y, **how))


def _define_distance(names: str, function: Reduction) -> None:
    @defines(names)
    def reduce(
        x: Array,
        y: Array,
        axis_input: Integers | None = None,
        *,
        axes: IArgs = (),
        keepdims: BArg = False,
    ) -> Array:
        x, y = broadcast_arrays(x, y)
        return function(x, y, axis=read_axes(x, axis_input, axes), keepdims=keepdims)


_DISTANCES: dict[str, Reduction] = {
    "reduce_dot": lambda x, y, **how: (x * y).sum(**how),
    "manhattan": lambda x, y, **how: abs(x - y).sum(**how),
    "euclidean": lambda x, y, **how: vector_norm(x - y, **how),
    "cosinesimilarity": _compute_cosine,
    "cosinedistance": lambda x, y, **how: 1 - _compute_cosine(x, y, **how),
    "jaccarddistance": lambda x, y, **how: 1 - minimum(x, y).sum(**how) / maximum(x, y).sum(**how),
    "hammingdistance": lambda x, y, **how: (x != y).mean(**how),
}
for _names, _function in _DISTANCES.items():
    _define_distance(_names, _function)


def _find_index(
    x: Array, axes: tuple[int, ...], keepdims: bool, find: Callable[[Array], Array]
) -> Array:
    """An index along several axes counts their elements in C order."""
    found = find(as_rows(x, axes) if axes else x[None])
    return expand_dims(found, axes) if keepdims else found


def _define_index(name: str, find: Callable[[Array], Array]) -> None:
    @defines(name)
    def reduce(
        x: Array,
        axis_input: Integers | None = None,
        *,
        axes: IArgs = (),
        keepdims: BArg = False,
        dtype: DArg = int64,
    ) -> Array:
        return cast(_find_index(x, read_axes(x, axis_input, axes), keepdims, find), dtype)


_define_index("argmax", lambda rows: rows.argmax(-1))
_define_index("argmin", lambda rows: rows.argmin(-1))
_define_index("argamax", lambda rows: abs(rows).argmax(-1))
_define_index("argamin", lambda rows: abs(rows).argmin(-1))


def _define_search(name: str, find: Callable[[Array], Array]) -> None:
    @defines(name)
    def reduce(
        x: Array, *, axes: IArgs = (), keepdims: BArg = False, value: TArg, eps: TArg, mode: TArg
    ) -> Array:
        found = match_condition(x, value=value, eps=eps, mode=mode)
        return _find_index(found, read_axes(x, None, axes), keepdims, find)


_define_search("match_condition", lambda rows: rows.sum(-1))
_define_search("first_index", lambda rows: where(rows.any(-1), rows.argmax(-1), -1))
_define_search("last_index", lambda rows: where(rows, make_positions(rows, -1), -1).max(-1))


@defines("ismax")
def _is_max(x: Array, *, axes: IArgs = ()) -> Array:
    def mark_first(rows: Array) -> Array:
        return make_positions(rows, -1) == rows.argmax(-1)[..., None]

    return cast(merge_last(x, read_axes(x, None, axes), mark_first), x.dtype)


def _define_scan(name: str, op_type: str) -> None:
    @defines(name)
    def accumulate(
        x: Array,
        axis_input: Integers | None = None,
        *,
        exclusive: IArg = 0,
        reverse: IArg = 0,
        axes: IArgs = (),
    ) -> Array:
        flags = {"exclusive": exclusive == 1, "reverse": reverse == 1}
        return merge_last(
            x,
            read_axes(x, axis_input, axes),
            lambda rows: call_tensorflow(op_type, rows, -1, **flags),
        )


_define_scan("cumsum", "Cumsum")
_define_scan("cumprod", "Cumprod")


@defines("moments", outputs=2)
def _moments(
    x: Array,
    axis_input: Integers | None = None,
    *,
    axes: IArgs = (),
    keepdims: BArg = False,
    keepdims_number: TArg = 0.0,
) -> list[Array]:
    axis, keepdims = read_axes(x, axis_input, axes), bool(keepdims or keepdims_number)
    return [mean(x, axis=axis, keepdims=keepdims), var(x, axis=axis, keepdims=keepdims)]


@defines("normalize_moments", outputs=2)
def _normalize_moments(
    count: Array, sums: Array, squares: Array, *, shift: TArg = 0.0
) -> list[Array]:
    means = sums / reshape(count, ())
    return [means + shift, squares / reshape(count, ()) - square(means)]


def _define_clipping(name: str, averages: bool) -> None:
    @defines(name)
    def clip_by_norm(
        x: Array,
        limit_input: Array | None = None,
        axis_input: Integers | None = None,
        *,
        axes: IArgs = (),
        limit: TArg | None = None,
    ) -> Array:
        axis, most = read_axes(x, axis_input, axes), choose("the limit", limit, limit_input)
        norm = vector_norm(x, axis=axis, keepdims=True)
        norm = norm / size(x, axis) if averages else norm
        return cast(x * (most / maximum(norm, most)), x.dtype)


_define_clipping("clipbynorm", False)
_define_clipping("clipbyavgnorm", True)


def _compare_neighbours(x: Array, compare: Callable[[Array, Array], Array]) -> Array:
    flat = reshape(x, -1)
    return compare(flat[:-1], flat[1:]).all()


define_unary(
    {
        "zero_fraction": lambda x: (x == 0).mean(),
        "is_non_decreasing": lambda x: _compare_neighbours(x, less_equal),
        "is_strictly_increasing": lambda x: _compare_neighbours(x, less),
        "is_numeric_tensor": lambda x: asarray(x.dtype.is_numerical),
    }
)


@defines("top_k", outputs=2)
def _top_k(
    x: Array,
    k_input: Integers | None = None,
    *,
    k: IArg = 1,
    k_after_flag: IArg | None = None,
    is_sorted: BArg = True,
) -> list[Array]:
    """Java's class writes its flag `sorted` before k. The kernel reads k first, and ignores the second."""
    if k_input is None and k_after_flag and k in (0, 1):
        is_sorted, k = bool(k), k_after_flag
    values, indices = call_tensorflow("TopKV2", x, choose("k", k_input, k))
    if not is_sorted:
        indices = sort(indices, axis=-1)
        values = take_along_axis(x, indices, -1)
    return [values, cast(indices, int64)]


@defines("in_top_k")
def _in_top_k(predictions: Array, targets: Array, *, k: IArg) -> Array:
    return call_tensorflow("InTopKV2", predictions, targets, k)


@defines("nth_element")
def _nth_element(x: Array, place: Integers, *, reverse: IArg = 0) -> Array:
    return call_tensorflow("NthElement", x, reshape(place, ()), reverse=bool(reverse))
