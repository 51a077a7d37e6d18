"""nd.linalg at its edges. `cases/linalg.py` has the ordinary values and gradients."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
from cases.linalg import LAPACK, cofactors
from support import assert_close, assert_same, random, run_python

import nd4py as nd
from nd4py import linalg

FACTORING = ["cholesky", "eig", "eigvals", "eigh", "eigvalsh", "svd", "svdvals", "pinv", "cond"]
SQUARE_ONLY = ["cholesky", "det", "slogdet", "inv", "eig", "eigvals", "eigh", "eigvalsh"]


def rotated(values, rng):
    q = np.linalg.qr(rng.normal(size=(len(values),) * 2))[0]
    return nd.asarray(q * values @ q.T)


@pytest.mark.parametrize("dtype", LAPACK, ids=str)
@pytest.mark.parametrize("shape", [(150, 150), (200, 70), (70, 200), (300, 6, 6)], ids=str)
def test_factors_multiply_back(dtype, shape, rng):
    x = nd.asarray(random(rng, shape, dtype))
    for full in (False, True):
        q, r = linalg.qr(x, "complete" if full else "reduced")
        assert_close(q @ r, x, 200, cancels=True)
        u, s, vh = linalg.svd(x, full)
        assert_close(
            u[..., : s.shape[-1]] * s[..., None, :] @ vh[..., : s.shape[-1], :],
            x,
            200,
            cancels=True,
        )
    gram = x @ x.mT.conj() + nd.eye(shape[-2], dtype=dtype) * 100
    (w, v), low = linalg.eigh(gram), linalg.cholesky(gram)
    assert_close(gram @ v, v * w[..., None, :], 200, cancels=True)
    assert_close(low @ low.mT.conj(), gram, 200, cancels=True)
    for factor, lower in ((low, True), (low.mT, False)):
        assert_close(factor @ linalg.solve_triangular(factor, x, lower=lower), x, 200, cancels=True)
    assert_close(gram @ linalg.solve(gram, x), x, 200, cancels=True)
    w, v = linalg.eig(square := x[..., :70, :70])
    assert_close(square @ v, v * w[..., None, :], 200, cancels=True)


def test_stacks_do_not_depend_on_threads(rng, set_threads):
    x = nd.asarray(rng.normal(size=(1000, 5, 5)))

    def everything(_=None):
        return [part.tobytes() for part in (linalg.inv(x), *linalg.svd(x), *linalg.eig(x))]

    set_threads(1)
    want = everything()
    set_threads(5)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(everything, range(3))) == [want] * 3


@pytest.mark.parametrize("run", [lambda f: f, nd.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("inv", linalg.inv),
        ("solve", lambda x: linalg.solve(x[:, :, None], nd.ones((2, 1, 1, 3, 2, 1)))),
        ("solve_triangular", lambda x: linalg.solve_triangular(x, nd.ones(2))),
        ("matrix_power", lambda x: linalg.matrix_power(x, -2)),
        ("cholesky", linalg.cholesky),
        ("the gradient of slogdet", nd.grad(lambda x: linalg.slogdet(x).logabsdet.sum())),
    ],
)
def test_the_first_bad_matrix_is_named(name, function, run, threads):
    x = nd.zeros((40, 50, 2, 2)) + nd.eye(2)
    x[7, 3, 1, 1] = x[30, 0, 0, 0] = 0
    with pytest.raises(
        linalg.LinAlgError, match=rf"^{name}: matrix \[7, 3(, 0)?\] of the stack must"
    ):
        run(function)(x)


def test_numpys_handler_catches_our_error():
    with pytest.raises(np.linalg.LinAlgError, match="inv: the matrix must be invertible") as caught:
        linalg.inv([[1, 2], [2, 4]])
    assert type(pickle.loads(pickle.dumps(caught.value))) is linalg.LinAlgError
    assert issubclass(linalg.LinAlgError, ValueError)


@pytest.mark.parametrize("dtype", LAPACK, ids=str)
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_values_that_are_not_finite(dtype, bad):
    x = nd.asarray([[0, 1, 0], [bad, 1, 0], [0, 0, 1]], dtype)
    for name in [*FACTORING, "matrix_rank"]:
        with pytest.raises(linalg.LinAlgError, match=f"^{name}: the matrix must be finite"):
            getattr(linalg, name)(x)
    for result in (linalg.det(x), linalg.slogdet(x)[1], linalg.qr(x).R, linalg.norm(x)):
        assert not nd.isfinite(result).all()
    assert not nd.isfinite(linalg.inv(nd.full((70, 70), bad, dtype))).any()
    assert_same(linalg.eigvalsh(x.T), linalg.eigvalsh(nd.tril(x.T)))


def test_bad_arguments():
    for name in [*SQUARE_ONLY, *FACTORING, "qr", "matrix_norm", "trace", "diagonal"]:
        with pytest.raises(nd.ShapeError, match=rf"^{name}: needs a matrix .* got shape \(3,\)"):
            getattr(linalg, name)(nd.ones(3))
    for name in SQUARE_ONLY:
        with pytest.raises(nd.ShapeError, match=rf"^{name}: needs square .* got shape \(2, 3\)"):
            getattr(linalg, name)(nd.ones((2, 3)))
    x = nd.eye(2)
    for name, arguments in [
        ("solve", (x, nd.ones(3))),
        ("solve", (x, 1.0)),
        ("solve", (nd.ones((2, 2, 2)), nd.ones((3, 2, 2)))),
        ("lstsq", (x, nd.ones(3))),
        ("matrix_power", (nd.ones((2, 3)), 1)),
        ("pinv", (nd.ones((2, 2, 2)), nd.ones(3))),
        ("qr", (x, "raw")),
        ("eigh", (x, "X")),
        ("norm", (x, 3)),
        ("norm", (x[0], "fro")),
        ("norm", (x[None], 2)),
        ("norm", (x, None, (0, -2))),
        ("cond", (x, 3)),
        ("outer", (x, x[0])),
    ]:
        with pytest.raises(ValueError, match=rf"^{name}: .*, got "):
            getattr(linalg, name)(*arguments)


def test_sizes_beyond_lapacks_integers_allocate_nothing():
    for name, shape in [("inv", (50_000,) * 2), ("eigh", (33_000,) * 2), ("svd", (50_000, 1))]:
        with pytest.raises(nd.ShapeError, match=f"^{name}: .*32-bit"):
            getattr(linalg, name)(nd.broadcast_to(1.0, shape))


@pytest.mark.parametrize("dtype", LAPACK, ids=str)
@pytest.mark.parametrize("size", [2, 12])
def test_subnormal_pivots(dtype, size):
    x = nd.eye(size, dtype=dtype)
    x[:2, :2] = [[2, 3], [4, 2]]
    small = x * (nd.finfo(dtype).tiny / 64)
    assert_close(linalg.solve(small, small[:, 0]), nd.eye(size, dtype=dtype)[0], cancels=True)
    want = math.log(8) + size * math.log(nd.finfo(dtype).tiny / 64)
    assert linalg.slogdet(small).logabsdet.item() == pytest.approx(want)


@pytest.mark.parametrize("dtype", LAPACK, ids=str)
@pytest.mark.parametrize("size", [3, 40])
def test_results_scale_with_the_matrix(dtype, size, rng):
    x = nd.asarray(random(rng, (size, size), dtype))
    for function, power in [
        (lambda x: nd.sort(abs(linalg.eigvals(x))), 1),
        (lambda x: nd.sort(abs(linalg.eig(x)[0])), 1),
        (linalg.eigvalsh, 1),
        (lambda x: linalg.eigh(x)[0], 1),
        (linalg.svdvals, 1),
        (lambda x: linalg.svd(x).S, 1),
        (lambda x: linalg.qr(x).R, 1),
        (linalg.inv, -1),
        (linalg.pinv, -1),
    ]:
        for share in (-0.9, -0.55, -0.35, -0.3, 0.27, 0.3, 0.35, 0.55, 0.9):
            scale = 2.0 ** round(share * math.log2(nd.finfo(dtype).max))
            assert_close(function(x * scale), function(x) * scale**power, 1000, cancels=True)


def test_a_singular_value_that_overflows_is_not_dropped():
    x = nd.full((3, 3), 1e308)
    assert (linalg.matrix_rank(x).item(), nd.isnan(linalg.pinv(x)).all().item()) == (1, True)


def test_determinants_overflow_only_with_their_result():
    x = nd.diag([1e300, -1e300, 1e-300, 1e-300])
    assert linalg.det(x).item() == pytest.approx(-1)
    sign, size = linalg.slogdet(x[:2, :2])
    assert (sign.item(), size.item()) == (-1, pytest.approx(600 * math.log(10)))
    assert [part.item() for part in linalg.slogdet(nd.ones((2, 2)))] == [0, -math.inf]


@pytest.mark.parametrize("dtype", LAPACK, ids=str)
@pytest.mark.parametrize("order", [2, 3, 40, -2])
def test_norms_keep_their_range(dtype, order):
    x, limits = nd.asarray([3, 4j if dtype.is_complex else -4], dtype), nd.finfo(dtype)

    def norm(x):
        return linalg.vector_norm(x, ord=order)

    for scale in (limits.tiny, limits.tiny**0.5, 2 / limits.tiny**0.5, 0.25 / limits.tiny):
        assert_close(norm(x * scale), norm(x) * scale)
        assert_close(nd.grad(norm)(x * scale), nd.grad(norm)(x), 64)


def test_norms_of_special_values():
    rows = [[0, 0], [math.inf, 1], [math.nan, math.inf], [5, 12], [5e-324, 0]]
    assert_same(linalg.norm(rows, axis=1), [0, math.inf, math.nan, 13, 5e-324])
    assert linalg.norm(nd.full(400, 300, nd.float16)).item() == 6000
    for p in (None, 1, "fro"):
        assert linalg.cond([nd.zeros((2, 2)), nd.diag([1, 0])], p).tolist() == [math.inf] * 2


@pytest.mark.parametrize("order", [1, 2, 3, math.inf])
def test_the_gradient_of_a_norm_at_the_origin(order):
    gradient = nd.grad(lambda x: linalg.vector_norm(x, ord=order) ** 2)
    assert gradient(nd.zeros(2)).tolist() == [0, 0]
    if order == 2:
        assert nd.isnan(nd.grad(lambda x: gradient(x)[0])(nd.zeros(2))).any()


@pytest.mark.parametrize("values", [[3, 2, 0], [3, 0, 0], [0, 0, 0], [1, 1, 1]], ids=str)
def test_det_has_gradients_everywhere(values, rng):
    for x in (rotated(values, rng), nd.diag(nd.asarray(values, float))):
        np.testing.assert_allclose(nd.grad(linalg.det)(x), cofactors(np.asarray(x)), atol=1e-14)
        weights = rng.normal(size=(3, 3))
        nd.testing.check_gradients(
            lambda x, w=weights: (nd.grad(linalg.det)(x) * w).sum(), x, order=1
        )


def test_repeated_values_have_a_gradient_but_their_vectors_do_not(rng):
    for x in (nd.eye(3), rotated([2, 2, 1], rng)):
        for values in (
            lambda x: linalg.eigh(x)[0],
            lambda x: linalg.eig(x)[0],
            lambda x: linalg.svd(x)[1],
        ):
            assert_close(
                nd.grad(lambda x, f=values: f(x).sum().real)(x), nd.eye(3), 64, cancels=True
            )
        for vectors in (
            lambda x: linalg.eigh(x)[1],
            lambda x: linalg.eig(x)[1],
            lambda x: linalg.svd(x)[0],
        ):
            assert nd.isnan(nd.grad(lambda x, f=vectors: f(x).sum().real)(x)).any()
        nd.testing.check_gradients(lambda x: linalg.pinv(x)[0, 1], x, order=1)


def test_other_gradients_that_do_not_exist_are_nan(rng):
    tall, turn = nd.asarray(rng.normal(size=(4, 2))), linalg.qr(rng.normal(size=(2, 2))).Q
    for function, x in [
        (lambda x: linalg.svd(x).U, tall),
        (lambda x: linalg.svd(x).Vh, tall.T),
        (lambda x: linalg.qr(x, "complete").Q, tall),
        (lambda x: linalg.qr(x).Q, tall[:, :1] * [1, 3]),
        (lambda x: linalg.svd(x, False).U, tall[:, :1] * [1, 3]),
        (lambda x: linalg.eigvals(x)[0], nd.asarray([[1.0, 1], [0, 1]])),
        (lambda x: linalg.eigvals(x)[0], turn @ [[0, 1], [0, 0]] @ turn.T),
    ]:
        assert nd.isnan(nd.grad(lambda x, f=function: f(x).sum().real)(x)).any()


@pytest.mark.parametrize("dtype", [nd.float64, nd.complex128], ids=str)
def test_full_bases_have_gradients_in_their_leading_vectors(dtype, rng):
    x = nd.asarray(random(rng, (4, 2), dtype))
    for function in (
        lambda x: linalg.svd(x).U[:, :2],
        lambda x: linalg.svd(x.T).Vh[:2],
        lambda x: linalg.qr(x, "complete").Q[:, :2],
        lambda x: linalg.qr(x, "complete").R,
    ):
        nd.testing.check_gradients(lambda x, f=function: f(x).sum().real, x, order=1)


def test_least_squares_of_an_ill_conditioned_and_a_deficient_matrix():
    a = np.vander(np.linspace(0, 1, 40), 12)
    assert linalg.lstsq(a, a.sum(1)).residuals.item() < 1e-26
    x, _, rank, _ = linalg.lstsq([[1, 1], [1, 1], [0, 0]], [2, 2, 1])
    assert (x.tolist(), rank.item()) == (pytest.approx([1, 1]), 1)


def test_lapack_is_loaded_on_first_use_even_by_a_plan():
    process = run_python(
        "import sys, nd4py as nd\n"
        "sd = nd.SameDiff(); y = nd.linalg.det(sd.placeholder('x', nd.float64, (None, None)))\n"
        "print('scipy' in sys.modules); sys.modules['scipy'] = None\n"
        "try: y.eval({'x': nd.eye(2)})\n"
        "except ImportError: del sys.modules['scipy']; print(y.eval({'x': nd.eye(200)}))"
    )
    assert process.stdout.split() == ["False", "1.0"], process.stderr


@pytest.mark.parametrize(
    ("values", "dtype", "order"),
    [
        ([1e-20] * 10000, "f4", 0.1),
        ([1e-30, 1e30], "f4", 0.01),
        ([1e-30, 1e30], "f4", -0.1),
        ([1e-300, 1e300], "f8", 0.01),
        ([1e-300, 1e300], "f8", -0.02),
        ([1e-320] * 10000, "f8", 0.01),
        ([1e300] * 10000, "f8", -0.01),
        ([1e30] * 10000, "f4", 0.1),
    ],
    ids=lambda x: None if isinstance(x, list) else str(x),
)
def test_fractional_norms_leave_the_range_only_if_the_result_does(values, dtype, order):
    x = np.array(values, dtype)
    with mpmath.workdps(40), np.errstate(over="ignore"):
        total = mpmath.fsum(mpmath.mpf(value) ** order for value in x.tolist())
        want = x.dtype.type(float(total ** (1 / mpmath.mpf(order))))
    # The root multiplies the sum's error by 1 / order, which only float64 results can show.
    bound = 2.0**-23 if dtype == "f4" else 4 * 2.0**-52 / abs(order)
    assert linalg.norm(x, order).item() == pytest.approx(float(want), rel=bound, abs=0)


def test_the_gradient_of_a_fractional_norm_far_above_its_elements():
    grad = nd.grad(lambda x: linalg.norm(x, 0.1))(nd.full(10000, 1e-20, nd.float32))
    assert grad[0].item() == pytest.approx(1e36, rel=1e-5)


@pytest.mark.parametrize(
    "call", ["inv(a)", "solve(a, a)", "solve_triangular(a, a)", "cholesky(a)", "svd(a / a)"]
)
def test_numpys_error_catches_the_first_call_of_a_process(call):
    process = run_python(
        f"import nd4py as nd, numpy\na = nd.zeros((2, 2))\ntry: nd.linalg.{call}\n"
        "except numpy.linalg.LinAlgError: print('caught')"
    )
    assert process.stdout == "caught\n", process.stderr
