"""The parts of neural networks."""

from nd4py._core.publishing import publish as _publish
from nd4py.ops._activations import log_softmax, relu, sigmoid, softmax, softplus

__all__ = _publish(globals())
