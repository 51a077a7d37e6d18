"""onnxruntime's fused activations, products and norms."""

from __future__ import annotations

from typing import Any

from nd4py import nn
from nd4py._core.dtypes import DataType
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.layers import apply_convolution, apply_gemm
from nd4py._io.onnx.converters.norms import STASH_TYPES, standardise
from nd4py._io.onnx.registry import converts, widen
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._prims import reductions
from nd4py._prims.creation import make_positions
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, check_axis
from nd4py._prims.symbolic_shapes import broadcast_scalar, get_sizes, move_axis

_ACTIVATIONS: dict[str, Any] = {
    "Relu": nn.relu,
    "Tanh": tanh,
    "Sigmoid": nn.sigmoid,
    "LeakyRelu": nn.leaky_relu,
    "HardSigmoid": nn.hard_sigmoid,
    "Clip": clip,
}


def add_optional(x: Array, *others: Array | None) -> Array:
    """Return the sum of the inputs that are there, in at least float32."""
    return sum((y for y in others if y is not None), widen(x))


@converts("com.microsoft::Gelu", "com.microsoft::BiasGelu", "com.microsoft::FastGelu")
def _gelu(node: ForeignNode) -> Array:
    x, is_fast = node.inputs[0], node.op_type.endswith("FastGelu")
    return cast(nn.gelu(add_optional(x, node.input(1)), "tanh" if is_fast else "none"), x.dtype)


@converts("com.microsoft::QuickGelu")
def _quick_gelu(node: ForeignNode) -> Array:
    x = widen(node.inputs[0])
    return cast(x * nn.sigmoid(x * node.attribute("alpha", 1.702)), node.inputs[0].dtype)


@converts("com.microsoft::FusedMatMul", "com.microsoft::TransposeMatMul")
def _fused_matmul(node: ForeignNode) -> Array:
    def read(place: int, name: str) -> Array:
        x = widen(node.inputs[place])
        x = move_axis(x, 0, -2) if node.attribute(f"transBatch{name}", 0) else x
        return x.mT if node.attribute(f"trans{name}", 0) and x.ndim > 1 else x

    return cast(read(0, "A") @ read(1, "B") * node.attribute("alpha", 1.0), node.inputs[0].dtype)


@converts("com.microsoft::FusedGemm")
def _fused_gemm(node: ForeignNode) -> Array:
    numbers = (node.attribute(f"activation_{name}", None) for name in ("alpha", "beta"))
    activation = node._read_choice("activation", _ACTIVATIONS)
    return activation(apply_gemm(node), *(n for n in numbers if n is not None))


@converts("com.microsoft::FusedConv")
def _fused_conv(node: ForeignNode) -> Array:
    y = add_optional(apply_convolution(node, *map(node.input, range(3))), node.input(3))
    activation = node._read_choice("activation", _ACTIVATIONS)
    return cast(activation(y, *node.attribute("activation_params", ())), node.inputs[0].dtype)


@converts("SimplifiedLayerNormalization", "com.microsoft::SimplifiedLayerNormalization")
def _simplified_norm(node: ForeignNode) -> Any:
    x, scale = node.inputs
    kind = node._read_choice("stash_type", STASH_TYPES, 1)
    axes = tuple(range(check_axis(node.op_type, node.attribute("axis", -1), x.ndim), x.ndim))
    y, _, inverse = standardise(node, x, axes, node.attribute("epsilon", 1e-5), False)
    return cast(y * scale, scale.dtype), cast(inverse, kind)


@converts(
    "com.microsoft::SkipLayerNormalization", "com.microsoft::SkipSimplifiedLayerNormalization"
)
def _skip_norm(node: ForeignNode) -> Any:
    (x, skip, scale), centres = node.inputs[:3], "Simplified" not in node.op_type
    total = add_optional(x, skip, node.input(3 + centres))
    y, mean, inverse = standardise(
        node, total, (x.ndim - 1,), node.attribute("epsilon", 1e-12), centres
    )
    y = add_optional(y * scale, node.input(3) if centres else None)
    statistics = (cast(value, DataType.FLOAT) for value in (mean, inverse))
    return cast(y, x.dtype), *statistics, cast(total, x.dtype)


@converts("com.microsoft::EmbedLayerNormalization")
def _embed_norm(node: ForeignNode) -> Any:
    ids, segments, words, positions, kinds, scale, bias, mask, places = map(node.input, range(9))
    node._ignore("mask_index_type")
    total = add_optional(
        take(words, ids, 0),
        take(positions, make_positions(ids, 1) if places is None else places, 0),
        None if segments is None else take(kinds, segments, 0),
    )
    y = standardise(node, total, (2,), node.attribute("epsilon", 1e-12), True)[0] * scale + bias
    if mask is None:
        lengths = broadcast_scalar(get_sizes(ids, [0]), 0, DataType.INT)
    else:
        lengths = reductions.sum(mask == 1, 1, DataType.INT)
    return cast(y, words.dtype), lengths, cast(total, words.dtype)
