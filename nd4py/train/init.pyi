# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.train._initializers import constant as constant
from nd4py.train._initializers import he_normal as he_normal
from nd4py.train._initializers import he_uniform as he_uniform
from nd4py.train._initializers import identity as identity
from nd4py.train._initializers import lecun_normal as lecun_normal
from nd4py.train._initializers import lecun_uniform as lecun_uniform
from nd4py.train._initializers import normal as normal
from nd4py.train._initializers import ones as ones
from nd4py.train._initializers import orthogonal as orthogonal
from nd4py.train._initializers import uniform as uniform
from nd4py.train._initializers import variance_scaling as variance_scaling
from nd4py.train._initializers import xavier_normal as xavier_normal
from nd4py.train._initializers import xavier_uniform as xavier_uniform
from nd4py.train._initializers import zeros as zeros

__all__ = ['constant', 'he_normal', 'he_uniform', 'identity', 'lecun_normal', 'lecun_uniform', 'normal', 'ones', 'orthogonal', 'uniform', 'variance_scaling', 'xavier_normal', 'xavier_uniform', 'zeros']

