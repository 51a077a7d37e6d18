"""Life in a long-running process: other threads, other processes, other pools, and the exit."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, import_peer, run_python

import nd4py as nd


def test_a_spawned_process_takes_functions_and_arrays():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(nd.sum, nd.arange(100_000)).result().item() == sum(range(100_000))


def test_threads_share_arrays_plans_and_graphs(rng):
    w = nd.asarray(rng.normal(size=(40, 40)))
    step = nd.jit(
        nd.grad(lambda x: nd.scan(lambda c, r: (nd.tanh(c @ w + r), None), x[0], x)[0].sum())
    )
    sd = nd.SameDiff()
    nd.nn.softmax(sd.placeholder("x", nd.float64, (None, 40)) @ w).rename("y")
    inputs = [nd.asarray(rng.normal(size=(rows, 40))) for rows in range(1, 300, 37)]

    def work(turn):
        x = inputs[turn % len(inputs)]
        return step(x) + sd.output({"x": x}, "y")["y"] + nd.sort(x)

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(work, range(200)))
    for turn, got in enumerate(results):
        assert_same(got, work(turn))


X = nd.arange(50_000.0)
USES = {
    "take": lambda i: nd.take(X, i),
    "rows": lambda i: X.reshape(-1, 2)[i],
    "pairs": lambda i: X.reshape(100, -1)[i, i],
    "assign": lambda i: X.copy().__setitem__(i, X),
    "add at": lambda i: X.at[i].add(X),
    "along": lambda i: nd.take_along_axis(X, i, axis=0),
    "partition": lambda i: nd.dynamic_partition(X, i, 8),
    "its gradient": lambda i: nd.grad(lambda x: nd.dynamic_partition(x, i, 8)[1].sum())(X),
    "stitch": lambda i: nd.dynamic_stitch([i], [X]),
    "mask": lambda i: X[i.view(nd.bool)[::8]],
    "whole mask": lambda i: i.view(nd.int8)[i.view(nd.bool)],
    "nonzero": nd.nonzero,
    "unique": nd.unique_with_counts,
    "sort": lambda i: (nd.sort(i), nd.argsort(i), nd.median(i), nd.partition(i, 99)),
    "search": lambda i: nd.searchsorted(i, i),
    "count": lambda i: nd.bincount(i),
    "repeat": lambda i: nd.repeat(X, i),
    "labels": lambda i: nd.loss.sparse_softmax_cross_entropy(
        i, nd.broadcast_to(X[:8], (len(i), 8))
    ),
}


@pytest.mark.parametrize("name", USES)
def test_another_thread_changes_the_indices_during_a_kernel(name):
    """The result may be any mixture, or an error. This is for the sanitizer too."""
    good = nd.arange(X.size) % 8
    indices, done, outcomes = good.copy(), threading.Event(), []
    others = [nd.zeros_like(good), good, good + 1, good, nd.full_like(good, -(2**50) - 1), good]

    def change():
        while not done.is_set():
            for other in others:
                indices[...] = other

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        try:
            for _ in range(30):
                try:
                    outcomes.append(USES[name](indices) is None)
                except (IndexError, ValueError, MemoryError) as error:
                    outcomes.append(error)
        finally:
            done.set()
        changing.result()
    assert len(outcomes) == 30
    assert_same(X, np.arange(50_000.0))


EXIT = """
import threading, time
import nd4py as nd

x = nd.ones((300, 300))
endless = nd.jit(lambda x: nd.while_loop(lambda v: v[0, 0] > 0, lambda v: nd.tanh(v @ x), x))
for job in (lambda: x @ x, lambda: nd.sort(x), lambda: nd.fft.fft(x), lambda: nd.linalg.qr(x), lambda: endless(x)):
    threading.Thread(target=lambda job=job: [job() for _ in iter(int, 1)], daemon=True).start()
time.sleep(1)
print("done")
"""


def test_the_interpreter_exits_while_threads_work():
    process = run_python(EXIT, ND4PY_NUM_THREADS="3")
    assert (process.returncode, process.stdout, process.stderr) == (0, "done\n", "")


@pytest.mark.parametrize("function", ["fft.fft", "linalg.qr"])
def test_the_interpreter_exits_while_a_thread_imports_scipy(function):
    code = f"""
import sys, threading, time, nd4py as nd
threading.Thread(target=nd.{function}, args=[nd.ones((99, 99))], daemon=True).start()
while "scipy" not in sys.modules:
    time.sleep(0.001)
"""
    process = run_python(code)
    assert (process.returncode, process.stderr) == (0, "")


def test_an_idle_process_sleeps():
    code = """
import resource, time, nd4py as nd
nd.ones(10**6).sum()
time.sleep(0.2)
def usage():
    return resource.getrusage(resource.RUSAGE_SELF)
before = usage()
time.sleep(0.5)
print(usage().ru_utime - before.ru_utime < 0.05, usage().ru_nvcsw - before.ru_nvcsw < 5)
"""
    assert run_python(code, ND4PY_NUM_THREADS="4").stdout == "True True\n"


@pytest.mark.parametrize("imports", ["nd4py, threadpoolctl", "threadpoolctl, nd4py"])
def test_threadpoolctl_sees_and_limits_the_pool(imports):
    code = f"""
import {imports}
print([pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "nd4py"])
with threadpoolctl.threadpool_limits(1):
    print(nd4py.get_num_threads())
print(nd4py.get_num_threads())
"""
    process = run_python(code, ND4PY_NUM_THREADS="3")
    assert process.stdout == "[3]\n1\n3\n", process.stderr


@pytest.mark.parametrize("peer", ["numpy", pytest.param("torch", marks=pytest.mark.peer)])
def test_beside_another_pool(peer, rng):
    other = np if peer == "numpy" else import_peer(peer)
    x = rng.integers(9, size=(400, 400)).astype(float)

    def product(turn):
        a = (nd if turn % 2 else other).asarray(x)
        return np.asarray(a @ a + a)

    with ThreadPoolExecutor(4) as pool:
        assert all((y == x @ x + x).all() for y in pool.map(product, range(16)))


@pytest.mark.parametrize(
    "function",
    [
        "nd.fft.fft",
        *(
            pytest.param(f, marks=pytest.mark.slow)
            for f in ["nd.linalg.qr"] * 3 + ["nd.fft.fft"] * 2
        ),
    ],
)
def test_the_interpreter_exits_during_a_call_of_scipy(function):
    code = f"""
import threading, time
import nd4py as nd
x = nd.ones((300, 300))
{function}(x)
for _ in range(3):
    threading.Thread(target=lambda: [{function}(x) is None for _ in iter(int, 1)], daemon=True).start()
time.sleep(0.05)
"""
    process = run_python(code, OPENBLAS_NUM_THREADS="2")
    assert (process.returncode, process.stderr) == (0, "")


BORROWING = """
import os, signal, sys, threading, time, warnings
import nd4py as nd

def work():
    def loss(v):
        y = (v * u).sum()
        u[0] = 2
        return y

    while True:
        u = nd.ones(1000)
        nd.grad(loss)(nd.ones(1000))

nd.grad(nd.sin)(1.0)
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
"""


def test_a_shape_can_be_set_after_a_fork_beside_gradients():
    code = """
warnings.simplefilter("ignore")
for _ in range(40):
    if not os.fork():
        signal.alarm(60)
        nd.zeros(4).shape = 2, 2
        os._exit(0)
    assert os.wait()[1] == 0
print("done")
"""
    process = run_python(BORROWING + code)
    assert (process.returncode, process.stdout) == (0, "done\n"), process.stderr


def test_a_shape_can_be_set_during_the_exit_beside_gradients():
    code = """
late = sys.modules["late"] = type(sys)("late")
late.x, late.write = nd.zeros(4), os.write
exec("class Late:\\n def __del__(_, x=x, write=write): x.shape = 2, 2; write(1, b'done')\\nlate = Late()", vars(late))
del late
"""
    process = run_python(BORROWING + code)
    assert (process.returncode, process.stdout) == (0, "done"), process.stderr
