"""The thread pool: equal bits for any number of threads, Python threads, and fork."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_python

import nd4py as nd


def workload(seed):
    rng = np.random.default_rng(seed)
    x = nd.asarray(rng.normal(size=(701, 523)).astype(np.float32))
    deep = x.reshape(-1)[: 3 * 100_003].reshape(3, -1)
    rows = nd.asarray(rng.integers(0, 701, 2003))
    results = [
        nd.exp(x),
        nd.tanh(x.T) * x[:, 0],
        x.sum(),
        x.sum(0),
        x.T.mean(0),
        deep.T.sum(0),
        x.argmax(),
        x @ x.T,
        x.T @ x[:, :129],
        x[:97] @ x.T[:, :65],
        x @ x[0],
        x @ x[:3].T,
        x.T @ x[:, :2],
        x[:, :7] @ x[:7, :259],
        deep.T @ x[: len(deep), :4],
        x[:, 0] @ x,
        deep @ deep.T,
        deep[0] @ deep[1],
        x.astype(nd.float64) @ x[:131].T,
        x.T.copy(),
        nd.nn.softmax(x),
        nd.loss.huber(x[1:], x[:-1]),
        nd.grad(lambda x: nd.square(x.take(rows, 0) + x[0]).sum())(x),
        nd.jit(lambda x: (nd.exp(x) * x).sum())(x),
    ]
    return [np.asarray(result).tobytes() for result in results]


def differing(got, want):
    return [place for place, (a, b) in enumerate(zip(got, want, strict=True)) if a != b]


def test_the_bits_do_not_depend_on_the_thread_count(set_threads):
    set_threads(1)
    want = workload(0)
    for count in (2, 5):
        set_threads(count)
        assert nd.get_num_threads() == count
        assert differing(workload(0), want) == []


def test_python_threads_share_the_pool_while_its_size_changes(set_threads):
    want = [workload(seed) for seed in range(2)]

    def run(turn):
        set_threads(1 + turn % 3)
        return differing(workload(turn % 2), want[turn % 2])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(8))) == [[]] * 8


FORK = """
import os, signal, threading
import nd4py as nd

x, done = nd.ones(1_000_000), threading.Event()

def keep_busy():
    while not done.is_set():
        (x + x).sum()

thread = threading.Thread(target=keep_busy)
thread.start()
for _ in range(8):
    x.sum()
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit((x + x).sum().item() != 2e6)
    print(os.waitpid(child, 0)[1], end="")
done.set()
thread.join()
"""


@pytest.mark.skipif(
    os.environ.get("ND4PY_SANITIZE") == "thread", reason="ThreadSanitizer ends such a child"
)
def test_a_child_forked_during_a_kernel_can_compute():
    process = run_python(FORK, ND4PY_NUM_THREADS="3")
    assert (process.returncode, process.stdout) == (0, "0" * 8), process.stderr
