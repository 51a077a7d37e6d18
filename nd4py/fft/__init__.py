"""Discrete Fourier transforms. docs/guides/linalg.md has the limits."""

from nd4py._core.publishing import publish as _publish
from nd4py._ops import argument_names as _names
from nd4py.fft._frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from nd4py.fft._transforms import (
    fft, fft2, fftn, hfft, ifft, ifft2, ifftn, ihfft, irfft, irfft2, irfftn, rfft, rfft2, rfftn,
)  # fmt: skip

_names.accept_numpy_names(globals(), _names.FFT_NAMES)
__all__ = _publish(globals())
