# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.testing._checks import assert_allclose as assert_allclose
from nd4py.testing._checks import check_gradients as check_gradients
from nd4py.testing._checks import check_op as check_op

__all__ = ['assert_allclose', 'check_gradients', 'check_op']

