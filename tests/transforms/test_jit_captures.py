"""A compiled function sees the present state of all that it takes from outside, and seldom traces again."""

import collections
import copy
import dataclasses
import functools
import random
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import numpy as np
import pytest
from scipy.sparse import csr_array

import nd4py as nd

USES = {
    "product": lambda x, w: x @ w,
    "view": lambda x, w: x * w.T[1:2],
    "derived": lambda x, w: x + (w * 2).sum(),
    "element": lambda x, w: x * w[0, 1],
    "number": lambda x, w: x * float(w[0, 1]),
    "choice": lambda x, w: x if w.max() > 1.5 else -x,
    "mask": lambda x, w: x[: len(x[w[0] > 1.5])].sum(),
    "copy": lambda x, w: x + nd.array([w[0], w[1]]),
    "result": lambda x, w: w,
    "NumPy": lambda x, w: x * np.linalg.norm(w),
    "loop": lambda x, w: nd.fori_loop(0, 2, lambda i, h: nd.tanh(h @ w / 99) + w[0], x),
    "start of a loop": lambda x, w: nd.scan(lambda c, v: (c + v, None), w[0], x)[0],
    "gradient": lambda x, w: nd.grad(lambda v: nd.sum(v * v * x))(w),
    "vmap": lambda x, w: nd.vmap(lambda row: row @ x)(w),
    "composite op": lambda x, w: x + nd.nn.softmax(w),
}


def over_numpy(shape):
    return nd.asarray(np.ones(shape))


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("make", [nd.ones, np.ones, over_numpy])
@pytest.mark.parametrize("name", USES)
def test_a_captured_array_is_read_at_each_call(name, make, size):
    w, x, use = make((size, size)), nd.linspace(0, 1, size), USES[name]
    compiled = nd.jit(lambda x: use(x, w))
    for turn in range(4):
        np.testing.assert_allclose(compiled(x), use(x, w), rtol=1e-12)
        w[0, turn % 3] += 1


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.fill(2),
        lambda w: w.T[::-1].__setitem__(..., 2),
        lambda w: nd.add(w, w, out=w),
        lambda w: w.__setitem__(w > 0, 2),
        lambda w: np.asarray(w).fill(2),
        lambda w: np.from_dlpack(w).fill(2),
        nd.jit(lambda w: w.fill(2)),
    ],
)
def test_packed_weights_follow_each_kind_of_write(write):
    w, x = nd.ones((40, 40)), nd.ones((8, 40))
    compiled = nd.jit(lambda x: x @ w)
    assert compiled(x)[0, 0] == 40
    write(w)
    assert compiled(x)[0, 0] == 80


@pytest.mark.parametrize(
    ("make", "use", "most"),
    [
        (nd.ones, "x * w[0]", 2),
        (nd.ones, "x @ w", 2),
        (nd.ones, "x + (w**2).sum()", 2),
        (over_numpy, "x @ w", 1),
        (np.ones, "w.T @ x + nd.dot(x, w) * w.shape[0] * len(w)", 1),
    ],
)
def test_changing_arrays_do_not_trace_again_and_again(make, use, most):
    scope = {"nd": nd, "w": make((40, 40)), "traces": []}
    function = eval(f"lambda x: (traces.append(1), {use})[1]", scope)
    compiled, x = nd.jit(function), nd.ones(40)
    for _ in range(5):
        scope["w"] += 1
        got = compiled(x)
    assert len(scope["traces"]) <= most
    np.testing.assert_allclose(got, function(x))


@pytest.mark.parametrize("make", [nd.zeros, np.zeros])
def test_a_captured_array_is_written_at_each_call(make):
    count, total = make(1), nd.zeros((2, 2))

    def step(x):
        count[0] += 1
        total[0] += x * count
        return total.sum()

    compiled = nd.jit(step)
    assert [compiled(nd.ones(2)) for _ in range(3)] == [2, 6, 12]
    assert (count.tolist(), total.tolist()) == ([3], [[6, 6], [0, 0]])


def test_an_argument_that_is_also_captured():
    w = nd.zeros(2)
    step = nd.jit(lambda x: (x.__iadd__(1), w.sum())[1])
    assert [step(nd.zeros(2)), step(w), step(w), step(nd.zeros(2))] == [0, 2, 4, 4]


def test_arrays_that_the_function_makes_start_anew():
    def step(x):
        total = nd.asarray(np.zeros(2))
        total += x
        return total

    compiled = nd.jit(step)
    assert [compiled(nd.ones(2)).tolist() for _ in range(2)] == [[1, 1]] * 2


RATE = 1.0


def scale(x):
    return x * RATE


class Model:
    gain = 1.0

    def __init__(self):
        self.layers, self.calls, self.history = [{"w": nd.ones(1)}], 0, []

    @property
    def bias(self):
        return self.layers[0].get("b", 0.0)

    def __call__(self, x):
        self.calls += 1
        self.history.append(x.shape)
        for layer in self.layers:
            x = x * layer["w"]
        return scale(x) * self.gain + self.bias


@pytest.mark.parametrize(
    "change",
    [
        lambda model, patch: patch.setitem(globals(), "RATE", 3.0),
        lambda model, patch: patch.setitem(globals(), "scale", lambda x: 3 * x),
        lambda model, patch: patch.setattr(Model, "gain", 3.0),
        lambda model, patch: setattr(model, "gain", 3.0),
        lambda model, patch: setattr(model, "layers", [{"w": 3}]),
        lambda model, patch: model.layers.append({"w": 3}),
        lambda model, patch: model.layers[0].update(w=nd.full(1, 3)),
        lambda model, patch: model.layers[0].update(b=2),
    ],
)
@pytest.mark.parametrize(
    "compile",
    [
        nd.jit,
        lambda model: nd.jit(model.__call__),
        lambda model: nd.jit(lambda x: model(x)),
        lambda model: nd.jit(nd.vmap(functools.partial(Model.__call__, model))),
        lambda model: functools.partial(nd.jit(Model.__call__, static_argnums=0), model),
    ],
)
def test_a_new_binding_traces_again(compile, change, monkeypatch):
    model, x = Model(), nd.ones((1, 1))
    compiled = compile(model)
    assert (compiled(x), compiled(x), model.calls) == (1, 1, 1)
    change(model, monkeypatch)
    assert (compiled(x), compiled(x), model.calls) == (3, 3, 2)


def test_what_the_function_does_not_read_is_free_to_change():
    settings, options, counts = {"rate": 2.0, "step": 0}, types.SimpleNamespace(a=1, b=1), [0]

    @nd.jit
    def step(x):
        counts[0] += 1
        return x * settings["rate"] * options.a

    for turn in range(3):
        settings.update(step=turn, rate=4.0 / 2)
        options.b = turn
        assert step(1.0) == 2
    assert counts == [1]


def test_state_that_the_function_changes_and_reads():
    clock = 0

    @nd.jit
    def tick(x):
        nonlocal clock
        clock += 1
        return x * clock

    assert [tick(1) for _ in range(3)] == [1, 2, 3]


def test_a_graph_that_changes_under_a_compiled_function():
    sd = nd.SameDiff()
    w, x = sd.var("w", 1.0), sd.placeholder("x", nd.float64, (None,))
    y = (x * w).rename("y")
    nd.loss.mean_squared_error(x * 2, y)
    run = nd.jit(lambda x: sd.output({"x": x}, "y")["y"] + sd.output({"x": [1]}, "y")["y"])
    assert run(nd.ones(1)) == 2
    sd.fit({"x": [1.0]}, updater=nd.train.Sgd(0.5))
    assert run(nd.ones(1)) == 4
    w.set_array(5)
    assert run(nd.ones(1)) == 10
    sd.replace_arg("y", 1, x)
    assert run(nd.ones(1)) == 2


def test_a_generator_that_is_seeded_inside_starts_anew():
    def draw(x):
        rng = nd.random.default_rng(3)
        noise = rng.normal(size=4) + rng.spawn(1)[0].random(4)
        return nd.nn.dropout(x + noise, rng=rng)

    want, x = draw(nd.zeros(4)).tolist(), nd.zeros((2, 4))
    compiled = nd.jit(draw)
    assert [compiled(x[0]).tolist() for _ in range(2)] == nd.vmap(draw)(x).tolist() == [want] * 2
    assert nd.scan(lambda _, row: (None, draw(row)), None, x)[1].tolist() == [want] * 2


def test_other_generators_go_on():
    ours, theirs, counter = nd.random.default_rng(0), np.random.default_rng(0), iter(range(9))
    for draw in (
        lambda: nd.random.default_rng().random(),
        lambda: ours.spawn(1)[0].random(),
        lambda: theirs.random(),
        lambda: np.random.rand(),
        lambda: np.random.default_rng().random(),
        lambda: random.random(),
        lambda: next(counter),
    ):
        compiled = nd.jit(draw)
        assert compiled() != compiled()


def test_a_generator_as_an_argument_gives_the_plain_numbers():
    def draw(x, rng):
        x = x + rng.normal(size=5)
        rng.shuffle(x)
        return x + rng.choice(5, p=nd.nn.softmax(x)) + rng.dirichlet([1, 2])[0]

    compiled, x = nd.jit(draw), nd.zeros(5)
    for seed in (0, 1):
        first, second = nd.random.default_rng(seed), nd.random.default_rng(seed)
        for _ in range(2):
            np.testing.assert_allclose(compiled(x, first), draw(x, second))


def test_traced_probabilities_are_checked():
    rng = nd.random.default_rng(0)
    with pytest.raises(ValueError, match=r"choice: p must sum to 1, got 2"):
        nd.jit(lambda p: rng.choice(2, p=p))(nd.ones(2))


@pytest.mark.parametrize("dtype", [float, int])
def test_a_numpy_buffer_that_the_function_rewrites(dtype):
    unit = np.zeros(3, dtype)

    def columns(x):
        found = []
        for place in range(3):
            unit[place] = 1
            found.append(x @ unit)
            unit[place] = 0
        return found

    compiled, x = nd.jit(columns), nd.arange(1.0, 4)
    assert compiled(x) == compiled(x) == [1, 2, 3]
    unit[2] = 1
    assert compiled(x) == [4, 5, 3]


def test_state_that_is_reset_between_calls():
    clock, flag = types.SimpleNamespace(t=0), nd.zeros(1)

    @nd.jit
    def tick(x):
        clock.t += 1
        np.copyto(flag, 1.0)
        return x * clock.t

    for _ in range(3):
        clock.t, flag[0] = 0, 0
        assert ([tick(1), tick(1)], clock.t, flag[0]) == ([1, 2], 2, 1)


def test_traced_values_that_are_bound_to_outer_names():
    class Optimizer:
        def __init__(self):
            self.w, self.velocity, self.log = nd.zeros(2), None, {"last": [0]}

        def step(self, grad):
            nonlocal total
            if self.velocity is None:
                self.velocity = nd.zeros(2)
            self.velocity += grad
            self.w = self.w - self.velocity
            self.log["last"][0] = self.w.sum()
            total += grad.sum()

    total, optimizer = 0.0, Optimizer()
    step = nd.jit(optimizer.step)
    for _ in range(3):
        step(nd.ones(2))
    assert (optimizer.w.tolist(), optimizer.log, total) == ([-6, -6], {"last": [-12]}, 6)


@dataclasses.dataclass
class Settings:
    rate: float = 1.0


def match_rate(settings):
    match settings:
        case types.SimpleNamespace(rate=rate):
            return rate


def set_item(container, key):
    return lambda: container.__setitem__(key, 2)


def list_ways_to_read():
    """Yield a function that reads a 1, and one that makes that a 2."""
    tree, plain, empty, kind = Settings(), Model(), Model(), type("Kind", (), {"rate": 1})
    space, local, variable = types.SimpleNamespace(rate=1), threading.local(), ContextVar("rate")
    plain.rate = local.rate = 1
    variable.set(1)
    table, chain, get, weak = {0: 1}, collections.ChainMap({0: 1}), {0: 1}.get, weakref.ref(plain)
    records, swapped, sparse = np.ones(1, [("m", "f8")]), np.ones(1, ">f8"), csr_array([[1.0]])
    rows, child = np.ones((3, 1)), type("Child", (Model,), {})()
    yield lambda: child.gain, lambda: setattr(type(child), "gain", 2)
    yield lambda: nd.tree_map(abs, tree).rate, lambda: setattr(tree, "rate", 2)
    yield lambda: match_rate(space), lambda: setattr(space, "rate", 2)
    yield lambda: getattr(kind, "RATE".lower()), lambda: setattr(kind, "rate", 2)
    yield lambda: 1 + hasattr(empty, "rate"), lambda: setattr(empty, "rate", 2)
    yield lambda: weak().rate, lambda: setattr(plain, "rate", 2)
    yield lambda: local.rate, lambda: setattr(local, "rate", 2)
    yield lambda: variable.get(), lambda: variable.set(2)
    yield lambda: table.get(0, 5), set_item(table, 0)
    yield lambda: chain[0], set_item(chain, 0)
    yield lambda: get(0), set_item(get.__self__, 0)
    yield lambda: records["m"].sum(), set_item(records, "m")
    yield lambda: swapped.sum(), set_item(swapped, 0)
    yield lambda: sparse.sum(), set_item(sparse.data, 0)
    yield lambda: rows[1].sum(), set_item(rows, 1)
    yield lambda: rows[2][0], set_item(rows, 2)


def test_other_ways_to_read_state():
    for turn, (read, change) in enumerate(list_ways_to_read()):
        compiled = nd.jit(read)
        before = compiled()
        change()
        assert (turn, before, compiled()) == (turn, 1, 2)


def test_flags_keep_a_plan_for_each_value_and_old_arrays_are_let_go():
    state, traces = {"training": True, "epoch": 0, "w": np.ones(3)}, 0

    @nd.jit
    def step(x):
        nonlocal traces
        traces = traces + 1
        return getattr(nd, "sum".lower())(x) * state["w"] * (2 if state.get("training") else 1)

    for epoch in range(6):
        state.update(epoch=epoch, training=epoch % 2 == 0)
        assert step(nd.ones(1))[0] == 2 - epoch % 2
    old, state["w"] = weakref.ref(state["w"]), np.zeros(3)
    assert (traces, step(nd.ones(2))[0], old()) == (2, 0, None)


def test_a_function_that_needs_the_values_of_a_changing_array():
    w = nd.ones(2)

    def into_numpy(x):
        buffer = np.zeros(2)
        buffer[0] = w[0]
        return x * buffer[0]

    def forgiving(x):
        try:
            return x * float(w[0])
        except Exception:
            return -x

    for compiled in map(nd.jit, (into_numpy, forgiving)):
        for value in (1, 2, 3):
            w[0] = value
            assert compiled(1.0) == value


def test_only_the_written_view_of_a_captured_array_is_written_back():
    rows = nd.zeros((2, 5000))

    def count(row):
        step = nd.jit(lambda: row.__iadd__(1)[0])
        for _ in range(300):
            step()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(count, rows))
    assert (rows == 300).all()


def test_threads_that_write_to_different_rows_lose_nothing():
    rows = nd.zeros((2, 5000))
    step = nd.jit(lambda i: rows[i].__iadd__(1)[0])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda i: [step(i) for _ in range(300)], range(2)))
    assert (rows == 300).all()


def test_numpy_cannot_read_an_argument_that_was_written():
    w = np.ones(2)
    with pytest.raises(nd.GraphError, match="NumPy cannot see a traced write"):
        nd.jit(lambda x: x.__iadd__(1) * w.sum())(w)


def test_the_state_of_an_outer_generator_is_not_read_in_a_trace():
    rng = nd.random.default_rng(0)
    with pytest.raises(nd.GraphError, match="state must be read or copied outside"):
        nd.jit(lambda: copy.copy(rng).random())()
    x, same = nd.jit(lambda rng: (rng.random(), rng))(rng)
    assert (x, same) == (nd.random.default_rng(0).random(), rng)
