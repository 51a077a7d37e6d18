"""Checks for your own ops and functions: those that nd4py's ops get."""

from nd4py._core.publishing import publish as _publish
from nd4py.testing._assertions import (
    assert_,
    assert_almost_equal,
    assert_approx_equal,
    assert_array_almost_equal,
    assert_array_almost_equal_nulp,
    assert_array_equal,
    assert_array_less,
    assert_array_max_ulp,
    assert_equal,
    assert_raises,
    assert_raises_regex,
)
from nd4py.testing._checks import assert_allclose, check_gradients, check_op

__all__ = _publish(globals())
