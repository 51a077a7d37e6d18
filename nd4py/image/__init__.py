"""Colours, crops and boxes of images whose channels come last. `nd.nn.resize` changes their size."""

from nd4py._core.publishing import publish as _publish
from nd4py.image._boxes import *
from nd4py.image._colours import *
from nd4py.image._crops import *

__all__ = _publish(globals())
