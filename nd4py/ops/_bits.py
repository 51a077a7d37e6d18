"""Operations on the bits of integers."""

from __future__ import annotations

from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._record import (
    DISCRETE,
    Array,
    ArrayLike,
    DType,
    Foreign,
    op,
)

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
]


@op(
    Elementwise("bitwise_and", bools="logical_and"),
    no_grad=DISCRETE,
    tf=Foreign("BitwiseAnd"),
    onnx=Foreign("BitwiseAnd"),
)
def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 & x2` for integers or bools.

    >>> nd.bitwise_and([6], 5).tolist()
    [4]
    """


@op(
    Elementwise("bitwise_or", bools="logical_or"),
    no_grad=DISCRETE,
    tf=Foreign("BitwiseOr"),
    onnx=Foreign("BitwiseOr"),
)
def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 | x2` for integers or bools.

    >>> nd.bitwise_or([6], 5).tolist()
    [7]
    """


@op(
    Elementwise("bitwise_xor", bools="logical_xor"),
    no_grad=DISCRETE,
    tf=Foreign("BitwiseXor"),
    onnx=Foreign("BitwiseXor"),
)
def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 ^ x2` for integers or bools.

    >>> nd.bitwise_xor([6], 5).tolist()
    [3]
    """


@op(
    Elementwise("bitwise_invert", bools="logical_not"),
    no_grad=DISCRETE,
    tf=Foreign("Invert"),
    onnx=Foreign("BitwiseNot"),
)
def bitwise_invert(x: ArrayLike, /) -> Array:
    """Return `~x` for integers or bools.

    >>> nd.bitwise_invert([0, 5]).tolist()
    [-1, -6]
    """


@op(Elementwise("bitwise_left_shift"), no_grad=DISCRETE, tf=Foreign("LeftShift"))
def bitwise_left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 << x2`. A count that is negative or at least the width gives 0.

    >>> nd.bitwise_left_shift([1, 3], 2).tolist()
    [4, 12]
    """


@op(Elementwise("bitwise_right_shift"), no_grad=DISCRETE, tf=Foreign("RightShift"))
def bitwise_right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 >> x2`. A count that is negative or at least the width leaves only the sign.

    >>> nd.bitwise_right_shift([12, -12], 2).tolist()
    [3, -3]
    """


@op("bitcast", internal=True, no_grad="bits have no slope", tf=Foreign("Bitcast", dtype="type"))
def bitcast(x: ArrayLike, /, dtype: DType) -> Array:
    """Return the bytes of `x` as another type. A last axis holds the parts of the wider of the two."""
