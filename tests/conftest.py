"""Settings and fixtures that all tests share."""

import ctypes
import gc
import os
import sys
import threading

import hypothesis
import numpy as np
import pytest

import nd4py as nd
from buildtools import namespaces  # noqa: F401 (loads each namespace, and so registers every op)
from nd4py._prims.opdef import OP_REGISTRY

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is imported
pytest.register_assert_rewrite("support")
hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

# A cluster, a compiled extension and a download. Their tests are slow, and stay on one worker.
COSTLY_FIXTURES = {"client", "probe", "minilm"}


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["ND4PY_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Hide the many objects that stand for tests from the collector, which would scan them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before `-m` and xdist read the marks
def pytest_collection_modifyitems(items):
    for item in items:
        for name in COSTLY_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(autouse=True)
def _forget_new_ops():
    """An op that a test registers would be missing from the rows and the reference."""
    before = set(OP_REGISTRY)
    yield
    for name in set(OP_REGISTRY) - before:
        del OP_REGISTRY[name]


@pytest.fixture(autouse=os.environ.get("ND4PY_SANITIZE") == "thread")
def _order_python_calls():
    """Tell ThreadSanitizer that calls and returns of Python functions order the threads.

    It cannot see the interpreter hand an object or its memory to another thread. What runs
    between two such events, such as a kernel or a loop of ops, is still checked.
    """
    process, token = ctypes.PyDLL(None), ctypes.byref(ctypes.c_int())
    acquire, release = process["__tsan_acquire"], process["__tsan_release"]

    def synchronise(_frame, event, _argument):
        if event in ("call", "return"):
            acquire(token)
            release(token)

    sys.setprofile(synchronise)
    threading.setprofile(synchronise)
    yield
    sys.setprofile(None)
    threading.setprofile(None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_threads():
    """`nd.set_num_threads`, undone after the test."""
    before = nd.get_num_threads()
    yield nd.set_num_threads
    nd.set_num_threads(before)


@pytest.fixture(params=[1, 2, 5])
def threads(request, set_threads):
    """Runs the test with each of these numbers of threads."""
    set_threads(request.param)
