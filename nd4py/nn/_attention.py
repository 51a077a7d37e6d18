"""Scaled dot-product attention, alone and with several heads."""

from __future__ import annotations

from typing import Any, Literal

from nd4py._compiler.attention import Causal, make_score_shape, merge_groups, split_groups
from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.manipulation import swapaxes
from nd4py._prims import reductions
from nd4py._prims.arithmetic import maximum, sqrt
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.dtypes import bool as boolean
from nd4py._prims.dtypes import float64, int64, promote_types
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape
from nd4py._prims.shape import broadcast_like, cast, expand_dims, merge_axes, size
from nd4py._prims.symbolic_shapes import (
    expand_to_rank,
    get_sizes,
    is_traced,
    make_shape,
    replace_size,
    reshape_to,
)
from nd4py._prims.validation import check_integer, check_operand, check_real, get_known_size
from nd4py.nn._arguments import check_floats, check_shape
from nd4py.nn._attention_ops import attention
from nd4py.nn._dropout import prepare_dropout
from nd4py.nn._layers import project
from nd4py.random._generator import Generator

Alignment = bool | Literal["upper_left", "lower_right"]
_NOTHING = asarray(False)[()]  # for the inputs that the op does not read


def _count_key_heads(name: str, query: Array, key: Array, value: Array) -> int:
    """Return the heads of the keys if each serves a group of several of the queries', and else 0."""
    heads, *shared = (x._dims[-3] if x.ndim > 2 else 1 for x in (query, key, value))
    fewer = {n for n in shared if 1 < n < heads}
    if fewer and (heads % max(fewer) or {*shared} - {1} != {max(fewer)}):
        raise ShapeError(
            f"{name}: key and value must have one number of heads that divides the query's {heads}, "
            f"got shapes {get_public_shape(key)} and {get_public_shape(value)}"
        )
    return max(fewer, default=0)


def _check_causal(name: str, causal: Any, query: Array, key: Array) -> tuple[Causal, Array]:
    if isinstance(causal, str) or causal not in (False, True, None):
        if causal not in ("upper_left", "lower_right"):
            raise ValueError(
                f"{name}: causal must be a bool, 'upper_left' or 'lower_right', got {causal!r}"
            )
        return "upper_left" if causal == "upper_left" else "lower_right", query
    if causal and query._dims[-2] != key._dims[-2]:
        need = (
            "causal must be 'upper_left' or 'lower_right' (which a cache of keys needs) if the lengths differ; "
            "for True, keys less queries must be 0"
        )
        surplus = size(key, -2, int64) - size(query, -2, int64)
        query = assert_that(query, surplus == 0, surplus, name, need)
    return "upper_left" if causal else "none", query


def _check_mask(name: str, mask: ArrayLike, like: Array, query: Array) -> Array:
    mask = check_operand(name, "mask", mask, 0, like.ndim)
    if not (mask.dtype is boolean or mask.dtype.is_fp_type):
        raise DataTypeError(f"{name}: mask must be bools or floats, got {mask.dtype}")
    need = "mask must broadcast to the shape of the scores,"
    mask = assert_shape(expand_to_rank(mask, like.ndim), like, name, need, True)
    return mask if mask.dtype is boolean else cast(mask, query.dtype)


def _attend(
    name: str, inputs: list[Array], mask: Any, causal: Any, scale: float | None, *dropout: Any
) -> Array:
    dtype = promote_types(promote_types(inputs[0].dtype, inputs[1].dtype), inputs[2].dtype)
    query, key, value = (cast(x, reductions.get_working_dtype(dtype)) for x in inputs)
    key = check_shape(name, "key", key, [*get_sizes(key)[:-1], *get_sizes(query, [-1])])
    rows = [*get_sizes(value)[:-2], *get_sizes(key, [-2]), *get_sizes(value, [-1])]
    value = check_shape(name, "value", value, rows)
    causal, query = _check_causal(name, causal, query, key)
    if scale is None and query._dims[-1] >= 0:
        scale = max(query._dims[-1], 1) ** -0.5
    if scale is None or isinstance(scale, Operand):
        factor = 1 / sqrt(maximum(size(query, -1, query.dtype), 1)) if scale is None else scale
        query, scale = cast(query * factor, query.dtype), 1.0
    if groups := _count_key_heads(name, query, key, value):
        query, key, value = (
            split_groups(query, groups),
            expand_dims(key, -3),
            expand_dims(value, -3),
        )
    try:
        like = make_score_shape(query, key, value)
    except ShapeError:
        shapes = ", ".join(str(get_public_shape(x)) for x in inputs)
        raise ShapeError(
            f"{name}: the first axes of query, key and value must broadcast together, got shapes {shapes}"
        ) from None
    if has_mask := mask is not None:
        if groups:
            sizes = get_sizes(like)
            like = make_shape([*sizes[:-4], inputs[0]._dims[-3], *sizes[-2:]])
        mask = _check_mask(name, mask, like, query)
        if groups and mask._dims[-3] < 0:  # it may turn out as one head or as all
            mask = broadcast_like(mask, make_shape(replace_size(mask, -3, inputs[0]._dims[-3])))
        mask = split_groups(mask, groups) if groups else mask
    noise = prepare_dropout(name, [query, key, value, *[mask] * has_mask], *dropout)
    rng_key, rate, active = noise or (_NOTHING, 0.0, True)
    rate = asarray(rate, float64) if active is True else where(active, asarray(rate, float64), 0)
    y, _ = attention(
        *(query, key, value, mask if has_mask else _NOTHING, rng_key, rate),
        *(check_real(name, "scale", scale), causal, has_mask, bool(noise)),
        has_mask and is_traced(mask) and mask.dtype.is_fp_type,
    )
    return cast(merge_groups(y) if groups else y, dtype)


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
    causal: Alignment = False,
    scale: float | None = None,
    dropout: ArrayLike = 0.0,
    training: ArrayLike | None = None,
    rng: Generator | None = None,
) -> Array:
    """Return `softmax(query @ key.mT * scale) @ value`; `scale` is by default `1 / sqrt(features)`.

    The inputs are `(..., length, features)`, and their first axes broadcast. `mask` broadcasts to the
    scores, `(..., queries, keys)`: bools are true where a query may look, and floats are added.
    Keys and values may have fewer heads, on the third axis from the end, of which each serves neighbouring
    heads of the queries. The memory grows with the lengths, not with their product.

    `causal` hides from each query the keys after its own. Where their numbers differ, it must say which that is:
    "upper_left" pairs the first query with the first key, and "lower_right" the last with the last, as a
    cache of keys needs. A query that sees no key gives zeros. `dropout` is a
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
    causal: Alignment = False,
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
