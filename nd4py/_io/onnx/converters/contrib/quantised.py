"""onnxruntime's products on quantised weights, and its other quantised ops."""

from __future__ import annotations

from typing import Any

from nd4py import nn
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.padding import pad_constant
from nd4py._io.onnx.converters.contrib.layers import add_optional
from nd4py._io.onnx.converters.integer_products import multiply_integers, store_in_order
from nd4py._io.onnx.converters.layers import average_windows
from nd4py._io.onnx.converters.quantised import dequantise, quantise, quantise_dynamically, saturate
from nd4py._io.onnx.converters.recurrent import Cell, run_layer
from nd4py._io.onnx.registry import as_double, converts, widen
from nd4py._ops.quantization import grouped_matmul, unpack_codes
from nd4py._prims.creation import arange
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, get_public_shape
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast, check_axis, concat, merge_axes, reshape_like
from nd4py._prims.symbolic_shapes import move_axis
from nd4py._prims.validation import check_integer

converts("com.microsoft::QuantizeLinear")(quantise)
converts("com.microsoft::DequantizeLinear")(dequantise)


def _read_zero_points(zeros: Array, bits: int, groups: int) -> Array:
    """Return one for each group along the last axis. Bytes hold several, as those of the weights do."""
    found = unpack_codes(zeros, bits)[..., :groups] if zeros.dtype is DataType.UINT8 else zeros
    return cast(found, DataType.FLOAT)


@converts("com.microsoft::MatMulNBits")
def _matmul_n_bits(node: ForeignNode) -> Array:
    x, w, scales, zeros, order, bias = map(node.input, range(6))
    depth, width, block = (
        check_integer(node.op_type, name, node.attribute(name), 1)
        for name in ("K", "N", "block_size")
    )
    bits, groups = node._read_choice("bits", (2, 4, 8), 4), -(-depth // block)
    node._ignore("accuracy_level")  # it allows a coarser x, and ours stays float32
    if order is not None:
        raise UnsupportedOpError("must have no g_idx")
    if w.dtype is not DataType.UINT8 or x._dims[-1] not in (depth, min(x._dims[-1], -1)):
        raise ShapeError(
            f"needs {depth} columns and weights of uint8, got shape {get_public_shape(x)} and {w.dtype}"
        )
    w, scales = reshape(w, (width, groups * block * bits // 8)), reshape(scales, (width, groups))
    rows = pad_constant(widen(x), [(0, groups * block - depth)], 0, x.ndim - 1)
    if zeros is None:
        y = grouped_matmul(rows, w, scales, scales, bits, 1 << (bits - 1), False)
    else:
        biases = -_read_zero_points(reshape(zeros, (width, -1)), bits, groups) * scales
        y = grouped_matmul(rows, w, scales, biases, bits, 0, True)
    return cast(add_optional(y, bias), x.dtype)


@converts("com.microsoft::GatherBlockQuantized")
def _gather_blocks(node: ForeignNode) -> Array:
    table, indices, scales, zeros = map(node.input, range(4))
    bits = node._read_choice("bits", (2, 4, 8), 4)
    block = check_integer(node.op_type, "block_size", node.attribute("block_size", 128), 1)
    axes = (node.attribute("gather_axis", 0), node.attribute("quantize_axis", 1))
    if [check_axis(node.op_type, axis, table.ndim) for axis in axes] != [0, table.ndim - 1]:
        raise UnsupportedOpError(f"must gather on the first axis and quantise the last, got {axes}")
    codes, own = (
        cast(unpack_codes(take(table, indices, 0), bits), DataType.FLOAT),
        take(scales, indices, 0),
    )
    places = arange(table._dims[-1] * 8 // bits) // block
    if zeros is None:
        centres: Any = 1 << (bits - 1)
    else:
        centres = take(
            _read_zero_points(take(zeros, indices, 0), bits, scales._dims[-1]), places, -1
        )
    return cast((codes - centres) * take(own, places, -1), scales.dtype)


def multiply_to_float(a: Array, b: Array, scales: Any, zeros: Any) -> Array:
    """Return the product of integers times the scales of both."""
    return cast(multiply_integers(a, b, *zeros), DataType.FLOAT) * (widen(scales[0]) * scales[1])


def _multiply_dynamically(x: Array, w: Array, scale: Array, zero: Any) -> Array:
    codes, own_scale, own_zero = quantise_dynamically(x)
    return multiply_to_float(codes, w, (own_scale, scale), (own_zero, zero))


@converts("com.microsoft::DynamicQuantizeMatMul")
def _dynamic_matmul(node: ForeignNode) -> Array:
    return add_optional(_multiply_dynamically(*map(node.input, range(4))), node.input(4))


@converts("com.microsoft::MatMulIntegerToFloat")
def _matmul_to_float(node: ForeignNode) -> Array:
    a, b, a_scale, b_scale, a_zero, b_zero, bias = map(node.input, range(7))
    y = multiply_to_float(a, b, (a_scale, b_scale), (a_zero, b_zero))
    return cast(add_optional(y, bias), a_scale.dtype)


class _QuantisedCell(Cell):
    """Its matrices have a column for each gate, and their scales and zero points follow the other inputs."""

    def read_weights(self, node: ForeignNode, place: int, direction: int) -> Any:
        store_in_order(node.inputs[place], (0, 2, 1))
        return [node.inputs[at][direction] for at in (place, 6 + 2 * place, 7 + 2 * place)]

    def project(self, x: Array, weights: Any) -> Array:
        return _multiply_dynamically(x, *weights)


@converts("com.microsoft::DynamicQuantizeLSTM")
def _dynamic_lstm(node: ForeignNode) -> Any:
    return run_layer(node, "LSTM", _QuantisedCell, 1)


def _read_floats(node: ForeignNode, place: int) -> Array:
    """Return the input at a place, for its scale and zero point in the next two."""
    x, scale, zero = map(node.input, range(place, place + 3))
    return (cast(x, DataType.FLOAT) - (0 if zero is None else zero)) * scale


def _requantise(node: ForeignNode, y: Array, place: int, dtype: DataType) -> Array:
    zero = node.input(place + 1)
    return saturate(y / node.inputs[place], 0 if zero is None else zero, dtype)


@converts("com.microsoft::QLinearAdd", "com.microsoft::QLinearMul")
def _linear_binary(node: ForeignNode) -> Array:
    a, b = _read_floats(node, 0), _read_floats(node, 3)
    return _requantise(
        node, a + b if node.op_type.endswith("Add") else a * b, 6, node.inputs[0].dtype
    )


@converts("com.microsoft::QLinearSigmoid", "com.microsoft::QLinearLeakyRelu")
def _linear_activation(node: ForeignNode) -> Array:
    x, is_sigmoid = _read_floats(node, 0), node.op_type.endswith("Sigmoid")
    y = nn.sigmoid(x) if is_sigmoid else nn.leaky_relu(x, node.attribute("alpha", 0.01))
    return _requantise(node, y, 3, node.inputs[0].dtype)


@converts("com.microsoft::QLinearGlobalAveragePool")
def _linear_pool(node: ForeignNode) -> Array:
    x, last = _read_floats(node, 0), node.attribute("channels_last", 0)
    means = x.mean(tuple(range(2 - last, x.ndim - last)), keepdims=True)
    return _requantise(node, means, 3, node.inputs[0].dtype)


@converts("com.microsoft::QLinearAveragePool")
def _linear_average_pool(node: ForeignNode) -> Array:
    x, last = _read_floats(node, 0), node.attribute("channels_last", 0)
    means = average_windows(node, move_axis(x, -1, 1) if last else x)
    return _requantise(node, move_axis(means, 1, -1) if last else means, 3, node.inputs[0].dtype)


@converts("com.microsoft::QLinearSoftmax")
def _linear_softmax(node: ForeignNode) -> Array:
    """Before op set 13, a softmax takes all axes from its own on."""
    x = _read_floats(node, 0)
    axis = check_axis(node.op_type, node.attribute("axis", -1), x.ndim)
    rows = x if node.attribute("opset") >= 13 else merge_axes(x, (*[1] * axis, x.ndim - axis))
    return _requantise(node, reshape_like(nn.softmax(rows, axis), x), 3, node.inputs[0].dtype)


@converts("com.microsoft::QLinearConcat")
def _linear_concat(node: ForeignNode) -> Array:
    parts = [_read_floats(node, place) for place in range(2, len(node.inputs), 3)]
    return _requantise(node, concat(parts, node.attribute("axis")), 0, node.inputs[2].dtype)


@converts("com.microsoft::QGemm")
def _linear_gemm(node: ForeignNode) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = map(node.input, range(9))
    a, b = (x.T if node.attribute(name, 0) else x for x, name in ((a, "transA"), (b, "transB")))
    sums = add_optional(multiply_integers(a, b, a_zero, b_zero), bias)
    y = sums * (as_double(a_scale) * b_scale * node.attribute("alpha", 1.0))
    if scale is None:
        return cast(y, DataType.FLOAT)
    return _requantise(node, y, 7, a.dtype if zero is None else zero.dtype)
