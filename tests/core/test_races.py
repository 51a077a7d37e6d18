"""Python threads that share arrays, functions and caches. `make sanitize-threads` runs these without a GIL."""

import contextlib
import sys
import sysconfig
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_python

import nd4py as nd
from nd4py._core.arrays.lib import get_version, next_level

THREADS = 4


@pytest.fixture(autouse=True)
def _switch_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def run_together(*functions):
    """Return the results of functions that start at one moment, each on a thread."""
    barrier = threading.Barrier(len(functions))

    def run(function):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))


def run_beside(change, *functions):
    """As `run_together`, while another thread calls `change` with 0, 1, 2 and so on."""
    done = threading.Event()

    def keep_changing():
        turn = 0
        while not done.is_set():
            change(turn)
            turn += 1

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(keep_changing)
        try:
            results = run_together(*functions)
        finally:
            done.set()
        changing.result()
    return results


USE_EVERYTHING = """
import sys
import nd4py as nd
from buildtools import namespaces
from tests.core.test_races import add_up

x = nd.eye(60)
nd.linalg.svd(x), nd.fft.fft(x), nd.jit(nd.grad(lambda x: nd.tanh(x).sum()))(x), nd.script(add_up)(x[0])
print(sys._is_gil_enabled())
"""


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_gil_stays_off():
    process = run_python(f"import sys; sys.path.append('tests/harness')\n{USE_EVERYTHING}")
    assert (process.stdout, process.stderr) == ("False\n", "")


def test_small_arrays_are_made_and_freed():
    shared = nd.arange(4)

    def count():
        total = nd.zeros(4, nd.int64)
        for _ in range(2000):
            total = total + shared[::-1] + shared[1]
        return total.tolist()

    assert run_together(*[count] * THREADS) == [[8000, 6000, 4000, 2000]] * THREADS


def test_each_view_is_counted():
    a = nd.arange(100)

    def make_views():
        for _ in range(2000):
            kept = a[1:], memoryview(a)
        return kept[0]

    views = run_together(*[make_views] * THREADS)
    with pytest.raises(ValueError, match=f"no views or exported buffers, got {THREADS};"):
        a.resize(101)
    del views
    a.resize(101)
    assert a.tolist() == [*range(100), 0]


def test_each_write_is_counted():
    a = nd.zeros(THREADS)
    before = get_version(a)

    def write(place):
        for turn in range(3000):
            a[place] = turn

    run_together(*[lambda place=place: write(place) for place in range(THREADS)])
    assert (get_version(a) - before, a.tolist()) == (3000 * THREADS, [2999] * THREADS)


def test_no_two_traces_get_one_level():
    levels = run_together(*[lambda: [next_level() for _ in range(5000)]] * THREADS)
    assert len({level for own in levels for level in own}) == 5000 * THREADS


def test_readers_see_one_shape_or_another():
    shapes = [(64,), (2, 2, 2, 2, 2, 2), (8, 8), (1, 4, 1, 4, 4)]
    a = nd.arange(64)

    def read():
        for _ in range(300):
            assert a.shape in shapes
            assert (a + 1).sum() == 2080
            assert a[...].reshape(-1).tolist() == [*range(64)]
            with contextlib.suppress(nd.ShapeError):
                assert nd.asarray([a, a]).sum() == 4032

    run_beside(lambda turn: setattr(a, "shape", shapes[turn % 4]), read, read)


def test_readers_see_one_size_or_another():
    sizes = [3, 500, 40, 9000]
    a = nd.arange(3)

    def resize(turn):
        with contextlib.suppress(ValueError):  # a reader has a view
            a.resize(sizes[turn % 4])

    def read():
        for _ in range(300):
            copy = a * 2
            assert (copy.size in sizes, copy[:3].tolist()) == (True, [0, 2, 4])
            assert a[1:3].tolist() == [1, 2]

    run_beside(resize, read, read)


def test_an_array_that_grows_while_its_list_is_read_is_refused():
    a = nd.ones(2)

    class Growing:
        def __array__(self, dtype=None, copy=None):
            a.resize(1000)
            return np.ones(2)

    with pytest.raises(
        nd.ShapeError, match=r"^asarray: the arrays in a sequence must keep their shapes"
    ):
        nd.asarray([a, Growing()])


def test_a_list_changes_while_it_is_converted():
    def make_rows(turn):
        return [[float(1 + turn % 2) for _ in range(50)] for _ in range(4)]

    rows = make_rows(0)

    def change(turn):
        rows[turn % 4].clear()
        rows[:] = make_rows(turn)

    def convert():
        found = set()
        for _ in range(1000):
            with contextlib.suppress(nd.ShapeError):
                found.update(nd.asarray(rows).reshape(-1).tolist())
        return found

    assert set().union(*run_beside(change, convert, convert)) <= {1.0, 2.0}


def test_tapes_borrow_an_array_that_is_written():
    weights = nd.full(1024, 3.0)

    def differentiate():
        for _ in range(20):
            grad = nd.grad(lambda x: (x * weights).sum() + (x[1:] * weights[1:]).sum())(
                nd.ones(1024)
            )
            assert grad.tolist() == [3] + [6] * 1023

    def write(turn):
        weights[turn % 1024 : turn % 1024] = 0.0  # it counts as a write, but races on no element

    run_beside(write, differentiate, differentiate, differentiate)


def test_chains_of_dlpack_owners_are_freed():
    def pass_around():
        source = np.arange(3.0)
        reference = weakref.ref(source)
        for _ in range(100):
            x = source
            for _ in range(5):
                x = np.from_dlpack(nd.from_dlpack(x))
        values = x.tolist()
        del x, source
        return values, reference()

    assert run_together(*[pass_around] * THREADS) == [([0, 1, 2], None)] * THREADS


def test_a_weak_reference_gives_no_dying_array():
    latest = [weakref.ref(nd.ones(100))]

    def replace(_turn):
        latest[0] = weakref.ref(nd.ones(100))

    def read():
        return {100.0 if (x := latest[0]()) is None else float(x.sum()) for _ in range(20_000)}

    assert run_beside(replace, read, read) == [{100}, {100}]


SCALE = {"factor": 2.0}


def test_a_guarded_value_is_replaced():
    scale = nd.jit(lambda x: x * SCALE["factor"])

    def replace(turn):
        SCALE["factor"] = float(2 + turn // 1000 % 2)

    def call():
        return {scale(nd.ones(2))[0].item() for _ in range(100)}

    assert set().union(*run_beside(replace, call, call)) <= {2, 3}


def test_functions_that_capture_one_array_compile_at_once():
    weights = nd.ones((40, 40))
    shared = nd.jit(lambda x: (x @ weights).sum())

    def call():
        own = nd.jit(lambda x: (x @ weights).sum())
        return [f(nd.ones((rows, 40))).item() for rows in range(1, 6) for f in (own, shared)]

    want = [1600 * rows for rows in range(1, 6) for _ in range(2)]
    assert run_beside(lambda _turn: shared.clear_cache(), call, call, call) == [want] * 3


def test_a_graph_gives_outputs_to_several_threads():
    sd = nd.SameDiff()
    y = (
        sd.placeholder("x", shape=(None, 3), dtype=nd.float64) @ sd.var("w", nd.ones((3, 2)))
    ).sum()

    def call():
        return [sd.output({"x": nd.ones((rows, 3))}, y.name)[y.name].item() for rows in range(50)]

    assert run_together(*[call] * THREADS) == [[6 * rows for rows in range(50)]] * THREADS


def test_a_generator_gives_each_key_once():
    rng = nd.random.default_rng(0)
    drawn = run_together(*[lambda: [float(rng.random()) for _ in range(500)]] * THREADS)
    alone = nd.random.default_rng(0)
    want = sorted(float(alone.random()) for _ in range(500 * THREADS))
    assert sorted(x for own in drawn for x in own) == want


def add_up(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


def test_a_script_compiles_while_it_runs():
    script = nd.script(add_up)

    def call(dtype):
        return {float(script(xp.ones(10, dtype))) for _ in range(200) for xp in (nd, np)}

    calls = [lambda dtype=dtype: call(dtype) for dtype in ("float32", "float64", "int32", "int64")]
    assert run_together(*calls) == [{10}] * 4


def halve(x):
    y = x + 1
    return y[:50], y[50:]


def test_results_that_share_a_buffer_die_in_two_threads():
    script = nd.script(halve)
    halves = [
        list(x) for x in zip(*[script(np.full(100, turn)) for turn in range(2000)], strict=True)
    ]

    def consume(arrays):
        return [int(arrays.pop()[0]) for _ in range(2000)]

    want = [*range(2000, 0, -1)]
    assert run_together(lambda: consume(halves[0]), lambda: consume(halves[1])) == [want, want]


def test_errors_are_checked_only_in_the_thread_that_asks():
    def divide(action):
        raised = 0
        for _ in range(300):
            with nd.errstate(divide=action):
                try:
                    nd.ones(2) / 0
                except FloatingPointError:
                    raised += 1
        return raised

    assert run_together(lambda: divide("raise"), lambda: divide("ignore")) == [300, 0]
