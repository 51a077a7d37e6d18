"""DynamicPartition, DynamicPartitionBp and DynamicStitch."""

import numpy as np
import pytest

import nd4py as nd
from nd4py import ops


def assert_round_trip(data, ids, count):
    parts = nd.dynamic_partition(data, ids, count)
    assert len(parts) == count
    for k, part in enumerate(parts):
        np.testing.assert_array_equal(np.asarray(part), data[ids == k], strict=True)
    back, by_ids = nd.execute(ops.DynamicPartitionBp(np.zeros_like(data), ids, parts, count))
    np.testing.assert_array_equal(np.asarray(back), data, strict=True)
    np.testing.assert_array_equal(np.asarray(by_ids), np.zeros_like(ids), strict=True)
    places = nd.dynamic_partition(np.arange(ids.size).reshape(ids.shape), ids, count)
    rows = data.reshape(ids.size, *data.shape[ids.ndim :])
    np.testing.assert_array_equal(np.asarray(nd.dynamic_stitch(places, parts)), rows, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "uint64", "complex128"])
@pytest.mark.parametrize(
    ("shape", "rank"),
    [((9,), 1), ((2, 3, 4), 1), ((2, 3, 4), 2), ((2, 3), 0), ((), 0), ((0, 3), 1), ((3, 0), 1)],
)
def test_shapes_and_types(shape, rank, dtype):
    rng = np.random.default_rng(0)
    data = rng.integers(5, size=shape[::-1]).astype(dtype).T
    for id_type in ("uint8", "int32", "uint32", "int64"):
        assert_round_trip(data, rng.integers(3, size=shape[:rank]).astype(id_type), 4)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("shape", "count"), [((200_003,), 1), ((200_003,), 256), ((90_001,), 257), ((20_001, 5), 1000)]
)
def test_long_inputs(shape, count):
    rng = np.random.default_rng(1)
    assert_round_trip(rng.random(shape, np.float32), rng.integers(count, size=shape[0]), count)


def test_stitch_zeroes_gaps_and_lets_the_last_win():
    op = ops.DynamicStitch([[[4, 1], [1, 0]], 4], [[[[1], [2]], [[3], [4]]], [5]])
    assert nd.execute(op)[0].tolist() == [[4], [3], [0], [0], [5]]
    assert nd.dynamic_stitch([nd.zeros(0, nd.int32)], [nd.zeros((0, 3))]).shape == (0, 3)


@pytest.mark.usefixtures("threads")
def test_a_long_stitch_with_duplicates():
    rng = np.random.default_rng(2)
    indices, data = rng.integers(100_000, size=(3, 60_000)), rng.random((3, 60_000))
    wanted = np.zeros(indices.max() + 1)
    wanted[indices.ravel()] = data.ravel()
    np.testing.assert_array_equal(nd.dynamic_stitch(list(indices), list(data)), wanted)


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_stitch_gradient(wrap):
    weights = nd.asarray([5.0, 7.0, 9.0])
    gradient = wrap(nd.grad(lambda data, at: nd.sum(nd.dynamic_stitch(at, data) * weights)))
    grads = gradient([nd.zeros(2), nd.zeros(())], [nd.asarray([1, 0]), nd.asarray(2)])
    assert [x.tolist() for x in grads] == [[7, 5], 9]
    grads = gradient([nd.zeros(3), nd.zeros(1)], [nd.asarray([2, 2, 0]), nd.asarray([0])])
    assert [x.tolist() for x in grads] == [[0, 9, 0], [5]]


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit])
def test_first_and_second_derivatives_of_a_partition(wrap):
    slope = nd.grad(lambda x, ids: nd.sum(nd.dynamic_partition(x, ids, 3)[1] ** 3))
    x, ids = nd.asarray([1.0, 2.0, 3.0]), nd.asarray([1, 0, 1])
    assert wrap(slope)(x, ids).tolist() == [3, 0, 27]
    assert wrap(nd.grad(lambda x, ids: nd.sum(slope(x, ids))))(x, ids).tolist() == [6, 0, 18]
    assert wrap(lambda x, ids: slope(x, ids) * nd.ones(2))(x[2], ids[2]).tolist() == [27, 27]


def partition(data, ids):
    return nd.dynamic_partition(data, ids, 2)


def backward(ids, *grads):
    return nd.execute(ops.DynamicPartitionBp(nd.zeros(2), ids, grads, 2))


def stitch(*inputs):
    return [nd.dynamic_stitch(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :])]


def through_placeholders(function):
    def run(*arrays):
        sd = nd.SameDiff()
        feeds = {f"x{place}": x for place, x in enumerate(arrays)}
        inputs = [sd.placeholder(name, x.dtype, [None] * x.ndim) for name, x in feeds.items()]
        return sd.output(feeds, function(*inputs))

    return run


@pytest.mark.parametrize("wrap", [lambda f: f, nd.jit, through_placeholders])
@pytest.mark.parametrize(
    ("function", "inputs", "error", "message"),
    [
        (partition, ([1, 2], [0, 2]), IndexError, r"partitions must be in \[0, 2\), got 2 at .* 1"),
        (partition, ([1], [-1]), IndexError, "got -1"),
        (partition, ([1], [2**32]), IndexError, "got 4294967296"),
        (partition, ([1], np.uint64([2**64 - 1])), IndexError, f"got {2**64 - 1} at position 0"),
        (partition, ([1], [0.0]), nd.DataTypeError, "partitions must be integers, got float64"),
        (partition, ([1, 2], [0]), nd.ShapeError, r"begin that of data, \(2,\), got \(1,\)"),
        (partition, ([1], [[0]]), nd.ShapeError, "begin that of data"),
        (backward, ([0, 1], [1.0]), ValueError, "each of 2 partitions, got 1"),
        (backward, ([0, 0], [1.0], [1.0]), nd.ShapeError, r"0 must have .* \(2,\), got \(1,\)"),
        (backward, ([0, 5], [1.0], [1.0]), IndexError, "got 5"),
        (stitch, ([-1], [1.0]), IndexError, r"indices\[0\] must be in .*, got -1"),
        (stitch, ([0.0], [1.0]), nd.DataTypeError, "indices must be integers"),
        (stitch, ([0, 1], [1.0]), nd.ShapeError, "must begin that of its data"),
        (stitch, ([0], [1], [[1, 2]], [[3]]), nd.ShapeError, r"slices of data\[1\]"),
        (stitch, ([2**62], [1.0]), nd.ShapeError, "too large"),
        (stitch, ([2**56], [1.0]), MemoryError, "cannot allocate"),
    ],
)
def test_bad_input(wrap, function, inputs, error, message):
    with pytest.raises(error, match=f"dynamic_.*{message}"):
        wrap(function)(*map(nd.asarray, inputs))


@pytest.mark.usefixtures("threads")
def test_a_late_bad_id_stops_all_writing():
    ids, out = np.zeros(300_000, np.int32), nd.zeros(300_000)
    ids[[250_000, 299_999]] = 1
    op = nd.DynamicCustomOp("dynamic_partition", [nd.ones(300_000), ids], [out], i_arguments=[1])
    with pytest.raises(IndexError, match="got 1 at position 250000"):
        nd.execute(op)
    assert not out.any()


def test_bad_counts():
    for count in (0, -1, 2**40):
        with pytest.raises(ValueError, match=f"num_partitions must be from 1 to .*, got {count}"):
            nd.dynamic_partition([1], [0], count)
    with pytest.raises(ValueError, match="data must have 2 arrays"):
        nd.dynamic_stitch([[0], [1]], [[1.0]])
    with pytest.raises(ValueError, match=r"dynamic_stitch: needs .* got 3 inputs"):
        nd.execute(nd.DynamicCustomOp("dynamic_stitch", [[0], [1], [1.0]]))


def test_an_empty_list_serves_as_indices():
    assert nd.dynamic_stitch([[1], []], [[5.0], []]).tolist() == [0.0, 5.0]
    assert [part.shape for part in nd.dynamic_partition([], [], 2)] == [(0,), (0,)]
    assert nd.take([1, 2], []).shape == (0,)
