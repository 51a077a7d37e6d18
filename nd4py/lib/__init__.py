"""The part of `numpy.lib` that programs use."""

from nd4py.lib import stride_tricks

__all__ = ["stride_tricks"]
