"""Matrix products."""

from __future__ import annotations

from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, op
from nd4py._prims.reductions import unbroadcast
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import expand_dims, reshape_like, shape_token


def _match_size(x: Array, axis: int, other: Array, other_axis: int) -> Array:
    dims = [n for own in range(x.ndim) for n in ((1, other_axis) if own == axis else (0, own))]
    need = "columns of x1 must equal rows of x2, which needs an operand of shape"
    return assert_shape(x, shape_token([x, other], dims), "matmul", need)


def _are_matrices(a: Array, b: Array) -> bool:
    left, right = a._dims, b._dims
    return len(left) == len(right) == 2 and left[1] == right[0]


def _as_matrices(grad: Array, a: Array, b: Array) -> tuple[Array, Array, Array]:
    if b.ndim == 1:
        grad, b = expand_dims(grad, -1), expand_dims(b, -1)
    if a.ndim == 1:
        grad, a = expand_dims(grad, -2), expand_dims(a, 0)
    if a._dims[-1] != b._dims[-2]:  # a plan for gradients alone drops the product, and its check
        a, b = (
            _match_size(a, a.ndim - 1, b, b.ndim - 2),
            _match_size(b, b.ndim - 2, a, a.ndim - 1),
        )
    return grad, a, b


def _matmul_left_grad(grad: Array, _out: Array, a: Array, b: Array) -> Array:
    if _are_matrices(a, b):
        return grad @ b.T
    grad, _, right = _as_matrices(grad, a, b)
    return grad @ right.mT


def _matmul_right_grad(grad: Array, _out: Array, a: Array, b: Array) -> Array:
    if _are_matrices(a, b):
        return a.T @ grad
    grad, left, right = _as_matrices(grad, a, b)
    if right.ndim == 2 < left.ndim and min(right._dims) > 0:
        # One deep product sums over the batch without a result for each of its matrices.
        left, grad = reshape(left, (-1, right._dims[0])), reshape(grad, (-1, right._dims[1]))
    result = left.mT @ grad
    return reshape_like(unbroadcast(result, right), b) if b.ndim == 1 else result


@op(
    "matmul",
    grad=(_matmul_left_grad, _matmul_right_grad),
    tf=ImportMapping("MatMul", "BatchMatMulV2"),
    onnx=ImportMapping("MatMul"),
)
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the matrix product `x1 @ x2`.

    Axes before the last two broadcast. A vector counts as a row on the left and as a column on
    the right.

    >>> nd.matmul([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
