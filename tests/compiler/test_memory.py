"""Loops, traces and plans let go of arrays without the cycle collector, and plan caches stay bounded."""

import gc
import weakref

import numpy as np
import pytest

import nd4py as nd
from nd4py._compiler import cache
from nd4py._graph import garbage


@pytest.fixture(autouse=True)
def _no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def summed(a):
    return nd.scan(lambda total, v: (total + v * a[:2].sum(), None), 0.0, a)[0]


def written(a):
    y = nd.zeros_like(a)
    y[1:] += a[:-1]
    return y.sum()


doubled = nd.custom_vjp(lambda x: 2 * x)
doubled.defvjp(lambda x: (2 * x, x), lambda _, grad: (2 * grad,))
USES = {
    "scan": summed,
    "fori_loop": lambda a: nd.fori_loop(0, 2, lambda i, c: c + a, a),
    "while_loop": lambda a: nd.while_loop(lambda c: c.sum() < 9999, lambda c: c + a, a),
    "growing loop": lambda a: nd.fori_loop(0, 2, lambda i, c: nd.concat([c, a]), a),
    "loop that writes": lambda a: nd.fori_loop(0, 2, lambda i, _: a.__setitem__(i, 2), None),
    "branch in a loop": lambda a: nd.fori_loop(0, 2, lambda i, c: nd.cond(i, abs, nd.sin, a), a),
    "cond": lambda a: nd.cond(a[0] > 0, nd.sin, nd.cos, a),
    "grad": nd.grad(written),
    "grad of a loop": nd.grad(summed),
    "grad by another": lambda a: nd.grad(
        lambda x: nd.fori_loop(0, 2, lambda i, c: c * a, a * x).sum()
    )(1.0),
    "custom_vjp": nd.grad(lambda a: doubled(a).sum()),
    "jvp": lambda a: nd.jvp(summed, (a,), (a,)),
    "vjp": lambda a: nd.vjp(written, a)[1](1.0),
    "hessian": lambda a: nd.hessian(lambda x: summed(x * a))(1.0),
    "vmap": lambda a: nd.vmap(written)(a.reshape(2, -1)),
    "vmap of a loop": lambda a: nd.vmap(summed)(a.reshape(2, -1)),
    "jit": nd.jit(summed),
    "jit that writes": nd.jit(lambda a: a.fill(written(a))),
    "dropped jit": lambda a: nd.jit(lambda x: summed(x * a))(1.0),
}


def count_large_arrays():
    """Arrays are not the collector's, so this finds those that its objects refer to."""
    gc.unfreeze()  # or `get_objects` would miss the caches that were made on import
    arrays = {id(x): x for x in gc.get_referents(*gc.get_objects()) if type(x) is nd.NDArray}
    gc.freeze()
    large = (x for x in arrays.values() if x.size and not x.size % 1234 and all(x.strides))
    return sum(x.dtype is nd.float64 for x in large)


@pytest.mark.parametrize("name", USES)
def test_nothing_keeps_an_operand(name):
    data = np.ones(1234)
    alive = weakref.ref(data)
    USES[name](nd.asarray(data))
    del data
    assert alive() is None


@pytest.mark.slow
@pytest.mark.parametrize("name", USES)
def test_nothing_keeps_a_copy_of_an_operand(name):
    before = count_large_arrays()
    USES[name](nd.asarray(np.ones(1234)))
    assert count_large_arrays() == before


def test_dropped_graphs_are_collected_by_their_bytes(monkeypatch):
    monkeypatch.setattr(garbage, "_COLLECTED_BYTES", 1 << 20)
    arrays = []
    for _ in range(10):
        sd = nd.SameDiff()
        w = sd.var("w", nd.ones(1 << 17))
        (w * 2).eval()
        arrays.append(weakref.ref(w.get_arr()))
    assert sum(alive() is not None for alive in arrays) <= 2


def list_constants(function, *arguments):
    return [
        x for x in function.plan(*arguments)._plan.slots if type(x) is nd.NDArray and x.size > 1
    ]


def test_plans_share_equal_constants():
    def project(x):
        return x @ nd.sin(nd.arange(6400.0)).reshape(80, 80) + nd.cos(nd.arange(800.0))[:80].sum()

    compiled = nd.jit(project)
    first, second = (list_constants(compiled, nd.ones((rows, 80))) for rows in (5, 6))
    assert len(first) == 2
    assert list(map(id, first)) == list(map(id, second))


def test_a_replaced_constant_is_not_mistaken_for_a_later_one():
    def scale(x):
        return nd.tanh(x) + 1, nd.tanh(x[:600] * nd.arange(600.0) + nd.arange(600.0)[::-1]) + 1

    functions = [nd.jit(scale) for _ in range(20)]
    for turn, function in enumerate(functions):
        x = nd.full(1000, turn / 9)
        assert all(map(nd.allclose, function(x), scale(x)))


def test_constants_that_differ_in_one_element_stay_apart():
    def add_one_at(place):
        return nd.jit(lambda x: x + nd.zeros(5000).at[place].set(1))

    functions = list(map(add_one_at, (1, 2, 3)))
    assert [f(0.0).argmax() for f in functions] == [1, 2, 3]


def test_folding_never_grows_a_large_constant():
    sd = nd.SameDiff()
    weights = sd.constant("w", nd.ones((1000, 1000), nd.int8)).astype(nd.float32) * 0.5
    y = sd.placeholder("x", nd.float32, (None, 1000)) @ weights
    feeds = {"x": nd.ones((1, 1000), nd.float32)}
    held = sum(
        x.nbytes for x in sd.plan(feeds, y)._plan.slots if type(x) is nd.NDArray and all(x.strides)
    )
    assert (held, y.eval(feeds)[0, 0]) == (1_000_004, 500)


def test_plan_caches_are_bounded_by_bytes_and_can_be_released(monkeypatch):
    monkeypatch.setattr(cache, "_BYTE_LIMIT", 250_000)
    nd.release_memory()
    masked = nd.jit(lambda x: x + nd.triu(nd.ones((len(x), len(x)))))
    masks = [weakref.ref(list_constants(masked, nd.ones(n))[0]) for n in range(100, 110)]
    assert [alive() is not None for alive in masks] == [False] * 7 + [True] * 3
    nd.release_memory()
    assert [alive() for alive in masks] == [None] * 10
    assert masked(nd.ones(2)).tolist() == [[2, 2], [1, 2]]
