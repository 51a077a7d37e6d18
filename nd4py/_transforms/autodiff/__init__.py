"""Automatic differentiation."""

from nd4py._transforms.autodiff import control_flow  # noqa: F401 (registers its rules)
