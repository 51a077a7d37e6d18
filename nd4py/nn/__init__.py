"""The parts of neural networks. docs/nn.md is their manual."""

from nd4py._core.publishing import publish as _publish
from nd4py.nn import _batching
from nd4py.nn._attention import *
from nd4py.nn._blocks import *
from nd4py.nn._convolutions import *
from nd4py.nn._dropout import *
from nd4py.nn._layers import *
from nd4py.nn._norms import *
from nd4py.nn._patches import *
from nd4py.nn._pooling import *
from nd4py.nn._recurrent import *
from nd4py.nn._resizing import *
from nd4py.nn._sequences import *
from nd4py.ops._activations import log_softmax, relu, sigmoid, softmax, softplus
from nd4py.ops._gates import *

__all__ = _publish(globals())
