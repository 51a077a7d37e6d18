"""ND4J's dense layers, normalisations, attention and softmax loss."""

from __future__ import annotations

from typing import Any

from nd4py._core.errors import UnsupportedOpError
from nd4py._nd4j.op_table.operands import (
    call_tensorflow,
    choose,
    decode,
    read_axes,
    read_loss_weights,
)
from nd4py._nd4j.op_table.registry import BArg, IArg, IArgs, Integers, TArg, defines
from nd4py._ops.array_api import size
from nd4py._ops.losses.api import softmax_cross_entropy
from nd4py._ops.searching import where
from nd4py._ops.softmax import log_softmax, softmax
from nd4py._prims.activations import relu
from nd4py._prims.arithmetic import maximum, sqrt, square
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import finfo
from nd4py._prims.opdef import Array, LossReduce
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import broadcast_scalar_like, cast, expand_dims, merge_axes
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, reshape_to

_LEAST_EPSILON = 1.001e-5  # of fused_batch_norm, which follows cuDNN
_MASKED = 1e9  # what ND4J subtracts from a masked score


@defines("xw_plus_b")
def _linear(x: Array, w: Array, bias: Array, *, transposes: IArgs = ()) -> Array:
    """One argument is for the weights. Three are for x, the weights and the result."""
    if len(transposes) > 1 and any(transposes[1:]):
        raise UnsupportedOpError(
            f"of three arguments, only the first may be 1, got {list(transposes)}"
        )
    if transposes and transposes[0] == 1:
        x, w = (x, w.mT) if len(transposes) == 1 else (x.mT, w)
    return x @ w + bias


@defines("relu_layer")
def _relu_layer(
    x: Array, w: Array, bias: Array, *, unused: IArgs = (), cutoff: TArg = 0.0
) -> Array:
    return maximum(x @ w + bias, cutoff) if cutoff else relu(x @ w + bias)


def _along_channels(vector: Array, x: Array, channels_first: bool) -> Array:
    flat = reshape(vector, -1)
    return align_to_axis(flat, 1, x.ndim) if channels_first else flat


@defines("biasadd bias_add")
def _bias_add(x: Array, bias: Array, *, channels_first: BArg = False) -> Array:
    return x + _along_channels(bias, x, channels_first)


@defines("softmax")
def _softmax(x: Array, *, axis: IArg = -1) -> Array:
    return softmax(x, axis)


@defines("log_softmax")
def _log_softmax(x: Array, *, axis: IArg = -1) -> Array:
    return log_softmax(x, axis)


@defines("softmax_bp")
def _softmax_gradient(
    x: Array, grad: Array, result: Array | None = None, *, axis: IArg = -1
) -> Array:
    y = softmax(x, axis) if result is None else result
    return y * (grad - (y * grad).sum(axis, keepdims=True))


@defines("prelu")
def _prelu(x: Array, alpha: Array, *, shared_axes: IArgs = ()) -> Array:
    shared = {axis if axis > 0 else axis + x.ndim - 1 for axis in shared_axes}
    if not shared <= set(range(1, x.ndim)):
        raise ValueError(f"shared_axes must be from 1 to {x.ndim - 1}, got {list(shared_axes)}")
    sizes = [1 if axis in shared else n for axis, n in enumerate(get_sizes(x))]
    return where(x < 0, x * reshape_to(alpha, sizes[1:]), x)


@defines("batchnorm")
def _batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    *gain_and_bias: Array,
    has_gain: IArg,
    has_bias: IArg,
    axes: IArgs = (),
    epsilon: TArg,
) -> Array:
    if len(gain_and_bias) < bool(has_gain) + bool(has_bias):
        raise ValueError(
            f"needs {3 + bool(has_gain) + bool(has_bias)} inputs, got {3 + len(gain_and_bias)}"
        )
    named = read_axes(x, None, axes or [-1])

    def align(values: Array) -> Array:
        return align_to_axis(reshape(values, -1), named[0], x.ndim) if len(named) == 1 else values

    scale = 1 / sqrt(variance + epsilon)
    y = (x - align(mean)) * align(scale * gain_and_bias[0] if has_gain else scale)
    return y + align(gain_and_bias[bool(has_gain)]) if has_bias else y


@defines("fused_batch_norm", outputs=3)
def _fused_batch_norm(
    x: Array,
    gain: Array,
    bias: Array,
    mean: Array | None = None,
    variance: Array | None = None,
    *,
    channels_first: IArg,
    is_training: IArg,
    epsilon: TArg = 0.001,
) -> list[Array]:
    """The further outputs are the batch's statistics in training, and else zeros."""
    zeros = broadcast_scalar_like(gain, 0, gain.dtype)
    given = [zeros] * 2 if is_training else [choose("the statistics", y) for y in (mean, variance)]
    y, *statistics = call_tensorflow(
        "FusedBatchNorm",
        x,
        gain,
        bias,
        *given,
        data_format="NCHW" if channels_first else "NHWC",
        is_training=bool(is_training),
        epsilon=max(epsilon, _LEAST_EPSILON),
    )
    return [y, *(statistics[:2] if is_training else [zeros] * 2)]


@defines("standardize")
def _standardize(x: Array, axis_input: Integers | None = None, *, axes: IArgs = ()) -> Array:
    """There is no epsilon, and equal values give 0."""
    axis = read_axes(x, axis_input, axes)
    centred = x - x.mean(axis, keepdims=True)
    variance = square(centred).mean(axis, keepdims=True)
    return centred / sqrt(where(variance > 0, variance, 1))


@defines("layer_norm")
def _layer_norm(
    x: Array, gain: Array, bias: Array | None = None, *, axes: IArgs, channels_first: BArg = True
) -> Array:
    y = _standardize(x, axes=axes) * _along_channels(gain, x, channels_first)
    return y if bias is None else y + _along_channels(bias, x, channels_first)


@defines("lrn local_response_normalization")
def _local_response_norm(x: Array, *, depth: IArg, bias: TArg, alpha: TArg, beta: TArg) -> Array:
    return call_tensorflow("LRN", x, depth_radius=depth, bias=bias, alpha=alpha, beta=beta)


@defines("dot_product_attention", outputs=-1)
def _attend(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None = None,
    *,
    is_scaled: IArg,
    gives_weights: IArg,
) -> list[Array]:
    """The steps are the last axis, and the features come before them."""
    scores = keys.mT @ queries
    if is_scaled:
        scores = scores / size(keys, -2) ** 0.5
    if mask is not None:
        rows = expand_dims(cast(mask, scores.dtype), (1, 3) if scores.ndim == 4 else 2)
        scores = scores + (rows - 1) * min(_MASKED, float(finfo(scores.dtype).max))
    weights = softmax(scores, -2)
    return [values @ weights, weights][: 1 + bool(gives_weights)]


@defines("multi_head_dot_product_attention", outputs=-1)
def _attend_with_heads(
    queries: Array,
    keys: Array,
    values: Array,
    w_queries: Array,
    w_keys: Array,
    w_values: Array,
    w_out: Array,
    mask: Array | None = None,
    *,
    is_scaled: IArg,
    gives_weights: IArg,
) -> list[Array]:
    projected = w_queries @ queries[:, None], w_keys @ keys[:, None], w_values @ values[:, None]
    heads, *weights = _attend(*projected, mask, is_scaled=is_scaled, gives_weights=gives_weights)
    return [w_out.mT @ merge_axes(heads, (1, 2, 1)), *weights]


@defines("dot_product_attention_v2", outputs=3)
def _attend_steps_first(
    queries: Array,
    values: Array,
    keys: Array | None = None,
    query_mask: Array | None = None,
    value_mask: Array | None = None,
    *,
    score_mode: IArg = 0,
    scale: TArg = 1.0,
    dropout: TArg = 0.0,
    is_causal: BArg = False,
    is_training: BArg = False,
) -> list[Array]:
    """An empty array stands for an input that is left out."""
    if score_mode or (dropout and is_training):
        raise UnsupportedOpError(
            f"needs dot products without dropout, got the mode {score_mode} and the rate {dropout}"
        )
    keys, query_mask, value_mask = (
        None if x is None or 0 in x._dims else x for x in (keys, query_mask, value_mask)
    )
    scores = queries @ choose("the keys", keys, values).mT * (scale or 1)
    visible: Any = None
    if value_mask is not None:
        visible = (value_mask if value_mask.ndim == scores.ndim else value_mask[..., None, :]) != 0
    if is_causal:
        earlier = make_positions(scores, -1) <= make_positions(scores, -2)[:, None]
        visible = earlier if visible is None else visible & earlier
    if visible is not None:
        scores = where(visible, scores, scores - min(_MASKED, float(finfo(scores.dtype).max)))
    weights = softmax(scores, -1)
    found = weights @ values
    if query_mask is not None:
        found = found * cast(query_mask, found.dtype)[..., None]
    return [found, weights, scores]


@defines("softmax_cross_entropy_loss")
def _softmax_loss(
    logits: Array, weights: Array, labels: Array, *, reduce: IArg, smoothing: TArg = 0.0
) -> Array:
    """ND4J smooths by the size of axis 1, and gives errors of fewer than two axes as a column."""
    if smoothing:
        labels = cast(labels, logits.dtype) * (1 - smoothing) + smoothing / size(labels, 1)
    weights = read_loss_weights(weights)
    if logits.ndim == 2 and weights.ndim == 2:  # a row or a column
        weights = reshape(weights, -1)
    mode = decode("the reduction", reduce, list(LossReduce))
    found = softmax_cross_entropy(labels, logits, weights, mode)
    return reshape(found, (-1, 1)) if mode is LossReduce.NONE and found.ndim < 2 else found
