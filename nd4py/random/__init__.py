"""Random numbers whose streams do not depend on the number of threads."""

from nd4py._core.publishing import publish as _publish
from nd4py.random._generator import Generator, default_rng

__all__ = _publish(globals())
