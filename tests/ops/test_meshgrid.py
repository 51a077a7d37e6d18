"""MeshGrid and meshgrid."""

import numpy as np
import pytest

import nd4py as nd


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize(
    "shapes", [[3], [3, 3], [2, 3, 4], [(2, 3), ()], [0, 2], [1, 2, 1, 3], [700, 301]], ids=str
)
def test_grids_and_gradients(shapes, indexing):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(9, size=shape).astype(float).T for shape in shapes]
    wanted = np.meshgrid(*arrays, indexing=indexing)
    op = nd.ops.MeshGrid(arrays, cartesian=indexing == "xy")
    for grids in (nd.meshgrid(*arrays, indexing=indexing), nd.execute(op)):
        for grid, other in zip(grids, wanted, strict=True):
            np.testing.assert_array_equal(np.asarray(grid), other, strict=True)

    weights = rng.integers(9, size=(len(arrays), *wanted[0].shape))
    gradient = nd.grad(lambda xs: nd.sum(nd.stack(nd.meshgrid(*xs, indexing=indexing)) * weights))
    places = np.meshgrid(*(np.arange(x.size) for x in arrays), indexing=indexing)
    for grads in (gradient(arrays), nd.jit(gradient)(arrays)):
        for grad, x, place, weight in zip(grads, arrays, places, weights, strict=True):
            sums = np.bincount(place.ravel(), weight.ravel(), x.size)
            assert grad.tolist() == sums.reshape(x.shape).tolist()


def test_cartesian_is_the_default_and_swaps_the_gradients():
    sd = nd.SameDiff()
    op = nd.DynamicCustomOp("meshgrid", [sd.var("x", nd.zeros(2)), sd.var("y", nd.zeros(2))])
    grads = op.do_diff([[[1, 2], [3, 4]]] * 2)
    assert [grad.eval().tolist() for grad in grads] == [[4, 6], [3, 7]]


def test_each_grid_keeps_its_type():
    types = [nd.bool, nd.uint8, nd.bfloat16, nd.int64, nd.complex128]
    grids = nd.meshgrid(*(nd.asarray([0, 1]).astype(dtype) for dtype in types), indexing="ij")
    assert [grid.dtype for grid in grids] == types
    assert [grid.tolist() for grid in grids] == np.indices((2,) * 5).tolist()


def test_grids_are_fresh():
    x = nd.asarray([1, 2])
    nd.meshgrid(x)[0][0] = 9
    grid, _ = nd.meshgrid(x, x)
    grid[0, 0] = 9
    assert (x.tolist(), grid.tolist()) == ([1, 2], [[9, 2], [1, 2]])


def test_bad_input():
    with pytest.raises(ValueError, match=r"meshgrid: indexing must be one of .*, got 'yx'"):
        nd.meshgrid([1], indexing="yx")
    with pytest.raises(TypeError, match="meshgrid: needs a list of at least one array"):
        nd.ops.MeshGrid([])
    with pytest.raises(nd.ShapeError, match="at most 32 dimensions, got 33"):
        nd.meshgrid(*[[1]] * 33)
    with pytest.raises(nd.ShapeError, match=r"meshgrid: .* too large"):
        nd.meshgrid(*[nd.zeros(2**16)] * 4)
    with pytest.raises(MemoryError, match="meshgrid: cannot allocate"):
        nd.meshgrid(*[nd.zeros(2**14)] * 4)
