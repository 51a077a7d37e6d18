"""ND4J's numbered conditions, and the element-wise ops that take one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._nd4j.op_table.operands import decode
from nd4py._nd4j.op_table.registry import TArg, defines
from nd4py._ops.searching import where
from nd4py._prims.logic import (
    isfinite,
    isinf,
    isnan,
)
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast

# By ND4J's number of the condition. Each takes the array, a value and a tolerance.
_CONDITIONS: list[Callable[[Any, float, float], Array]] = [
    lambda x, value, eps: abs(x - value) <= eps,
    lambda x, value, eps: abs(x - value) > eps,
    lambda x, value, _: x < value,
    lambda x, value, _: x > value,
    lambda x, value, _: x <= value,
    lambda x, value, _: x >= value,
    lambda x, value, _: abs(x) < value,
    lambda x, value, _: abs(x) > value,
    lambda x, *_: isinf(x),
    lambda x, *_: isnan(x),
    lambda x, value, _: x == value,
    lambda x, value, _: x != value,
    lambda x, value, _: abs(x) >= value,
    lambda x, value, _: abs(x) <= value,
    lambda x, *_: isfinite(x),
    lambda x, *_: ~isfinite(x),
]


@defines("match_condition_transform")
def match_condition(x: Array, *, value: TArg, eps: TArg, mode: TArg) -> Array:
    """Return where `x` meets one of ND4J's numbered conditions."""
    return decode("the condition", int(mode), _CONDITIONS)(x, value, eps)


@defines("cas car")
def _replace_where(
    x: Array, y: Array | None = None, *, value: TArg, replacement: TArg, eps: TArg, mode: TArg
) -> Array:
    found = match_condition(x, value=value, eps=eps, mode=mode)
    return cast(where(found, replacement if y is None else y, x), x.dtype)
