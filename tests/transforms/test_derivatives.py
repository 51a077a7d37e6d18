"""`vjp`, `jvp`, `jacobian`, `hessian`, `vmap` and custom gradients, alone and nested."""

import functools
import itertools

import numpy as np
import pytest
from support import assert_close

import nd4py as nd

A = np.random.default_rng(0).normal(size=(5, 3))
X = nd.asarray([0.3, -0.7, 1.1])


def layer(x):
    return nd.tanh(nd.asarray(A) @ x)


def slopes(x):
    return (1 - np.tanh(A @ np.asarray(x)) ** 2)[:, None] * A


@pytest.mark.parametrize("compiled", [lambda f: f, nd.jit])
def test_first_derivatives(compiled):
    u, v = np.arange(5.0), np.array([1.0, 2.0, -1.0])
    assert_close(compiled(lambda x: nd.vjp(layer, x)[1](u)[0])(X), u @ slopes(X), 50)
    assert_close(compiled(lambda x: nd.jvp(layer, [x], [v])[1])(X), slopes(X) @ v, 50)
    assert_close(compiled(nd.jacobian(layer))(X), slopes(X), 50)
    assert_close(compiled(nd.jacobian(lambda x: layer(x)[:2]))(X), slopes(X)[:2], 50)
    t = np.tanh(A @ np.asarray(X))
    second = np.einsum("i,ij,ik->ijk", -2 * t * (1 - t * t), A, A)
    assert_close(compiled(nd.hessian(layer))(X), second, 50)


def test_a_pullback_serves_many_times_and_is_not_disturbed():
    x = X.copy()
    value, pullback, aux = nd.vjp(lambda v: (nd.exp(v), "note"), x, has_aux=True)
    x[:], value[:] = 0, 0
    assert aux == "note"
    for k in (1.0, 2.0):
        assert_close(pullback(nd.full(3, k))[0], k * np.exp(np.asarray(X)))


def test_nested_arguments_and_results():
    found = nd.jacobian(lambda p, k: {"y": p["a"] * p["b"] * k}, argnums=(0, 1))(
        {"a": X, "b": 2.0}, 3.0
    )
    by_p, by_k = found["y"]
    assert_close(by_p["a"], 6 * np.eye(3))
    assert_close(by_p["b"], 3 * X)
    assert_close(by_k, 2 * X)
    _, (pushed, place) = nd.jvp(lambda x: (x * x, nd.argmax(x)), (X,), (X,))
    assert_close(pushed, 2 * X * X)
    assert place == 0


def test_a_jacobian_whose_size_depends_on_data():
    assert nd.jit(nd.jacobian(lambda x: x[x > 0] * 2))(X).tolist() == [[2, 0, 0], [0, 0, 2]]


def test_complex_directions():
    z, dz = nd.asarray(1 + 2j), nd.asarray(0.5 - 1j)
    assert_close(
        nd.jvp(lambda v: v * v * v.conj(), (z,), (dz,))[1],
        2 * z * dz * z.conj() + z * z * dz.conj(),
    )


def pushed(f):
    return lambda x: nd.jvp(f, (x,), (nd.ones_like(x),))[1]


def mapped(f):
    return lambda x: nd.vmap(f)(nd.stack([x, x + 1]))[0]


STEPS = {nd.grad: 1, nd.jacobian: 1, pushed: 1, nd.hessian: 2, nd.jit: 0, mapped: 0}


def test_any_three_transformations_nest():
    for chain in itertools.product(STEPS, repeat=3):
        function = functools.reduce(lambda f, step: step(f), chain, lambda x: nd.exp(2 * x))
        assert_close(
            function(nd.asarray(0.25)), np.array(2 ** sum(map(STEPS.get, chain)) * np.exp(0.5)), 50
        )


def test_vmap_axes():
    x = nd.arange(6.0).reshape(2, 3)
    found = nd.vmap(lambda p, k: (p["a"] * k + p["b"], k), ({"a": 1, "b": None}, None), (1, None))(
        {"a": x, "b": 1.0}, 2
    )
    assert (found[0].tolist(), found[1]) == ((2 * x + 1).tolist(), 2)
    assert nd.vmap(lambda a, b: a - b)(x, b=x[:, 0]).tolist() == [[0, 1, 2]] * 2
    assert nd.vmap(lambda: 1.5, axis_size=2)().tolist() == [1.5, 1.5]
    assert (
        nd.vmap(nd.vmap(nd.multiply, (None, 0)), (0, None))(X, x[0]).tolist()
        == nd.outer(X, x[0]).tolist()
    )
    assert_close(nd.vmap(lambda row: row[row > 0].sum())(A), A.clip(0).sum(1))
    assert nd.vmap(nd.sum)(nd.zeros((0, 3))).shape == (0,)
    copy = nd.vmap(lambda row: row)(x)
    copy[...] = 9
    assert x[0, 0] == 0


def test_vmap_in_a_graph_of_unknown_sizes():
    sd = nd.SameDiff()
    x = sd.placeholder("x", nd.float64, None, None)
    each = nd.vmap(nd.grad(lambda row: nd.loss.mean_squared_error(row * 0 + 1, row * row)))(x)
    assert_close(each.eval({"x": A}), 4 * A * (A * A - 1) / 3, 50)


def test_per_example_gradients_keep_an_ops_own_rule():
    labels, weights = np.eye(3)[[0, 1, 2, 0, 1]], nd.asarray(A[:3])

    def loss(w, x, y):
        return nd.loss.softmax_cross_entropy(y[None], (x @ w)[None])

    want = np.stack([nd.grad(loss)(weights, x, y) for x, y in zip(A, labels, strict=True)])
    assert_close(nd.vmap(nd.grad(loss), (None, 0, 0))(weights, A, labels), want, 50)
    summed = nd.grad(lambda w: nd.vmap(loss, (None, 0, 0))(w, A, labels).sum())
    assert_close(nd.jit(summed)(weights), want.sum(0), 50)


@functools.partial(nd.custom_vjp, nondiff_argnums=(0,))
def scaled_back(factor, x, shift=0.0):
    return x + shift


scaled_back.defvjp(
    lambda factor, x, shift: (scaled_back(factor, x, shift), x),
    lambda factor, x, grad: (grad * factor * x, None),
)


@nd.custom_jvp
def steep(x):
    return x * x


@steep.defjvp
def _steep_jvp(primals, tangents):
    return steep(*primals), 10 * primals[0] * tangents[0]


@pytest.mark.parametrize("custom", [lambda x: scaled_back(10, x, shift=1.0), steep])
@pytest.mark.parametrize("compiled", [lambda f: f, nd.jit])
def test_a_custom_gradient_holds_under_every_transformation(custom, compiled):
    def looped(x):
        return nd.scan(lambda total, v: (total + custom(v), None), 0.0, x)[0]

    for function in (
        nd.grad(lambda x: custom(x).sum()),
        nd.vmap(nd.grad(custom)),
        nd.grad(lambda x: nd.vmap(custom)(x).sum()),
        nd.grad(looped),
        pushed(custom),
    ):
        assert_close(compiled(function)(X), 10 * X)
    assert_close(compiled(nd.hessian(looped))(X), 10 * np.eye(3))
    sd = nd.SameDiff()
    custom(sd.var("x", X)).mark_as_loss()
    assert_close(sd.calculate_gradients({}, "x")["x"], 10 * X)


def with_rule(backward):
    function = nd.custom_vjp(nd.sin)
    function.defvjp(lambda x: (nd.sin(x), None), backward)
    return nd.grad(lambda x: function(x).sum())


def captures(x):
    function = nd.custom_vjp(lambda v: v * x)
    function.defvjp(lambda v: (v * x, None), lambda _, grad: (grad,))
    return function(x).sum()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nd.vjp(layer, X)[1](X), nd.ShapeError, r"vjp: the cotangent must have shape \(5,\), got \(3,\)"),
        (lambda: nd.jvp(layer, X, X), TypeError, "jvp: primals and tangents must be tuples or lists"),
        (lambda: nd.jvp(layer, (X,), (X, X)), TypeError, r"tangents must be nested like primals, \(\*,\)"),
        (lambda: nd.jvp(layer, (X,), (X * 1j,)), nd.DataTypeError, "tangents must be float64, got complex128"),
        (lambda: nd.jacobian(nd.argmax)(X), nd.DataTypeError, "jacobian: the function must return floats"),
        (lambda: nd.vmap(nd.add)(X, A), nd.ShapeError, "vmap: the mapped axes must be equally long"),
        (lambda: nd.vmap(nd.sin)(1.0), nd.AxisError, "vmap: in_axes: axis 0 is out of range for 0"),
        (lambda: nd.vmap(nd.sin, None)(X), ValueError, "vmap: needs an argument to map over"),
        (lambda: nd.vmap(nd.sin, (0, 0))(X), ValueError, "vmap: in_axes must be"),
        (lambda: nd.vmap(nd.sin, 0, None)(X), ValueError, "vmap: result 0 differs between slices"),
        (lambda: nd.vmap(lambda x: x @ X[:2])(A), nd.ShapeError, r"got shapes \(3,\) and \(2,\)"),
        (lambda: nd.vmap(lambda x: x if x > 0 else -x)(X), nd.GraphError, "nd.cond"),
        (lambda: nd.vmap(lambda x: x[x > 0])(A), nd.ShapeError, "rows of one shape"),
        (lambda: nd.grad(nd.custom_vjp(nd.sin))(1.0), TypeError, "sin: needs defvjp"),
        (lambda: with_rule(lambda _, grad: grad)(X), TypeError, "bwd must return a tuple of 1"),
        (lambda: with_rule(lambda _, grad: (A,))(X), nd.ShapeError, r"a gradient from bwd must have shape \(3,\)"),
        (lambda: nd.grad(captures)(X), nd.GraphError, "must get each traced value as an argument"),
    ],
)  # fmt: skip
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()
