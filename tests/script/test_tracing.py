"""A script as one op of `jit`, `vmap` and the loops of graphs."""

import collections

import numpy as np
import pytest

import nd4py as nd

STATE, Pair = nd.zeros(2), collections.namedtuple("Pair", "low high")


@nd.script
def halve(x, limit):
    steps = 0
    while x.max() > limit:
        x /= 2
        steps += 1
    return x, steps


@nd.script
def positives(x):
    out, count = np.empty(len(x)), 0
    for value in x:
        if value > 0:
            out[count] = value
            count += 1
    return out[:count]


@nd.script
def total(x):
    s = 0
    for value in x:
        if value > 0:
            s += value
    return s


def assert_jit_agrees(function, *args):
    own, plain = ([x.copy() for x in args] for _ in range(2))
    got, wanted = nd.jit(function)(*own), function(*plain)
    for pair in zip((got, *own), (wanted, *plain), strict=True):
        np.testing.assert_array_equal(*map(np.asarray, pair), strict=True)


def written_through_result(x):
    y, steps = halve(x, 1)
    y[0] = steps
    return x + 1


def written_view(x):
    before = x * 1
    halve(x[::2], 1.5)
    return before - x


def own_array(x):
    y = nd.full(3, 40.0)
    halve(y, x[0])
    return y


def weak_result(x):
    return x.astype("float32") * halve(x * 2, 1)[1]


def in_a_loop(x):
    return nd.fori_loop(0, 3, lambda i, y: halve(y * 9, i + 1)[0], x)


def overlapping_arguments(x):
    @nd.script
    def shift(to, source):
        for i in range(len(to)):
            to[i] += source[i]

    shift(x[1:], x[:-1])
    return x * 1


def reshaped_transpose(x):
    @nd.script
    def clear(y):
        y.ravel()[0] = 0

    clear(x.reshape(2, 2).T)
    return x * 1


def nested_values(x):
    found = nd.script(lambda pair, mode: Pair(pair.low + 1, (mode, pair.high * 2)))(Pair(x, 2), "a")
    return found.low * found.high[1] * (found.high[0] == "a")


@pytest.mark.parametrize(
    "function",
    [
        written_through_result,
        written_view,
        own_array,
        weak_result,
        in_a_loop,
        overlapping_arguments,
        reshaped_transpose,
        nested_values,
        lambda x: positives(x) + 1,
        lambda x: total(x) * 2,
        lambda x: nd.script(lambda y: np.swapaxes(y[None], 0, 1) + np.linspace(0, 1, len(y)))(x),
        lambda x: nd.script(lambda: x.sum())(),
    ],
)
def test_under_jit(function):
    assert_jit_agrees(function, nd.array([8.0, -1, 5, 2]))


def test_it_is_one_step_with_known_sizes():
    @nd.script
    def grow(x, n):
        y = np.zeros((len(x) - 1, n))
        while y.sum() < 10:
            y = y + x[1:, None]
        return y, np.cumsum(x)

    def f(x):
        y, sums = grow(x, 2)
        assert (y.shape, sums.shape) == ((3, 2), (4,))
        return y

    assert [step.op for step in nd.jit(f).plan(nd.ones(4)).steps] == ["grow"]
    assert_jit_agrees(f, nd.ones(4))


def test_globals_are_read_and_written_at_each_call(monkeypatch):
    @nd.script
    def accumulate(x):
        STATE[0] += x[0]
        return STATE[0] * 1

    compiled = nd.jit(lambda x: accumulate(x))
    for state in (nd.zeros(2), nd.ones(2)):
        monkeypatch.setitem(globals(), "STATE", state)
        first = float(state[0])
        assert [compiled(nd.ones(1)) - first for _ in range(3)] == [1, 2, 3]
        assert state[0] == first + 3


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_under_vmap(wrap):
    x = nd.array([[8.0, 1], [1, 0], [-3, 3]])
    halved, steps = wrap(nd.vmap(lambda row: halve(row, 1)))(x)
    assert (halved.tolist(), steps.tolist()) == ([[1, 0.125], [1, 0], [-0.75, 0.75]], [3, 0, 2])
    assert x[0, 0] == 8
    assert wrap(nd.vmap(lambda row: total(positives(row))))(x).tolist() == [9, 1, 3]


def test_draws_differ_between_calls_and_examples():
    @nd.script
    def wait(generator, p):
        count = 1
        while generator.random() > p:
            count += 1
        return count

    generator = nd.random.default_rng(0)
    compiled = nd.jit(nd.vmap(lambda p: wait(generator, p)))
    first, second = (compiled(nd.full(2000, 0.25)) for _ in range(2))
    assert abs(first.mean() - 4) < 0.3
    assert (first != second).mean() > 0.5


def test_an_error_keeps_its_type_and_line():
    @nd.script
    def divide(x):
        return 1 / float(x[0])

    with pytest.raises(ZeroDivisionError) as caught:
        nd.jit(divide)(nd.zeros(1))
    assert "return 1 / float(x[0])" in caught.value.__notes__[0]


def test_print_runs_at_each_call(capsys):
    compiled = nd.jit(nd.script(lambda x: (print(x.sum()), x + 1)[1]))
    compiled(nd.ones(2)), compiled(nd.zeros(2))
    assert capsys.readouterr().out == "2.0\n0.0\n"


@pytest.mark.parametrize("place", [0, 1])
def test_a_write_to_what_may_be_shared_is_refused(place):
    @nd.script
    def choose(x):
        return x if x[0] > 0 else -x

    def f(x):
        (x, choose(x))[place][0] = 5
        return x

    with pytest.raises(nd.GraphError, match="may share memory"):
        nd.jit(f)(nd.ones(2))


def test_the_gradient_of_a_loop_that_calls_it():
    @nd.script
    def square(x):
        for i in range(len(x)):
            x[i] *= x[i]
        return x

    def f(x):
        return nd.fori_loop(0, 2, lambda _, y: square(y * 1), x).sum()

    assert nd.jit(nd.grad(f))(nd.array([1.0, 2.0])).tolist() == [4, 32]


def test_numpy_generators_give_new_numbers_at_each_step_and_call():
    source = np.random.default_rng(0)
    noise = nd.script(lambda: source.normal())
    walk = nd.jit(lambda: nd.scan(lambda c, _: (c, noise()), 0.0, length=4)[1])
    shifted = nd.vmap(lambda x: x + noise())(nd.zeros(4))
    assert len({*walk().tolist(), *walk().tolist(), *shifted.tolist()}) == 12
