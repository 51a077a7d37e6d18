"""What an eager gradient keeps, borrows and compiles."""

import weakref

import numpy as np
import pytest

import nd4py as nd
from nd4py._core.arrays.lib import address_of
from nd4py._ir.trace_stack import outside_mode

WRITES = [
    lambda w: w.__setitem__(3, 9.0),
    lambda w: w.__setitem__(slice(None), 9.0),
    lambda w: w.__setitem__(nd.asarray([1, 2]), nd.zeros((2, 40))),
    lambda w: w.__setitem__(w > 0.5, 0.0),
    lambda w: w.__iadd__(1),
    lambda w: w.T[2:].fill(4),
    lambda w: w.sort(),
    lambda w: nd.matmul(nd.ones((40, 2)), nd.ones((2, 40)), out=w),
    lambda w: nd.add.at(w, (0, [1, 1]), 2.0),
    lambda w: np.asarray(w).fill(2),
    lambda w: np.from_dlpack(w).fill(2),
    lambda w: nd.random.default_rng(0).shuffle(w),
    nd.jit(lambda w: w.fill(3)),
    nd.script(lambda w: w.fill(3)),
    lambda w: outside_mode(nd.script(lambda w: w.fill(3)))(w),
    lambda w: outside_mode(w.resize)((300, 300)),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_does_not_reach_what_a_gradient_needs(write):
    x, w = (nd.array(part) for part in np.random.default_rng(0).uniform(0, 1, (2, 40, 40)))

    def f(x):
        return nd.sum(nd.sin(x.T[::-1]) @ w[:, ::-1] * x) + nd.sum(x[1:] ** 3 * w[1:])

    def spoil(own):
        result = f(own)
        del own
        write(x), write(w)
        return result

    wanted, pullback = nd.grad(f)(x).tolist(), nd.vjp(f, x)[1]
    assert nd.grad(spoil)(x).tolist() == pullback(1.0)[0].tolist() == wanted


def test_a_pullback_shares_no_memory_that_another_thread_could_write():
    x, seen = nd.ones(2000), []
    nd.vjp(lambda y: seen.append(address_of(y._value)) or y, x)
    assert seen != [address_of(x)]


def test_large_arguments_are_not_copied():
    x, seen = nd.ones(2000), []
    nd.grad(lambda y: seen.append(address_of(y._value)) or y.sum())(x)
    assert seen == [address_of(x)]


def test_only_the_values_that_rules_read_are_kept():
    def f(x):
        doubled, grown = x * 2, nd.exp(x)
        alive = [weakref.ref(y._value) for y in (doubled, grown)]
        total = nd.sum(doubled + grown)
        del doubled, grown
        assert [ref() is not None for ref in alive] == [False, True]
        return total

    assert nd.grad(f)(nd.zeros(2)).tolist() == [3, 3]


def test_gradients_share_no_memory():
    seed = nd.ones((2, 3))
    found = nd.vjp(lambda a, b, c: a + b + c.reshape(2, 3), seed, seed, nd.ones(6))[1](seed)
    for number, x in enumerate(found):
        x += number + 1
    assert [x.max() for x in (seed, *found)] == [1, 2, 3, 4]


def test_gathers_add_up_in_place():
    def f(x, y):
        both = x + y
        return (both * both).sum() + sum(
            x[i] * x[[0, i]].sum() + x.take([i, i]).sum() for i in range(3)
        )

    grads = nd.grad(f, (0, 1))(nd.asarray([1.0, 2.0, 3.0]), nd.zeros(3))
    assert [x.tolist() for x in grads] == [[13, 11, 15], [2, 4, 6]]


def layer(p, x, scale=2.0):
    y = nd.tanh(x @ p["w"]) * scale
    return y[y > 0].sum() + y.mean(), nd.sqrt(p["w"] * 0), y.argmax()


def test_jit_under_grad_is_traced_once(capsys):
    fast = nd.jit(lambda *args: print("traced") or layer(*args))
    for seed in range(3):
        w, x = nd.random.default_rng(seed).normal(size=(2, 40, 40))
        got, wanted = (
            nd.value_and_grad(lambda p, s, f=f, x=x: f(p, x, s * s)[0] ** 2, (0, 1))({"w": w}, 0.5)
            for f in (fast, layer)
        )
        for pair in zip(nd.tree_leaves(got), nd.tree_leaves(wanted), strict=True):
            np.testing.assert_allclose(*pair, 1e-9, 1e-9)
    assert capsys.readouterr().out == "traced\n"


@nd.custom_vjp
def twice(a):
    return a * 1, a * 2


twice.defvjp(lambda a: (twice(a), a), lambda a, g: (g[0] * nd.exp(g[1]) + a,))


@pytest.mark.parametrize(
    "f",
    [
        lambda a: nd.scan(lambda c, v: (c + v * v, nd.sqrt(v - 1)), 0.0, a),
        nd.checkpoint(lambda a: (a * a, nd.sqrt(a - 1))),
        lambda a: twice(a),
        lambda a: (a * a, *(nd.sqrt(a - k) for k in (1, 2, 2))),
    ],
)
def test_the_unused_results_of_jit_have_no_bearing(f):
    x = nd.array([1.0, 2.0])
    got, wanted = (nd.grad(lambda x, g=g: g(x)[0].sum())(x).tolist() for g in (nd.jit(f), f))
    assert got == wanted


def test_a_result_of_jit_without_a_gradient_is_plain():
    f = nd.jit(lambda a: (a * a, (a > 0).astype(float)))
    assert nd.grad(lambda x: f(x)[0] * float(f(x)[1]))(3.0) == 6


def test_jit_under_grad_has_each_effect_once():
    terms, factors, counts = [], iter([1.0, 2.0]), np.zeros(1)

    def keep(a):
        terms.append(a * a)
        return a

    def count(a):
        counts[:] += 1
        return a if a > 0 else -a

    parts = [nd.jit(f) for f in (keep, count, lambda a: a * next(factors) if a > 0 else a)]

    def total(x):
        terms.clear()
        return sum(f(x) for f in parts) + sum(terms)

    assert [nd.grad(total)(3.0) for _ in range(2)] == [9, 10]
    assert counts[0] == 2


def test_jit_sees_a_new_rule():
    same = nd.custom_vjp(lambda x: x)
    gradients = nd.grad(nd.jit(lambda x: same(x))), nd.jit(nd.grad(lambda x: same(x)))
    for k in (1, 2):
        same.defvjp(lambda x: (x, None), lambda _, g, k=k: (k * g,))
        assert [f(1.0) for f in gradients] == [k, k]


@pytest.mark.parametrize("derive", [nd.jacrev, nd.jacobian, nd.jacfwd, nd.hessian])
def test_jit_under_the_other_derivatives(derive):
    def f(x):
        return nd.outer(nd.sin(x), x)

    x = nd.asarray([1.0, 2.0])
    np.testing.assert_allclose(derive(nd.jit(f))(x), derive(f)(x), 1e-14)


class Model:
    def __init__(self):
        self.total, self.sums, self.log = 0.0, nd.zeros(2), {"last": 1.0}

    def rebind(self, x):
        self.total = self.total + x.sum()
        self.log["last"] = self.log["last"] * x[0]
        return x

    def write(self, x):
        self.sums += x
        return x

    def update(self, x):
        x *= x
        return x

    def branch(self, x):
        return x * x if x[0] > 0 else x

    def read(self, x):
        return x * self.shift


@pytest.mark.parametrize("name", ["rebind", "write", "update", "branch", "read"])
def test_jit_under_grad_keeps_its_effects_and_closures(name):
    def run(wrap):
        model = Model()
        method = wrap(getattr(model, name))

        def f(x):
            model.__init__()
            model.shift = x + 1
            return (method(x) * x + model.total + model.sums * model.log["last"]).sum()

        return [nd.grad(f)(nd.asarray([k, 3.0])).tolist() for k in (2.0, -1.0)]

    assert run(nd.jit) == run(lambda f: f)
