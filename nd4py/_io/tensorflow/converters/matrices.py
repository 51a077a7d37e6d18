"""Linear algebra, diagonals and Fourier transforms."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import (
    read_fixed_numbers,
    read_number,
    read_sizes,
    read_type,
    take_larger,
)
from nd4py._io.tensorflow.registry import converts, register_formulas
from nd4py._ops.array_api import size
from nd4py._ops.creation import diagonal
from nd4py._ops.einsum import einsum
from nd4py._ops.padding import pad_or_crop
from nd4py._ops.products import cross
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_shape
from nd4py._prims.complex import conj
from nd4py._prims.creation import arange, make_positions, zeros
from nd4py._prims.dtypes import int32
from nd4py._prims.logic import where
from nd4py._prims.matmul import matmul
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_like, cast, merge_axes
from nd4py._prims.symbolic_shapes import (
    as_size,
    as_sizes,
    get_sizes,
    is_traced,
    make_shape,
    reshape_to,
)
from nd4py.fft._transforms import fftn, ifftn, irfftn, rfftn
from nd4py.linalg._determinants import det, slogdet
from nd4py.linalg._eigen import eigh, eigvalsh
from nd4py.linalg._least_squares import pinv
from nd4py.linalg._lu import lu_packed
from nd4py.linalg._qr import qr
from nd4py.linalg._solving import cholesky, inv, solve, solve_triangular
from nd4py.linalg._svd import svd, svdvals


def _take_adjoint_if(node: ForeignNode, name: str, x: Array) -> Array:
    return conj(x.mT) if node.attribute(name, False) else x


@converts("MatMul")
def _matmul(node: ForeignNode) -> Any:
    pairs = zip(node.inputs, ("transpose_a", "transpose_b"), strict=True)
    return matmul(*(x.mT if node.attribute(name, False) else x for x, name in pairs))


@converts("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_matmul(node: ForeignNode) -> Any:
    dtype, pairs = (
        read_type(node, "Tout", node.inputs[0].dtype),
        zip(node.inputs, ("adj_x", "adj_y"), strict=True),
    )
    return matmul(*(_take_adjoint_if(node, name, cast(x, dtype)) for x, name in pairs))


converts("Einsum")(lambda node: einsum(node.attribute("equation"), *node.inputs))
converts("MatrixInverse")(lambda node: inv(_take_adjoint_if(node, "adjoint", node.inputs[0])))
converts("MatrixSolve")(
    lambda node: solve(_take_adjoint_if(node, "adjoint", node.inputs[0]), node.inputs[1])
)


@converts("MatrixTriangularSolve")
def _solve_triangular(node: ForeignNode) -> Any:
    lower = node.attribute("lower", True) != node.attribute("adjoint", False)
    return solve_triangular(
        _take_adjoint_if(node, "adjoint", node.inputs[0]), node.inputs[1], lower=lower
    )


@converts("MatrixSolveLs")
def _least_squares(node: ForeignNode) -> Any:
    a, b, ridge = node.inputs
    if not node.attribute("fast", True):  # which takes no regulariser
        return pinv(a) @ b
    u, s, vh = svd(a, full_matrices=False)
    return conj(vh.mT) @ ((s / (s * s + cast(ridge, s.dtype)))[..., None] * (conj(u.mT) @ b))


@converts("LogMatrixDeterminant")
def _log_determinant(node: ForeignNode) -> Any:
    return [cast(x, node.inputs[0].dtype) for x in slogdet(node.inputs[0])]


@converts("Lu")
def _lu(node: ForeignNode) -> Any:
    packed, order = lu_packed(node.inputs[0])
    return packed, cast(order, read_type(node, "output_idx_type", int32))


@converts("Qr")
def _qr(node: ForeignNode) -> Any:
    return list(
        qr(node.inputs[0], "complete" if node.attribute("full_matrices", False) else "reduced")
    )


@converts("Svd")
def _svd(node: ForeignNode) -> Any:
    (x,), full = node.inputs, node.attribute("full_matrices", False)
    if not node.attribute("compute_uv", True):
        return cast(svdvals(x), x.dtype), zeros(0, x.dtype), zeros(0, x.dtype)
    u, s, vh = svd(x, full_matrices=full)
    return cast(s, x.dtype), u, conj(vh.mT)


@converts("SelfAdjointEigV2")
def _eigh(node: ForeignNode) -> Any:
    (x,) = node.inputs
    values, vectors = (
        eigh(x) if node.attribute("compute_v", True) else (eigvalsh(x), zeros(0, x.dtype))
    )
    return cast(values, x.dtype), vectors


def _compute_offsets(x: Array) -> Array:
    """Return how far above the diagonal each element of the matrices lies."""
    return make_positions(x, -1) - make_positions(x, -2)[:, None]


def _band_part(x: Array, below: Array, above: Array) -> Array:
    offsets = _compute_offsets(x)
    inside = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
    return where(inside, x, asarray(0, x.dtype))


def _diag(x: Array) -> Array:
    same = make_positions(x)[(..., *[None] * x.ndim)] == make_positions(x)
    return where(same, x, asarray(0, x.dtype))


def _diag_part(x: Array) -> Array:
    half = x.ndim // 2
    return reshape_to(diagonal(merge_axes(x, (half, half))), get_sizes(x)[:half])


register_formulas(
    Cholesky=cholesky,
    Cross=cross,
    Diag=_diag,
    DiagPart=_diag_part,
    MatrixBandPart=_band_part,
    MatrixDeterminant=det,
)


class _Band:
    """The diagonals from `low` to `high`, which lie in rows of equal length, the highest first."""

    def __init__(self, node: ForeignNode, place: int) -> None:
        ends = [0] if node.input(place) is None else read_fixed_numbers(node, place)
        self.low, self.high = ends[0], ends[-1]
        sides = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
        align = node._read_choice(
            "align", sides, "RIGHT_LEFT" if node.op_type.endswith("V3") else sides[0]
        )
        self.right = [side == "RIGHT" for side in align.split("_")]  # above and below the main one

    def width(self, x: Array) -> Any:
        return -take_larger(-size(x, -2) - min(self.high, 0), max(self.low, 0) - size(x, -1))

    def start(self, x: Array, offsets: Array) -> Array:
        """Return where in their rows the diagonals at these offsets begin."""
        lengths = minimum(size(x, -2) + minimum(offsets, 0), size(x, -1) - maximum(offsets, 0))
        shifted = ((offsets >= 0) & self.right[0]) | ((offsets <= 0) & self.right[1])
        return where(shifted, self.width(x) - lengths, 0)

    def read(self, x: Array, padding: Any) -> Array:
        if self.low == self.high:
            return diagonal(x, self.low, -2, -1)
        offsets = arange(self.high, self.low - 1, -1)[:, None]
        steps = arange(self.width(x)) - self.start(x, offsets)
        rows, columns = steps - minimum(offsets, 0), steps + maximum(offsets, 0)
        inside = (steps >= 0) & (rows < size(x, -2)) & (columns < size(x, -1))
        return where(inside, x[..., where(inside, rows, 0), where(inside, columns, 0)], padding)

    def write(self, x: Array, band: Array) -> Array:
        offsets, band = _compute_offsets(x), band[..., None, :] if self.low == self.high else band
        sizes = [*get_sizes(x)[:-2], self.high - self.low + 1, as_size("MatrixDiag", self.width(x))]
        band = assert_shape(band, make_shape(sizes), "MatrixDiag", "the diagonals must have shape")
        inside = (offsets >= self.low) & (offsets <= self.high)
        steps = minimum(make_positions(x, -1), make_positions(x, -2)[:, None]) + self.start(
            x, offsets
        )
        return where(
            inside, band[..., where(inside, self.high - offsets, 0), where(inside, steps, 0)], x
        )


@converts("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def _matrix_diag_part(node: ForeignNode) -> Any:
    return _Band(node, 1).read(node.inputs[0], node.input(2))


@converts("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def _matrix_set_diag(node: ForeignNode) -> Any:
    return _Band(node, 2).write(*node.inputs[:2])


@converts("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def _matrix_diag(node: ForeignNode) -> Any:
    x, band = node.inputs[0], _Band(node, 1)
    given = [read_number(n) for n in node.inputs[2:4]] or [-1, -1]
    least = [size(x, -1) - min(band.high, 0), size(x, -1) + max(band.low, 0)]
    is_open = [not is_traced(n) and n == -1 for n in given]
    least = (
        [take_larger(*least) if band.low or band.high else least[0]] * 2 if all(is_open) else least
    )
    sides = as_sizes(
        node.op_type, [a if free else b for a, b, free in zip(least, given, is_open, strict=True)]
    )
    padding = asarray(0, x.dtype) if node.input(4) is None else node.inputs[4]
    batch = get_sizes(x)[: -1 if band.low == band.high else -2]
    return band.write(broadcast_like(padding, make_shape([*batch, *sides])), x)


_TRANSFORMS = {"FFT": fftn, "IFFT": ifftn, "RFFT": rfftn, "IRFFT": irfftn}


@converts(*(kind + rank for kind in _TRANSFORMS for rank in ("", "2D", "3D")))
def _fourier(node: ForeignNode) -> Any:
    kind, x = node.op_type.rstrip("23D"), node.inputs[0]
    axes = range(-int(node.op_type[len(kind) : -1] or 1), 0)
    if kind == "RFFT":
        x = pad_or_crop(x, make_shape([*get_sizes(x)[: axes[0]], *read_sizes(node, 1)]))
    return _TRANSFORMS[kind](x, read_fixed_numbers(node, 1) if kind == "IRFFT" else None, axes)
