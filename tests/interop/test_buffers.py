"""asarray, and memory shared with NumPy and other buffers."""

import array
import ctypes
import enum
import io
import sys
import weakref

import numpy as np
import pytest
from support import ALL, IN_NUMPY, LAYOUTS, assert_same, copy_to_layout, random, run_python

import nd4py as nd


class Metres(float):
    pass


class Phase(complex):
    pass


class Column:
    def __array__(self, dtype=None, copy=None):
        return np.arange(3, dtype=np.int16)


@pytest.mark.parametrize(
    "value",
    [
        True,
        3,
        2.5,
        1j,
        2**63,
        [],
        [[], []],
        [True, 2],
        [1, 2.5],
        (1, 2j),
        [[1, 2], (3, 4)],
        range(3),
        [range(2)] * 2,
        [2**63, 1],
        [2**63, -1],
        np.float32(2),
        [np.float32(2), 1.0],
        [np.int8(1), np.uint8(2)],
        [np.ones(2, "f4"), [1, 2]],
        [np.ones((2, 3)).T] * 2,
        [np.zeros((0, 3), "i1")] * 2,
        [nd.asarray(1), 2],
        enum.IntEnum("Kind", "a").a,
        Metres(2.5),
        [Metres(2.5), Phase(1j)],
        Column(),
        [Column()],
        array.array("h", [1, 2]),
        bytearray(b"ab"),
        (ctypes.c_long * 2 * 3)(),
        np.ones(2, np.longlong),
        memoryview(b"abcd")[::-2],
    ],
    ids=lambda value: type(value).__name__,
)
def test_asarray_reads_what_numpy_reads(value):
    want = np.asarray(value)
    assert_same(nd.asarray(value), want)
    assert_same(nd.asarray(value, nd.complex64), want.astype(np.complex64))


def test_bytes_are_a_buffer_not_text():
    assert_same(nd.asarray(b"12"), np.frombuffer(b"12", np.uint8))


def test_asarray_keeps_long_integers_exact():
    assert nd.asarray([2**64 - 1, 1], nd.uint64).tolist() == [2**64 - 1, 1]
    assert nd.asarray([2**62 + 1, 1.5], nd.int64).tolist() == [2**62 + 1, 1]
    assert nd.asarray([10**400, 0], nd.bool).tolist() == [True, False]


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_exchange_shares_memory_both_ways(dtype, rng):
    for layout in LAYOUTS:
        x = np.asarray(copy_to_layout(random(rng, (3, 4), dtype), layout))
        a = nd.asarray(x, copy=False)
        back = np.asarray(a)
        assert (back.ctypes.data, back.strides, back.dtype) == (x.ctypes.data, x.strides, x.dtype)
        a[1, 2], back[0, 0] = 0, 1
        assert (x[1, 2], a[0, 0].item()) == (0, 1)
        assert not np.shares_memory(np.array(a), x)
        assert not np.shares_memory(nd.asarray(x, copy=True), x)
        assert_same(nd.asarray(x[0, 0]), x[0, 0])


def test_asarray_copies_only_when_it_must():
    a = nd.ones((2, 3))
    assert nd.asarray(a) is nd.asarray(a, nd.float64, "C", copy=False) is a
    assert nd.asarray(a, order="F").strides == (8, 16)
    for value, settings in [
        ([1], {}),
        (a, {"dtype": nd.int8}),
        (a, {"order": "F"}),
        (np.ones(2, ">f4"), {}),
    ]:
        with pytest.raises(ValueError, match="asarray: copy is False"):
            nd.asarray(value, copy=False, **settings)


@pytest.mark.parametrize("dtype", IN_NUMPY, ids=str)
def test_unaligned_and_big_endian_data(dtype, rng):
    x = random(rng, (5, 67), dtype)
    record = np.zeros(x.shape, [("pad", "u1"), ("value", x.dtype)])
    record["value"] = x
    shifted = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    for awkward in (record["value"], shifted, x.astype(x.dtype.newbyteorder(">"))):
        assert_same(nd.asarray(awkward), x)
        assert_same(nd.add(awkward.T[::-1], x.T), x.T[::-1] + x.T)


def test_read_only_memory_stays_read_only():
    x = np.ones((2, 3))
    x.flags.writeable = False
    for a in (
        nd.asarray(x),
        nd.asarray(x).T[1:],
        nd.broadcast_to(nd.ones(3), (2, 3)),
        nd.asarray(x[0, 0, ...]),
    ):
        assert not np.asarray(a).flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            a[...] = 0
        with pytest.raises(ValueError, match="read-only"):
            a += 1
        with pytest.raises(TypeError, match="read-write"):
            io.BytesIO(bytes(8)).readinto(a)
        assert np.asarray(a.copy()).flags.writeable


@pytest.mark.parametrize("dtype", [nd.float32, nd.bfloat16], ids=str)
def test_a_numpy_scalar_gives_an_array_of_its_own(dtype):
    scalar = dtype.dtype.type(1)
    a = nd.asarray(scalar)
    a += 1
    assert (a.item(), scalar) == (2, 1)


@pytest.mark.parametrize("size", [1, 50, 5000, 500_000])
@pytest.mark.parametrize("export", [np.asarray, memoryview, nd.NDArray.__array__, lambda a: a[:]])
def test_exported_memory_outlives_its_array(export, size):
    kept = export(nd.full(size, 7.0))
    others = [nd.zeros(size) for _ in range(8)]
    assert not any(np.shares_memory(kept, other) for other in others)
    assert (np.asarray(kept) == 7).all()


def test_imported_memory_lives_exactly_as_long_as_its_views():
    x = np.arange(5.0)
    alive, view = weakref.ref(x), np.asarray(nd.asarray(x)[1:][::2])
    del x
    assert alive() is not None
    assert view.tolist() == [1, 3]
    del view
    assert alive() is None


def test_calls_and_errors_leak_no_references():
    a = nd.ones((3, 3))
    before = sys.getrefcount(a)
    for _ in range(10):
        (
            np.asarray(a),
            memoryview(a),
            a[0],
            a + 1,
            nd.concat([a] * 9),
            nd.add(a, a, out=a),
            nd.asarray([a]),
        )
        with pytest.raises(nd.ShapeError):
            a + nd.ones(2)
    assert sys.getrefcount(a) == before


ROUND_TRIPS = """
import numpy as np, nd4py as nd
for export in (np.asarray, memoryview, lambda a: np.asarray(a)[:], nd.NDArray.__array__):
    a = nd.ones(9)
    for _ in range(60_000):
        a = nd.asarray(export(a))
    print(a.sum())
    del a
"""


def test_round_trips_build_no_chain_whose_release_overflows_the_stack():
    process = run_python(ROUND_TRIPS)
    assert (process.returncode, process.stdout.split()) == (0, ["9.0"] * 4)


def test_the_buffer_protocol():
    a = nd.arange(6, dtype=nd.int16).reshape(2, 3)
    view = memoryview(a.T)
    assert (view.format, view.shape, view.strides, view.tolist()) == (
        "h",
        (3, 2),
        (2, 6),
        a.T.tolist(),
    )
    assert io.BytesIO().write(a) == 12
    with pytest.raises(BufferError, match="contiguous"):
        io.BytesIO().write(a.T)
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(a.astype(nd.bfloat16))


def test_numpy_functions_take_our_arrays():
    a, x = nd.asarray([1.0, 4.0]), np.ones(2)
    x += a
    assert x.tolist() == [2, 5]
    assert_same(np.float32(2) * a, np.array([2.0, 8.0]))
    assert (np.sqrt(a).tolist(), np.add.reduce(a), np.sum(a).item(), np.mean(a).item()) == (
        [1, 2],
        5,
        5,
        2.5,
    )
    np.negative(x, out=a)
    assert a.tolist() == [-2, -5]


def test_an_in_place_op_on_a_view_that_overlaps_itself():
    memory = np.zeros(5000)
    windows = nd.asarray(np.lib.stride_tricks.sliding_window_view(memory, 3, writeable=True))
    windows += 1
    assert (memory == 1).all()
