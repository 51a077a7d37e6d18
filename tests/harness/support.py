"""Data types, layouts, random values and comparisons for the tests."""

import contextlib
import importlib
import io
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import nd4py as nd

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent.parent / "stored"
ALL = tuple(nd.DataType)
INTEGERS = tuple(t for t in ALL if t.is_int_type)
FLOATS = tuple(t for t in ALL if t.is_fp_type)
COMPLEXES = tuple(t for t in ALL if t.is_complex)
REALS = (nd.bool, *INTEGERS, *FLOATS)
NUMBERS = (*INTEGERS, *FLOATS, *COMPLEXES)
HALVES = (nd.float16, nd.bfloat16)
IN_NUMPY = tuple(t for t in ALL if t is not nd.bfloat16)
LAYOUTS = ("c", "f", "strided", "reversed")


def random(rng, shape, dtype, low=-3, high=3):
    """Return NumPy values in [low, high], as far as `dtype` has them."""
    if dtype is nd.bool:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.is_int_type:
        least = int(np.ceil(low if dtype.is_signed else max(low, 0)))
        values = rng.integers(least, max(least, int(high)), shape, endpoint=True)
        return np.asarray(values).astype(dtype.dtype)
    values = rng.uniform(low, high, shape)
    if dtype.is_complex:
        values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype.dtype)


def copy_to_layout(values, layout):
    """Return an NDArray with a copy of `values` in one of the LAYOUTS."""
    values = np.asarray(values)
    if layout in ("c", "f") or not values.ndim:
        return nd.asarray(values.copy("F" if layout == "f" else "C"))
    step = 2 if layout == "strided" else -1
    buffer = np.ones([abs(step) * size + 1 for size in values.shape], values.dtype)
    view = buffer[(slice(1, None),) * values.ndim][(slice(None, None, step),) * values.ndim]
    view[...] = values
    return nd.asarray(view)


def _comparable(got, want):
    assert isinstance(got, nd.NDArray)
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if got.dtype == ml_dtypes.bfloat16:
        return got.astype(np.float32), want.astype(np.float32)
    return got, want


def assert_same(got, want):
    """Check the dtype, the shape and each value. NaN equals NaN."""
    got, want = _comparable(got, want)
    if not np.array_equal(got, want):
        np.testing.assert_array_equal(got, want)


def assert_identical(got, want):
    """Check as `assert_same` does, but each part by itself, and the signs of zeros too."""
    got, want = _comparable(got, want)
    for one, other in ((got.real, want.real), (got.imag, want.imag)):
        np.testing.assert_array_equal(one, other)
        np.testing.assert_array_equal(np.signbit(one)[one == 0], np.signbit(other)[one == 0])


def assert_close(got, want, roundings=8, *, cancels=False):
    """Check each element to within some roundings of itself. 16-bit floats are rounded only once.

    `cancels` says that elements are sums of terms with both signs. A small one then has the error of
    its terms, so the roundings are those of the largest element.
    """
    dtype = got.dtype
    if not (dtype.is_fp_type or dtype.is_complex):
        assert_same(got, want)
        return
    got, want = _comparable(got, want)
    if np.array_equal(got, want):
        return
    finite, limits = np.isfinite(want), ml_dtypes.finfo(dtype.dtype)
    np.testing.assert_allclose(got[~finite], want[~finite], rtol=0, atol=0)
    got, want = (x[finite].astype(np.result_type(x, np.float64)) for x in (got, want))
    sizes = np.abs(want)
    largest = sizes.max(initial=0)
    # Subnormal numbers are as far apart as the smallest normal ones.
    sizes = largest if cancels else sizes.clip(min(float(limits.tiny), largest))
    bounds = float(limits.eps) * (1 if dtype in HALVES else roundings) * sizes
    wrong = ~(np.abs(got - want) <= bounds)
    assert not wrong.any(), f"{wrong.sum()} of {wrong.size} differ: {got[wrong]} for {want[wrong]}"


def write_to_bytes(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def read_page(name):
    """Return the text of a page of the manual, in whichever folder it is."""
    (path,) = (ROOT / "docs").rglob(name)
    return path.read_text("utf-8")


def import_peer(name):
    """Import PyTorch or TensorFlow for a test marked `peer`.

    `make test-peers` sets the variable, and then a missing peer is an error. Other runs save the
    seconds that the import takes.
    """
    if not os.environ.get("ND4PY_TEST_PEERS"):
        pytest.skip(f"`make test-peers` compares with {name}", allow_module_level=True)
    return importlib.import_module(name)


@contextlib.contextmanager
def interrupt_soon():
    """Send this process SIGINT a moment into the block, however long the sender takes to start."""
    started = threading.Event()

    def send():
        started.wait()
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=send).start()
    started.set()
    yield


def run_python(code, cwd=ROOT, **environment):
    """Run `code` in a new interpreter and return the finished process."""
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
