"""Biases, normalisation, losses and recurrent cells."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.converters.shapes import cut
from nd4py._io.tensorflow.operands import as_scalar, get_lengths, is_last, read_number, take_slice
from nd4py._io.tensorflow.registry import REGISTRY, converts
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.activations import elu, gelu, leaky_relu, relu6
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._ops.losses.api import (
    l2,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._ops.padding import pad_or_crop_axis
from nd4py._ops.softmax import softmax
from nd4py._prims.activations import relu, sigmoid
from nd4py._prims.arithmetic import maximum
from nd4py._prims.creation import make_positions
from nd4py._prims.opdef import Array, get_opdef
from nd4py._prims.shape import cast, concat
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, make_shape
from nd4py._transforms.control_flow.tracing import trace_loop
from nd4py.nn._norms import channel_moments, local_response_norm, normalize_channels


@converts("BiasAdd", "BiasAddV1")
def _bias_add(node: ForeignNode) -> Any:
    x, bias = node.inputs
    return x + (bias if is_last(node) else align_to_axis(bias, 1, x.ndim))


@converts("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _batch_norm(node: ForeignNode) -> Any:
    x, scale, offset, mean, variance = node.inputs
    axis, running = x.ndim - 1 if is_last(node) else 1, [mean, variance]
    share = node.attribute("exponential_avg_factor", 1.0)
    if node.attribute("is_training", True):
        mean, variance = channel_moments(x, axis)
        count = as_scalar(
            math.prod(n for own, n in enumerate(get_lengths(x)) if own != axis), mean.dtype
        )
        seen = [mean, variance * (count / maximum(count - 1, 1))]
        running = [
            new if share == 1 else (1 - share) * old + share * new
            for old, new in zip(running, seen, strict=True)
        ]
    y = normalize_channels(x, mean, variance, scale, offset, axis, node.attribute("epsilon", 1e-4))
    spare = [asarray(0, scale.dtype)] if node.op_type.endswith("V3") else []
    return [y, *running, mean, variance, *spare]


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Elu": elu,
    "GeluApproximate": lambda x: gelu(x, "tanh"),
    "GeluExact": gelu,
    "Relu": relu,
    "Relu6": relu6,
    "Sigmoid": sigmoid,
    "Tanh": tanh,
}


@converts("_FusedConv2D", "_FusedDepthwiseConv2dNative", "_FusedMatMul")
def _fused(node: ForeignNode) -> Any:
    """TensorFlow's optimiser makes these of a product and the ops that follow it."""
    node._ignore("num_args", "num_host_args")
    node._read_choice("filter_format", ["HWIO"], "HWIO")
    alpha, eps = node.attribute("leakyrelu_alpha", 0.2), node.attribute("epsilon", 1e-4)
    rest, node.inputs = node.inputs[2:], node.inputs[:2]
    node.op_type = node.op_type.removeprefix("_Fused")
    x = REGISTRY.converters[node.op_type](node)
    axis = x.ndim - 1 if is_last(node) else 1
    for name in node.attribute("fused_ops", []):
        if name in ("BiasAdd", "Add"):
            x = x + (align_to_axis(rest.pop(0), axis, x.ndim) if name == "BiasAdd" else rest.pop(0))
        elif name == "FusedBatchNorm":
            scale, offset, mean, variance, *rest = rest
            x = normalize_channels(x, mean, variance, scale, offset, axis, eps)
        elif name == "LeakyRelu":
            x = leaky_relu(x, alpha)
        elif name in _ACTIVATIONS:
            x = _ACTIVATIONS[name](x)
        else:
            raise UnsupportedOpError(f"cannot honour {name!r} among the fused_ops")
    return x


@converts("LRN")
def _local_response_norm(node: ForeignNode) -> Any:
    width = 2 * node.attribute("depth_radius", 5) + 1
    alpha, beta, bias = (
        node.attribute(*pair) for pair in (("alpha", 1.0), ("beta", 0.5), ("bias", 1.0))
    )
    return local_response_norm(node.inputs[0], width, alpha * width, beta, bias, axis=-1)


@converts("L2Loss")
def _l2(node: ForeignNode) -> Any:
    """As plain arithmetic, since a node of `nd.loss.l2` would join the graph's objective."""
    (x,) = node.inputs
    return get_opdef(l2).decompose([x], ())


@converts("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(node: ForeignNode) -> Any:
    logits, labels = broadcast_arrays(*node.inputs)
    return softmax_cross_entropy_with_logits(logits, labels), softmax(logits) - labels


@converts("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(node: ForeignNode) -> Any:
    logits, labels = node.inputs
    hits = cast(labels[:, None] == make_positions(logits, 1), logits.dtype)
    return sparse_softmax_cross_entropy_with_logits(labels, logits), softmax(logits) - hits


def _lstm_cell(node: ForeignNode) -> Callable[..., list[Array]]:
    w, peep_input, peep_forget, peep_output, bias = node.inputs[-5:]
    is_new, peeps = node.op_type.endswith("V2"), node.attribute("use_peephole", False)
    forget_bias, limit = (
        node.attribute("forget_bias", 1.0 - is_new),
        node.attribute("cell_clip", 0 if is_new else 3),
    )

    def cell(x: Array, state: Array, hidden: Array) -> list[Array]:
        gates = cut(node.op_type, concat([x, hidden], 1) @ w + bias, 1, [size(state, 1)] * 4)
        enter, fresh, forget, leave = (gates[n] for n in ((0, 2, 1, 3) if is_new else range(4)))
        enter = sigmoid(enter + state * peep_input if peeps else enter)
        forget = sigmoid((forget + state * peep_forget if peeps else forget) + forget_bias)
        fresh = tanh(fresh)
        state = fresh * enter + state * forget
        state = clip(state, -limit, limit) if limit > 0 else state
        leave, shown = sigmoid(leave + state * peep_output if peeps else leave), tanh(state)
        return [enter, state, forget, leave, fresh, shown, shown * leave]

    return cell


converts("LSTMBlockCell")(lambda node: _lstm_cell(node)(*node.inputs[:3]))


@converts("BlockLSTM", "BlockLSTMV2")
def _block_lstm(node: ForeignNode) -> Any:
    count, x, *start = node.inputs[:4]
    cell = _lstm_cell(node)

    def step(carried: list[Any], rows: list[Any], _fixed: Any) -> tuple[list[Any], list[Any]]:
        found = cell(*rows, *carried)
        return [found[1], found[6]], found

    stacks = trace_loop(
        node.op_type, step, start, [take_slice(node.op_type, x, 0, 0, read_number(count))]
    )[1]
    return [pad_or_crop_axis(y, 0, make_shape(get_sizes(x, [0]))) for y in stacks]


@converts("GRUBlockCell")
def _gru_cell(node: ForeignNode) -> Any:
    x, hidden, w_gates, w_fresh, b_gates, b_fresh = node.inputs
    gates = sigmoid(concat([x, hidden], 1) @ w_gates + b_gates)
    reset, keep = cut(node.op_type, gates, 1, [size(hidden, 1)] * 2)
    fresh = tanh(concat([x, hidden * reset], 1) @ w_fresh + b_fresh)
    return reset, keep, fresh, keep * (hidden - fresh) + fresh
