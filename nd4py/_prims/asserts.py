"""Ops that pass their first input through, once a check holds that a graph may make only when it runs."""

from __future__ import annotations

from nd4py._prims.opdef import Array, ArrayLike, DType, identity_grad, op
from nd4py._prims.shape import SECOND


@op(
    "require_shape",
    name="require_shape",
    internal=True,
    grad=(identity_grad, None),
    shape_only=SECOND,
)
def assert_shape(
    x: ArrayLike, like: ArrayLike, /, name: str, need: str, loose: bool = False
) -> Array:
    """Return `x` if it has the shape of `like`, else fail for the op `name`.

    With `loose`, a scalar and sizes of 1 pass too.
    """


@op("require", name="require", internal=True, grad=(identity_grad, None, None))
def assert_that(x: ArrayLike, holds: ArrayLike, got: ArrayLike, /, name: str, need: str) -> Array:
    """Return `x` if the scalar `holds` is true, else raise a `ValueError` that shows `got`."""


@op("require_index", name="require_index", internal=True, no_grad="integers", shape_only=SECOND)
def assert_index(x: ArrayLike, like: ArrayLike, /, name: str, what: str) -> Array:
    """Return `x` if its values index the last axis of `like`, else fail for the op `name`."""


@op("require_fit", name="require_fit", internal=True, no_grad="integers")
def assert_fits(x: ArrayLike, /, name: str, dtype: DType) -> Array:
    """Return the integer scalar `x` if `dtype` can hold it, else fail for the op `name`."""


@op("after", name="after", internal=True, grad=(identity_grad, None))
def depend(x: ArrayLike, other: ArrayLike, /) -> Array:
    """Return `x`, once `other` has been computed."""
