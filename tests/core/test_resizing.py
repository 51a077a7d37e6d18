"""Changes of an array's shape or size in place, beside its views, other threads, plans and graphs."""

import threading

import numpy as np
import pytest
from support import assert_same

import nd4py as nd


@pytest.fixture(params=[False, True])
def other_thread(request):
    done = threading.Event()
    thread = threading.Thread(target=done.wait if request.param else None)
    thread.start()
    yield
    done.set()
    thread.join()


@pytest.mark.parametrize(
    "share",
    [
        lambda a: a[1:][1:],
        memoryview,
        np.asarray,
        np.from_dlpack,
        lambda a: a.__dlpack__(),
        lambda a: memoryview(a[1:]),
        lambda a: nd.asarray(np.asarray(a)),
        lambda a: a.reshape(1, 1, 1, 1, -1),
    ],
)
@pytest.mark.parametrize("size", [3, 300])
def test_the_size_stays_while_the_memory_is_shared(share, size):
    a = nd.arange(size)
    shared = share(a)
    with pytest.raises(ValueError, match=r"^resize: the array must have no views"):
        a.resize(size + 1, refcheck=False)
    a.resize(1, size)
    del shared
    a.resize(size + 1)
    assert a.tolist() == [*range(size), 0]


@pytest.mark.usefixtures("other_thread")
def test_growing_and_shrinking():
    a, x = nd.arange(3), np.arange(3)
    for size in (4, 2, 7, 100, 101, 0, 50, 3000, 1, 2999):
        a.resize(size)
        x.resize(size, refcheck=False)
        assert_same(a, x)
        a += size
        x += size


@pytest.mark.usefixtures("other_thread")
def test_a_loop_does_not_keep_each_old_buffer():
    a, addresses = nd.zeros(1000), set()
    for size in range(1001, 2000):
        a.resize(size, refcheck=False)
        addresses.add(np.asarray(a).ctypes.data)
    assert len(addresses) < 100  # a buffer that is kept cannot be used again


def test_a_kernel_outlives_a_resize():
    a, done = nd.ones(1 << 17), threading.Event()
    least = nd.jit(lambda x: x.min())

    def resize():
        size = a.size
        while not done.wait(1e-4) and size < 1 << 20:
            size += 1 << 15
            a.resize(size)
            nd.full(size - (1 << 15), -1.0)  # would take the old memory, had it been freed

    def find_least(f):
        while True:
            try:
                return float(f(a))
            except ValueError as error:  # the size changed between the choice of a plan and its run
                if not str(error).startswith("plan: feed 0 must be"):
                    raise
                least.clear_cache()

    thread = threading.Thread(target=resize)
    thread.start()
    try:
        found = {find_least(f) for _ in range(20) for f in (nd.min, least)}
    finally:
        done.set()
        thread.join()
    assert found <= {0.0, 1.0}


def add_one(x):
    x += 1
    return x


@pytest.mark.parametrize("function", [nd.sum, add_one, lambda x: x.T[0] * x.size])
def test_an_argument_of_jit_stays_free(function):
    a, compiled = nd.ones((2, 3)), nd.jit(function)
    compiled(a)
    a.shape = 3, 2
    assert_same(compiled(a.copy()), np.asarray(function(a.copy())))
    a.resize(4, 4)
    assert_same(compiled(a.copy()), np.asarray(function(a.copy())))


def test_the_array_of_a_variable_keeps_its_shape():
    array = nd.SameDiff().var("w", nd.ones((2, 3))).get_arr()
    with pytest.raises(AttributeError, match="a graph holds"):
        array.shape = 6
    with pytest.raises(ValueError, match="a graph holds"):
        array.resize(7)


def test_a_traced_value_keeps_its_shape():
    with pytest.raises(AttributeError, match=r"^shape: .*reshape\(-1\)"):
        nd.jit(lambda x: setattr(x, "shape", -1))(nd.ones((2, 3)))


def test_the_result_of_loadtxt_can_be_resized():
    a = nd.loadtxt(["1 2", "3 4"])
    a.resize(5)
    assert a.tolist() == [1, 2, 3, 4, 0]


def test_the_constructor_takes_no_buffer():
    with pytest.raises(TypeError, match=r"^NDArray: .*got buffer; use nd\.frombuffer"):
        nd.ndarray(2, buffer=bytes(16))
