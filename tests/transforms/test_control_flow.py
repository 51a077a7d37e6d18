"""Branches and loops: in every form of execution, with gradients, and when they go wrong."""

import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import assert_close

import nd4py as nd
from nd4py._core.plans.lib import flatten

V = nd.asarray([0.5, -1.25, 2.0])
M = nd.asarray(np.random.default_rng(0).normal(size=(4, 3)))


def python_cond(pred, true_fun, false_fun, *operands):
    return (true_fun if pred else false_fun)(*operands)


def python_while(cond_fun, body_fun, value):
    while cond_fun(value):
        value = body_fun(value)
    return value


def python_scan(f, carry, xs, reverse=False):
    ys = []
    for x in xs[::-1] if reverse else xs:
        carry, y = f(carry, x)
        ys.append(y)
    return carry, nd.stack(ys[::-1] if reverse else ys)


class Python:
    cond, while_loop, scan = python_cond, python_while, python_scan


def newton(flow, v, m):
    target = nd.sum(m * m) + v * v
    return flow.while_loop(
        lambda x: nd.max(abs(x * x - target)) > 1e-3, lambda x: (x + target / x) / 2, target
    )


def rnn(flow, v, m, reverse=False):
    return flow.scan(lambda h, x: (nd.tanh(h * v + x), nd.sum(h * x)), v, m, reverse=reverse)


def nested(flow, v, m):
    def step(h, x):
        inner = flow.while_loop(lambda y: nd.sum(y * y) > 0.3, lambda y: nd.sin(y) * 0.6, h + x)
        return flow.cond(x[0] > 0, lambda: inner * v, lambda: inner - x), inner

    return flow.scan(step, v, m)


def growing(flow, v, m):
    def step(state):
        count, rows = state
        return count + 1, nd.concat([rows, nd.tanh(rows[-2:] * v)])

    return flow.while_loop(lambda state: state[0] < 3, step, (0, m))[1]


def filled(flow, v, m):
    def step(state):
        i, rows = state
        return i + 1, rows.at[i].set(rows[i - 1] * v + rows[i])

    return flow.while_loop(lambda state: state[0] < 4, step, (1, m))[1], m


def swapped(flow, v, m):
    return flow.scan(lambda pair, x: ((pair[1], pair[0] * x), pair[0]), (v, v), m)


def masked_rows(flow, v, m):
    return flow.scan(lambda total, x: (total + nd.sum(x[x > 0] ** 2), total), v[0], m)


PROGRAMS = [
    *(newton, rnn, nested, growing, filled, swapped, masked_rows),
    lambda flow, v, m: rnn(flow, v, m, reverse=True),
    lambda flow, v, m: flow.cond(v[0] > 0, lambda x: x[:2] * v, lambda x: -x, m),
    lambda flow, v, m: flow.cond(v[1] > 0, lambda: nd.sqrt(v[1]) * m, lambda: m * m),
    lambda flow, v, m: flow.while_loop(lambda x: x[0] > 9, lambda x: x * m[0], v),
]


def assert_trees(got, want):
    for x, y in zip(flatten(got)[0], flatten(want)[0], strict=True):
        assert_close(x, y, 500)


def total(results):
    return sum(nd.sum(nd.sin(x + 0.3)) for x in flatten(results)[0])


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_form_matches_pythons_own_control_flow(program):
    def ours(v, m):
        return program(nd, v, m)

    want = program(Python, V, M)
    grads = nd.grad(lambda v, m: total(program(Python, v, m)), (0, 1))(V, M)
    gradient = nd.grad(lambda v, m: total(ours(v, m)), (0, 1))
    for compiled in (lambda f: f, nd.jit):
        assert_trees(compiled(ours)(V, M), want)
        assert_trees(compiled(gradient)(V, M), grads)
    sd = nd.SameDiff()
    results = ours(
        sd.placeholder("v", nd.float64, None), sd.placeholder("m", nd.float64, None, None)
    )
    sd.set_outputs(flatten(results)[0])
    total(results).mark_as_loss()
    sd.create_grad_function("v")
    for graph in (sd, pickle.loads(pickle.dumps(sd)), sd.dup()):
        feeds = {"v": V, "m": M}
        assert_trees(graph.output(feeds), want)
        assert_trees(graph.calculate_gradients(feeds, "v", "m"), grads)
        assert_trees(graph.grad("v").eval(feeds), grads[0])


@pytest.mark.parametrize("program", PROGRAMS)
def test_second_derivatives(program):
    nd.testing.check_gradients(lambda v, m: flatten(program(nd, v, m))[0], V, M, rtol=1e-5)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("axes", [(0, None), (None, 0)])
def test_vmap_of_values_and_gradients(program, axes):
    def function(flow):
        return nd.value_and_grad(lambda v, m: total(program(flow, v, m)), (0, 1))

    pairs = [(V * k, M) if axes[0] == 0 else (V, M * k) for k in (1, -0.5, 2)]
    want = zip(*(flatten(function(Python)(*pair))[0] for pair in pairs), strict=True)
    inputs = [
        x[0] if axis is None else nd.stack(x)
        for x, axis in zip(zip(*pairs, strict=True), axes, strict=True)
    ]
    assert_trees(nd.jit(nd.vmap(function(nd), axes))(*inputs), list(map(nd.stack, want)))


def test_the_other_branch_does_not_run():
    safe = nd.jit(lambda x, i: nd.cond(i < 3, lambda: x[i], lambda: -1))
    assert [safe(V, i).item() for i in (2, 7)] == [2.0, -1.0]
    assert nd.vmap(safe, (None, 0))(V, nd.asarray([7, 0])).tolist() == [-1.0, 0.5]


def test_python_numbers_take_the_type_beside_them():
    x = nd.ones(3, nd.float32)
    for compiled in (lambda f: f, nd.jit):
        assert (
            compiled(lambda x: nd.scan(lambda c, v: (c + v, None), 0, x))(x)[0].dtype is nd.float32
        )
        assert compiled(lambda x: nd.cond(x[0] > 5, nd.sum, lambda _: 0, x))(x).dtype is nd.float32
        assert compiled(lambda x: nd.while_loop(lambda c: c < 2, lambda c: c + 0.75, 0))(x) == 2.25


def test_a_loop_without_steps_keeps_the_sizes_of_its_rows():
    def rows(x, count):
        kept = x[x > 0]
        return nd.sum(nd.scan(lambda c, _: (c, kept * 2), 0, length=count)[1], 0) + kept

    assert [nd.jit(rows)(V, count).tolist() for count in (0, 2)] == [[0.5, 2.0], [2.5, 10.0]]


def test_dicts_match_by_key():
    result = nd.while_loop(
        lambda s: s["i"] < 2, lambda s: {"x": s["x"] * 3, "i": s["i"] + 1}, {"i": 0, "x": 1}
    )
    assert {name: x.item() for name, x in result.items()} == {"i": 2, "x": 9}


def test_an_update_in_a_loop_leaves_the_callers_array_alone():
    x = nd.zeros(4)
    fill = nd.jit(
        lambda x: nd.scan(lambda rows, i: (rows.at[i].set(i), rows[0:2]), x, nd.arange(4))
    )
    for _ in range(2):
        last, seen = fill(x)
        assert (last.tolist(), seen.tolist()) == ([0, 1, 2, 3], [[0, 0], [0, 0], [0, 1], [0, 1]])
    assert not x.any()


def test_unused_parts_of_a_loop_are_dropped():
    first = nd.jit(
        lambda x: nd.scan(lambda c, v: ((c[0] + v, nd.exp(c[1])), nd.sin(v)), (0.0, 0.0), x)[0][0]
    )
    assert [step.op for step in first.plan(V).steps] == ["scan", "add"]


def test_threads_share_a_plan_with_a_loop():
    count = nd.jit(
        lambda n: nd.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] + s[0]), (0, 0))[1]
    )
    found = {}
    threads = [
        threading.Thread(target=lambda n=n: found.update({n: count(n).item()}))
        for n in range(9000, 9004)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {n: n * (n - 1) // 2 for n in range(9000, 9004)}


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: nd.cond(x > 0, nd.sin, nd.cos, x), nd.ShapeError, r"pred must be one truth .*\(3,\)"),
        (lambda x: nd.cond(x[0] > 0, nd.sum, nd.cos, x), nd.ShapeError, "cond: both branches must give"),
        (lambda x: nd.cond(x[0] > 0, nd.isnan, nd.cos, x), nd.DataTypeError, "got bool of shape .* float64"),
        (lambda x: nd.cond(x[0] > 0, lambda: (x, x), lambda: x), TypeError, r"nested like .*\*, got \(\*, \*\)"),
        (lambda x: nd.cond(x[0] > 0, x, x), TypeError, "cond: needs a function as true_fun"),
        (lambda x: nd.while_loop(nd.sum, nd.sin, x), nd.DataTypeError, "cond_fun's result must be bool"),
        (lambda x: nd.while_loop(nd.any, nd.sum, x), nd.ShapeError, "while_loop: each carried value must keep its"),
        (lambda x: nd.scan(lambda c, v: c, 0, x), TypeError, "scan: f must return a pair"),
        (lambda x: nd.scan(lambda c, v: (c, v), 0, (x, x[1:])), nd.ShapeError, r"a row per step.*\(3,\), got \(2,\)"),
        (lambda x: nd.scan(lambda c, v: (c, v), 0), ValueError, "scan: needs xs or length"),
        (lambda x: nd.scan(lambda c, v: (c, x[x > v]), 0, x), nd.ShapeError, "each step must give rows of one shape"),
        (lambda x: nd.scan(lambda i, v: (i + 2, x[i]), 0, x), IndexError, r"got 4 \(in the op made at .*test_con"),
    ],
)  # fmt: skip
def test_mistakes(function, error, message):
    compiled = nd.jit(function)
    for _ in range(2):  # a failed run leaves the plan usable
        with pytest.raises(error, match=message):
            compiled(V)


ENDLESS = """
import nd4py as nd
spin = nd.jit(lambda x: nd.while_loop(lambda v: v > 0, lambda v: v, x))
spin(-1.0)
try:
    print("ready", flush=True)
    spin(1.0)
except KeyboardInterrupt:
    print("stopped", spin(-2.0))
"""


def test_ctrl_c_stops_an_endless_loop():
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{ENDLESS}"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "stopped -2.0\n"
        finally:
            child.kill()


def repeated(function, count):
    return nd.scan(lambda carry, _: (carry, function()), 0, length=count)[1]


def test_nested_loops_never_repeat_a_draw():
    masks = repeated(lambda: repeated(lambda: nd.nn.dropout(nd.ones(60), 0.5), 6), 6)
    assert len({tuple(row) for row in masks.reshape(36, 60).tolist()}) == 36


def test_a_graph_that_a_trace_calls_with_arrays_draws_anew():
    sd = nd.SameDiff(seed=0)
    y = nd.nn.dropout(sd.var("x", nd.ones(60)), 0.5, training=True)
    first, second = repeated(y.eval, 2)
    assert (first != second).any()


def test_numbers_stay_weak_through_branches_and_loops():
    def scaled(x):
        factor = nd.cond(x[0] > 0, lambda: 1.0, lambda: 0.5)
        return x * factor * nd.while_loop(lambda n: n < x.sum(), lambda n: n + 1, 0)

    x = nd.ones(3, nd.float32)
    assert nd.jit(scaled)(x).dtype is nd.float32
    assert nd.jit(nd.grad(lambda x: nd.fori_loop(1, 4, lambda i, y: y * x * i, x)))(2.0) == 192


def test_the_gradient_of_branches_whose_sizes_differ_when_later_ops_tell_the_size():
    def total(x, flag):
        y = nd.cond(flag, lambda: nd.concat([x, x]), lambda: x * 5)
        return nd.reshape(y, (4,)) @ nd.arange(4.0)

    gradient = nd.jit(nd.grad(total))
    assert gradient(nd.ones(2), nd.asarray(True)).tolist() == [2, 4]
    assert gradient(nd.ones(4), nd.asarray(False)).tolist() == [0, 5, 10, 15]
