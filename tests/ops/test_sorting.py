"""Sorting at every length and on awkward data, against NumPy."""

import numpy as np
import pytest
from support import IN_NUMPY, assert_identical, assert_same

import nd4py as nd

SPECIAL = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.0, -1.0]
PATTERNS = {
    "random": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "few": lambda rng, n: rng.integers(0, 3, n),
    "equal": lambda rng, n: np.full(n, 7),
    "rising": lambda rng, n: np.arange(n),
    "falling": lambda rng, n: -np.arange(n),
    "saw": lambda rng, n: np.arange(n) % 256,
    "skewed": lambda rng, n: 1 << rng.integers(0, 63, n),
    "close, with outliers": lambda rng, n: rng.integers(0, n + 1, n) | (rng.random(n) < 0.01) << 63,
    "extremes": lambda rng, n: rng.choice([-(2**63), 2**63 - 1, -(2**31), 2**31 - 1], n),
}


def drawn(rng, pattern, n, dtype):
    with np.errstate(all="ignore"):
        values = PATTERNS[pattern](rng, n).astype(dtype)
    if values.dtype.kind in "fc" and n:
        parts = values.view(values.real.dtype)
        parts[rng.integers(0, parts.size, n // 5)] = rng.choice(SPECIAL, n // 5)
    return values


def check_sorts(values):
    order = np.argsort(values, stable=True)
    assert_same(nd.argsort(values), order)
    assert_identical(nd.sort(values), values[order])
    backward = len(values) - 1 - np.argsort(values[::-1], stable=True)[::-1]
    assert_same(nd.argsort(values, descending=True), backward)
    assert_identical(nd.sort(values, descending=True), values[backward])


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_every_short_length(dtype, rng):
    for n in range(300):
        check_sorts(drawn(rng, "random", n, dtype))


@pytest.mark.parametrize("dtype", IN_NUMPY, ids=str)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(pattern, dtype, rng):
    check_sorts(drawn(rng, pattern, 3001, dtype.dtype))


@pytest.mark.parametrize("pattern", ["random", "few", "close, with outliers"])
def test_long_rows_on_any_threads(pattern, rng, threads):
    for dtype in (np.float32, np.int64):
        check_sorts(drawn(rng, pattern, 70_001, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint32, np.int64])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_partitions_and_top_k(pattern, dtype, rng):
    values = drawn(rng, pattern, 2000, dtype)
    want, kth = np.sort(values), [1999, 3, 700, -1300, 0]
    order = np.asarray(nd.argpartition(values, kth))
    assert sorted(order) == list(range(2000))
    for result in (np.asarray(nd.partition(values, kth)), values[order]):
        for part, same in zip(
            *(np.split(x, [1, 3, 4, 700, 701, 1999]) for x in (result, want)), strict=True
        ):
            np.testing.assert_array_equal(np.sort(part), same)
    for k in (1, 9, 500):
        assert_same(nd.top_k(values, k, largest=False).indices, np.argsort(values, stable=True)[:k])


@pytest.mark.parametrize("side", ["left", "right"])
def test_searching_special_values(side):
    table = np.sort(SPECIAL)
    assert_same(
        nd.searchsorted(table, SPECIAL * 3, side), np.searchsorted(table, SPECIAL * 3, side)
    )
    assert nd.searchsorted(nd.asarray([1, 2], nd.int8), 1000, side) == 2


def test_nans_among_distinct_values():
    values = [np.nan, 1.0, np.nan, 1.0]
    assert_same(nd.unique(values, return_counts=True)[1], [2, 2])
    assert_same(nd.unique_counts(values).counts, [2, 1, 1])
    assert nd.isin(values, values).tolist() == [False, True, False, True]


def test_membership_between_int64_and_uint64_is_exact():
    signed, unsigned = np.array([-1, 2**62, 2**62 + 1]), np.array([2**64 - 1, 2**62 + 1], np.uint64)
    assert nd.isin(signed, unsigned).tolist() == [False, False, True]
    assert nd.isin(unsigned, signed).tolist() == [False, True]
    assert nd.isin(nd.asarray([1], nd.int8), 257).tolist() == [False]


def test_methods_sort_in_place():
    x = nd.asarray([[3, 1], [2, 0]])
    assert x.T.sort() is None
    assert x.tolist() == [[2, 0], [3, 1]]
    x.partition(0)
    assert x.tolist() == [[0, 2], [1, 3]]
