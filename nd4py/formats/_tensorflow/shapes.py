"""Ops that make, measure, reshape, join and split tensors."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import shape_of
from nd4py.formats._tensorflow.operands import (
    fixed_axis,
    fixed_numbers,
    in_shape,
    larger,
    lengths_of,
    number_of,
    numbers_of,
    scalar_of,
    sizes_in,
    type_of,
)
from nd4py.formats._tensorflow.table import TABLE, converts, formulas
from nd4py.ops._arithmetic import maximum
from nd4py.ops._axes import broadcast_arrays
from nd4py.ops._complex import conj
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import (
    Size,
    along,
    as_sizes,
    filled,
    is_traced,
    reshaped,
    resized,
    sized,
    sizes_of,
)
from nd4py.ops._joining import stack
from nd4py.ops._logic import where
from nd4py.ops._record import Array
from nd4py.ops._repeating import repeat
from nd4py.ops._rounding import ceil
from nd4py.ops._scans import cumulative_sum
from nd4py.ops._shapes import (
    broadcast_like,
    cast,
    check_axis,
    concat,
    filled_like,
    require,
    require_shape,
    reshape,
    split_like,
    squeeze,
    transpose,
)
from nd4py.ops._sizes import size
from nd4py.ops._sorting import argsort
from nd4py.ops._types import int32, int64

formulas(
    OnesLike=lambda x: filled_like(x, 1, x.dtype),
    ZerosLike=lambda x: filled_like(x, 0, x.dtype),
    Rank=lambda x: asarray(x.ndim, int32),
    InvertPermutation=lambda x: cast(argsort(x), x.dtype),
)


@converts("Shape", "ShapeN")
def _shape(node: ForeignNode) -> Any:
    return [shape_of(x, type_of(node, "out_type", int32)) for x in node.inputs]


@converts("Size")
def _size(node: ForeignNode) -> Any:
    return scalar_of(size(node.inputs[0]), type_of(node, "out_type", int32))


@converts("Fill")
def _fill(node: ForeignNode) -> Any:
    return broadcast_like(reshape(node.inputs[1], ()), sized(sizes_in(node, 0)))


@converts("Empty")
def _empty(node: ForeignNode) -> Any:
    node._ignore("init")
    return filled(sizes_in(node, 0), 0, type_of(node, "dtype"))


@converts("Range")
def _range(node: ForeignNode) -> Any:
    dtype = node.inputs[0].dtype
    node._ignore("Tidx")
    return arange(*(number_of(x) if dtype.is_int_type else x for x in node.inputs), dtype=dtype)  # type: ignore[misc]


@converts("LinSpace")
def _linspace(node: ForeignNode) -> Any:
    start, stop, count = *node.inputs[:2], number_of(node.inputs[2])
    places = arange(count)
    found = start + (stop - start) / scalar_of(larger(count - 1, 1), start.dtype) * cast(
        places, start.dtype
    )
    return where((places == count - 1) & (places > 0), stop, found)


@converts("RaggedRange")
def _ragged_range(node: ForeignNode) -> Any:
    start, stop, step = broadcast_arrays(*(reshape(x, -1) for x in node.inputs))
    step = require(step, (step != 0).all(), 0, node.op_type, "deltas must not be 0")
    counts = maximum(
        cast(
            -((start - stop) // step) if step.dtype.is_int_type else ceil((stop - start) / step),
            int64,
        ),
        0,
    )
    splits = cumulative_sum(counts, include_initial=True)
    rows = repeat(positions(counts, 0), counts)
    values = start[rows] + cast(positions(rows, 0) - splits[rows], step.dtype) * step[rows]
    return cast(splits, type_of(node, "Tsplits", int64)), values


def _dim_of(one: Size) -> int:
    return one[0]._dims[one[1]] if isinstance(one, tuple) else one


def _remaining(x: Array, others: list[Size]) -> Size | None:
    """Return the size that -1 stands for, if the unknown sizes on both sides cancel."""
    left, count = sizes_of(x), 1
    for one in others:
        dims = list(map(_dim_of, left))
        if _dim_of(one) >= 0:
            count *= _dim_of(one)
        elif _dim_of(one) in dims:
            del left[dims.index(_dim_of(one))]
        else:
            return None
    unknown = [one for one in left if isinstance(one, tuple)]
    total = math.prod(one for one in left if not isinstance(one, tuple))
    if count and not unknown:
        return total // count
    return unknown[0] if count and len(unknown) == 1 and total == count else None


@converts("Reshape")
def _reshape(node: ForeignNode) -> Any:
    x, given = node.inputs[0], numbers_of(node.inputs[1])
    if not any(map(is_traced, given)):
        if -1 in given and 0 in given:  # then TensorFlow leaves out the sizes of 0
            rest = math.prod(larger(n, 1) for n in lengths_of(x)) // -math.prod(filter(None, given))
            return in_shape(x, [rest if n == -1 else n for n in given])
        return reshape(x, given)
    free = [not is_traced(n) and n == -1 for n in given]
    if any(free):
        others = as_sizes(
            "Reshape", [n for n, is_free in zip(given, free, strict=True) if not is_free]
        )
        found = _remaining(x, others)
        if found is not None:
            others.insert(free.index(True), found)
            return reshaped(x, others)
    rest = size(x) // larger(abs(math.prod(given)), 1)
    # A size that was read from a shape is not -1, and must stay as it is for the graph to know it.
    computed = [is_traced(n) and not n._weak and not any(free) for n in given]
    triples = zip(given, free, computed, strict=True)
    return in_shape(x, [rest if a else where(n == -1, rest, n) if b else n for n, a, b in triples])


@converts("ExpandDims")
def _expand_dims(node: ForeignNode) -> Any:
    return TABLE.by_record(node, axis=fixed_numbers(node, 1))


@converts("Squeeze")
def _squeeze(node: ForeignNode) -> Any:
    (x,), axes = node.inputs, node.attribute("squeeze_dims", [])
    if axes:
        return squeeze(x, sorted({check_axis("Squeeze", axis, x.ndim) for axis in axes}))
    need = "without squeeze_dims, a size that the model leaves open must not be 1; fix it with input_shapes"
    for length in filter(is_traced, lengths_of(x)):
        x = require(x, length != 1, length, "Squeeze", need)
    return squeeze(x, [axis for axis, length in enumerate(x._dims) if length == 1])


@converts("Transpose", "ConjugateTranspose")
def _transpose(node: ForeignNode) -> Any:
    x = transpose(node.inputs[0], fixed_numbers(node, 1))
    return x if node.op_type == "Transpose" else conj(x)


@converts("BroadcastTo")
def _broadcast_to(node: ForeignNode) -> Any:
    return broadcast_like(node.inputs[0], sized(sizes_in(node, 1)))


@converts("BroadcastArgs")
def _broadcast_args(node: ForeignNode) -> Any:
    return shape_of(
        broadcast_arrays(sized(sizes_in(node, 0)), sized(sizes_in(node, 1)))[0],
        node.inputs[0].dtype,
    )


@converts("Pack")
def _pack(node: ForeignNode) -> Any:
    return stack(node.inputs, node.attribute("axis", 0))


@converts("Unpack")
def _unpack(node: ForeignNode) -> Any:
    (x,), count = node.inputs, node.attribute("num")
    axis = check_axis("Unpack", node.attribute("axis", 0), x.ndim)
    if x._dims[axis] != count:
        x = require_shape(x, sized(resized(x, axis, count)), "Unpack", "the input must have shape")
    return [x[along(axis, place)] for place in range(count)]


@converts("Concat", "ConcatV2")
def _concat(node: ForeignNode) -> Any:
    place, parts = (0, node.inputs[1:]) if node.op_type == "Concat" else (-1, node.inputs[:-1])
    return concat(parts, fixed_axis(node, place, parts[0].ndim))


@converts("ParallelConcat")
def _parallel_concat(node: ForeignNode) -> Any:
    node._ignore("shape")
    return concat(node.inputs)


def cut(name: str, x: Array, axis: int, lengths: list[Any]) -> list[Array]:
    """Return the parts of `x` that have these lengths along an axis."""
    return list(split_like(x, [sized(resized(x, axis, n)) for n in as_sizes(name, lengths)], axis))


@converts("Split")
def _split(node: ForeignNode) -> Any:
    x, count = node.inputs[1], node.attribute("num_split")
    axis = fixed_axis(node, 0, x.ndim)
    return cut("Split", x, axis, [size(x, axis) // count] * count)


@converts("SplitV")
def _split_v(node: ForeignNode) -> Any:
    node._ignore("num_split")
    x, given = node.inputs[0], numbers_of(node.inputs[1])
    axis = fixed_axis(node, 2, x.ndim)
    rest = size(x, axis) - sum(given) - 1
    return cut(
        "SplitV",
        x,
        axis,
        [where(n == -1, rest, n) if is_traced(n) else rest if n == -1 else n for n in given],
    )
