"""`jvp` and its kin, `switch`, `checkpoint`, the tree functions, and what the gradient of a loop keeps."""

import collections
import dataclasses
import weakref

import numpy as np
import pytest

import nd4py as nd

X = nd.array([0.3, -1.2, 0.8, 2.0])
both = pytest.mark.parametrize("wrap", [lambda f: f, nd.jit], ids=["eager", "jit"])


def assert_close(got, wanted):
    for pair in zip(nd.tree_leaves(got), nd.tree_leaves(wanted), strict=True):
        np.testing.assert_allclose(*map(np.asarray, pair), 1e-12, 1e-14, strict=True)


def written(x):
    y = nd.zeros(4)
    y[1:] = x[:-1] ** 2
    y *= x
    return y


FUNCTIONS = [
    written,
    lambda x: nd.scan(lambda c, v: (nd.sin(c) * v, c + v), 1.0, x, reverse=True)[1],
    lambda x: nd.while_loop(lambda y: y.sum() < 30, lambda y: y * y + x[0], x),
    lambda x: nd.fori_loop(1, 4, lambda i, y: y.at[i].set(nd.tanh(y[i - 1]) * x[i] + y[i]), x),
    lambda x: nd.fori_loop(0, 3, lambda i, y: y.at[i].add(y[-1] ** 2).at[-1].set(y[i] * y[0]), x),
    lambda x: nd.fori_loop(0, 3, lambda i, y: y.at[i].set(y.sum() ** 2 / 9), x),
    lambda x: nd.fori_loop(0, 3, lambda _, c: (c[0], nd.tanh(c[0] * c[1])), (x, x[::-1]))[1],
    lambda x: nd.cond(x[0] > 0, lambda: x * x[1], lambda: nd.ones(4)),
    lambda x: nd.switch((x[3] > 0) * 2, [nd.sin, nd.zeros_like, nd.cumsum], x * x),
    lambda x: nd.checkpoint(lambda y, n: {"a": nd.sin(y * x) ** n})(x * 2, 3)["a"],
    lambda x: nd.linalg.solve(nd.outer(x, x) + nd.eye(4), nd.nn.softmax(x)),
    lambda x: nd.fft.fft(x * (1 + 2j)).imag * nd.sort(x)[x.argmax()],
]


@both
@pytest.mark.parametrize("function", FUNCTIONS)
def test_both_modes_give_the_finite_differences(function, wrap):
    columns = [(function(X + h) - function(X - h)) / 2e-6 for h in nd.eye(4) * 1e-6]
    forward, reverse = (wrap(jacobian(function))(X) for jacobian in (nd.jacfwd, nd.jacrev))
    np.testing.assert_allclose(forward, nd.stack(columns, 1), 1e-6, 1e-8)
    assert_close(reverse, forward)
    assert_close(wrap(lambda x: nd.jvp(function, [x], [X * X])[1])(X), forward @ (X * X))
    assert_close(wrap(lambda x: nd.linearize(function, x)[1](X * X))(X), forward @ (X * X))

    def total(x):
        return (function(x) ** 2).sum()

    assert_close(wrap(nd.hessian(total))(X), nd.jacrev(nd.grad(total))(X))


@both
def test_jacfwd_of_nested_arguments(wrap):
    def f(p, scale):
        return (p["w"].sum(0) * p["b"] * scale, nd.ones(2)), "aux" * 0 or scale

    p = {"w": nd.arange(6.0).reshape(2, 3), "b": nd.float32(2), "none": nd.zeros(0)}
    assert_close(
        *(wrap(jacobian(f, (0, 1), has_aux=True))(p, 3.0) for jacobian in (nd.jacfwd, nd.jacrev))
    )


def test_jacfwd_runs_its_function_once_and_refuses_complex_arguments():
    generator = nd.random.default_rng(0)
    jacobian = nd.jacfwd(lambda x: x * generator.random() if x[0] > 0 else x)(X)
    assert_close(jacobian, nd.eye(4) * nd.random.default_rng(0).random())
    with pytest.raises(nd.DataTypeError, match="jacfwd: the arguments must be real"):
        nd.jacfwd(abs)(1j)


def test_jvp_keeps_nothing_that_the_function_has_dropped():
    def f(x):
        data = np.ones(4)
        alive, y = weakref.ref(data), x * nd.asarray(data)
        del data
        assert alive() is None
        return y

    assert nd.jvp(f, [X], [X])[1].tolist() == X.tolist()


@both
def test_switch_clips_its_index(wrap):
    choose = wrap(lambda i: nd.switch(i, [lambda x, n=n: x + n for n in range(5)], 10))
    assert [choose(i) for i in (-3, 0, 1, 2, 3, 4, 9)] == [10, 10, 11, 12, 13, 14, 14]
    with pytest.raises(nd.DataTypeError, match="switch: index must be an integer"):
        choose(1.0)
    with pytest.raises(TypeError, match="switch: branches must be a list"):
        nd.switch(0, [])


def test_trees():
    point, box = (
        collections.namedtuple("Point", "x y"),
        dataclasses.make_dataclass("Box", ["corner"]),
    )
    tree = {"b": box(point(1, 2)), "a": [None, (3,)]}
    leaves, structure = nd.tree_flatten(tree)
    assert leaves == nd.tree_leaves(tree) == [3, 1, 2]
    assert structure == nd.tree_flatten(dict(reversed(tree.items())))[1]
    assert nd.tree_unflatten(structure, iter(leaves)) == tree
    with pytest.raises(ValueError, match="needs 3 leaves, got 2"):
        nd.tree_unflatten(structure, [1, 2])
    with pytest.raises(TypeError, match="must come from tree_flatten"):
        nd.tree_unflatten(leaves, structure)


@pytest.mark.parametrize(
    "step",
    [
        lambda i, c, x: c.at[i].set(nd.tanh(x[i] + c[i - 1])),
        lambda i, c, x: c.at[i].set(c[-i] * x[0]).at[-i].set(c[i] ** 2),
    ],
)
def test_the_gradient_of_a_loop_over_elements_has_no_step_on_a_whole_array(step):
    gradient = nd.jit(nd.grad(lambda x: nd.fori_loop(1, 9, lambda i, c: step(i, c, x), x).sum()))
    for found in gradient.plan(nd.ones(777)).steps:
        assert ", 777]" not in found.text
        assert not found.depth or found.op in ("scatter", "update_slice") or "777" not in found.text


@pytest.mark.parametrize("bend", [nd.sign, lambda g: g / (abs(g) + 1e-12), lambda g: g * g])
def test_a_rule_that_is_not_linear_serves_only_its_own_mode(bend):
    backward, forward = nd.custom_vjp(lambda x: x), nd.custom_jvp(lambda x: x)
    backward.defvjp(lambda x: (x, None), lambda _, g: (bend(g),))
    forward.defjvp(lambda xs, dxs: (xs[0], bend(dxs[0])))
    assert nd.jacobian(lambda x: backward(x) * nd.ones(2))(1.0).tolist() == pytest.approx([1, 1])
    assert nd.jvp(forward, [1.0], [1.0])[1] == pytest.approx(1)
    for derivative in (nd.jacfwd(backward), nd.grad(forward)):
        with pytest.raises(nd.GraphError, match="only if it is linear"):
            derivative(1.0)


def test_jacfwd_of_a_complex_result():
    assert nd.jacfwd(lambda t: nd.exp(1j * t))(0.0) == 1j


def test_switch_names_the_branches_that_differ():
    with pytest.raises(TypeError, match=r"switch: the result of branch 1 .* branch 2"):
        nd.jit(lambda n: nd.switch(n, [lambda: 1, lambda: (1, 2), lambda: 1]))(0)
