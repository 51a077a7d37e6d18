"""What the rows of `cases/editing.py` do not show: writes in place, indices from sizes, and errors."""

import numpy as np
import pytest
from support import assert_same

import nd4py as nd


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (8, 3), (7, 1), (0, 2), (2, 0), (3, 3, 3)])
@pytest.mark.parametrize("wrap", [False, True])
def test_fill_diagonal(shape, wrap):
    for val in (7.5, [1, 2], np.arange(12).reshape(3, 4)):
        ours, theirs = nd.zeros(shape[::-1], nd.int16).T, np.zeros(shape, np.int16)
        nd.fill_diagonal(ours, val, wrap)
        np.fill_diagonal(theirs, val, wrap)
        assert_same(ours, theirs)


def test_put_along_axis():
    for indices, values, axis in [
        ([[2], [-3]], 9, 1),
        ([[1, 0, 1]], [7, 8, 9], 0),
        ([4, -1], [7, 8], None),
    ]:
        ours, theirs = nd.zeros((3, 2)).T, np.zeros((2, 3))
        nd.put_along_axis(ours, indices, values, axis)
        np.put_along_axis(theirs, np.array(indices), values, axis)
        assert_same(ours, theirs)


def test_traced_arrays_are_written_and_named_variables_are_not():
    for write in (
        lambda x: nd.fill_diagonal(x, 0),
        lambda x: nd.put_along_axis(x, [[0], [1]], 0, 1),
    ):
        x = nd.ones((2, 2))
        nd.jit(write)(x)
        assert x.tolist() == [[0, 1], [1, 0]]
        with pytest.raises(nd.GraphError, match=r"x\.at"):
            write(nd.SameDiff().var("x", x))


@pytest.mark.parametrize("name", ["tril_indices", "triu_indices"])
def test_indices_of_triangles(name):
    for given in [(0,), (4,), (4, -1), (3, 1, 5), (5, -9, 2), (2, 9)]:
        assert_same(nd.stack(getattr(nd, name)(*given)), np.stack(getattr(np, name)(*given)))


def test_shapes_that_only_a_running_graph_knows():
    x = nd.SameDiff().placeholder("x", nd.float64, (2, None))
    row, column = nd.unravel_index(x.argmax(), nd.shape(x))
    flat = nd.ravel_multi_index((row, column), nd.shape(x))
    assert (nd.ndim(x), nd.shape(x)[0]) == (2, 2)
    assert nd.stack([row, column, flat]).eval({"x": [[0.0, 1, 2], [3, 9, 5]]}).tolist() == [1, 1, 4]


def test_narrow_indices_do_not_wrap():
    assert nd.ravel_multi_index(np.int8([[100], [100]]), (200, 200)).tolist() == [20100]
    assert nd.insert(nd.zeros(300), np.int8(-1), 1)[299] == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("unravel_index(6, (2, 3))", ValueError, "indices must be below 6, got 6"),
        ("unravel_index(-1, 6)", ValueError, "indices must not be negative, got -1"),
        ("unravel_index(1.0, 6)", nd.DataTypeError, "indices must be integers"),
        ("unravel_index(0, (2**40, 2**40))", nd.ShapeError, "shape must have fewer"),
        ("ravel_multi_index((0, 3), (2, 3))", ValueError, "must be below 3, got 3"),
        ("ravel_multi_index([0], 0, 'wrap')", ValueError, "must be below 0"),
        ("ravel_multi_index([0], (2, 3))", nd.ShapeError, "must have 2 arrays, got 1"),
        ("ravel_multi_index([0], 1, 'fold')", ValueError, "mode must be one of"),
        ("ix_([[0]])", nd.ShapeError, "must have 1 dimensions"),
        ("rot90(nd.eye(2), axes=0)", nd.ShapeError, "axes must be two"),
        ("fliplr([1])", nd.ShapeError, "at least 2 dimensions"),
        ("delete([1, 2], 2)", IndexError, "got 2"),
        ("delete([1, 2], np.uint64(2**64 - 1))", ValueError, "obj must fit int64"),
        ("delete([1, 2], [True])", nd.ShapeError, "a mask must have the shape"),
        ("insert([1, 2], -3, 0)", IndexError, "got -3"),
        ("insert([1, 2], [0, 1], [1, 2, 3])", nd.ShapeError, ""),
        ("fill_diagonal(nd.zeros((2, 2, 3)), 1)", nd.ShapeError, "a must be a matrix"),
        ("fill_diagonal(nd.eye(2), [])", nd.ShapeError, "val must have at least one"),
        ("fill_diagonal([[0]], 1)", TypeError, "a must be an NDArray, got list"),
        ("put_along_axis(nd.eye(2), [[2]], 1, 0)", IndexError, "got 2"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=rf"^{call.partition('(')[0]}: .*{message}"):
        eval(f"nd.{call}")
