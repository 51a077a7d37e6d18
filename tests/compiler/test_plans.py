"""What the compiler makes of a graph, and how its plans run."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nd4py as nd
from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.plans.lib import flatten


def steps(function, *shapes):
    """Return the names of the steps of a plan for float32 inputs."""
    graph = LoweringTrace()
    results, _ = flatten(function(*(graph.feed(nd.float32, shape) for shape in shapes)))
    return [op.name for op, *_ in make_plan(graph, results).steps]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: nd.tanh(x * 2 + y) > 0,
        lambda x, y: nd.sum(nd.exp(x - y)),
        lambda x, y: nd.nn.softmax(x + y),
        lambda x, y: (x - nd.mean(x, -1, keepdims=True)).astype(nd.float16) * y,
    ],
)
def test_a_chain_and_its_reductions_are_one_kernel(function):
    assert steps(function, (500, 20), (500, 20)) == ["fused kernel"]


@pytest.mark.parametrize(
    "loss",
    [
        nd.loss.mean_squared_error,
        nd.loss.huber,
        nd.loss.sigmoid_cross_entropy,
        nd.loss.softmax_cross_entropy,
    ],
)
def test_a_loss_with_its_gradient_is_one_kernel(loss):
    names = steps(nd.value_and_grad(loss, 1), (500, 20), (500, 20))
    assert names.count("fused kernel") == 1
    assert names[1:] in ([], ["divide"])  # of the scalar sum


def test_constant_dead_and_repeated_nodes_are_dropped():
    def function(x):
        nd.exp(x)
        return (x @ x) @ (x @ x) * nd.exp(nd.zeros_like(x[0, 0]))

    assert steps(function, (3, 3)) == ["matmul", "matmul"]


def test_rewrite_rules_keep_the_bits():
    x = nd.asarray([-0.0, np.nan, np.inf, 1e-310, 0.1])

    def function(x):
        return x * 1, x + 0, x * 0, x * -0.0, x**1, x**2, x - x, x / 3, nd.where(False, 1, x)

    for got, wanted in zip(nd.jit(function)(x), function(x), strict=True):
        assert repr(got.tolist()) == repr(wanted.tolist())


def experts(x, ids):
    parts = nd.dynamic_partition(x, ids, 3)
    places = nd.dynamic_partition(nd.arange(len(x)), ids, 3)
    y = nd.dynamic_stitch(places, [nd.nn.softmax(part * k, 0) for k, part in enumerate(parts)])
    _, index, counts = nd.unique_with_counts(ids)
    return nd.loss.huber(x, y, 1 / nd.take(counts, index)[:, None]) + nd.sum(nd.arange(nd.max(ids)))


def test_sizes_that_depend_on_data_compile_once():
    traces = []
    eager = nd.value_and_grad(experts)
    compiled = nd.jit(lambda *inputs: traces.append(1) or eager(*inputs))
    rng = np.random.default_rng(0)
    for used in (3, 1, 2, 3):  # some parts are empty
        inputs = nd.asarray(rng.normal(size=(40, 3))), nd.asarray(rng.integers(used, size=40))
        for got, wanted in zip(compiled(*inputs), eager(*inputs), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-12, atol=1e-15)
        with pytest.raises(IndexError, match="got 3"):
            compiled(inputs[0], nd.full(40, 3))
    assert len(traces) == 1


def test_inference_at_run_time_leaves_other_sizes_alone():
    def function(x, ids):
        (part,) = nd.dynamic_partition(x, ids, 1)
        return nd.sum(part[:, None, None, None, None] ** 2) + nd.sum(nd.tanh(x) * x)

    inputs = nd.asarray([1.0, 2.0, 3.0]), nd.zeros(3, nd.int32)
    got, wanted = nd.jit(nd.grad(function))(*inputs), nd.grad(function)(*inputs)
    np.testing.assert_allclose(got, wanted, rtol=1e-14)


def test_one_plan_from_several_threads():
    compiled, rng = nd.jit(nd.grad(experts)), np.random.default_rng(1)
    cases = [(rng.normal(size=(4000, 8)), rng.integers(3, size=4000)) for _ in range(4)]
    wanted = [np.asarray(compiled(*case)).tobytes() for case in cases]
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda case: np.asarray(compiled(*case)).tobytes(), cases * 25))
    assert got == wanted * 25


def test_threads_trace_at_the_same_time():
    def work(k):
        return nd.jit(nd.grad(lambda x: nd.loss.l2(x * k)))(nd.ones(k)).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(60))) == [[k * k] * k for k in range(60)]


def test_a_long_trace_needs_no_recursion():
    def chain(x):
        for _ in range(2500):
            x = -x + 1
        return nd.sum(x)

    value, grad = nd.value_and_grad(chain)(nd.asarray([3.0]))
    assert (value.item(), grad.tolist()) == (3, [1])
    assert nd.jit(chain)(nd.asarray([3.0])).item() == 3


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("matmul", lambda part: part @ nd.ones(3)),
        ("matmul", lambda part: nd.ones((2, 3)) @ part),
        ("dynamic_stitch", lambda part: nd.dynamic_stitch([[0, 1, 2]], [part])),
    ],
)
def test_a_plan_for_gradients_alone_keeps_the_shape_checks(name, use):
    gradient = nd.jit(nd.grad(lambda x, ids: nd.sum(use(nd.dynamic_partition(x, ids, 2)[0]))))
    x = nd.ones(3)
    assert gradient(x, nd.asarray([0, 0, 0])).min().item() >= 1
    with pytest.raises(nd.ShapeError, match=f"^{name}: "):
        gradient(x, nd.asarray([0, 1, 1]))


def test_a_fused_domain_that_overflows_is_refused():
    tall = nd.broadcast_to(nd.asarray(1.0), (2**32, 1))
    with pytest.raises(nd.ShapeError, match="too large"):
        nd.jit(lambda z: nd.sum(z * z.T + 1))(tall)


def test_an_exponent_broadcast_to_nothing_is_not_checked():
    power = nd.jit(lambda x, e: x ** nd.broadcast_to(e, (0,)))
    assert power(nd.asarray(2), nd.asarray(-1)).shape == (0,)
