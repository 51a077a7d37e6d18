"""ONNX's products, convolutions, pools and norms."""

from __future__ import annotations

import math
from typing import Any

from nd4py._compiler.prepack import MOST_PACKED_BYTES
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.integer_products import (
    MOST_TERMS,
    convolve_integers,
    find_quantised,
    multiply_quantised,
    store_in_order,
)
from nd4py._io.onnx.converters.reductions import compute_norm
from nd4py._io.onnx.registry import as_double, converts, integers, widen, widen_range
from nd4py._ops.array_api import size
from nd4py._ops.einsum import einsum
from nd4py._prims import reductions
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import scatter
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, merge_axes
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    as_sizes,
    broadcast_scalar,
    get_sizes,
    make_shape,
    reshape_to,
)
from nd4py.linalg import det
from nd4py.nn._arguments import Window
from nd4py.nn._pooling import compute_window_means
from nd4py.nn._windows import (
    conv,
    conv_transpose,
    conv_without_bias,
    window_argmax,
    window_max,
    window_sum,
)

_PAD_RULES = {
    "NOTSET": "given",
    "VALID": "given",
    "SAME_UPPER": "same_upper",
    "SAME_LOWER": "same_lower",
}


def _multiply(node: ForeignNode, a: Array, b: Array, turns: tuple[Any, Any] = (0, 0)) -> Array:
    """Return `a @ b`, where those are a node's first inputs, transposed if `turns` says so."""
    left, right = (find_quantised(node, place) for place in (0, 1))
    if right is None or right.codes.ndim != 2:
        if b.ndim == 2 and node._stored_bytes > 2 * MOST_PACKED_BYTES:
            store_in_order(b, (1, 0))  # too large to pack, and one row reads columns fastest
        return a @ b
    y = multiply_quantised(a, None if turns[0] else left, right.transpose() if turns[1] else right)
    return a @ b if y is None else y


converts("MatMul")(lambda node: _multiply(node, *node.inputs))


@converts("Gemm")
def apply_gemm(node: ForeignNode) -> Array:
    """Return `alpha * a @ b + beta * c`."""
    turns = node.attribute("transA", 0), node.attribute("transB", 0)
    a, b = map(widen, node.inputs[:2])
    a, b = (
        a.mT if turns[0] and a.ndim > 1 else a,
        b.T if turns[1] else b,
    )
    alpha, beta, c = node.attribute("alpha", 1.0), node.attribute("beta", 1.0), node.input(2)
    if a.dtype.is_int_type:  # whole factors keep it exact
        alpha, beta = (int(n) if n.is_integer() else n for n in (alpha, beta))
        kind = DataType.LONG if a.dtype.width < 8 else a.dtype
        a, c = cast(a, kind), None if c is None else cast(c, kind)
    y = _multiply(node, a, b, turns)
    y = y if alpha == 1 else y * alpha
    if c is not None and beta:
        y = y + (c if beta == 1 else widen(c) * beta)
    return cast(y, node.inputs[0].dtype)


converts("Einsum")(
    lambda node: cast(
        einsum(node.attribute("equation"), *map(widen, node.inputs)), node.inputs[0].dtype
    )
)
converts("Det")(lambda node: det(node.inputs[0]))


def read_window(node: ForeignNode, rank: int) -> Window:
    """Return the settings of a window over `rank` axes."""
    pads, mode = node.attribute("pads", [0] * 2 * rank), node.attribute("auto_pad", "NOTSET")
    rule = node._read_choice("auto_pad", _PAD_RULES, "NOTSET")
    pads = pads if mode == "NOTSET" else [0] * 2 * rank
    return Window(
        node.op_type,
        tuple(node.attribute("strides", [1] * rank)),
        tuple(node.attribute("dilations", [1] * rank)),
        tuple(n for pair in zip(pads[:rank], pads[rank:], strict=True) for n in pair),
        "ceil" if node.attribute("ceil_mode", 0) and mode == "NOTSET" else rule,
        False,
    )


def check_kernel(node: ForeignNode, w: Array) -> None:
    """Check the attribute that repeats the filters' shape."""
    shape = node.attribute("kernel_shape", w._dims[2:])
    if any(0 <= own != given for own, given in zip(w._dims[2:], shape, strict=True)):
        raise ShapeError(f"kernel_shape must be that of the filters, {w.shape[2:]}, got {shape}")


def apply_convolution(node: ForeignNode, x: Array, w: Array, bias: Array | None = None) -> Array:
    """Return the convolution that a node's attributes describe."""
    check_kernel(node, w)
    settings = *read_window(node, x.ndim - 2), node.attribute("group", 1)
    return conv_without_bias(x, w, *settings) if bias is None else conv(x, w, bias, *settings)


@converts("Conv")
def _conv(node: ForeignNode) -> Array:
    x, w = (find_quantised(node, place) for place in (0, 1))
    if x is None or w is None or x.axis is not None or w.axis or w.block:
        return apply_convolution(node, *node.inputs)
    check_kernel(node, w.codes)
    settings = read_window(node, x.codes.ndim - 2), node.attribute("group")
    is_short = math.prod(w.codes._dims[1:]) <= MOST_TERMS
    sums = convolve_integers(x.codes, w.codes, x.zero, w.zero, *settings) if is_short else None
    if sums is None:
        return apply_convolution(node, *node.inputs)
    y = cast(sums, DataType.FLOAT) * align_to_axis((x.scale * w.scale).reshape(-1), 1, sums.ndim)
    return y if node.input(2) is None else y + align_to_axis(node.inputs[2], 1, y.ndim)


@converts("ConvTranspose")
def _conv_transpose(node: ForeignNode) -> Array:
    (x, w), rank = node.inputs[:2], node.inputs[0].ndim - 2
    check_kernel(node, w)
    settings, extra = read_window(node, rank), node.attribute("output_padding", [0] * rank)
    padding, shape = list(settings.padding), node.attribute("output_shape", None)
    if shape is not None or settings.pad_rule != "given":
        if min(w._dims[2:]) < 0 or (shape is not None and min(x._dims[2:]) < 0):
            raise UnsupportedOpError(
                "the sizes that decide the padding must be known; see input_shapes"
            )
        for axis, (stride, dilation) in enumerate(
            zip(settings.stride, settings.dilation, strict=True)
        ):
            total = extra[axis] + (w._dims[axis + 2] - 1) * dilation + 1 - stride
            total += 0 if shape is None else stride * x._dims[axis + 2] - shape[axis - rank]
            first = max(total // 2 if settings.pad_rule == "same_upper" else total - total // 2, 0)
            padding[2 * axis : 2 * axis + 2] = first, total - first
    for axis, more in enumerate(extra):
        padding[2 * axis + 1] -= more
    settings = settings._replace(padding=tuple(padding), pad_rule="given")
    y = conv_transpose(widen(x), widen(w), asarray(False), *settings, node.attribute("group"))
    return cast(
        y if node.input(2) is None else y + align_to_axis(node.inputs[2], 1, y.ndim), x.dtype
    )


def _read_windows(node: ForeignNode) -> tuple[Window, tuple[int, ...]]:
    window = tuple(node.attribute("kernel_shape"))
    return read_window(node, len(window)), window


@converts("MaxPool")
def _max_pool(node: ForeignNode) -> Any:
    x, (settings, window), by_columns = (
        node.inputs[0],
        _read_windows(node),
        node.attribute("storage_order", 0),
    )
    floats = x if x.dtype.is_fp_type else cast(x, DataType.FLOAT)  # the integers have 8 bits
    values = cast(window_max(floats, *settings, window), x.dtype)
    if node.output_count == 1:
        return values
    places, sizes = (
        window_argmax(floats, *settings, window),
        [size(x, axis) for axis in range(2, x.ndim)],
    )
    if by_columns:
        digits = (places // math.prod(sizes[axis + 1 :]) % n for axis, n in enumerate(sizes))
        places = sum(digit * math.prod(sizes[:axis]) for axis, digit in enumerate(digits))  # type: ignore[assignment]
    channels = make_positions(make_shape([*get_sizes(x, (0, 1)), *[1] * len(sizes)]))
    return values, places + channels * math.prod(sizes)


converts("AveragePool")(lambda node: average_windows(node, node.inputs[0]))


def average_windows(node: ForeignNode, x: Array) -> Array:
    """Return the means of the windows that a node's attributes describe."""
    settings, window = _read_windows(node)
    counts_pad = bool(node.attribute("count_include_pad", 0))
    if counts_pad and settings.pad_rule == "ceil" and max(settings.dilation) > 1:
        # Without dilation we follow PyTorch and onnxruntime, which leave the overhang out of the count.
        raise UnsupportedOpError(
            "runtimes disagree on count_include_pad with both ceil_mode and dilations"
        )
    return cast(compute_window_means(widen_range(x), settings, window, counts_pad), x.dtype)


@converts("LpPool")
def _norm_pool(node: ForeignNode) -> Array:
    x, (settings, window), p = node.inputs[0], _read_windows(node), node.attribute("p")
    return cast(window_sum(abs(as_double(x)) ** p, *settings, window) ** (1 / p), x.dtype)


@converts("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def _global_pool(node: ForeignNode) -> Array:
    x = node.inputs[0]
    axes = tuple(range(2, x.ndim))
    if node.op_type == "GlobalMaxPool":
        return reductions.max(x, axes, keepdims=True)
    if node.op_type == "GlobalAveragePool":
        return cast(reductions.mean(widen_range(x), axes, keepdims=True), x.dtype)
    return cast(compute_norm(x, axes, node.attribute("p")), x.dtype)


@converts("MaxUnpool")
def _unpool(node: ForeignNode) -> Array:
    (x, places), (settings, window) = node.inputs[:2], _read_windows(node)
    sides = [
        (size(x, axis + 2) - 1) * stride
        + window[axis]
        - sum(settings.padding[2 * axis : 2 * axis + 2])
        for axis, stride in enumerate(settings.stride)
    ]
    sizes = as_sizes(
        "MaxUnpool", integers(node, 2, "output_shape", [size(x, 0), size(x, 1), *sides])
    )
    flat = merge_axes(broadcast_scalar(sizes, 0, x.dtype), x.ndim)
    return reshape_to(scatter(flat, x, [places], "MaxUnpool", 0, "set"), sizes)


@converts("Col2Im")
def _columns_to_image(node: ForeignNode) -> Array:
    x, image, block = (
        node.inputs[0],
        integers(node, 1, "image_shape"),
        integers(node, 2, "block_shape"),
    )
    rank, indices, inside = len(image), [], asarray(True)
    settings = read_window(node, rank)
    for axis, (length, width) in enumerate(zip(image, block, strict=True)):
        before, after = settings.padding[2 * axis : 2 * axis + 2]
        taps = arange(width) * settings.dilation[axis]
        starts = arange(
            -before, length + after - (width - 1) * settings.dilation[axis], settings.stride[axis]
        )
        places = align_to_axis(taps, axis, 2 * rank) + align_to_axis(starts, rank + axis, 2 * rank)
        fits = (places >= 0) & (places < length)
        indices.append(where(fits, places, 0))
        inside = inside & fits
    front = as_sizes("Col2Im", [size(x, 0), size(x, 1) // math.prod(block)])
    columns = widen(where(inside, reshape_to(x, [*front, *get_sizes(inside)]), asarray(0, x.dtype)))
    zeros = broadcast_scalar([*front, *as_sizes("Col2Im", image)], 0, columns.dtype)
    return cast(scatter(zeros, columns, indices, "Col2Im", 2, "add"), x.dtype)
