"""onnxruntime's attention and rotary embeddings. Inside, all heads are (batch, heads, length, features)."""

from __future__ import annotations

import math
from typing import Any

from nd4py import nn
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.padding import pad_constant
from nd4py._io.onnx.converters.contrib.layers import add_optional
from nd4py._io.onnx.converters.contrib.quantised import multiply_to_float
from nd4py._io.onnx.converters.shapes import cut
from nd4py._io.onnx.registry import choose, choose_branch, converts, read_number, widen
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._prims.arithmetic import maximum
from nd4py._prims.creation import make_positions
from nd4py._prims.gather_scatter import scatter, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, get_public_shape
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast, concat, expand_dims, merge_axes, reshape_like, transpose
from nd4py._prims.symbolic_shapes import align_to_axis, as_size, get_sizes, reshape_to
from nd4py._prims.validation import check_integer

_HEADS_FIRST = (0, 2, 1, 3)


def _count_heads(node: ForeignNode, name: str = "num_heads") -> int:
    return check_integer(node.op_type, name, node.attribute(name), 1)


def _split_heads(x: Array, heads: Any) -> Array:
    sizes = [as_size("attention", n) for n in (heads, size(x, 2) // heads)]
    return transpose(reshape_to(x, [*get_sizes(x)[:2], *sizes]), _HEADS_FIRST)


def _join_heads(x: Array) -> Array:
    return merge_axes(transpose(x, _HEADS_FIRST), (1, 1, 2))


def _refuse_inputs(node: ForeignNode, **places: int) -> None:
    if given := [name for name, place in places.items() if node.input(place) is not None]:
        raise UnsupportedOpError(f"cannot honour the input {', '.join(given)}")


def _rotate(x: Array, positions: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Turn the first features of each head, two for each column of the tables. `positions` is (batch, length)."""
    if (half := cos._dims[-1]) < 0:
        raise UnsupportedOpError("the columns of cos_cache must be known; see input_shapes")
    cos, sin = (expand_dims(widen(take(table, positions, 0)), (1, 3)) for table in (cos, sin))
    part, sizes = x[..., : 2 * half], get_sizes(x)[:3]
    pairs = (
        reshape_to(part, [*sizes, half, 2]).mT
        if interleaved
        else reshape_to(part, [*sizes, 2, half])
    )
    pairs = pairs * cos + pairs[..., ::-1, :] * concat([-sin, sin], 3)
    turned = cast(reshape_like(pairs.mT if interleaved else pairs, part), x.dtype)
    return turned if x._dims[-1] == 2 * half else concat([turned, x[..., 2 * half :]], 3)


@converts("com.microsoft::RotaryEmbedding")
def _rotary_embedding(node: ForeignNode) -> Array:
    x, positions, cos, sin = node.inputs
    node._read_choice("is_packed_batching", (0,), 0)
    node._read_choice("scale", (1.0,), 1.0)
    heads, turned = node.attribute("num_heads", 0), node.attribute("rotary_embedding_dim", 0)
    cos, sin = (table[:, : turned // 2] if turned else table for table in (cos, sin))
    split = x if x.ndim == 4 else _split_heads(x, heads or size(x, 2) // (2 * size(cos, 1)))
    if positions.ndim < 2:  # that of the first token
        positions = reshape(positions, (1, 1)) + make_positions(split, 2)
    y = _rotate(split, positions, cos, sin, node.attribute("interleaved", 0))
    return y if x.ndim == 4 else _join_heads(y)


def _read_padding(node: ForeignNode, mask: Array, key: Array) -> Array:
    """Return what to add to the scores, for lengths or for a mask of ones and zeros."""
    if mask.ndim > 3:
        raise UnsupportedOpError(
            f"a mask must have at most 3 axes, got shape {get_public_shape(mask)}"
        )
    if mask.ndim == 1:  # the end of each sequence, and then perhaps its start
        bounds, places = reshape(mask, (-1, size(key, 0), 1)), make_positions(key, 2)
        mask = (places < bounds[0]) & ((places >= bounds[-1]) | (size(bounds, 0) == 1))
    added = where(mask > 0, 0, node.attribute("mask_filter_value", -10000.0))
    return cast(expand_dims(added, (1, 2) if mask.ndim == 2 else 1), DataType.FLOAT)


def _attend(
    node: ForeignNode, heads: list[Array], padding: Any, bias: Any, past: Any
) -> list[Array]:
    """Return the result, and all keys and values."""
    query, *pair = heads
    key, value = pair if past[0] is None else (concat(x, 2) for x in zip(past, pair, strict=True))
    node._ignore("mask_filter_value")
    mask = bias if padding is None else add_optional(_read_padding(node, padding, key), bias)
    causal: Any = "lower_right" if node.attribute("unidirectional", 0) else False
    scale = node.attribute("scale", 0) or None
    y = nn.dot_product_attention(query, key, value, mask, causal=causal, scale=scale)
    return [_join_heads(y), key, value]


@converts("com.microsoft::MultiHeadAttention")
def _multi_head_attention(node: ForeignNode) -> list[Array]:
    _refuse_inputs(node, past_sequence_length=8, cache_indirection=9)
    query, key, value, bias, padding, added, *past = map(node.input, range(8))
    if query.ndim == 5:
        query, key, value = (merge_axes(query[:, :, :, place], (1, 1, 2)) for place in range(3))
    elif key is not None and key.ndim == 5:
        key, value = (merge_axes(key[:, :, :, place], (1, 1, 2)) for place in range(2))
    elif key is None or value is None:
        raise ShapeError(f"needs a key and a value for a query of shape {get_public_shape(query)}")
    width, heads = size(query, 2), []
    for place, x in enumerate((query, key, value)):
        if bias is not None and x.ndim == 3:  # keys that come as heads have had theirs added
            x = x + bias[place * width : None if place == 2 else (place + 1) * width]
        heads.append(x if x.ndim == 4 else _split_heads(x, _count_heads(node)))
    return _attend(node, heads, padding, added, past)


@converts("com.microsoft::Attention", "com.microsoft::QAttention")
def _projected_attention(node: ForeignNode) -> list[Array]:
    x, weights, bias = map(node.input, range(3))
    for name in ("do_rotary", "past_present_share_buffer"):
        node._read_choice(name, (0,), 0)
    if node.op_type.endswith("QAttention"):
        *scales, padding, x_zero, weight_zero, past = map(node.input, range(3, 9))
        x, added = multiply_to_float(x, weights, scales, (x_zero, weight_zero)), None
    else:
        _refuse_inputs(node, past_sequence_length=6)
        x, (padding, past, added) = x @ weights, map(node.input, range(3, 6))
    x = cast(add_optional(x, bias), x.dtype)
    parts = cut(x, 2, node.attribute("qkv_hidden_sizes", [size(x, 2) // 3] * 3))
    heads = [_split_heads(part, _count_heads(node)) for part in parts]
    y, *present = _attend(
        node, heads, padding, added, [None] if past is None else [past[0], past[1]]
    )
    return [y, stack(present)] if node.output_count > 1 else [y]


def _write_cache(past: Array | None, new: Array, positions: Array, length: Any) -> Array:
    """Return a cache of at least `length` with new keys or values at their positions."""
    past = new[:, :, :0] if past is None else past
    cache = pad_constant(past, [(0, maximum(length - size(past, 2), 0))], 0, 2)
    rows, heads = (align_to_axis(make_positions(new, axis), axis, 3) for axis in (0, 1))
    return scatter(cache, new, [rows, heads, expand_dims(positions, 1)], "attention", 0, "set")


@converts("com.microsoft::GroupQueryAttention")
def _group_query_attention(node: ForeignNode) -> list[Array]:
    _refuse_inputs(node, head_sink=11, k_scale=12, v_scale=13)
    for name, usual in (("softcap", (0,)), ("smooth_softmax", (0, -1)), ("qk_output", (0,))):
        node._read_choice(name, usual, 0)
    query, key, value, past_key, past_value, last, _, cos, sin, given, bias = map(
        node.input, range(11)
    )
    heads, shared = _count_heads(node), _count_heads(node, "kv_num_heads")
    if key is None:
        query, key, value = cut(_split_heads(query, heads + 2 * shared), 1, [heads, shared, shared])
    else:
        query, key, value = map(_split_heads, (query, key, value), (heads, shared, shared))
    count, total = size(query, 2), read_number(node, 6)
    # A first prompt starts at 0, and a shorter one in its batch is padded behind.
    starts = choose(count == total, 0, 1) * (
        reshape(cast(last, DataType.LONG), (-1, 1)) + 1 - count
    )
    positions, interleaved = (
        starts + make_positions(query, 2),
        node.attribute("rotary_interleaved", 0),
    )
    if node.attribute("do_rotary", 0):
        places = positions if given is None else given
        query, key = (_rotate(x, places, cos, sin, interleaved) for x in (query, key))
    present = [
        _write_cache(*pair, positions, total) for pair in ((past_key, key), (past_value, value))
    ]
    key, value = (x[:, :, :total] for x in present)
    scale, window = node.attribute("scale", 0) or None, node.attribute("local_window_size", -1)

    def attend_by_mask() -> Array:
        distance = expand_dims(positions, (1, 3)) - make_positions(key, 2)
        mask = (distance >= 0) & (distance < window) if window > 0 else distance >= 0
        mask = mask if bias is None else where(mask, bias[..., :total], -math.inf)
        return nn.dot_product_attention(query, key, value, mask, scale=scale)

    def attend_causally() -> Array:
        return nn.dot_product_attention(query, key, value, causal="lower_right", scale=scale)

    is_causal = (starts == total - count).all() & (window <= 0 or total <= window)
    y = (
        attend_by_mask()
        if bias is not None
        else choose_branch(is_causal, attend_causally, attend_by_mask)
    )
    return [_join_heads(reshape_like(y, query)), *present]
