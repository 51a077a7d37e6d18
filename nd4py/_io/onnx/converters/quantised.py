"""ONNX's quantised ops."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.integer_products import (
    Quantised,
    convolve_integers,
    multiply_integers,
)
from nd4py._io.onnx.converters.layers import apply_convolution, check_kernel, read_window
from nd4py._io.onnx.registry import as_double, choose_branch, converts, widen
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import rint
from nd4py._ops.joining import stack
from nd4py._prims import reductions
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import iinfo
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast, check_axis, expand_dims
from nd4py._prims.symbolic_shapes import align_to_axis, is_traced


def _align_along(parameter: Array, axis: int, x: Array) -> Array:
    """Line up a parameter that has one value, or one for each slice of `x`."""
    if parameter._dims in ((), (1,)):
        return reshape(parameter, ())
    return align_to_axis(parameter, check_axis("a scale", axis, x.ndim), x.ndim)


def _broadcast_blocks(node: ForeignNode, parameter: Any) -> Any:
    x, axis, block = node.inputs[0], node.attribute("axis", 1), node.attribute("block_size", 0)
    if parameter is None:
        return 0
    return (
        take(parameter, make_positions(x, axis) // block, axis)
        if block
        else _align_along(parameter, axis, x)
    )


def saturate(x: Array, zero: Any, dtype: DataType) -> Array:
    limits = iinfo(dtype)
    return cast(clip(widen(rint(x)) + zero, limits.min, limits.max), dtype)


@converts("QuantizeLinear")
def quantise(node: ForeignNode) -> Array:
    (x, scale), zero = node.inputs[:2], node.input(2)
    node._ignore("saturate")  # it concerns only 8-bit floats
    code, precision = node.attribute("output_dtype", 0), node.attribute("precision", 0)
    dtype = onnx_type(code) if code else DataType.UINT8 if zero is None else zero.dtype
    kind = (
        onnx_type(precision)
        if precision
        else scale.dtype
        if scale.dtype.is_fp_type
        else DataType.DOUBLE
    )
    return saturate(
        cast(x, kind) / cast(_broadcast_blocks(node, scale), kind),
        _broadcast_blocks(node, zero),
        dtype,
    )


@converts("DequantizeLinear")
def dequantise(node: ForeignNode) -> Array:
    """Also notes the bytes behind the result, so that a product can read those."""
    (x, scale), zero, code = node.inputs[:2], node.input(2), node.attribute("output_dtype", 0)
    steps = cast(cast(x, DataType.INT) - _broadcast_blocks(node, zero), DataType.FLOAT)
    y = cast(steps * _broadcast_blocks(node, scale), onnx_type(code) if code else scale.dtype)
    zero, block = asarray(0, x.dtype) if zero is None else zero, node.attribute("block_size", 0)
    if x.dtype.width == 1 and zero.dtype is x.dtype and y.dtype is scale.dtype is DataType.FLOAT:
        if scale._dims in ((), (1,)):
            found = Quantised(x, reshape(scale, ()), reshape(zero, ()), None, 0)
        else:
            axis = check_axis(node.op_type, node.attribute("axis", 1), x.ndim)
            found = Quantised(x, scale, zero, axis, block)
        node._notes[id(y)] = y, found
    return y


def quantise_dynamically(x: Array) -> tuple[Array, Array, Array]:
    """Return uint8 with the scale and the zero point that cover `x` and 0. Zeros alone get the scale 1."""
    flat = cast(x, DataType.FLOAT)

    def find_range() -> Array:
        return stack([minimum(reductions.min(flat), 0), maximum(reductions.max(flat), 0)])

    is_empty, nothing = size(x) == 0, asarray([0, 0], DataType.FLOAT)
    if is_traced(is_empty):
        low, high = choose_branch(is_empty, lambda: nothing, find_range)
    else:
        low, high = nothing if is_empty else find_range()
    scale = where(high == low, 1, (high - low) / 255)
    zero = clip(rint(-low / scale), 0, 255)
    return saturate(flat / scale, zero, DataType.UINT8), scale, cast(zero, DataType.UINT8)


converts("DynamicQuantizeLinear")(lambda node: quantise_dynamically(node.inputs[0]))


def _align_by_rows(parameter: Array) -> Array:
    return (
        expand_dims(parameter, -1) if parameter.ndim == 1 and parameter._dims != (1,) else parameter
    )


def _integer_product(a: Array, b: Array, a_zero: Any, b_zero: Any) -> Array:
    return multiply_integers(a, b, None if a_zero is None else _align_by_rows(a_zero), b_zero)


converts("MatMulInteger")(lambda node: _integer_product(*map(node.input, range(4))))


@converts("QLinearMatMul")
def _product(node: ForeignNode) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = node.inputs
    y = _integer_product(a, b, a_zero, b_zero) * (_align_by_rows(as_double(a_scale)) * b_scale)
    return saturate(
        y / _align_by_rows(scale), _align_by_rows(zero), zero.dtype
    )  # so that ties stay exact


def _integer_convolution(node: ForeignNode, x: Array, w: Array, x_zero: Any, w_zero: Any) -> Array:
    """Where no kernel for integers serves, doubles hold such sums exactly."""
    check_kernel(node, w)
    window, groups = read_window(node, x.ndim - 2), node.attribute("group")
    if (sums := convolve_integers(x, w, x_zero, w_zero, window, groups)) is not None:
        return sums
    x, w = cast(x, DataType.DOUBLE), cast(w, DataType.DOUBLE)
    x = x if x_zero is None else x - reshape(x_zero, ())
    return apply_convolution(node, x, w if w_zero is None else w - _align_along(w_zero, 0, w))


converts("ConvInteger")(
    lambda node: cast(_integer_convolution(node, *map(node.input, range(4))), DataType.INT)
)


@converts("QLinearConv")
def _convolution(node: ForeignNode) -> Array:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = node.inputs[:8]
    y = as_double(_integer_convolution(node, x, w, x_zero, w_zero))
    y = y if node.input(8) is None else y + _align_along(node.inputs[8], 1, y)
    y = y * _align_along(as_double(x_scale) * w_scale, 1, y) / _align_along(scale, 1, y)
    return saturate(y, reshape(zero, ()), zero.dtype)
