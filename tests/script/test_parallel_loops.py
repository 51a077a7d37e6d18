"""Loops that run on threads or in another order give Python's bits, also after an error."""

import signal

import numpy as np
import pytest
from support import interrupt_soon

import nd4py as nd
from tests.script.agreement import assert_agrees, assert_same, run

N = 300


@pytest.fixture(autouse=True)
def three_threads():
    before = nd.get_num_threads()
    nd.set_num_threads(3)
    yield
    nd.set_num_threads(before)


def make(*shape, seed=0):
    return np.random.default_rng(seed).random(shape)


def stencil(a, b):
    for _ in range(3):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                b[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])
        a, b = b, a


def product(a, b):
    c = np.zeros((len(a), b.shape[1]))
    for i in range(len(a)):
        for j in range(b.shape[1]):
            for k in range(len(b)):
                c[i, j] += a[i, k] * b[k, j]
    return c


def columns_first(a, b):
    for j in range(a.shape[1]):
        for i in range(1, a.shape[0]):
            a[i, j] = a[i - 1, j] * 0.5 + b[i, j]


def triangle(a, b):
    for i in range(len(a)):
        for k in range(0, len(b), 9):
            a[i, : i + 1] += b[i, k] * b[: i + 1, k]


def layers(a, b):
    for k in range(1, 4):
        for i in range(1, a.shape[1] - 1):
            x = b[0, i]
            while x < 1e40:
                x = x * 3 + 0.1
            a[k, i] = a[k - 1, i - 1] + a[k - 1, i + 1] + x


def backward_rows(a, b):
    for i in range(len(a) - 1, 0, -2):
        row = np.cumsum(b[i] > 0.5)
        a[i] = row * a[i]


def shortest_paths(a, b):
    for k in range(3):
        for i in range(len(a)):
            for j in range(len(a)):
                a[i, j] = min(a[i, j], a[i, k] * a[k, j] - b[0, 0])


def wraps_around(a, b):
    for i in range(-len(a), len(a)):
        for j in range(a.shape[1]):
            a[i, j] = a[i, j] * b[i, j] + i


SPREAD = [stencil, columns_first, triangle, layers, backward_rows, shortest_paths, wraps_around]


@pytest.mark.parametrize("function", SPREAD)
def test_independent_iterations(function):
    args = make(N, N), make(N, N, seed=1)
    assert "a loop on threads" in nd.script(function).explain(*args)
    assert_agrees(function, *args, ulps=0)


@pytest.mark.parametrize("function", SPREAD)
def test_arguments_that_overlap(function):
    def overlapping(function):
        return lambda x: function(x[1:], x[:-1])

    args = (make(N + 1, N),)
    assert_same(run(overlapping(nd.script(function)), args), run(overlapping(function), args), 0)


def test_an_array_whose_rows_overlap():
    def slide(function):
        return lambda x, b: function(np.lib.stride_tricks.as_strided(x, (N, N), (8, 8)), b)

    args = make(2 * N), make(N, N)
    for function in (triangle, columns_first):
        assert_same(run(slide(nd.script(function)), args), run(slide(function), args), 0)


@pytest.mark.parametrize("columns", [70, 69])
def test_an_interchange_keeps_the_order_of_each_sum(columns):
    args = make(20, 70)[:, :columns], make(70, 150)
    assert "inside the next loop" in nd.script(product).explain(*args)
    assert_agrees(product, *args, ulps=0)


def gather_slowly(out, x, places):
    for i in range(len(out)):
        out[i, 0] += 1
        for _ in range(3000):
            out[i, 1] = out[i, 1] * 0.5 + x[places[i]]


@pytest.mark.parametrize("bad", [[0], [40], [199], [120, 121, 190]])
def test_nothing_after_an_error_has_been_written(bad):
    places = np.arange(200) % 5
    places[bad] = bad + np.array(5)
    out, compiled = np.zeros((200, 2)), nd.script(gather_slowly)
    with pytest.raises(IndexError, match=f"index {bad[0] + 5} "):
        compiled(out, np.ones(5), places)
    assert out[:, 0].tolist() == [i <= bad[0] for i in range(200)]
    assert out[:, 1].tolist() == [2 * (i < bad[0]) for i in range(200)]


def count_down(out, starts, step):
    for i in range(len(out)):
        x = starts[i]
        while x > 0:
            x -= 1
        out[i] = step[int(x)]


def test_an_error_stops_later_iterations_that_would_never_end():
    starts = np.full(400, 3e4)
    starts[100], starts[101:] = -9, np.inf
    with pytest.raises(IndexError):
        nd.script(count_down)(np.zeros(400), starts, np.ones(1))


@pytest.mark.parametrize("endless", [150, 399])
def test_a_signal_stops_all_threads(endless):
    compiled, starts = nd.script(count_down), np.full(400, 3e4)
    compiled(np.zeros(400), starts, np.ones(1))
    starts[endless] = np.inf
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), interrupt_soon():
            compiled(np.zeros(400), starts, np.ones(1))
    finally:
        signal.signal(signal.SIGINT, before)


def recurrence(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]


def histogram(x):
    for i in range(len(x)):
        x[int(x[i] * 3) % 7] += 1


def running_total(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        x[i] = total


def search(x):
    for i in range(len(x)):
        if x[i] > 0.99999:
            break
        x[i] = 0


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (recurrence, "may read what another writes"),
        (histogram, "may write the same element"),
        (running_total, "passes a value on"),
        (search, "may end early"),
    ],
)
def test_dependent_iterations_stay_in_order(function, reason):
    x = make(100_000)
    assert reason in nd.script(function).explain(x)
    assert_agrees(function, x, ulps=0)
