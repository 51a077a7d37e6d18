"""The LU decomposition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import NDArray, PythonKernel
from nd4py._core.kernels.lib import delay_exit
from nd4py._core.lazy_imports import import_lock
from nd4py._ops.creation import tril, triu
from nd4py._ops.scatter import take_along_axis
from nd4py._ops.sorting import argsort
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import get_real_dtype, int64
from nd4py._prims.opdef import Array, ArrayLike, TensorSpec, get_opdef, op
from nd4py._prims.shape import cast
from nd4py.linalg._matrices import (
    as_column,
    as_row,
    make_identity_like,
    round_to_dtype,
    to_working_dtype,
)
from nd4py.linalg._solving import inverted, solve_triangular


class LUResult(NamedTuple):
    """The matrix is `P @ L @ U`."""

    P: Any
    L: Any
    U: Any


def _infer(x: TensorSpec) -> list[TensorSpec]:
    dtype, dims = get_opdef(inverted).infer([x], ("lu",))[0]
    return [(dtype, dims), (int64, dims[:-1])]


def _execute(x: NDArray) -> tuple[Any, Any]:
    with delay_exit, import_lock:
        import numpy
        from scipy.linalg import get_lapack_funcs

    packed = numpy.asarray(x)
    factor = get_lapack_funcs("getrf", (packed,))
    orders = numpy.zeros(packed.shape[:-1], numpy.int64)
    for place in numpy.ndindex(packed.shape[:-2]) if packed.size else ():
        with delay_exit:
            packed[place], swaps, _ = factor(packed[place])
        order = list(range(len(swaps)))
        for row, other in enumerate(swaps.tolist()):
            order[row], order[other] = order[other], order[row]
        orders[place] = order
    return packed, orders


def _lu_grad(grads: Sequence[Array], outs: Sequence[Array], _x: Array) -> list[Array]:
    grad, (packed, order) = grads[0], outs
    lower, upper = tril(packed, -1) + make_identity_like(packed), triu(packed)
    inner = tril(lower.mT @ tril(grad, -1), -1) + triu(triu(grad) @ upper.mT)
    found = solve_triangular(upper, solve_triangular(lower.mT, inner).mT).mT
    return [take_along_axis(found, argsort(order)[..., None], -2)]


@op(PythonKernel(_infer, _execute, 2), name="lu", internal=True, grad=_lu_grad)
def lu_packed(x: ArrayLike, /) -> tuple[Array, Array]:
    """Return L below the diagonal and U from there up, and the order of the rows of `x` in `L @ U`."""


def lu(x: ArrayLike, /) -> LUResult:
    """Return a permutation, a lower triangle with ones on its diagonal, and an upper one, of square matrices.

    >>> p, lower, upper = nd.linalg.lu([[1.0, 3.0], [2.0, 4.0]])
    >>> p.tolist(), lower.tolist(), upper.tolist()
    ([[0.0, 1.0], [1.0, 0.0]], [[1.0, 0.0], [0.5, 1.0]], [[2.0, 4.0], [0.0, 1.0]])
    """
    x, dtype = to_working_dtype(x, "lu")
    packed, order = lu_packed(x)
    swaps = cast(as_column(make_positions(order, -1)) == as_row(order), get_real_dtype(x.dtype))
    parts = swaps, tril(packed, -1) + make_identity_like(packed), triu(packed)
    return LUResult(*(round_to_dtype(part, dtype) for part in parts))
