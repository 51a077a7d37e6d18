"""Checks for your own ops and functions: those that nd4py's ops get."""

from nd4py._core.publishing import publish as _publish
from nd4py.testing._checks import assert_allclose, check_gradients, check_op

__all__ = _publish(globals())
