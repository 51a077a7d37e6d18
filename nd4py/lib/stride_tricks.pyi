# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py._routines.stride_tricks import as_strided as as_strided

__all__ = ['as_strided', 'sliding_window_view']

@_typing.overload
def sliding_window_view(x: _types.Values, window_shape: _types.Ints, axis: _types.Ints | None = ..., *, subok: _builtins.bool = ..., writeable: _builtins.bool = ...) -> _nd.NDArray: ...
@_typing.overload
def sliding_window_view(x: _types.Operands, window_shape: _types.Ints, axis: _types.Ints | None = ..., *, subok: _builtins.bool = ..., writeable: _builtins.bool = ...) -> _nd.SDVariable: ...
