"""What surrounds a script: arguments, globals, errors, the cache, and the rest of the engine."""

import collections
import fractions
import gc
import linecache
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from support import interrupt_soon

import nd4py as nd

RATE, TABLE = 2.0, np.ones(3)


@nd.script
def total(x, start=0.0):
    for value in x:
        start += value * value
    return start


def test_results_are_of_the_arguments_library():
    double = nd.script(lambda x: (x * 2, x[0], len(x)))
    assert [type(y) for y in double(np.ones(2))] == [np.ndarray, np.float64, int]
    assert [type(y) for y in double(nd.ones(2))] == [nd.NDArray, nd.NDArray, int]


@pytest.mark.parametrize("make", [np.ones, nd.ones])
def test_an_argument_comes_back_as_itself_and_a_view_keeps_it_alive(make):
    x = make(5)
    same, view = nd.script(lambda x: (x, x[1:]))(x)
    assert same is x
    view[0] = 7
    assert x[1] == 7
    del x, same
    assert view.tolist() == [7, 1, 1, 1]


def test_sizes_do_not_compile_again_but_types_do():
    compiled = nd.script(total.__wrapped__)
    assert [compiled(np.ones(n)) for n in (2, 1, 0, 5)] == [2, 1, 0, 5]
    assert len(compiled._executables) == 1
    assert compiled(start=1, x=np.ones(2, int)) == 3
    assert len(compiled._executables) == 2


def test_globals_and_closures_are_read_at_each_call(monkeypatch):
    def helper(x):
        return x

    compiled = nd.script(lambda x: helper(x) * RATE + TABLE[0])
    for rate in (2.0, 3.0, 4.0, 5):
        monkeypatch.setitem(globals(), "RATE", rate)
        monkeypatch.setitem(globals(), "TABLE", np.full(2, rate))
        assert compiled(1.0) == 2 * rate

    def helper(x):  # noqa: F811
        return -x

    assert compiled(1.0) == 0


def test_a_method_reads_the_attributes_of_its_object():
    class Spring:
        def __init__(self, stiffness):
            self.stiffness, self.state = stiffness, np.ones(2)

        @nd.script
        def step(self):
            self.state *= self.stiffness

    first, second = Spring(2), Spring(3)
    first.step(), second.step()
    first.stiffness = 5
    first.step()
    assert (first.state[0], second.state[0]) == (10, 3)


def test_a_rebound_method_and_a_changed_default_are_seen():
    class Gain:
        def __init__(self, factor):
            self.__factor = factor

        def apply(self, x, *, offset=0):
            return x * self.__factor + offset

    callback = Gain(2).apply
    compiled = nd.script(lambda x: callback(x))
    assert compiled(1) == 2
    callback = Gain(5).apply
    assert compiled(1) == 5
    Gain.apply.__kwdefaults__["offset"] = 1
    assert compiled(1) == 6


class Vector(collections.namedtuple("Vector", "x y")):
    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda x: 1 if x else 0, {}),
        (lambda x: len(x), {}),
        (lambda x: np.mean(x), collections.deque([1.0])),
        (lambda x: x == 0.5, fractions.Fraction(1, 2)),
        (lambda x: float(x), fractions.Fraction(1, 2)),
        (lambda x: x + x, Vector(1, 2)),
    ],
)
def test_an_object_with_state_or_operators_of_its_own_is_refused(function, argument):
    with pytest.raises(nd.ScriptError, match=type(argument).__name__):
        nd.script(function)(argument)


def test_a_list_is_shuffled_as_in_a_plain_call():
    def deal(generator):
        cards = list(range(20))
        generator.shuffle(cards)
        return cards

    assert (
        nd.script(deal)(nd.random.default_rng(1))
        == deal(nd.random.default_rng(1))
        != list(range(20))
    )


def test_a_seed_from_a_script_reaches_numpy():
    seed, draw = nd.script(lambda n: np.random.seed(n)), nd.script(lambda: np.random.rand())
    assert (seed(1), draw()) == (seed(1), draw()) != (seed(2), draw())


def test_draws_are_those_of_a_plain_call():
    def walk(generator):
        return (
            generator.random(),
            generator.normal(1, 2),
            generator.integers(0, 9, 3),
            generator.random(2),
        )

    for got, wanted in zip(
        nd.script(walk)(nd.random.default_rng(1)), walk(nd.random.default_rng(1)), strict=True
    ):
        np.testing.assert_array_equal(got, wanted)


def test_seeding_numpy_repeats_a_run():
    draw = nd.script(lambda: np.random.rand() + np.random.randn(2))
    np.random.seed(0)
    first, second = draw(), draw()
    np.random.seed(0)
    assert draw().tolist() == first.tolist() != second.tolist()


def test_an_error_names_its_line():
    @nd.script
    def last(x):
        return x[len(x)]

    with pytest.raises(IndexError, match="index 2 is out of range for axis 0 of size 2") as caught:
        last(np.ones(2))
    assert "return x[len(x)]" in caught.value.__notes__[0]


def with_dict(x):
    return {1: x}


def with_try(x):
    try:
        return x
    finally:
        pass


def with_changed_list(x):
    x.append(1)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (with_dict, "use arrays"),
        (with_try, "outside the script"),
        (with_changed_list, "build a new list"),
    ],
)
def test_what_cannot_be_compiled_is_refused_with_advice(function, advice):
    with pytest.raises(
        nd.ScriptError, match=f"(?s){advice}.*line {function.__code__.co_firstlineno + 1}"
    ):
        nd.script(function)([1])


def test_a_read_only_array_is_not_written():
    def clear(x):
        x[0] = 0

    x = np.ones(2)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        nd.script(clear)(x)
    assert x[0] == 1


def test_deep_recursion_is_an_error():
    @nd.script
    def descend(n):
        return 0 if n == 0 else descend(n - 1) + 1

    assert descend(500) == 500
    with pytest.raises(RecursionError):
        descend(-1)


def spin_while(n):
    while n:
        pass


def spin_for(n):
    x = 0.5
    for _ in range(n):
        x = 4 * x * (1 - x)
    return x


@pytest.mark.parametrize("function", [spin_while, spin_for])
def test_a_signal_stops_a_loop_that_holds_no_gil(function):
    compiled = nd.script(function)
    compiled(0)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt), interrupt_soon():
            compiled(2**62)
    finally:
        signal.signal(signal.SIGINT, before)


def test_threads_compile_and_run_one_script():
    compiled = nd.script(total.__wrapped__)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: compiled(np.ones(n, "fd"[n % 2])), range(8))) == list(
            range(8)
        )


def test_nothing_outlives_a_script_or_a_call():
    compiled, x = nd.script(lambda x, i: [x[1:], x + 1][i]), np.ones(3)
    compiled(x, 0)
    count = sys.getrefcount(x)
    for i in (0, 1):
        compiled(x, i)
    with pytest.raises(IndexError):
        compiled(x, 2)
    assert sys.getrefcount(x) == count
    library = weakref.ref(compiled._executables[0].library)
    del compiled
    gc.collect()
    assert library() is None


def test_pickles():
    assert pickle.loads(pickle.dumps(total)) is total
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(20))"
    stored = cloudpickle.dumps(nd.script(lambda n: sum(range(n))))
    assert subprocess.check_output([sys.executable, "-c", code], input=stored) == b"190\n"


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path, monkeypatch):
    monkeypatch.setenv("ND4PY_CACHE_DIR", str(tmp_path))
    assert nd.script(spin_for)(1) == 1
    (path,) = tmp_path.glob("scripts/*")
    code, written = path.read_bytes(), path.stat().st_mtime_ns
    assert nd.script(spin_for)(1) == 1
    assert path.stat().st_mtime_ns == written
    for damaged in (b"", code[:-9], code[:200] + bytes(99) + code[299:]):
        path.write_bytes(damaged)
        assert nd.script(spin_for)(1) == 1
        assert path.read_bytes() == code
    monkeypatch.setenv("ND4PY_CACHE_DIR", str(path))
    assert nd.script(spin_for)(1) == 1


def test_an_edited_file_is_not_taken_for_the_function(tmp_path):
    path, names = tmp_path / "edited.py", {}
    path.write_text("def f(x):\n    return x + 1\n")
    exec(compile(path.read_text(), path, "exec"), names)
    path.write_text("def f(x):\n    return x + 2\n")
    with pytest.raises(nd.ScriptError, match="import the module again"):
        nd.script(names["f"])(1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_and_compiles():
    assert total(np.ones(3)) == 3
    if not (child := os.fork()):
        os._exit(
            int(total(np.ones(3)) + nd.script(lambda x: (x + 1).sum())(np.ones(10**6)) != 2000003)
        )
    assert os.waitpid(child, 0)[1] == 0


def test_transformations_take_a_script_and_a_script_calls_jit():
    x = nd.array([1.0, 2.0])
    assert nd.jit(lambda x: total(x) + 1)(x) == 6
    assert nd.grad(total)(x).tolist() == [2, 4]
    assert nd.vmap(total)(nd.stack([x, 2 * x])).tolist() == [5, 20]
    double = nd.jit(lambda x: 2 * x)
    assert nd.script(lambda x: total(double(x)))(x) == 20


def test_explain_says_what_becomes_of_each_line():
    def step(x):
        x[1:] = 2 * x[:-1] + 1
        for i in range(len(x)):
            x[i] += 1
        return np.cumsum(x)

    x = np.ones(3)
    lines = nd.script(step).explain(x).splitlines()
    assert "on threads" in lines.pop(3)
    assert [line.split(None, 1)[1] for line in lines[::2]] == [
        "x[1:] = 2 * x[:-1] + 1",
        "for i in range(len(x)):",
        "return np.cumsum(x)",
    ]
    assert all(
        word in line
        for word, line in zip(("2 operations", "before", "plan"), lines[1::2], strict=True)
    )
    assert x.tolist() == [1, 1, 1]


def test_a_function_from_a_notebook_cell(monkeypatch):
    name, cell, names = "/no/such/kernel/123.py", "def f(x):\n    return x + 1\n", {}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    exec(compile(cell, name, "exec"), names)
    assert nd.script(names["f"])(1) == 2


@pytest.mark.parametrize("dtype", "? b B h H i I l L q Q e f d F D".split())  # noqa: SIM905
def test_each_type_of_numpy_comes_and_goes(dtype):
    x = np.arange(1, 4).astype(dtype)
    for _ in range(2):  # the second call knows the type
        results = nd.script(lambda x, first: (x[::-1], x.copy(), x[1], first))(x, x[0])
        for got, wanted in zip(results, (x[::-1], x, x[1], x[0]), strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_another_thread_runs_beside_a_long_loop():
    @nd.script
    def wait(flags):
        flags[0] = 1
        while not flags[1:].any():
            pass

    flags = np.zeros(2)
    thread = threading.Thread(target=wait, args=(flags,))
    thread.start()
    while not flags[0]:
        thread.join(0.001)
    flags[1] = 1
    thread.join()
    assert flags.all()


def test_keywords_and_defaults():
    compiled = nd.script(lambda a, /, b, c=3, d=4: (a, b, c, d))
    assert [compiled(1, 2), compiled(1, d=0, b=5), compiled(1, 2, 9)] == [
        (1, 2, 3, 4),
        (1, 5, 3, 0),
        (1, 2, 9, 4),
    ]
    for args, named in (
        ((1,), {}),
        ((1, 2), {"b": 2}),
        ((), {"a": 1, "b": 2}),
        ((1, 2), {"e": 0}),
        (range(5), {}),
    ):
        with pytest.raises(TypeError, match=r"<lambda>\(\): "):
            compiled(*args, **named)
