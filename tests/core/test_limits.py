"""The limits of limits.md: past them comes a refusal, under a cap on memory and time."""

import functools
import io
import os
import zipfile

import fuzzing
import graph_defs
import onnx.parser
import pytest
from support import write_to_bytes

import nd4py as nd


def capped(check):
    """Run the test in a process with 1 GB to spare, which is killed if it takes long."""

    @functools.wraps(check)
    def test(**arguments):
        assert fuzzing.run(lambda _: check(**arguments), range(1))[1] == {}

    return test


def nested(depth, inner):
    return functools.reduce(lambda x, _: [x], range(depth), inner)


def loops(depth, x):
    return (
        nd.while_loop(lambda v: v < 1, functools.partial(loops, depth - 1), x) if depth else x + 1
    )


def onnx_calls(depth, calls):
    """A model whose functions each call the next so often."""
    head = '<domain: "my", opset_import: ["": 17, "my": 1]>'
    text = (
        '<ir_version: 8, opset_import: ["": 17, "my": 1]> g (float x) => (float y) { y = my.f0(x) }'
    )
    for level in range(depth):
        body = "a = my.f{0}(x) y = my.f{0}(a)" if calls == 2 else "y = my.f{0}(x)"
        text += f"{head} f{level} (x) => (y) {{ {body.format(level + 1)} }}"
    return onnx.parser.parse_model(f"{text} {head} f{depth} (x) => (y) {{ y = Neg(x) }}")


def tensorflow_calls(depth, calls):
    node, function = graph_defs.node, graph_defs.function
    library = [function(f"f{depth}", "x", ["y:y:0"], node("y", "Neg", "x"))]
    for level in range(depth):
        inner = f"f{level + 1}"
        body = (
            [node("a", inner, "x"), node("y", inner, "a:r0:0")]
            if calls == 2
            else [node("y", inner, "x")]
        )
        library.append(function(f"f{level}", "x", ["y:r0:0"], *body))
    return f"{graph_defs.placeholder('x')} {node('y', 'f0', 'x')} library {{ {' '.join(library)} }}".encode()


def claiming(name, data, size):
    """An archive whose directory gives its member another unpacked size."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        archive.getinfo(name).file_size = size
    return io.BytesIO(file.getvalue())


def npy_of(header):
    return b"\x93NUMPY\2\0" + len(header).to_bytes(4, "little") + header.encode()


PETABYTE = npy_of(f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({2**50},)}}")
REFUSALS = {
    "at most 32 dimensions": lambda: nd.asarray(nested(100_000, 1)),
    "200": lambda: nd.jit(lambda x: x)(nested(100_000, nd.ones(1))),
    "recursion": lambda: nd.jit(functools.partial(loops, 100_000))(0.0),
    "num_partitions.*1048576": lambda: nd.dynamic_partition([1], [0], 2**40),
    "sections must be at most 1048576": lambda: nd.array_split([1], 2**40),
    "header must have at most 10000": lambda: nd.load(io.BytesIO(npy_of(" " * 10_001))),
    "must fit this machine": lambda: nd.load(claiming("a.npy", PETABYTE, 2**51))["a"],
    "graph.json of at most": lambda: nd.SameDiff.load(claiming("graph.json", "{}", 2**30)),
    "onnx.*nest 32 deep": lambda: nd.import_onnx(onnx_calls(500, 1)),
    "tensorflow.*nest 32 deep": lambda: nd.import_tensorflow(tensorflow_calls(500, 1)),
    "onnx.*at most 5000000 nodes": lambda: nd.import_onnx(onnx_calls(30, 2)),
    "tensorflow.*at most 5000000 nodes": lambda: nd.import_tensorflow(tensorflow_calls(30, 2)),
}


@pytest.mark.parametrize("message", REFUSALS)
@capped
def test_past_a_limit(message):
    with pytest.raises((ValueError, RecursionError), match=message):
        REFUSALS[message]()


def test_within_the_limits():
    assert nd.asarray(nested(32, 1)).ndim == 32
    assert nd.jit(lambda x: x)(nested(190, nd.ones(()))) == nested(190, 1)
    assert nd.jit(functools.partial(loops, 32))(0.0) == 1
    assert nd.import_onnx(onnx_calls(30, 1)).output({"x": 1})["y"] == -1
    assert nd.import_tensorflow(tensorflow_calls(30, 1)).output({"x": 1})["y"] == -1
    assert len(nd.dynamic_partition([1], [0], 2**16)) == 2**16


@pytest.mark.slow
@pytest.mark.skipif(fuzzing.SANITIZED, reason="the sanitizer needs the address space")
@capped
def test_the_engine_works_after_memory_runs_out():
    x = nd.arange(2**22)[::-1]
    square = x.reshape(2048, 2048).astype(nd.float32)
    jobs = [
        lambda: nd.argsort(x)[0],
        lambda: nd.unique_with_counts(x)[2].sum(),
        lambda: nd.jit(lambda x: nd.scan(lambda c, _: (c + 1, c * x), 0, length=3)[1])(x).sum(),
        lambda: nd.nn.conv2d(square[None, None], nd.ones((2, 1, 3, 3), nd.float32)).max(),
        lambda: nd.load(io.BytesIO(write_to_bytes(nd.save, x)))[0],
    ]
    want, hoard, failures = [job().item() for job in jobs], [], 0
    with pytest.raises(MemoryError, match="empty: cannot allocate"):
        hoard.extend(nd.empty(2**20) for _ in range(1000))
    waiting = dict(zip(jobs, want, strict=True))
    for _ in range(30):  # each job fails at one allocation after another, until it has room
        for job in list(waiting):
            try:
                assert job().item() == waiting[job]
                del waiting[job]
            except MemoryError:
                failures += 1
        hoard.pop()
    assert 10 < failures < 30 * len(jobs)
    hoard.clear()
    assert [job().item() for job in jobs] == want


def test_cached_memory_is_bounded_and_can_be_released():
    nd.release_memory()
    for size in range(10, 40):
        nd.empty(size << 20)
    assert (0 if fuzzing.SANITIZED else 1) <= nd.release_memory() <= 512 << 20
    assert nd.release_memory() == 0


@pytest.mark.slow
@pytest.mark.skipif(
    fuzzing.SANITIZED or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 12e9,
    reason="needs 7 GB",
)
def test_more_than_two_to_the_31_elements():
    count = 2**31 + 2**17
    x = nd.zeros(count, nd.int8)
    x[-3], x[5] = 7, 1
    assert (x.argmax().item(), x.sum().item(), x.take([count - 3]).item()) == (count - 3, 8, 7)
    assert nd.nonzero(x)[0].tolist() == [5, count - 3]
    assert x[x > 0].tolist() == [1, 7]
    assert nd.jit(lambda x: x * 2 + 1)(x)[-3] == 15
    assert x.reshape(2**16, -1).max(axis=0)[-3] == 7
    assert x.reshape(2**16, -1).T.copy()[-3, -1] == 7
    assert nd.cumulative_sum(x, dtype=nd.int8)[-4:].tolist() == [1, 8, 8, 8]
    assert nd.dynamic_partition(x, x, 8)[0].size == count - 2


@capped
def test_differences_of_nothing_take_no_time():
    assert nd.diff(nd.zeros((0, 2**40)), 2**39).shape == (0, 2**39)
    assert nd.diff(nd.zeros((2, 10**6), nd.bool), 2**62).shape == (2, 0)
