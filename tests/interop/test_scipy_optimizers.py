"""SciPy's solvers take our functions, gradients, Jacobians and Hessians as they are."""

import numpy as np
import pytest
from scipy import integrate, optimize
from support import run_python

import nd4py as nd

TARGET = np.array([1.0, 2.0])
START = [0.6, 1.5]


def residuals(p):
    return nd.array([p[0] ** 3 - 1, p[0] * p[1] - 2])


def cost(p):
    return nd.sum(residuals(p) ** 2)


@pytest.fixture(params=[nd.jit, lambda f: f], ids=["jit", "plain"])
def wrap(request):
    return request.param


def assert_found(x):
    np.testing.assert_allclose(x, TARGET, atol=2e-3)


@pytest.mark.parametrize("method", ["BFGS", "CG", "L-BFGS-B", "SLSQP", "TNC", "Newton-CG"])
def test_a_gradient(wrap, method):
    assert_found(optimize.minimize(wrap(cost), START, jac=wrap(nd.grad(cost)), method=method).x)
    assert_found(optimize.minimize(wrap(nd.value_and_grad(cost)), START, jac=True, method=method).x)


@pytest.mark.parametrize("method", ["Nelder-Mead", "Powell", "COBYLA", "BFGS"])
def test_values_alone(method):
    assert_found(optimize.minimize(nd.jit(cost), START, method=method).x)


@pytest.mark.parametrize(
    "method", ["Newton-CG", "trust-ncg", "trust-krylov", "trust-exact", "trust-constr"]
)
def test_a_hessian(wrap, method):
    slope = wrap(nd.grad(cost))
    found = optimize.minimize(cost, START, jac=slope, hess=wrap(nd.hessian(cost)), method=method)
    assert_found(found.x)
    if method not in ("trust-exact", "trust-constr"):
        product = wrap(lambda p, v: nd.jvp(nd.grad(cost), (p,), (v * 1.0,))[1])
        assert_found(optimize.minimize(cost, START, jac=slope, hessp=product, method=method).x)


PRODUCTS = """
import nd4py as nd
from scipy import optimize

def cost(p):
    return (p[0] ** 3 - 1) ** 2 + (p[0] * p[1] - 2) ** 2

for wrap in (nd.jit, lambda f: f):
    product = wrap(lambda p, v: nd.jvp(nd.grad(cost), (p,), (v * 1.0,))[1])
    print(*optimize.minimize(cost, [0.6, 1.5], jac=wrap(nd.grad(cost)), hessp=product, method="trust-constr").x)
"""


def test_hessian_products_in_trust_constr():
    """In its array API mode, which the other tests use, SciPy 1.18 takes only NumPy's arrays here."""
    process = run_python(PRODUCTS, SCIPY_ARRAY_API="")
    assert process.returncode == 0, process.stderr
    compiled, plain = np.loadtxt(process.stdout.splitlines())
    assert_found(compiled)
    assert_found(plain)


@pytest.mark.filterwarnings("ignore:delta_grad")  # SciPy's remark that the constraint is linear
@pytest.mark.parametrize("method", ["SLSQP", "trust-constr"])
def test_a_constraint(wrap, method):
    def line(p):
        return nd.array([p[0] + p[1] - 3])

    constraint = {"type": "eq", "fun": wrap(line), "jac": wrap(nd.jacobian(line))}
    slope = wrap(nd.grad(cost))
    found = optimize.minimize(cost, START, jac=slope, constraints=constraint, method=method)
    assert_found(found.x)


@pytest.mark.parametrize("method", ["trf", "dogbox", "lm"])
def test_least_squares(wrap, method):
    matrix = wrap(nd.jacobian(residuals))
    assert_found(optimize.least_squares(wrap(residuals), START, matrix, method=method).x)


@pytest.mark.parametrize("method", ["hybr", "lm"])
def test_roots(wrap, method):
    matrix = wrap(nd.jacobian(residuals))
    assert_found(optimize.root(wrap(residuals), START, jac=matrix, method=method).x)


def test_a_curve(wrap):
    def model(t, a, b):
        return a * nd.exp(-b * t)

    def matrix(t, a, b):
        return nd.stack(nd.jacobian(model, (1, 2))(t, a, b), axis=1)

    t = np.linspace(0, 1, 9)
    assert_found(optimize.curve_fit(wrap(model), t, np.exp(-2 * t), START, jac=wrap(matrix))[0])


def test_one_unknown(wrap):
    def f(x):
        return nd.square(x) - 4

    assert optimize.newton(wrap(f), 1.0, wrap(nd.grad(f))) == pytest.approx(2)
    assert optimize.brentq(wrap(f), 0, 5) == pytest.approx(2)
    assert abs(optimize.minimize_scalar(wrap(f)).x) < 1e-6


@pytest.mark.parametrize("method", ["BDF", "LSODA", "Radau"])
def test_a_stiff_equation(wrap, method):
    def rate(_t, y):
        return 50 * (nd.asarray(TARGET) - y)

    matrix = wrap(nd.jacobian(rate, 1))
    assert_found(integrate.solve_ivp(wrap(rate), (0, 1), START, method, jac=matrix).y[:, -1])
