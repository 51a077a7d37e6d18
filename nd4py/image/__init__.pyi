# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types


__all__ = ['non_max_suppression']

@_typing.overload
def non_max_suppression(boxes: _types.Values, scores: _types.Values, /, max_output_size: int | None = ..., iou_threshold: float = ..., score_threshold: float = ...) -> _nd.NDArray: ...
@_typing.overload
def non_max_suppression(boxes: _types.Operands, scores: _types.Operands, /, max_output_size: int | None = ..., iou_threshold: float = ..., score_threshold: float = ...) -> _nd.SDVariable: ...
