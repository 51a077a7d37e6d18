"""Weight initialisers. Each is called as `init(shape, dtype, rng)`, which `SameDiff.var` does."""

from nd4py._core.publishing import publish as _publish
from nd4py.train._initializers import (
    constant, he_normal, he_uniform, identity, lecun_normal, lecun_uniform, normal, ones,
    orthogonal, uniform, variance_scaling, xavier_normal, xavier_uniform, zeros,
)  # fmt: skip

__all__ = _publish(globals())
