"""repr and str, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import IN_NUMPY, random

import nd4py as nd

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="older NumPy has another layout"
)


class NDArray(np.ndarray):
    """NumPy prints the name of a subclass."""


def assert_prints_like_numpy(x):
    assert repr(nd.asarray(x)) == repr(x.view(NDArray))
    assert str(nd.asarray(x)) == str(x)


@pytest.mark.parametrize(
    "shape",
    [
        (),
        (0,),
        (2, 0),
        (11,),
        (17,),
        (40,),
        (2, 25),
        (2, 2, 2, 9),
        (1000,),
        (1001,),
        (40, 40),
        (7, 3, 50),
    ],
    ids=str,
)
def test_layout(shape, rng):
    for dtype in IN_NUMPY:
        assert_prints_like_numpy(random(rng, shape, dtype, -120, 120))


@settings(max_examples=500)
@given(
    hnp.arrays(
        st.sampled_from(["f2", "f4", "f8", "c8", "c16", "i8"]),
        hnp.array_shapes(min_dims=0, max_dims=2, max_side=4),
    )
)
def test_any_values(x):
    assert_prints_like_numpy(x)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_the_switch_to_exponents(dtype):
    for value in (1e-5, 1e-4, 999, 1e3, 6e4, 999999, 1e6, 1e7, 1e8, 1e15, 1e16):
        with np.errstate(over="ignore"):
            for values in (value, [value], [value, 1], [value, np.nan, -np.inf], [0.001, 1]):
                assert_prints_like_numpy(np.array(values, dtype))


def test_bfloat16_shows_its_shortest_digits():
    assert repr(nd.asarray([0.1, 3.14159], nd.bfloat16)) == "NDArray([0.1 , 3.14], dtype=bfloat16)"


def test_a_huge_view_prints_only_its_edges():
    assert str(nd.broadcast_to(1, 2**59)) == "[1 1 1 ... 1 1 1]"


@settings(max_examples=500)
@given(
    hnp.arrays(st.sampled_from(["f2", "f4", "f8", "c8", "i8"]), hnp.array_shapes(min_dims=0)),
    st.fixed_dictionaries(
        {},
        optional={
            "precision": st.integers(0, 20),
            "threshold": st.integers(0, 30) | st.just(np.inf),
            "edgeitems": st.integers(1, 4),
            "linewidth": st.integers(1, 120),
            "suppress": st.booleans(),
        },
    ),
)
def test_options(x, options):
    with np.printoptions(**options), nd.printoptions(**options):
        assert_prints_like_numpy(x)


def test_options_are_checked_and_restored():
    before = nd.get_printoptions()
    with nd.printoptions(2) as inside:
        assert inside == before | {"precision": 2}
    with pytest.raises(ValueError, match="set_printoptions: edgeitems must be at least 1, got 0"):
        nd.set_printoptions(3, edgeitems=0)
    with pytest.raises(TypeError, match="threshold must be an integer, got nan"):
        nd.set_printoptions(threshold=np.nan)
    assert nd.get_printoptions() == before
