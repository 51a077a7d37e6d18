"""`NDArray` as the chunk type of `dask.array`, and what travels between processes."""

import numpy as np
import pytest
from support import run_python

import nd4py as nd

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
protocol = pytest.importorskip("distributed.protocol")

DATA = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32)
EXPRESSIONS = """2 - x * x; x > 0; da.exp(x); np.sin(x); x + whole; whole + x; x.T; x[1:5, ::2]; x[2, 3]
    x[[4, 0, 2]]; x[x > 0]; x[x[:, 0] > 0]; x.sum(); x.mean(0); x.std(); x.max(1); (x > 0).any()
    x.argmax(); x.argmin(0); x.cumsum(0); da.nanmean(x, 0); x @ x.T; da.dot(x, x.T); da.cov(x)
    da.einsum('ij,kj->ik', x, x); x.reshape(2, 3, 8); x.rechunk((2, 5)); x.astype(nd.int32)
    da.concatenate([x, x]); da.stack([x, x]); da.where(x > 0, x, 0); da.clip(x, 0, 1); da.ones_like(x)
    da.roll(x, 2, 0); da.pad(x, 1); da.tril(x); x.map_overlap(abs, 1, boundary='reflect'); x.topk(2)
    da.histogram(x, 4, (-2, 2))[0]; da.median(x, 0); da.linalg.norm(x); da.fft.fft(x.rechunk((3, 8)))
    da.linalg.svd(x.T.rechunk((4, 6)))[1]"""


@pytest.mark.parametrize("text", [x.strip() for x in EXPRESSIONS.replace("\n", ";").split(";")])
def test_an_operation_gives_numpy_s_values_and_keeps_the_chunk_type(text):
    want, got = (
        eval(text, {**globals(), "x": da.from_array(whole, (4, 3)), "whole": whole})
        for whole in (DATA, nd.asarray(DATA))
    )
    assert {type(x) for x in dask.compute(*np.ravel(got.to_delayed()))} == {nd.NDArray}
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got.compute(), want.compute(), rtol=1e-5, atol=1e-5)


def test_percentiles():
    ours, theirs = (da.from_array(x[0], 3) for x in (nd.asarray(DATA), DATA))
    np.testing.assert_allclose(*dask.compute(da.percentile(ours, 40), da.percentile(theirs, 40)))


@pytest.mark.parametrize("first", ["nd4py as nd", "dask.array"])
def test_either_may_be_imported_first(first):
    process = run_python(
        f"import sys, {first}\n"
        "print('dask' in sys.modules and 'nd4py' in sys.modules)\n"
        "import nd4py as nd, dask.array as da\n"
        "print(repr((da.ones(2) + nd.ones(2)).compute()), type(da.__loader__).__name__)"
    )
    assert process.stdout == "False\nNDArray([2., 2.]) SourceFileLoader\n", process.stderr


def test_a_missing_extra_is_named_at_the_call():
    process = run_python(
        "import sys; sys.modules['dask'] = None\n"
        "from nd4py import *\n"
        "distributed.unique_with_counts([1])"
    )
    assert (
        "unique_with_counts: needs dask; in a clone of nd4py, run: pip install '.[distributed]'"
        in process.stderr
    )


def test_tokens_follow_the_content_and_sizes_the_memory():
    from dask.base import tokenize
    from dask.sizeof import sizeof

    x = nd.arange(6).reshape(2, 3)
    assert tokenize(x) == tokenize(x.copy("F"))
    others = x.T, x.reshape(3, 2), x + 1, x.view(nd.uint64), np.asarray(x), x[:0], x[0, 0]
    assert len({*map(tokenize, (x, *others))}) == 8
    assert sizeof(x) == sizeof(nd.broadcast_to(x, (99, 2, 3))) == 48


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [nd.float64, nd.bfloat16, nd.bool])
def test_sending_copies_nothing(order, dtype):
    x = nd.zeros((300, 400), dtype).copy(order)
    back = protocol.deserialize(*protocol.serialize(x))
    back[1, 2] = 1
    assert (back.dtype, back.shape, back.strides, x[1, 2].item()) == (dtype, x.shape, x.strides, 1)
