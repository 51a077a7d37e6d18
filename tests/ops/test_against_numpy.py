"""Broadcasting, promotion and reductions against NumPy, over types, layouts and empty shapes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes, valid_tuple_axes
from support import IN_NUMPY, LAYOUTS, assert_close, assert_same, copy_to_layout, random

import nd4py as nd

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
dtypes = st.sampled_from(IN_NUMPY)
numbers = st.sampled_from([True, 2, 0.5, 1j])
BINARY = [
    *(
        "add",
        "subtract",
        "multiply",
        "divide",
        "floor_divide",
        "remainder",
        "pow",
        "maximum",
        "fmin",
    ),
    *(
        "less",
        "equal",
        "logical_xor",
        "bitwise_or",
        "bitwise_left_shift",
        "atan2",
        "hypot",
        "copysign",
    ),
]
REDUCTIONS = [
    *("sum", "prod", "mean", "var", "std", "max", "min", "any", "all", "count_nonzero", "median"),
    *("nansum", "nanmean", "nanmax", "nanstd"),
]
ALONG_ONE_AXIS = ["argmax", "argmin", "cumsum", "cumprod", "sort", "nancumsum"]


def draw_array(data, shape, low=1):
    rng = np.random.default_rng(data.draw(st.integers(0, 9)))
    values = random(rng, shape, data.draw(dtypes), low, 3)
    return values, copy_to_layout(values, data.draw(st.sampled_from(LAYOUTS)))


def assert_like_numpy(name, theirs, ours, **settings):
    """Both refuse the call, or both give the same. 16-bit floats compute in float32."""
    function = getattr(np, name)
    try:
        want = np.asarray(function(*theirs, **settings))
    except (TypeError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
            getattr(nd, name)(*ours, **settings)
        return
    if want.dtype == np.float16:
        wider = (x.astype("f4") if isinstance(x, np.ndarray) else x for x in theirs)
        want = np.asarray(function(*wider, **settings)).astype(np.float16)
    assert_close(getattr(nd, name)(*ours, **settings), want, 32)


@settings(max_examples=600)
@given(
    st.sampled_from(BINARY),
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=4),
    st.data(),
)
def test_binary_functions_broadcast_and_promote(name, shapes, data):
    pairs = [draw_array(data, shape) for shape in shapes.input_shapes]
    if data.draw(st.integers(0, 3)) == 0:
        pairs[data.draw(st.integers(0, 1))] = (data.draw(numbers),) * 2
    assert_like_numpy(name, *zip(*pairs, strict=True))


@settings(max_examples=200)
@given(mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=4), st.data())
def test_three_arrays_broadcast(shapes, data):
    theirs, ours = zip(*(draw_array(data, shape, 0) for shape in shapes.input_shapes), strict=True)
    assert_like_numpy("where", theirs, ours)
    assert nd.broadcast_shapes(*shapes.input_shapes) == shapes.result_shape
    for got, want in zip(nd.broadcast_arrays(*ours), np.broadcast_arrays(*theirs), strict=True):
        assert_same(got, want)


@settings(max_examples=600)
@given(
    st.sampled_from(REDUCTIONS),
    array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3),
    st.data(),
)
def test_reductions(name, shape, data):
    values, x = draw_array(data, shape, 0)
    if name != "median" or (
        values.size and values.dtype.kind != "c"
    ):  # NumPy fails on some empty ones
        axis = data.draw(st.none() | valid_tuple_axes(len(shape)))
        assert_like_numpy(name, [values], [x], axis=axis, keepdims=data.draw(st.booleans()))


@settings(max_examples=300)
@given(st.sampled_from(ALONG_ONE_AXIS), array_shapes(max_dims=4, min_side=0, max_side=4), st.data())
def test_functions_along_one_axis(name, shape, data):
    values, x = draw_array(data, shape, 0)
    assert_like_numpy(
        name, [values], [x], axis=data.draw(st.none() | st.integers(-len(shape), len(shape)))
    )


@given(dtypes, dtypes, st.lists(numbers, max_size=2))
def test_result_type_and_can_cast(a, b, weak):
    assert nd.result_type(a, nd.zeros(1, b), *weak) == np.result_type(np.promote_types(a, b), *weak)
    for casting in ("no", "safe", "same_kind", "unsafe"):
        assert nd.can_cast(a, b, casting) is np.can_cast(a.dtype, b.dtype, casting)


@settings(max_examples=200)
@given(st.sampled_from(["add", "less", "divide"]), st.data())
def test_out_casts_and_broadcasts(name, data):
    (a, x), (b, y), (theirs, ours) = (
        draw_array(data, shape) for shape in [(3,), (2, 1), (2, 2, 3)]
    )
    try:
        theirs[...] = getattr(np, name)(a, b).astype(theirs.dtype, casting="same_kind")
    except TypeError:
        with pytest.raises(nd.DataTypeError, match=f"{name}: out must be"):
            getattr(nd, name)(x, y, out=ours)
    else:
        assert getattr(nd, name)(x, y, out=ours) is ours
    assert_close(ours, theirs)
