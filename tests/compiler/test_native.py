"""Loops and fused groups that become machine code give what their plans give."""

import numpy as np
import pytest

import nd4py as nd
from nd4py._compiler.native import compile as loops

TABLE = nd.arange(100.0) ** 0.5


def compare(monkeypatch, function, *args, compiles=True):
    monkeypatch.setattr(loops, "_LEAST_WORK", 1)
    compiled = nd.jit(function)
    assert (
        any(x.op.startswith("compiled") and not x.depth for x in compiled.plan(*args).steps)
        == compiles
    )
    before = [x.copy() for x in args]
    got = compiled(*args)
    monkeypatch.setattr(loops, "compile_loop", lambda *_: False)
    wanted = nd.jit(function)(*before)
    for x, y in zip((*got, *args), (*wanted, *before), strict=True):
        np.testing.assert_allclose(
            np.asarray(x), np.asarray(y), 1e-6 if x.itemsize < 8 else 1e-13, strict=True
        )


STEPS = [
    lambda z, i, x: nd.stack([z[1] * x[i], nd.sin(z[0]), z[2] / 3]),
    lambda z, i, x: z[::-1] + x[3:9:2] - TABLE[-i],
    lambda z, i, x: z.at[i % 3].add(z[(i + 1) % 3]),
    lambda z, i, x: z.at[nd.array([0, 0, 2])].multiply(nd.take(x, nd.stack([i, i + 1, -i]))),
    lambda z, i, x: z.at[1:].set(z.max() - z.mean() * z[:2].prod()),
    lambda z, i, x: nd.tanh(x[:9].reshape(3, 3).T @ z + z @ z),
    lambda z, i, x: nd.where((z > 0.3).any() & (i % 2 == 0), z**2, nd.maximum(-z, i // 3)),
    lambda z, i, x: (z[:, None] * z).sum(0).clip(-1, 1) + nd.outer(z, x[:3]).diagonal(),
    lambda z, i, x: nd.cond(z[0] > x[i], lambda: z * 0.5, lambda: z + x[i * i]),
    lambda z, i, x: nd.while_loop(lambda y: y.sum() < 9, lambda y: abs(y) * 2 + 0.1, z) / 9,
    lambda z, i, x: nd.scan(lambda c, y: (c + y, c * y), z[0], z, reverse=True)[1],
    lambda z, i, x: (nd.exp(z * 1j) * x[i]).real + (z * 100).astype("int8") % 5,
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("step", STEPS)
def test_small_steps(monkeypatch, step, dtype):
    def f(z, x):
        def body(z, i):
            z = step(z, i, x).astype(dtype)
            return z, z

        return nd.scan(body, z, nd.arange(7))

    x = nd.random.default_rng(0).random(200).astype(dtype)[::2]
    compare(monkeypatch, f, x[:3].copy(), x)


def swap(i, u):
    return u.at[i].set(u[-i]).at[-i].set(u[i])


def sweep(i, u):
    return nd.fori_loop(1, i, lambda j, v: v.at[i, j].set(v[i - 1, j] + v[i, j - 1] / 2), u)


def guarded(i, u):
    return nd.cond(u[i, 0] > 0.5, lambda: u.at[i, :2].max(0.7), lambda: u)


def reads_the_start(i, u):
    return nd.fori_loop(1, 5, lambda j, v: v.at[i, j].set(u[i, j - 1]), u)


def reads_a_row_late(i, u):
    row, v = u[i], u.at[i, 1].set(-1.0)
    return v.at[0, 0].set(row[v[i, 1].astype("int64") + 2])


@pytest.mark.parametrize(
    ("body", "compiles"),
    [
        (swap, True),
        (sweep, True),
        (guarded, True),
        (reads_the_start, False),
        (reads_a_row_late, False),
    ],
)
@pytest.mark.parametrize("last", [9, 1, -2])
def test_updates_in_place(monkeypatch, body, compiles, last):
    def f(u, last):
        return nd.fori_loop(1, last, body, u), u

    u = nd.random.default_rng(1).random((40 if body is reads_a_row_late else 9, 10)).T
    compare(monkeypatch, f, u, nd.asarray(last), compiles=compiles)


def test_a_large_step_stays_a_plan(monkeypatch):
    compare(
        monkeypatch,
        lambda x: nd.scan(lambda c, _: (c * 2, c[0]), x, length=3),
        nd.ones(99),
        compiles=False,
    )


def test_a_short_loop_stays_a_plan():
    def count_steps(n):
        return len(
            nd.jit(lambda x: nd.fori_loop(0, n, lambda _, y: y * 2, x)).plan(nd.ones(())).steps
        )

    assert (count_steps(10), count_steps(10_000)) == (3, 1)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda i, x: x + TABLE[i], IndexError, r"\[-100, 100\), got 100.*test_native"),
        (lambda i, x: x + i * 2**51, OverflowError, "must fit int64"),
        (lambda i, x: x + nd.int8(1) * i, OverflowError, "must fit int8, got 128"),
    ],
)
def test_errors(body, error, message):
    compiled = nd.jit(lambda x: nd.fori_loop(0, 10_000, body, x))
    assert compiled.plan(nd.zeros(())).steps[0].op == "compiled while_loop"
    with pytest.raises(error, match=message):
        compiled(nd.zeros(()))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_long_chain_on_large_arrays(order, dtype):
    def f(u, scale):
        return nd.maximum(u[1:, :-1] + u[:-1, 1:] * scale - u[0, 1:] - u[1:, :1], 3) / 7

    u = (np.random.default_rng(0).random((801, 801)) * 9).astype(dtype, order=order)
    compiled, scale = nd.jit(f), nd.asarray(3, dtype)
    assert compiled.plan(u, scale).steps[-1].op.startswith("compiled[")
    np.testing.assert_array_equal(
        np.asarray(compiled(u, scale)), np.asarray(f(nd.asarray(u), scale)), strict=True
    )
