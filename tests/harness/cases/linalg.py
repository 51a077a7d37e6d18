"""The rows of nd.linalg and of the ops behind it."""

import numpy as np
import scipy.linalg
from opinfo import Call, OpInfo, RandomInput
from support import COMPLEXES, FLOATS

import nd4py as nd

LAPACK = (nd.float32, nd.float64, *COMPLEXES)
INEXACT = (*FLOATS, *COMPLEXES)


def adjoint(x):
    return x.conj().mT


def matrix(*shape, values=None, hermitian=False):
    """Matrices with the given singular values, by default well apart and between 1 and 3."""

    def make(dtype):
        rng, k = np.random.default_rng(sum(shape)), min(shape[-2:])
        noise = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0)
        u, _, vh = np.linalg.svd(noise, full_matrices=False)
        s = np.linspace(3, 1, k) if values is None else values
        return (u * s @ (adjoint(u) if hermitian else vh)).astype(dtype)

    return make


def make_asymmetric(*shape):
    """Positive definite in either triangle, but the two differ."""
    whole = matrix(*shape, hermitian=True)
    return lambda dtype: (whole(dtype) + np.triu(np.full(shape, 0.125), 1)).astype(dtype)


def strong_diagonal(*shape):
    return lambda dtype: (matrix(*shape)(dtype) / 2 + 2 * np.eye(shape[-1])).astype(dtype)


SQUARES = [(9, 9), (2, 1, 3, 3), (1, 1), (0, 0), (0, 2, 2)]
RECTANGLES = [(4, 4), (2, 5, 3), (2, 3, 5), (1, 1), (3, 0), (0, 3), (0, 2, 2)]
SYSTEMS = [((9, 9), (9, 2)), ((2, 1, 3, 3), (3, 3, 1)), ((3, 3), (2, 3, 2)), ((0, 0), (0, 2))]


def each(shapes, make=matrix, **settings):
    return [Call(make(*shape), only=INEXACT, **settings) for shape in shapes]


def systems(shapes=SYSTEMS, make=matrix, **settings):
    return [Call(make(*a), RandomInput(*b), only=INEXACT, **settings) for a, b in shapes]


def primitive(oracle, *calls):
    for call in calls:
        call.attributes["name"] = "linalg"
    return OpInfo(
        lambda *inputs, name, **settings: oracle(*inputs, **settings),
        *calls,
        takes=LAPACK,
        roundings=200,
    )


def function(oracle, *calls, **more):
    return OpInfo(oracle, *calls, roundings=200, **more)


def map_matrices(oracle, x, reference):
    """Run SciPy, which unlike NumPy keeps single precision and so picks the signs that we do."""
    if not x.size:
        return tuple(reference)
    parts = zip(*(oracle(x[place]) for place in np.ndindex(x.shape[:-2])), strict=True)
    return tuple(np.reshape(part, like.shape) for part, like in zip(parts, reference, strict=True))


def phases(vectors):
    """The factor that makes the largest element of each complex column positive."""
    if vectors.dtype.kind != "c" or not vectors.size:
        return np.ones_like(vectors[..., :1, :].sum(-2, keepdims=True))
    pivots = np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2)
    return abs(pivots) / pivots


def eigh(x, UPLO="L"):
    x = x if UPLO == "L" else adjoint(x)
    w, v = map_matrices(lambda one: scipy.linalg.eigh(one, driver="evd"), x, np.linalg.eigh(x))
    return w, v * phases(v)


def eig(x):
    results = map_matrices(scipy.linalg.eig, x, np.linalg.eig(x))
    return tuple(part.astype(np.result_type(x, 1j)) for part in results)


def svd(x, full=True):
    u, s, vh = map_matrices(lambda one: scipy.linalg.svd(one, full), x, np.linalg.svd(x, full))
    k = s.shape[-1]
    turn = phases(adjoint(vh)[..., :k])
    u[..., :k] *= turn
    vh[..., :k, :] *= adjoint(turn)
    return u, s, vh


def triangular(a, b, lower=False, unit=False):
    a = np.tril(a) if lower else np.triu(a)
    return np.linalg.solve(np.where(np.eye(a.shape[-1], dtype=bool), 1, a) if unit else a, b)


def cofactors(x):
    result = np.empty_like(x)
    for i, j in np.ndindex(x.shape[-2:]):
        result[..., i, j] = (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, -2), j, -1))
    return result


def lstsq(a, b, rcond=1e-5):
    x, s = np.linalg.pinv(a, rcond) @ b, np.linalg.svdvals(a)
    errors = abs(a @ x - b) ** 2
    squares = errors.sum(-2) if b.ndim > 1 else errors.sum(keepdims=True)
    return x, squares, np.sum(s > rcond * s[..., :1], -1), s


def fit_like(x, like):
    result = np.zeros(like.shape, x.dtype)
    common = tuple(map(slice, map(min, x.shape, like.shape)))
    result[common] = x[common]
    return result


def lu(x):
    p, lower, upper = scipy.linalg.lu(x) if x.size else (x, x, x)
    return p.real, lower, upper


def packed_lu(x):
    p, lower, upper = lu(x)
    return np.tril(lower, -1) + upper, (p * np.arange(x.shape[-1])[:, None]).sum(-2).astype(
        np.int64
    )


def column_of(value):
    return lambda dtype: np.full(1, value, np.finfo(dtype).dtype)


def in_floats(oracle):
    return lambda x, **settings: oracle(x if x.dtype.kind in "fc" else x.astype(float), **settings)


SINGULAR = [
    Call(matrix(3, 3, values=[2, 1, 0]), smooth=False),
    Call(lambda dtype: np.array([[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[1, 0], [0, 1]]], dtype)),
]
GAPPED = [3, 2, 0.25, 0.125]

OPS = {
    "fit_like": OpInfo(
        fit_like,
        Call(RandomInput(2, 5), RandomInput(3, 4)),
        Call(RandomInput(0), RandomInput(2)),
        Call(RandomInput(), RandomInput()),
    ),
    "solve": primitive(np.linalg.solve, *systems()),
    "solve_triangular": primitive(
        triangular,
        *systems(make=strong_diagonal, lower=True),
        *systems(SYSTEMS[:1], strong_diagonal, lower=False, unit=True),
    ),
    "lu": OpInfo(packed_lu, *each(SQUARES), takes=LAPACK, roundings=200),
    "inv": primitive(np.linalg.inv, *each(SQUARES)),
    "cholesky": primitive(np.linalg.cholesky, *each(SQUARES, make_asymmetric)),
    "det": primitive(np.linalg.det, *each(SQUARES), SINGULAR[1]),
    "cofactors": primitive(cofactors, *each(SQUARES), SINGULAR[0]),
    "slogdet": primitive(np.linalg.slogdet, *each(SQUARES)),
    "qr": primitive(
        lambda x, complete: np.linalg.qr(x, "complete" if complete else "reduced"),
        *each(RECTANGLES, complete=False),
        *each([(3, 3), (2, 3, 5)], complete=True),
        *each([(2, 5, 3), (3, 0)], complete=True, smooth=False),
    ),
    "qr_r": primitive(lambda x: np.linalg.qr(x, "r"), *each(RECTANGLES)),
    "eigh": primitive(eigh, *each(SQUARES, make_asymmetric)),
    "eigvalsh": primitive(np.linalg.eigvalsh, *each(SQUARES, make_asymmetric)),
    "eig": primitive(eig, *each(SQUARES)),
    "eigvals": primitive(lambda x: eig(x)[0], *each(SQUARES)),
    "svd": primitive(
        svd,
        *each(RECTANGLES, full=False),
        *each([(3, 3)], full=True),
        *each([(2, 5, 3), (3, 5), (3, 0), (0, 3)], full=True, smooth=False),
    ),
    "svdvals": primitive(np.linalg.svdvals, *each(RECTANGLES)),
    "pinv": OpInfo(
        lambda x, rtol: np.linalg.pinv(x, rtol[0]),
        Call(matrix(5, 4, values=GAPPED), column_of(0.25), only=LAPACK),
        Call(matrix(2, 4, 5, values=GAPPED), column_of(0.25), only=LAPACK),
        roundings=200,
    ),
    "lstsq": OpInfo(
        lambda a, b, rtol: lstsq(a, b, rtol[0])[::3],
        Call(matrix(5, 4, values=GAPPED), RandomInput(2, 5, 3), column_of(0.25), only=LAPACK),
        Call(matrix(2, 3, 5), RandomInput(3, 1), column_of(0), only=LAPACK),
        roundings=200,
    ),
    "plain_length": OpInfo(
        lambda x, axis: np.linalg.vector_norm(x, axis=axis, keepdims=True),
        Call(RandomInput(3, 4, 5), axis=(2, 0), only=LAPACK),
    ),
    "p_norm": OpInfo(
        lambda x, axis, p: np.linalg.vector_norm(x, axis=axis, ord=p, keepdims=True),
        *(Call(RandomInput(3, 4, 5), axis=(2, 0), p=p, only=LAPACK) for p in (2, 3, 0.5, -1.5)),
        roundings=32,
    ),
}

MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
FUNCTIONS = {
    "linalg.lu": function(lu, *each(SQUARES)),
    "linalg.solve": function(np.linalg.solve, *systems([*SYSTEMS[:2], ((2, 3, 3), (3,))])),
    "linalg.solve_triangular": function(
        lambda a, b, unit_diagonal=False, **more: triangular(a, b, unit=unit_diagonal, **more),
        *systems([((3, 3), (3,))], strong_diagonal),
        *systems(SYSTEMS[:1], strong_diagonal, lower=True, unit_diagonal=True),
    ),
    "linalg.inv": function(
        in_floats(np.linalg.inv), *each(SQUARES[:1]), Call(lambda t: np.tri(3).astype(t))
    ),
    "linalg.matrix_power": function(
        lambda x, n: np.linalg.matrix_power(x, n),
        *(call for n in (0, 1, 5, -1, -2) for call in each([(2, 3, 3)], n=n)),
        Call(RandomInput(3, 3), n=2),
        through=lambda function, x, n: function(x, n),
    ),
    "linalg.cholesky": function(
        np.linalg.cholesky,
        *each([(3, 3)], make_asymmetric),
        *each([(2, 3, 3)], make_asymmetric, upper=True),
    ),
    "linalg.det": function(np.linalg.det, *each(SQUARES[:2])),
    "linalg.slogdet": function(np.linalg.slogdet, *each(SQUARES[:2])),
    "linalg.qr": function(np.linalg.qr, *each([(4, 3)]), *each([(3, 4)], mode="r")),
    "linalg.eigh": function(
        eigh, *each([(3, 3)], make_asymmetric), *each([(3, 3)], make_asymmetric, UPLO="U")
    ),
    "linalg.eigvalsh": function(np.linalg.eigvalsh, *each([(2, 3, 3)], make_asymmetric, UPLO="U")),
    "linalg.eig": function(eig, *each([(3, 3)])),
    "linalg.eigvals": function(lambda x: eig(x)[0], *each([(3, 3)])),
    "linalg.svd": function(
        lambda x, full_matrices=True, compute_uv=True: (
            svd(x, full_matrices) if compute_uv else svd(x)[1]
        ),
        *each([(3, 3)]),
        *each([(4, 3)], full_matrices=False),
        *each([(3, 4)], compute_uv=False),
    ),
    "linalg.svdvals": function(np.linalg.svdvals, *each([(2, 4, 3)])),
    "linalg.pinv": function(
        np.linalg.pinv,
        *each(RECTANGLES),
        Call(matrix(2, 4, 4, values=GAPPED), rtol=[0.25, 0.01], only=INEXACT),
    ),
    "linalg.matrix_rank": function(
        np.linalg.matrix_rank,
        *each(RECTANGLES[:4], smooth=False),
        Call(RandomInput(3), smooth=False),
        Call(lambda t: np.ones((2, 3), t), smooth=False),
        Call(matrix(4, 4, values=GAPPED), tol=0.2, smooth=False, only=INEXACT),
        Call(matrix(2, 4, 4, values=GAPPED), rtol=[0.2, 0.9], smooth=False, only=INEXACT),
    ),
    "linalg.lstsq": function(
        lstsq,
        *systems([((5, 3), (5,)), ((2, 5, 3), (5, 2)), ((3, 0), (3, 2))]),
        Call(matrix(4, 5, values=GAPPED), RandomInput(4, 2), rcond=0.25, only=INEXACT),
    ),
    "linalg.vector_norm": function(
        in_floats(np.linalg.vector_norm),
        *(
            Call(RandomInput(3, 4, low=1), axis=0, ord=p)
            for p in (1, 2, 3, -1, 0.5, np.inf, -np.inf)
        ),
        Call(RandomInput(3, 4), ord=0, smooth=False),
        Call(RandomInput(2, 3, 4), axis=(0, -1), keepdims=True),
        Call(RandomInput()),
        Call(RandomInput(2, 0), axis=1),
    ),
    "linalg.matrix_norm": function(
        np.linalg.matrix_norm,
        *(call for p in MATRIX_ORDERS for call in each([(2, 4, 3)], ord=p)),
        *each([(3, 4), (0, 3)], keepdims=True),
    ),
    "linalg.norm": function(
        in_floats(np.linalg.norm),
        Call(RandomInput(2, 3, 4)),
        Call(RandomInput(5), ord=1),
        Call(RandomInput(2, 3), axis=1, keepdims=True),
        *(Call(RandomInput(2, 3, 4), ord=p, axis=(2, 0), keepdims=p == 2) for p in (2, 1, "fro")),
    ),
    "linalg.cond": function(
        np.linalg.cond,
        *each([(4, 3)]),
        *(call for p in (-2, 1, "fro", -np.inf) for call in each([(2, 3, 3)], p=p)),
    ),
    "linalg.diagonal": OpInfo(np.linalg.diagonal, Call(RandomInput(2, 3, 4), offset=1)),
    "linalg.trace": OpInfo(np.linalg.trace, Call(RandomInput(2, 3, 4), offset=-1)),
    "linalg.outer": OpInfo(np.linalg.outer, Call(RandomInput(3), RandomInput(4))),
}

# Elimination and rotations subtract, so errors are relative to the norm.
CANCELS = "*solve* *inv *lu *cholesky cofactors *qr qr_r *eig* *svd* *lstsq linalg.matrix_power"
