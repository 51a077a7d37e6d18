"""The derivatives of scripts, through each part of the language."""

import math

import numpy as np
import pytest

import nd4py as nd
from nd4py._core.scripts.lib import set_segment_bytes
from tests.script.differentiation import assert_derivatives, checkpoint_each_iteration

RANDOM = np.random.default_rng(0)
X, Y, M = RANDOM.uniform(0.5, 1.5, 5), RANDOM.uniform(0.5, 1.5, 5), RANDOM.uniform(0.5, 1.5, (5, 5))
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def scalars(x, y, m, s):
    total = 0
    for i in range(len(x)):
        total += (
            math.sin(x[i] * s) / y[i] + x[i] ** 2.5 - abs(np.tanh(m[i, i]) - 0.8) + max(x[i], y[i])
        )
    return total, math.hypot(s, x[0]), s % 0.3


@program
def recurrence(x, y, m, s):
    for i in range(1, len(x)):
        x[i] = x[i] * x[i - 1] + s * y[i]
        x[0] *= x[i]


@program
def branches(x, y, m, s):
    for i in range(len(x)):
        if x[i] > 1.3:
            continue
        if y[i] > x[i]:
            t = x[i] * y[i]
        elif i == 3:
            break
        else:
            t = np.sqrt(s)
        s = s * t
        m[i, 0] = s
    return s


@program
def newton(x, y, m, s):
    root = x[0]
    while True:
        step = (root * root - s * y[0]) / (2 * root)
        if abs(step) < 1e-14:
            return root * root * root
        root -= step


@program
def early_return(x, y, m, s):
    for i in range(5):
        for j in range(5):
            s *= m[i, j]
            if i * j == 6:
                return s
            m[j, i] += s
    return 0.0


@program
def chosen_places(x, y, m, s):
    for i in range(len(x)):
        m[int(y[i] * 3), -i] *= x[np.argmax(m[i])]


@program
def overlapping(x, y, m, s):
    x[1:] *= x[:-1]
    m[...] = m.T * m
    y[::-1] += np.exp(-y) * s
    m[1] = m[:, 2] / x


@program
def swapped(x, y, m, s):
    for _ in range(7):
        y[1:-1] = x[1:-1] + s * np.sin(x[2:] - x[:-2]) * m[0, 1:-1]
        x, y = y, x
    return x.copy()


@program
def new_arrays(x, y, m, s):
    history = np.zeros((6, 5))
    for step in range(6):
        before = x
        x = x + 0.1 * s * np.cos(x * y)
        x[0] = before[-1] ** 2
        history[step] = x
    y *= 2
    return history, x * 1


@program
def broadcasts(x, y, m, s):
    return m * x + y[:, None] * s, m[:1, :] * m, x[: int(s / 9) + 1] * m, np.where(m > 1, m * m, x)


@program
def reductions(x, y, m, s):
    z = m * x
    return (
        z.sum(0),
        (m * m).mean(),
        z.max(axis=1),
        (x * y).min(),
        m.prod(0),
        np.sqrt((z * z).sum(1, keepdims=True)),
    )


@program
def products(x, y, m, s):
    for i in range(1, 5):
        m[i, i] -= m[i, :i] @ m[:i, i]
        x[:] = m @ x / 5
    return y @ m, m @ m, np.outer(x, y)


@program
def library(x, y, m, s):
    z = np.linalg.solve(m + 5 * np.eye(5), x * s)
    m += 1
    return np.cumsum(z * y), np.concatenate([x, z]) ** 2, np.std(m), np.sort(y) * x


@program
def index_arrays(x, y, m, s):
    places = np.array([0, 3, 3, 1])
    for i in range(3):
        y[i] = (x[places] * m[i, places]).sum()
    x[places[:2]] = y[:2] ** 2
    m[m > 1] = m[m > 1] ** 2
    x[x > 1] = s


@program
def eager_calls(x, y, m, s):
    view = np.swapaxes(m, 0, 1)
    view[1] *= x
    y.sort()
    np.cumsum(x * y, out=x)
    return view.reshape(-1) ** 2, np.linspace(s, x[0], len(x)) ** 2


@program
def lists(x, y, m, s):
    numbers, rows = [s], []
    for i in range(5):
        numbers.append(numbers[-1] * x[i])
        rows.append(m[i] * numbers[i])
    numbers[1] = numbers.pop(2) * rows[3][0]
    return np.array(numbers), np.stack(rows) ** 2, sum(numbers), np.mean([z * z for z in y])


def power(x, s, n):
    if n == 0:
        return x * s, s
    x[n] *= s
    z, t = power(x * x[0], s * s, n - 1)
    return z * x, t + s


@program
def recursion(x, y, m, s):
    return power(x, s, 2)


@program
def complex_numbers(x, y, m, s):
    z = (x + 1j * y) * complex(s, x[0])
    z.real *= y
    w = np.exp(z / 3) * z[1]
    return np.abs(w), w.imag, w.conj().sum(), np.fft.fft(w)


@program
def unused_roots(x, y, m, s):
    z = np.sqrt(x - x)
    z[:] = y
    return z * s


@pytest.mark.parametrize("function", PROGRAMS)
def test_against_finite_differences(function):
    assert_derivatives(function, X, Y, M, 0.7, order=1 if function is unused_roots else 2)


@nd.script
def diffuse(u, rate, steps):
    for _ in range(steps):
        u = u + rate * np.tanh(np.roll(u, 1) - u)
        u[0] *= 0.999
    return (u * u).sum()


@pytest.mark.parametrize("segment", [20_000, 100_000])
def test_checkpoints_change_no_bit(segment):
    gradient, u = nd.grad(diffuse, (0, 1)), RANDOM.uniform(0, 1, 600)
    wanted, before = gradient(u, 0.1, 500), set_segment_bytes(segment)
    try:
        got = gradient(u, 0.1, 500)
    finally:
        set_segment_bytes(before)
    assert [x.tolist() for x in got] == [x.tolist() for x in wanted]


def test_a_replay_draws_the_same_numbers_and_prints_nothing(capsys):
    @nd.script
    def walk(x, generator):
        for step in range(9):
            x = x * (1 + generator.random() + generator.normal(size=len(x)).sum())
            print(step, end="")
        return x.sum()

    with checkpoint_each_iteration():
        value, grad = nd.value_and_grad(walk)(nd.ones(2), nd.random.default_rng(0))
    np.testing.assert_allclose(grad, [value / 2] * 2, 1e-13)
    assert capsys.readouterr().out == "012345678"


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_with_the_other_transformations(wrap):
    @nd.script
    def cube(x):
        for i in range(len(x)):
            x[i] *= x[i] * x[i]
        return x

    def total(x):
        return cube(x * 1).sum()

    x = nd.array([1.0, 2.0])
    assert wrap(nd.vmap(nd.grad(total)))(nd.stack([x, 2 * x])).tolist() == [[3, 12], [12, 48]]
    assert wrap(nd.grad(lambda x: nd.vmap(total)(nd.stack([x, x])).sum()))(x).tolist() == [6, 24]
    for jacobian in (nd.jacfwd, nd.jacrev, nd.jacobian):
        assert wrap(jacobian(cube))(x).tolist() == [[3, 0], [0, 12]]
    assert wrap(nd.hessian(total))(x).tolist() == [[6, 0], [0, 12]]
    second = nd.grad(lambda x: nd.grad(total)(x).sum())
    assert wrap(nd.grad(lambda x: second(x).sum()))(x).tolist() == [6, 6]
    assert x.tolist() == [1, 2]


def test_a_pullback_may_be_called_again():
    value, pullback = nd.vjp(lambda u: diffuse(u, 0.1, 5), X)
    first, second = pullback(1.0)[0], pullback(2.0)[0]
    assert ((2 * first).tolist(), value) == (second.tolist(), pytest.approx(diffuse(X, 0.1, 5)))


def test_large_loops_on_threads():
    def smooth(a, b):
        for i in range(len(a)):
            row = np.sin(b[i]) * a[i]
            for j in range(1, a.shape[1]):
                a[i, j] = a[i, j - 1] * row[j] / 2
        return (a * b).mean()

    assert_derivatives(
        smooth, RANDOM.uniform(0, 1, (90, 400)), RANDOM.uniform(0, 1, (90, 400)), order=1
    )


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: nd.random.normal(x).sum(), "random draw"),
        (lambda x: math.gamma(x[0]), "gamma"),
        (lambda x: (x.astype(np.float16) * 2).sum() * x[0], "16-bit"),
        (lambda x: np.concatenate([x * i for i in range(3)]).sum(), "of a list"),
    ],
)
def test_a_gradient_that_cannot_be_taken_names_its_line(function, reason):
    with pytest.raises(
        nd.ScriptError, match=f"(?s){reason}.*line {function.__code__.co_firstlineno}"
    ):
        nd.grad(nd.script(function))(X)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda x: np.where(x > 0, x * np.log(x), 0).sum(), [0, 1]),
        (lambda x: np.nansum((x - np.array([np.nan, 3])) ** 2), [0, -4]),
        (lambda x: [x[1] * np.log(x[0]), x[1]][1], [0, 1]),
    ],
)
def test_an_element_without_bearing_adds_nothing(function, wanted):
    assert nd.grad(nd.script(function))(nd.array([0.0, 1.0])).tolist() == wanted


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_traced_attributes_and_closures(wrap):
    class Decay:
        def __init__(self, rate):
            self.rate, self.u = rate, nd.ones(2)

        @nd.script
        def run(self):
            while self.u[0] > 0.2:
                self.u[:] *= self.rate

    def total(rate):
        model = Decay(rate)
        model.run()
        return nd.script(lambda u: np.full(2, 1.0) @ u * rate)(model.u)

    assert [wrap(nd.grad(total))(rate) for rate in (0.5, 0.25)] == [8 * 0.5**3, 6 * 0.25**2]


def test_a_write_to_an_input_before_the_backward_pass():
    x, w = nd.ones(2000), nd.full(2000, 3.0)

    def total(own):
        found = nd.script(lambda x, w: (x * x * w).sum())(own, w)
        x[:], w[:] = 5, 7
        return found

    assert set(nd.grad(total)(x).tolist()) == {6}


def test_a_numpy_work_array_is_refused_with_advice():
    @nd.script
    def square(x, work):
        work[:] = x * x

    with pytest.raises(nd.GraphError, match=r"square writes to this array.*nd\.zeros"):
        nd.grad(lambda x: square(x, np.zeros(5)))(X)
