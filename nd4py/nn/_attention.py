"""Scaled dot-product attention, alone and with several heads."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.composite import composite
from nd4py._ops.manipulation import swapaxes
from nd4py._ops.softmax import find_greatest, softmax_grad
from nd4py._prims import reductions
from nd4py._prims.activations import as_working_floats
from nd4py._prims.arithmetic import maximum, sqrt
from nd4py._prims.asserts import assert_shape
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import bool as boolean
from nd4py._prims.dtypes import promote_types
from nd4py._prims.exponentials import exp
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import cast, expand_dims, merge_axes, size
from nd4py._prims.symbolic_shapes import expand_to_rank, get_sizes, reshape_to
from nd4py._prims.validation import check_integer, check_operand, check_real, get_known_size
from nd4py.nn._arguments import check_floats, check_shape
from nd4py.nn._dropout import apply_dropout
from nd4py.nn._layers import project
from nd4py.random._generator import Generator


def _masked_grad(grad: Array, out: Array, scores: Array, _mask: Array) -> Array:
    return softmax_grad(grad, out, scores, axis=-1)


@composite(internal=True, grad=(_masked_grad, _masked_grad))
def masked_softmax(scores: ArrayLike, mask: ArrayLike, /) -> Array:
    """Return the softmax along the last axis where `mask` is true, or after adding it; 0 for an empty row."""
    wide = as_working_floats("masked_softmax", "scores", scores)
    wide = where(mask, wide, -math.inf) if mask.dtype is boolean else wide + cast(mask, wide.dtype)
    greatest = find_greatest(wide, [wide.ndim - 1])
    powers = exp(wide - where(greatest == -math.inf, 0, greatest))
    total = reductions.sum(powers, -1, keepdims=True)
    return cast(powers / where(total == 0, 1, total), scores.dtype)


def _make_mask(name: str, scores: Array, mask: ArrayLike | None, causal: bool) -> Array:
    if mask is not None:
        mask = check_operand(name, "mask", mask, 0, scores.ndim)
        if not (mask.dtype is boolean or mask.dtype.is_fp_type):
            raise DataTypeError(f"{name}: mask must be bools or floats, got {mask.dtype}")
        need = "mask must broadcast to the shape of the scores,"
        mask = assert_shape(expand_to_rank(mask, scores.ndim), scores, name, need, True)
    if not causal:
        return asarray(True) if mask is None else mask
    past = expand_dims(make_positions(scores, -2), -1) >= make_positions(scores, -1)
    if mask is None:
        return past
    return past & mask if mask.dtype is boolean else where(past, mask, -math.inf)


def _attend(
    name: str, inputs: list[Array], mask: Any, causal: bool, scale: float | None, *dropout: Any
) -> Array:
    dtype = promote_types(promote_types(inputs[0].dtype, inputs[1].dtype), inputs[2].dtype)
    query, key, value = (cast(x, reductions.get_working_dtype(dtype)) for x in inputs)
    key = check_shape(name, "key", key, [*get_sizes(key)[:-1], *get_sizes(query, [-1])])
    rows = [*get_sizes(value)[:-2], *get_sizes(key, [-2]), *get_sizes(value, [-1])]
    value = check_shape(name, "value", value, rows)
    factor = 1 / sqrt(maximum(size(query, -1, query.dtype), 1)) if scale is None else scale
    factor = factor if isinstance(factor, Operand) else check_real(name, "scale", factor)
    scores = (query * factor) @ swapaxes(key, -1, -2)
    weights = masked_softmax(scores, _make_mask(name, scores, mask, causal))
    return cast(apply_dropout(name, weights, *dropout) @ value, dtype)


def _check_sequences(name: str, query: ArrayLike, key: ArrayLike, value: ArrayLike) -> list[Array]:
    given = {"query": query, "key": key, "value": value}
    return [check_floats(name, what, x, 2) for what, x in given.items()]


def dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    /,
    mask: ArrayLike | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    dropout: ArrayLike = 0.0,
    training: ArrayLike | None = None,
    rng: Generator | None = None,
) -> Array:
    """Return `softmax(query @ key.mT * scale) @ value`; `scale` is by default `1 / sqrt(features)`.

    The inputs are `(..., length, features)`, and their first axes broadcast. `mask` broadcasts to the
    scores, `(..., queries, keys)`: bools are true where a graph function may look, and floats are added.
    `causal` hides from query i the keys after i. A graph function that sees no key gives zeros. `dropout` is a
    rate that applies to the softmax, with `training` and `rng` as for `nd.nn.dropout`.

    >>> x = nd.zeros((2, 1))
    >>> nd.nn.dot_product_attention(x, x, [[2.0], [4.0]], causal=True).tolist()
    [[2.0], [3.0]]
    """
    name = "dot_product_attention"
    inputs = _check_sequences(name, query, key, value)
    return _attend(name, inputs, mask, causal, scale, dropout, training, rng)


def _split_thirds(name: str, what: str, x: ArrayLike | None, ndim: int) -> list[Any]:
    if x is None or (isinstance(x, tuple) and len(x) == 3):
        return [None] * 3 if x is None else list(x)
    x = check_floats(name, what, x, ndim, ndim)
    third, rest = divmod(get_known_size(name, x, 0), 3)
    if rest:
        raise ShapeError(f"{name}: {what} must have 3 equal parts, got {3 * third + rest} rows")
    return [x[part * third : (part + 1) * third] for part in range(3)]


def _split_heads(name: str, x: Array, heads: int) -> Array:
    features = get_known_size(name, x, -1)
    if features % heads:
        raise ShapeError(f"{name}: num_heads must divide the {features} features, got {heads}")
    return swapaxes(reshape_to(x, [*get_sizes(x)[:-1], heads, features // heads]), -2, -3)


def multi_head_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    /,
    num_heads: int,
    in_proj_weight: ArrayLike,
    in_proj_bias: ArrayLike | None = None,
    out_proj_weight: ArrayLike | None = None,
    out_proj_bias: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    dropout: ArrayLike = 0.0,
    training: ArrayLike | None = None,
    rng: Generator | None = None,
) -> Array:
    """Return `dot_product_attention` of `num_heads` projections of the inputs, joined and projected.

    The inputs are `(..., length, features)`. `in_proj_weight` and `in_proj_bias` hold the `linear`
    layers of query, key and value, one after another or as a tuple of three. `mask` broadcasts to
    `(..., heads, queries, keys)`, so padding is masked by `is_token[:, None, None, :]`.

    >>> x, w = nd.ones((5, 7, 8)), nd.ones((24, 8))
    >>> nd.nn.multi_head_attention(x, x, x, 2, w, None, nd.eye(8), causal=True).shape
    (5, 7, 8)
    """
    name, what = "multi_head_attention", ("in_proj_weight", "in_proj_bias")
    heads = check_integer(name, "num_heads", num_heads, 1)
    layers = zip(
        _check_sequences(name, query, key, value),
        _split_thirds(name, what[0], in_proj_weight, 2),
        _split_thirds(name, what[1], in_proj_bias, 1),
        strict=True,
    )
    inputs = [_split_heads(name, project(name, what, *layer), heads) for layer in layers]
    y = _attend(name, inputs, mask, causal, scale, dropout, training, rng)
    y = merge_axes(swapaxes(y, -2, -3), (*[1] * (y.ndim - 2), 2))
    if out_proj_weight is None and out_proj_bias is None:
        return y
    return project(name, ("out_proj_weight", "out_proj_bias"), y, out_proj_weight, out_proj_bias)
