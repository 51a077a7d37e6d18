"""What an eager gradient keeps, borrows and compiles."""

import weakref

import numpy as np
import pytest

import nd4py as nd
from nd4py._core.arrays.lib import address_of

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
    lambda w: w.resize((300, 300)),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_does_not_reach_what_a_pullback_has_borrowed(write):
    x, w = (nd.array(part) for part in np.random.default_rng(0).uniform(0, 1, (2, 40, 40)))

    def f(x):
        return nd.sum(nd.sin(x.T[::-1]) @ w[:, ::-1] * x) + nd.sum(x[1:] ** 3 * w[1:])

    wanted, pullbacks = nd.grad(f)(x), [nd.vjp(f, x)[1] for _ in range(3)]
    del pullbacks[1]
    write(x), write(w)
    assert [back(1.0)[0].tolist() for back in pullbacks] == [wanted.tolist()] * 2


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


def test_jit_under_grad_is_traced_once():
    traced = []
    fast = nd.jit(lambda *args: (traced.append(1), layer(*args))[1])
    for seed in range(3):
        w, x = nd.random.default_rng(seed).normal(size=(2, 40, 40))
        got, wanted = (
            nd.value_and_grad(lambda p, s, f=f, x=x: f(p, x, s * s)[0] ** 2, (0, 1))({"w": w}, 0.5)
            for f in (fast, layer)
        )
        for pair in zip(nd.tree_leaves(got), nd.tree_leaves(wanted), strict=True):
            np.testing.assert_allclose(*pair, 1e-9, 1e-9)
    assert traced == [1]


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
