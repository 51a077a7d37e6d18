"""One plan for many shapes, and updates of arguments in place."""

import itertools
import operator
import random

import numpy as np
import pytest

import nd4py as nd
from nd4py._compiler.sizes.environment import ShapeEnvironment
from nd4py._compiler.sizes.polynomials import evaluate

SIZES = (5, 7, 12, 2, 1, 0, 3, 40, 6, 5)


def count_traces(function):
    calls = []

    def counted(*arrays):
        calls.append(None)
        return function(*arrays)

    return nd.jit(counted), calls


def draw(*shape):
    return nd.random.default_rng(sum(shape)).normal(size=shape)


GENERAL = [
    lambda x: nd.tanh(x).sum(0) / nd.ones_like(x).sum(),
    lambda x: nd.nn.softmax(x.T),
    lambda x: x[1:] - x[:-1],
    lambda x: x[::2].sum() + x[-3:].sum() + x[::-3, 1:].sum(),
    lambda x: nd.concat([x, x[:4]]).reshape(-1, 2) * 2,
    lambda x: nd.concat([x, x]) + nd.tile(x[:, :1], (2, 1)),
    lambda x: nd.nn.conv1d(x.T[None], nd.ones((2, 4, 2)), stride=2, padding=2) * 3,
    lambda x: nd.nn.dot_product_attention(x, x, x, causal=True),
    nd.grad(lambda x: (nd.sin(x @ x.T) ** 2).sum()),
]


@pytest.mark.parametrize("function", GENERAL)
def test_a_function_is_traced_for_few_of_its_sizes(function):
    compiled, calls = count_traces(function)
    for n in SIZES:
        np.testing.assert_allclose(compiled(draw(n, 4)), function(draw(n, 4)), atol=1e-12)
    calls.clear()
    for n in range(41, 60):
        np.testing.assert_allclose(compiled(draw(n, 4)), function(draw(n, 4)), atol=1e-11)
    assert not calls


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * isinstance(x.shape[0], int) * x.shape[0],
        lambda x: x * isinstance(nd.size(x, 0), int) * len(f"{nd.size(x)}"),
        lambda x: sum(row for row in x) + nd.zeros(4),
        lambda x: x * len(str(len(x[1:]))),
        lambda x: x * (x[::2].size % 3),
        lambda x: nd.squeeze(x[1:]),
        lambda x: nd.diagonal(x) + 1,
        lambda x: nd.sum(nd.stack(nd.array_split(x.ravel(), 2)), 0),
        lambda x: x * x[:, :2].T.flags.f_contiguous,
    ],
)
def test_python_that_needs_sizes_gets_them(function):
    compiled = nd.jit(function)
    for n in SIZES:
        got, want = compiled(draw(n, 4)), function(draw(n, 4))
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, atol=1e-12)


def test_a_function_that_reads_a_shape_is_traced_once_for_each():
    compiled, calls = count_traces(lambda x: x / x.shape[0])
    for n in (5, 7, 9, 7):
        compiled(draw(n))
    assert len(calls) == 3


def test_sizes_that_were_equal_may_differ():
    compiled = nd.jit(lambda x, y: (x[:, None] * y, x[:3] + y[:3]))
    for m, n in [(4, 4), (5, 5), (6, 7), (7, 6), (1, 3), (8, 8)]:
        got, x, y = compiled(draw(m), draw(n)), draw(m), draw(n)
        assert [*map(nd.array_equal, got, (x[:, None] * y, x[:3] + y[:3]))] == [True, True]
    with pytest.raises(nd.ShapeError, match=r"\(2,\) and \(3,\)"):
        compiled(draw(2), draw(9))


def test_a_write_through_a_reshape_reaches_what_it_does_in_a_plain_call():
    def write(x):
        y = x + 1
        y[:, :4].reshape(-1)[0] = 100
        return y

    compiled = nd.jit(write)
    for n in (6, 7, 4, 3, 9):
        assert nd.array_equal(compiled(draw(2, n)), write(draw(2, n)))


def test_a_write_through_a_conversion_does_so_too():
    def write(x):
        nd.ascontiguousarray(x[::4])[:] = 9
        return x.sum()

    compiled = nd.jit(write)
    assert [compiled(nd.ones(n)) for n in (6, 7, 8, 3)] == [6, 7, 8, 11]


def test_a_function_may_take_more_shapes_where_it_knows_them():
    compiled = nd.jit(nd.cross)
    for shape in ((4, 2), (5, 3), (6, 3), (4, 2), (7, 2)):
        assert nd.array_equal(
            compiled(draw(*shape), -nd.ones(shape)), nd.cross(draw(*shape), -nd.ones(shape))
        )


def test_overlapping_arguments():
    def shift(a, b):
        a += 1
        return b * 2

    compiled = nd.jit(shift)
    for n, overlaps in itertools.product((5, 6, 7), (False, True)):
        x, y = draw(2 * n), draw(2 * n)
        parts = (slice(n), slice(1, n + 1) if overlaps else slice(n, None))
        assert nd.array_equal(compiled(x[parts[0]], x[parts[1]]), shift(y[parts[0]], y[parts[1]]))
        assert nd.array_equal(x, y)


def test_a_graph_has_one_plan_that_stays_fused():
    sd = nd.SameDiff()
    past, new = (sd.placeholder(name, nd.float64, (3, None)) for name in ("past", "new"))
    mask = nd.arange(nd.size(past, 1) + nd.size(new, 1)) * 0.5
    y = nd.nn.softmax(
        nd.concat([past, new], 1) + mask + sd.constant("table", draw(30))[: nd.size(mask)]
    )
    plans = set()
    for m, n in [(4, 2), (9, 3), (2, 20)]:
        feeds = {"past": draw(3, m), "new": draw(3, n)}
        whole = nd.concat([*feeds.values()], 1) + nd.arange(m + n) * 0.5 + draw(30)[: m + n]
        np.testing.assert_allclose(y.eval(feeds), nd.nn.softmax(whole))
        plans.add(sd.plan(feeds, y)._plan)
    assert len(plans) == 1
    assert sd.plan(feeds, y).steps[-1].op.startswith("fused[")
    assert "add, add, max" in sd.plan(feeds, y).steps[-1].op
    with pytest.raises(nd.ShapeError, match="33"):
        y.eval({"past": draw(3, 30), "new": draw(3, 3)})


def test_a_long_chain_and_a_small_loop_stay_machine_code():
    def smooth(u):
        return (u[2:] + u[:-2] - 2 * u[1:-1]) * 0.1 + u[1:-1]

    def iterate(x):
        return nd.fori_loop(0, 5000, lambda _, x: x * 0.5 + 1, x)

    for function, sizes in ((smooth, (1 << 20, 1 << 21, 9)), (iterate, (3, 4, 5))):
        compiled = nd.jit(function)
        for n in sizes:
            assert nd.array_equal(compiled(draw(n)), function(draw(n)))
            assert any(step.op.startswith("compiled") for step in compiled.plan(draw(n)).steps)


@pytest.mark.parametrize("seed", range(200))
def test_guards_admit_only_sizes_for_which_the_answers_hold(seed):
    rng, env = random.Random(seed), ShapeEnvironment()
    symbols = [env.add_argument(rng.randint(2, 12)) for _ in range(2)]
    terms = [(env.expand(s), operator.itemgetter(place)) for place, s in enumerate(symbols)]
    terms += [(n, lambda _, n=n: n) for n in rng.sample(range(-6, 9), 3)]
    functions = [(f, f) for f in (operator.add, operator.sub, operator.mul)]
    functions += [(env.maximum, max), (env.minimum, min), (env.floor_divide, operator.floordiv)]
    functions += [(env.is_at_least, operator.ge), (env.is_equal, operator.eq)]
    for _ in range(7):
        (own, plain), (a, f), (b, g) = rng.choice(functions), *rng.choices(terms, k=2)
        if (found := own(a, b)) is not None:
            terms.append(
                (found + 0, lambda sizes, plain=plain, f=f, g=g: plain(f(sizes), g(sizes)))
            )
    assert env.admits([env.hints[s] for s in symbols])
    for sizes in filter(env.admits, itertools.product(range(2, 15), repeat=2)):
        values = dict(zip(symbols, sizes, strict=True))
        for atom, function, a, b in env._derived:
            values[atom] = function(evaluate(a, values), evaluate(b, values))
        assert [evaluate(x, values) for x, _ in terms] == [f(sizes) for _, f in terms]


def write_and_read(cache, row, place):
    before = cache[1, place].sum()
    cache[1, place] = row
    cache[0, 0] += 1
    return cache[1, : place + 1].sum(0), before


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_a_cache_is_written_as_in_a_plain_call(captured, order):
    cache, plain = nd.asarray(draw(2, 300, 4), order=order), draw(2, 300, 4)
    step = nd.jit((lambda _, *rest: write_and_read(cache, *rest)) if captured else write_and_read)
    for place in range(5):
        got, want = (
            step(None if captured else cache, draw(4), place),
            write_and_read(plain, draw(4), place),
        )
        np.testing.assert_allclose(got[0], want[0])
        assert got[1] == want[1]
        assert nd.array_equal(cache, plain)


def test_an_update_in_place_leaves_other_values_alone():
    def update(x):
        old, other = x.copy(), x.at[0].set(7)
        x[1] = 5
        return old, other, x[:2]

    x = nd.zeros(1000)
    value, pull_back = nd.vjp(lambda y: (y * y).sum(), x)
    results = nd.jit(update)(x)
    x[:2] += 1
    assert [y[:2].tolist() for y in (*results, x)] == [[0, 0], [7, 0], [0, 5], [1, 6]]
    assert value == 0
    assert not pull_back(1.0)[0].any()


def test_a_cache_is_not_copied():
    cache = nd.zeros((2, 1 << 20, 4))
    step = nd.jit(write_and_read)
    nd.release_memory()
    step(cache, draw(4), 1 << 19)
    assert nd.release_memory() < cache.nbytes // 4


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: nd.zeros_like(x + y),
        lambda x, y: (x[5], y * 2)[1],
        nd.grad(lambda x, y: x.sum() + nd.stop_gradient(x @ y)),
    ],
)
def test_shapes_are_checked_where_no_value_is_needed(function):
    compiled = nd.jit(function)
    for n in (7, 8, 9):
        assert nd.array_equal(compiled(draw(n), draw(n)), function(draw(n), draw(n)))
    with pytest.raises((nd.ShapeError, IndexError)):
        compiled(draw(4), draw(3))


def test_a_size_may_first_arise_in_a_node_that_is_dropped():
    compiled = nd.jit(lambda x: (x[:-1], nd.sin(x[1:]) * 2)[1])
    for n in (5, 6, 7):
        assert nd.array_equal(compiled(draw(n)), nd.sin(draw(n)[1:]) * 2)
