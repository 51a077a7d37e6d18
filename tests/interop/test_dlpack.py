"""DLPack in both directions."""

import ctypes
import sys
import threading
import weakref

import numpy as np
import pytest
from support import ALL, IN_NUMPY, LAYOUTS, assert_same, copy_to_layout, random, run_python

import nd4py as nd


class Offer:
    """A producer that speaks nothing but DLPack."""

    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


class Legacy:
    def __init__(self, x):
        self.x = x

    def __dlpack__(self, stream=None):
        return self.x.__dlpack__()


class Fixed:
    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **_wishes):
        return self.capsule


def address_in(capsule):
    kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return kind(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")


@pytest.mark.parametrize("dtype", IN_NUMPY, ids=str)
def test_memory_is_shared_with_numpy(dtype, rng):
    for shape in [(), (0, 2), (3, 4), (2, 1, 2, 1, 2)]:
        for layout in LAYOUTS:
            a = copy_to_layout(random(rng, shape, dtype), layout)
            for offer in (Offer, Legacy):
                x = np.from_dlpack(offer(a))
                back = nd.from_dlpack(offer(np.asarray(a)), copy=False)
                assert_same(a, x)
                assert_same(back, x)
                assert np.shares_memory(x, np.asarray(back)) == (
                    a.size and min(a.strides, default=1) > 0
                )
                assert back.flags.writeable == (offer is Offer)


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_copies(dtype, rng):
    a = nd.asarray(random(rng, (3, 2), dtype))
    for copy in (None, False, True):
        for b in (
            nd.from_dlpack(a, copy=copy),
            nd.from_dlpack(Offer(a), device="cpu", copy=copy),
            nd.asarray(Offer(a), copy=copy),
            nd.from_dlpack(Fixed(a.__dlpack__(copy=copy))),
        ):
            assert_same(b, a)
            assert np.shares_memory(np.asarray(a), np.asarray(b)) == (not copy)


def test_read_only_memory_is_marked_or_copied():
    a = nd.broadcast_to(nd.ones(2), (3, 2))
    assert not np.from_dlpack(a).flags.writeable
    assert not nd.from_dlpack(np.asarray(a)).flags.writeable
    assert not np.shares_memory(np.from_dlpack(Legacy(a)), np.asarray(a))
    with pytest.raises(BufferError, match="read-only"):
        a.__dlpack__(copy=False)


def test_a_reversed_view_is_shared_on_request():
    a = nd.arange(3)[::-1]
    assert (np.from_dlpack(a).strides, np.from_dlpack(a, copy=False).strides) == ((8,), (-8,))


def test_unaligned_memory_is_copied():
    x = np.frombuffer(bytearray(range(17)), np.int64, offset=1)
    assert_same(nd.from_dlpack(x), x)
    with pytest.raises(BufferError, match="copy is False"):
        nd.from_dlpack(x, copy=False)


def test_nothing_leaks():
    a, x = nd.ones(3), np.ones(3)
    before, alive = sys.getrefcount(a), weakref.ref(x)
    a.__dlpack__(), a.__dlpack__(max_version=(1, 0)), np.from_dlpack(a), np.from_dlpack(Legacy(a))
    views = [nd.from_dlpack(x)[1:], nd.from_dlpack(Legacy(x))[1:]]
    del x
    while views:
        assert alive() is not None
        views.pop()
    assert (sys.getrefcount(a), alive()) == (before, None)


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [(0, 2, "needs DLPack 1"), (40, 2, "must be on the CPU"), (52, 3, "data type must be")],
)
def test_what_we_cannot_hold_is_refused_and_given_back(offset, value, message):
    a = nd.ones(3)
    alive, capsule = weakref.ref(a), a.__dlpack__(max_version=(1, 0))
    ctypes.c_uint8.from_address(address_in(capsule) + offset).value = value
    with pytest.raises(BufferError, match=f"from_dlpack: .*{message}"):
        nd.from_dlpack(Fixed(capsule))
    del a
    assert alive() is None
    with pytest.raises(BufferError, match="unused DLPack capsule"):
        nd.from_dlpack(Fixed(capsule))


def test_a_deleter_may_run_in_a_thread_without_the_gil():
    a = nd.ones(3)
    alive, capsule = weakref.ref(a), a.__dlpack__(max_version=(1, 0))
    del a
    address, used = address_in(capsule), b"used_dltensor_versioned"
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), used)
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        ctypes.c_size_t.from_address(address + 16).value
    )
    thread = threading.Thread(target=deleter, args=[address])
    thread.start()
    thread.join()
    del capsule
    assert alive() is None


def test_long_chains_and_shutdown():
    process = run_python(
        "import numpy as np, nd4py as nd\n"
        "a = nd.ones(9)\n"
        "for _ in range(100_000): a = nd.from_dlpack(np.from_dlpack(a))\n"
        "print(a.sum()); a = nd.ones(9)\n"
        "np.kept = [np.from_dlpack(a), a.__dlpack__(), nd.from_dlpack(np.ones(2))]"
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "9.0\n", "")


def test_bad_arguments():
    a = nd.ones(1)
    with pytest.raises(ValueError, match="stream must be None"):
        a.__dlpack__(stream=1)
    with pytest.raises(BufferError, match="dl_device must be the CPU"):
        a.__dlpack__(dl_device=(2, 0))
    with pytest.raises(TypeError, match="max_version"):
        a.__dlpack__(max_version=1)
    with pytest.raises(AttributeError, match="x must have __dlpack__, got list"):
        nd.from_dlpack([1])
    with pytest.raises(ValueError, match="from_dlpack: device"):
        nd.from_dlpack(a, device="cuda")
