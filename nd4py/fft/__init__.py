"""Discrete Fourier transforms. docs/linalg.md has the limits."""

from nd4py._core.publishing import publish as _publish
from nd4py.fft._frequencies import *
from nd4py.fft._transforms import *

__all__ = _publish(globals())
