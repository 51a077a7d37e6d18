"""Unique, UniqueWithCounts and unique_with_counts."""

import numpy as np
import pytest

import nd4py as nd

NAN = float("nan")
FLOATS = [nd.float16, nd.bfloat16, nd.float32, nd.float64]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def assert_numbered(x, keys, axis=None):
    """`keys` has a number for each value or slice, equal where those are."""
    _, firsts, inverse, counts = np.unique(keys, True, True, True, equal_nan=False)
    order = np.argsort(firsts)
    values, index, got = map(np.asarray, nd.unique_with_counts(x, axis))
    assert values.tobytes() == np.take(x, firsts[order], axis).tobytes()
    np.testing.assert_array_equal(index, np.argsort(order)[inverse])
    np.testing.assert_array_equal(got, counts[order])


def test_order_and_index_types():
    op = nd.ops.UniqueWithCounts([[2, 1], [2, 2]])
    assert [x.tolist() for x in nd.execute(op)] == [[2, 1], [0, 1, 0, 0], [3, 1]]
    assert op.get_output_argument(1).dtype is op.DEFAULT_IDX_DTYPE is nd.int32
    op.add_d_argument(nd.int64)
    assert [x.dtype for x in nd.execute(op)] == [nd.int64] * 3
    assert [x.tolist() for x in nd.execute(nd.ops.Unique(7))] == [[7], [0]]
    assert [x.shape for x in nd.unique_with_counts(nd.zeros((0, 3)))] == [(0,)] * 3


@pytest.mark.parametrize("dtype", [*FLOATS, nd.complex64, nd.complex128])
def test_nan_and_zeros(dtype):
    x = nd.astype([NAN, 1, NAN, -0.0, 0, 1, np.inf, np.inf], dtype)
    values, index, counts = nd.unique_with_counts(x)
    assert repr([complex(v).real for v in values.tolist()]) == "[nan, 1.0, nan, -0.0, inf]"
    assert (index.tolist(), counts.tolist()) == ([0, 1, 2, 3, 3, 1, 4, 4], [1, 2, 1, 2, 2])


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, "float16", "float32", "float64", "complex64"])
def test_long_inputs(dtype):
    x = np.random.default_rng(0).integers(-3000, 3000, 170_001).astype(dtype)[::-1]
    if x.dtype.kind == "f":
        x[::1001], x[5::1001] = NAN, -0.0
    assert_numbered(x, x.real.astype(float) if x.dtype.kind in "fc" else x)


@pytest.mark.usefixtures("threads")
def test_many_distinct_values_that_differ_in_high_bits():
    x = np.random.default_rng(1).integers(0, 400_000, 300_000) << 40
    assert_numbered(x, x)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_slices_along_an_axis(dtype, axis):
    rows = np.random.default_rng(2).integers(0, 6, (70_000, 4)).astype(dtype)
    if dtype != "int8":
        rows[::977, 2], rows[3::50, 1] = NAN, -0.0
    x = np.moveaxis(rows.reshape(-1, 2, 2), 0, axis)
    assert_numbered(x, rows.astype(float) @ [1, 6, 36, 216], axis)


def test_empty_slices_are_all_equal():
    values, index, counts = nd.unique_with_counts(nd.zeros((3, 0)), axis=0)
    assert (values.shape, index.tolist(), counts.tolist()) == ((1, 0), [0, 0, 0], [3])


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_the_gradient_goes_to_the_first_occurrence(wrap):
    def slope(x, axis):
        return wrap(nd.grad(lambda x: nd.sum(nd.unique_with_counts(x, axis)[0] ** 2)))(x).tolist()

    x = nd.asarray([[3.0, 1.0, 3.0], [1.0, 2.0, 1.0]])
    assert slope(x, None) == [[6, 2, 0], [0, 4, 0]]
    assert slope(x, 1) == [[6, 2, 0], [2, 4, 0]]
    assert slope(nd.zeros(0), None) == []


def test_a_plan_flattens_any_rank():
    def total(x):
        values, index = nd.execute(nd.ops.Unique(x))
        return nd.sum(values * nd.asarray([1.0, 10.0])) + nd.sum(index * x.reshape(-1))

    x = nd.asarray([3.0, 4.0, 3.0, 4.0]).reshape(1, 1, 1, 1, 1, 1, 1, 2, 2)
    assert nd.jit(total)(x).item() == 51


def test_bad_input():
    with pytest.raises(nd.DataTypeError, match="index_dtype must be int32 or int64, got float32"):
        nd.unique_with_counts([1], index_dtype=nd.float32)
    with pytest.raises(nd.ShapeError, match="unique_with_counts: axis 1 is out of range"):
        nd.unique_with_counts([1], axis=1)
    with pytest.raises(OverflowError, match="index_dtype must be int64 to count 2147483648"):
        nd.unique_with_counts(nd.broadcast_to(1, 2**31))
    with pytest.raises(MemoryError, match="unique_with_counts: cannot allocate"):
        nd.unique_with_counts(nd.broadcast_to(1, 2**55), index_dtype=nd.int64)


def test_every_true_byte_is_one_value():
    _, index, counts = nd.unique_with_counts(np.array([0, 2, 255, 1], np.uint8).view(bool))
    assert (index.tolist(), counts.tolist()) == ([0, 1, 1, 1], [1, 3])
