"""NumPy's rarer kinds of data, its attributes, and the types of results."""

import pickle

import numpy as np
import pytest
from support import ALL, assert_same

import nd4py as nd


@pytest.mark.parametrize("dtype", ["?", "i2", ">i4", "f4", "c8", "O"])
def test_masked_entries_become_nan(dtype):
    x = np.ma.array(np.array([1, 0, 1], dtype), mask=[0, 1, 0])
    want = np.array([1, np.nan, 1], dtype if dtype in ("f4", "c8") else float)

    class Reader:
        def __array__(self, dtype=None, copy=None):
            return x

    for got in (nd.asarray(x), nd.array([x])[0], nd.positive(x), nd.asarray(Reader())):
        assert_same(got, want)
    assert x.data[1] == 0
    for refused in (
        lambda: nd.asarray(x, nd.int64),
        lambda: nd.astype(x, nd.bool),
        lambda: nd.zeros(3, nd.int8).__setitem__(..., x),
    ):
        with pytest.raises(nd.DataTypeError, match="missing values become NaN"):
            refused()
    with pytest.raises(ValueError, match="copy is False"):
        nd.asarray(x, copy=False)
    with pytest.raises(BufferError, match="from_dlpack: cannot carry a mask, got 1"):
        nd.from_dlpack(x)


def test_masks_in_other_places():
    x = np.ma.masked_equal([1, -999, 3], -999)
    assert nd.isnan(nd.mean(x))
    assert nd.nanmean(x) == nd.jit(nd.nanmean)(x) == 2
    assert_same(nd.asarray([1, np.ma.masked]), [1, np.nan])
    total = nd.ones(3)
    assert_same(nd.asarray(total + x), [2, np.nan, 4])
    total += x
    assert_same(total, [2, np.nan, 4])
    whole = np.ma.masked_equal([1, 2], -999)
    assert np.shares_memory(np.asarray(nd.asarray(whole, copy=False)), whole.data)


@pytest.mark.parametrize("dtype", [">i4", np.dtype(">i4")], ids=repr)
def test_big_endian_describes_data_but_no_result(dtype):
    a = nd.asarray(np.ones(1, dtype))
    assert a.tobytes() == b"\1\0\0\0"
    assert a.dtype != dtype
    assert nd.result_type(np.ones(1, dtype)) is nd.iinfo(dtype).dtype is nd.int32
    for make in (nd.asarray, nd.zeros, nd.astype, nd.zeros_like):
        with pytest.raises(nd.DataTypeError, match="dtype must have the machine's byte order"):
            make(a, dtype)


def test_numbers_stored_as_objects_or_long_doubles():
    assert_same(nd.asarray(np.array([[2**62 + 1, True]], object)), [[2**62 + 1, 1]])
    assert_same(nd.asarray(np.array([1, np.float32(0.5)], object)), [1, 0.5])
    long = np.array([1, 2], np.longdouble) / 3
    assert_same(nd.asarray(long, float), long.astype(float))
    with pytest.raises(nd.DataTypeError, match="asarray: the data type"):
        nd.asarray(np.array([1, "2"], object))


def test_flags_have_numpys_spellings():
    names = ["contiguous", "fortran", "forc", "fnc", "behaved", "carray", "writebackifcopy"]
    for theirs in (np.zeros((2, 3)), np.zeros((2, 3)).T, np.zeros(4)[::2], np.zeros(2)):
        ours = nd.asarray(theirs)
        for write in (None, False):
            ours.setflags(write=write)
            theirs.setflags(write=write)
            for name in [*names, "writeable"]:
                assert getattr(ours.flags, name) == ours.flags[name.upper()]
                assert getattr(ours.flags, name) == getattr(theirs.flags, name)


def test_parts_can_be_set():
    z, x = nd.zeros(2, nd.complex64), nd.zeros(2)
    z.real, z.imag, x.real = [1, 2], 3, 4
    z.imag += 1
    assert (z.tolist(), x.tolist()) == ([1 + 4j, 2 + 4j], [4, 4])
    with pytest.raises(nd.DataTypeError, match=r"imag: .* got float64"):
        x.imag = 1


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_a_types_code_and_families(dtype):
    assert dtype.str == dtype.dtype.str
    like = np.float16 if dtype is nd.bfloat16 else dtype.dtype
    for family in (
        np.floating,
        np.integer,
        np.signedinteger,
        np.inexact,
        np.number,
        np.str_,
        float,
    ):
        assert nd.issubdtype(dtype, family) == np.issubdtype(like, family)
    assert [t for t in ALL if nd.issubdtype(dtype, t)] == [dtype]


def test_results_have_public_types():
    x = nd.eye(2)
    functions = [nd.unique_all, nd.unique_counts, nd.unique_inverse, nd.finfo]
    functions += [getattr(nd.linalg, name) for name in ("svd", "qr", "eig", "eigh", "slogdet")]
    for result in [
        *(f(x) for f in functions),
        nd.top_k(x, 1),
        nd.linalg.lstsq(x, x),
        nd.iinfo(int),
    ]:
        stored, name = pickle.dumps(result), type(result).__name__
        assert b"._" not in stored
        assert type(pickle.loads(stored)) is (getattr(nd, name, None) or getattr(nd.linalg, name))


def test_limits_are_values_without_an_order():
    limits = nd.finfo(nd.complex64)
    assert {limits, pickle.loads(pickle.dumps(limits))} == {nd.finfo(nd.float32)}
    assert not isinstance(limits, tuple)
    with pytest.raises(AttributeError, match="eps is read-only"):
        limits.eps = 1
    with pytest.raises(AttributeError, match="eps is read-only"):
        del limits.eps
