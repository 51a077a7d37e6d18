"""ONNX's quantised ops."""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.layers import apply_convolution
from nd4py._io.onnx.registry import as_double, converts, widen
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import rint
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import iinfo
from nd4py._prims.gather_scatter import take
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast, check_axis, expand_dims
from nd4py._prims.symbolic_shapes import align_to_axis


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


def _saturate(x: Array, zero: Any, dtype: DataType) -> Array:
    limits = iinfo(dtype)
    return cast(clip(widen(rint(x)) + zero, limits.min, limits.max), dtype)


@converts("QuantizeLinear")
def _quantise(node: ForeignNode) -> Array:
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
    return _saturate(
        cast(x, kind) / cast(_broadcast_blocks(node, scale), kind),
        _broadcast_blocks(node, zero),
        dtype,
    )


@converts("DequantizeLinear")
def _dequantise(node: ForeignNode) -> Array:
    (x, scale), code = node.inputs[:2], node.attribute("output_dtype", 0)
    steps = cast(cast(x, DataType.INT) - _broadcast_blocks(node, node.input(2)), DataType.FLOAT)
    return cast(steps * _broadcast_blocks(node, scale), onnx_type(code) if code else scale.dtype)


def _align_by_rows(parameter: Array) -> Array:
    return (
        expand_dims(parameter, -1) if parameter.ndim == 1 and parameter._dims != (1,) else parameter
    )


def _integer_product(a: Array, b: Array, a_zero: Any, b_zero: Any) -> Array:
    a, b = cast(a, DataType.INT), cast(b, DataType.INT)
    return (a if a_zero is None else a - _align_by_rows(a_zero)) @ (
        b if b_zero is None else b - b_zero
    )


converts("MatMulInteger")(lambda node: _integer_product(*map(node.input, range(4))))


@converts("QLinearMatMul")
def _product(node: ForeignNode) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = node.inputs
    y = _integer_product(a, b, a_zero, b_zero) * (_align_by_rows(as_double(a_scale)) * b_scale)
    return _saturate(
        y / _align_by_rows(scale), _align_by_rows(zero), zero.dtype
    )  # so that ties stay exact


def _integer_convolution(node: ForeignNode, x: Array, w: Array, x_zero: Any, w_zero: Any) -> Array:
    """Doubles hold such sums exactly."""
    x, w = cast(x, DataType.DOUBLE), cast(w, DataType.DOUBLE)
    x = x if x_zero is None else x - reshape(x_zero, ())
    return apply_convolution(node, x, w if w_zero is None else w - _align_along(w_zero, 0, w))


converts("ConvInteger")(
    lambda node: cast(_integer_convolution(node, *map(node.input, range(4))), DataType.INT)
)


@converts("QLinearConv")
def _convolution(node: ForeignNode) -> Array:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = node.inputs[:8]
    y = _integer_convolution(node, x, w, x_zero, w_zero)
    y = y if node.input(8) is None else y + _align_along(node.inputs[8], 1, y)
    y = y * _align_along(as_double(x_scale) * w_scale, 1, y) / _align_along(scale, 1, y)
    return _saturate(y, reshape(zero, ()), zero.dtype)
