"""Sorting, searching and counting of narrow and mixed types: exact, and without wide copies."""

import bisect
import itertools
import sys

import numpy as np
import pytest
from fuzzing import SANITIZED
from support import assert_identical, assert_same, run_python

import nd4py as nd

NARROW = [np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.float16]
REALS = [*NARROW, np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float64]


def any_bits(rng, shape, dtype):
    if dtype is np.bool_:
        return rng.random(shape) < 0.3
    return rng.integers(0, 1 << 16, shape).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def numbers(rng, count, dtype):
    values = rng.integers(-300, 300, count) / 2
    if np.dtype(dtype).kind != "f":
        return values.astype(np.int64).astype(dtype)
    values[::7] = np.resize([np.nan, np.inf, -np.inf, -0.0], len(values[::7]))
    return values.astype(dtype)


@pytest.mark.parametrize("dtype", NARROW)
def test_long_rows_are_sorted_by_counting(dtype, rng, threads):
    x = any_bits(rng, (1 << 20) + 3, dtype)
    order = np.argsort(x.astype(np.float32), stable=True)
    backward = np.argsort(-x.astype(np.float32), stable=True)
    backward = np.roll(backward, np.isnan(x).sum())
    for descending, want in (False, order), (True, backward):
        assert_same(nd.argsort(x, descending=descending), want)
        assert_identical(nd.sort(x, descending=descending), x[want])
    assert_same(nd.top_k(x, 5).indices, backward[:5])
    assert nd.partition(x, 999)[999] == x[order[999]]


def test_a_long_row_of_bfloat16(rng):
    x = nd.asarray(any_bits(rng, 1 << 20, np.uint16)).view(nd.bfloat16)
    assert_identical(nd.sort(x).astype(nd.float32), nd.sort(x.astype(nd.float32)))


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("shape", [(3000, 3), (5, 4099), (1, 40_000)])
def test_many_narrow_rows(dtype, shape, rng, threads):
    x = any_bits(rng, shape[::-1], dtype).T
    order = np.argsort(x.astype(np.float32), stable=True)
    assert_same(nd.argsort(x), order)
    assert_identical(nd.sort(x), np.take_along_axis(x, order, 1))


@pytest.mark.parametrize("length", [0, 40, 70_000])
@pytest.mark.parametrize("first", REALS)
def test_searching_any_type_in_any_other(first, length, rng):
    table = np.sort(numbers(rng, length, first))
    for second in REALS:
        values = numbers(rng, 600, second).reshape(20, 30).T
        common = np.float64 if "f" in (table.dtype.kind, values.dtype.kind) else object
        entries, wanted = table.astype(common), values.astype(common)
        for side in ("left", "right"):
            want = np.searchsorted(entries, wanted, side)
            assert_same(nd.searchsorted(table, values, side), want)
        members = set(entries.tolist())
        want = np.reshape([x in members for x in wanted.ravel().tolist()], values.shape)
        assert_same(nd.isin(values, table[::-1]), want)


def test_int64_and_uint64_are_compared_exactly():
    signed = [-(2**63), -1, 0, 2**62, 2**62 + 1, 2**63 - 2, 2**63 - 1]
    unsigned = [0, 2**62 + 1, 2**62 + 2, 2**63 - 1, 2**63, 2**64 - 1]
    pair = nd.asarray(signed, nd.int64), nd.asarray(unsigned, nd.uint64)
    for table, values in itertools.permutations(pair):
        entries = table.tolist()
        for side, find in ("left", bisect.bisect_left), ("right", bisect.bisect_right):
            want = [find(entries, x) for x in values.tolist()]
            assert nd.searchsorted(table, values, side).tolist() == want
            for x in *values.tolist(), 2**64, -(2**63) - 1:
                assert nd.searchsorted(table, x, side) == find(entries, x)
        assert nd.digitize(values, table).tolist() == want
        for members in table, table[:1], table[-2:]:
            assert nd.isin(values, members).tolist() == [
                x in members.tolist() for x in values.tolist()
            ]
    assert nd.histogram(pair[1], pair[0][3:])[0].tolist() == [0, 2, 1]


@pytest.mark.parametrize("dtype", REALS[1:])
def test_histograms_of_several_batches(dtype, rng, threads):
    x, edges = numbers(rng, 300_000, dtype).reshape(3, -1).T, np.array([-20.0, 0, 0, 3.5, 99])
    assert_same(nd.histogram(x, edges)[0], np.histogram(x.astype(float), edges)[0])
    for weights in np.ones(x.shape, np.float32), rng.integers(9, size=x.shape) * (1 + 2j):
        want = np.histogram(x.astype(float), edges, weights=weights)[0]
        assert_same(nd.histogram(x, edges, weights=weights)[0], want)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint16, np.int32, np.uint64])
def test_bincount_in_blocks(dtype, rng):
    x, weights = rng.integers(100, size=100_001).astype(dtype)[::2], rng.random(50_001, np.float32)
    assert_same(nd.bincount(x), np.bincount(x.astype(int)))
    assert_same(nd.bincount(x, weights, 200), np.bincount(x.astype(int), weights, 200))
    assert nd.bincount(x[:0]).shape == (0,)


def test_many_narrow_indices_may_still_be_negative_or_wrong():
    ids = nd.tile(nd.asarray([0, -1], nd.int8), 20_000)
    assert nd.zeros(3).at[ids].add(1).tolist() == [20_000, 0, 20_000]
    with pytest.raises(IndexError, match="3"):
        nd.zeros(3).at[ids + 3].add(1)


MEMORY = """
import nd4py as nd
def megabytes(field):
    return next(int(x.split()[1]) for x in open("/proc/self/status") if x.startswith(field)) >> 10
x = nd.ones(16 << 20, nd.{})
before = megabytes("VmRSS")
result = {}
print(megabytes("VmHWM") - before - (result.nbytes >> 20))
"""


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="reads the memory in /proc")
@pytest.mark.parametrize(
    ("dtype", "call"),
    [
        ("uint8", "nd.histogram(x, 9)[0]"),
        ("float16", "nd.histogram(x, [0, 1, 2], weights=x)[0]"),
        ("bool", "nd.sort(x)"),
        ("int8", "nd.bincount(x, x)"),
        ("uint8", "nd.isin(x, [1, 10**12])"),
        ("int16", "nd.isin(x, [0.5, 1.0])"),
        ("float16", "nd.sort(x)"),
        ("int16", "nd.sort(x.reshape(-1, 64))"),
        ("int8", "nd.top_k(x, 3).indices"),
        ("int16", "nd.searchsorted(x, [0.5])"),
        ("int8", "nd.searchsorted([0.5], x)"),
        ("uint8", "nd.digitize(x, [0, 2])"),
    ],
)
def test_no_wide_copy_is_made(dtype, call):
    process = run_python(MEMORY.format(dtype, call), ND4PY_NUM_THREADS="2")
    assert int(process.stdout) < 14, process.stderr
