"""Linear algebra on matrices and stacks of them. docs/guides/linalg.md has the limits."""

from nd4py._core.linalg_error import LinAlgError
from nd4py._core.publishing import publish as _publish
from nd4py._ops import argument_names as _names
from nd4py._ops.manipulation import matrix_transpose
from nd4py._ops.products import cross, tensordot, vecdot
from nd4py._prims.matmul import matmul
from nd4py.linalg._determinants import SlogdetResult, det, slogdet
from nd4py.linalg._eigen import EighResult, EigResult, eig, eigh, eigvals, eigvalsh
from nd4py.linalg._least_squares import LstsqResult, lstsq, matrix_rank, pinv
from nd4py.linalg._lu import LUResult, lu
from nd4py.linalg._norms import cond, matrix_norm, norm, vector_norm
from nd4py.linalg._products import diagonal, outer, trace
from nd4py.linalg._qr import QRResult, qr
from nd4py.linalg._solving import cholesky, inv, matrix_power, solve, solve_triangular
from nd4py.linalg._svd import SVDResult, svd, svdvals
from nd4py.linalg._tensors import multi_dot, tensorinv, tensorsolve

_names.accept_numpy_names(globals(), _names.LINALG_NAMES)
__all__ = _publish(globals())
