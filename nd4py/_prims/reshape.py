"""`reshape` and `broadcast_to`, whose shapes may have traced sizes."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, Ints, identity_grad, op
from nd4py._prims.shape import Order, broadcast_like, reshape_like, size
from nd4py._prims.symbolic_shapes import as_sizes, copy_array, is_traced, make_shape, reshape_to
from nd4py._prims.validation import is_sequence


def _reshape_traced(x: Any, shape: Any, copy: bool | None, order: Order) -> Array:
    x = as_operand(x, "reshape")
    given = list(shape) if is_sequence(shape) else [shape]
    if any(n is None for n in given):
        if sum(n is None or is_traced(n) or n == -1 for n in given) == 1:
            return reshape(x, [-1 if n is None else n for n in given], order=order)
        given = [x._graph._find_open_size("reshape") if n is None else n for n in given]
    others = [n for n in given if is_traced(n) or n != -1]
    if len(others) < len(given) - 1:
        raise ShapeError(f"reshape: shape may have one -1, got {len(given) - len(others)}")
    rest = size(x, None, DataType.LONG) // math.prod(others) if len(others) < len(given) else 0
    sizes = as_sizes("reshape", [n if is_traced(n) or n != -1 else rest for n in given])
    x = copy_array(x) if copy else x
    return reshape_to(x, sizes) if order == "C" else reshape_to(x.T, sizes[::-1]).T


def _broadcast_traced(x: Any, shape: Any) -> Array:
    return broadcast_like(x, make_shape(as_sizes("broadcast_to", shape)))


def _reshape_grad(grad: Array, _out: Array, x: Array, *, order: Order, **_attributes: Any) -> Array:
    return reshape_like(grad, x) if order == "C" else reshape_like(grad.T, x.T).T


@op(
    "reshape",
    method="unpacked",
    traced_shape=_reshape_traced,
    grad=(_reshape_grad,),
    tf=ImportMapping("Reshape", shape=1),
    onnx=ImportMapping("Reshape"),
)
def reshape(x: ArrayLike, /, shape: Ints, *, copy: bool | None = None, order: Order = "C") -> Array:
    """Return the elements of `x` in a new shape, in which one size may be -1.

    The result is a view where possible. `copy=True` always copies; `copy=False` raises a
    `ValueError` rather than copy. With the order "F", the first axis counts fastest.

    >>> nd.reshape(nd.arange(4), (2, -1)).tolist()
    [[0, 1], [2, 3]]
    """


@op(
    "broadcast_to",
    grad=(identity_grad,),
    traced_shape=_broadcast_traced,
    tf=ImportMapping("BroadcastTo", shape=1),
    onnx=ImportMapping("Expand"),
)
def broadcast_to(x: ArrayLike, /, shape: Ints) -> Array:
    """Return a read-only view that repeats `x` to `shape`.

    >>> nd.broadcast_to(nd.asarray([1, 2]), (2, 2)).tolist()
    [[1, 2], [1, 2]]
    """
