"""Creation, views, indexing, assignment and operators, against NumPy."""

import copy
import itertools
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import ALL, IN_NUMPY, LAYOUTS, assert_close, assert_same, copy_to_layout

import nd4py as nd

shapes = hnp.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=5)
layouts = st.sampled_from(LAYOUTS)
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]


def numbered(shape):
    return np.arange(math.prod(shape)).reshape(shape)


def keys(shape):
    return hnp.basic_indices(shape, allow_newaxis=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(), (0,), 3, (2, 0, 3), (2, 3, 4), (1,) * 32], ids=str)
def test_creation(shape, order):
    for dtype in ALL:
        want = np.ones(shape, dtype.dtype, order)
        a = nd.ones(shape, dtype, order)
        assert_same(a, want)
        for name in ["shape", "ndim", "size", "itemsize", "nbytes", *["strides"] * bool(want.size)]:
            assert (
                getattr(a, name)
                == getattr(nd.empty(shape, dtype, order), name)
                == getattr(want, name)
            )
        assert_same(nd.zeros(shape, dtype, order), np.zeros_like(want))
        assert_same(nd.zeros_like(a), np.zeros_like(want))
        assert_same(nd.full_like(a, 7), np.full_like(want, 7))
    assert_same(nd.full(shape, 2.5, order=order), np.full(shape, 2.5))


def test_zeros_clears_reused_memory():
    for size in (5, 5000, 500_000):
        nd.ones(size)
        assert not nd.zeros(size).any()


@given(shapes, layouts, st.data())
def test_indexing_and_assignment(shape, layout, data):
    x = numbered(shape)
    a, key = copy_to_layout(x, layout), data.draw(keys(shape))
    assert_same(a[key], x[key])
    assert np.shares_memory(a[key], a) == np.shares_memory(x[key], x)
    assert a[key].tolist() == x[key].tolist()
    value = -numbered(x[key].shape[1:])
    a[key] = x[key] = value
    assert_same(a, x)


def test_slice_bounds_and_steps_of_any_size():
    x = numbered((5,))
    bounds = [None, 0, 2, -2, 7, -7, 2**62, -(2**63), 10**30, -(10**30)]
    for start, stop, step in itertools.product(bounds, repeat=3):
        if step != 0:
            assert (nd.asarray(x)[start:stop:step] + 0).tolist() == x.tolist()[start:stop:step]


@settings(max_examples=200)
@given(st.sampled_from([4, 70]), st.sampled_from(["setitem", "iadd", "imul", "imatmul"]), st.data())
def test_overlapping_operands_are_read_before_they_are_written(size, how, data):
    def window():
        row, column = (data.draw(st.integers(0, 2)) for _ in range(2))
        down, across = (data.draw(st.sampled_from([1, -1])) for _ in range(2))
        axes = data.draw(st.permutations([0, 1]))
        return lambda a: a[row : row + size, column : column + size][::down, ::across].transpose(
            axes
        )

    x = numbered((size + 2, size + 2))
    a, target, source = copy_to_layout(x, "c"), window(), window()
    rows = slice(None if how == "imatmul" else data.draw(st.sampled_from([None, 1])))
    if how == "setitem":
        target(a)[...], target(x)[...] = source(a)[rows], source(x)[rows].copy()
    else:
        getattr(operator, how)(target(a), source(a)[rows])
        target(x)[...] = getattr(operator, how[1:])(target(x), source(x)[rows])
    assert_same(a, x)


def test_out_may_overlap_an_input():
    x = numbered((300, 300))
    for compute, key in [
        (lambda xp, a, **out: xp.sum(a, 0, **out), 1),
        (lambda xp, a, **out: xp.negative(a.T, **out), ...),
        (lambda xp, a, **out: xp.take(a, x[0, ::-1], 0, **out), ...),
    ]:
        a = copy_to_layout(x, "c")
        compute(nd, a, out=a[key])
        assert_same(a[key], compute(np, x))


@given(shapes, layouts, st.data())
def test_reshape_is_a_view_whenever_numpy_has_one(shape, layout, data):
    a = copy_to_layout(numbered(shape), layout)[
        (
            *data.draw(
                hnp.basic_indices(shape, allow_ellipsis=False).map(np.index_exp.__getitem__)
            ),
            ...,
        )
    ]
    x = np.asarray(a)
    sizes = data.draw(st.permutations([*x.shape, 1]))
    cut = data.draw(st.integers(0, len(sizes)))
    for new in (sizes, [math.prod(sizes[:cut]), *sizes[cut:]], -1):
        assert_same(a.reshape(new), x.reshape(new))
        assert np.shares_memory(a.reshape(new), x) == np.shares_memory(x.reshape(new), x)
        assert not np.shares_memory(a.reshape(new, copy=True), x)


@given(hnp.mutually_broadcastable_shapes(num_shapes=3, max_dims=6, min_side=0, max_side=4), layouts)
def test_broadcasting(shapes, layout):
    x, y, z = map(numbered, shapes.input_shapes)
    a, b, c = (copy_to_layout(values, layout) for values in (x, y, z))
    assert_same(nd.where(a % 2, b, c - a), np.where(x % 2, y, z - x))
    assert_same(nd.broadcast_to(a, shapes.result_shape), np.broadcast_to(x, shapes.result_shape))


def test_32_dimensions():
    x = numbered((2, 1, 1, 1) * 8)
    a = copy_to_layout(x, "c")
    assert_same(a.T + a[::-1].T, x.T + x[::-1].T)
    assert_same(a.T.sum(range(0, 32, 3)), x.T.sum(tuple(range(0, 32, 3))))
    assert_same(a @ a, x @ x)


def test_results_follow_the_order_of_their_inputs():
    f = nd.ones((3, 4), order="F")
    for result in (f + f, f * 2, nd.exp(f), f.astype(nd.int64), copy.copy(f), copy.deepcopy(f), +f):
        assert result.strides == (8, 24)
        assert not np.shares_memory(result, f)
    assert f.copy().strides == (f + f.copy()).strides == (32, 8)


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    apply = getattr(operator, f"__{name}__")
    x, y = np.array([[7, 2], [3, 5]]), np.array([[2, 3], [1, 4]])
    for other in (nd.asarray(y), y, y.tolist()):
        assert_same(apply(nd.asarray(x), other), apply(x, y))
        assert_same(apply(other, nd.asarray(x)), apply(y, x))
    with pytest.raises(TypeError, match="unsupported operand"):
        apply(nd.asarray(x), object())


@pytest.mark.parametrize("name", OPERATORS)
def test_in_place_operators_cast_as_numpy_does(name):
    apply = getattr(operator, f"__i{name}__")
    for one, other in itertools.product(IN_NUMPY, repeat=2):
        x, y = np.array([[7, 2], [3, 5]], one.dtype), np.array([[2, 3], [1, 2]], other.dtype)
        a = copy_to_layout(x, "strided")
        try:
            apply(x, y)
        except TypeError:
            with pytest.raises(nd.DataTypeError):
                apply(a, y)
        else:
            assert apply(a, y) is a
        assert_close(a, x)


def test_conversions_to_python():
    assert [type(nd.ones((), dtype).item()) for dtype in ALL] == [
        bool,
        *[int] * 8,
        *[float] * 4,
        complex,
        complex,
    ]
    assert (int(nd.asarray(-2.7)), float(nd.asarray(2)), complex(nd.asarray(1j))) == (-2, 2.0, 1j)
    assert nd.asarray(2**64 - 1).item() == 2**64 - 1
    assert "abc"[nd.asarray(1)] == "b"
    assert f"{nd.asarray(2.5):.2f} {nd.asarray([1])}" == "2.50 [1]"
    a = nd.asarray([[1, 2], [3, 4]])
    assert (len(a), [row.tolist() for row in a]) == (2, [[1, 2], [3, 4]])
    assert (3 in a, 5 in a, "3" in a, None in a) == (True, False, False, False)
    assert (bool(a[0, :1]), bool(nd.asarray(0.0)), a == "text") == (True, False, False)
    assert a[np.int8(1), nd.asarray(0)].item() == 3


def test_stack(rng):
    parts = [rng.random((2, 3)) for _ in range(4)]
    for axis in range(-3, 3):
        assert_same(nd.stack(parts, axis), np.stack(parts, axis))


def test_the_type_has_its_public_name_and_rounds():
    assert (nd.NDArray.__module__, nd.NDArray.__name__) == ("nd4py", "NDArray")
    assert (round(nd.asarray(2.567), 2), round(nd.asarray(2.567))) == (2.57, 3)
