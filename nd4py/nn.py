"""The parts of neural networks."""

from nd4py.ops._activations import log_softmax, relu, sigmoid, softmax, softplus

__all__ = ["log_softmax", "relu", "sigmoid", "softmax", "softplus"]
