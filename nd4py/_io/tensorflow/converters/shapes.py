"""Ops that make, measure, reshape, join and split tensors."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._io.importer.const_eval import get_shape
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import (
    as_scalar,
    get_lengths,
    read_fixed_axis,
    read_fixed_numbers,
    read_number,
    read_numbers,
    read_sizes,
    read_type,
    reshape_as,
    take_larger,
)
from nd4py._io.tensorflow.registry import REGISTRY, converts, register_formulas
from nd4py._ops.array_api import size
from nd4py._ops.cumulative import cumulative_sum
from nd4py._ops.elementwise.rounding import ceil
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._ops.padding import repeat
from nd4py._ops.sorting import argsort
from nd4py._prims.arithmetic import maximum
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.complex import conj
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import int32, int64
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    broadcast_like,
    broadcast_scalar_like,
    cast,
    check_axis,
    concat,
    split_like,
    squeeze,
    transpose,
)
from nd4py._prims.symbolic_shapes import (
    Size,
    as_sizes,
    broadcast_scalar,
    get_sizes,
    is_traced,
    make_axis_key,
    make_shape,
    replace_size,
    reshape_to,
)

register_formulas(
    OnesLike=lambda x: broadcast_scalar_like(x, 1, x.dtype),
    ZerosLike=lambda x: broadcast_scalar_like(x, 0, x.dtype),
    Rank=lambda x: asarray(x.ndim, int32),
    InvertPermutation=lambda x: cast(argsort(x), x.dtype),
)


@converts("Shape", "ShapeN")
def _shape(node: ForeignNode) -> Any:
    return [get_shape(x, read_type(node, "out_type", int32)) for x in node.inputs]


@converts("Size")
def _size(node: ForeignNode) -> Any:
    return as_scalar(size(node.inputs[0]), read_type(node, "out_type", int32))


@converts("Fill")
def _fill(node: ForeignNode) -> Any:
    return broadcast_like(reshape(node.inputs[1], ()), make_shape(read_sizes(node, 0)))


@converts("Empty")
def _empty(node: ForeignNode) -> Any:
    node._ignore("init")
    return broadcast_scalar(read_sizes(node, 0), 0, read_type(node, "dtype"))


@converts("Range")
def _range(node: ForeignNode) -> Any:
    dtype = node.inputs[0].dtype
    node._ignore("Tidx")
    return arange(*(read_number(x) if dtype.is_int_type else x for x in node.inputs), dtype=dtype)  # type: ignore[misc]


@converts("LinSpace")
def _linspace(node: ForeignNode) -> Any:
    start, stop, count = *node.inputs[:2], read_number(node.inputs[2])
    places = arange(count)
    found = start + (stop - start) / as_scalar(take_larger(count - 1, 1), start.dtype) * cast(
        places, start.dtype
    )
    return where((places == count - 1) & (places > 0), stop, found)


@converts("RaggedRange")
def _ragged_range(node: ForeignNode) -> Any:
    start, stop, step = broadcast_arrays(*(reshape(x, -1) for x in node.inputs))
    step = assert_that(step, (step != 0).all(), 0, node.op_type, "deltas must not be 0")
    counts = maximum(
        cast(
            -((start - stop) // step) if step.dtype.is_int_type else ceil((stop - start) / step),
            int64,
        ),
        0,
    )
    splits = cumulative_sum(counts, include_initial=True)
    rows = repeat(make_positions(counts, 0), counts)
    values = start[rows] + cast(make_positions(rows, 0) - splits[rows], step.dtype) * step[rows]
    return cast(splits, read_type(node, "Tsplits", int64)), values


def _get_dim(one: Size) -> int:
    return one[0]._dims[one[1]] if isinstance(one, tuple) else one


def _infer_remaining_size(x: Array, others: list[Size]) -> Size | None:
    """Return the size that -1 stands for, if the unknown sizes on both sides cancel."""
    left, count = get_sizes(x), 1
    for one in others:
        dims = list(map(_get_dim, left))
        if _get_dim(one) >= 0:
            count *= _get_dim(one)
        elif _get_dim(one) in dims:
            del left[dims.index(_get_dim(one))]
        else:
            return None
    unknown = [one for one in left if isinstance(one, tuple)]
    total = math.prod(one for one in left if not isinstance(one, tuple))
    if count and not unknown:
        return total // count
    return unknown[0] if count and len(unknown) == 1 and total == count else None


@converts("Reshape")
def _reshape(node: ForeignNode) -> Any:
    x, given = node.inputs[0], read_numbers(node.inputs[1])
    if not any(map(is_traced, given)):
        if -1 in given and 0 in given:  # then TensorFlow leaves out the sizes of 0
            rest = math.prod(take_larger(n, 1) for n in get_lengths(x)) // -math.prod(
                filter(None, given)
            )
            return reshape_as(x, [rest if n == -1 else n for n in given])
        return reshape(x, given)
    free = [not is_traced(n) and n == -1 for n in given]
    if any(free):
        others = as_sizes(
            "Reshape", [n for n, is_free in zip(given, free, strict=True) if not is_free]
        )
        found = _infer_remaining_size(x, others)
        if found is not None:
            others.insert(free.index(True), found)
            return reshape_to(x, others)
    rest = size(x) // take_larger(abs(math.prod(given)), 1)
    # A size that was read from a shape is not -1, and must stay as it is for the graph to know it.
    computed = [is_traced(n) and not n._weak and not any(free) for n in given]
    triples = zip(given, free, computed, strict=True)
    return reshape_as(
        x, [rest if a else where(n == -1, rest, n) if b else n for n, a, b in triples]
    )


@converts("ExpandDims")
def _expand_dims(node: ForeignNode) -> Any:
    return REGISTRY.convert_by_mapping(node, axis=read_fixed_numbers(node, 1))


@converts("Squeeze")
def _squeeze(node: ForeignNode) -> Any:
    (x,), axes = node.inputs, node.attribute("squeeze_dims", [])
    if axes:
        return squeeze(x, sorted({check_axis("Squeeze", axis, x.ndim) for axis in axes}))
    need = "without squeeze_dims, a size that the model leaves open must not be 1; fix it with input_shapes"
    for length in filter(is_traced, get_lengths(x)):
        x = assert_that(x, length != 1, length, "Squeeze", need)
    return squeeze(x, [axis for axis, length in enumerate(x._dims) if length == 1])


@converts("Transpose", "ConjugateTranspose")
def _transpose(node: ForeignNode) -> Any:
    x = transpose(node.inputs[0], read_fixed_numbers(node, 1))
    return x if node.op_type == "Transpose" else conj(x)


@converts("BroadcastTo")
def _broadcast_to(node: ForeignNode) -> Any:
    return broadcast_like(node.inputs[0], make_shape(read_sizes(node, 1)))


@converts("BroadcastArgs")
def _broadcast_args(node: ForeignNode) -> Any:
    return get_shape(
        broadcast_arrays(make_shape(read_sizes(node, 0)), make_shape(read_sizes(node, 1)))[0],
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
        x = assert_shape(
            x, make_shape(replace_size(x, axis, count)), "Unpack", "the input must have shape"
        )
    return [x[make_axis_key(axis, place)] for place in range(count)]


@converts("Concat", "ConcatV2")
def _concat(node: ForeignNode) -> Any:
    place, parts = (0, node.inputs[1:]) if node.op_type == "Concat" else (-1, node.inputs[:-1])
    return concat(parts, read_fixed_axis(node, place, parts[0].ndim))


@converts("ParallelConcat")
def _parallel_concat(node: ForeignNode) -> Any:
    node._ignore("shape")
    return concat(node.inputs)


def cut(name: str, x: Array, axis: int, lengths: list[Any]) -> list[Array]:
    """Return the parts of `x` that have these lengths along an axis."""
    return list(
        split_like(x, [make_shape(replace_size(x, axis, n)) for n in as_sizes(name, lengths)], axis)
    )


@converts("Split")
def _split(node: ForeignNode) -> Any:
    x, count = node.inputs[1], node.attribute("num_split")
    axis = read_fixed_axis(node, 0, x.ndim)
    return cut("Split", x, axis, [size(x, axis) // count] * count)


@converts("SplitV")
def _split_v(node: ForeignNode) -> Any:
    node._ignore("num_split")
    x, given = node.inputs[0], read_numbers(node.inputs[1])
    axis = read_fixed_axis(node, 2, x.ndim)
    rest = size(x, axis) - sum(given) - 1
    return cut(
        "SplitV",
        x,
        axis,
        [where(n == -1, rest, n) if is_traced(n) else rest if n == -1 else n for n in given],
    )
