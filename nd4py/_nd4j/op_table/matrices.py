"""ND4J's products and linear algebra."""

from __future__ import annotations

from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._nd4j.op_table.operands import bind_tensorflow, call_tensorflow, choose, read_constant
from nd4py._nd4j.op_table.registry import (
    BArg,
    IArg,
    IArgs,
    Integers,
    TArg,
    define_binary,
    define_unary,
    defines,
)
from nd4py._ops.creation import diagonal, triu
from nd4py._ops.products import cross, tensordot
from nd4py._prims.exponentials import log
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import broadcast_to, reshape
from nd4py._prims.shape import cast
from nd4py.linalg._determinants import det, slogdet
from nd4py.linalg._solving import cholesky, inv
from nd4py.linalg._svd import svdvals


def _turn(x: Array, flag: int) -> Array:
    return x.mT if flag and x.ndim > 1 else x


@defines("matmul mmul gemm gemv")
def _matmul(
    x: Array,
    y: Array,
    *,
    transpose_x: IArg = 0,
    transpose_y: IArg = 0,
    transpose_result: IArg = 0,
    alpha: TArg = 1.0,
    beta: TArg = 0.0,
) -> Array:
    if beta:
        raise UnsupportedOpError(
            f"beta scales what the output held before, and must be 0, got {beta}"
        )
    product = _turn(_turn(x, transpose_x) @ _turn(y, transpose_y), transpose_result)
    return product if alpha == 1 else cast(alpha * product, product.dtype)


@defines("batched_gemm", outputs=-1)
def _batched_products(
    alphas: Array,
    betas: Array,
    *matrices: Array,
    transpose_x: IArg,
    transpose_y: IArg,
    sizes: IArgs = (),
) -> list[Array]:
    """The betas scale outputs that hold nothing yet, and the matrices know their sizes."""
    count, odd = divmod(len(matrices), 2)
    if odd or not count:
        raise ValueError(f"needs equally many left and right matrices, got {len(matrices)} in all")
    factors = broadcast_to(reshape(alphas, -1), (count,))
    return [
        factors[n] * (_turn(matrices[n], transpose_x) @ _turn(matrices[count + n], transpose_y))
        for n in range(count)
    ]


@defines("tensormmul tensordot")
def _tensordot(
    x: Array,
    y: Array,
    *,
    counted_axes: IArgs,
    transpose_x: BArg = False,
    transpose_y: BArg = False,
    transpose_result: BArg = False,
) -> Array:
    """Each list of axes follows its length."""
    if transpose_x or transpose_y or transpose_result:
        raise UnsupportedOpError(
            "ND4J ignores the flags that transpose, so they must be false, got a true one"
        )
    count = len(counted_axes) // 2 - 1
    if (
        count < 0
        or len(counted_axes) % 2
        or not counted_axes[0] == counted_axes[count + 1] == count
    ):
        raise ValueError(
            f"needs two equally long lists of axes, each after its length, got {list(counted_axes)}"
        )
    return tensordot(x, y, (counted_axes[1 : count + 1], counted_axes[count + 2 :]))


def _read_flag(what: str, given: Array | None, default: bool) -> bool:
    return default if given is None else bool(read_constant(what, given)[0])


@defines("solve")
def _solve(
    a: Array, b: Array, adjoint_input: Array | None = None, *, adjoint: BArg = False
) -> Array:
    return call_tensorflow(
        "MatrixSolve", a, b, adjoint=_read_flag("adjoint", adjoint_input, adjoint)
    )


@defines("triangular_solve")
def _solve_triangular(
    a: Array,
    b: Array,
    lower_input: Array | None = None,
    adjoint_input: Array | None = None,
    *,
    lower: BArg = True,
    adjoint: BArg = False,
) -> Array:
    lower, adjoint = (
        _read_flag("lower", lower_input, lower),
        _read_flag("adjoint", adjoint_input, adjoint),
    )
    return call_tensorflow("MatrixTriangularSolve", a, b, lower=lower, adjoint=adjoint)


@defines("lstsq solve_ls")
def _least_squares(a: Array, b: Array, *, l2: TArg = 0.0, fast: BArg = True) -> Array:
    return call_tensorflow("MatrixSolveLs", a, b, l2, fast=fast)


@defines("lu", outputs=2)
def _lu(x: Array, *, code: IArg = 9) -> Any:
    return call_tensorflow("Lu", x, output_idx_type=DataType.from_int(code))


@defines("qr", outputs=2)
def _qr(x: Array, *, full: BArg = False) -> Any:
    return call_tensorflow("Qr", x, full_matrices=full)


@defines("svd", outputs=-1)
def _svd(x: Array, *, full: IArg, gives_vectors: IArg, algorithm_switch: IArg = 16) -> Any:
    return call_tensorflow("Svd", x, full_matrices=bool(full)) if gives_vectors else svdvals(x)


@defines("matrix_band_part band_part")
def _band_part(
    x: Array,
    below_input: Integers | None = None,
    above_input: Integers | None = None,
    *,
    below: IArg | None = None,
    above: IArg | None = None,
) -> Array:
    return call_tensorflow(
        "MatrixBandPart",
        x,
        choose("the lower width", below_input, below),
        choose("the upper width", above_input, above),
    )


@defines("triu")
def _triu(x: Array, *, diagonal: IArg = 0) -> Array:
    return triu(x, diagonal)


def _diag(x: Array) -> Array:
    is_vector = x.ndim < 2 or (x.ndim == 2 and 1 in x._dims)
    return call_tensorflow("Diag", reshape(x, -1) if is_vector else x)


define_unary(
    {
        "cholesky": cholesky,
        "diag": _diag,
        "diag_part": bind_tensorflow("DiagPart"),
        "logdet": lambda x: 2 * log(diagonal(cholesky(x), 0, -2, -1)).sum(-1),
        "log_matrix_determinant": lambda x: slogdet(x)[1],
        "matrix_determinant": det,
        "matrix_diag": bind_tensorflow("MatrixDiag"),
        "matrix_diag_part": bind_tensorflow("MatrixDiagPart"),
        "matrix_inverse": inv,
        "trace": lambda x: cast(diagonal(x, 0, -2, -1).sum(-1), x.dtype),
    }
)
define_binary({"cross": cross, "matrix_set_diag": bind_tensorflow("MatrixSetDiag")})
