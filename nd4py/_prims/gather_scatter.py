"""The primitives behind indexing by arrays and masks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from nd4py._prims.arithmetic import sign
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import float64, int64, promote_types
from nd4py._prims.logic import isinf, where
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, ImportMapping, op
from nd4py._prims.shape import (
    broadcast_like,
    broadcast_scalar_like,
    cast,
    merge_axes,
    reshape_like,
    stop_gradient,
)

Mode = Literal["set", "add", "multiply", "min", "max", "divide"]
Gradients = Sequence[Array | None]


def scatter_add_zeros(
    values: Array, indices: Sequence[Array], like: Array, name: str, axis: int
) -> Array:
    """Return zeros in the shape of `like`, with each slice added where `gather_nd` would read it."""
    return scatter(broadcast_scalar_like(like, 0, values.dtype), values, indices, name, axis, "add")


def scatter_taken(values: Array, indices: Array, like: Array, axis: int | None) -> Array:
    """As `scatter_add_zeros`, for `take`."""
    if axis is not None:
        return scatter_add_zeros(values, [indices], like, "take", axis)
    flat = merge_axes(broadcast_scalar_like(like, 0, values.dtype), like.ndim)
    return reshape_like(scatter(flat, values, [indices], "take", 0, "add"), like)


@op(
    "take",
    method=True,
    grad=(lambda grad, _out, x, indices, axis: scatter_taken(grad, indices, x, axis), None),
    tf=ImportMapping("GatherV2", axis=2),
    onnx=ImportMapping("Gather", axis="axis"),
)
def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Array:
    """Return the slices of `x` at `indices` along `axis`; `axis=None` flattens `x`.

    Negative indices count from the end. The gradients of repeated indices add up.

    >>> nd.take([[1, 2], [3, 4]], [1, 1, 0], axis=0).tolist()
    [[3, 4], [3, 4], [1, 2]]
    """


def _pick_grad(
    grad: Array, _out: Array, x: Array, indices: list[Array], *, name: str, axis: int
) -> Gradients:
    return [scatter_add_zeros(grad, indices, x, name, axis), *[None] * len(indices)]


@op("pick", name="pick", internal=True, grad=_pick_grad)
def gather_nd(x: ArrayLike, indices: Sequence[ArrayLike], /, name: str, axis: int) -> Array:
    """Return `x` with its axes from `axis` on indexed by arrays, for the function `name`."""


class _Places:
    """Where a scatter writes, with what its gradient rules do there."""

    def __init__(self, x: Array, indices: list[Array], name: str, axis: int) -> None:
        self.x, self.where = x, (indices, name, axis)

    def read(self, x: Array) -> Array:
        return gather_nd(x, *self.where)

    def write(self, x: Array, values: Any, mode: Mode) -> Array:
        return scatter(x, values, *self.where, mode)

    def total(self, values: Array) -> Array:
        return self.write(broadcast_scalar_like(self.x, 0, values.dtype), values, "add")

    def set_grads(self, grad: Array) -> tuple[Array, Array]:
        # Writing a serial number with each value shows which values were overwritten.
        picked = self.read(grad)
        if not any(index.ndim for index in self.where[0]):
            return self.write(grad, 0, "set"), picked
        serials = make_positions(picked)
        winners = self.read(self.write(broadcast_scalar_like(self.x, 0, int64), serials, "set"))
        return self.write(grad, 0, "set"), where(winners == serials, picked, 0)

    def multiply_grads(self, grad: Array, given: Array) -> tuple[Array, Array]:
        # Each value's gradient is the product over itself, so zeros and infinities are kept apart.
        values = cast(given, promote_types(given.dtype, float64))
        is_zero, is_infinite = cast(values == 0, int64), cast(isinf(values), int64)
        factors = where(is_zero + is_infinite, 1, values)
        products = self.write(cast(grad, values.dtype) * self.x, factors, "multiply")
        others = self.read(products) / factors
        # One other zero stands in for itself, to keep its derivative.
        zeros, count = where(is_zero, values, 0), self.read(self.total(is_zero)) - is_zero
        others = others * where(count == 1, self.read(self.total(zeros)) - zeros, count == 0)
        signs = where(is_infinite, sign(stop_gradient(values)), 1)
        ones = broadcast_scalar_like(self.x, 1, signs.dtype)
        infinity = self.read(self.write(ones, signs, "multiply")) / signs * math.inf
        others = others * where(self.read(self.total(is_infinite)) > is_infinite, infinity, 1)
        return self.write(grad, given, "multiply"), others

    def extreme_grads(self, grad: Array, out: Array, values: Array) -> tuple[Array, Array]:
        kept = (self.x == out) | (self.x != self.x)
        chosen = (values == self.read(out)) | (values != values)
        share = grad / cast(self.total(cast(chosen, int64)) + kept, grad.dtype)
        return where(kept, share, 0), where(chosen, self.read(share), 0)


def _scatter_grad(
    grad: Array,
    out: Array,
    x: Array,
    values: Array,
    indices: list[Array],
    *,
    mode: Mode,
    **rest: Any,
) -> Gradients:
    places = _Places(x, indices, **rest)
    if mode == "add":
        pair = grad, places.read(grad)
    elif mode == "set":
        pair = places.set_grads(grad)
    elif mode == "divide":
        pair = places.write(grad, values, mode), -places.read(grad * out) / values
    elif mode == "multiply":
        pair = places.multiply_grads(grad, broadcast_like(cast(values, x.dtype), places.read(grad)))
    else:
        pair = places.extreme_grads(grad, out, cast(values, x.dtype))
    return [*pair, *[None] * len(indices)]


@op("scatter", internal=True, grad=_scatter_grad)
def scatter(
    x: ArrayLike,
    values: ArrayLike,
    indices: Sequence[ArrayLike],
    /,
    name: str,
    axis: int,
    mode: Mode,
) -> Array:
    """Return `x` with `values` combined into the places that `gather_nd` would read, in their order."""


@op("flatnonzero", no_grad=DISCRETE)
def flatnonzero(x: ArrayLike, /) -> Array:
    """Return the places of the elements that are not zero, counted in row-major order.

    >>> nd.flatnonzero([[0, 3], [4, 0]]).tolist()
    [1, 2]
    """


@op(
    "masked",
    name="masked",
    internal=True,
    grad=(lambda grad, _out, x, mask: scatter_taken(grad, flatnonzero(mask), x, None), None),
)
def select_masked(x: ArrayLike, mask: ArrayLike, /) -> Array:
    """Return the elements of `x` at which a mask of its shape is true."""
