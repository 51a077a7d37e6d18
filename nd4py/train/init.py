"""Weight initialisers. Each is called as `init(shape, dtype, rng)`, which `SameDiff.var` does."""

from nd4py._core.publishing import publish as _publish
from nd4py.train._initializers import *

__all__ = _publish(globals())
