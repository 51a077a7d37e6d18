"""ONNX's normalisations.

ONNX defines several by a difference of means, which cancels, and in float32, where squares
overflow and a large mean has too few digits. Here the moments are taken in float64.
"""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.reductions import compute_norm
from nd4py._io.onnx.registry import as_double, converts, widen
from nd4py._ops.array_api import size
from nd4py._ops.softmax import find_greatest
from nd4py._prims.arithmetic import maximum, sqrt, square
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import (
    broadcast_like,
    cast,
    check_axis,
    expand_dims,
    merge_axes,
    reshape_like,
)
from nd4py._prims.symbolic_shapes import align_to_axis, as_size, get_sizes, reshape_to
from nd4py._prims.validation import check_axes, check_integer
from nd4py.nn._arguments import Window
from nd4py.nn._windows import window_sum

STASH_TYPES = {1: DataType.FLOAT, 10: DataType.HALF, 11: DataType.DOUBLE, 16: DataType.BFLOAT16}


def _centre(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return `x` less its mean, and the mean."""
    mean = as_double(x).mean(axes, keepdims=True)
    centred = as_double(x) - mean
    if x.dtype is DataType.DOUBLE:  # no digits are spare, so take off the mean's rounding error
        centred = centred - centred.mean(axes, keepdims=True)
    return centred, mean


def _compute_root_mean_square(
    node: ForeignNode, x: Array, axes: tuple[int, ...], epsilon: float
) -> Array:
    """Return `sqrt(mean(x ** 2) + epsilon)`. Squares leave float64 only if the node's input is of it."""
    if node.inputs[0].dtype is not DataType.DOUBLE:
        return sqrt(square(x).mean(axes, keepdims=True) + epsilon)
    unit = maximum(find_greatest(abs(x), axes), 1)
    return unit * sqrt(square(x / unit).mean(axes, keepdims=True) + epsilon / unit / unit)


def standardise(
    node: ForeignNode, x: Array, axes: tuple[int, ...], epsilon: float, centres: bool
) -> tuple[Array, Array, Array]:
    """Return `x` with a mean square of 1, the mean that was taken off if it `centres`, and the factor."""
    centred, mean = _centre(x, axes) if centres else (as_double(x), None)
    inverse = 1 / _compute_root_mean_square(node, centred, axes, epsilon)
    return centred * inverse, broadcast_like(0.0, inverse) if mean is None else mean, inverse


def _standardise_rows(node: ForeignNode, rows: Array) -> Array:
    return standardise(node, rows, (rows.ndim - 1,), node.attribute("epsilon"), True)[0]


def _list_last_axes(node: ForeignNode) -> tuple[int, ...]:
    rank = node.inputs[0].ndim
    return tuple(range(check_axis(node.op_type, node.attribute("axis"), rank), rank))


@converts("BatchNormalization")
def _batch_norm(node: ForeignNode) -> Any:
    x, momentum, epsilon = node.inputs[0], node.attribute("momentum"), node.attribute("epsilon")
    scale, bias, mean, variance = (
        expand_dims(widen(p), range(p.ndim, x.ndim - 1)) for p in node.inputs[1:]
    )
    node._ignore("spatial")  # the parameters' shapes say the same
    running = []
    if node.attribute("training_mode", 0):
        axes = (0, *range(2, x.ndim))
        centred, mean = _centre(x, axes)
        variance, spread = (
            square(centred).mean(axes),
            _compute_root_mean_square(node, centred, axes, epsilon),
        )
        running = [
            cast(as_double(old) * momentum + reshape_like(new, old) * (1 - momentum), old.dtype)
            for old, new in zip(node.inputs[3:], (mean, variance), strict=True)
        ]
    elif node.output_count > 1:
        raise UnsupportedOpError("must have one output unless it has training_mode")
    else:
        centred, spread = x - mean, sqrt(variance + epsilon)
    return [cast(centred * (scale / spread) + bias, x.dtype), *running]


@converts("InstanceNormalization")
def _instance_norm(node: ForeignNode) -> Array:
    x, scale, bias = node.inputs
    rows = _standardise_rows(node, merge_axes(x, (1, 1, x.ndim - 2)))
    return reshape_like(
        cast(rows * align_to_axis(scale, 1, 3) + align_to_axis(bias, 1, 3), x.dtype), x
    )


@converts("GroupNormalization")
def _group_norm(node: ForeignNode) -> Array:
    """Before op set 21, a scale and a bias serve a group, and since then a channel."""
    x, scale, bias = node.inputs
    groups = check_integer(node.op_type, "num_groups", node.attribute("num_groups"), 1)
    node._read_choice("stash_type", STASH_TYPES, 1)
    split = [*get_sizes(x, [0]), groups, as_size(node.op_type, size(x, 1) // groups)]
    rows = merge_axes(reshape_to(x, [*split, *get_sizes(x)[2:]]), (1, 1, x.ndim - 1))
    y = _standardise_rows(node, rows)
    y = reshape_like(y, x) if node.version >= 21 else y
    y = y * align_to_axis(scale, 1, y.ndim) + align_to_axis(bias, 1, y.ndim)
    return reshape_like(cast(y, x.dtype), x)


@converts("LayerNormalization")
def _layer_norm(node: ForeignNode) -> Any:
    (x, scale), kind = node.inputs[:2], node._read_choice("stash_type", STASH_TYPES)
    y, mean, inverse = standardise(node, x, _list_last_axes(node), node.attribute("epsilon"), True)
    y = y * scale
    return (
        cast(y if node.input(2) is None else y + node.inputs[2], x.dtype),
        cast(mean, kind),
        cast(inverse, kind),
    )


@converts("RMSNormalization")
def _rms_norm(node: ForeignNode) -> Array:
    x, scale = node.inputs
    node._read_choice("stash_type", STASH_TYPES)
    y = standardise(node, x, _list_last_axes(node), node.attribute("epsilon"), False)[0]
    return cast(y * scale, scale.dtype)


@converts("MeanVarianceNormalization")
def _mean_variance_norm(node: ForeignNode) -> Array:
    x = node.inputs[0]
    axes = tuple(check_axes(node.op_type, node.attribute("axes") or None, x.ndim))
    centred = _centre(x, axes)[0]
    spread = _compute_root_mean_square(node, centred, axes, 0) + node.attribute("epsilon", 1e-9)
    return cast(centred / spread, x.dtype)


@converts("LpNormalization")
def _lp_norm(node: ForeignNode) -> Array:
    x = node.inputs[0]
    axis = check_axis(node.op_type, node.attribute("axis"), x.ndim)
    norm = compute_norm(x, (axis,), node._read_choice("p", (1, 2)))
    return cast(x / where(norm == 0, 1, norm), x.dtype)


@converts("LRN")
def _local_response(node: ForeignNode) -> Array:
    x, width = node.inputs[0], node.attribute("size")
    rows = expand_dims(merge_axes(as_double(x), (1, 1, x.ndim - 2)), 1)
    settings = Window("LRN", (1, 1), (1, 1), ((width - 1) // 2, width // 2, 0, 0), "given", False)
    squares = reshape_like(window_sum(rows * rows, *settings, (width, 1)), x)
    scale = node.attribute("bias") + node.attribute("alpha") / width * squares
    return cast(x / scale ** node.attribute("beta"), x.dtype)
