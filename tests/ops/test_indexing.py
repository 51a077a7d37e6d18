"""Indexing of every kind against NumPy: reading, assigning and `x.at[...]`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ALL, LAYOUTS, assert_close, assert_same, copy_to_layout, random

import nd4py as nd

UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


@st.composite
def keys(draw, shape):
    """A valid key of any mix of entries. All its arrays broadcast to one drawn shape."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    block = draw(st.lists(st.integers(0, 3), min_size=1, max_size=2))
    entries, axis, ellipsis, masks = [], 0, False, False
    while draw(st.integers(0, 5)) and len(entries) < 6:
        kind = draw(st.sampled_from(["array", "mask", "int", "slice", "None", "..."]))
        size = shape[axis] if axis < len(shape) else None
        if kind == "None":
            entries.append(None)
        elif kind == "..." and not ellipsis:
            ellipsis, axis = True, draw(st.integers(axis, len(shape)))
            entries.append(...)
        elif kind == "mask":
            mask = np.zeros(shape[axis : axis + draw(st.integers(0, 2))], bool)
            count = block[-1] if block[-1] <= mask.size else 1
            if count <= mask.size:
                mask.flat[rng.choice(mask.size, count, replace=False)] = True
                entries.append(mask if mask.ndim or masks else bool(mask))
                axis, masks = axis + mask.ndim, True
        elif size is not None and (kind == "slice" or not size):
            entries.append(draw(st.slices(size)))
            axis += 1
        elif size:
            own = [draw(st.sampled_from([n, 1])) for n in block[draw(st.integers(0, 1)) :]]
            places = rng.integers(-size, size, own).astype(
                draw(st.sampled_from(["i1", "i4", "i8"]))
            )
            entries.append(places if kind == "array" else draw(st.integers(-size, size - 1)))
            axis += 1
    return (*entries, *[slice(None)] * ((len(shape) - axis) * ellipsis))


@st.composite
def indexed(draw, dtypes=ALL):
    """NumPy's array and key, and ours."""
    shape = tuple(draw(st.lists(st.integers(0, 4), max_size=4)))
    values = random(np.random.default_rng(0), shape, draw(st.sampled_from(dtypes)), 1, 100)
    key = draw(keys(shape))

    def ours(entry):
        if not isinstance(entry, np.ndarray):
            return entry
        form = draw(st.sampled_from([*LAYOUTS, "numpy", "list"]))
        if form == "list" and entry.size:
            return entry.tolist()
        return copy_to_layout(entry, form) if form in LAYOUTS else entry

    own = tuple(map(ours, key))
    own = own[0] if len(own) == 1 and draw(st.booleans()) else own
    return values, key, copy_to_layout(values, draw(st.sampled_from(LAYOUTS))), own


def new_values(data, place):
    shape = [data.draw(st.sampled_from([n, 1])) for n in place.shape]
    shape = shape[data.draw(st.integers(0, len(shape))) :]
    return np.asarray(np.random.default_rng(1).uniform(1, 100, shape)).astype(place.dtype)


@settings(max_examples=600)
@given(indexed())
def test_reading(case):
    values, key, x, own = case
    assert_same(x[own], values[key])
    assert_same(nd.jit(lambda x: x[own])(x), values[key])


@settings(max_examples=600)
@given(indexed(), st.data())
def test_assigning(case, data):
    values, key, x, own = case
    new = new_values(data, values[key])
    copy = x.at[own].set(new)
    assert_same(x, values)
    values[key] = new
    x[own] = new
    assert_same(x, values)
    assert_same(copy, values)


@settings(max_examples=300)
@given(indexed([nd.float64]), st.sampled_from(list(UFUNCS)), st.data())
def test_combining_at_a_key(case, name, data):
    values, key, x, own = case
    new = new_values(data, values[key])
    places = np.arange(values.size).reshape(values.shape)[key]
    want = values.flatten()
    UFUNCS[name].at(want, places.ravel(), np.broadcast_to(new, places.shape).ravel())
    assert_close(getattr(x.at[own], name)(new), want.reshape(values.shape), 64)


@settings(max_examples=200)
@given(indexed([nd.float64]))
def test_gradients_and_unknown_sizes(case):
    values, key, x, _ = case
    places = np.arange(values.size).reshape(values.shape)[key]
    counts = np.bincount(np.ravel(places), minlength=values.size).reshape(values.shape)
    assert_same(nd.grad(lambda x: x[key].sum())(x), counts * 1.0)
    assert_same(nd.grad(lambda x: x.at[key].set(0).sum())(x), (counts == 0) * 1.0)
    sd, feeds = nd.SameDiff(), {}

    def fed(value):
        if not isinstance(value, np.ndarray):
            return value
        name = f"x{len(feeds)}"
        feeds[name] = value
        return sd.placeholder(name, value.dtype, (None,) * value.ndim)

    variable, traced = fed(values), tuple(map(fed, key))
    assert_same(variable[traced].eval(feeds), values[key])
    assert_same(variable.at[traced].add(1).eval(feeds), values + counts)


@pytest.mark.parametrize("dtype", ALL, ids=str)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_long_masks(dtype, share, rng, threads):
    values, mask = random(rng, 300_007, dtype), rng.random(300_007) < share
    assert_same(nd.asarray(values)[nd.asarray(mask)], values[mask])
    assert_same(nd.flatnonzero(mask), np.flatnonzero(mask))


def test_many_rows_are_added_in_order_on_any_threads(rng, threads):
    ids, rows = rng.integers(0, 50, 4000), rng.normal(size=(4000, 33))
    want = np.zeros((50, 33))
    np.add.at(want, ids, rows)
    assert_same(nd.segment_sum(rows, ids), want)


def test_float32_sums_at_one_place_do_not_drift():
    total = nd.zeros(1, nd.float32).at[nd.zeros(10**6, nd.int64)].add(0.1)
    assert total.item() == np.float32(float(np.float32(0.1)) * 10**6)


def test_values_and_indices_may_overlap_the_array():
    x = nd.asarray([1, 2, 3, 0])
    x[x] = x
    assert x.tolist() == [0, 1, 2, 3]
    x[[1, 2, 3]] = x[:3]
    assert x.tolist() == [0, 0, 1, 2]
    flags = nd.asarray([True, True, False])
    flags[flags[::-1]] = False
    assert flags.tolist() == [True, False, False]


def test_a_mask_may_have_a_size_of_zero_in_any_axis():
    x = nd.ones((2, 3))
    for shape in ((0,), (0, 3), (2, 0)):
        x[nd.ones(shape, nd.bool)] = 0
        assert x[nd.ones(shape, nd.bool)].shape == (0, 3)[: 3 - len(shape)]
    assert x.all()


def test_an_update_in_place_acts_once_for_a_repeated_index():
    x = nd.zeros(2)
    x[[0, 0]] += 1
    assert x.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (([0, 2],), r"must be in \[-2, 2\), got 2"),
        ((slice(None), [0, -4]), r"must be in \[-3, 3\), got -4"),
        ((np.array([2**63], np.uint64),), "got 9223372036854775808"),
        (([0, 1], [0, 1, 2]), "must broadcast together"),
        (([True],), r"mask must have the shape .* \(2,\), got \(1,\)"),
        (nd.ones((2, 2), nd.bool), r"mask must have the shape .* \(2, 3\), got \(2, 2\)"),
        (([0], [0], [0]), "takes at most 2 indices, got 3"),
        ((..., [0], ...), "one ellipsis"),
        (([0.5],), "got float64"),
        (1.0, "got float64"),
        ("a", "got str"),
    ],
)
def test_a_bad_key_is_named_and_changes_nothing(key, message):
    x = nd.zeros((2, 3))
    for use in (lambda: x[key], lambda: x.__setitem__(key, 1), lambda: x.at[key].add(1)):
        with pytest.raises(IndexError, match=message):
            use()
    assert not x.any()


def test_bad_values_are_refused():
    x = nd.zeros(3, nd.int32)
    with pytest.raises(nd.ShapeError, match=r"broadcast to shape \(2,\), got \(3,\)"):
        x[[0, 1]] = [1, 2, 3]
    with pytest.raises(nd.DataTypeError, match=r"at\.add: the values must fit int32, got float64"):
        x.at[0].add(0.5)
    with pytest.raises(nd.DataTypeError, match="imaginary part"):
        x[[0]] = nd.asarray([1j])
    with pytest.raises(ValueError, match="must be writable"):
        nd.broadcast_to(x, (2, 3))[[0]] = 1


@pytest.mark.parametrize("key", [0, [0]])
def test_values_are_combined_before_they_are_narrowed(key):
    assert nd.asarray([5], nd.uint8).at[key].max(nd.asarray(-1)).tolist() == [5]
    assert nd.asarray([0.001], nd.float16).at[key].multiply(nd.asarray(1e5)).round() == 100
    assert nd.scatter_min(nd.asarray([1], nd.int32), [0], nd.asarray([2**31])).tolist() == [1]


def test_division_acts_once_for_each_index_and_nowhere_else():
    assert nd.asarray([9e3], nd.float16).at[[0, 0]].divide(300) == np.float16(0.1)
    assert nd.asarray([complex(nd.inf, 1), 2]).at[[1]].divide(2).tolist() == [complex(nd.inf, 1), 1]
    nd.testing.check_gradients(lambda x, v: x.at[[0, 0]].divide(v), [1.0, 2.0], [3.0, 4.0])


@pytest.mark.parametrize("values", [[1e-30, 1e-30], [nd.inf, -2], [nd.inf, -nd.inf, 3], [0, 0, 2]])
def test_a_scattered_product_has_the_gradient_of_prod(values):
    x = nd.asarray(values, nd.float32)
    assert_same(nd.grad(lambda x: nd.segment_prod(x, [0] * len(x))[0])(x), nd.grad(nd.prod)(x))


def test_at_is_not_iterable():
    with pytest.raises(TypeError, match="not iterable"):
        list(nd.zeros(1).at)
