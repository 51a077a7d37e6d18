"""nd.fft at its edges, and the kernels in Python that it runs on."""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, assert_same

import nd4py as nd
from nd4py._core.arrays.lib import PythonKernel
from nd4py._prims.opdef import OP_REGISTRY, Array, ArrayLike, op


def test_lengths_without_axes_and_lengths_of_minus_one(rng):
    x = rng.normal(size=(2, 3, 4))
    assert_close(nd.fft.fftn(x, (5, -1)), np.fft.fftn(x, (5, 4), (1, 2)), cancels=True)
    assert_close(nd.fft.irfftn(x, (-1, -1), (0, 2)), np.fft.irfftn(x, axes=(0, 2)), cancels=True)
    assert_same(nd.fft.fftn(x, axes=()), x.astype(complex))
    assert_same(nd.fft.fft(nd.zeros(0), 2), np.zeros(2, complex))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("fft", ([],)),
        ("fft", ([1], 0)),
        ("fft", ([1], -1)),
        ("fft", ([1], 1.5)),
        ("fft", ([1], None, 0, "both")),
        ("rfft", ([1j],)),
        ("irfft", ([1],)),
        ("rfftn", (1,)),
        ("fftn", ([[1]], (1,), (0, 1))),
        ("fftn", ([[1]], None, (0, -2))),
        ("fftfreq", (0,)),
        ("fftfreq", (2.5,)),
        ("rfftfreq", (2, 0)),
    ],
)
def test_bad_arguments(name, arguments):
    with pytest.raises((ValueError, TypeError), match=rf"^{name}: .*, got "):
        getattr(nd.fft, name)(*arguments)


def test_one_plan_from_several_threads(rng):
    x = rng.normal(size=(64, 500))
    smooth = nd.jit(lambda x: nd.fft.irfft(nd.fft.rfft(x) * 2))
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(smooth, [x] * 12):
            assert_close(result, 2 * x, cancels=True)


@pytest.mark.parametrize("run", [lambda f: f, nd.jit], ids=["eager", "jit"])
def test_a_kernel_in_python_reports_its_errors(run):
    failure = KeyError("mine")

    def execute(x, case):
        if case == "raises":
            raise failure
        x[...] = 7
        return {"fine": (x, 1), "count": (x,), "shape": (x, x), "type": (x * 1j, 1)}[case]

    @op(PythonKernel(lambda x, case: (x, (nd.int8, ())), execute, 2), no_grad="a trial")
    def trial(x: ArrayLike, case: str) -> tuple[Array, Array]: ...

    del OP_REGISTRY["trial"]
    x, before = nd.ones(9000), sys.getrefcount(failure)
    first, second = run(lambda x: trial(x, "fine"))(x)
    assert (first[0].item(), second.dtype, x[0].item()) == (7, nd.int8, 1)
    for case, error in [
        ("count", ValueError),
        ("shape", nd.ShapeError),
        ("type", nd.DataTypeError),
    ]:
        with pytest.raises(error, match=r"^trial: "):
            run(lambda x, case=case: trial(x, case))(x)
    with pytest.raises(KeyError, match="mine"):
        run(lambda x: trial(x, "raises"))(x)
    failure.__traceback__ = None
    assert sys.getrefcount(failure) == before
