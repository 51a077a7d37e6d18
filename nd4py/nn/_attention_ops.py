"""Attention and its gradient as ops. Plans run tiled kernels, and the bodies serve export and higher derivatives."""

from __future__ import annotations

import math
from typing import Any

from nd4py._compiler.attention import (
    Causal,
    attention_grad_kernel,
    attention_kernel,
    make_score_shape,
    suits_kernel,
)
from nd4py._core.arrays.lib import asarray
from nd4py._ops.composite import composite
from nd4py._ops.softmax import find_greatest, softmax_grad
from nd4py._prims import reductions
from nd4py._prims.activations import as_working_floats, shift_logit
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import bool as boolean
from nd4py._prims.dtypes import float32, int64
from nd4py._prims.exponentials import exp
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Nd4j
from nd4py._prims.shape import broadcast_like, cast, concat, expand_dims, size, stop_gradient
from nd4py._prims.symbolic_shapes import expand_to_rank
from nd4py._transforms.vmap.rules import BatchedCall, register_batching_rule
from nd4py.random._samplers import random_uniform

_RNG_KEY, _RATE = 4, 5  # places among the inputs


def _apply_mask(scores: Array, mask: Array) -> Array:
    if mask.dtype is boolean:
        return where(mask, scores, -math.inf)
    return scores + cast(mask, scores.dtype)


def _normalise(scores: Array) -> tuple[Array, Array, Array]:
    """Return the softmax along the last axis, which is 0 for an empty row, and each row's maximum and sum."""
    greatest = find_greatest(scores, [scores.ndim - 1])
    powers = exp(shift_logit(scores, where(greatest == -math.inf, 0, greatest)))
    total = reductions.sum(powers, -1, keepdims=True)
    return powers / where(total == 0, 1, total), greatest, total


def _masked_grad(grad: Array, out: Array, scores: Array, _mask: Array) -> Array:
    return softmax_grad(grad, out, scores, axis=-1)


@composite(internal=True, grad=(_masked_grad, _masked_grad))
def masked_softmax(scores: ArrayLike, mask: ArrayLike, /) -> Array:
    """Return the softmax along the last axis where `mask` is true, or after adding it; 0 for an empty row."""
    wide = as_working_floats("masked_softmax", "scores", scores)
    return cast(_normalise(_apply_mask(wide, mask))[0], scores.dtype)


class _Weights:
    """All scores at once."""

    def __init__(
        self, inputs: tuple[Array, ...], scale: float, causal: Causal, has_mask: bool, drops: bool
    ) -> None:
        query, key, value, mask, rng_key, rate = inputs
        like = make_score_shape(query, key, value)
        self.scores = broadcast_like((query * scale) @ key.mT, like)
        self.mask = mask if has_mask else asarray(True)
        if causal != "none":
            last = expand_dims(make_positions(like, -2), -1)
            if causal == "lower_right":
                last = last + (size(like, -1, int64) - size(like, -2, int64))
            self.scores = where(
                make_positions(like, -1) <= last, _apply_mask(self.scores, self.mask), -math.inf
            )
            self.mask = asarray(True)
        self.weights = masked_softmax(self.scores, self.mask)
        self._noise = random_uniform(rng_key, like, float32) if drops else None
        self._rate = rate

    def drop(self, x: Array) -> Array:
        """Return something like the scores after dropout."""
        if self._noise is None:
            return x
        factor = cast(1 / where(self._rate < 1, 1 - self._rate, 1), x.dtype)
        return where(
            self._rate > 0, where(self._noise < cast(self._rate, float32), 0, x * factor), x
        )

    def pull_back(self, grad: Array, value: Array) -> Array:
        """Return the gradient of the scores."""
        return softmax_grad(self.drop(grad @ value.mT), self.weights, self.scores, axis=-1)


def _lower(kernel: Any, inputs: tuple[Array, ...], attrs: dict[str, Any]) -> Any:
    query, key, value, mask, rng_key, rate, *rest = inputs
    if not suits_kernel(query, key, value, mask if attrs["has_mask"] else None):
        return None
    like = make_score_shape(query, key, value)
    return kernel(
        *(expand_to_rank(x, like.ndim) for x in (query, key, value)),
        *(mask if attrs["has_mask"] else True, rng_key, like),
        rate.reshape(()) if attrs["drops"] else 0.0,
        *rest,
        *(attrs["scale"], attrs["causal"], -math.inf, attrs["has_mask"], False),
    )


def _attention_grad(
    grads: tuple[Array | None, ...],
    outputs: tuple[Array, ...],
    *inputs: Array,
    trains_mask: bool,
    **attrs: Any,
) -> list[Array | None]:
    if (grad := grads[0]) is None:
        return [None] * len(inputs)
    mask_grad = _Weights(inputs, **attrs).pull_back(grad, inputs[2]) if trains_mask else None
    operands: Any = *inputs, *outputs, grad
    return [*attention_grad(*operands, **attrs), mask_grad, None, None]


@composite(
    internal=True,
    grad=_attention_grad,
    materialize_grads=False,
    lowering=lambda *inputs, **attrs: _lower(attention_kernel, inputs, attrs),
    nd4j=Nd4j(name="nd4py.attention"),
)
def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike,
    rng_key: ArrayLike,
    rate: ArrayLike,
    /,
    scale: float,
    causal: Causal,
    has_mask: bool,
    drops: bool,
    trains_mask: bool,
) -> tuple[Array, Array]:
    """Return the result, and for its gradient each query's greatest score and sum of powers.

    `mask` counts if it `has_mask`, and `rng_key` and `rate` if it `drops`. The mask has a gradient if it `trains_mask`.
    """
    found = _Weights((query, key, value, mask, rng_key, rate), scale, causal, has_mask, drops)
    statistics = concat(_normalise(_apply_mask(found.scores, found.mask))[1:], -1)
    return found.drop(found.weights) @ value, stop_gradient(statistics)


@composite(
    internal=True,
    lowering=lambda *inputs, **attrs: _lower(attention_grad_kernel, inputs, attrs),
    nd4j=Nd4j(name="nd4py.attention_grad"),
)
def attention_grad(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike,
    rng_key: ArrayLike,
    rate: ArrayLike,
    out: ArrayLike,
    statistics: ArrayLike,
    grad: ArrayLike,
    /,
    scale: float,
    causal: Causal,
    has_mask: bool,
    drops: bool,
) -> tuple[Array, Array, Array]:
    """Return the gradients of query, key and value for each head. Only the kernel reads `out` and `statistics`."""
    found = _Weights((query, key, value, mask, rng_key, rate), scale, causal, has_mask, drops)
    slopes = found.pull_back(grad, value) * scale
    return slopes @ key, slopes.mT @ query, found.drop(found.weights).mT @ grad


@register_batching_rule("nd4py.attention", "nd4py.attention_grad")
def _batch_attention(op: BatchedCall) -> Any:
    """The examples are further heads, unless they must share the noise of dropout."""
    if op.attributes["drops"] or any(op.flags[_RNG_KEY : _RATE + 1]):
        return None
    rank = max(op.ranks[:4])
    inputs = [op.align(place, rank) for place in range(_RNG_KEY)]
    inputs[0] = expand_dims(op.get_batched(0), range(1, 1 + rank - op.ranks[0]))
    rest = map(op.get_batched, range(_RATE + 1, len(op.values)))
    return op.apply([*inputs, *op.values[_RNG_KEY : _RATE + 1], *rest])
