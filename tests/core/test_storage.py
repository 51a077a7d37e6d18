"""An array's memory: copies, flags, other views, bytes and pickles."""

import collections
import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ALL, IN_NUMPY, LAYOUTS, assert_same, copy_to_layout, random

import nd4py as nd


def layouts(rng, dtype=nd.int16):
    x = random(rng, (2, 3, 4), dtype, -99, 99)
    return [*(copy_to_layout(x, layout) for layout in LAYOUTS), nd.asarray(x).transpose(1, 0, 2)]


@pytest.mark.parametrize("order", "CFAK")
def test_orders_match_numpy(order, rng):
    for a in layouts(rng):
        x = np.asarray(a)
        for got in (a.copy(order), nd.copy(a, order), nd.array(x, order=order)):
            assert_same(got, x)
            assert (got.strides, got.flags.owndata) == (x.copy(order).strides, True)
        assert a.tobytes(order) == x.tobytes(order)
        assert (a.flags.c_contiguous, a.flags["F"]) == (x.flags.c_contiguous, x.flags["F"])


def test_array_and_ascontiguousarray():
    a = nd.ones((2, 3))
    assert nd.array(a, copy=None) is nd.ascontiguousarray(a) is a
    assert (nd.array(a, ndmin=4).shape, nd.ascontiguousarray(1).shape) == ((1, 1, 2, 3), (1,))
    assert nd.grad(lambda x: nd.array(nd.copy(x), ndmin=2).sum())(1.0).item() == 1
    with pytest.raises(ValueError, match="order must be 'C', 'F', 'A' or 'K', got 'Z'"):
        a.copy("Z")


def test_any_sequence_and_the_array_interface():
    class Picture:
        pixels = np.arange(6, dtype="u1").reshape(2, 3)
        __array_interface__ = pixels.__array_interface__

    rows = collections.deque([collections.UserList([1, 2]), range(2)])
    assert_same(nd.asarray(rows), np.array([[1, 2], [0, 1]]))
    assert_same(nd.ones(2) * rows, np.array([[1.0, 2], [0, 1]]))
    assert np.shares_memory(np.asarray(nd.asarray(Picture(), copy=False)), Picture.pixels)
    for other in ({1, 2}, {1: 2}, iter([1]), ["1"], [None]):
        with pytest.raises(nd.DataTypeError, match="asarray: needs an array"):
            nd.asarray(other)


NUMBERS = st.booleans() | st.integers(-300, 300) | st.integers(-(2**63), 2**64) | st.floats()


@given(
    st.lists(NUMBERS) | st.lists(st.lists(NUMBERS, min_size=1, max_size=2) | st.tuples(NUMBERS)),
    st.sampled_from([None, *ALL]),
)
def test_plain_lists_read_as_other_sequences_do(values, dtype):
    def outcome(nested):
        try:
            a = nd.asarray(nested, dtype)
        except (ValueError, OverflowError) as error:
            return repr(error)
        return a.dtype, a.shape, a.tobytes()

    assert outcome(values) == outcome(collections.deque(values))


def test_ragged_lists_that_promise_terabytes():
    with pytest.raises(nd.ShapeError, match="ragged"):
        nd.asarray([[[0.0] * 10**5, *[0] * 10**5], *[0] * 10**5])


def test_frombuffer():
    data = bytearray(range(17))
    for settings in [("u1",), ("i2", 3, 2), ("i4", -1, 1), (">u2", 2), ("f8", 0, 17)]:
        want = np.frombuffer(data, *settings)
        assert_same(nd.frombuffer(data, *settings), want.astype(want.dtype.newbyteorder("=")))
    nd.frombuffer(data, nd.uint8)[0] = 9
    assert data[0] == 9
    assert not nd.frombuffer(bytes(8)).flags.writeable
    for settings in [("i2",), ("u1", 18), ("u1", -1, 18), ("u1", -1, -1)]:
        with pytest.raises(ValueError, match=r"frombuffer: .* must .*, got"):
            nd.frombuffer(data, *settings)


def test_base_and_the_writeable_flag():
    a, x = nd.ones(4), np.ones(2)
    assert (a.base, a[1:][1:].base is a, nd.asarray(x).base is x) == (None, True, True)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        a.fill(0)
    for fixed in (a[1:], nd.asarray(b"1"), nd.broadcast_to(nd.ones(1), 3)):
        with pytest.raises(ValueError, match="cannot become writeable"):
            fixed.flags.writeable = True
    a.flags["WRITEABLE"] = True
    a[::2].fill(5)
    assert a.tolist() == [5, 1, 5, 1]
    with pytest.raises(nd.ShapeError, match="fill: value must be one number"):
        a.fill([1, 2, 3, 4])


def test_views_as_other_types():
    x = np.arange(96, dtype=np.uint8).reshape(3, 32)[::-1, 16:] % 2
    for first in IN_NUMPY:
        for second in IN_NUMPY:
            assert_same(nd.asarray(x).view(first).view(second), x.view(second.dtype))
    a = nd.zeros((4, 9), nd.uint8)
    for bad in (a, a[0, 0], a[:, :8], a[0, 1:], a[0, :8:2]):
        with pytest.raises(ValueError, match="view: to see uint8 as int32"):
            bad.view(nd.int32)
    with pytest.raises(nd.DataTypeError, match="byte order"):
        a.view(">i4")


def test_item(rng):
    for a in layouts(rng):
        for index in [(0,), (17,), (-1,), (1, -2, 3), ((0, 1, 2),)]:
            assert a.item(*index) == np.asarray(a).item(*index)
    for index, error in [((24,), IndexError), ((0, 3, 0), IndexError), ((0, 0), ValueError)]:
        with pytest.raises(error, match=r"^item: "):
            a.item(*index)


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_pickles_and_copies_are_writable_arrays_of_their_own(dtype, rng):
    odd = [nd.ones((), dtype), nd.ones((2, 0), dtype), nd.broadcast_to(nd.ones(2, dtype), (1, 2))]
    for a in (*layouts(rng, dtype), *odd):
        pickled = (pickle.loads(pickle.dumps(a, protocol)) for protocol in range(6))
        for b in (*pickled, copy.copy(a), copy.deepcopy(a)):
            assert_same(b, a)
            assert b.flags.writeable
            assert b.flags.f_contiguous >= a.flags.f_contiguous
            assert not np.shares_memory(np.asarray(a), np.asarray(b))


@pytest.mark.parametrize("order", "CF")
def test_out_of_band_buffers_are_not_copied(order):
    a, buffers = nd.ones((100, 50), nd.bfloat16, order), []
    data = pickle.dumps(a, 5, buffer_callback=buffers.append)
    b = pickle.loads(data, buffers=buffers)
    b[1, 2] = 7
    assert (len(data) < 150, a[1, 2].item(), b.strides) == (True, 7, a.strides)
    assert_same(pickle.loads(data, buffers=[bytes(buffers[0].raw())]), a)
    with pytest.raises(ValueError, match=r"pickle: .* needs 10000 contiguous bytes, got 2"):
        pickle.loads(data, buffers=[b"12"])


def test_a_stored_pickle_opens_in_every_release():
    stored = (
        b"\x80\x04\x95B\x00\x00\x00\x00\x00\x00\x00\x8c\x05nd4py\x94\x8c\x12_array_"
        b"from_pickle\x94\x93\x94(C\x08\x01\x00\x03\x00\x02\x00\x04\x00\x94\x8c\x05"
        b"int16\x94K\x02K\x02\x86\x94\x8c\x01F\x94t\x94R\x94."
    )
    a = nd.asarray([[1, 2], [3, 4]], nd.int16, "F")
    assert_same(pickle.loads(stored), a)
    assert pickle.dumps(a, 4) == stored
