# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.random._generator import Generator as Generator
from nd4py.random._generator import default_rng as default_rng

__all__ = ['Generator', 'default_rng']

